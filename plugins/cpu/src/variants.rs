//! Decides which variants each kernel of a plan may run as.

use halogrid_compiler::bit_slicing::BitSliced;
use halogrid_compiler::{Kernel, Options, Plan};
use halogrid_sdk::Program;

use crate::CodePath;
use crate::code::KernelCode;
use crate::sweep::Cost;
use crate::target::{CodeTarget, Variant};

/// Returns the code of the kernels of `plan`, which was made from `program` with `options`, and each pass's cost.
pub(crate) fn create_kernels(
    program: &Program,
    plan: &Plan,
    options: Options,
    target: CodeTarget,
) -> (Vec<KernelCode>, Vec<Cost>) {
    let create = |kernel: &Kernel, variant| Some(Box::new(KernelCode::new(kernel, target, variant)));
    let mut kernels =
        Vec::from_iter(plan.kernels.iter().map(|it| KernelCode::new(it, target, Variant::Plain)));
    let mut costs = Vec::from_iter(plan.passes.iter().map(|pass| Cost::of(pass, &plan.kernels)));
    let slice = |kernel| plan.carries_grids.then(|| BitSliced::of(kernel))?;
    let circuits = Vec::from_iter(plan.kernels.iter().map(slice));
    for (pass, cost) in plan.passes.iter().zip(&mut costs) {
        // No pass overwrites an output in place. Arm's cores detect writes of whole cache lines by themselves.
        let can_stream = |&field: &usize| {
            matches!(target.path, CodePath::Avx512 | CodePath::Avx2)
                && pass.results.iter().any(|&(it, slot)| it == field && plan.is_output_slot(program, slot))
        };
        for stage in pass.stages.iter().filter(|stage| stage.outputs.iter().all(can_stream)) {
            for index in stage.interior.iter().map(|&(index, _)| index).chain([stage.kernel]) {
                kernels[index].streaming = create(&plan.kernels[index], Variant::Streaming);
            }
        }
        let stages = pass.stages.iter().map(|stage| Some((stage, circuits[stage.kernel].as_ref()?)));
        let profitable = stages.collect::<Option<Vec<_>>>().filter(|stages| cost.try_bit_slicing(stages));
        for (stage, BitSliced { kernel, planes }) in profitable.into_iter().flatten() {
            kernels[stage.kernel].bit_sliced = create(kernel, Variant::Plain);
            kernels[stage.kernel].planes = Some(planes.clone());
        }
    }
    let can_transpose = target.path == CodePath::Avx2 && options.sliding_window == 0;
    let should_transpose = can_transpose && Cost::may_gain_from_transposing(&costs);
    let portable = CodeTarget { path: CodePath::Portable, ..target };
    for (code, kernel) in kernels.iter_mut().zip(&plan.kernels) {
        if should_transpose {
            code.transposed = create(kernel, Variant::Transposed);
        }
        if !kernel.tables.is_empty() {
            code.interpreted = Some(Box::new(KernelCode::new(kernel, portable, Variant::Plain)));
        }
    }
    (kernels, costs)
}
