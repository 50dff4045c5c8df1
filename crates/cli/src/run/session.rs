//! The run itself: batches of steps, with frames and checkpoints between them.

use anyhow::{Result, bail};
use halogrid_core::Stop;

use super::divergence::{DivergenceCheck, Findings};
use super::signals::CONTROL;
use super::simulation::Simulation;
use super::summary::Summary;
use super::{Run, progress, resume};
use crate::files::{GridFile, Output, Record, Resumption, checkpoint};

pub struct Session<'a> {
    simulation: Simulation<'a>,
    outputs: Vec<Output<'a>>,
    /// The program's text, for checkpoints.
    text: &'a str,
    /// It is `None` with `--allow-non-finite`.
    divergence_check: Option<DivergenceCheck<'a>>,
    has_skipped_checkpoint: bool,
}

impl<'a> Session<'a> {
    /// Checks every path that will be written. `channels` has the grid indices of each `--out`, and `resumed`
    /// is the record of the `--resume` checkpoint.
    pub fn start(
        mut simulation: Simulation<'a>,
        text: &'a str,
        channels: Vec<Vec<usize>>,
        resumed: Option<Record>,
    ) -> Result<Self> {
        let Simulation { arguments, compiled, schedule, .. } = simulation;
        let needs_id = arguments.checkpoint.is_some() || arguments.outputs.iter().any(GridFile::is_netcdf);
        if needs_id && resumed.is_none() {
            simulation.domain.metadata.run_id = Some(resume::compute_run_id(&simulation, text)?);
        }

        let snapshot = simulation.snapshot();
        if let Some(path) = &arguments.checkpoint {
            checkpoint::check_writable(path, snapshot)?;
        }
        let final_step = schedule.get_max_steps().map(|steps| snapshot.step().saturating_add_unsigned(steps));
        let resumption =
            resumed.map(|record| Resumption { last_frames: record.metadata.last_frames, final_step });
        let prepare = |(file, channels)| Output::prepare(file, channels, snapshot, resumption.as_ref());
        let outputs = arguments.outputs.iter().zip(channels).map(prepare).collect::<Result<_>>()?;
        let needs_check = !arguments.allow_non_finite && schedule.next_batch().is_some();
        let divergence_check =
            needs_check.then(|| DivergenceCheck::new(compiled.program().module(), snapshot)).transpose()?;
        Ok(Self { simulation, outputs, text, divergence_check, has_skipped_checkpoint: false })
    }

    pub fn run(mut self) -> Result<Summary<'a>> {
        progress::show(&CONTROL, self.simulation.schedule.left, || self.run_steps())?;
        // The spare copies of the states are not needed for writing.
        self.simulation.compiled.device().trim();
        let Findings { error, warning } = self.check_states()?;
        self.finish(error.is_none())?;
        if let Some(warning) = warning.filter(|_| self.simulation.domain.is_root()) {
            eprintln!("warning: {warning}");
        }
        // This waits for the first rank to commit the outputs, before a failure ends the job.
        let summary = Summary::gather(self.simulation)?;
        let Some(error) = error else { return Ok(summary) };
        let Run { source, checkpoint, .. } = summary.simulation.arguments;
        let remark = if checkpoint.is_some() { "it is not saved in a checkpoint; " } else { "" };
        bail!("{}: {error}; {remark}pass --allow-non-finite if that is intended", source.file.display())
    }

    fn run_steps(&mut self) -> Result<()> {
        while let Some(steps) = self.simulation.next_batch() {
            let (schedule, snapshot) = (&self.simulation.schedule, self.simulation.snapshot());
            let step = snapshot.step();
            for output in &mut self.outputs {
                if schedule.frame_is_due() || output.get_pending_step() == Some(step) {
                    output.add_frame(snapshot)?;
                }
            }
            if schedule.checkpoint_is_due() {
                self.save_unless_diverged()?;
            }
            let pending_steps = self.outputs.iter().filter_map(Output::get_pending_step);
            let steps = pending_steps.map(|pending| pending.abs_diff(step)).fold(steps, u64::min);
            self.simulation.advance(steps).inspect_err(|_| self.save_partial_outputs())?;
        }
        Ok(())
    }

    fn check_states(&self) -> Result<Findings> {
        let snapshot = self.simulation.snapshot();
        self.divergence_check.as_ref().map_or(Ok(Findings::default()), |check| check.check_states(snapshot))
    }

    /// Saves a checkpoint unless a state has diverged. The run continues, since only its last step decides failure.
    fn save_unless_diverged(&mut self) -> Result<()> {
        let Some(error) = self.check_states()?.error else { return self.save() };
        if !std::mem::replace(&mut self.has_skipped_checkpoint, true) {
            eprintln!("warning: {error}; no checkpoint is written while that lasts");
        }
        Ok(())
    }

    /// Writes a checkpoint, if `--checkpoint` is set. Time series go first, so that resuming leaves no gap in them.
    fn save(&mut self) -> Result<()> {
        let Some(path) = &self.simulation.arguments.checkpoint else { return Ok(()) };
        let last_frames = self.outputs.iter_mut().filter_map(|output| output.publish().transpose());
        let record = resume::create_record(&self.simulation, last_frames.collect::<Result<_>>()?);
        checkpoint::write_snapshot(path, self.text, &record, self.simulation.snapshot())
    }

    /// Keeps the finished frames of a run that has failed. The run's error stays the one that is returned.
    fn save_partial_outputs(&mut self) {
        for output in &mut self.outputs {
            match output.save_partial() {
                Ok(Some(path)) => {
                    eprintln!("note: the finished frames are kept; the last is in {}", path.display())
                }
                Ok(None) => {}
                Err(error) => eprintln!("error: {error:#}"),
            }
        }
    }

    /// Writes the outputs, and any checkpoint if `may_save`.
    fn finish(&mut self, may_save: bool) -> Result<()> {
        let (snapshot, count) = (self.simulation.snapshot(), self.outputs.len());
        if snapshot.report.stop == Stop::Cancelled {
            self.outputs.retain(|output| output.has_values(snapshot));
        }
        if self.outputs.len() < count && self.simulation.domain.is_root() {
            eprintln!("note: no step was finished, so the program's outputs are not written");
        }
        // A kill may follow a signal, so the checkpoint does not wait for the outputs. Nor does its failure cost them.
        let mut saved = Ok(());
        if may_save && self.simulation.arguments.checkpoint.is_some() {
            self.outputs.iter_mut().try_for_each(|output| output.add_frame(snapshot))?;
            saved = self.save();
        }
        saved.and(Output::finish(&mut self.outputs, self.simulation.snapshot()))
    }
}
