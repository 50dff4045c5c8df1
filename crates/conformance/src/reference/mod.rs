//! The language's meaning, in the plainest code that gives it: one cell at a time, by recursion, with
//! every value in an `f64`, which holds each of the language's types exactly.

mod arithmetic;
mod boundary;
mod state;
mod step;

use std::rc::Rc;

use halogrid_core::Program;
pub use state::{Cells, State};
use step::Step;

/// Why a run ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Ending {
    /// It did all its steps.
    Steps,
    /// `until` held.
    Until,
    /// A var became NaN, or `until` compared one, on this line.
    NotANumber(u32),
}

/// Initialises the states and vars that have an initial value.
pub fn initialise(program: &Program, state: &mut State) {
    for &(target, value) in &program.module().initial {
        let mut step = Step::new(program.module(), state);
        step.assign(target, value);
        *state = Rc::unwrap_or_clone(step.current);
    }
}

/// Runs up to `steps` steps.
pub fn run(program: &Program, state: &mut State, steps: u64) -> Ending {
    for _ in 0..steps {
        let mut step = Step::new(program.module(), state);
        if let Err(line) = step.run_block(&program.module().statements) {
            return Ending::NotANumber(line);
        }
        *state = Rc::unwrap_or_clone(step.current);
        state.step += 1;
        if step.is_last {
            return Ending::Until;
        }
    }
    Ending::Steps
}
