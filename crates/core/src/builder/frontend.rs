//! The public builder, which holds a module under construction and its first error.

use std::cell::RefCell;
use std::panic::Location;

use super::module_builder::{BuildResult, ModuleBuilder};
use crate::{Diagnostic, FloatMode, Program, Result};

/// Builds a [`Program`] with Rust's operators.
///
/// Nothing here returns an error: the first error is kept, and [`Builder::finish`] reports it.
///
/// ```
/// use halogrid_core::{Builder, ElementType, Rule, Type};
///
/// let b = Builder::new();
/// let alpha = b.param_or("alpha", Type::F32, 0.2);
/// let u = b.state("u", ElementType::F32, Rule::Edge);
/// let old = u.get();
/// let around = old.offset(-1, 0) + old.offset(1, 0) + old.offset(0, -1) + old.offset(0, 1);
/// u.set(old + alpha * (around - 4 * old));
/// let heat = b.finish()?;
/// # Ok::<(), halogrid_core::Error>(())
/// ```
#[derive(Debug, Default)]
pub struct Builder {
    pub(super) ir: RefCell<ModuleBuilder>,
    error: RefCell<Option<Diagnostic>>,
}

impl Builder {
    /// Creates an empty program.
    pub fn new() -> Self {
        Self::default()
    }

    /// Runs `work` on behalf of the caller's line, unless an error has already occurred.
    #[track_caller]
    pub(super) fn try_build<T>(&self, work: impl FnOnce(&mut ModuleBuilder) -> BuildResult<T>) -> Option<T> {
        let (caller, mut error) = (Location::caller(), self.error.borrow_mut());
        if error.is_some() {
            return None;
        }
        let mut ir = self.ir.borrow_mut();
        ir.line = caller.line();
        let _mode = FloatMode::enter(false);
        work(&mut ir).map_err(|cause| *error = Some(cause.with_context(&format!("at {caller}")))).ok()
    }

    /// Returns the program, or the first error in it.
    pub fn finish(self) -> Result<Program> {
        let ir = self.ir.into_inner();
        match self.error.into_inner().or_else(|| Some(ir.find_unassigned_output()?.1)) {
            Some(error) => Err(error.into()),
            None => Program::checked(ir.module),
        }
    }
}
