//! The recorded operations of floats whose precision is inferred from their use.

use crate::ir::{BinaryOp, NodeId, UnaryOp};

/// How a value is computed from its operands.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Operation {
    /// The first operand as a float: an `if` whose condition is a constant.
    Convert,
    Unary(UnaryOp),
    Binary(BinaryOp),
    /// An `if` with this condition.
    Select(NodeId),
    /// The operand at these indices.
    Index([NodeId; 2]),
}
