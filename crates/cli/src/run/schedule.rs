//! When a run pauses for a frame or a checkpoint, and when it ends. Steps count from the start of the first run,
//! so a resumed one keeps its intervals.

use super::Run;

#[derive(Debug, Clone, Copy)]
pub struct Schedule {
    /// The steps done so far, and those of them that a checkpoint brought.
    pub done: u64,
    pub resumed: u64,
    /// How many more may be run, if there is a limit.
    pub left: Option<u64>,
    pub ended_by_until: bool,
    frames: Option<u64>,
    checkpoints: Option<u64>,
}

impl Schedule {
    pub fn new(arguments: &Run, done: u64, left: Option<u64>) -> Self {
        let (frames, checkpoints) = (arguments.every, arguments.checkpoint_every);
        Self { done, resumed: done, left, ended_by_until: false, frames, checkpoints }
    }

    /// Returns the steps before the next pause, or `None` at the end.
    pub fn next_batch(&self) -> Option<u64> {
        let pauses =
            [self.frames, self.checkpoints].into_iter().flatten().map(|every| every - self.done % every);
        let steps = pauses.chain(self.left).min().unwrap_or(u64::MAX);
        (steps > 0 && !self.ended_by_until).then_some(steps)
    }

    /// Returns the maximum number of steps that are still to run, if there is a limit.
    pub fn get_max_steps(&self) -> Option<u64> {
        if self.ended_by_until { Some(0) } else { self.left }
    }

    pub fn count(&mut self, steps: u64) {
        (self.done, self.left) = (self.done + steps, self.left.map(|left| left - steps));
    }

    pub fn frame_is_due(&self) -> bool {
        self.frames.is_some_and(|every| self.done.is_multiple_of(every))
    }

    pub fn checkpoint_is_due(&self) -> bool {
        self.done > self.resumed && self.checkpoints.is_some_and(|every| self.done.is_multiple_of(every))
    }
}
