//! Turns expressions into calls of the builder, expanding lists, folds and `fn`s on the way.

use super::lower::Lowering;
use super::scope::{Item, Symbol};
use super::syntax::{Expr, ExprKind, Fold, Operation};
use super::tokens::nesting_error;
use crate::builder::{BuildResult, ModuleBuilder, Term};
use crate::diagnostic::ensure;
use crate::{Diagnostic, Number, limits};

/// Brackets and calls each nest to the limit, and a level of brackets can hold a level of each
/// precedence. This bounds their product, to keep within the parser's stack.
const MAX_DEPTH: usize = 16 * limits::NESTING;

fn create_list(items: Vec<Item>) -> BuildResult<Item> {
    let depth = |item: &Item| if let Item::List(_, depth) = item { *depth } else { 0 };
    let depth = 1 + items.iter().map(depth).max().unwrap_or(0);
    (depth <= limits::NESTING).ok_or_else(nesting_error)?;
    Ok(Item::List(items.into(), depth))
}

impl<'t> Lowering<'t> {
    /// Lowers an expression that must not be a list.
    pub fn lower_term(&mut self, expr: &'t Expr<'t>) -> BuildResult<Term> {
        let Item::Single(term) = self.lower_item(expr)? else {
            let help = "pick one item, as in `w[0]`";
            return Err(expr.span.error(self.source, "a list cannot be used as a value", help));
        };
        Ok(term)
    }

    pub fn lower_terms(&mut self, exprs: &'t [Expr<'t>]) -> BuildResult<Vec<Term>> {
        exprs.iter().map(|expr| self.lower_term(expr)).collect()
    }

    pub fn lower_items(&mut self, exprs: &'t [Expr<'t>]) -> BuildResult<Vec<Item>> {
        exprs.iter().map(|expr| self.lower_item(expr)).collect()
    }

    /// Lowers an expression that must be an integer at compile time.
    pub fn lower_integer(&mut self, expr: &'t Expr<'t>, what: &str) -> BuildResult<i64> {
        let term = self.lower_term(expr)?;
        self.ir.constant(term).and_then(Number::to_integer).ok_or_else(|| {
            let help = "make it of literals, consts and fold variables; to look values up at run time, use a `table`";
            expr.span.error(self.source, format!("{what} must be a constant integer"), help)
        })
    }

    /// Applies `f` to every value of an item.
    pub fn map_terms(
        &mut self,
        item: &Item,
        f: &mut impl FnMut(&mut ModuleBuilder, Term) -> BuildResult<Term>,
    ) -> BuildResult<Item> {
        self.ir.count_expansion()?;
        match item {
            Item::Single(term) => f(&mut self.ir, *term).map(Item::Single),
            Item::List(items, _) => {
                create_list(items.iter().map(|item| self.map_terms(item, f)).collect::<BuildResult<_>>()?)
            }
        }
    }

    pub fn lower_item(&mut self, expr: &'t Expr<'t>) -> BuildResult<Item> {
        self.depth += 1;
        let item = self.with_span(expr.span, |this| {
            this.ir.count_expansion()?;
            (this.depth <= MAX_DEPTH).ok_or_else(nesting_error)?;
            this.lower_kind(&expr.kind)
        });
        self.depth -= 1;
        item
    }

    fn lower_kind(&mut self, kind: &'t ExprKind<'t>) -> BuildResult<Item> {
        let term = match kind {
            ExprKind::Name(name) => return self.lower_name(name),
            ExprKind::If(arms, otherwise) => return self.lower_if(arms, otherwise),
            ExprKind::List(items) => return create_list(self.lower_items(items)?),
            ExprKind::Index(value, indices) => return self.lower_index(value, indices),
            ExprKind::Call(name, arguments) => return self.lower_call(*name, arguments),
            ExprKind::Number(number) => Term::Literal(*number),
            ExprKind::Unary(op, operand) => {
                let operand = self.lower_term(operand)?;
                self.ir.unary(*op, operand)?
            }
            ExprKind::Chain(first, rest) => self.lower_chain(first, rest)?,
            ExprKind::Fold(fold) => self.lower_fold(fold)?,
        };
        Ok(Item::Single(term))
    }

    fn lower_name(&mut self, name: &str) -> BuildResult<Item> {
        self.ir.count_name_lookup(name)?;
        match self.scope.lookup(name)? {
            Symbol::Fixed(item) | Symbol::Let(item) => Ok(item),
            Symbol::Variable(target) if self.is_declaration => self.ir.start(target).map(Item::Single),
            Symbol::Variable(target) => self.ir.read(target).map(Item::Single),
            Symbol::Function(..) => Err(Diagnostic::new(
                format!("`{name}` is a function, not a value"),
                format!("call it: `{name}(...)`"),
            )),
        }
    }

    fn lower_chain(&mut self, first: &'t Expr<'t>, rest: &'t [Operation<'t>]) -> BuildResult<Term> {
        let mut left = self.lower_term(first)?;
        for (op, name, right) in rest {
            let right = self.lower_term(right)?;
            left = self.with_span(name.span, |this| {
                if matches!(name.text, "&&" | "||") {
                    [left, right].into_iter().try_for_each(|it| this.ir.require_bool(name.text, it))?;
                }
                this.ir.binary(*op, left, right)
            })?;
        }
        Ok(left)
    }

    fn lower_if(&mut self, arms: &'t [(Expr<'t>, Expr<'t>)], otherwise: &'t Expr<'t>) -> BuildResult<Item> {
        let outer = self.is_dead_branch;
        let mut lowered = Vec::new();
        for (condition, value) in arms {
            let term = self.lower_term(condition)?;
            self.with_span(condition.span, |this| this.ir.require_bool("if", term))?;
            let (known, was_dead) = (self.ir.constant(term), self.is_dead_branch);
            self.is_dead_branch = was_dead || known == Some(false.into());
            lowered.push((term, self.lower_item(value)?));
            self.is_dead_branch = was_dead || known == Some(true.into());
        }
        let mut result = self.lower_item(otherwise)?;
        self.is_dead_branch = outer;
        for (condition, value) in lowered.iter().rev() {
            result = self.select(*condition, value, &result)?;
        }
        Ok(result)
    }

    fn select(&mut self, condition: Term, a: &Item, b: &Item) -> BuildResult<Item> {
        self.ir.count_expansion()?;
        match (a, b, self.ir.constant(condition)) {
            (Item::Single(a), Item::Single(b), _) => self.ir.select(condition, *a, *b).map(Item::Single),
            (_, _, Some(known)) => Ok(if known == true.into() { a } else { b }.clone()),
            (Item::List(a, _), Item::List(b, _), _) if a.len() == b.len() => create_list(
                a.iter().zip(&**b).map(|(a, b)| self.select(condition, a, b)).collect::<BuildResult<_>>()?,
            ),
            _ => Err(Diagnostic::new(
                "the branches of this `if` differ in shape",
                "give them lists of one length",
            )),
        }
    }

    fn lower_index(&mut self, value: &'t Expr<'t>, indices: &'t [Expr<'t>]) -> BuildResult<Item> {
        match (self.lower_item(value)?, indices) {
            (item, [ix, iy]) => {
                let index = [self.lower_term(ix)?, self.lower_term(iy)?];
                let is_matrix_index =
                    matches!((&item, index), (Item::List(_, 2..), [Term::Literal(_), Term::Literal(_)]));
                ensure!(!is_matrix_index, "a list takes one index", "index a list of lists as `w[i][j]`");
                self.map_terms(&item, &mut |ir, term| ir.at(term, index))
            }
            (Item::List(items, _), [index]) => {
                let position = self.lower_integer(index, "the index of a list")?;
                let found = usize::try_from(position).ok().and_then(|position| items.get(position));
                found.or(items.first().filter(|_| self.is_dead_branch)).cloned().ok_or_else(|| {
                    let message = format!("index {position} is out of range for a list of {}", items.len());
                    index.span.error(self.source, message, "items are counted from 0")
                })
            }
            _ => Err(Diagnostic::new(
                "this has the wrong number of indices",
                "a value takes two, as in `u[x-1, y]`; a list takes one",
            )),
        }
    }

    fn lower_fold(&mut self, fold: &'t Fold<'t>) -> BuildResult<Term> {
        let first = self.lower_integer(&fold.first, "the start of a range")?;
        let last =
            self.lower_integer(&fold.last, "the end of a range")?.saturating_sub((!fold.inclusive).into());
        let mut total = None;
        for value in first..=last {
            self.scope.open();
            self.define(fold.variable, Symbol::Let(Item::Single(Term::Literal(value.into()))))?;
            let term = self.lower_term(&fold.body)?;
            self.scope.close();
            total = Some(match total {
                Some(total) => self.ir.binary(fold.op, total, term)?,
                None => term,
            });
        }
        total.or(self.is_dead_branch.then_some(Term::Literal(0.into()))).ok_or_else(|| {
            let help = "`a..b` leaves out `b`; `a..=b` includes it";
            fold.first.span.to(fold.last.span).error(self.source, "this range is empty", help)
        })
    }
}
