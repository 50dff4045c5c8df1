//! Appends statements to the innermost open block. Methods take `&self`, so that calls nest and closures share it.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use rustc_hash::FxHashSet;

use super::nodes::*;
use crate::gpu::target::Dialect;

/// Calls the helper function `$name`, whose arguments are the variables that the closure's parameters are named after.
/// With `cold`, it is not inlined.
macro_rules! call_helper {
    ($builder:expr, $name:expr, $($cold:ident,)? |$($parameter:ident),+| $body:expr) => {{
        let arguments = [$((stringify!($parameter), $parameter.into())),+];
        $builder.call($name, stringify!($($cold)?) == "cold", arguments, |[$($parameter),+]| $body)
    }};
}
pub(crate) use call_helper;

#[derive(Default)]
struct Block {
    statements: Vec<Statement>,
    names: FxHashSet<String>,
}

/// Builds one [`Module`].
pub struct Builder {
    pub dialect: Dialect,
    pub module: RefCell<Module>,
    /// The open blocks, the outermost first. In a kernel, the first is its prologue and the second its body.
    blocks: RefCell<Vec<Block>>,
    suffix_count: Cell<usize>,
}

impl Builder {
    pub fn new(dialect: Dialect, module: Module) -> Self {
        let blocks = vec![Block::default(), Block::default()].into();
        Self { dialect, module: module.into(), blocks, suffix_count: 0.into() }
    }

    pub fn finish(self) -> Module {
        let mut module = self.module.take();
        module.body = self.blocks.take().into_iter().flat_map(|block| block.statements).collect();
        // Drivers pass the arguments after every buffer.
        module.arrays.sort_by_key(|array| matches!(array.space, AddressSpace::Arguments(_)));
        module
    }

    pub fn push(&self, statement: Statement) {
        self.blocks.borrow_mut().last_mut().expect("a block is open").statements.push(statement);
    }

    /// Creates a variable, and appends a number to `name` if that is in scope already.
    fn create_variable(&self, name: &str, ty: ValueType) -> Expr {
        let mut blocks = self.blocks.borrow_mut();
        if blocks.iter().any(|block| block.names.contains(name)) {
            self.suffix_count.update(|count| count + 1);
            return Expr::new(ty, Node::Variable(format!("{name}_{}", self.suffix_count.get())));
        }
        blocks.last_mut().expect("a block is open").names.insert(name.into());
        Expr::new(ty, Node::Variable(name.into()))
    }

    fn declare(&self, declaration: fn(Expr, Expr) -> Statement, name: &str, value: Expr) -> Expr {
        let variable = self.create_variable(name, value.ty);
        self.push(declaration(variable.clone(), value));
        variable
    }

    /// Declares an immutable variable that holds `value`.
    pub fn define(&self, name: &str, value: impl Into<Expr>) -> Expr {
        self.declare(Statement::Let, name, value.into())
    }

    /// Declares a mutable variable with the initial `value`.
    pub fn variable(&self, name: &str, value: impl Into<Expr>) -> Expr {
        self.declare(Statement::Var, name, value.into())
    }

    /// Defines `value` in the kernel's prologue. No other block may declare `name`.
    pub fn hoist(&self, name: &str, value: Expr) -> Expr {
        let inner_blocks = self.blocks.borrow_mut().split_off(1);
        let variable = self.define(name, value);
        self.blocks.borrow_mut().extend(inner_blocks);
        variable
    }

    pub fn declare_array(&self, name: &str, space: AddressSpace, element: ElementKind) -> Rc<Array> {
        self.module.borrow_mut().arrays.push_mut(Rc::new(Array { name: name.into(), space, element })).clone()
    }

    /// Stores `value` in `target`: a mutable variable, an array element or a dereferenced pointer.
    pub fn assign(&self, target: &Expr, value: impl Into<Expr>) {
        self.push(Statement::Assign(target.clone(), value.into().coerce(target.ty)));
    }

    pub fn atomic_max(&self, element: &Expr, value: impl Into<Expr>) {
        self.push(Statement::Evaluate(element.atomic(Intrinsic::AtomicMax, value)));
    }

    /// Waits for all threads of the group, and makes their writes to shared memory visible.
    pub fn barrier(&self) {
        self.push(Statement::Barrier(Fence::Shared));
    }

    /// Collects the statements that `build` appends, and returns them with its result.
    fn build_block<T>(&self, build: impl FnOnce() -> T) -> (Vec<Statement>, T) {
        self.blocks.borrow_mut().push(Block::default());
        let result = build();
        (self.blocks.borrow_mut().pop().expect("the block is open").statements, result)
    }

    /// Appends a branch on `condition`, whose arms are the statements that `if_true` and `if_false` append.
    pub fn if_else(&self, condition: Expr, if_true: impl FnOnce(), if_false: impl FnOnce()) {
        self.push(Statement::If(condition, self.build_block(if_true).0, self.build_block(if_false).0));
    }

    pub fn if_then(&self, condition: Expr, body: impl FnOnce()) {
        self.if_else(condition, body, || {});
    }

    /// Returns `value` from the helper function, or with `None` from the kernel, if `condition` holds.
    pub fn return_if(&self, condition: Expr, value: Option<Expr>) {
        self.if_then(condition, || self.push(Statement::Return(value)));
    }

    /// Appends a loop whose counter goes from `start` by `step` while `condition` holds.
    pub fn for_loop(
        &self,
        (name, start, step): (&str, impl Into<Expr>, impl Into<Expr>),
        condition: impl FnOnce(&Expr) -> Expr,
        body: impl FnOnce(&Expr),
    ) {
        let start = start.into();
        let (body, counter) = self.build_block(|| {
            let counter = self.create_variable(name, start.ty);
            body(&counter);
            counter
        });
        let (condition, step) = (condition(&counter), step.into().coerce(start.ty));
        self.push(Statement::For { counter, start, condition, step, body });
    }

    /// Appends a loop over `start..end`.
    pub fn for_range(&self, name: &str, start: i32, end: impl Into<Expr>, body: impl FnOnce(&Expr)) {
        self.for_loop((name, start, 1), |counter| counter.lt(end), body);
    }

    /// Calls the helper function `name` with `arguments`, each of which comes with its parameter's name. The first
    /// call defines the function: `body` gets the parameters, and returns the result.
    pub fn call<const N: usize>(
        &self,
        name: &str,
        is_cold: bool,
        arguments: [(&str, Expr); N],
        body: impl FnOnce([&Expr; N]) -> Expr,
    ) -> Expr {
        let existing = self.module.borrow().functions.iter().find(|function| function.name == name).cloned();
        let function = existing.unwrap_or_else(|| {
            let caller_blocks = self.blocks.take();
            let (body, (parameters, result)) = self.build_block(|| {
                let parameters = arguments.each_ref().map(|(name, it)| self.create_variable(name, it.ty));
                let result = body(parameters.each_ref());
                self.push(Statement::Return(Some(result.clone())));
                (parameters.into(), result.ty)
            });
            self.blocks.replace(caller_blocks);
            let function = Function { name: name.into(), parameters, result, body, is_cold };
            self.module.borrow_mut().functions.push_mut(Rc::new(function)).clone()
        });
        let arguments = arguments.into_iter().zip(&function.parameters);
        let arguments = arguments.map(|((_, value), parameter)| value.coerce(parameter.ty)).collect();
        Expr::new(function.result, Node::Call(function, arguments))
    }
}
