//! Checks each instruction of a trace, and lowers it through the module builder.

use std::sync::atomic::{AtomicU64, Ordering};

use super::instruction::{Handle, Instruction, Operand};
use super::printer::print_instructions;
use crate::builder::{BuildResult, ModuleBuilder, Term, check_arity};
use crate::diagnostic::{SourceSpan, ensure};
use crate::ir::{Op, Role, Target, Type};
use crate::parser::is_valid_name;
use crate::{Diagnostic, ElementType, FloatMode, Program};

/// What a [`Handle`] refers to.
#[derive(Debug, Clone, Copy)]
enum Binding {
    Value(Term),
    Variable(Target),
    /// A statement has no result.
    Statement,
    /// A result of a `repeat` that has been closed.
    OutOfScope,
}

/// Builds a [`Program`] from [`Instruction`]s.
#[derive(Debug)]
pub struct Tracer {
    id: u64,
    /// The accepted instructions, with their spans and results at the same indices.
    instructions: Vec<Instruction>,
    spans: Vec<SourceSpan>,
    bindings: Vec<Binding>,
    ir: ModuleBuilder,
    /// The index of the instruction that first made each node.
    node_origins: Vec<usize>,
    /// The index of each open `repeat`.
    open_repeats: Vec<usize>,
    /// A rejected instruction may have been lowered in part, so the first error is final.
    error: Option<Diagnostic>,
}

impl Default for Tracer {
    fn default() -> Self {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        Self::with_id(NEXT_ID.fetch_add(1, Ordering::Relaxed))
    }
}

impl Tracer {
    fn with_id(id: u64) -> Self {
        Self {
            id,
            instructions: Vec::new(),
            spans: Vec::new(),
            bindings: Vec::new(),
            ir: ModuleBuilder::default(),
            node_origins: Vec::new(),
            open_repeats: Vec::new(),
            error: None,
        }
    }

    /// Appends `instruction`, which the source code at `span` gave. After an error, every call returns that error.
    pub fn push(&mut self, instruction: Instruction, span: &SourceSpan) -> Result<Handle, Diagnostic> {
        self.error.clone().map_or(Ok(()), Err)?;
        let _mode = FloatMode::enter(false);
        self.append(instruction, span).inspect_err(|error| self.error = Some(error.clone()))
    }

    /// Returns the program, and the same program as text, which is how checkpoints store one.
    pub fn finish(self) -> Result<(Program, String), Diagnostic> {
        self.error.clone().map_or(Ok(()), Err)?;
        if let Some(&index) = self.open_repeats.last() {
            let error = Diagnostic::new("this `repeat` is never closed", "close it after its statements");
            return Err(error.at_span(&self.spans[index]));
        }
        if let Some((output, error)) = self.ir.find_unassigned_output() {
            return Err(error.at_span(self.find_declaration(output)));
        }
        let vars = (0..self.ir.module.vars.len() as u32).map(Target::Var);
        let var_files = vars.map(|var| self.find_declaration(var).file().to_owned()).collect();
        let program = Program::new(self.ir.module, |invalid| match invalid.node {
            Some(node) => invalid.diagnostic.at_span(&self.spans[self.node_origins[node.index()]]),
            None => invalid.diagnostic,
        })?;
        Ok((program.with_var_files(var_files), print_instructions(&self.instructions)))
    }

    fn find_declaration(&self, target: Target) -> &SourceSpan {
        let declares = |binding: &Binding| matches!(binding, Binding::Variable(other) if *other == target);
        &self.spans[self.bindings.iter().position(declares).expect("an instruction declared `target`")]
    }

    fn append(&mut self, instruction: Instruction, span: &SourceSpan) -> BuildResult<Handle> {
        let is_f64_grid = matches!(instruction, Instruction::Grid { element: ElementType::F64, .. });
        if is_f64_grid && self.ir.real == Some(Type::F32) {
            self.replay_in_f64()?;
        }
        let (index, check_count) = (self.instructions.len(), self.ir.module.checks.len());
        self.ir.line = span.line();
        let lowered = self.check(&instruction).and_then(|()| self.lower(&instruction));
        self.bindings.push(lowered.map_err(|error| error.at_span(span))?);
        self.ir.module.checks[check_count..].iter_mut().for_each(|check| check.add_file(span.file()));
        self.node_origins.resize(self.ir.module.nodes.len(), index);
        self.instructions.push(instruction);
        self.spans.push(span.clone());
        Ok(Handle { tracer_id: self.id, index })
    }

    /// Lowers the trace again with `f64` as the real type. An `f64` grid sets that type for the whole program,
    /// but is declared only after its own initial value has been traced.
    fn replay_in_f64(&mut self) -> BuildResult<()> {
        let Self { instructions, spans, .. } = std::mem::replace(self, Self::with_id(self.id));
        self.ir.real = Some(Type::F64);
        let mut recorded = instructions.into_iter().zip(&spans);
        recorded.try_for_each(|(instruction, span)| self.append(instruction, span).map(drop))
    }

    /// Checks the rules that the grammar and the scopes enforce in text.
    fn check(&self, instruction: &Instruction) -> BuildResult<()> {
        for handle in instruction.used_handles() {
            let help = "build each program from its own declarations and values";
            ensure!(handle.tracer_id == self.id, "this value comes from another program", help);
            let is_in_scope = !matches!(self.bindings[handle.index], Binding::OutOfScope);
            let help = "the body is traced once, so only states, outputs and vars carry values through it";
            ensure!(is_in_scope, "this value was computed inside a `repeat` that has ended", help);
        }
        if let Some(name) = instruction.declared_name() {
            let help = "use letters, digits and `_`, and no keyword or reserved name such as `x` or `step`";
            ensure!(is_valid_name(name), "{name:?} is not a valid name", help);
            ensure!(
                self.open_repeats.is_empty(),
                "`{name}` is declared inside `repeat`",
                "declare it earlier"
            );
        }
        Ok(())
    }

    fn lower(&mut self, instruction: &Instruction) -> BuildResult<Binding> {
        self.ir.count_expansion()?;
        let term = match instruction {
            Instruction::Param { name, ty, default } => {
                let default = default.map(|default| self.lower_operand(default)).transpose()?;
                self.ir.declare_param(name, *ty, default)
            }
            Instruction::Var { name, ty, initial } => {
                return self.declare_variable(*initial, |ir| ir.declare_var(name, *ty));
            }
            Instruction::Grid { name, role, element, boundary, initial } => {
                let may_have_initial = *role == Role::State || initial.is_none();
                let help = "remove it, or declare a `state`";
                ensure!(may_have_initial, "{role} `{name}` cannot have an initial value", help);
                let mut terms = self.lower_operands(boundary.values())?.into_iter();
                let rules = boundary.map(|_| terms.next().expect("each value was lowered"));
                return self.declare_variable(*initial, |ir| ir.declare_grid(name, *role, *element, rules));
            }
            Instruction::Let(value) => self.lower_operand(*value),
            Instruction::Call(builtin, operands) => {
                check_arity(builtin.name(), builtin.arity(), operands.len())?;
                let terms = self.lower_operands(operands.iter().copied())?;
                self.ir.call(*builtin, &terms)
            }
            Instruction::Select(operands) => {
                let terms = self.lower_operands(*operands)?;
                self.ir.select(terms[0], terms[1], terms[2])
            }
            Instruction::Index(operands) => {
                let terms = self.lower_operands(*operands)?;
                self.ir.at(terms[0], [terms[1], terms[2]])
            }
            Instruction::Size(grid, axis) => self.ir.grid_size(self.get_target(*grid)?, *axis),
            Instruction::Assign(target, value) => {
                let (target, value) = (self.get_target(*target)?, self.lower_operand(*value)?);
                return self.ir.assign(target, value).map(|()| Binding::Statement);
            }
            Instruction::BeginRepeat(count) => {
                self.open_repeats.push(self.bindings.len());
                self.ir.begin_repeat(*count);
                return Ok(Binding::Statement);
            }
            Instruction::EndRepeat => {
                let unmatched = || Diagnostic::new("no `repeat` is open", "open one first");
                let first_index = self.open_repeats.pop().ok_or_else(unmatched)?;
                self.bindings[first_index..].fill(Binding::OutOfScope);
                self.ir.end_repeat();
                return Ok(Binding::Statement);
            }
            Instruction::Until(condition) => {
                let condition = self.lower_operand(*condition)?;
                return self.ir.until(condition).map(|()| Binding::Statement);
            }
        };
        term.map(Binding::Value)
    }

    fn declare_variable(
        &mut self,
        initial: Option<Operand>,
        declare: impl FnOnce(&mut ModuleBuilder) -> BuildResult<Target>,
    ) -> BuildResult<Binding> {
        let initial = initial.map(|initial| self.lower_operand(initial)).transpose()?;
        let target = declare(&mut self.ir)?;
        initial.map_or(Ok(()), |initial| self.ir.initialise(target, initial))?;
        Ok(Binding::Variable(target))
    }

    fn get_target(&self, handle: Handle) -> BuildResult<Target> {
        match self.bindings[handle.index] {
            Binding::Variable(target) => Ok(target),
            _ => Err(Diagnostic::new("this is not a grid or a var", "use the result of a declaration")),
        }
    }

    fn lower_operands(&mut self, operands: impl IntoIterator<Item = Operand>) -> BuildResult<Vec<Term>> {
        operands.into_iter().map(|operand| self.lower_operand(operand)).collect()
    }

    fn lower_operand(&mut self, operand: Operand) -> BuildResult<Term> {
        let op = match operand {
            Operand::Literal(number) => return Ok(Term::Literal(number)),
            Operand::Position(axis) => Op::Position(axis),
            Operand::DomainSize(axis) => Op::DomainSize(axis),
            Operand::Step => Op::Step,
            Operand::Handle(handle) => {
                return match self.bindings[handle.index] {
                    Binding::Value(term) => Ok(term),
                    Binding::Variable(target) => self.ir.read(target),
                    _ => Err(Diagnostic::new("a statement has no value", "use the result of an expression")),
                };
            }
        };
        self.ir.node(op, Type::I32).map(Term::Node)
    }
}
