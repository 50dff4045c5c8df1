//! What a checkpoint records of a run, and how a later run takes that over.

use anyhow::{Context, Result, ensure};
use halogrid_checkpoint::{format_literals, iter_code_lines, parse_literals};
use halogrid_core::{Program, Role};

use super::simulation::Simulation;
use super::{Run, Schedule};
use crate::files::checkpoint::{FileMetadata, compute_checksum};
use crate::files::{Checkpoint, FrameDigest, Record};
use crate::grid::Grid;

/// Creates the record of a checkpoint of `simulation`.
pub fn create_record(simulation: &Simulation, last_frames: Vec<FrameDigest>) -> Record {
    let (Simulation { arguments, schedule, .. }, snapshot) = (simulation, simulation.snapshot());
    let params = arguments.settings.iter().filter(|(name, _)| snapshot.report.var(name).is_none());
    Record {
        size: [snapshot.size.nx, snapshot.size.ny],
        first_step: arguments.first_step,
        steps_done: schedule.done,
        steps_left: schedule.left,
        ended_by_until: schedule.ended_by_until,
        deterministic: arguments.target.deterministic,
        consts: format_literals(arguments.source.consts.iter().map(|(name, value)| (&**name, *value))),
        params: format_literals(params.map(|(name, value)| (&**name, *value))),
        vars: format_literals(snapshot.report.vars().map(|(name, value)| (name, value.into()))),
        metadata: FileMetadata {
            run_id: snapshot.metadata.run_id,
            last_frames,
            georeference: snapshot.metadata.georeference.clone(),
        },
    }
}

/// Returns a checksum of all that determines a run's results: the program's `text`, its settings and its initial cells.
/// The same command gives the same id, and so the same bytes in a time series.
pub fn compute_run_id(simulation: &Simulation, text: &str) -> Result<u32> {
    let Record { first_step, consts, params, vars, .. } = create_record(simulation, Vec::new());
    let snapshot = simulation.snapshot();
    let grids = snapshot.grids.iter().filter(|grid| snapshot.has_value(grid));
    let checksums = grids.map(compute_checksum).collect::<Result<Vec<_>>>()?;
    let lines = Vec::from_iter(iter_code_lines(text).map(|(_, code)| code));
    let mut checksum = flate2::Crc::new();
    checksum.update(&serde_json::to_vec(&(lines, first_step, consts, params, vars, checksums))?);
    Ok(checksum.sum())
}

/// Returns whether an `--in` of `arguments` has given one of `grids` other cells than those in `checkpoint`.
pub fn has_new_input(
    arguments: &Run,
    program: &Program,
    grids: &[Grid],
    checkpoint: &mut Checkpoint,
) -> Result<bool> {
    let checksums = checkpoint.read_checksums(program.grids());
    let has_file = |grid: &&Grid| arguments.inputs.iter().any(|file| file.names.contains(&grid.name));
    for grid in grids.iter().filter(has_file) {
        if checksums.get(&grid.name) != Some(&compute_checksum(grid)?) {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Returns the program with the checkpoint's consts, if it is the one that the checkpoint was made by.
fn check_same_program(arguments: &mut Run, text: &str, checkpoint: &Checkpoint) -> Result<Program> {
    let source = &mut arguments.source;
    checkpoint.check_same_program(text, source.file.display())?;
    let consts = parse_literals(&checkpoint.record.consts)?;
    let program = source.parse(text, &consts)?;
    for setting @ (name, value) in source.consts.iter().filter(|setting| !consts.contains(setting)) {
        let others = consts.iter().filter(|(other, _)| other != name);
        ensure!(
            source.parse(text, &Vec::from_iter(others.chain([setting]).cloned()))?.module()
                == program.module(),
            "it was made with another value of the const `{name}` than {value}; leave out `--const {name}`"
        );
    }
    source.consts = consts;
    Ok(program)
}

/// Changes the arguments into those that go on from the checkpoint. Initial values give way to it, so that the
/// command that started a run can be given again.
pub fn restore_arguments(
    arguments: &mut Run,
    text: &str,
    checkpoint: &Checkpoint,
) -> Result<(Program, Schedule)> {
    let mut restore = || {
        let (record, size, program) =
            (&checkpoint.record, checkpoint.size(), check_same_program(arguments, text, checkpoint)?);
        if let Some(requested) = arguments.size {
            ensure!(requested == size, "its domain is {size}, and --size is {requested}; leave out --size");
        }
        let is_state =
            |name: &String| program.grids().iter().any(|it| it.name == *name && it.role == Role::State);
        arguments.inputs.retain(|file| !file.names.iter().all(is_state));
        let (params, vars) = (parse_literals(&record.params)?, parse_literals(&record.vars)?);
        arguments.settings.retain(|(name, _)| !record.vars.contains_key(name));
        let changes_a_param = arguments.settings.iter().any(|setting| !params.contains(setting));
        arguments.settings = [params, std::mem::take(&mut arguments.settings), vars].concat();
        arguments.first_step = record.first_step;
        arguments.target.deterministic |= record.deterministic;

        let mut schedule = Schedule::new(arguments, record.steps_done, arguments.steps.or(record.steps_left));
        schedule.ended_by_until = record.ended_by_until && !changes_a_param;
        Ok((program, schedule))
    };
    restore().with_context(|| format!("cannot resume from {}", checkpoint.path.display()))
}

/// Says on stderr what a resumed run is going to do.
pub fn print_plan(schedule: &Schedule) {
    let plan = match schedule.left {
        _ if schedule.ended_by_until => {
            "`until` has ended the run, so it goes on only if --set changes a param, or --in an input or a table".into()
        }
        Some(0) => "no steps are left; --steps N runs N more".into(),
        Some(left) => format!("up to {left} more steps follow"),
        None => "it runs until `until` holds".into(),
    };
    eprintln!("resuming with the checkpoint's states and vars, after {} steps; {plan}", schedule.done);
}
