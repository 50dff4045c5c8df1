//! The symbol table, with the visibility rules of blocks and `fn`s.

use std::rc::Rc;

use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::syntax::Function;
use crate::Diagnostic;
use crate::builder::{BuildResult, Term};
use crate::diagnostic::{ensure, find_nearest};
use crate::ir::Target;

/// The value of an expression.
#[derive(Debug, Clone)]
pub(super) enum Item {
    Single(Term),
    /// The items, and how deeply lists nest here.
    List(Rc<[Item]>, usize),
}

/// A `fn`, with the number of top-level names that came before it.
pub(super) type Closure<'t> = (&'t Function<'t>, usize);

#[derive(Debug, Clone)]
pub(super) enum Symbol<'t> {
    /// A `const`, a `param` or a reserved name, which a `fn` can see too.
    Fixed(Item),
    Let(Item),
    Variable(Target),
    Function(Closure<'t>),
}

/// A look-up takes the same time at any depth, since expansion makes millions of them.
#[derive(Default)]
pub(super) struct Scope<'t> {
    /// Top-level names, in the order of their definitions.
    pub top: IndexMap<&'t str, Symbol<'t>, FxBuildHasher>,
    /// The names that open blocks define, in order.
    locals: Vec<&'t str>,
    /// The definitions of each such name, innermost last, each with its index in `locals`.
    definitions: FxHashMap<&'t str, Vec<(usize, Symbol<'t>)>>,
    /// The first local of each open block.
    blocks: Vec<usize>,
    frame: Frame,
}

/// What a `fn` hides from its body.
#[derive(Clone, Copy, Default)]
pub(super) struct Frame {
    /// The blocks and locals before these are its callers'.
    first_block: usize,
    first_local: usize,
    /// Inside a `fn`, how many top-level names it can see.
    function: Option<usize>,
}

impl<'t> Scope<'t> {
    pub fn open(&mut self) {
        self.blocks.push(self.locals.len());
    }

    pub fn close(&mut self) {
        let first = self.blocks.pop().expect("a block is open");
        for name in self.locals.drain(first..) {
            self.definitions.entry(name).or_default().pop();
        }
    }

    /// Enters the frame of a `fn` that sees `visible` top-level names, until [`Self::leave`].
    pub fn enter(&mut self, visible: usize) -> Frame {
        let inner =
            Frame { first_block: self.blocks.len(), first_local: self.locals.len(), function: Some(visible) };
        self.open();
        std::mem::replace(&mut self.frame, inner)
    }

    pub fn leave(&mut self, outer: Frame) {
        while self.blocks.len() > self.frame.first_block {
            self.close();
        }
        self.frame = outer;
    }

    pub fn define(&mut self, name: &'t str, symbol: Symbol<'t>) -> BuildResult<()> {
        let is_new = if let Some(&first) = self.blocks.last() {
            let definitions = self.definitions.entry(name).or_default();
            let is_new = definitions.last().is_none_or(|&(index, _)| index < first);
            definitions.push((self.locals.len(), symbol));
            self.locals.push(name);
            is_new
        } else {
            self.top.insert(name, symbol).is_none()
        };
        let help = "choose another name; only states, outputs and vars change, by `NAME = VALUE`";
        if is_new { Ok(()) } else { Err(Diagnostic::new(format!("`{name}` is already defined"), help)) }
    }

    /// Returns the `fn` called `name` that is visible here.
    pub fn get_function(&self, name: &str) -> Option<Closure<'t>> {
        if let Symbol::Function(closure) = self.get_top_level(name)? { Some(*closure) } else { None }
    }

    pub fn function_names(&self) -> impl Iterator<Item = &'t str> {
        self.top.keys().copied().filter(|name| self.get_function(name).is_some())
    }

    /// Returns the top-level symbol `name`, unless it is defined after the enclosing `fn`.
    fn get_top_level(&self, name: &str) -> Option<&Symbol<'t>> {
        let (index, _, symbol) = self.top.get_full(name)?;
        self.frame.function.is_none_or(|visible| index < visible).then_some(symbol)
    }

    pub fn lookup(&self, name: &str) -> BuildResult<Symbol<'t>> {
        let innermost = self.definitions.get(name).and_then(|definitions| definitions.last());
        if let Some((_, symbol)) = innermost.filter(|&&(index, _)| index >= self.frame.first_local) {
            return Ok(symbol.clone());
        }
        if let Some(symbol) = self.get_top_level(name) {
            let is_hidden =
                self.frame.function.is_some() && matches!(symbol, Symbol::Let(_) | Symbol::Variable(_));
            let help = "pass it as an argument; a `fn` sees only consts, params and earlier fns";
            ensure!(!is_hidden, "a `fn` cannot see `{name}`", help);
            return Ok(symbol.clone());
        }
        let locals = self.locals[self.frame.first_local..].iter();
        let help = match find_nearest(name, locals.chain(self.top.keys()).copied()) {
            Some(other) => format!("did you mean `{other}`?"),
            None => "define it on an earlier line, with `let`, `const`, `param`, `state` or `var`".into(),
        };
        Err(Diagnostic::new(format!("`{name}` is not defined"), help))
    }
}
