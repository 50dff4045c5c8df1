//! Turns statements into calls of the builder.

use super::scope::{Closure, Item, Scope, Symbol};
use super::syntax::{Expr, ExprKind, Function, GridDecl, Name, Span, Statement};
use crate::builder::{BuildResult, ModuleBuilder, Term};
use crate::error::find_name;
use crate::ir::{Axis, Op, Target, Type};
use crate::{Diagnostic, ElementType, Number, Program, Result};

#[derive(Default)]
pub(super) struct Lowering<'t> {
    pub source: &'t str,
    pub ir: ModuleBuilder,
    pub scope: Scope<'t>,
    /// In a declaration, states and vars stand for what they hold when the step starts.
    pub is_declaration: bool,
    /// In a branch that a constant condition rules out, a list index may be out of range.
    pub is_dead_branch: bool,
    pub call_depth: usize,
    pub depth: usize,
    /// The expression that first made each node.
    origins: Vec<Span>,
    declarations: Vec<(Target, Span)>,
    overrides: &'t [(&'t str, Number)],
}

pub(super) fn lower<'t>(
    source: &'t str,
    statements: &'t [Statement],
    overrides: &'t [(&str, Number)],
) -> Result<Program> {
    check_overrides(statements, overrides)?;
    let mut lowering = Lowering { source, overrides, ..Lowering::default() };
    let is_f64_grid =
        |it: &Statement| matches!(it, Statement::Grid(grid) if grid.element == ElementType::F64);
    lowering.ir.real = statements.iter().any(is_f64_grid).then_some(Type::F64);
    lowering.reserve_names()?;
    statements.iter().try_for_each(|statement| lowering.lower_statement(statement))?;
    Ok(lowering.finish()?)
}

fn check_overrides(statements: &[Statement], overrides: &[(&str, Number)]) -> Result<()> {
    let consts = statements.iter().filter_map(|statement| match statement {
        Statement::Const(name, _) => Some(name.text),
        _ => None,
    });
    overrides.iter().try_for_each(|(name, _)| find_name("const", consts.clone(), name).map(drop))
}

impl<'t> Lowering<'t> {
    /// Runs builder work, and points at `span` if it fails.
    pub fn with_span<T>(
        &mut self,
        span: Span,
        work: impl FnOnce(&mut Self) -> BuildResult<T>,
    ) -> BuildResult<T> {
        let result = work(self).map_err(|diagnostic| span.annotate(diagnostic, self.source));
        self.origins.resize(self.ir.module.nodes.len(), span);
        result
    }

    fn reserve_names(&mut self) -> BuildResult<()> {
        let sizes = [("nx", Op::DomainSize(Axis::X)), ("ny", Op::DomainSize(Axis::Y)), ("step", Op::Step)];
        for (name, op) in Axis::BOTH.map(|axis| (axis.name(), Op::Position(axis))).into_iter().chain(sizes) {
            let node = self.ir.node(op, Type::I32)?;
            self.scope.define(name, Symbol::Fixed(Item::Single(Term::Node(node))))?;
        }
        self.scope.define("pi", Symbol::Fixed(Item::Single(Term::Literal(std::f64::consts::PI.into()))))
    }

    fn finish(self) -> BuildResult<Program> {
        if let Some((output, diagnostic)) = self.ir.find_unassigned_output() {
            let (_, span) =
                self.declarations.iter().find(|(target, _)| *target == output).expect("it was declared");
            return Err(span.annotate(diagnostic, self.source));
        }
        Program::new(self.ir.module, |invalid| {
            match invalid.node.and_then(|node| self.origins.get(node.index())) {
                Some(span) => span.annotate(invalid.diagnostic, self.source),
                None => invalid.diagnostic,
            }
        })
    }

    pub fn define(&mut self, name: Name<'t>, symbol: Symbol<'t>) -> BuildResult<()> {
        self.with_span(name.span, |this| {
            this.ir.count_name_lookup(name.text)?;
            this.scope.define(name.text, symbol)
        })
    }

    fn lower_statement(&mut self, statement: &'t Statement<'t>) -> BuildResult<()> {
        self.is_declaration =
            matches!(statement, Statement::Param(..) | Statement::Var(..) | Statement::Grid(_));
        match statement {
            Statement::Const(name, value) => self.lower_const(*name, value),
            Statement::Param(name, ty, default) => {
                let default = default.as_ref().map(|default| self.lower_term(default)).transpose()?;
                self.ir.line = name.span.line;
                let param =
                    self.with_span(name.span, |this| this.ir.declare_param(name.text, *ty, default))?;
                self.define(*name, Symbol::Fixed(Item::Single(param)))
            }
            Statement::Var(name, ty, initial) => {
                self.lower_variable(*name, initial.as_ref(), |ir| ir.declare_var(name.text, *ty))
            }
            Statement::Grid(GridDecl { role, name, element, boundary, values, initial }) => {
                let values = self.lower_terms(values)?;
                let rules = boundary.map(|index| values[index]);
                self.lower_variable(*name, initial.as_ref(), |ir| {
                    ir.declare_grid(name.text, *role, *element, rules)
                })
            }
            Statement::Fn(function) => self.lower_function(function),
            Statement::Let(name, value) => {
                let value = self.lower_item(value)?;
                self.define(*name, Symbol::Let(value))
            }
            Statement::Assign(name, value) => self.lower_assignment(*name, value),
            Statement::Repeat(count, body) => self.lower_repeat(count, body),
            Statement::Until(keyword, condition) => {
                let term = self.lower_term(condition)?;
                self.ir.line = keyword.line;
                self.with_span(keyword.to(condition.span), |this| this.ir.until(term))
            }
        }
    }

    fn lower_const(&mut self, name: Name<'t>, value: &'t Expr<'t>) -> BuildResult<()> {
        let mut item = self.lower_item(value)?;
        self.with_span(value.span, |this| {
            this.map_terms(&item, &mut |ir, term| {
                let help =
                    "a `const` is made of literals and other consts; use `let` or `param` for anything else";
                let varying =
                    || Diagnostic::new(format!("`{}` is not known at compile time", name.text), help);
                ir.constant(term).map(|_| term).ok_or_else(varying)
            })
        })?;
        if let Some(&(_, number)) = self.overrides.iter().rfind(|(overridden, _)| *overridden == name.text) {
            let Item::Single(old) = item else {
                let message = format!("const `{}` is a list, which cannot be overridden", name.text);
                return Err(name.span.error(self.source, message, "build it from consts that are numbers"));
            };
            item = Item::Single(self.with_span(name.span, |this| this.ir.override_constant(number, old))?);
        }
        self.define(name, Symbol::Fixed(item))
    }

    fn lower_variable(
        &mut self,
        name: Name<'t>,
        initial: Option<&'t Expr<'t>>,
        declare: impl FnOnce(&mut ModuleBuilder) -> BuildResult<Target>,
    ) -> BuildResult<()> {
        let first = initial.map(|value| self.lower_term(value)).transpose()?;
        self.ir.line = name.span.line;
        let target = self.with_span(name.span, |this| declare(&mut this.ir))?;
        if let Some((first, initial)) = first.zip(initial) {
            self.with_span(initial.span, |this| this.ir.initialise(target, first))?;
        }
        self.declarations.push((target, name.span));
        self.define(name, Symbol::Variable(target))
    }

    fn lower_assignment(&mut self, name: Name<'t>, value: &'t Expr<'t>) -> BuildResult<()> {
        let target = self.with_span(name.span, |this| match this.scope.lookup(name.text)? {
            Symbol::Variable(target) => Ok(target),
            _ => Err(Diagnostic::new(
                format!("`{}` cannot be assigned", name.text),
                "only a state, an output or a var changes; name a new value with `let`",
            )),
        })?;
        let term = self.lower_term(value)?;
        self.ir.line = name.span.line;
        self.with_span(name.span.to(value.span), |this| this.ir.assign(target, term))
    }

    fn lower_repeat(&mut self, count: &'t Expr<'t>, body: &'t [Statement<'t>]) -> BuildResult<()> {
        let iterations = self.lower_integer(count, "the count of `repeat`")?;
        let iterations = u32::try_from(iterations).map_err(|_| {
            let help = format!("give a count from 0 to {}", u32::MAX);
            count.span.error(self.source, format!("cannot repeat {iterations} times"), help)
        })?;
        self.ir.begin_repeat(iterations);
        self.scope.open();
        body.iter().try_for_each(|statement| self.lower_statement(statement))?;
        self.scope.close();
        self.ir.end_repeat();
        Ok(())
    }

    /// Defines a `fn`. Its names are checked now, so that one which is never called is checked too.
    fn lower_function(&mut self, function: &'t Function<'t>) -> BuildResult<()> {
        let closure = (function, self.scope.top.len());
        let placeholders = vec![Item::Single(Term::Literal(0.into())); function.arguments.len()];
        self.visit_body(closure, placeholders, Self::check_names)?;
        self.define(function.name, Symbol::Function(closure))
    }

    /// Visits the body of a `fn` with its arguments bound.
    pub fn visit_body(
        &mut self,
        (function, visible): Closure<'t>,
        arguments: Vec<Item>,
        visit: fn(&mut Self, &'t Expr<'t>) -> BuildResult<Item>,
    ) -> BuildResult<Item> {
        let outer = self.scope.enter(visible);
        for (name, argument) in function.arguments.iter().zip(arguments) {
            self.define(*name, Symbol::Let(argument))?;
        }
        self.scope.open();
        for (name, value) in &function.lets {
            let value = visit(self, value)?;
            self.define(*name, Symbol::Let(value))?;
        }
        let result = visit(self, &function.result)?;
        self.scope.leave(outer);
        Ok(result)
    }

    fn check_names(&mut self, expr: &'t Expr<'t>) -> BuildResult<Item> {
        let placeholder = Item::Single(Term::Literal(0.into()));
        self.scope.open();
        match &expr.kind {
            ExprKind::Name(name) => self.with_span(expr.span, |this| this.scope.lookup(name).map(drop))?,
            ExprKind::Call(name, _) => {
                self.with_span(name.span, |this| this.resolve_callee(name.text).map(drop))?
            }
            ExprKind::Fold(fold) => self.define(fold.variable, Symbol::Let(placeholder.clone()))?,
            _ => {}
        }
        expr.children().into_iter().try_for_each(|part| self.check_names(part).map(drop))?;
        self.scope.close();
        Ok(placeholder)
    }
}
