//! Casts, and the conversion that an assignment makes. The primitives convert only signed integers
//! that are in range, which every vector unit can do.

use halogrid_core::{ElementType, Type};

use crate::graph::Value;
use crate::{Bounds, Unary};

const TWO_TO_31: f64 = 2_147_483_648.0;

/// Converts `value` to the type `to`, as Rust's `as` does.
pub(crate) fn cast(value: Value, to: Type) -> Value {
    match (value.ty(), to) {
        (Type::Bool, _) => value.select(1, value.constant(to, 0.0)),
        (Type::I32 | Type::U32, Type::I32 | Type::U32) => value.unary(Unary::Reinterpret, to),
        (Type::U32, _) if value.node().bounds.1 <= i32::MAX.into() => cast(cast(value, Type::I32), to),
        // Both halves are exact, so their sum is rounded once.
        (Type::U32, _) => cast(value >> 16, to).fma(65536, cast(value & 0xFFFF, to)),
        (_, Type::I32) => {
            let in_range = value.is_nan().select(0, value.max(-TWO_TO_31)).unary(Unary::Convert, Type::I32);
            value.ge(TWO_TO_31).select(i32::MAX, in_range)
        }
        (_, Type::U32) => value.ge(2.0 * TWO_TO_31).select(u32::MAX, truncate_to_u32(value.max(0))),
        _ => value.unary(Unary::Convert, to),
    }
}

/// Truncates the float `value`, which must fit in a `u32`.
pub(super) fn truncate_to_u32(value: Value) -> Value {
    let large = value.ge(TWO_TO_31);
    let low = cast(large.select(value - TWO_TO_31, value).unary(Unary::Convert, Type::I32), Type::U32);
    large.select(low ^ TWO_TO_31, low)
}

/// Returns what a cell of `element` reads as after `value` is assigned to it.
pub(crate) fn convert_for_store(value: Value, element: ElementType) -> Value {
    let (from, to) = (value.ty(), element.read_as());
    match element.range() {
        None if element != ElementType::F16 => cast(value, to),
        None if from == Type::F64 => round_to_odd(value).unary(Unary::RoundToHalf, to),
        None => cast(value, to).unary(Unary::RoundToHalf, to),
        Some(_) if from.is_float() && element.bytes() == 4 => cast(value.round(), to),
        Some((low, high)) if from.is_float() => {
            let number = if low == 0 { value } else { value.is_nan().select(0, value) };
            let clamped = number.max(low as f64).min(high as f64);
            clamped.round().unary(Unary::Convert, to).assume(Bounds(low, high))
        }
        Some((low, high)) => {
            let Bounds(min, max) = Bounds::of(from.element());
            cast(value.max(low.max(min) as f64).min(high.min(max) as f64), to)
        }
    }
}

/// Rounds the `f64` `value` to the neighbouring `f32` whose last bit is set, unless it is exact. Rounding that to `f16`
/// equals rounding once.
fn round_to_odd(value: Value) -> Value {
    let nearest = cast(value, Type::F32);
    let (widened, bits) = (cast(nearest, Type::F64), nearest.top_bits());
    let odd = (widened.abs().gt(value.abs()).select(bits - 1, bits) | 1).unary(Unary::FromTopBits, Type::F32);
    (widened.lt(value) | widened.gt(value)).select(odd, nearest)
}
