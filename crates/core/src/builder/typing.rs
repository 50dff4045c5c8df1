//! The language's typing rules: how literals take a type, and how operands come to share one.

use super::inferred_values::Operation;
use super::module_builder::{BuildResult, Choice, ModuleBuilder, Term};
use super::number::Number;
use crate::diagnostic::ensure;
use crate::ir::{BinaryOp, NodeId, Op, ReduceOp, Type, UnaryOp};
use crate::{Diagnostic, limits};

/// The type of a term, or the class of an untyped literal.
#[derive(Clone, Copy, PartialEq, derive_more::Display)]
pub(super) enum Kind {
    #[display("`{_0}`")]
    Typed(Type),
    #[display("an integer")]
    Integer,
    #[display("a fractional number")]
    Fractional,
}

impl Kind {
    pub const BOOL: Self = Self::Typed(Type::Bool);
}

pub(super) const BOOL_TO_NUMBER: &str =
    "turn a bool into a number with `f32(c)`, `i32(c)` or `if c { 1 } else { 0 }`";

/// Returns the error for an operation that does not take its operands.
fn operand_type_error(name: &str, kinds: &[Kind]) -> Diagnostic {
    let found: Vec<_> = kinds.iter().map(Kind::to_string).collect();
    let help = if kinds.contains(&Kind::BOOL) {
        BOOL_TO_NUMBER
    } else if name == BinaryOp::Xor.name() {
        "`^` is the exclusive or of integers; write a power as `pow(a, b)`, or a square as `a * a`"
    } else {
        "it works on integers, and shift counts are not negative; convert with `i32(...)` or `u32(...)`"
    };
    Diagnostic::new(format!("`{name}` does not take {}", found.join(" and ")), help)
}

impl ModuleBuilder {
    pub(super) fn kind(&self, term: Term) -> Kind {
        match term {
            Term::Literal(Number::Bool(_)) => Kind::BOOL,
            Term::Literal(Number::Int(_)) => Kind::Integer,
            Term::Literal(Number::Float(_)) => Kind::Fractional,
            Term::Choice(choice) if self.choices[choice].fractional => Kind::Fractional,
            Term::Choice(_) => Kind::Integer,
            Term::Inferred(_) => Kind::Typed(Type::F32),
            Term::Node(node) => Kind::Typed(self.ty(node)),
        }
    }

    fn real(&mut self) -> Type {
        *self.real.get_or_insert(Type::F32)
    }

    /// Returns the type to which `a` and `b` are promoted. `as_reals` is for operations that convert integers.
    fn common_type(&mut self, name: &str, a: Term, b: Term, as_reals: bool) -> BuildResult<Type> {
        use Kind::{Fractional, Integer, Typed};
        Ok(match (self.kind(a), self.kind(b)) {
            (Kind::BOOL, Kind::BOOL) => Type::Bool,
            (a @ Kind::BOOL, b) | (a, b @ Kind::BOOL) => return Err(operand_type_error(name, &[a, b])),
            (Typed(Type::F64), _) | (_, Typed(Type::F64)) => Type::F64,
            (Typed(Type::F32), _) | (_, Typed(Type::F32)) => Type::F32,
            (Typed(a), Typed(b)) if a != b => {
                let help = "convert one of them with `i32(...)` or `u32(...)`";
                return Err(Diagnostic::new(format!("`{name}` mixes `{a}` and `{b}`"), help));
            }
            (Fractional, _) | (_, Fractional) => self.real(),
            _ if as_reals => self.real(),
            (Typed(ty), _) | (_, Typed(ty)) => ty,
            (Integer, Integer) => Type::I32,
        })
    }

    /// Returns the term as a node of its own type.
    pub(super) fn build_typed_node(&mut self, term: Term) -> BuildResult<NodeId> {
        let ty = match self.kind(term) {
            Kind::Typed(ty) => ty,
            Kind::Integer => Type::I32,
            Kind::Fractional => self.real(),
        };
        self.coerce(term, ty)
    }

    /// Returns the term as a node of type `ty`. A literal must fit; a typed value is cast.
    pub(super) fn coerce(&mut self, term: Term, ty: Type) -> BuildResult<NodeId> {
        match term {
            Term::Literal(number) => self.scalar(number.fit(ty).ok_or_else(|| {
                let help = format!(
                    "give the other operand a type that holds it, or write `{ty}({number})` to wrap it"
                );
                Diagnostic::new(format!("{number} does not fit in `{ty}`"), help)
            })?),
            Term::Choice(choice) => {
                self.count_expansion()?;
                let Choice { condition, branches: [a, b], .. } = self.choices[choice];
                let op = Op::Select(condition, self.coerce(a, ty)?, self.coerce(b, ty)?);
                self.node(op, ty)
            }
            Term::Inferred(index) if ty == Type::F64 => self.build_in_f64(index),
            Term::Inferred(index) => self.coerce(Term::Node(self.inferred[index].f32_node), ty),
            Term::Node(node) if self.ty(node) == ty => Ok(node),
            Term::Node(node) => self.node(Op::Cast(node), ty),
        }
    }

    /// Applies `f` to each literal of an untyped term.
    pub(super) fn map_literals(
        &mut self,
        term: Term,
        f: &mut impl FnMut(&mut Self, Number) -> BuildResult<Term>,
    ) -> BuildResult<Term> {
        self.count_expansion()?;
        match term {
            Term::Literal(number) => f(self, number),
            Term::Choice(choice) => {
                let Choice { condition, branches: [a, b], .. } = self.choices[choice];
                let (a, b) = (self.map_literals(a, f)?, self.map_literals(b, f)?);
                self.select(Term::Node(condition), a, b)
            }
            Term::Inferred(_) | Term::Node(_) => Ok(term),
        }
    }

    /// Returns `number` as the new value of the const `old`, whose type it takes if that has one.
    pub fn override_constant(&mut self, number: Number, old: Term) -> BuildResult<Term> {
        match (self.kind(old), number) {
            (Kind::Typed(ty), _) => self.coerce(Term::Literal(number), ty).map(Term::Node),
            (Kind::Fractional, Number::Int(_)) => Ok(Term::Literal(Number::Float(number.to_f64()))),
            _ => Ok(Term::Literal(number)),
        }
    }

    /// Builds `f32(term)` and the like.
    pub fn cast(&mut self, term: Term, ty: Type) -> BuildResult<Term> {
        ensure!(ty != Type::Bool, "there is no cast to `bool`", "compare instead, as in `a != 0`");
        let typed = self.map_literals(term, &mut |ir, number| ir.scalar(number.cast(ty)).map(Term::Node))?;
        self.coerce(typed, ty).map(Term::Node)
    }

    pub fn unary(&mut self, op: UnaryOp, a: Term) -> BuildResult<Term> {
        let kind = self.kind(a);
        let type_error = || operand_type_error(op.name(), &[kind]);
        let (Term::Inferred(_) | Term::Node(_), Kind::Typed(ty)) = (a, kind) else {
            return self.map_literals(a, &mut |_, number| {
                number.unary(op).map(Term::Literal).ok_or_else(type_error)
            });
        };
        let ty = if op.is_real() && ty.is_integer() { self.real() } else { ty };
        let result = op.result(ty).ok_or_else(type_error)?;
        let operand = self.coerce(a, ty)?;
        let node = self.node(Op::Unary(op, operand), result)?;
        Ok(self.record_result(node, Operation::Unary(op), [a; 2]))
    }

    pub fn binary(&mut self, op: BinaryOp, a: Term, b: Term) -> BuildResult<Term> {
        let kinds = [self.kind(a), self.kind(b)];
        let type_error = || operand_type_error(op.name(), &kinds);
        let folded = |a: Number, b| a.binary(op, b).map(Term::Literal).ok_or_else(type_error);
        let ty = match (a, b, kinds) {
            (Term::Literal(_) | Term::Choice(_), Term::Literal(b), _) => {
                return self.map_literals(a, &mut |_, a| folded(a, b));
            }
            (Term::Literal(a), Term::Choice(_), _) => return self.map_literals(b, &mut |_, b| folded(a, b)),
            // A shift keeps the type of what is shifted, whichever integer type counts.
            (_, _, [Kind::Typed(a), Kind::Typed(b)])
                if matches!(op, BinaryOp::Shl | BinaryOp::Shr) && b.is_integer() =>
            {
                a
            }
            _ => self.common_type(op.name(), a, b, op.is_real())?,
        };
        let result = op.result(ty).ok_or_else(type_error)?;
        let typed = Op::Binary(op, self.coerce(a, ty)?, self.coerce(b, ty)?);
        let node = self.node(typed, result)?;
        Ok(self.record_result(node, Operation::Binary(op), [a, b]))
    }

    /// Rejects anything but a `bool` as the operand of `name`.
    pub fn require_bool(&self, name: &str, term: Term) -> BuildResult<()> {
        let (kind, help) = (self.kind(term), "compare it with something, as in `a != 0`");
        ensure!(kind == Kind::BOOL, "`{name}` needs a `bool`, and this is {kind}", help);
        Ok(())
    }

    /// Builds `if condition { a } else { b }`.
    pub fn select(&mut self, condition: Term, a: Term, b: Term) -> BuildResult<Term> {
        self.require_bool("if", condition)?;
        let branches =
            self.constant(condition).map(|value| if value == Number::Bool(true) { [a, b] } else { [b, a] });
        let literals = |term| match term {
            Term::Literal(Number::Int(_) | Number::Float(_)) => Some(1),
            Term::Choice(choice) => Some(self.choices[choice].literals),
            _ => None,
        };
        // The cap keeps work on a choice shallow. Past it, the choice takes its default type.
        let untyped =
            literals(a).zip(literals(b)).map(|(a, b)| a + b).filter(|&count| count <= limits::NESTING);
        if let Some(literals) = untyped {
            let fractional = [a, b].iter().any(|&term| self.kind(term) == Kind::Fractional);
            if let Some([taken, _]) = branches {
                let widen = |number: Number| if fractional { Number::Float(number.to_f64()) } else { number };
                return self.map_literals(taken, &mut |_, number| Ok(Term::Literal(widen(number))));
            }
            let condition = self.build_typed_node(condition)?;
            self.choices.push(Choice { condition, branches: [a, b], literals, fractional });
            return Ok(Term::Choice(self.choices.len() - 1));
        }
        let ty = self.common_type("if", a, b, false)?;
        if let Some(branches @ [taken, _]) = branches {
            let node = self.coerce(taken, ty)?;
            return Ok(self.record_result(node, Operation::Convert, branches));
        }
        let condition = self.build_typed_node(condition)?;
        let typed = Op::Select(condition, self.coerce(a, ty)?, self.coerce(b, ty)?);
        let node = self.node(typed, ty)?;
        Ok(self.record_result(node, Operation::Select(condition), [a, b]))
    }

    /// Builds `clamp(value, low, high)`.
    pub fn clamp(&mut self, value: Term, low: Term, high: Term) -> BuildResult<Term> {
        let raised = self.binary(BinaryOp::Max, value, low)?;
        self.binary(BinaryOp::Min, raised, high)
    }

    /// Builds `sum_all(term)` and the like.
    pub fn reduce(&mut self, op: ReduceOp, term: Term) -> BuildResult<Term> {
        let operand = self.build_typed_node(term)?;
        let result =
            op.result(self.ty(operand)).ok_or_else(|| operand_type_error(op.name(), &[Kind::BOOL]))?;
        self.node(Op::Reduce(op, operand), result).map(Term::Node)
    }
}
