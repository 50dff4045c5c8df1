//! Keeps the sign of zero in `min`, `max` and selections.
//!
//! NVIDIA's compiler turns `a < 0 ? a : 0` into its minimum instruction, which orders -0 below +0 and so returns -0
//! where the selection returns +0. A zero that can be selected is therefore hidden from the compiler, unless that
//! instruction provably gives the same result.

use halogrid_core::Scalar;

use crate::plan::{Kernel, Operation};
use crate::{Binary, Primitive};

/// Returns the value of instruction `index` of `kernel` if it is a float constant of 0 or -0.
pub(super) fn get_float_zero(kernel: &Kernel, index: usize) -> Option<Scalar> {
    let instruction = kernel.instructions[index];
    let Operation::Primitive(Primitive::Const(bits)) = instruction.operation else { return None };
    Some(Scalar::from_bits(instruction.ty, bits))
        .filter(|value| instruction.ty.is_float() && value.to_f64() == 0.0)
}

/// Determines for each instruction of `kernel` whether the zeros among its operands must be hidden.
pub(super) fn find_sign_sensitive(kernel: &Kernel) -> Vec<bool> {
    let get_primitive = |index: usize| match kernel.instructions[index].operation {
        Operation::Primitive(primitive) => Some(primitive),
        _ => None,
    };
    // `max(a, +0)` is never -0, by either definition.
    let is_positive_zero = |index| get_float_zero(kernel, index).is_some_and(|zero| zero.bits() == 0);
    let is_positive_part = |index| matches!(get_primitive(index), Some(Primitive::Binary(Binary::Max, _, b)) if is_positive_zero(b));
    // Adding such a value gives the same sum for both zeros.
    let mut sensitive_use_counts = kernel.uses();
    for index in 0..kernel.instructions.len() {
        if let Some(Primitive::Binary(Binary::Add, a, b)) = get_primitive(index) {
            for (operand, other) in [(a, b), (b, a)] {
                let count = &mut sensitive_use_counts[operand];
                *count = count.saturating_sub(is_positive_part(other).into());
            }
        }
    }
    let is_sensitive = |(index, use_count): (usize, u32)| {
        let selects = matches!(
            get_primitive(index),
            Some(Primitive::Select(..) | Primitive::Binary(Binary::Min | Binary::Max, ..))
        );
        selects && use_count > 0 && !is_positive_part(index)
    };
    sensitive_use_counts.into_iter().enumerate().map(is_sensitive).collect()
}
