//! `halogrid bench`. No test asserts a time.

use serde_json::Value;

use crate::plugins::c_plugin;
use crate::support::{Outcome, Scratch};

const SHORT_RUN: &str = "--size 70x33 --seconds 0.001 --rounds 3";

/// Returns each case's name and result.
fn outcomes(summary: &Value) -> Vec<String> {
    let outcome =
        |row: &Value| format!("{} {}", row["name"].as_str().unwrap(), row["result"].as_str().unwrap());
    summary["results"].as_array().unwrap().iter().map(outcome).collect()
}

#[test]
fn every_case_and_a_users_own_are_measured() {
    let scratch = Scratch::new();
    let summary = scratch.halogrid(&format!("bench {SHORT_RUN} --json")).json();
    let outcomes = outcomes(&summary);
    assert!(outcomes.len() == 15 && outcomes.iter().all(|it| it.ends_with(" measured")), "{summary}");
    let help = scratch.halogrid("bench --help").stdout_text();
    for row in summary["results"].as_array().unwrap() {
        let rates = ["least", "median", "most"].map(|key| row[key].as_f64().unwrap());
        assert!(rates[0] > 0.0 && rates.is_sorted() && help.contains(row["name"].as_str().unwrap()), "{row}");
    }

    scratch.write("own.halo", "input a: f32\nstate u: i16\nu = u + a\nuntil step == 4");
    let text = scratch.halogrid(&format!("bench own.halo {SHORT_RUN} --steps 9")).stdout_text();
    assert!(text.contains(" 5 steps a round") && text.contains("not checked"), "{text}");
    scratch.halogrid("bench haet").assert_fails(2, &["`haet`", "heat_f64"]);
    scratch.halogrid("bench absent.halo").assert_fails(1, &["cannot read absent.halo"]);
    scratch.halogrid("bench --seconds=-1").assert_fails(2, &["negative"]);
}

#[test]
fn declined_work_is_skipped_and_a_wrong_result_gets_no_timing() {
    let scratch = Scratch::new();
    let does_nothing = "#undef halogrid_provider
        static HgStatus agree() { return HG_OK; }
        static HgStatus run(HgDevice *device, HgCompiled *compiled, HgRun *run, const HgSink *error) {
            run->steps_done = run->steps;
            return HG_OK;
        }
        uint32_t halogrid_provider(uint32_t version, const HgProvider **provider) {
            static const HgProgramTable programs =
                {sizeof programs, (void *)agree, (void *)agree, (void *)agree, (void *)agree, (void *)agree, run};
            static HgProvider table;
            table = PROVIDER;
            table.programs = &programs;
            *provider = &table;
            return version;
        }";
    c_plugin(&scratch, "home", "lazy", "#define halogrid_provider unused", does_nothing);
    c_plugin(&scratch, "home", "plain", "", "");

    let summary = scratch.halogrid(&format!("bench heat copy {SHORT_RUN} --device plain --json")).json();
    assert_eq!(outcomes(&summary), ["heat skipped", "copy measured"]);
    let output = scratch
        .halogrid(&format!("bench life copy {SHORT_RUN} --steps 2 --device lazy --json"))
        .output()
        .unwrap();
    let summary: Value = serde_json::from_slice(&output.stdout).unwrap();
    assert_eq!(output.status.code(), Some(1));
    assert_eq!(outcomes(&summary), ["life failed", "copy measured"]);
    assert!(summary["results"][0]["reason"].as_str().unwrap().contains("on 71x33, cell["), "{summary}");
}
