//! The form in which a program reaches a provider: typed nodes and a flat list of statements.
//!
//! A node is a pure function of position. Its operands come before it, so one pass in order
//! visits every operand first and nothing needs recursion. Statements are the only things that
//! change grids and vars, and [`Op::Snapshot`] is the only way to see such a change.
//!
//! Applications need nothing from here but [`Type`] and [`Scalar`]; it is for providers.

mod access;
mod boundary;
mod encode;
mod footprint;
mod initialiser;
mod liveness;
mod module;
mod node;
mod scalar;
mod validate;

pub(crate) use access::{GridAccess, analyse_accesses, find_split_obstacle};
pub(crate) use boundary::RULES;
pub use boundary::{Axis, Boundary, Rule, Side};
pub use encode::FORMAT_VERSION;
pub use footprint::Footprint;
pub use module::{Check, Grid, Module, Role, ScalarDecl, Statement};
pub(crate) use node::varies;
pub use node::{BinaryOp, Node, NodeId, Op, ReduceOp, Target, UnaryOp};
pub use scalar::{Scalar, Type};
pub(crate) use validate::Invalid;
