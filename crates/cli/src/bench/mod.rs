//! `halogrid bench`: how fast a device runs the examples, moves data and answers a call.

mod arguments;
mod case;
mod check;
mod overheads;
mod simulation;
mod table;
mod timing;

use std::io::Write;

use anyhow::{Result, ensure};
pub use arguments::Bench;
use case::Case;
use halogrid_core::{Device, Error};
use serde_json::json;
use simulation::Simulation;
use table::Row;

pub fn bench(arguments: &Bench, out: &mut impl Write) -> Result<()> {
    let (size, (cases, overheads)) = (arguments.size.checked()?, case::select(&arguments.cases)?);
    arguments.target.set_flags();
    let registry = crate::devices::registry()?;
    let device = registry.open(&arguments.target.device.selector)?;
    let reference = if arguments.no_check { None } else { Some(registry.open(&"cpu:0".parse()?)?) };
    let reference = reference.filter(|reference| *reference != device);
    if !arguments.json {
        writeln!(out, "{device:?} on {size}, the median of {} rounds\n", arguments.rounds)?;
    }

    let mut rows = Vec::new();
    let mut add = |name: &str, measured: Result<Row>| {
        device.trim();
        let row = measured.unwrap_or_else(|error| match error.downcast_ref() {
            Some(Error::Unsupported(_) | Error::OutOfMemory(_)) => Row::Skipped(format!("{error:#}")),
            _ => Row::Failed(format!("{error:#}")),
        });
        let printed = if arguments.json { Ok(()) } else { writeln!(out, "{name:16}{row}") };
        rows.push((name.to_owned(), row));
        printed
    };
    for case in &cases {
        add(&case.name, measure(case, &device, reference.as_ref(), arguments))?;
    }
    for (name, measure) in overheads {
        add(name, measure(&device, arguments))?;
    }

    if arguments.json {
        let results = Vec::from_iter(rows.iter().map(|(name, row)| row.to_json(name)));
        let summary = json!({"device": device.id(), "name": device.info().name, "size": [size.nx, size.ny],
                             "results": results});
        writeln!(out, "{summary}")?;
    }
    let failed = rows.iter().filter(|(_, row)| matches!(row, Row::Failed(_))).map(|(name, _)| name.as_str());
    let failed = Vec::from_iter(failed);
    ensure!(failed.is_empty(), "{} failed on {}", failed.join(", "), device.id());
    Ok(())
}

/// Times a case, and then has the `reference` confirm what the same code computes.
fn measure(case: &Case, device: &Device, reference: Option<&Device>, arguments: &Bench) -> Result<Row> {
    device.accepts(&case.program, Some(arguments.size))?;
    let (compiled, compile_time) = timing::timed(|| Ok(device.compile(&case.program)?))?;
    let mut simulation = Simulation::new(case, &compiled, arguments.size)?;
    let rates = arguments.rates(arguments.steps, |steps| simulation.run(steps))?;
    let compile_time = compile_time + simulation.compile_time;
    drop(simulation);
    if let Some(reference) = reference {
        check::compare(case, &compiled, reference, arguments.size, rates.count)?;
    }
    let rates = rates.times(arguments.size.cells());
    Ok(Row::Program { rates, compile_time, checked: reference.is_some() })
}
