//! The helper functions for [`Binary::ReduceAngle`](crate::Binary::ReduceAngle): the algorithm of `crate::angle` in
//! 32-bit words. They use no array, which would put a kernel's stack in local memory.

use halogrid_core::{Scalar, Type};

use super::ir::{Builder, Expr, Intrinsic, SIGN_BIT, call_helper, u32x4};
use super::library::funnel_shift_left;
use super::target::Dialect;
use crate::AngleReduction::{self, Quadrant};
use crate::angle::{FIRST_BIT_EXPONENT, RADIANS_PER_TURN, TURNS_PER_RADIAN};

/// Tests whether an angle with this `magnitude` needs the cold reduction.
pub(super) fn is_large_angle(magnitude: &Expr) -> Expr {
    match magnitude.scalar_type() {
        Type::F32 => magnitude.gt(AngleReduction::F32_THRESHOLD),
        _ => magnitude.gt(Scalar::F64(AngleReduction::F64_THRESHOLD)),
    }
}

/// Reduces `angle` if it is large and finite, and returns `estimate` otherwise, for one comparison and a branch.
pub(super) fn reduce_angle(builder: &Builder, kind: AngleReduction, estimate: &Expr, angle: &Expr) -> Expr {
    let (ty, magnitude, reduction) = (angle.scalar_type(), angle.apply(Intrinsic::Abs), kind as u32);
    let exponent_mask = if ty == Type::F32 { 0x7F80_0000 } else { 0x7FF0_0000 };
    let reduce = if builder.dialect == Dialect::Wgsl { reduce_approximately } else { reduce_exactly };
    call_helper!(builder, &format!("reduce_angle_{ty}"), |estimate, angle, magnitude, reduction| {
        let result = builder.variable("result", estimate);
        builder.if_then(is_large_angle(magnitude), || {
            let top = &builder.define("top", angle.top_word());
            // The words of the angle as an `f64`.
            let widened = (top & SIGN_BIT) | (((top & !SIGN_BIT) >> 3) + ((1023 - 127) << 20));
            let (low, high) = if ty == Type::F32 { (top << 29, &widened) } else { (angle.word(0), top) };
            let reduced =
                call_helper!(builder, &format!("reduce_large_{ty}"), cold, |low, high, reduction| {
                    reduce(builder, ty, [low, high, reduction])
                });
            builder.if_then((top & exponent_mask).ne(exponent_mask), || builder.assign(&result, reduced));
        });
        result
    })
}

fn multiply_high(builder: &Builder, a: &Expr, b: impl Into<Expr>) -> Expr {
    call_helper!(builder, "multiply_high", |a, b| {
        let ([a_low, a_high], [b_low, b_high]) = (&[a & 0xFFFF, a >> 16], &[b & 0xFFFF, b >> 16]);
        let first = &builder.define("first", a_high * b_low + ((a_low * b_low) >> 16));
        let second = builder.define("second", a_low * b_high + (first & 0xFFFF));
        a_high * b_high + (first >> 16) + (second >> 16)
    })
}

/// Computes `(sum >> 32) + (high, low) * factor` in 128 bits.
fn shift_and_add_product(builder: &Builder, sum: &Expr, low: &Expr, high: &Expr, factor: Expr) -> Expr {
    call_helper!(builder, "shift_and_add_product", |sum, low, high, factor| {
        let [_, y, z, w] = sum.components();
        let low_product = u32x4(low * factor, multiply_high(builder, low, factor), 0, 0);
        let partial = builder.define("partial", builder.add_u128(u32x4(y, z, w, 0), low_product));
        builder.add_u128(partial, u32x4(0, high * factor, multiply_high(builder, high, factor), 0))
    })
}

/// Selects the one of `words` that has this `index`, by a tree of its bits.
fn select_word(words: &[u32], index: &Expr) -> Expr {
    let [_, _, ..] = words else { return words[0].into() };
    let index_bit = words.len().next_power_of_two() / 2;
    let (clear, set) = words.split_at(index_bit);
    (index & index_bit).ne(0).select(select_word(set, index), select_word(clear, index))
}

/// Reads the 32 bits of [`TURNS_PER_RADIAN`] from `first_bit` on, within the range that angles of type `ty` need.
fn read_turn_bits(builder: &Builder, ty: Type, first_bit: impl Into<Expr>) -> Expr {
    let max_exponent = 1022 + if ty == Type::F32 { f32::MAX_EXP } else { f64::MAX_EXP } as u32;
    let word_count = (max_exponent - FIRST_BIT_EXPONENT) as usize / 32 + 7;
    let words = TURNS_PER_RADIAN.iter().flat_map(|&word| [(word >> 32) as u32, word as u32]).take(word_count);
    let words = Vec::from_iter(words);
    let get_word = |index: Expr| {
        call_helper!(builder, &format!("get_turn_word_{ty}"), |index| select_word(&words, index))
    };
    call_helper!(builder, &format!("read_turn_bits_{ty}"), |first_bit| {
        let index = builder.define("index", (first_bit >> 5).to_i32());
        (get_word(index.clone()) << (first_bit & 31)) | ((get_word(index + 1) >> 1) >> (!first_bit & 31))
    })
}

/// Splits `turn_bits`, the top word of a fraction of a turn. Returns the number of periods, the top word of the signed
/// remainder, and the sign bit that an odd half turn gives a sine.
fn split_periods(builder: &Builder, turn_bits: Expr, reduction: &Expr) -> [Expr; 3] {
    let [_, cosine, remainder, _] = AngleReduction::ALL.map(|reduction| reduction as u32);
    let top = &builder.define("top", turn_bits + (reduction.eq(cosine).to_u32() << 30));
    let period_bits = &builder.define("period_bits", reduction.ge(remainder).to_u32() + 1);
    let rounded = top + (Expr::from(SIGN_BIT) >> period_bits);
    let period_count = builder.define("period_count", rounded >> (32 - period_bits));
    let remainder_top =
        builder.define("remainder_top", ((top << period_bits).to_i32() >> period_bits).to_u32());
    let negation_bit = builder.define("negation_bit", period_bits.eq(1).select(&period_count << 31, 0));
    [period_count, remainder_top, negation_bit]
}

/// Reduces as [`reduce_exactly`] does, but keeps 32 bits of a turn: an absolute error of 1e-8, far within the `relaxed`
/// tier. Shader compilers inline every call, and the exact reduction has loops and several times the operations.
fn reduce_approximately(builder: &Builder, ty: Type, [low, high, reduction]: [&Expr; 3]) -> Expr {
    // The significand of an `f32` is one word, so it is scaled by 2^-29 and one of the products is 0.
    let (lower, upper, bit_offset) = match ty {
        Type::F32 => ((low >> 29) | ((high & 0xF_FFFF) << 3) | 0x80_0000, 0u32.into(), 29),
        _ => (low.clone(), (high & 0xF_FFFF) | 0x10_0000, 0),
    };
    let first_bit = &builder.define("first_bit", ((high >> 20) & 0x7FF) - (FIRST_BIT_EXPONENT - bit_offset));
    let (lower, upper) = (&builder.define("lower", lower), &builder.define("upper", upper));
    let [first, middle, last] =
        &[0, 32, 64].map(|bit| builder.define("word", read_turn_bits(builder, ty, first_bit + bit)));
    let magnitude = lower * first + multiply_high(builder, lower, middle) + upper * middle;
    let magnitude = &builder.define("magnitude", magnitude + multiply_high(builder, upper, last));
    let turn_bits = high.ge(SIGN_BIT).select(!magnitude, magnitude);
    let [period_count, remainder_top, negation_bit] = split_periods(builder, turn_bits, reduction);
    let radians_per_unit = Scalar::from_f64(ty, std::f64::consts::TAU / 2f64.powi(32));
    let radians = &builder.define("remainder", (remainder_top | 1).to_i32().cast(ty) * radians_per_unit);
    reduction.eq(Quadrant as u32).select(period_count.cast(ty), negation_bit.ne(0).select(-radians, radians))
}

/// Reduces the finite `f64` that has the words `low` and `high` to a result of type `ty`.
fn reduce_exactly(builder: &Builder, ty: Type, [low, high, reduction]: [&Expr; 3]) -> Expr {
    let first_bit = &builder.define("first_bit", ((high >> 20) & 0x7FF) - FIRST_BIT_EXPONENT);
    let product = &builder.variable("product", u32x4(0, 0, 0, 0));
    let turns = &builder.variable("turns", product);
    let [x, y, z, w] = &turns.components();
    let significand_high = (high & 0xF_FFFF) | 0x10_0000;
    let has_next_word = |end_bit: &Expr| end_bit.gt(first_bit);
    builder.for_loop(("end_bit", first_bit + 192, -32), has_next_word, |end_bit| {
        let factor = read_turn_bits(builder, ty, end_bit - 32);
        builder.assign(product, shift_and_add_product(builder, product, low, &significand_high, factor));
        builder.assign(turns, u32x4(y, z, w, product.word(0)));
    });
    builder.assign(turns, builder.negate_u128_if(turns, high >> 31));
    let [period_count, remainder_top, negation_bit] = &split_periods(builder, w.clone(), reduction);
    let sign_bit = builder.define("sign_bit", (remainder_top & SIGN_BIT) ^ negation_bit);
    builder.assign(turns, builder.negate_u128_if(u32x4(x, y, z, remainder_top), remainder_top >> 31));
    let zeros = &builder.variable("leading_zeros", 0u32);
    let skip_zero_word = |_: &Expr| {
        builder.assign(turns, u32x4(0, x, y, z));
        builder.assign(zeros, zeros + 32);
    };
    builder.for_loop(("index", 0, 1), |index| index.lt(2).and(w.eq(0)), skip_zero_word);
    let shift = &builder.define("shift", w.apply(Intrinsic::CountLeadingZeros));
    builder.assign(zeros, zeros + shift);
    let normal_high = &builder.define("normal_high", funnel_shift_left(w, z, shift));
    let normal_low = &builder.define("normal_low", funnel_shift_left(z, y, shift));
    let mut radians = u32x4(0, 0, 0, 0);
    for word in [RADIANS_PER_TURN as u32, (RADIANS_PER_TURN >> 32) as u32] {
        let sum = shift_and_add_product(builder, &radians, normal_low, normal_high, word.into());
        radians = builder.define("fixed_point", sum);
    }
    let (bias, fraction_bits) = if ty == Type::F32 { (127, 23) } else { (1023, 20) };
    let scale = Expr::from_top_word(ty, sign_bit | (((bias - 29) - zeros) << fraction_bits));
    let mut magnitude = radians.word(2).cast(ty);
    if ty == Type::F64 {
        magnitude = magnitude + radians.word(1).cast(ty) * Scalar::F64(2f64.powi(-32));
    }
    reduction.eq(Quadrant as u32).select(period_count.cast(ty), magnitude * scale)
}
