//! The declarations, operations and statements that a trace consists of.

use derive_more::From;

use crate::builder::Builtin;
use crate::ir::{Axis, Boundary, Role, Type};
use crate::{ElementType, Number};

/// The result of an [`Instruction`]. Only the tracer that returned it accepts it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Handle {
    pub(super) tracer_id: u64,
    pub(super) index: usize,
}

/// A value that an [`Instruction`] uses.
#[derive(Debug, Clone, Copy, PartialEq, From)]
pub enum Operand {
    /// A number with no type of its own.
    #[from]
    Literal(Number),
    /// `x` or `y`.
    Position(Axis),
    /// `nx` or `ny`.
    DomainSize(Axis),
    /// The number of finished steps.
    Step,
    /// An earlier result. That of a grid or var stands for what it holds where the operand is used.
    #[from]
    Handle(Handle),
}

/// One declaration, operation or statement, with the meaning that it has in the language.
#[derive(Debug, Clone, PartialEq)]
#[allow(missing_docs, reason = "the fields are the parts of the language's declarations")]
pub enum Instruction {
    /// Declares a param.
    Param { name: String, ty: Type, default: Option<Operand> },
    /// Declares a var.
    Var { name: String, ty: Type, initial: Option<Operand> },
    /// Declares a grid.
    Grid {
        name: String,
        role: Role,
        element: ElementType,
        boundary: Boundary<Operand>,
        initial: Option<Operand>,
    },
    /// Names the operand as `let` does, so that later assignments do not change it.
    Let(Operand),
    /// Applies an operator or a built-in function.
    Call(Builtin, Vec<Operand>),
    /// Builds `if condition { a } else { b }` from the operands in that order.
    Select([Operand; 3]),
    /// Builds `value[ix, iy]` from the operands in that order.
    Index([Operand; 3]),
    /// Builds `width(grid)` or `height(grid)`.
    Size(Handle, Axis),
    /// Assigns to a state, output or var.
    Assign(Handle, Operand),
    /// Opens a `repeat` with this count. Results made inside it are valid until it is closed.
    BeginRepeat(u32),
    /// Closes the innermost `repeat`.
    EndRepeat,
    /// Makes a step the last when the scalar condition holds.
    Until(Operand),
}

impl Instruction {
    /// Returns the name that it declares, if it is a declaration.
    pub(super) fn declared_name(&self) -> Option<&str> {
        match self {
            Self::Param { name, .. } | Self::Var { name, .. } | Self::Grid { name, .. } => Some(name),
            _ => None,
        }
    }

    /// Returns whether it only computes a value.
    pub(super) fn is_expression(&self) -> bool {
        matches!(self, Self::Let(_) | Self::Call(..) | Self::Select(_) | Self::Index(_) | Self::Size(..))
    }

    /// Returns the earlier results that it uses.
    pub(super) fn used_handles(&self) -> impl Iterator<Item = Handle> {
        let operands: Vec<Operand> = match self {
            Self::Param { default: value, .. } | Self::Var { initial: value, .. } => Vec::from_iter(*value),
            Self::Grid { boundary, initial, .. } => boundary.values().chain(*initial).collect(),
            Self::Let(value) | Self::Until(value) => vec![*value],
            Self::Call(_, operands) => operands.clone(),
            Self::Select(operands) | Self::Index(operands) => operands.into(),
            Self::Size(grid, _) => vec![(*grid).into()],
            Self::Assign(target, value) => vec![(*target).into(), *value],
            Self::BeginRepeat(_) | Self::EndRepeat => Vec::new(),
        };
        operands.into_iter().filter_map(|operand| match operand {
            Operand::Handle(handle) => Some(handle),
            _ => None,
        })
    }
}
