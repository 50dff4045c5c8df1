//! A program under construction, and the only constructor of its nodes.

use std::mem::Discriminant;

use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use super::affine::AffineForm;
use super::inferred_values::Operation;
use super::number::{Number, typed_binary, typed_unary};
use crate::ir::{self, Module, Node, NodeId, Op, Scalar, Target, Type};
use crate::{Diagnostic, limits};

/// The result of building something.
pub(crate) type BuildResult<T> = Result<T, Diagnostic>;

/// A value as the language sees it: typed, or with a type that is still to be inferred.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Term {
    Literal(Number),
    /// An index into [`ModuleBuilder::choices`].
    Choice(usize),
    /// An index into [`ModuleBuilder::inferred`]: an `f32`, unless its user needs an `f64`.
    Inferred(usize),
    Node(NodeId),
}

/// An `if` between untyped numbers.
#[derive(Debug, Clone, Copy)]
pub(super) struct Choice {
    pub condition: NodeId,
    pub branches: [Term; 2],
    pub literals: usize,
    pub fractional: bool,
}

/// A hashable [`Term`]: its variant, and the bits of its payload.
pub(super) type TermKey = (Discriminant<Term>, u64);

/// A float whose precision is inferred from its use.
#[derive(Debug, Clone, Copy)]
pub(super) struct InferredValue {
    /// An operation with one operand repeats it.
    pub operands: [Term; 2],
    pub f32_node: NodeId,
    pub f64_node: Option<NodeId>,
}

/// What is known of a node when it is made.
#[derive(Debug, Clone, Copy)]
pub(super) struct NodeProperties {
    pub varies: bool,
    /// Whether it depends on anything but constants, params, the position and the domain's size.
    pub changes: bool,
    pub reads_grids: bool,
    /// Whether it depends on an assignment.
    pub assigned: bool,
    pub affine: Option<AffineForm>,
}

/// The state behind [`Builder`](super::Builder), which the parser drives as well.
#[derive(Debug, Default)]
pub(crate) struct ModuleBuilder {
    pub module: Module,
    /// The line that statements and declarations are reported under.
    pub line: u32,
    /// The program's real type, once it is inferred.
    pub real: Option<Type>,
    pub(super) properties: Vec<NodeProperties>,
    pub(super) choices: Vec<Choice>,
    /// Operands come before their users.
    pub(super) inferred: IndexMap<(Operation, [TermKey; 2]), InferredValue, FxBuildHasher>,
    /// The snapshots that still show what their targets hold.
    pub(super) current: FxHashMap<Target, NodeId>,
    pub(super) assigned: FxHashSet<Target>,
    /// For each open `repeat`: its first statement, its count, and what was assigned before it.
    pub(super) loops: Vec<(usize, u32, FxHashSet<Target>)>,
    pub(super) names: FxHashSet<String>,
    pub(super) interned: FxHashMap<Node, NodeId>,
    expansion_count: usize,
}

impl ModuleBuilder {
    /// Counts one unit of expansion against the limits.
    pub fn count_expansion(&mut self) -> BuildResult<()> {
        self.expansion_count += 1;
        let operation_count = self.module.nodes.len().max(self.inferred.len());
        if self.expansion_count <= limits::EXPANSION && operation_count <= limits::OPERATIONS {
            return Ok(());
        }
        Err(Diagnostic::new(
            "the program is past the limit of 200,000 operations after expanding functions, folds and gathers",
            "shorten a fold's range, or use `repeat`, which stays a loop",
        ))
    }

    /// Counts the work of looking `name` up, which grows with its length.
    pub fn count_name_lookup(&mut self, name: &str) -> BuildResult<()> {
        (0..name.len() / 64).try_for_each(|_| self.count_expansion())
    }

    /// Returns the node for an operation on well-typed operands. Equal operations are one node, and
    /// operations on constants are constants.
    pub fn node(&mut self, op: Op, ty: Type) -> BuildResult<NodeId> {
        let folded = evaluate(op, ty, |operand| self.typed_constant(operand));
        let node = Node { op: folded.map_or(op, |value| Op::Const(value.bits())), ty };
        if let Some(&known) = self.interned.get(&node) {
            return Ok(known);
        }
        let id = NodeId(self.module.nodes.len() as u32);
        self.properties.push(self.compute_properties(node));
        self.module.nodes.push(node);
        self.interned.insert(node, id);
        self.count_expansion()?;
        Ok(id)
    }

    pub(super) fn scalar(&mut self, value: Scalar) -> BuildResult<NodeId> {
        self.node(Op::Const(value.bits()), value.ty())
    }

    pub(super) fn ty(&self, node: NodeId) -> Type {
        self.module.node(node).ty
    }

    pub(super) fn properties(&self, node: NodeId) -> NodeProperties {
        self.properties[node.index()]
    }

    /// Returns the value of a term that is known at compile time.
    pub fn constant(&self, term: Term) -> Option<Number> {
        match term {
            Term::Literal(number) => Some(number),
            Term::Choice(_) => None,
            Term::Inferred(index) => self.constant(Term::Node(self.inferred[index].f32_node)),
            Term::Node(node) => self.typed_constant(node).map(Number::from),
        }
    }

    fn typed_constant(&self, node: NodeId) -> Option<Scalar> {
        let Node { op: Op::Const(bits), ty } = self.module.node(node) else { return None };
        Some(Scalar::from_bits(ty, bits))
    }

    fn compute_properties(&self, Node { op, ty }: Node) -> NodeProperties {
        let any = |property: fn(NodeProperties) -> bool| {
            op.operands().any(|operand| property(self.properties(operand)))
        };
        let is_grid =
            matches!(op, Op::Start(Target::Grid(_)) | Op::Snapshot(Target::Grid(_), _) | Op::Reduce(..));
        NodeProperties {
            varies: ir::varies(op, |operand| self.properties(operand).varies),
            changes: is_grid
                || matches!(op, Op::Start(_) | Op::Snapshot(..) | Op::Step | Op::GridSize(..))
                || any(|f| f.changes),
            reads_grids: is_grid || any(|f| f.reads_grids),
            assigned: matches!(op, Op::Snapshot(..)) || any(|f| f.assigned),
            affine: AffineForm::of(op, |operand| self.properties(operand).affine).filter(|_| ty.is_integer()),
        }
    }
}

/// Returns the value of an operation whose operands all have known values.
pub(crate) fn evaluate(op: Op, ty: Type, known: impl Fn(NodeId) -> Option<Scalar>) -> Option<Scalar> {
    match op {
        Op::Const(bits) => Some(Scalar::from_bits(ty, bits)),
        Op::Unary(op, a) => typed_unary(op, known(a)?),
        Op::Binary(op, a, b) => typed_binary(op, known(a)?, known(b)?),
        Op::Select(c, a, b) => known(if known(c)? == Scalar::Bool(true) { a } else { b }),
        Op::Cast(a) => Some(Number::from(known(a)?).cast(ty)),
        _ => None,
    }
}
