//! The optimisations that a back end can request.

/// What a back end requires of a plan. The first three fields apply to lowering, and the others to scheduling.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Options {
    /// Divides integer cells in floating point, or by a scalar with [`MulHigh`](crate::Binary::MulHigh), for vector
    /// units without integer division.
    pub divide_as_floats: bool,
    /// Uses [`Scale`](crate::Binary::Scale), which is one instruction. It changes bits, as `contract` does.
    pub scales: bool,
    /// Peels the first step if later ones can assume narrower integers in the states.
    pub narrow_states: bool,
    /// Contracts multiplications with additions. It changes bits, so it must be off under `deterministic`.
    pub contract: bool,
    /// Lets a reduction's field be narrower than its type, and be one of the pass's results too.
    pub narrow_reductions: bool,
    /// The rows that a kernel computes at once, which share their common subexpressions.
    pub unroll_and_jam_rows: u32,
    /// Assumes that fields stay in registers, so that one pays as soon as it saves any work.
    pub fields_in_registers: bool,
    /// Hoists expensive values that no step changes into [their own stages](crate::plan::Stage::is_loop_invariant).
    pub hoist_invariant_stages: bool,
    /// The most cells along a row for which a kernel keeps a value instead of recomputing it.
    pub sliding_window: u8,
    /// Stores the factors instead of the products, where products of a few values with each other are read at offsets.
    pub recompute_products: bool,
    /// Computes the outputs that nothing reads in a final pass, which only a run's last step needs.
    pub defer_outputs: bool,
    /// Stores nothing but grids between passes, whatever recomputation costs.
    pub recompute: bool,
}

impl Options {
    /// Returns these options without those that would make the passes differ from another back end's.
    pub fn common(self) -> Self {
        Self { narrow_states: false, defer_outputs: false, recompute: true, ..self }
    }
}
