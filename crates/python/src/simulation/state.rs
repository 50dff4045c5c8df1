//! A compiled program with its grids, params and vars between two steps.

use std::sync::Arc;

use halogrid_core::{Compiled, Control, Report, Role, Size, Stop};
use serde_json::{Map, Value};

use crate::arguments::{Arguments, Scalars};
use crate::array::UntypedArray;
use crate::definition::Definition;
use crate::error::{Error, Result};
use crate::labels::Labels;

/// What the command line has saved for its own files. It is passed from one checkpoint to the next.
#[derive(Default)]
pub struct FileMetadata {
    pub fields: Map<String, Value>,
    pub nodata_mask: Vec<u8>,
}

/// How far a simulation has got.
#[derive(Clone, Copy)]
pub struct Position {
    pub first_step: i32,
    /// Since the first step, including those before a checkpoint.
    pub steps_done: u64,
    /// How many more steps a checkpoint's run had been asked for.
    pub steps_left: Option<u64>,
    pub ended_by_until: bool,
}

/// The arguments that every call of a simulation binds.
pub struct Bindings {
    pub compiled: Arc<Compiled>,
    pub size: Size,
    /// One for each grid of the program.
    pub grids: Vec<UntypedArray>,
    /// The params that the caller has set, and the vars at the end of the latest call.
    pub scalars: Scalars,
}

pub struct State {
    pub definition: Arc<Definition>,
    pub bindings: Bindings,
    pub position: Position,
    /// Of the latest call.
    pub report: Report,
    pub metadata: FileMetadata,
    /// Those of the arguments that it was created with.
    pub labels: Labels,
    /// The error of a call that has left the grids at no particular step.
    failure: Option<halogrid_core::Error>,
}

impl Position {
    pub fn get_next_step(self) -> i64 {
        i64::from(self.first_step).wrapping_add_unsigned(self.steps_done)
    }
}

impl Bindings {
    /// Runs up to `step_count` steps from `first_step`. The grids whose index is in `fresh` get their initial values.
    fn run(
        &mut self,
        fresh: &[usize],
        first_step: i64,
        step_count: u64,
        control: &Control,
    ) -> halogrid_core::Result<Report> {
        let program = self.compiled.program();
        let mut call = self.compiled.call().size(self.size).first_step(first_step).control(control);
        for (index, (grid, array)) in program.grids().iter().zip(&mut self.grids).enumerate() {
            call = array.bind(call, grid, fresh.contains(&index));
        }
        let report = self.scalars.bind(call, program).run(step_count)?;
        self.scalars.vars = report.vars().map(|(_, value)| value.into()).enumerate().collect();
        Ok(report)
    }
}

impl State {
    /// Copies `arguments` to the device of `compiled`, and computes the initial values that they leave out.
    pub fn new(
        definition: Arc<Definition>,
        compiled: Arc<Compiled>,
        size: Size,
        arguments: Arguments,
        position: Position,
    ) -> Result<Self> {
        let (device, mut grids, mut fresh) = (compiled.device(), Vec::new(), Vec::new());
        for (grid, source) in definition.program.grids().iter().zip(arguments.grids) {
            let array = match source {
                Some(source) => source.into_owned(device)?,
                None if grid.role.is_written() => {
                    fresh.push(grids.len());
                    UntypedArray::zeros(device, grid.element, size)?
                }
                None => {
                    return Err(Error::argument(format!(
                        "{} `{}` has no data; give it an array",
                        grid.role, grid.name
                    )));
                }
            };
            grids.push(array);
        }
        Self::from_bindings(
            definition,
            Bindings { compiled, size, grids, scalars: arguments.scalars },
            &fresh,
            position,
        )
    }

    /// Checks `bindings`, and initialises the grids whose index is in `fresh`.
    pub fn from_bindings(
        definition: Arc<Definition>,
        mut bindings: Bindings,
        fresh: &[usize],
        position: Position,
    ) -> Result<Self> {
        let report = bindings.run(fresh, position.get_next_step(), 0, &Control::new())?;
        Ok(Self {
            definition,
            bindings,
            position,
            report,
            metadata: FileMetadata::default(),
            labels: Labels::default(),
            failure: None,
        })
    }

    /// Returns whether the grid at `index` has a value. Only a step defines an output.
    pub fn has_value(&self, index: usize) -> bool {
        self.position.steps_done > 0 || self.definition.program.grids()[index].role != Role::Output
    }

    /// Succeeds if the grids hold a whole step.
    pub fn check_consistent(&self) -> Result<()> {
        self.failure.as_ref().map_or(Ok(()), |failure| {
            Err(Error::argument(format!(
                "an earlier step failed ({failure}), so the grids hold no particular step; \
                 load a checkpoint, or create a new simulation"
            )))
        })
    }

    /// Runs up to `step_count` steps under `control`, and returns how many it completed.
    pub fn advance(&mut self, step_count: u64, control: &Control) -> Result<u64> {
        self.check_consistent()?;
        let position = &mut self.position;
        if position.ended_by_until {
            return Ok(0);
        }
        self.definition.program.check_step_range(position.get_next_step(), step_count)?;
        let outcome = self.bindings.run(&[], position.get_next_step(), step_count, control);
        self.report = outcome.inspect_err(|error| self.failure = Some(error.clone()))?;
        position.steps_done += self.report.steps;
        position.steps_left = position.steps_left.map(|left| left.saturating_sub(self.report.steps));
        position.ended_by_until = self.report.stop == Stop::Until;
        Ok(self.report.steps)
    }

    /// Replaces the params and vars with `scalars`, unless core rejects one.
    pub fn set_scalars(&mut self, mut scalars: Scalars) -> Result<()> {
        self.try_swap(|bindings| std::mem::swap(&mut bindings.scalars, &mut scalars))
    }

    /// Replaces the grid at `index` with `array`, unless core rejects it.
    pub fn set_grid(&mut self, index: usize, mut array: UntypedArray) -> Result<()> {
        self.try_swap(|bindings| std::mem::swap(&mut bindings.grids[index], &mut array))
    }

    /// Applies `swap`, and checks the bindings with a call of no steps. If that fails, it applies `swap` again.
    fn try_swap(&mut self, mut swap: impl FnMut(&mut Bindings)) -> Result<()> {
        swap(&mut self.bindings);
        let outcome = self.bindings.run(&[], self.position.get_next_step(), 0, &Control::new());
        self.report = outcome.inspect_err(|_| swap(&mut self.bindings))?;
        self.position.ended_by_until = false;
        Ok(())
    }
}
