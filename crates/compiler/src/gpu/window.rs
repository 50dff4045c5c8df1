//! Rewrites a plan for a window on a larger domain, so that kernels need know nothing of subdomains.
//!
//! The window is a subdomain and its halo, and is computed as if it were a whole domain. Where it ends at the domain's
//! edge, the boundary rules are right. Where it ends in a neighbour they are wrong, and each pass invalidates as much
//! of the halo as it reads, which the distributed executor expects. Three things are left to change: positions are
//! translated, reductions mask the halo, and what lies past a wrapped edge is read from the halo.

use halogrid_core::Type;
use halogrid_core::ir::{Axis, Footprint, Rule};

use crate::Binary;
use crate::plan::{Field, Instruction, Kernel, Operation, Pass, Plan, Register, Stage};

/// Where a window lies along one axis. `T` is a value, or the register that holds one.
#[derive(Debug, Clone, Copy)]
pub struct Window<T> {
    /// The position in the domain of its first cell.
    pub origin: T,
    /// The domain's length if positions wrap around, else 0.
    pub period: T,
    /// The start and the end of the subdomain's own cells, relative to `origin`.
    pub own: [T; 2],
}

impl<T> Window<T> {
    /// Returns its four members, in the order of their registers.
    pub fn to_array(self) -> [T; 4] {
        let [start, end] = self.own;
        [self.origin, self.period, start, end]
    }
}

impl Window<Register> {
    /// Returns the registers of `windowed`, a result of [`rewrite_for_window`], that hold the window along x and y.
    pub fn list_registers(windowed: &Plan) -> [Self; 2] {
        [8, 4].map(|distance| {
            let [origin, period, start, end] =
                [0, 1, 2, 3].map(|at| Register(windowed.registers.len() - distance + at));
            Self { origin, period, own: [start, end] }
        })
    }
}

/// Rewrites `plan` for a subdomain with neighbours along the `is_split` axes, keeping its passes and slots. Along those
/// axes `wrap` becomes `halo`, for which each [`FusedPass`](super::FusedPass) says where it holds.
pub fn rewrite_for_window(plan: &mut Plan, is_split: [bool; 2]) {
    plan.registers.extend([Type::I32; 8]);
    let windows = Window::list_registers(plan);
    for pass in &mut plan.passes {
        for axis in Axis::BOTH.into_iter().filter(|&axis| is_split[axis as usize]) {
            for source in pass.fields.iter_mut().filter_map(|field| field.source.as_mut()) {
                if source.boundary.along(axis)[0] == Some(Rule::Wrap) {
                    source.boundary =
                        axis.sides().into_iter().fold(source.boundary, |it, side| it.with(side, Rule::Halo));
                }
            }
            for stage in &mut pass.stages {
                translate_stage(stage, &mut plan.kernels, axis, windows[axis as usize]);
            }
        }
        (0..pass.reductions.len()).for_each(|index| mask_reduction(pass, index, &mut plan.kernels, windows));
    }
}

/// Returns `original` with its positions along `axis` in the domain's coordinates. `uniforms` are the numbers of the
/// window's origin and period.
fn translate_kernel(original: &Kernel, axis: Axis, uniforms: [usize; 2]) -> Kernel {
    let mut kernel = Kernel { instructions: Vec::new(), ..original.clone() };
    let [origin, period] = uniforms.map(|uniform| kernel.push(Operation::Uniform(uniform), Type::I32));
    let (local, zero) =
        (kernel.push(Operation::Position(axis), Type::I32), kernel.push_constant(Type::I32, 0.0));
    let global = kernel.push_binary(Binary::Add, local, origin);
    let [is_negative, is_below_period] =
        [zero, period].map(|limit| kernel.push_binary(Binary::Lt, global, limit));
    let [increased, decreased] = [Binary::Add, Binary::Sub].map(|op| kernel.push_binary(op, global, period));
    let unless_negative = kernel.push_select(is_below_period, global, decreased);
    let position = kernel.push_select(is_negative, increased, unless_negative);
    let prologue_length = kernel.instructions.len();
    let renumber = |old: usize| match original.instructions[old].operation == Operation::Position(axis) {
        true => position,
        false => prologue_length + old,
    };
    let copy = |old: &Instruction| Instruction { operation: old.operation.map(renumber), ..*old };
    kernel.instructions.extend(original.instructions.iter().map(copy));
    kernel.outputs.iter_mut().for_each(|(value, _)| *value = renumber(*value));
    kernel.without_dead_code()
}

fn translate_stage(stage: &mut Stage, kernels: &mut Vec<Kernel>, axis: Axis, window: Window<Register>) {
    let uniforms = [stage.uniforms.len(), stage.uniforms.len() + 1];
    for kernel in [&mut stage.kernel].into_iter().chain(stage.interior.as_mut().map(|(kernel, _)| kernel)) {
        if kernels[*kernel].instructions.iter().any(|it| it.operation == Operation::Position(axis)) {
            kernels.push(translate_kernel(&kernels[*kernel], axis, uniforms));
            *kernel = kernels.len() - 1;
            stage.uniforms.truncate(uniforms[0]);
            stage.uniforms.extend([window.origin, window.period]);
        }
    }
}

/// Adds a stage to `pass` that gives its reduction with this `index` the identity element in the halo.
fn mask_reduction(pass: &mut Pass, index: usize, kernels: &mut Vec<Kernel>, windows: [Window<Register>; 2]) {
    let reduction = &mut pass.reductions[index];
    let element = pass.fields[reduction.field].element;
    let mut kernel = Kernel { inputs: vec![element], ..Kernel::default() };
    let [is_own_column, is_own_row] = Axis::BOTH.map(|axis| {
        let position = kernel.push(Operation::Position(axis), Type::I32);
        let [start, end] =
            [0, 1].map(|side| kernel.push(Operation::Uniform(2 * axis as usize + side), Type::I32));
        let (is_past_start, is_before_end) =
            (kernel.push_binary(Binary::Le, start, position), kernel.push_binary(Binary::Lt, position, end));
        kernel.push_binary(Binary::And, is_past_start, is_before_end)
    });
    let is_own = kernel.push_binary(Binary::And, is_own_column, is_own_row);
    kernel.push_masked_load(is_own, reduction.op);
    pass.stages.push(Stage {
        kernel: kernels.len(),
        inputs: vec![(std::mem::replace(&mut reduction.field, pass.fields.len()), Footprint::CENTRE)],
        outputs: vec![pass.fields.len()],
        uniforms: windows.iter().flat_map(|window| window.own).collect(),
        ..Stage::default()
    });
    pass.fields.push(Field { element: element.read_as().element(), reach: Footprint::CENTRE, source: None });
    kernels.push(kernel);
}
