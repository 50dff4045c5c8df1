//! A fusion group in the form that kernels are generated from. It holds no address, size or value, so equal groups
//! share their kernels.

use halogrid_core::ir::{Axis, Boundary, Rule, Side};

use super::interface::ArrayParameter;
use crate::plan::{PassResult, Register, Source};

/// Passes that one launch computes, with their dataflow.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub struct FusionGroup {
    /// The passes, in order.
    pub passes: Vec<FusedPass>,
    /// The arrays that it reads or writes.
    pub arrays: Vec<ArrayParameter>,
    /// The results that are stored, each with its array.
    pub stores: Vec<(PassResult, usize)>,
    /// How many words its known scalars take.
    pub words: usize,
    /// The axes along which tiles are computed as if the domain repeated.
    pub periodic: [bool; 2],
    /// The axes along which some results wrap and others follow other rules. Tiles are computed as if the domain repeated
    /// with a gap of ghost cells between its copies, so it must be as long as the passes' radii add up to.
    pub mixed: [bool; 2],
    /// Whether its kernels do nothing once the [`ScalarBuffer`](super::ScalarBuffer) says that the run has stopped.
    pub guarded: bool,
    /// Whether its strip kernel is bit-sliced. That kernel covers the whole domain.
    pub is_bit_sliced: bool,
}

/// One pass of a fusion group.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub struct FusedPass {
    /// Its index in the plan.
    pub pass: usize,
    /// Where each of [`Pass::sources`](crate::plan::Pass::sources) comes from.
    pub sources: Vec<Input>,
    /// The array of each source with the `halo` rule.
    pub halos: Vec<usize>,
    /// The fields and sides at which that rule counts as `edge`, since no cell past them is used.
    pub clamped_sides: Vec<(usize, Side)>,
    /// The array of each table of each stage.
    pub tables: Vec<usize>,
    /// Where each of [`Pass::scalars`](crate::plan::Pass::scalars) comes from.
    pub scalars: Vec<Operand>,
    /// Where its reductions' [`DeviceAccumulator`](super::DeviceAccumulator)s start.
    pub first_accumulator: usize,
}

impl FusedPass {
    /// Returns the rules of `source`, which is that of `field`.
    pub fn get_boundary(&self, field: usize, source: Source) -> Boundary<Register> {
        let clamped_sides = self.clamped_sides.iter().filter(|&&(other, _)| other == field);
        clamped_sides.fold(source.boundary, |rules, &(_, side)| rules.with(side, Rule::Edge))
    }
}

/// Where cells come from.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Input {
    /// The group's array with this index.
    Array(usize),
    /// An earlier pass.
    PassResult(PassResult),
}

/// Where a kernel finds a scalar.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Operand {
    /// The host knows it, and passes it at this index among the words of the known scalars.
    Word(usize),
    /// The device computed it, and keeps it in the register with this index.
    Cell(usize),
    /// It is `nx` or `ny`.
    DomainSize(Axis),
}
