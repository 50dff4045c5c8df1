//! A checked program with its source and its compiled forms, which a `Program` shares with its simulations.

use std::collections::VecDeque;
use std::sync::Arc;

use halogrid_core::ir::Statement;
use halogrid_core::{Choice, Compiled, Flags, Number, Program, Selector, Size};
use parking_lot::Mutex;
use pyo3::prelude::*;

use crate::error::Result;
use crate::flags::with_flags;
use crate::registry::{get_registry, retain_device};
use crate::{fork, gil};

/// The number of device selections that a program remembers.
const MAX_SELECTIONS: usize = 16;

/// The text of a program, and the consts that override its own.
#[derive(Clone)]
pub struct Source {
    pub text: String,
    pub consts: Vec<(String, Number)>,
}

pub struct Definition {
    pub program: Program,
    /// A program that was read from bytes has none.
    pub source: Option<Source>,
    /// Whether `source` was generated from a trace.
    pub is_traced: bool,
    /// An upper bound on the operations of one step for one cell.
    pub cell_operation_count: u64,
    /// The most recent first. The lock is taken only while the GIL is held, and never across a call.
    selections: Mutex<VecDeque<(Request, Arc<Compiled>)>>,
}

/// All that determines the device and the code of a call. A device may decline a size.
#[derive(PartialEq)]
pub struct Request {
    pub selector: Selector,
    pub flags: Flags,
    pub size: Option<Size>,
}

impl Definition {
    pub fn new(program: Program, source: Option<Source>) -> Self {
        let cell_operation_count = count_cell_operations(&program);
        Self { program, source, is_traced: false, cell_operation_count, selections: Mutex::default() }
    }

    /// Creates the definition of a traced `program`, which `text` is equivalent to.
    pub fn from_trace(program: Program, text: String) -> Self {
        Self { is_traced: true, ..Self::new(program, Some(Source { text, consts: Vec::new() })) }
    }

    /// Parses `source`.
    pub fn parse(py: Python<'_>, source: Source) -> halogrid_core::Result<Self> {
        let consts = Vec::from_iter(source.consts.iter().map(|(name, value)| (&**name, *value)));
        let program = py.detach(|| Program::parse_with(&source.text, &consts))?;
        Ok(Self::new(program, Some(source)))
    }

    /// Returns the program, compiled for the best device that accepts `request`. It is compiled once for each device and
    /// set of flags.
    pub fn compile(&self, py: Python<'_>, request: Request) -> Result<Arc<Compiled>> {
        if let Some((_, compiled)) = self.selections.lock().iter().find(|(other, _)| *other == request) {
            return fork::check_device(compiled.device().id()).map(|()| compiled.clone());
        }
        let (registry, Request { selector, flags, size }) = (get_registry(py)?, &request);
        let earlier = Vec::from_iter(self.selections.lock().iter().map(|(_, compiled)| compiled.clone()));
        let compiled = gil::release(py, || {
            fork::check_selector(registry, selector)?;
            let Choice { device, passed_over } =
                with_flags(*flags, || registry.choose(selector, &self.program, *size))?;
            let is_match = |other: &Arc<Compiled>| *other.device() == device && other.flags() == *flags;
            if let Some(compiled) = earlier.into_iter().find(is_match) {
                return Ok(compiled);
            }
            passed_over.iter().for_each(|(id, reason)| tracing::warn!("passed over {id}: {reason}"));
            retain_device(&device);
            Ok(Arc::new(with_flags(*flags, || device.compile(&self.program))?))
        })?;
        let mut selections = self.selections.lock();
        selections.truncate(MAX_SELECTIONS - 1);
        selections.push_front((request, compiled.clone()));
        Ok(compiled)
    }
}

/// Returns the number of nodes and statements of `program`, times the iterations of its longest `repeat` nest.
fn count_cell_operations(program: &Program) -> u64 {
    let module = program.module();
    let (mut iteration_counts, mut max_iteration_count) = (Vec::new(), 1);
    for statement in &module.statements {
        match *statement {
            Statement::Repeat(count) => {
                let total = u64::from(count).saturating_mul(iteration_counts.last().copied().unwrap_or(1));
                iteration_counts.push(total);
                max_iteration_count = total.max(max_iteration_count);
            }
            Statement::End => drop(iteration_counts.pop()),
            _ => {}
        }
    }
    max_iteration_count.saturating_mul((module.nodes.len() + module.statements.len()) as u64)
}
