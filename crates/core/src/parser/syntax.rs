//! The syntax tree. Runs of operators and of `else if` are lists, so that its depth follows the
//! nesting that the reader sees.

use std::iter::once;

use crate::ir::{BinaryOp, Boundary, Role, Type, UnaryOp};
use crate::{Diagnostic, ElementType, Number};

/// A range of bytes of the source, and the line on which it starts.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) struct Span {
    pub start: usize,
    pub end: usize,
    pub line: u32,
}

impl Span {
    pub fn to(self, last: Self) -> Self {
        Self { end: last.end, ..self }
    }

    /// Returns a diagnostic that points at this span of `source`.
    pub fn error(self, source: &str, message: impl Into<String>, help: impl Into<String>) -> Diagnostic {
        self.annotate(Diagnostic::new(message, help), source)
    }

    pub fn annotate(self, diagnostic: Diagnostic, source: &str) -> Diagnostic {
        diagnostic.at(source, self.start..self.end, self.line)
    }
}

#[derive(Debug, Clone, Copy)]
pub(super) struct Name<'s> {
    pub text: &'s str,
    pub span: Span,
}

#[derive(Debug)]
pub(super) enum Statement<'s> {
    Const(Name<'s>, Expr<'s>),
    Param(Name<'s>, Type, Option<Expr<'s>>),
    Var(Name<'s>, Type, Option<Expr<'s>>),
    Grid(GridDecl<'s>),
    Fn(Function<'s>),
    Let(Name<'s>, Expr<'s>),
    Assign(Name<'s>, Expr<'s>),
    Repeat(Expr<'s>, Vec<Statement<'s>>),
    Until(Span, Expr<'s>),
}

#[derive(Debug)]
pub(super) struct GridDecl<'s> {
    pub role: Role,
    pub name: Name<'s>,
    pub element: ElementType,
    /// The values are indices into `values`, which sides can share.
    pub boundary: Boundary<usize>,
    pub values: Vec<Expr<'s>>,
    pub initial: Option<Expr<'s>>,
}

#[derive(Debug)]
pub(super) struct Function<'s> {
    pub name: Name<'s>,
    pub arguments: Vec<Name<'s>>,
    pub lets: Vec<(Name<'s>, Expr<'s>)>,
    pub result: Expr<'s>,
}

#[derive(Debug)]
pub(super) struct Expr<'s> {
    pub kind: ExprKind<'s>,
    pub span: Span,
}

#[derive(Debug)]
pub(super) enum ExprKind<'s> {
    Number(Number),
    Name(&'s str),
    Unary(UnaryOp, Box<Expr<'s>>),
    /// Operators of one precedence, applied from the left.
    Chain(Box<Expr<'s>>, Vec<Operation<'s>>),
    /// Conditions with their values, then the value of the last `else`.
    If(Vec<(Expr<'s>, Expr<'s>)>, Box<Expr<'s>>),
    List(Vec<Expr<'s>>),
    Index(Box<Expr<'s>>, Vec<Expr<'s>>),
    Call(Name<'s>, Vec<Expr<'s>>),
    Fold(Box<Fold<'s>>),
}

/// An operator, its spelling, and its right operand.
pub(super) type Operation<'s> = (BinaryOp, Name<'s>, Expr<'s>);

/// `sum(variable in first..last, body)` and the like.
#[derive(Debug)]
pub(super) struct Fold<'s> {
    pub op: BinaryOp,
    pub variable: Name<'s>,
    pub first: Expr<'s>,
    pub last: Expr<'s>,
    pub inclusive: bool,
    pub body: Expr<'s>,
}

impl<'s> Expr<'s> {
    /// Returns the expressions directly inside this one.
    pub fn children(&self) -> Vec<&Expr<'s>> {
        match &self.kind {
            ExprKind::Number(_) | ExprKind::Name(_) => Vec::new(),
            ExprKind::Unary(_, operand) => vec![operand],
            ExprKind::Chain(first, rest) => once(&**first).chain(rest.iter().map(|(.., it)| it)).collect(),
            ExprKind::If(arms, otherwise) => {
                arms.iter().flat_map(|(c, a)| [c, a]).chain([&**otherwise]).collect()
            }
            ExprKind::List(items) | ExprKind::Call(_, items) => items.iter().collect(),
            ExprKind::Index(value, indices) => once(&**value).chain(indices).collect(),
            ExprKind::Fold(fold) => vec![&fold.first, &fold.last, &fold.body],
        }
    }
}
