//! A plan: the scalar operations and the passes over the grid that the SDK's interpreter runs.
//!
//! Scalars live in numbered registers, of which the first are the program's vars. Arrays live in
//! numbered slots, of which the first are its grids. A slot is a name, not memory: moving one
//! copies nothing, and a back end that fuses passes never stores what is released in between.

mod display;
mod ids;
mod kernel;
mod pass;
mod probe;
mod queries;

use halogrid_core::ir::Axis;
use halogrid_core::{ElementType, Type};
pub use ids::{DomainId, Register, Slot};
pub use kernel::{Instruction, Kernel, Operation};
pub use pass::{Field, Pass, PassResult, Reduction, Source, Stage};

use crate::Primitive;

/// A program, ready to run on a domain of any size.
#[derive(Debug, Clone, Default)]
pub struct Plan {
    /// The type of each register.
    pub registers: Vec<Type>,
    /// What each slot holds.
    pub slots: Vec<SlotInfo>,
    /// Done once for each run. It computes scalars only.
    pub setup: Vec<Action>,
    /// Done instead of `step` in the first step of a run, if it is there.
    pub first_step: Option<Vec<Action>>,
    /// Done for each step.
    pub step: Vec<Action>,
    /// Whether a step reads grids that the step before it wrote. If not, fusing steps would only skip them.
    pub carries_grids: bool,
    /// The passes that actions refer to.
    pub passes: Vec<Pass>,
    /// The distinct kernels that stages refer to.
    pub kernels: Vec<Kernel>,
}

/// What a slot holds.
#[derive(Debug, Clone, Copy)]
pub struct SlotInfo {
    /// The type of its cells.
    pub element: ElementType,
    /// The grid that it is a version of, and in whose array it would best be stored.
    pub grid: Option<usize>,
    /// The domain that gives its size. The domain of a grid is that of its slot.
    pub domain: DomainId,
}

/// One statement of a plan.
#[derive(Debug, Clone, PartialEq)]
pub enum Action {
    /// Computes a scalar.
    Compute(Register, Formula),
    /// Runs the pass with this index.
    Pass(usize),
    /// Makes all these moves at once.
    Move(Moves),
    /// Ends the live range of the value in a slot.
    Release(Slot),
    /// Does some actions this many times.
    Repeat(u32, Vec<Action>),
    /// Makes this step the last if the register is true.
    Until(Register),
    /// Ends the run if the register is true, reporting the program's check with this index.
    Check(Register, u32),
}

/// A parallel move, as pairs of a destination and a source.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Moves {
    /// Between slots.
    pub arrays: Vec<(Slot, Slot)>,
    /// Between registers.
    pub scalars: Vec<(Register, Register)>,
}

impl Moves {
    /// Gives each destination what its source held before any of the moves.
    pub fn apply<A: Copy, S: Copy>(&self, slots: &mut Vec<A>, registers: &mut Vec<S>) {
        move_in_parallel(slots, self.arrays.iter().map(|(to, from)| (to.0, from.0)));
        move_in_parallel(registers, self.scalars.iter().map(|(to, from)| (to.0, from.0)));
    }
}

fn move_in_parallel<T: Copy>(values: &mut Vec<T>, moves: impl Iterator<Item = (usize, usize)> + Clone) {
    let length = values.len();
    moves.clone().for_each(|(_, from)| values.push(values[from]));
    moves.zip(length..).for_each(|((to, _), saved)| values[to] = values[saved]);
    values.truncate(length);
}

/// How a scalar is computed.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Formula {
    /// From other scalars.
    Primitive(Primitive<Register>),
    /// From the arguments of the run.
    Given(Given),
    /// A point probe: from the cell of an array at two indices that lie inside it.
    Gauge(Slot, [Register; 2]),
}

/// A scalar that the run provides.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Given {
    /// The param with this index.
    Param(usize),
    /// `nx` or `ny`.
    DomainSize(Axis),
    /// The width or height of the grid with this index.
    GridSize(usize, Axis),
    /// `step`.
    Step,
}
