//! A fusion group as one graph of tasks and fields, without what its stores and reductions do not need.

use std::borrow::Cow;

use halogrid_core::Type;
use halogrid_core::ir::{Axis, Boundary, Footprint};
use rustc_hash::FxHashMap;

use super::fusion_group::{FusedPass, FusionGroup, Input, Operand};
use super::reduction::DeviceAccumulator;
use crate::plan::{Kernel, Plan, Register};

/// A function of position.
pub(super) struct Field {
    pub ty: Type,
    /// How far around the stored cells it is computed, or `None` if it is unused.
    pub footprint: Option<Footprint>,
    /// The arrays that it is stored in.
    pub stores: Vec<usize>,
    pub accumulators: Vec<DeviceAccumulator>,
}

/// The values of a grid outside the domain.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct BoundaryCondition {
    pub rules: Boundary<Operand>,
    /// The array that the `halo` rule reads.
    pub halo: Option<usize>,
}

/// The operands of a [`TaskKind::Load`].
type LoadKey = (usize, [i32; 2], Option<BoundaryCondition>);

pub(super) struct Stage<'p> {
    pub kernel: Cow<'p, Kernel>,
    /// The least distance from every side of the domain at which the kernel is valid.
    pub inset: i32,
    pub uniforms: Vec<Operand>,
    pub tables: Vec<usize>,
}

pub(super) enum TaskKind<'p> {
    /// Loads an array at an offset. Without a boundary condition, only cells inside the domain are used.
    Load(usize, [i32; 2], Option<BoundaryCondition>),
    /// Fills the cells of a result that are outside the domain. The output may be the input itself.
    ApplyBoundary(BoundaryCondition),
    Stage(Stage<'p>),
}

pub(super) struct Task<'p> {
    pub kind: TaskKind<'p>,
    /// The fields that it reads, each with its stencil footprint.
    pub inputs: Vec<(usize, Footprint)>,
    pub outputs: Vec<usize>,
}

#[derive(Default)]
pub(super) struct Dataflow<'p> {
    pub fields: Vec<Field>,
    /// In dependency order.
    pub tasks: Vec<Task<'p>>,
    /// The axes along which it is computed as if the domain repeated.
    pub periodic: [bool; 2],
    /// Along a [mixed](FusionGroup::mixed) axis, the ghost cells on each side of a copy of the domain; otherwise 0.
    pub seam_widths: [i32; 2],
    /// The field of each distinct load.
    loads: FxHashMap<LoadKey, usize>,
    /// For each fused pass, the field that stands for each of its own.
    pass_fields: Vec<Vec<usize>>,
}

impl Field {
    /// Returns whether it is stored or reduced.
    pub fn has_sinks(&self) -> bool {
        !self.stores.is_empty() || !self.accumulators.is_empty()
    }
}

impl Task<'_> {
    pub fn as_stage(&self) -> Option<&Stage<'_>> {
        if let TaskKind::Stage(stage) = &self.kind { Some(stage) } else { None }
    }
}

impl<'p> Dataflow<'p> {
    /// Builds the graph of `group`. With `is_interior`, it is valid only for cells that no boundary rule affects.
    pub fn new(plan: &'p Plan, group: &FusionGroup, is_interior: bool) -> Self {
        let seam_widths = Axis::BOTH.map(|axis| {
            let radii = group.passes.iter().map(|fused| plan.passes[fused.pass].get_max_radius(axis));
            radii.max().filter(|_| group.mixed[axis as usize] && !is_interior).unwrap_or(0) as i32
        });
        let mut graph = Self { periodic: group.periodic, seam_widths, ..Self::default() };
        group.passes.iter().for_each(|fused| graph.add_pass(plan, fused, is_interior));
        for &(result, array) in &group.stores {
            graph.fields[graph.pass_fields[result.position][result.field]].stores.push(array);
        }
        graph.infer_footprints();
        graph
    }

    /// Returns how far around the stored cells the outputs of `task` are computed.
    pub fn get_footprint(&self, task: &Task) -> Footprint {
        self.fields[task.outputs[0]].footprint.expect("unused tasks were removed")
    }

    /// Returns the union of all fields' footprints.
    pub fn get_total_footprint(&self) -> Footprint {
        self.fields.iter().filter_map(|field| field.footprint).fold(Footprint::CENTRE, Footprint::union)
    }

    pub fn accumulators(&self) -> Vec<DeviceAccumulator> {
        self.fields.iter().flat_map(|field| field.accumulators.iter().copied()).collect()
    }

    pub fn add_field(&mut self, ty: Type) -> usize {
        self.fields.push(Field { ty, footprint: None, stores: Vec::new(), accumulators: Vec::new() });
        self.fields.len() - 1
    }

    fn add_pass(&mut self, plan: &'p Plan, fused: &FusedPass, is_interior: bool) {
        let pass = &plan.passes[fused.pass];
        let scalars: FxHashMap<Register, Operand> =
            pass.scalars().zip(fused.scalars.iter().copied()).collect();
        let (mut sources, mut halos, mut tables) =
            (fused.sources.iter(), fused.halos.iter(), fused.tables.iter());
        let (mut fields, mut extended) = (Vec::new(), Vec::new());
        for (index, field) in pass.fields.iter().enumerate() {
            let ty = field.element.read_as();
            let Some(source) = field.source else {
                fields.push(self.add_field(ty));
                continue;
            };
            let rules = fused.get_boundary(index, source);
            let halo = rules.uses_halo().then(|| *halos.next().expect("the fused pass lists every halo"));
            let boundary = BoundaryCondition { rules: rules.map(|value| scalars[&value]), halo };
            let boundary = (!is_interior && source.boundary != Boundary::NONE).then_some(boundary);
            fields.push(match *sources.next().expect("the fused pass lists every source") {
                Input::Array(array) => self.add_load(ty, (array, source.base, boundary)),
                Input::PassResult(result) => {
                    let input = self.pass_fields[result.position][result.field];
                    let crosses_side = |axis| !self.periodic[axis as usize] && field.reach.radius(axis) > 0;
                    let boundary = boundary.filter(|_| Axis::BOTH.into_iter().any(crosses_side));
                    boundary.map_or(input, |boundary| self.apply_boundary(input, boundary, &mut extended))
                }
            });
        }
        for stage in &pass.stages {
            let (kernel, inset) = stage.interior.filter(|_| is_interior).unwrap_or((stage.kernel, 0));
            let kind = TaskKind::Stage(Stage {
                kernel: Cow::Borrowed(&plan.kernels[kernel]),
                inset,
                uniforms: stage.uniforms.iter().map(|uniform| scalars[uniform]).collect(),
                tables: tables.by_ref().take(stage.tables.len()).copied().collect(),
            });
            let inputs = stage.inputs.iter().map(|&(field, offsets)| (fields[field], offsets)).collect();
            let outputs = stage.outputs.iter().map(|&field| fields[field]).collect();
            self.tasks.push(Task { kind, inputs, outputs });
        }
        let accumulators = DeviceAccumulator::allocate(pass, fused.first_accumulator);
        for (reduction, accumulator) in pass.reductions.iter().zip(accumulators) {
            self.fields[fields[reduction.field]].accumulators.push(accumulator);
        }
        self.pass_fields.push(fields);
    }

    fn add_load(&mut self, ty: Type, key @ (array, base, boundary): LoadKey) -> usize {
        if let Some(&field) = self.loads.get(&key) {
            return field;
        }
        let (kind, field) = (TaskKind::Load(array, base, boundary), self.add_field(ty));
        self.tasks.push(Task { kind, inputs: Vec::new(), outputs: vec![field] });
        self.loads.insert(key, field);
        field
    }

    /// Applies `boundary` to the field `input` in place, or to a copy if this pass has `extended` it by other rules.
    fn apply_boundary(
        &mut self,
        input: usize,
        boundary: BoundaryCondition,
        extended: &mut Vec<usize>,
    ) -> usize {
        let output = if extended.contains(&input) { self.add_field(self.fields[input].ty) } else { input };
        extended.push(input);
        let kind = TaskKind::ApplyBoundary(boundary);
        self.tasks.push(Task { kind, inputs: vec![(input, Footprint::CENTRE)], outputs: vec![output] });
        output
    }

    /// Sets each field's footprint by bounds inference, and removes unused tasks.
    pub fn infer_footprints(&mut self) {
        // A dependence crosses at most one gap between copies of the domain, which lengthens it by the gap.
        let [x, y] = self.seam_widths.map(|width| 2 * width);
        self.fields
            .iter_mut()
            .for_each(|field| field.footprint = field.has_sinks().then_some(Footprint([x, x, y, y])));
        for task in std::mem::take(&mut self.tasks).into_iter().rev() {
            let required = task.outputs.iter().filter_map(|&field| self.fields[field].footprint);
            let Some(mut footprint) = required.reduce(Footprint::union) else { continue };
            if let TaskKind::ApplyBoundary(_) = task.kind {
                // A cell's mirror image is no further inside than the cell is outside.
                let [x, y] = Axis::BOTH.map(|axis| footprint.radius(axis) as i32);
                footprint = Footprint([x, x, y, y]);
            }
            task.outputs.iter().for_each(|&field| self.fields[field].footprint = Some(footprint));
            for &(field, offsets) in &task.inputs {
                footprint.then(offsets).merge_into(&mut self.fields[field].footprint);
            }
            self.tasks.push(task);
        }
        self.tasks.reverse();
    }
}
