//! Extracts the kernel of one stage from the graph, with every inlined value at each offset that needs it.

use halogrid_core::ir::Footprint;
use halogrid_core::{Scalar, Type};
use indexmap::{IndexMap, IndexSet};
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::builder::PlanBuilder;
use super::interior::fold_in_interior;
use super::stages::{Placement, Placements};
use super::{peephole, sliding_window};
use crate::graph::{Id, Op};
use crate::plan::{Field, Kernel, Operation, Register, Slot, Stage};
use crate::{Binary, Bounds, Primitive};

/// A value, and the field in which a stage stores it.
pub(super) type Output = (Id, usize);
/// A node at an offset.
type Site = (Id, [i32; 2]);

struct Extractor<'a, 'g> {
    builder: &'a mut PlanBuilder<'g>,
    placements: &'a Placements,
    field_of: &'a FxHashMap<Id, usize>,
    depth: usize,
    /// The stage's arguments. Each input is a field with the footprint at which it is loaded.
    inputs: IndexMap<usize, Footprint, FxBuildHasher>,
    uniforms: IndexSet<Register, FxBuildHasher>,
    tables: IndexSet<Slot, FxBuildHasher>,
    kernel: Kernel,
    emitted: FxHashMap<Site, usize>,
    /// The distance from the sides at which all the position tests so far are constant, and whether they are folded.
    interior_distance: Option<i32>,
    is_interior: bool,
}

/// Extracts the stage at `depth` that computes `outputs`. `field_of` gives the index in `fields` of each stored node.
pub(super) fn extract_stage(
    builder: &mut PlanBuilder,
    placements: &Placements,
    field_of: &FxHashMap<Id, usize>,
    fields: &[Field],
    depth: usize,
    outputs: &[Output],
) -> Stage {
    let mut extractor = Extractor {
        builder,
        placements,
        field_of,
        depth,
        inputs: IndexMap::default(),
        uniforms: IndexSet::default(),
        tables: IndexSet::default(),
        kernel: Kernel::default(),
        emitted: FxHashMap::default(),
        interior_distance: None,
        is_interior: false,
    };
    let kernel = extractor.extract_kernel(fields, outputs);
    extractor.is_interior = true;
    let interior = extractor.interior_distance.map(|it| (extractor.extract_kernel(fields, outputs), it));
    let (inputs, outputs) = (Vec::from_iter(extractor.inputs), outputs.iter().map(|it| it.1).collect());
    let (uniforms, tables) = (Vec::from_iter(extractor.uniforms), Vec::from_iter(extractor.tables));
    Stage { kernel, interior, inputs, outputs, uniforms, tables, is_loop_invariant: false }
}

impl Extractor<'_, '_> {
    /// Extracts a kernel for `outputs`, and returns its index in the plan.
    fn extract_kernel(&mut self, fields: &[Field], outputs: &[Output]) -> usize {
        self.emitted.clear();
        let kernel = Kernel {
            outputs: outputs.iter().map(|&(id, it)| (self.emit_output(id), fields[it].element)).collect(),
            inputs: self.inputs.keys().map(|&field| fields[field].element).collect(),
            tables: self.tables.iter().map(|slot| self.builder.plan.slots[slot.0].element).collect(),
            ..std::mem::take(&mut self.kernel)
        };
        sliding_window::widen_footprints(&kernel, &mut self.inputs);
        self.builder.kernels.insert_full(peephole::optimize(kernel, self.builder.options)).0
    }

    fn push_integer(&mut self, value: i32) -> usize {
        let constant = Operation::Primitive(Primitive::Const(Scalar::I32(value).bits()));
        self.kernel.push_bounded(constant, Type::I32, Bounds(value.into(), value.into()))
    }

    /// Appends `operation`, which reads a value from outside the kernel, where a `bool` is the integer 0 or 1.
    fn push_leaf(&mut self, operation: Operation, ty: Type, bounds: Bounds) -> usize {
        if ty != Type::Bool {
            return self.kernel.push_bounded(operation, ty, bounds);
        }
        let (integer, one) =
            (self.kernel.push_bounded(operation, Type::I32, Bounds(0, 1)), self.push_integer(1));
        let is_true = Operation::Primitive(Primitive::Binary(Binary::Eq, integer, one));
        self.kernel.push_bounded(is_true, ty, bounds)
    }

    /// Emits the node `id` as a value that can be stored. Expressions can be deeper than the call stack, so it iterates.
    fn emit_output(&mut self, id: Id) -> usize {
        let mut pending = vec![(id, [0, 0])];
        while let Some(&site) = pending.last() {
            match self.emitted.get(&site).copied().map_or_else(|| self.try_emit(site), Ok) {
                Ok(instruction) => {
                    self.emitted.insert(site, instruction);
                    pending.pop();
                }
                Err(missing) => pending.push(missing),
            }
        }
        let result = self.emitted[&(id, [0, 0])];
        if self.kernel.instructions[result].ty != Type::Bool {
            return result;
        }
        let select = Primitive::Select(result, self.push_integer(1), self.push_integer(0));
        self.kernel.push_bounded(Operation::Primitive(select), Type::I32, Bounds(0, 1))
    }

    /// Returns the instruction for the node `id` at `offset`, or that site if it is not emitted yet.
    fn get_emitted(&self, id: Id, offset: [i32; 2]) -> Result<usize, Site> {
        let varies = self.builder.graph.nodes[id].varies;
        let site = (id, [0, 1].map(|axis| if varies[axis] { offset[axis] } else { 0 }));
        self.emitted.get(&site).copied().ok_or(site)
    }

    /// Emits the node `id` at `offset`, or returns a site that must be emitted first.
    fn try_emit(&mut self, (id, offset): Site) -> Result<usize, Site> {
        let node = self.builder.graph.nodes[id];
        match self.placements.get(&id).map(|&(placement, _)| placement) {
            Some(Placement::Alias(other, [dx, dy])) => {
                return self.get_emitted(other, [offset[0] + dx, offset[1] + dy]);
            }
            Some(Placement::SlidingWindow(column)) if offset[0] != column => {
                let slide =
                    Operation::Slide(self.get_emitted(id, [column, offset[1]])?, (column - offset[0]) as u8);
                return Ok(self.kernel.push_bounded(slide, node.ty, node.bounds));
            }
            Some(Placement::Inline | Placement::SlidingWindow(_)) => {}
            Some(Placement::Field(depth)) if depth == self.depth => {}
            placement => {
                let operation =
                    if placement.is_some() { self.read_field(id, offset) } else { self.read_scalar(id) };
                return Ok(self.push_leaf(operation, node.ty, node.bounds));
            }
        }
        if let Op::Primitive(Primitive::Select(condition, a, b)) = node.op
            && let Some((is_true, distance)) = fold_in_interior(self.builder.graph, condition)
        {
            let distance = distance + offset[0].abs().max(offset[1].abs());
            self.interior_distance = self.interior_distance.max(Some(distance));
            if self.is_interior {
                return self.get_emitted(if is_true { a } else { b }, offset);
            }
        }
        node.op.operands().try_for_each(|operand| self.get_emitted(operand, offset).map(drop))?;
        let get_operand = |operand| self.get_emitted(operand, offset).expect("it was just checked");
        let operation = match node.op {
            Op::Primitive(primitive) => Operation::Primitive(primitive.map(get_operand)),
            Op::Gather(array, indices) => {
                let indices = indices.map(get_operand);
                Operation::Gather(self.tables.insert_full(self.builder.get_slot(array)).0, indices)
            }
            Op::Position(axis) if offset[axis as usize] == 0 => Operation::Position(axis),
            Op::Position(axis) => {
                let (centre, distance) = (self.get_emitted(id, [0, 0])?, offset[axis as usize]);
                Operation::Primitive(Primitive::Binary(Binary::Add, centre, self.push_integer(distance)))
            }
            _ => unreachable!("the other nodes are scalars, aliases and sources"),
        };
        Ok(self.kernel.push_bounded(operation, node.ty, node.bounds))
    }

    fn read_scalar(&mut self, id: Id) -> Operation {
        if let Some(value) = self.builder.graph.get_constant(id) {
            return Operation::Primitive(Primitive::Const(value.bits()));
        }
        Operation::Uniform(self.uniforms.insert_full(self.builder.get_register(id)).0)
    }

    fn read_field(&mut self, id: Id, offset: [i32; 2]) -> Operation {
        let entry = self.inputs.entry(self.field_of[&id]);
        let (input, loaded) = (entry.index(), Footprint::of(offset));
        entry.and_modify(|footprint| *footprint = footprint.union(loaded)).or_insert(loaded);
        Operation::Load(input, offset)
    }
}
