//! Bounds inference: finds where a program reads each grid, and checks that a boundary rule covers every such read.

use super::{Axis, BinaryOp, Footprint, Grid, Invalid, Module, NodeId, Op, RULES, Role, Side};
use crate::Diagnostic;
use crate::limits::OFFSET;

/// Where a grid is read. Whether that fits an array is known only at a call.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct GridAccess {
    /// The offsets from `[x, y]`, unless only gathers read it.
    pub footprint: Option<Footprint>,
    /// The greatest constant index along each axis.
    pub max_constant_index: [i32; 2],
    /// The first gather from it whose indices depend on position.
    pub gather: Option<NodeId>,
}

/// Returns how `module` accesses each grid. Fails where a read crosses a side that has no rule, whatever the size.
pub(crate) fn analyse_accesses(module: &Module) -> Result<Vec<GridAccess>, Invalid> {
    let mut regions = vec![None; module.nodes.len()];
    for root in module.iter_statement_roots().chain(module.initial.iter().map(|&(_, value)| value)) {
        regions[root.index()] = Some(RequiredRegion::centre(root));
    }
    let (mut accesses, varying) = (vec![GridAccess::default(); module.grids.len()], module.varying());
    for (index, node) in module.nodes.iter().enumerate().rev() {
        let (id, Some(region)) = (NodeId(index as u32), regions[index]) else { continue };
        let operand_region = match node.op {
            Op::Shift(_, by) => region.shifted(by, id)?,
            Op::Reduce(..) => RequiredRegion::centre(id),
            Op::Gather(cells, indices) => {
                let grid = module.grid_of(cells).expect("gathers were checked");
                check_gather(module, id, grid, indices, region)?;
                accesses[grid].gather = varying[index].then_some(id).or(accesses[grid].gather);
                for (max_constant_index, index) in accesses[grid].max_constant_index.iter_mut().zip(indices) {
                    if let Op::Const(bits) = module.node(index).op {
                        *max_constant_index = (bits as i32).max(*max_constant_index);
                    }
                }
                indices.iter().for_each(|index| region.merge_into(&mut regions[index.index()]));
                continue;
            }
            _ => region,
        };
        node.op.operands().for_each(|operand| operand_region.merge_into(&mut regions[operand.index()]));
        if let Some(grid) = module.grid_of(id) {
            for side in Side::ALL.into_iter().filter(|&side| region.footprint[side] > 0) {
                check_rule(module, grid, side, region.cause[side as usize])?;
            }
            region.footprint.merge_into(&mut accesses[grid].footprint);
        }
    }
    Ok(accesses)
}

/// Returns why the grids cannot be split into parts that each hold only their own cells and their neighbours'.
pub(crate) fn find_split_obstacle(module: &Module, accesses: &[GridAccess]) -> Option<Invalid> {
    let mut split = module.grids.iter().zip(accesses).filter(|(grid, _)| grid.role != Role::Table);
    split.find_map(|(grid, access)| {
        let Grid { name, role, .. } = grid;
        if grid.boundary.uses_halo() {
            let message = format!("{role} `{name}` has the `halo` rule, which a split grid cannot have");
            let help = "give it another boundary rule, or run without splitting the domain";
            return Some(Invalid { node: None, diagnostic: Diagnostic::new(message, help) });
        }
        let message = format!("this is a gather on {role} `{name}`, which is split into parts");
        let help = "index it as [x + constant, y + constant], declare it as a `table`, which every part \
                    holds whole, or run without splitting the domain";
        Some(Invalid::at(access.gather?, message, help))
    })
}

/// The offsets at which a node is required, and for each side the node that moved them there.
#[derive(Clone, Copy)]
struct RequiredRegion {
    footprint: Footprint,
    cause: [NodeId; 4],
}

impl RequiredRegion {
    fn centre(node: NodeId) -> Self {
        Self { footprint: Footprint::CENTRE, cause: [node; 4] }
    }

    fn shifted(mut self, by: [i32; 2], node: NodeId) -> Result<Self, Invalid> {
        self.footprint = self.footprint.then(Footprint::of(by));
        for side in Side::ALL.into_iter().filter(|side| side.towards(by) > 0) {
            self.cause[side as usize] = node;
            if self.footprint[side] > OFFSET {
                let distance = self.footprint[side];
                let message = format!("an offset of {distance} is past the limit of {OFFSET} for offsets");
                let help = "offsets of nested reads add up; to read further, put the distance in a param";
                return Err(Invalid::at(node, message, help));
            }
        }
        Ok(self)
    }

    fn merge_into(self, known: &mut Option<Self>) {
        let known = known.get_or_insert(self);
        for side in Side::ALL.into_iter().filter(|&side| self.footprint[side] > known.footprint[side]) {
            known.cause[side as usize] = self.cause[side as usize];
        }
        known.footprint = known.footprint.union(self.footprint);
    }
}

fn check_rule(module: &Module, grid: usize, side: Side, cause: NodeId) -> Result<(), Invalid> {
    let Grid { name, role, element, boundary } = &module.grids[grid];
    boundary[side].is_some().ok_or_else(|| {
        let message = format!("`{name}` is read across its side {side}, which has no boundary rule");
        let example = format!("{role} {name}: {element} boundary edge");
        Invalid::at(cause, message, format!("declare one, as in `{example}`; the rules are {RULES}"))
    })
}

fn check_gather(
    module: &Module,
    gather: NodeId,
    grid: usize,
    indices: [NodeId; 2],
    region: RequiredRegion,
) -> Result<(), Invalid> {
    if module.grids[grid].boundary.uses_halo() {
        let message = format!("`{}` has the `halo` rule, which allows no gathers", module.grids[grid].name);
        let help = "index it as [x + constant, y + constant], or give it another boundary rule";
        return Err(Invalid::at(gather, message, help));
    }
    for (axis, index) in Axis::BOTH.into_iter().zip(indices) {
        let crosses = match (offset_along(module, index, axis), module.node(index).op) {
            (Some(by), _) if module.grids[grid].role != Role::Table => {
                region.footprint.then(Footprint::of([by; 2])).along(axis).map(|distance| distance > 0)
            }
            (_, Op::Const(bits)) => [(bits as i32) < 0, false],
            _ => [true; 2],
        };
        for (side, _) in axis.sides().into_iter().zip(crosses).filter(|&(_, crosses)| crosses) {
            check_rule(module, grid, side, gather)?;
        }
    }
    Ok(())
}

/// Returns `c`, where `index` is the position along `axis` plus `c` in the form that the builder gives it.
fn offset_along(module: &Module, index: NodeId, axis: Axis) -> Option<i32> {
    let position = Op::Position(axis);
    match module.node(index).op {
        Op::Binary(BinaryOp::Add, a, b) if let Op::Const(bits) = module.node(b).op => {
            (module.node(a).op == position).then_some(bits as i32)
        }
        op => (op == position).then_some(0),
    }
}
