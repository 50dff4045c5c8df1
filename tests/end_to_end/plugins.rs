//! Plugins as files: finding them, and living with those that are faulty.

use std::process::Command;
use std::sync::atomic::Ordering;
use std::time::Duration;

use halogrid_core::{DeviceKind, Error, Registry, abi};
use halogrid_tests::Fixture;
use serde_json::Value;

use crate::support::{Outcome, Scratch, built, library, root};

/// Builds the C provider in `directory`, after the given lines of C.
pub fn c_plugin(scratch: &Scratch, directory: &str, name: &str, before: &str, after: &str) {
    let source = format!("{directory}/{name}.c");
    scratch.write(&source, format!("#include <stdio.h>\n#include <unistd.h>\n#include \"halogrid.h\"\n{before}\n#include \"provider.c\"\n{after}\n"));
    let mut cc = Command::new("cc");
    cc.args(["-std=gnu11", "-shared", "-fPIC", "-Wall", "-Werror", "-Wno-unused-function"])
        .arg(format!("-DNAME=\"{name}\""));
    cc.args(["crates/core/include", "tests/c"].map(|path| format!("-I{}", root().join(path).display())));
    cc.arg(scratch.path(&source)).arg("-o").arg(scratch.path(directory).join(library(name))).stdout_text();
}

fn ids(survey: &Value) -> Vec<&str> {
    survey["devices"].as_array().unwrap().iter().map(|device| device["id"].as_str().unwrap()).collect()
}

fn reason<'v>(survey: &'v Value, plugin: &str) -> &'v str {
    let mut unavailable = survey["unavailable"].as_array().unwrap().iter();
    unavailable
        .find(|it| it["plugin"].as_str().unwrap().contains(plugin))
        .unwrap_or_else(|| panic!("{plugin} is not in {survey}"))["reason"]
        .as_str()
        .unwrap()
}

const CRASH: &str = "#define LOAD_DRIVER *(volatile int *)0 = 1";

#[test]
fn an_application_of_core_alone_runs_on_a_plugin_and_exits_cleanly_in_mid_run() {
    let scratch = Scratch::new();
    scratch.install(&library("cpu"), "plugins");
    let expected = "cpu:0: [0, 0, 0, 0.015625, 0.125, 0.3125, 0.125, 0.015625, 0] of Some(F64(1.0))\n";
    let mut application = scratch.command(scratch.install("halogrid-downstream", "bin"));
    assert_eq!(application.arg("plugins").stdout_text(), expected);

    // With the probe beside the plugins, it survives a faulty driver too.
    scratch.install("halogrid-probe", "plugins");
    c_plugin(&scratch, "plugins", "crash", CRASH, "");
    let output = application.stdout_text();
    assert!(
        output.starts_with("unavailable: it crashed (signal: 11") && output.ends_with(expected),
        "{output}"
    );
}

#[test]
fn a_provider_in_c_passes_the_suite_and_is_never_unloaded() {
    let scratch = Scratch::new();
    let marker = scratch.path("unloaded");
    c_plugin(
        &scratch,
        "plugins",
        "example",
        "",
        &format!("__attribute__((destructor)) static void gone(void) {{ fopen({marker:?}, \"w\"); }}"),
    );
    let device = Registry::from_dir(scratch.path("plugins")).unwrap().best().unwrap();
    crate::devices::passes_without_programs(&device);

    drop(device);
    assert!(!marker.exists());
}

#[test]
fn faulty_plugins_are_listed_with_the_reason_and_stop_no_other() {
    let scratch = Scratch::new();
    let entry = |body| {
        format!(
            "#undef halogrid_provider\nuint32_t halogrid_provider(uint32_t version, const HgProvider **provider) {{ {body} }}"
        )
    };
    let renamed = "#define halogrid_provider unused";
    c_plugin(&scratch, "plugins", "good", "#define KIND HG_KIND_DISCRETE_GPU", "");
    c_plugin(&scratch, "plugins", "crash", CRASH, "");
    c_plugin(
        &scratch,
        "plugins",
        "early",
        "",
        "__attribute__((constructor)) static void start(void) { abort(); }",
    );
    c_plugin(
        &scratch,
        "plugins",
        "nodriver",
        "#define LOAD_DRIVER printf(\"banner\"); fflush(stdout); return fail(error, HG_ERROR_FAILED, \"libfoo.so is missing; install foo\")",
        "",
    );
    c_plugin(&scratch, "plugins", "quits", "#define LOAD_DRIVER exit(0)", "");
    c_plugin(&scratch, "plugins", "foreign", renamed, "");
    c_plugin(&scratch, "plugins", "future", renamed, &entry("return 99;"));
    c_plugin(
        &scratch,
        "plugins",
        "hollow",
        renamed,
        &entry(
            "static HgMemoryTable m = {sizeof m}; static HgProvider p; p = PROVIDER; p.memory = &m; *provider = &p; return version;",
        ),
    );
    scratch.write(&format!("plugins/{}", library("empty")), "");
    scratch.write(&format!("plugins/{}", library("text")), "This is no library. ".repeat(9));
    scratch.write(
        &format!("plugins/{}", library("cut")),
        &std::fs::read(built(&library("cpu"))).unwrap()[..20_000],
    );
    let with_plugins = |arguments| {
        let mut command = scratch.halogrid(arguments);
        command.env("HALOGRID_PLUGIN_PATH", "plugins:absent");
        command
    };
    let survey = with_plugins("devices --json").json();
    assert_eq!(ids(&survey), ["good:0", "cpu:0"]);
    let reasons = [
        ("crash", "crashed (signal: 11"),
        ("early", "while being loaded"),
        ("nodriver", "install foo"),
        ("quits", "while listing its devices"),
        ("_text", "cannot be loaded"),
        ("foreign", "not a Halogrid plugin"),
        ("future", "version 99"),
        ("hollow", "memory table lacks an entry"),
        ("empty", "cannot be loaded"),
        ("_cut", "replace or remove it"),
        ("absent", "HALOGRID_PLUGIN_PATH"),
    ];
    for (plugin, cause) in reasons {
        assert!(reason(&survey, plugin).contains(cause), "{plugin}: {}", reason(&survey, plugin));
    }
    let table = with_plugins("devices").stdout_text();
    assert!(table.contains("good:0  discrete    5") && table.contains("cpu:0   cpu         1"), "{table}");

    // Left to itself it says what it passed over; a device that is named is served or rejected.
    let output = with_plugins("run @heat --size 9x7 --json").output().unwrap();
    assert!(
        output.status.success()
            && String::from_utf8_lossy(&output.stderr)
                .contains("passed over good:0: its provider runs no grid programs")
    );
    with_plugins("run @heat --size 9x7 --device nodriver").assert_fails(1, &["install foo", "cpu"]);
    with_plugins("run @heat --size 9x7")
        .env("HALOGRID_DEVICE", "good")
        .assert_fails(1, &["good:0", "runs no grid programs"]);
}

#[test]
fn a_driver_that_hangs_times_out() {
    let scratch = Scratch::new();
    c_plugin(&scratch, "plugins", "hang", "#define LOAD_DRIVER sleep(600)", "");
    c_plugin(&scratch, "plugins", "stuck", "", "__attribute__((constructor)) void start(void) { pause(); }");
    let builder = Registry::builder().dir(scratch.path("plugins")).probe_with(built("halogrid-probe"), &[]);
    let survey = builder
        .probe_timeout(Duration::from_secs(2))
        .built_in(halogrid_cpu::provider())
        .build()
        .unwrap()
        .survey();
    let reasons = Vec::from_iter(survey.unavailable.iter().map(|plugin| &plugin.reason[..29]));
    assert_eq!(reasons, ["it hung for 2s while being lo", "it hung for 2s while listing "], "{survey:?}");
    assert_eq!(survey.devices.len(), 1);
}

#[test]
fn a_provider_that_panics_is_listed_with_its_message() {
    let fixture = Fixture::new(c"panics", 0).device("Big", DeviceKind::Discrete);
    fixture.switches().panics.store(true, Ordering::Relaxed);
    let registry = Registry::builder().register(fixture.table()).built_in(halogrid_cpu::provider()).build();
    let registry = registry.unwrap();
    assert!(registry.survey().unavailable[0].reason.contains("panicked: the fixture was told to"));
    assert_eq!(registry.best().unwrap().id(), "cpu:0");
}

#[test]
fn an_argument_that_a_provider_rejects_is_the_callers_error() {
    let scratch = Scratch::new();
    let error = "#undef halogrid_provider
        static HgStatus refuse(void *c, uint32_t i, HgDevice **d, const HgSink *e) { return fail(e, HG_ERROR_ARGUMENT, \"no\"); }
        uint32_t halogrid_provider(uint32_t version, const HgProvider **provider) {
            static HgDeviceTable d; static HgProvider p;
            d = DEVICES; d.open = refuse; p = PROVIDER; p.devices = &d; *provider = &p;
            return version;
        }";
    c_plugin(&scratch, "plugins", "picky", "#define halogrid_provider unused", error);
    let refused = Error::Argument("no".into());
    assert_eq!(Registry::from_dir(scratch.path("plugins")).unwrap().best(), Err(refused.clone()));
    // SAFETY: the sink is the one that this entry received.
    assert_eq!(abi::checked(|sink| unsafe { sink.report(Err(refused.clone())) }), Err(refused));
}

#[test]
fn a_software_driver_does_not_replace_a_cpu_that_cannot_start() {
    let scratch = Scratch::new();
    c_plugin(&scratch, "plugins", "soft", "#define KIND HG_KIND_CPU", "");
    let run = |device: &str| {
        let mut command = scratch.halogrid(&format!("run @heat --size 9x7 --device {device}"));
        command.env("HALOGRID_PLUGIN_PATH", "plugins").env("HALOGRID_CPU_PATH", "fast");
        command
    };
    for device in ["best", "cpu"] {
        run(device).assert_fails(1, &["soft:0 is not taken in the place of `cpu`", "HALOGRID_CPU_PATH"]);
    }
    run("soft").assert_fails(1, &["soft:0: its provider runs no grid programs"]);
}

#[test]
fn plugins_are_found_from_the_executable_through_a_link_and_never_in_the_working_directory() {
    let scratch = Scratch::new();
    std::os::unix::fs::symlink(scratch.install("halogrid", "opt/bin"), scratch.path("link")).unwrap();
    for (directory, name) in [
        ("opt/lib/halogrid", "lib"),
        ("opt/bin", "bin"),
        ("home", "home"),
        (".", "here"),
        ("named", "named"),
        ("home", "lib"),
    ] {
        c_plugin(&scratch, directory, name, "", "");
    }
    scratch.write("opt/bin/libunrelated.so", "");
    let mut command = scratch.command(scratch.path("link"));
    let survey = command.args(["devices", "--json"]).json();
    assert_eq!(ids(&survey), ["lib:0", "bin:0", "home:0", "cpu:0"]);
    assert!(
        survey["unavailable"].as_array().unwrap().len() == 1
            && reason(&survey, "home/").contains("shadowed by"),
        "{survey}"
    );
    assert_eq!(ids(&command.env("HALOGRID_PLUGIN_PATH", ":named:").json()), ["named:0", "cpu:0"]);
}

#[test]
fn a_plugin_replaces_the_built_in_provider_and_its_events_reach_the_log() {
    let scratch = Scratch::new();
    scratch.install(&library("cpu"), "plugins");
    let mut command = scratch.halogrid("run @heat --size 9x7");
    let log =
        command.env("HALOGRID_PLUGIN_PATH", "plugins").env("HALOGRID_LOG", "debug").output().unwrap().stderr;
    assert!(
        String::from_utf8_lossy(&log).contains("halogrid_provider: planned passes=1"),
        "{}",
        String::from_utf8_lossy(&log)
    );
}
