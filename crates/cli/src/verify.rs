//! `halogrid verify`: the conformance suite, on a user's own device.

use std::io::Write;
use std::num::NonZero;

use anyhow::{Result, ensure};
use clap::Args;
use halogrid_conformance::{Failure, run_all, suite};
use serde_json::json;

use crate::devices::DeviceChoice;
use crate::usage::usage_error;

#[derive(Args)]
pub struct Verify {
    #[command(flatten)]
    device: DeviceChoice,
    /// Run only the checks whose names hold this text
    #[arg(long, value_name = "TEXT")]
    only: Option<String>,
    /// The maximum number of checks to run at once [default: one for each core]
    #[arg(long, value_name = "N")]
    jobs: Option<NonZero<usize>>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn verify(arguments: &Verify, out: &mut impl Write) -> Result<()> {
    let only = arguments.only.as_deref().unwrap_or("");
    let checks: Vec<_> = suite().into_iter().filter(|check| check.name().contains(only)).collect();
    if checks.is_empty() {
        return Err(usage_error(format!("no check has `{only}` in its name")));
    }
    let device = crate::devices::registry()?.open(&arguments.device.selector)?;
    eprintln!("verifying {device:?}");
    let (mut counts, mut results) = ([0; 3], Vec::new());
    let jobs = arguments.jobs.or(std::thread::available_parallelism().ok()).unwrap_or(NonZero::<usize>::MIN);
    run_all(&checks, &device, jobs, |check, verdict| {
        let (index, word, detail) = match verdict {
            Ok(()) => (0, "passed", None),
            Err(Failure::Wrong(reason)) => (1, "failed", Some(reason)),
            Err(Failure::Declined(reason)) => (2, "skipped", Some(reason)),
        };
        counts[index] += 1;
        if !arguments.json {
            let suffix = detail.as_ref().map(|detail| format!(": {detail}")).unwrap_or_default();
            writeln!(out, "{word:8}{}{suffix}", check.name())?;
        }
        results.push(json!({"name": check.name(), "result": word, "reason": detail}));
        anyhow::Ok(())
    })?;
    let [passed, failed, skipped] = counts;
    if arguments.json {
        let summary = json!({"device": device.id(), "passed": passed, "failed": failed, "skipped": skipped,
                             "checks": results});
        writeln!(out, "{summary}")?;
    } else {
        writeln!(out, "{passed} passed, {failed} failed, {skipped} skipped")?;
    }
    ensure!(failed == 0, "{} failed {failed} of the checks, so its results cannot be trusted", device.id());
    Ok(())
}
