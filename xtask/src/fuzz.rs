//! Fuzzing the parser, the decoder of programs and the file readers. The corpora stay in `target/fuzz`.

use anyhow::Result;
use xshell::{Shell, cmd};

use crate::{examples, root, target_dir};

const CARGO_FUZZ: &str = "cargo-fuzz@0.13.2";

pub fn fuzz(sh: &Shell, seconds: u32) -> Result<()> {
    let (tools, work) = (target_dir().join("tools"), target_dir().join("fuzz"));
    cmd!(sh, "cargo install --locked --debug --root {tools} {CARGO_FUZZ}").run()?;
    // So the dependencies have the versions that ship.
    sh.copy_file("Cargo.lock", "tests/fuzz")?;
    let (texts, programs) = (sh.create_dir(work.join("texts"))?, sh.create_dir(work.join("programs"))?);
    examples(sh)?.iter().try_for_each(|example| sh.copy_file(example, &texts))?;
    sh.copy_file("tests/emulator/rare.halo", &texts)?;
    let files = sh.create_dir(work.join("files"))?;
    sh.read_dir("tests/cases/rasters")?.iter().try_for_each(|seed| sh.copy_file(seed, &files))?;

    let target = |name: &str, corpus| {
        let (tool, fuzz) = (tools.join("bin/cargo-fuzz"), root().join("tests/fuzz"));
        // Our code under test is safe Rust, so a sanitiser would only slow it down.
        cmd!(sh, "{tool} run --fuzz-dir {fuzz} --target-dir {work} --sanitizer none --codegen-units 16")
            .arg(name)
            .arg(corpus)
            .args(["--", "-timeout=30", &format!("-artifact_prefix={}/{name}-", work.display())])
    };
    let time = format!("-max_total_time={seconds}");
    target("parser", &texts).args([&time, "-dict=tests/fuzz/words.txt"]).run()?;
    target("parser", &texts).arg("-runs=0").env("HALOGRID_FUZZ_PROGRAMS", &programs).run()?;
    target("decoder", &programs).arg(&time).run()?;
    Ok(target("readers", &files).arg(&time).run()?)
}
