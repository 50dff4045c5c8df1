//! A module: the declarations, nodes and statements of one step.

use serde::{Deserialize, Serialize};

use super::boundary::Boundary;
use super::node::{Node, NodeId, Op, Target, varies};
use super::scalar::Type;
use crate::ElementType;
use crate::named_enum::named_enum;

/// Everything that describes one step.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Module {
    /// The grids, in the order of their declarations.
    pub grids: Vec<Grid>,
    /// The scalars that the caller sets.
    pub params: Vec<ScalarDecl>,
    /// The scalars that are carried from step to step.
    pub vars: Vec<ScalarDecl>,
    /// Every value, operands first.
    pub nodes: Vec<Node>,
    /// What a step does.
    pub statements: Vec<Statement>,
    /// The errors that [`Statement::Check`] can report.
    pub checks: Vec<Check>,
    /// The initial values of states and vars, in the order of their declarations.
    pub initial: Vec<(Target, NodeId)>,
}

/// A declared grid.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Grid {
    /// The name that the caller binds.
    pub name: String,
    /// How the program uses it.
    pub role: Role,
    /// What it stores.
    pub element: ElementType,
    /// What lies outside it. The values are scalars of the step's start.
    pub boundary: Boundary<NodeId>,
}

named_enum! {
    /// How a program uses a grid.
    #[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
    pub enum Role {
        /// Read-only, of the domain's size.
        Input = "input",
        /// Read-only, of any size.
        Table = "table",
        /// Carried from step to step.
        State = "state",
        /// Assigned by every step.
        Output = "output",
    }
}

impl Role {
    /// Returns whether a program may assign it.
    pub fn is_written(self) -> bool {
        matches!(self, Self::State | Self::Output)
    }
}

/// A declared param or var.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ScalarDecl {
    /// The name that the caller sets.
    pub name: String,
    /// Its type.
    pub ty: Type,
    /// The line that declares it.
    pub line: u32,
    /// A param's value when the caller gives none.
    pub default: Option<NodeId>,
}

/// One action of a step.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Statement {
    /// Gives an [`Op::Snapshot`] node what its target holds now, until the enclosing block ends.
    Read(NodeId),
    /// Replaces a target with a value of any numeric type, converted to the stored type: floats
    /// round to the nearest even integer, integers saturate, and NaN stores 0 in an integer.
    Assign(Target, NodeId),
    /// Runs the statements up to the matching [`Statement::End`] this many times, at least once.
    Repeat(u32),
    /// Closes a [`Statement::Repeat`].
    End,
    /// Makes this step the last if the scalar is true.
    Until(NodeId),
    /// Ends the run if the scalar is true, reporting this entry of [`Module::checks`].
    Check(NodeId, u32),
}

/// An error that ends a run.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Check {
    /// The line of the statement.
    pub line: u32,
    /// What went wrong.
    pub cause: String,
}

impl Module {
    /// Returns the node `id`.
    pub fn node(&self, id: NodeId) -> Node {
        self.nodes[id.index()]
    }

    /// Returns the declared name of a target.
    pub fn name(&self, target: Target) -> &str {
        match target {
            Target::Grid(grid) => &self.grids[grid as usize].name,
            Target::Var(var) => &self.vars[var as usize].name,
        }
    }

    /// Returns the type that reading a target gives.
    pub fn type_of(&self, target: Target) -> Type {
        match target {
            Target::Grid(grid) => self.grids[grid as usize].element.read_as(),
            Target::Var(var) => self.vars[var as usize].ty,
        }
    }

    /// Returns the index of the grid whose cells a node is.
    pub fn grid_of(&self, id: NodeId) -> Option<usize> {
        match self.node(id).op {
            Op::Start(Target::Grid(grid)) | Op::Snapshot(Target::Grid(grid), _) => Some(grid as usize),
            _ => None,
        }
    }

    /// Returns, for each node, whether its value depends on position.
    pub(crate) fn varying(&self) -> Vec<bool> {
        let mut varying = Vec::with_capacity(self.nodes.len());
        for node in &self.nodes {
            varying.push(varies(node.op, |operand| varying[operand.index()]));
        }
        varying
    }

    /// Returns whether any statement assigns the target.
    pub fn assigns(&self, target: Target) -> bool {
        self.statements.iter().any(|statement| matches!(statement, Statement::Assign(to, _) if *to == target))
    }
}

impl Statement {
    /// Returns the node that it defines or uses.
    pub fn node(self) -> Option<NodeId> {
        match self {
            Self::Read(node) | Self::Assign(_, node) | Self::Until(node) | Self::Check(node, _) => Some(node),
            Self::Repeat(_) | Self::End => None,
        }
    }
}
