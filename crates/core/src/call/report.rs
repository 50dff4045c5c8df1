//! What a run gives back.

use std::time::Duration;

use crate::{Program, Scalar};

/// Why a run ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Stop {
    /// It did all the steps that were asked for.
    Steps,
    /// The program's `until` held.
    Until,
    /// It was cancelled through its [`Control`](crate::Control).
    Cancelled,
}

/// How far a run got, and its vars at that point.
#[derive(Debug, Clone)]
pub struct Report {
    /// The steps that it finished.
    pub steps: u64,
    /// Why it ended.
    pub stop: Stop,
    /// How much of the call went to compiling and tuning. A GPU's kernels are compiled when a run
    /// first needs them, and so is the code for initial values.
    pub compiling: Duration,
    pub(super) first_step: i64,
    pub(super) program: Program,
    pub(super) params: Vec<u64>,
    pub(super) vars: Vec<u64>,
}

impl Report {
    /// Returns the value that `step` would have next.
    pub fn next_step(&self) -> i64 {
        self.first_step.wrapping_add_unsigned(self.steps)
    }

    /// Returns every var with its name, in the order of their declarations.
    pub fn vars(&self) -> impl Iterator<Item = (&str, Scalar)> {
        let vars = self.program.vars().iter().zip(&self.vars);
        vars.map(|(var, &bits)| (&*var.name, Scalar::from_bits(var.ty, bits)))
    }

    /// Returns the value that the param called `name` had, which may be its default.
    pub fn param(&self, name: &str) -> Option<Scalar> {
        let (param, &bits) =
            self.program.params().iter().zip(&self.params).find(|(param, _)| param.name == name)?;
        Some(Scalar::from_bits(param.ty, bits))
    }

    /// Returns the var called `name`.
    pub fn var(&self, name: &str) -> Option<Scalar> {
        self.vars().find_map(|(other, value)| (other == name).then_some(value))
    }
}
