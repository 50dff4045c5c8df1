//! Helper functions that kernels call. Each method builds a call, and the first one also defines the function.

use halogrid_core::Type;

use super::ir::{Builder, Expr, Intrinsic, SIGN_BIT, call_helper, u32x4};
use super::target::Dialect;

/// Returns the high word of `(high, low) << shift`, for a `shift` of 0 to 31.
pub(super) fn funnel_shift_left(high: &Expr, low: &Expr, shift: &Expr) -> Expr {
    (high << shift) | ((low >> 1) >> (31 - shift))
}

impl Builder {
    /// Clamps `index` to `0..size`.
    pub(super) fn clamp_index(&self, index: impl Into<Expr>, size: impl Into<Expr>) -> Expr {
        call_helper!(self, "clamp_index", |index, size| index.min(size - 1).max(0))
    }

    /// Wraps `index` into `0..size`.
    pub(super) fn wrap_index(&self, index: Expr, size: &Expr) -> Expr {
        call_helper!(self, "wrap_index", |index, size| {
            self.return_if(index.ge(0).and(index.lt(size)), Some(index.clone()));
            index - size * self.divide(index, size)
        })
    }

    /// Divides `a` by `b`. An integer quotient rounds down.
    pub(super) fn divide(&self, a: &Expr, b: &Expr) -> Expr {
        let ty = a.scalar_type();
        let is_approximate = (self.dialect, ty) == (Dialect::Wgsl, Type::F32);
        if ty.is_float() && !is_approximate && !self.dialect.may_run_on_nvidia() {
            return a / b;
        }
        call_helper!(self, &format!("divide_{ty}"), |a, b| match ty {
            // Cells whose results are unused can hold any divisor, and some CPUs trap on 0 and -1.
            Type::U32 => a / b.max(1),
            Type::I32 => {
                let divisor = &self.define("divisor", b.eq(0).or(b.eq(-1)).select(1, b));
                let quotient = &self.define("quotient", a / divisor);
                quotient - (quotient * divisor).ne(a).and((a ^ divisor).lt(0)).to_i32()
            }
            // WGSL allows an error of 2.5 ulp, which would make `14 // 7` 1 and `14 % 7` 7.
            _ if is_approximate => {
                let quotient = &self.define("quotient", a / b);
                let nearest = &self.define("nearest", quotient.apply(Intrinsic::Round));
                (nearest * b).eq(a).select(nearest, quotient)
            }
            // NVIDIA's division calls a long routine for a dividend of 0, which fields at rest are full of. The
            // quotient of this small number is finite unless the divisor is 0 or NaN, so the product is exact.
            _ => {
                let small = Expr::from_top_word(ty, if ty == Type::F32 { 0x3080_0000 } else { 0x3C30_0000 });
                let is_zero = self.define("is_zero", a.eq(0));
                let quotient = &self.define("quotient", is_zero.select(small, a) / b);
                is_zero.select(a * quotient, quotient)
            }
        })
    }

    /// Rounds the float `value` to the nearest integer, with ties to even.
    pub(super) fn round(&self, value: &Expr) -> Expr {
        if (self.dialect, value.scalar_type()) != (Dialect::Wgsl, Type::F64) {
            return value.apply(Intrinsic::Round);
        }
        // Without AVX-512, Mesa's lavapipe rounds an `f64` that is near a half towards zero.
        call_helper!(self, "round_f64", |value| {
            let below = &self.define("below", value.apply(Intrinsic::Abs).apply(Intrinsic::Floor));
            let twice_fraction = self.define("twice_fraction", (value.apply(Intrinsic::Abs) - below) * 2);
            let is_odd = self.define("is_odd", ((below / 2).apply(Intrinsic::Floor) * 2).ne(below));
            let rounds_up = twice_fraction.gt(1).or(twice_fraction.eq(1).and(is_odd));
            let magnitude = self.define("magnitude", rounds_up.select(below + 1, below));
            Expr::from_words(Type::F64, &[magnitude.word(0), magnitude.word(1) | (value.word(1) & SIGN_BIT)])
        })
    }

    /// Tests the bits of `value`, which works even with a compiler that assumes there are no NaNs.
    pub(super) fn is_nan(&self, value: &Expr) -> Expr {
        call_helper!(self, &format!("is_nan_{}", value.scalar_type()), |value| match value.scalar_type() {
            Type::F32 => (value.word(0) & !SIGN_BIT).gt(0x7F80_0000),
            _ => ((value.word(1) & !SIGN_BIT) | value.word(0).ne(0).to_u32()).gt(0x7FF0_0000),
        })
    }

    /// Returns the bits of the `f16` that is nearest to the `f32` `value`.
    pub(super) fn to_half_bits(&self, value: &Expr) -> Expr {
        if self.dialect != Dialect::Wgsl {
            return Expr::intrinsic(Intrinsic::F32ToHalfBits, Type::U32, &[value]);
        }
        // WGSL's own conversion may round in either direction.
        call_helper!(self, "to_half_bits", |value| {
            let bits = &self.define("bits", value.word(0));
            let (significand, exponent) =
                (((bits & 0x7F_FFFF) | 0x80_0000) << 7, ((bits >> 23) & 0xFF).to_i32() - 112);
            let magnitude = self.define("magnitude", self.narrow_float(significand, exponent, 10, 0x7C00));
            ((bits >> 16) & 0x8000) | self.is_nan(value).select(0x7E00, magnitude)
        })
    }

    /// Rounds `significand`, whose bit 30 is set, to a float with `fraction_bits` and the biased `exponent`, and
    /// returns its bits. `infinity` is the result of an overflow.
    pub(super) fn narrow_float(
        &self,
        significand: Expr,
        exponent: Expr,
        fraction_bits: u32,
        infinity: u32,
    ) -> Expr {
        call_helper!(self, "narrow_float", |significand, exponent, fraction_bits, infinity| {
            let subnormal_shift = (1 - exponent).max(0).to_u32();
            let shift = &self.define("shift", 30 - fraction_bits + subnormal_shift);
            self.return_if(shift.gt(31), Some(0u32.into()));
            self.return_if(exponent.ge((infinity >> fraction_bits).to_i32()), Some(infinity.clone()));
            let truncated = &self.define("truncated", significand >> shift);
            let remainder = self.define("remainder_bits", significand << (32 - shift));
            let rounds_up = (remainder | (truncated & 1)).gt(SIGN_BIT);
            ((exponent - 1).max(0).to_u32() << fraction_bits) + truncated + rounds_up.to_u32()
        })
    }

    /// Adds the 128-bit integers `a` and `b`, each a vector with the lowest word first.
    pub(super) fn add_u128(&self, a: impl Into<Expr>, b: Expr) -> Expr {
        call_helper!(self, "add_u128", |a, b| {
            let mut sums = vec![self.define("sum", a.word(0) + b.word(0))];
            let mut carry = self.define("carry", sums[0].lt(a.word(0)));
            for index in 1..3 {
                let sum = sums.push_mut(self.define("sum", a.word(index) + b.word(index) + carry.to_u32()));
                carry = self.define("carry", carry.select(sum.le(a.word(index)), sum.lt(a.word(index))));
            }
            u32x4(&sums[0], &sums[1], &sums[2], a.word(3) + b.word(3) + carry.to_u32())
        })
    }

    /// Negates the 128-bit integer `value` if `negative` is 1, and returns it unchanged if that is 0.
    pub(super) fn negate_u128_if(&self, value: impl Into<Expr>, negative: impl Into<Expr>) -> Expr {
        call_helper!(self, "negate_u128_if", |value, negative| {
            let mask = self.define("mask", 0 - negative);
            let flipped = Expr::pack_words(&value.components().map(|word| word ^ &mask));
            self.add_u128(flipped, u32x4(negative, 0, 0, 0))
        })
    }

    /// Shifts the 64-bit integer `(high, low)` left by `shift`, which is 0 to 31, into a 128-bit one.
    pub(super) fn shift_into_u128(&self, low: &Expr, high: &Expr, shift: Expr) -> Expr {
        call_helper!(self, "shift_into_u128", |low, high, shift| {
            u32x4(low << shift, funnel_shift_left(high, low, shift), (high >> 1) >> (31 - shift), 0)
        })
    }
}
