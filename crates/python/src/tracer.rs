//! Core's tracer, for `halogrid._tracing`. Each method appends one instruction at a span of Python source.

use halogrid_core::ir::Axis;
use halogrid_core::trace::{self, Builtin, Handle, Instruction, SourceSpan};
use halogrid_core::{self as core, Diagnostic, ElementType, Role, Type};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::error::{Error, Result};
use crate::number::extract_number;

/// Advice in Python's syntax, by a part of core's message. Core's own advice quotes the kernel language.
const PYTHON_HELP: &[(&str, &str)] = &[
    (
        "is never assigned",
        "assign its cells, as in `out[x, y] = ...`; `out = ...` only rebinds the Python name",
    ),
    (
        "which has no boundary rule",
        "declare it with one, as in `boundary=\"edge\"` or `boundary=hg.constant(0)`",
    ),
    (
        "is not a boundary rule",
        "use \"edge\", \"wrap\", \"symmetric\", \"antisymmetric\", \"reflect\", `hg.constant(v)` or `hg.antisymmetric(v)`",
    ),
    ("`wrap` must be on both sides", "give it to the axis, as in `boundary={\"x\": \"wrap\"}`"),
    ("a boundary value must be", "for a value that varies along a side, read `hg.where(x < 0, profile, u)`"),
    ("is never closed", "write `with hg.repeat(count):`, and let no exception leave its block"),
    ("at most one `until`", "join the conditions with `|`"),
    ("`^` does not take", "`^` is the exclusive or of integers; write a power as `a ** b`"),
    ("`&` does not take", "put comparisons in parentheses, as in `(a < b) & (c < d)`"),
    ("`|` does not take", "put comparisons in parentheses, as in `(a < b) | (c < d)`"),
    ("does not take `bool`", BOOL_TO_NUMBER),
    ("and `bool`", BOOL_TO_NUMBER),
    ("a `bool` cannot be stored", BOOL_TO_NUMBER),
];
const BOOL_TO_NUMBER: &str = "turn a bool into a number with `hg.f32(c)`, `hg.i32(c)` or `hg.where(c, 1, 0)`";

fn convert_diagnostic(diagnostic: Diagnostic) -> Error {
    let help = PYTHON_HELP.iter().find(|(pattern, _)| diagnostic.message().contains(pattern));
    let help = help.map_or_else(|| diagnostic.help().to_owned(), |&(_, help)| help.to_owned());
    core::Error::from(diagnostic.with_help(help)).into()
}

/// A part of one line of Python source.
#[pyclass(frozen, module = "halogrid._native")]
pub struct Span(SourceSpan);

#[pymethods]
impl Span {
    /// Creates the span of the UTF-8 bytes from `start` to `end` of `text`, which is that `line` of `file`.
    #[new]
    fn new(file: &str, line: u32, text: &str, start: usize, end: usize) -> Self {
        Self(SourceSpan::new(file, line, text, start..end))
    }

    /// Creates a `ProgramError` that points here.
    fn create_error(&self, message: &str, help: &str) -> PyErr {
        Error::from(core::Error::from(Diagnostic::new(message, help).at_span(&self.0))).into()
    }
}

impl Span {
    fn locate_error(&self, diagnostic: Diagnostic) -> Error {
        convert_diagnostic(diagnostic.at_span(&self.0))
    }

    /// Returns the one of `candidates` that prints as `name`. `kind` describes them in the error.
    fn find_by_name<T: Copy + ToString>(&self, kind: &str, candidates: &[T], name: &str) -> Result<T> {
        let names = Vec::from_iter(candidates.iter().map(T::to_string));
        let index = names.iter().position(|other| other == name).ok_or_else(|| {
            let help = format!("use one of {}", names.join(", "));
            self.locate_error(Diagnostic::new(format!("`{name}` is not {kind}"), help))
        })?;
        Ok(candidates[index])
    }
}

/// A literal, a reserved name, or the result of an instruction.
#[pyclass(frozen, from_py_object, module = "halogrid._native")]
#[derive(Clone, Copy)]
pub struct Operand(trace::Operand);

#[pymethods]
impl Operand {
    #[classattr]
    const X: Self = Self(trace::Operand::Position(Axis::X));
    #[classattr]
    const Y: Self = Self(trace::Operand::Position(Axis::Y));
    #[classattr]
    const NX: Self = Self(trace::Operand::DomainSize(Axis::X));
    #[classattr]
    const NY: Self = Self(trace::Operand::DomainSize(Axis::Y));
    #[classattr]
    const STEP: Self = Self(trace::Operand::Step);

    /// Creates a literal from a Python `number`.
    #[new]
    fn new(number: &Bound<'_, PyAny>) -> PyResult<Self> {
        Ok(Self(extract_number("a literal", number)?.into()))
    }
}

impl Operand {
    fn to_handle(self) -> Result<Handle> {
        match self.0 {
            trace::Operand::Handle(handle) => Ok(handle),
            _ => Err(Error::argument("expected a declared grid or var")),
        }
    }
}

/// A program that is being traced.
#[pyclass(module = "halogrid._native")]
#[derive(Default)]
pub struct Tracer(trace::Tracer);

impl Tracer {
    fn push(&mut self, span: &Span, instruction: Instruction) -> Result<Operand> {
        Ok(Operand(self.0.push(instruction, &span.0).map_err(convert_diagnostic)?.into()))
    }
}

#[pymethods]
impl Tracer {
    #[new]
    fn new() -> Self {
        Self::default()
    }

    fn declare_param(
        &mut self,
        span: &Span,
        name: String,
        dtype: &str,
        default: Option<Operand>,
    ) -> Result<Operand> {
        let ty = span.find_by_name("the type of a param", &Type::NUMBERS, dtype)?;
        self.push(span, Instruction::Param { name, ty, default: default.map(|operand| operand.0) })
    }

    fn declare_var(
        &mut self,
        span: &Span,
        name: String,
        dtype: &str,
        initial: Option<Operand>,
    ) -> Result<Operand> {
        let ty = span.find_by_name("the type of a var", &Type::NUMBERS, dtype)?;
        self.push(span, Instruction::Var { name, ty, initial: initial.map(|operand| operand.0) })
    }

    /// Declares a grid. Each of `rules` is an axis or a side, the name of its rule, and the rule's value.
    fn declare_grid(
        &mut self,
        span: &Span,
        role: &str,
        name: String,
        dtype: &str,
        rules: Vec<(String, String, Option<Operand>)>,
        initial: Option<Operand>,
    ) -> Result<Operand> {
        let role = span.find_by_name("a role", &Role::ALL, role)?;
        let element = span.find_by_name("the type of a grid", &ElementType::ALL, dtype)?;
        let rules = rules.into_iter().map(|(label, rule, value)| {
            Ok((label, trace::find_rule(&rule, value.map(|operand| operand.0))?))
        });
        let boundary = rules.collect::<Result<Vec<_>, _>>().and_then(|rules| trace::create_boundary(&rules));
        let boundary = boundary.map_err(|diagnostic| span.locate_error(diagnostic))?;
        let initial = initial.map(|operand| operand.0);
        self.push(span, Instruction::Grid { name, role, element, boundary, initial })
    }

    /// Applies the operator or the built-in function that the language spells `name`.
    fn call(&mut self, span: &Span, name: &str, operands: Vec<Operand>) -> Result<Operand> {
        let builtin = Builtin::find(name, operands.len()).ok_or_else(|| {
            let help = "the casts are f32, f64, i32 and u32; assignment converts to a grid's own type";
            span.locate_error(Diagnostic::new(format!("there is no function `{name}`"), help))
        })?;
        self.push(span, Instruction::Call(builtin, operands.iter().map(|operand| operand.0).collect()))
    }

    fn copy(&mut self, span: &Span, value: Operand) -> Result<Operand> {
        self.push(span, Instruction::Let(value.0))
    }

    fn select(&mut self, span: &Span, condition: Operand, a: Operand, b: Operand) -> Result<Operand> {
        self.push(span, Instruction::Select([condition.0, a.0, b.0]))
    }

    fn index(&mut self, span: &Span, value: Operand, ix: Operand, iy: Operand) -> Result<Operand> {
        self.push(span, Instruction::Index([value.0, ix.0, iy.0]))
    }

    fn width(&mut self, span: &Span, grid: Operand) -> Result<Operand> {
        self.push(span, Instruction::Size(grid.to_handle()?, Axis::X))
    }

    fn height(&mut self, span: &Span, grid: Operand) -> Result<Operand> {
        self.push(span, Instruction::Size(grid.to_handle()?, Axis::Y))
    }

    fn assign(&mut self, span: &Span, target: Operand, value: Operand) -> Result<()> {
        self.push(span, Instruction::Assign(target.to_handle()?, value.0)).map(drop)
    }

    fn begin_repeat(&mut self, span: &Span, count: i64) -> Result<()> {
        let count = u32::try_from(count).map_err(|_| {
            let help = format!("give a count from 0 to {}", u32::MAX);
            span.locate_error(Diagnostic::new(format!("cannot repeat {count} times"), help))
        })?;
        self.push(span, Instruction::BeginRepeat(count)).map(drop)
    }

    fn end_repeat(&mut self, span: &Span) -> Result<()> {
        self.push(span, Instruction::EndRepeat).map(drop)
    }

    fn until(&mut self, span: &Span, condition: Operand) -> Result<()> {
        self.push(span, Instruction::Until(condition.0)).map(drop)
    }
}

/// Traces `function`, called with `consts` as its keyword arguments. Returns the program and its text.
pub fn trace_function(
    function: &Bound<'_, PyAny>,
    consts: Option<&Bound<'_, PyDict>>,
) -> Result<(core::Program, String)> {
    let module = function.py().import("halogrid._tracing.trace")?;
    let tracer: Bound<'_, Tracer> =
        module.call_method1("trace_function", (function, consts))?.cast_into().map_err(PyErr::from)?;
    let tracer = std::mem::take(&mut tracer.borrow_mut().0);
    tracer.finish().map_err(convert_diagnostic)
}
