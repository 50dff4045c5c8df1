//! `//` and `%` on integers.

use halogrid_core::Type;

use super::conversion::{cast, truncate_to_u32};
use crate::graph::Value;
use crate::{Binary, Bounds, Fusion, Unary};

/// Below this, the `f32` quotient of two integers is never rounded across an integer.
const EXACT_IN_F32: i64 = (1 << 24) - 1;

fn as_power_of_two(value: Value) -> Option<u32> {
    value.as_constant().map(|value| value as u32).filter(|value| value.is_power_of_two())
}

/// Divides the `u32` `a` by the positive integral `f64` `divisor`, with a 33-bit reciprocal (Granlund and Montgomery, 1994).
fn divide_by_multiplying<'g>(a: Value<'g>, divisor: Value<'g>) -> Value<'g> {
    let exponent = divisor.fma(2, -1).top_bits() >> divisor.fraction_bits();
    let power = divisor.with_top_bits(exponent << divisor.fraction_bits());
    let excess = (power - divisor) * 2f64.powi(32);
    let nearest = (excess / divisor).round();
    let factor = nearest.fused(Fusion::Sub, divisor, excess).gt(0).select(nearest, nearest + 1);
    let (high, shift) =
        (a.binary(Binary::MulHigh, truncate_to_u32(factor)), cast(exponent - 1023, Type::U32));
    (high + ((a - high) >> shift.min(1))) >> (shift - shift.min(1))
}

pub(crate) fn floor_div<'g>(a: Value<'g>, b: Value<'g>) -> Value<'g> {
    // Dividing by -1 can overflow, which traps on some hardware.
    let is_minus_one = if b.ty() == Type::I32 { b.eq(-1) } else { b.constant(Type::Bool, 0.0) };
    let divisor = (b.eq(0) | is_minus_one).select(1, b);
    let per_cell = !(a.node().is_scalar() && b.node().is_scalar());
    let fits_f32 = a.node().bounds.within(Bounds(-EXACT_IN_F32, EXACT_IN_F32));
    let quotient = if !(a.get_options().divide_as_floats && per_cell) || as_power_of_two(divisor).is_some() {
        a / divisor
    } else if !fits_f32 && b.node().is_scalar() && b.node().bounds.0 >= 0 {
        // A negative number's quotient is the complement of its complement's.
        let sign = if a.ty() == Type::I32 { a >> 31 } else { a.constant_like(0) };
        cast(divide_by_multiplying(cast(a ^ sign, Type::U32), cast(divisor, Type::F64)), a.ty()) ^ sign
    } else {
        let float_type = if fits_f32 { Type::F32 } else { Type::F64 };
        let floor = (cast(a, float_type) / cast(divisor, float_type)).floor();
        if a.ty() == Type::U32 { truncate_to_u32(floor) } else { floor.unary(Unary::Convert, Type::I32) }
    };
    b.eq(0).select(0, is_minus_one.select(-a, quotient))
}

pub(super) fn remainder<'g>(a: Value<'g>, b: Value<'g>) -> Value<'g> {
    if let Some(modulus) = as_power_of_two(b) {
        return a & (modulus - 1);
    }
    let (remainder, Bounds(low, high)) = (a - b * floor_div(a, b), b.node().bounds);
    if low > 0 { remainder.assume(Bounds(0, high - 1)) } else { b.eq(0).select(0, remainder) }
}
