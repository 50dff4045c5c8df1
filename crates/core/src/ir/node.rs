//! The operations that values are made of.

use serde::{Deserialize, Serialize};

use super::{Axis, Type};
use crate::named_enum::named_enum;

/// An index into [`Module::nodes`](super::Module::nodes).
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct NodeId(pub u32);

impl NodeId {
    /// Returns the index as a `usize`.
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// A typed function of position.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Node {
    /// How it is computed.
    pub op: Op,
    /// The type of the result.
    pub ty: Type,
}

/// How a node is computed. Operands of one operation have one type; only [`Op::Cast`] converts.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Op {
    /// The bits of a [`Scalar`](super::Scalar).
    Const(u64),
    /// `x` or `y`.
    Position(Axis),
    /// `nx` or `ny`.
    DomainSize(Axis),
    /// The width or height of the grid with this index.
    GridSize(u32, Axis),
    /// The number of finished steps.
    Step,
    /// The param with this index.
    Param(u32),
    /// What the target holds when the step starts.
    Start(Target),
    /// What the target held at the [`Statement::Read`](super::Statement::Read) of this node.
    /// The number tells snapshots of one target apart.
    Snapshot(Target, u32),
    /// A function of one value.
    Unary(UnaryOp, NodeId),
    /// A function of two values.
    Binary(BinaryOp, NodeId, NodeId),
    /// The second operand where the first is true, else the third.
    Select(NodeId, NodeId, NodeId),
    /// The operand converted to the node's type as Rust's `as` does.
    Cast(NodeId),
    /// The operand at `(x + dx, y + dy)`.
    Shift(NodeId, [i32; 2]),
    /// The cell of a grid's `Start` or `Snapshot` at two `i32` indices.
    Gather(NodeId, [NodeId; 2]),
    /// The operand reduced over the domain.
    Reduce(ReduceOp, NodeId),
}

impl Op {
    /// Returns the nodes that it reads.
    pub fn operands(self) -> impl Iterator<Item = NodeId> {
        let mut found = [None; 3];
        let mut count = 0;
        self.map(|operand| {
            found[count] = Some(operand);
            count += 1;
            operand
        });
        found.into_iter().flatten()
    }

    /// Returns the same operation on other operands.
    pub fn map(self, mut f: impl FnMut(NodeId) -> NodeId) -> Self {
        match self {
            Self::Unary(op, a) => Self::Unary(op, f(a)),
            Self::Binary(op, a, b) => Self::Binary(op, f(a), f(b)),
            Self::Select(c, a, b) => Self::Select(f(c), f(a), f(b)),
            Self::Cast(a) => Self::Cast(f(a)),
            Self::Shift(a, by) => Self::Shift(f(a), by),
            Self::Gather(cells, index) => Self::Gather(f(cells), index.map(f)),
            Self::Reduce(op, a) => Self::Reduce(op, f(a)),
            leaf => leaf,
        }
    }
}

named_enum! {
    /// A function of one value.
    #[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
    #[allow(missing_docs, reason = "each is the language's operator or function of that name")]
    pub enum UnaryOp {
        Neg = "-",
        Not = "!",
        Abs = "abs",
        Sign = "sign",
        Floor = "floor",
        Ceil = "ceil",
        Round = "round",
        Sqrt = "sqrt",
        Exp = "exp",
        Log = "log",
        Sin = "sin",
        Cos = "cos",
        Tan = "tan",
        Tanh = "tanh",
        IsNan = "is_nan",
    }
}

impl UnaryOp {
    /// Returns whether it takes only floats, so that the language converts an integer first.
    pub fn is_real(self) -> bool {
        !matches!(self, Self::Neg | Self::Not | Self::Abs | Self::Sign)
    }

    /// Returns the type of the result, if the operation takes `operand`.
    pub fn result(self, operand: Type) -> Option<Type> {
        let takes = match self {
            Self::Not => !operand.is_float(),
            _ if self.is_real() => operand.is_float(),
            _ => operand != Type::Bool,
        };
        takes.then_some(if self == Self::IsNan { Type::Bool } else { operand })
    }
}

named_enum! {
    /// A function of two values of one type.
    #[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
    #[allow(missing_docs, reason = "each is the language's operator or function of that name")]
    pub enum BinaryOp {
        Add = "+",
        Sub = "-",
        Mul = "*",
        Div = "/",
        FloorDiv = "//",
        Rem = "%",
        Shl = "<<",
        Shr = ">>",
        And = "&",
        Or = "|",
        Xor = "^",
        Eq = "==",
        Ne = "!=",
        Lt = "<",
        Le = "<=",
        Gt = ">",
        Ge = ">=",
        Min = "min",
        Max = "max",
        Hypot = "hypot",
        Pow = "pow",
        Atan2 = "atan2",
    }
}

impl BinaryOp {
    /// Returns whether it takes only floats, so that the language converts integers first.
    pub fn is_real(self) -> bool {
        matches!(self, Self::Div | Self::Hypot | Self::Pow | Self::Atan2)
    }

    /// Returns whether it gives a `bool` for two numbers.
    pub fn is_comparison(self) -> bool {
        matches!(self, Self::Eq | Self::Ne | Self::Lt | Self::Le | Self::Gt | Self::Ge)
    }

    /// Returns the type of the result, if the operation takes two values of type `operands`.
    pub fn result(self, operands: Type) -> Option<Type> {
        let takes = match self {
            Self::Eq | Self::Ne => true,
            Self::And | Self::Or | Self::Xor => !operands.is_float(),
            Self::Shl | Self::Shr => operands.is_integer(),
            _ if self.is_real() => operands.is_float(),
            _ => operands != Type::Bool,
        };
        takes.then_some(if self.is_comparison() { Type::Bool } else { operands })
    }
}

named_enum! {
    /// A reduction over the domain.
    #[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
    #[allow(missing_docs, reason = "each is the language's function of that name with `_all`")]
    pub enum ReduceOp {
        Sum = "sum_all",
        Min = "min_all",
        Max = "max_all",
    }
}

impl ReduceOp {
    /// Returns the type of the result, if the reduction takes `operand`.
    pub fn result(self, operand: Type) -> Option<Type> {
        let summed_exactly = self == Self::Sum && operand.is_integer();
        (operand != Type::Bool).then_some(if summed_exactly { Type::F64 } else { operand })
    }
}

/// Something that holds a value: an index into [`Module::grids`](super::Module::grids) or
/// [`Module::vars`](super::Module::vars).
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Target {
    /// A grid.
    Grid(u32),
    /// A var.
    Var(u32),
}

/// Returns whether an operation's value depends on position, given the same of its operands.
pub(crate) fn varies(op: Op, operand_varies: impl FnMut(NodeId) -> bool) -> bool {
    match op {
        Op::Position(_) | Op::Start(Target::Grid(_)) | Op::Snapshot(Target::Grid(_), _) => true,
        Op::Reduce(..) => false,
        Op::Gather(_, indices) => indices.into_iter().any(operand_varies),
        _ => op.operands().any(operand_varies),
    }
}
