//! Sums with no rounding until the end, in 32-bit digits that span the whole range of the type.
//!
//! A thread adds terms of similar magnitude in a window of four digits, and flushes that into its group's digits when a
//! term lies outside it.

use std::rc::Rc;

use halogrid_core::Type;

use super::accumulator::{DeviceAccumulator, EXPONENT_BIAS, count_digits, get_min_exponent};
use crate::gpu::interface::Buffer;
use crate::gpu::ir::{AddressSpace, Array, ElementKind, Expr, Intrinsic, u32x4};
use crate::gpu::kernel_builder::KernelBuilder;

/// The high word of an infinite `f64`.
const INFINITY_HIGH: u32 = 0x7FF0_0000;

/// One thread's part of a sum.
pub struct Sum<'a> {
    builder: &'a KernelBuilder<'a>,
    ty: Type,
    /// The array that the window is flushed into, and the offset in it of the digits.
    digits: (Rc<Array>, Expr),
    /// A signed 128-bit integer.
    pub window: Expr,
    /// The index of the window's lowest digit.
    pub window_start: Expr,
}

/// Adds `cells` to each other with rounding.
pub fn add_rounded(builder: &KernelBuilder, cells: &[Expr]) -> Expr {
    builder.define("term", cells[1..].iter().fold(cells[0].clone(), |sum, cell| sum + cell))
}

impl<'a> Sum<'a> {
    /// Declares the variables of a sum of type `ty`, with the initial values `window` and `window_start`.
    pub fn declare(
        builder: &'a KernelBuilder,
        ty: Type,
        digits: (Rc<Array>, Expr),
        window: Expr,
        window_start: Expr,
    ) -> Self {
        let window = builder.variable("window", window);
        Self { builder, ty, digits, window, window_start: builder.variable("window_start", window_start) }
    }

    /// Moves this thread's window into its digits.
    pub fn flush(&self) {
        let Self { builder, window, digits: (digits, offset), .. } = self;
        let [x, y, z, w] = &window.components();
        let negative = builder.define("negative", w >> 31);
        builder.assign(window, builder.negate_u128_if(window, &negative));
        let first = negative.to_i32() * count_digits(self.ty) + offset + &self.window_start;
        let flush_digit = |index: &Expr| {
            let previous = &builder.define("previous", digits.at(index).atomic(Intrinsic::AtomicAdd, x));
            let carry = builder.define("carry", u32x4((previous + x).lt(previous).to_u32(), 0, 0, 0));
            builder.assign(window, builder.add_u128(u32x4(y, z, w, 0), carry));
        };
        builder.for_loop(("index", first, 1), |_| (x | y | z | w).ne(0), flush_digit);
    }

    /// Adds `cells` to each other with rounding, and their sum to the window exactly.
    pub fn accumulate(&self, cells: &[Expr]) {
        let Self { builder, window, window_start, digits: (digits, offset), .. } = self;
        let term = &add_rounded(builder, cells);
        let (ty, top) = (self.ty, &builder.define("top_word", term.top_word()));
        if ty.is_integer() {
            let sign = &if ty == Type::I32 { (term >> 31).to_u32() } else { 0u32.into() };
            return builder.assign(window, builder.add_u128(window, u32x4(top, sign, sign, sign)));
        }
        let (fraction_bits, max_exponent) = if ty == Type::F64 { (20, 0x7FF) } else { (23, 0xFF) };
        let exponent = &builder.define("exponent", (top >> fraction_bits) & max_exponent);
        let implicit_bit = exponent.ne(0).to_u32() << fraction_bits;
        let leading = builder.define("leading_bits", (top & ((1 << fraction_bits) - 1)) | implicit_bit);
        let [low, high] = &if ty == Type::F64 { [term.word(0), leading] } else { [leading, 0u32.into()] };
        let flag_infinity = |sign: &Expr| {
            builder.atomic_max(&digits.at((sign >> 31).to_i32() + (offset + 2 * count_digits(ty))), 1)
        };
        let add_non_finite = || {
            flag_infinity(top);
            builder.if_then(builder.is_nan(term), || flag_infinity(&!top));
        };
        let add_finite = || {
            let position = &builder.define("position", exponent.max(1) + EXPONENT_BIAS);
            builder.if_then((position >> 5).to_i32().ne(window_start), || {
                self.flush();
                builder.assign(window_start, (position >> 5).to_i32());
            });
            let signed = builder.negate_u128_if(builder.shift_into_u128(low, high, position & 31), top >> 31);
            builder.assign(window, builder.add_u128(window, signed));
        };
        builder.if_else(exponent.eq(max_exponent), add_non_finite, || {
            builder.if_then((low | high).ne(0), add_finite)
        });
    }

    /// Adds the group's digits, which must be in shared memory, to the device's `accumulator`.
    pub fn commit(&self, accumulator: DeviceAccumulator) {
        let Self { builder, digits: (digits, offset), .. } = self;
        let global = builder.bind(Buffer::Reductions, true);
        builder.for_each_in_group("i", accumulator.word_count(), |i| {
            let carry = &builder.variable("carry", digits.at(i + offset));
            builder.if_then(i.ge(2 * count_digits(accumulator.ty)).and(carry.ne(0)), || {
                builder.atomic_max(&global.at(i + accumulator.start), carry);
                builder.assign(carry, 0);
            });
            let propagate_carry = |index: &Expr| {
                let previous =
                    &builder.define("previous", global.at(index).atomic(Intrinsic::AtomicAdd, carry));
                builder.assign(carry, (previous + carry).lt(previous).to_u32());
            };
            builder.for_loop(("index", i + accumulator.start, 1), |_| carry.ne(0), propagate_carry);
        });
    }
}

/// Rounds and resets the sums in `accumulators`, which have one type, in one loop. Returns for each the words of the
/// nearest `f64`, or for cells of `f32`, of the nearest `f32` to that. It uses only integers, as the device may have
/// no `f64`.
pub fn finish_sums(builder: &KernelBuilder, accumulators: &[DeviceAccumulator]) -> Vec<Vec<Expr>> {
    let Some(first @ &DeviceAccumulator { ty, .. }) = accumulators.first() else { return Vec::new() };
    let (global, count) = (builder.bind(Buffer::Reductions, true), count_digits(ty));
    let declare = |name, length| {
        builder.declare_array(&format!("{name}_{ty}"), AddressSpace::Private(length), ElementKind::Word)
    };
    // Three digits of zeros below the sum, and two above it, let any 32 bits near it be read.
    let (results, digits) = (declare("sums", 2 * accumulators.len()), declare("digits", count + 5));
    // Until its iteration, the first word of a result holds the start of its accumulator.
    for (index, accumulator) in accumulators.iter().enumerate() {
        builder.assign(&results.at(2 * index), accumulator.start);
    }
    builder.for_range("sum", 0, accumulators.len(), |sum| {
        let start = &builder.define("start", results.at(sum * 2).to_i32());
        let [low, high, negative] = &["low", "high", "negative"].map(|name| builder.variable(name, 0u32));
        builder.for_range("i", 0, count + 5, |i| builder.assign(&digits.at(i), 0));
        builder.for_range("i", 0, count, |i| {
            let added = &builder.define("added", global.at(start + i));
            let subtracted = &builder.define("subtracted", global.at(start + count + i));
            builder.assign(&digits.at(i + 3), added - subtracted - negative);
            let borrows = added.lt(subtracted).or(added.eq(subtracted).and(negative.ne(0)));
            builder.assign(negative, borrows.to_u32());
        });
        round_digits(builder, ty, &digits, [negative, low, high]);
        let [plus, minus] =
            &[0, 1].map(|sign| builder.define("has_infinity", global.at(start + (2 * count + sign))));
        builder.if_then((plus | minus).ne(0), || {
            builder.assign(high, ((plus & minus) << 19) | INFINITY_HIGH);
            builder.assign(low, 0);
            builder.assign(negative, minus & !plus);
        });
        builder.for_range("i", 0, first.word_count(), |i| builder.assign(&global.at(start + i), 0));
        if ty == Type::F32 {
            let significand =
                (((high & 0xF_FFFF) | 0x10_0000) << 10) | (low >> 22) | (low << 10).ne(0).to_u32();
            let narrowed = builder.narrow_float(significand, (high >> 20).to_i32() - 896, 23, 0x7F80_0000);
            builder.assign(high, narrowed | ((plus & minus) << 22));
        }
        builder.assign(&results.at(sum * 2), low);
        builder.assign(&results.at(sum * 2 + 1), high | (negative << 31));
    });
    let get_words =
        |sum: usize| (usize::from(ty == Type::F32)..2).map(|word| results.at(2 * sum + word)).collect();
    (0..accumulators.len()).map(get_words).collect()
}

/// Negates the padded `digits` of a sum of type `ty` if `negative` is 1. Unless they are all 0, assigns the words of the
/// nearest `f64` to `low` and `high`.
fn round_digits(builder: &KernelBuilder, ty: Type, digits: &Rc<Array>, [negative, low, high]: [&Expr; 3]) {
    let carry = &builder.variable("carry", negative);
    let [highest, lowest] = &["highest_bit", "lowest_bit"].map(|name| builder.variable(name, 0));
    builder.for_range("i", 3, count_digits(ty) + 3, |i| {
        let digit = &builder.define("digit", (digits.at(i) ^ (0 - negative)) + carry);
        builder.assign(carry, digit.lt(carry).to_u32());
        builder.assign(&digits.at(i), digit);
        let find_top_bit = |word: &Expr| i * 32 + 31 - word.apply(Intrinsic::CountLeadingZeros).to_i32();
        builder.if_then(digit.ne(0), || {
            builder.assign(highest, find_top_bit(digit));
            builder.if_then(lowest.eq(0), || builder.assign(lowest, find_top_bit(&(digit & (0 - digit)))));
        });
    });
    let read_bits = |bit: &Expr| {
        let high_part = (digits.at(bit / 32 + 1) << 1) << (31 - &(bit % 32));
        (digits.at(bit / 32) >> (bit % 32)) | high_part
    };
    // The position of the least subnormal `f64`.
    let min_bit = 3 * 32 - 1074 - get_min_exponent(ty);
    builder.if_then(highest.ne(0), || {
        let last = &builder.define("last_bit", (highest - 52).max(min_bit));
        let truncated = &builder.define("truncated", read_bits(last));
        let remainder = builder.define("remainder_bits", read_bits(&(last - 32)));
        builder.assign(low, truncated + ((remainder >> 31) & (truncated | lowest.lt(last - 1).to_u32())));
        let exponent = (last - min_bit).min(0x7FF).to_u32();
        builder.assign(high, read_bits(&(last + 32)) + low.lt(truncated).to_u32() + (exponent << 20));
        builder.if_then(high.ge(INFINITY_HIGH), || {
            builder.assign(high, INFINITY_HIGH);
            builder.assign(low, 0);
        });
    });
}
