//! Peephole optimisations on a finished kernel: redundant roundings, FMA contraction and dead code.

use halogrid_core::ElementType;

use crate::plan::{Kernel, Operation};
use crate::{Binary, Fusion, Options, Primitive, Unary};

pub(super) fn optimize(mut kernel: Kernel, options: Options) -> Kernel {
    // A store to `f16` rounds by itself.
    for (value, _) in kernel.outputs.iter_mut().filter(|(_, element)| *element == ElementType::F16) {
        if let Operation::Primitive(Primitive::Unary(Unary::RoundToHalf, a)) =
            kernel.instructions[*value].operation
        {
            *value = a;
        }
    }
    if options.contract {
        contract(&mut kernel);
    }
    kernel.without_dead_code()
}

/// Fuses each product of `kernel` that has one use into its sum. Fusing one into several sums gains nothing, and would
/// break the error-free transformations of `maths`.
fn contract(kernel: &mut Kernel) {
    let use_counts = kernel.uses();
    for index in 0..kernel.instructions.len() {
        let get_binary = |value: usize| match kernel.instructions[value].operation {
            Operation::Primitive(Primitive::Binary(op, a, b)) if kernel.instructions[value].ty.is_float() => {
                Some((op, a, b))
            }
            _ => None,
        };
        let Some((op, left, right)) = get_binary(index) else { continue };
        let get_product =
            |value| get_binary(value).filter(|it| it.0 == Binary::Mul && use_counts[value] == 1);
        let fused = match (op, get_product(left), get_product(right)) {
            (Binary::Add, _, Some((_, a, b))) => Primitive::Fma(Fusion::Add, a, b, left),
            (Binary::Add, Some((_, a, b)), _) => Primitive::Fma(Fusion::Add, a, b, right),
            (Binary::Sub, _, Some((_, a, b))) => Primitive::Fma(Fusion::SubFrom, a, b, left),
            (Binary::Sub, Some((_, a, b)), _) => Primitive::Fma(Fusion::Sub, a, b, right),
            _ => continue,
        };
        kernel.instructions[index].operation = Operation::Primitive(fused);
    }
}
