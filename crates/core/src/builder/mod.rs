//! Programs written in Rust. The parser lowers text through the same [`ModuleBuilder`], so the two have
//! the same operations and the same meaning.

mod affine;
mod builtins;
mod declarations;
mod frontend;
mod indexing;
mod inference;
mod inferred_values;
mod module_builder;
mod number;
mod statements;
mod typing;
mod value;

pub use builtins::Builtin;
pub(crate) use builtins::check_arity;
pub use frontend::Builder;
pub(crate) use module_builder::{BuildResult, ModuleBuilder, Term, evaluate};
pub use number::Number;
pub use value::{Operand, Value, Variable};

use crate::ElementType;
use crate::ir::{Axis, Boundary, Op, Role, Target, Type};

/// The boundary rules of a grid, whose values belong to a builder.
type Rules<'b> = Boundary<Value<'b>>;

impl Builder {
    #[track_caller]
    fn value(&self, work: impl FnOnce(&mut ModuleBuilder) -> BuildResult<Term>) -> Value<'_> {
        Value { builder: self, term: self.try_build(work).unwrap_or(Term::Literal(Number::Int(0))) }
    }

    #[track_caller]
    fn variable(&self, declare: impl FnOnce(&mut ModuleBuilder) -> BuildResult<Target>) -> Variable<'_> {
        Variable { builder: self, target: self.try_build(declare).unwrap_or(Target::Var(0)) }
    }

    #[track_caller]
    fn reserved(&self, op: Op) -> Value<'_> {
        self.value(|ir| ir.node(op, Type::I32).map(Term::Node))
    }

    /// Returns a number with no type of its own.
    pub fn literal(&self, number: impl Into<Number>) -> Value<'_> {
        Value { builder: self, term: Term::Literal(number.into()) }
    }

    /// Returns the column.
    pub fn x(&self) -> Value<'_> {
        self.reserved(Op::Position(Axis::X))
    }

    /// Returns the row.
    pub fn y(&self) -> Value<'_> {
        self.reserved(Op::Position(Axis::Y))
    }

    /// Returns the domain's number of columns.
    pub fn nx(&self) -> Value<'_> {
        self.reserved(Op::DomainSize(Axis::X))
    }

    /// Returns the domain's number of rows.
    pub fn ny(&self) -> Value<'_> {
        self.reserved(Op::DomainSize(Axis::Y))
    }

    /// Returns the number of finished steps.
    pub fn step(&self) -> Value<'_> {
        self.reserved(Op::Step)
    }

    /// Declares the scalar `name`, which every call must set.
    #[track_caller]
    pub fn param(&self, name: &str, ty: Type) -> Value<'_> {
        self.value(|ir| ir.declare_param(name, ty, None))
    }

    /// Declares the scalar `name`, which is `default` unless a call sets it.
    #[track_caller]
    pub fn param_or<'b>(&'b self, name: &str, ty: Type, default: impl Operand<'b>) -> Value<'b> {
        let default = default.into_value(self);
        self.value(|ir| ir.declare_param(name, ty, Some(default.term_in(self)?)))
    }

    /// Declares a scalar that is carried from step to step.
    #[track_caller]
    pub fn var(&self, name: &str, ty: Type) -> Variable<'_> {
        self.variable(|ir| ir.declare_var(name, ty))
    }

    #[track_caller]
    fn grid<'b>(&'b self, name: &str, role: Role, ty: ElementType, rules: Rules<'b>) -> Variable<'b> {
        self.variable(|ir| {
            rules.values().try_for_each(|value| value.term_in(self).map(drop))?;
            ir.declare_grid(name, role, ty, rules.map(|value| value.term))
        })
    }

    /// Declares a read-only grid of the domain's size.
    #[track_caller]
    pub fn input<'b>(&'b self, name: &str, ty: ElementType, rules: impl Into<Rules<'b>>) -> Variable<'b> {
        self.grid(name, Role::Input, ty, rules.into())
    }

    /// Declares a read-only grid of any size.
    #[track_caller]
    pub fn table<'b>(&'b self, name: &str, ty: ElementType, rules: impl Into<Rules<'b>>) -> Variable<'b> {
        self.grid(name, Role::Table, ty, rules.into())
    }

    /// Declares a grid that is carried from step to step.
    #[track_caller]
    pub fn state<'b>(&'b self, name: &str, ty: ElementType, rules: impl Into<Rules<'b>>) -> Variable<'b> {
        self.grid(name, Role::State, ty, rules.into())
    }

    /// Declares a grid that every step assigns.
    #[track_caller]
    pub fn output<'b>(&'b self, name: &str, ty: ElementType, rules: impl Into<Rules<'b>>) -> Variable<'b> {
        self.grid(name, Role::Output, ty, rules.into())
    }

    /// Runs the assignments that `body` makes `count` times in each step.
    pub fn repeat(&self, count: u32, body: impl FnOnce()) {
        self.ir.borrow_mut().begin_repeat(count);
        body();
        self.ir.borrow_mut().end_repeat();
    }

    /// Makes a step the last when the scalar `condition` holds at this point.
    #[track_caller]
    pub fn until(&self, condition: Value<'_>) {
        self.try_build(|ir| ir.until(condition.term_in(self)?));
    }
}
