//! Calls: of the program's own `fn`s, and of the functions that the language provides.

use super::lower::Lowering;
use super::scope::{Closure, Item, Symbol};
use super::suggestions::suggest_function;
use super::syntax::{Expr, ExprKind, Name};
use crate::builder::{BuildResult, Builtin, Term, check_arity};
use crate::ir::Axis;
use crate::{Diagnostic, limits};

#[derive(Clone, Copy)]
pub(super) enum Callee<'t> {
    Function(Closure<'t>),
    Builtin(Builtin),
    Size(Axis),
}

fn builtins<'t>() -> impl Iterator<Item = (&'static str, Callee<'t>)> {
    (Builtin::iter_all().filter(|builtin| !builtin.is_operator()))
        .map(|builtin| (builtin.name(), Callee::Builtin(builtin)))
        .chain([("width", Callee::Size(Axis::X)), ("height", Callee::Size(Axis::Y))])
}

impl Callee<'_> {
    fn arity(self) -> (usize, bool) {
        match self {
            Self::Function((function, _)) => (function.arguments.len(), false),
            Self::Builtin(builtin) => builtin.arity(),
            Self::Size(_) => (1, false),
        }
    }
}

impl<'t> Lowering<'t> {
    pub fn resolve_callee(&self, name: &str) -> BuildResult<Callee<'t>> {
        let own = self.scope.get_function(name).map(Callee::Function);
        own.or_else(|| Some(builtins().find(|(builtin, _)| *builtin == name)?.1)).ok_or_else(|| {
            let known = self.scope.function_names().chain(builtins().map(|(builtin, _)| builtin));
            Diagnostic::new(format!("there is no function `{name}`"), suggest_function(name, known))
        })
    }

    pub fn lower_call(&mut self, name: Name<'t>, arguments: &'t [Expr<'t>]) -> BuildResult<Item> {
        self.ir.count_name_lookup(name.text)?;
        let callee = self.with_span(name.span, |this| this.resolve_callee(name.text))?;
        check_arity(name.text, callee.arity(), arguments.len())?;
        let term = match callee {
            Callee::Function(closure) => return self.inline_call(closure, arguments),
            Callee::Size(axis) => self.lower_size(&arguments[0], axis),
            Callee::Builtin(builtin) => {
                self.lower_terms(arguments).and_then(|terms| self.ir.call(builtin, &terms))
            }
        };
        term.map(Item::Single)
    }

    fn inline_call(&mut self, closure: Closure<'t>, arguments: &'t [Expr<'t>]) -> BuildResult<Item> {
        let arguments = self.lower_items(arguments)?;
        (self.call_depth < limits::NESTING).ok_or_else(super::tokens::nesting_error)?;
        self.call_depth += 1;
        let result = self.visit_body(closure, arguments, Self::lower_item);
        self.call_depth -= 1;
        result
    }

    /// Builds `width(grid)` or `height(grid)`, where the grid may have come in as an argument.
    fn lower_size(&mut self, grid: &'t Expr<'t>, axis: Axis) -> BuildResult<Term> {
        if let ExprKind::Name(name) = grid.kind
            && let Ok(Symbol::Variable(target)) = self.scope.lookup(name)
        {
            self.ir.count_name_lookup(name)?;
            return self.ir.grid_size(target, axis);
        }
        let index = match self.lower_term(grid)? {
            Term::Node(node) => self.ir.module.grid_of(node),
            _ => None,
        };
        let help = "name a table; the domain is `nx` by `ny`";
        let index = index.ok_or_else(|| Diagnostic::new("only a grid has a width and a height", help))?;
        self.ir.grid_size(crate::ir::Target::Grid(index as u32), axis)
    }
}
