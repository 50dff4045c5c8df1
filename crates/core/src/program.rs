//! A checked program, ready to be compiled for any device.

use std::sync::Arc;

use rustc_hash::FxHashSet;

use crate::ir::{self, Check, Grid, GridAccess, Invalid, Module, Op, ScalarDecl, Statement, Target, Type};
use crate::{Diagnostic, ElementType, Error, Result};

/// One step of a computation on a 2D grid. Cloning is cheap.
///
/// Make one from text with [`Program::parse`], or in Rust with a [`Builder`](crate::Builder).
#[derive(Debug, Clone)]
pub struct Program(Arc<Checked>);

#[derive(Debug)]
struct Checked {
    module: Module,
    accesses: Vec<GridAccess>,
    split_obstacle: Option<Diagnostic>,
    initialised: FxHashSet<Target>,
    reads_step: bool,
    /// The source file that declares each var, for a traced program.
    var_files: Vec<String>,
}

impl Check {
    /// Adds the source `file` of its line to the message.
    pub(crate) fn add_file(&mut self, file: &str) {
        self.cause = format!("{} (in {file})", self.cause);
    }
}

impl Program {
    /// Reads and checks what [`Program::to_bytes`] wrote.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        Self::checked(Module::decode(bytes)?)
    }

    pub(crate) fn checked(module: Module) -> Result<Self> {
        Ok(Self::new(module, |invalid| invalid.diagnostic)?)
    }

    /// Returns the versioned form in which a program crosses the provider ABI.
    pub fn to_bytes(&self) -> Vec<u8> {
        self.0.module.encode()
    }

    /// Validates `module`. `locate` adds the source location to an error.
    pub(crate) fn new(module: Module, locate: impl Fn(Invalid) -> Diagnostic) -> Result<Self, Diagnostic> {
        let accesses = module.validate().and_then(|()| ir::analyse_accesses(&module)).map_err(&locate)?;
        let split_obstacle = ir::find_split_obstacle(&module, &accesses).map(locate);
        let initialised = module.initial.iter().map(|&(target, _)| target).collect();
        let reads_step = module.reads_step();
        let var_files = Vec::new();
        Ok(Self(Arc::new(Checked { module, accesses, split_obstacle, initialised, reads_step, var_files })))
    }

    /// Records the source file of each var of a new program, for errors in initial values.
    pub(crate) fn with_var_files(self, var_files: Vec<String>) -> Self {
        Self(Arc::new(Checked { var_files, ..Arc::into_inner(self.0).expect("a new program has no clones") }))
    }

    /// Succeeds if it can run on a [`Split`](crate::Split) domain: it gathers only from tables, and uses
    /// no `halo` rule. Otherwise the error gives the source location.
    pub fn check_splittable(&self) -> Result<()> {
        self.0.split_obstacle.clone().map_or(Ok(()), |obstacle| Err(obstacle.into()))
    }

    /// Returns the program as a provider sees it.
    pub fn module(&self) -> &Module {
        &self.0.module
    }

    /// Returns the declared grids.
    pub fn grids(&self) -> &[Grid] {
        &self.0.module.grids
    }

    /// Returns the declared params.
    pub fn params(&self) -> &[ScalarDecl] {
        &self.0.module.params
    }

    /// Returns the declared vars.
    pub fn vars(&self) -> &[ScalarDecl] {
        &self.0.module.vars
    }

    /// Returns whether a state or var has an initial value of its own.
    pub fn initialises(&self, target: Target) -> bool {
        self.0.initialised.contains(&target)
    }

    /// Returns whether the program can end a run by itself.
    pub fn has_until(&self) -> bool {
        self.0.module.statements.iter().any(|statement| matches!(statement, Statement::Until(_)))
    }

    /// Returns [`Error::StepOverflow`] if a run of `step_count` steps from `first_step` would reach a step that reads
    /// a `step` outside the range of `i32`. A program with `until` may end earlier, so it always passes.
    pub fn check_step_range(&self, first_step: i64, step_count: u64) -> Result<()> {
        let valid_steps = self.count_valid_steps(first_step);
        if step_count > valid_steps && !self.has_until() {
            return Err(Error::StepOverflow { step: first_step.wrapping_add_unsigned(valid_steps) });
        }
        Ok(())
    }

    /// Returns how many steps can run from `first_step` before one reads a `step` that has overflowed.
    pub(crate) fn count_valid_steps(&self, first_step: i64) -> u64 {
        if !self.0.reads_step {
            return u64::MAX;
        }
        i32::try_from(first_step).map_or(0, |first_step| u64::from(i32::MAX.abs_diff(first_step)) + 1)
    }

    pub(crate) fn access(&self, grid: usize) -> GridAccess {
        self.0.accesses[grid]
    }

    /// Returns whether any cell is stored or computed in `f64`. Scalars in `f64` do not count.
    pub fn needs_f64(&self) -> bool {
        let (module, varying) = (self.module(), self.module().varying());
        let is_f64 = |node: ir::NodeId| module.node(node).ty == Type::F64;
        let per_cell = |(node, &varies): (&ir::Node, &bool)| match node.op {
            Op::Reduce(_, operand) => is_f64(operand),
            _ => varies && node.ty == Type::F64,
        };
        let initial_values = module.initial.iter().map(|&(_, value)| value);
        let is_live = module.find_live_nodes(module.iter_statement_roots().chain(initial_values));
        module.grids.iter().any(|grid| grid.element == ElementType::F64)
            || module.nodes.iter().zip(&varying).zip(is_live).any(|(node, is_live)| is_live && per_cell(node))
    }

    /// Returns programs that initialise the states and vars that `is_requested` selects, each in one step.
    pub(crate) fn initialisers(&self, is_requested: impl Fn(Target) -> bool) -> Result<Vec<Self>> {
        let mut modules = self.0.module.initialisers(is_requested);
        for check in modules.iter_mut().flat_map(|module| &mut module.checks) {
            let mut vars = self.vars().iter().zip(&self.0.var_files);
            if let Some((_, file)) = vars.find(|(var, _)| var.line == check.line) {
                check.add_file(file);
            }
        }
        modules.into_iter().map(Self::checked).collect()
    }
}
