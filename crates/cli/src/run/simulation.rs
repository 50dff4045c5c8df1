//! A compiled program with its grids, which advances in batches of steps.

use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use halogrid_core::{Call, Compiled, Report, Size, Stop};

use super::signals::CONTROL;
use super::{Run, Schedule};
use crate::files::{Metadata, Snapshot};
use crate::grid::Grid;
use crate::ranks::Subdomain;

/// The grids on their device.
pub struct Domain {
    pub size: Size,
    pub grids: Vec<Grid>,
    /// Which of them the next call initialises, since they came from no file.
    pub fresh: Vec<bool>,
    pub subdomain: Option<Subdomain>,
    pub metadata: Metadata,
}

pub struct Simulation<'a> {
    pub arguments: &'a Run,
    pub compiled: &'a Compiled,
    pub domain: Domain,
    /// Of the latest call.
    pub report: Report,
    pub schedule: Schedule,
    pub compile_time: Duration,
    pub run_time: Duration,
}

impl Domain {
    /// Returns whether this process prints: it is the only one, or the first rank.
    pub fn is_root(&self) -> bool {
        self.subdomain.as_ref().is_none_or(Subdomain::is_first)
    }

    /// Binds the grids and the settings of `arguments`, applies `configure`, and runs up to `steps` steps.
    fn run_call(
        &mut self,
        arguments: &Run,
        compiled: &Compiled,
        steps: u64,
        configure: impl FnOnce(Call) -> Call,
    ) -> Result<Report> {
        let mut call = compiled.call().size(self.size);
        for (grid, is_fresh) in self.grids.iter_mut().zip(&mut self.fresh) {
            call = grid.bind(call, std::mem::take(is_fresh));
        }
        for (name, value) in &arguments.settings {
            let is_var = compiled.program().vars().iter().any(|var| var.name == *name);
            call = if is_var { call.var(name, *value) } else { call.param(name, *value) };
        }
        let report = match &mut self.subdomain {
            Some(subdomain) => subdomain.run(configure(call), steps),
            None => configure(call).run(steps),
        };
        report.with_context(|| arguments.source.file.display().to_string())
    }
}

impl<'a> Simulation<'a> {
    /// Computes the initial values in `domain`, and checks the step range of `schedule`.
    pub fn start(
        arguments: &'a Run,
        compiled: &'a Compiled,
        mut domain: Domain,
        schedule: Schedule,
    ) -> Result<Self> {
        let first_step = i64::from(arguments.first_step).wrapping_add_unsigned(schedule.done);
        let report = domain.run_call(arguments, compiled, 0, |call| call.first_step(first_step))?;
        compiled.program().check_step_range(report.next_step(), schedule.get_max_steps().unwrap_or(0))?;
        let (compile_time, run_time) = (report.compiling, Duration::ZERO);
        Ok(Self { arguments, compiled, domain, report, schedule, compile_time, run_time })
    }

    pub fn snapshot(&self) -> Snapshot<'_> {
        let Domain { size, grids, subdomain, metadata, .. } = &self.domain;
        let (subdomain, has_stepped) = (subdomain.as_ref(), self.schedule.done > 0);
        Snapshot { size: *size, grids, report: &self.report, has_stepped, subdomain, metadata }
    }

    /// Runs up to `steps` steps.
    pub fn advance(&mut self, steps: u64) -> Result<()> {
        self.domain.subdomain.iter().for_each(Subdomain::barrier);
        let (started, previous) = (Instant::now(), &self.report);
        self.report = self
            .domain
            .run_call(self.arguments, self.compiled, steps, |call| call.resume(previous).control(&CONTROL))?;
        self.run_time += started.elapsed().saturating_sub(self.report.compiling);
        self.compile_time += self.report.compiling;
        self.schedule.count(self.report.steps);
        self.schedule.ended_by_until = self.report.stop == Stop::Until;
        Ok(())
    }

    /// Returns the steps to run next, unless the run is over.
    pub fn next_batch(&self) -> Option<u64> {
        self.schedule.next_batch().filter(|_| self.report.stop != Stop::Cancelled)
    }
}
