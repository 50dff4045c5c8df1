//! The operators and built-in functions of the language that take values.

use super::module_builder::{BuildResult, ModuleBuilder, Term};
use crate::Diagnostic;
use crate::ir::{BinaryOp, ReduceOp, Type, UnaryOp};

/// An operator or a built-in function.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Builtin {
    /// A function of one value.
    Unary(UnaryOp),
    /// A function of two values. `min` and `max` take more, from the left.
    Binary(BinaryOp),
    /// A reduction over the domain.
    Reduce(ReduceOp),
    /// A conversion, as Rust's `as` does it.
    Cast(Type),
    /// `clamp(value, low, high)`.
    Clamp,
}

impl Builtin {
    /// Iterates over every operator and function.
    pub fn iter_all() -> impl Iterator<Item = Self> {
        (UnaryOp::ALL.into_iter().map(Self::Unary))
            .chain(BinaryOp::ALL.map(Self::Binary))
            .chain(ReduceOp::ALL.map(Self::Reduce))
            .chain(Type::NUMBERS.map(Self::Cast))
            .chain([Self::Clamp])
    }

    /// Returns the builtin that is spelt `name`. `argument_count` tells negation from subtraction.
    pub fn find(name: &str, argument_count: usize) -> Option<Self> {
        let candidates = Self::iter_all().filter(|builtin| builtin.name() == name);
        candidates.min_by_key(|builtin| builtin.arity().0.abs_diff(argument_count))
    }

    /// Returns its spelling in the language.
    pub fn name(self) -> &'static str {
        match self {
            Self::Unary(op) => op.name(),
            Self::Binary(op) => op.name(),
            Self::Reduce(op) => op.name(),
            Self::Cast(ty) => ty.name(),
            Self::Clamp => "clamp",
        }
    }

    /// Returns whether it is written as an operator, not as a call.
    pub(crate) fn is_operator(self) -> bool {
        !self.name().starts_with(char::is_alphabetic)
    }

    /// Returns its number of arguments, and whether it also takes more.
    pub(crate) fn arity(self) -> (usize, bool) {
        match self {
            Self::Unary(_) | Self::Reduce(_) | Self::Cast(_) => (1, false),
            Self::Binary(op) => (2, matches!(op, BinaryOp::Min | BinaryOp::Max)),
            Self::Clamp => (3, false),
        }
    }
}

/// Checks that the function `name`, which takes `count` arguments `or_more`, can be called with `actual`.
pub(crate) fn check_arity(name: &str, (count, or_more): (usize, bool), actual: usize) -> BuildResult<()> {
    if actual == count || (or_more && actual > count) {
        return Ok(());
    }
    let expected = format!(
        "{count}{} argument{}",
        if or_more { " or more" } else { "" },
        if count == 1 { "" } else { "s" }
    );
    let help = if or_more {
        format!("to reduce over the domain, use `{name}_all`")
    } else {
        format!("give it {expected}")
    };
    Err(Diagnostic::new(format!("`{name}` takes {expected}, and was given {actual}"), help))
}

impl ModuleBuilder {
    /// Applies `builtin` to `arguments`, whose number has been checked.
    pub fn call(&mut self, builtin: Builtin, arguments: &[Term]) -> BuildResult<Term> {
        let first = arguments[0];
        match builtin {
            Builtin::Unary(op) => self.unary(op, first),
            Builtin::Binary(op) => {
                arguments[1..].iter().try_fold(first, |left, &right| self.binary(op, left, right))
            }
            Builtin::Reduce(op) => self.reduce(op, first),
            Builtin::Cast(ty) => self.cast(first, ty),
            Builtin::Clamp => self.clamp(first, arguments[1], arguments[2]),
        }
    }
}
