//! What a run prints when it is over.

use std::io::Write;

use anyhow::Result;
use halogrid_core::{Scalar, Stop};
use serde_json::{Map, Value, json};

use super::simulation::Simulation;

pub struct Summary<'a> {
    pub simulation: Simulation<'a>,
    /// What each rank did, where there are several.
    ranks: Option<Vec<Value>>,
}

/// Converts `value` to JSON, which has no infinity, so that is the text `inf` or `-inf`.
fn to_json(value: Scalar) -> Value {
    match value.to_f64() {
        whole if !value.ty().is_float() => json!(whole as i64),
        finite if finite.is_finite() => json!(finite),
        other => json!(other.to_string()),
    }
}

impl<'a> Summary<'a> {
    /// Gathers the statistics of all ranks, and makes the times of `simulation` those of the job.
    pub fn gather(mut simulation: Simulation<'a>) -> Result<Self> {
        let Some(subdomain) = &simulation.domain.subdomain else {
            return Ok(Self { simulation, ranks: None });
        };
        // A rank's run time includes waiting for another's compiler, so the shortest is the true one.
        for (compile_time, run_time) in
            subdomain.all_gather(&(simulation.compile_time, simulation.run_time))?
        {
            simulation.compile_time = simulation.compile_time.max(compile_time);
            simulation.run_time = simulation.run_time.min(run_time);
        }
        let ranks = Some(subdomain.gather_statistics(simulation.compiled.device())?);
        Ok(Self { simulation, ranks })
    }

    pub fn print(&self, out: &mut impl Write) -> Result<()> {
        let Simulation { arguments, compiled, domain, report, schedule, .. } = &self.simulation;
        let (device, size, steps) = (compiled.device(), domain.size, schedule.done - schedule.resumed);
        let stop = if schedule.ended_by_until { Stop::Until } else { report.stop };
        let (stopped, remark) = match stop {
            Stop::Until => ("until", ", ended by `until`"),
            Stop::Steps => ("steps", ""),
            Stop::Cancelled => ("interrupt", ", interrupted"),
        };
        let seconds = self.simulation.run_time.as_secs_f64();
        if arguments.json {
            let vars: Map<_, _> = report.vars().map(|(name, value)| (name.into(), to_json(value))).collect();
            let mut summary = json!({"device": device.id(), "steps": steps, "stopped": stopped, "vars": vars,
                                 "compile_seconds": self.simulation.compile_time.as_secs_f64(), "run_seconds": seconds});
            if let Some(ranks) = &self.ranks {
                summary["ranks"] = ranks.clone().into();
            }
            return Ok(writeln!(out, "{summary}")?);
        }
        let rate = size.cells() as f64 * steps as f64 / seconds.max(1e-9) / 1e6;
        let steps = if steps == 1 { "1 step".into() } else { format!("{steps} steps") };
        let others = self.ranks.as_ref().filter(|ranks| ranks.len() > 1);
        let others = others.map(|ranks| format!(", the first of {} ranks", ranks.len())).unwrap_or_default();
        let speed = format!("{rate:.0} million cell-steps/s on {device:?}{others}");
        writeln!(out, "{steps} of {size} in {seconds:.3} s{remark}: {speed}")?;
        Ok(report.vars().try_for_each(|(name, value)| writeln!(out, "{name} = {value}"))?)
    }
}
