//! opencl under Oclgrind, which simulates each thread and logs races and bad accesses.
//!
//! It is too slow for the whole suite. The end-to-end tests give it the examples, and a race that it must find.

use anyhow::Result;
use xshell::Shell;

use super::table::{Ground, Row};
use super::verify::Verify;

/// Where Debian puts its platform.
const PLATFORM: &str = "/usr/lib/oclgrind/liboclgrind-rt-icd.so";
const CHECKS: [&str; 3] = ["programs/loops", "NaN", "native/"];

pub fn row(sh: &Shell, verify: Verify) -> Result<Row> {
    let mut row = Row::new("opencl", "Oclgrind, with race detection", Ground::StandIn);
    if !sh.path_exists(PLATFORM) {
        return Ok(Row {
            ground: Ground::Nothing,
            skipped: vec!["it is not installed; use --setup".into()],
            ..row
        });
    }
    let directory = sh.create_temp_dir()?;
    let log = directory.path().join("log");
    let mut verify =
        verify.env("OCL_ICD_VENDORS", PLATFORM).env("OCLGRIND_DATA_RACES", "1").env("OCLGRIND_LOG", &log);
    for only in CHECKS {
        // Oclgrind runs one kernel at a time, and aborts if it is given two.
        verify.options = vec!["--jobs=1", "--only", only];
        for part in verify.run(sh)? {
            (row.passed, row.time) = (row.passed + part.passed, row.time + part.time);
            row.failures.extend([part.failures, part.skipped].concat());
        }
        // It succeeds whatever it finds.
        row.failures.extend(Some(sh.read_file(&log)?).filter(|findings| !findings.is_empty()));
    }
    Ok(row)
}
