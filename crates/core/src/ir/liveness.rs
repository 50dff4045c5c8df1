//! Which nodes a module uses. A builder also leaves nodes that nothing reads, such as that of an unused `let`.

use super::{Boundary, Module, NodeId, Op, Statement};

impl Module {
    /// Returns, for each node, whether any of `roots` depends on it, directly or through the boundary rule of a grid.
    pub(crate) fn find_live_nodes(&self, roots: impl IntoIterator<Item = NodeId>) -> Vec<bool> {
        let (mut is_live, mut pending) = (vec![false; self.nodes.len()], Vec::from_iter(roots));
        while let Some(node) = pending.pop() {
            if !std::mem::replace(&mut is_live[node.index()], true) {
                pending.extend(self.node(node).op.operands());
                let boundary = self.grid_of(node).map(|grid| self.grids[grid].boundary);
                pending.extend(boundary.iter().flat_map(Boundary::values));
            }
        }
        is_live
    }

    /// Returns the nodes whose values the statements use.
    pub(crate) fn iter_statement_roots(&self) -> impl Iterator<Item = NodeId> {
        let users = self.statements.iter().filter(|statement| !matches!(statement, Statement::Read(_)));
        users.filter_map(|statement| statement.node())
    }

    /// Returns whether any statement depends on `step`.
    pub(crate) fn reads_step(&self) -> bool {
        let is_live = self.find_live_nodes(self.iter_statement_roots());
        self.nodes.iter().zip(is_live).any(|(node, is_live)| is_live && node.op == Op::Step)
    }
}
