//! Payne-Hanek argument reduction, for angles that are too large for the few digits of π in `maths`.
//!
//! An angle is `significand * 2^exponent`. Whole turns do not matter, so only 192 bits of `1 / 2π`, starting at bit
//! `exponent`, are multiplied by the significand. All of it is integer arithmetic, which `gpu/angle.rs` repeats in
//! 32-bit words with the same result.

/// The binary fraction `2^-64 / 2π`, most significant word first.
pub(crate) const TURNS_PER_RADIAN: [u64; 20] = [
    0x0000000000000000,
    0x28BE60DB9391054A,
    0x7F09D5F47D4D3770,
    0x36D8A5664F10E410,
    0x7F9458EAF7AEF158,
    0x6DC91B8E909374B8,
    0x01924BBA82746487,
    0x3F877AC72C4A69CF,
    0xBA208D7D4BAED121,
    0x3A671C09AD17DF90,
    0x4E64758E60D4CE7D,
    0x272117E2EF7E4A0E,
    0xC7FE25FFF7816603,
    0xFBCBC462D6829B47,
    0xDB4D9FB3C9F2C26D,
    0xD3D18FD9A797FA8B,
    0x5D49EEB1FAF97C5E,
    0xCF41CE7DE294A4BA,
    0x9AFED7EC47E35742,
    0x1580CC11BF1EDAEA,
];
/// The biased exponent of an `f64` whose 192 bits start at the first bit of [`TURNS_PER_RADIAN`].
pub(crate) const FIRST_BIT_EXPONENT: u32 = 1023 + 52 - 64;
/// `2π * 2^61`.
pub(crate) const RADIANS_PER_TURN: u64 = 0xC90F_DAA2_2168_C235;

/// What [`Binary::ReduceAngle`](crate::Binary::ReduceAngle) computes from a large angle.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum AngleReduction {
    /// The angle within π/2 of 0 whose sine is the sine of the large angle.
    Sine,
    /// The angle within π/2 of 0 whose sine is the cosine of the large angle.
    Cosine,
    /// The large angle minus the nearest multiple of π/2.
    Remainder,
    /// The index of that multiple, modulo 4.
    Quadrant,
}

/// `±(magnitude * 2^-32) * 2^exponent`.
struct FixedPoint {
    is_negative: bool,
    magnitude: u64,
    exponent: i32,
}

/// Returns the fractional part of `angle / 2π`, in units of `2^-128`.
fn compute_turn_fraction(angle: f64) -> u128 {
    let significand = u128::from(angle.to_bits() & ((1 << 52) - 1) | 1 << 52);
    let first_bit = ((angle.to_bits() >> 52) as u32 & 0x7FF) - FIRST_BIT_EXPONENT;
    let (first_word, shift) = (first_bit as usize / 64, first_bit % 64);
    let [high, middle, low] = std::array::from_fn(|index| {
        let [word, next] = [0, 1].map(|offset| TURNS_PER_RADIAN[first_word + index + offset]);
        significand * u128::from(word << shift | next.unbounded_shr(64 - shift))
    });
    let turns = (high << 64).wrapping_add(middle).wrapping_add(low >> 64);
    if angle < 0.0 { turns.wrapping_neg() } else { turns }
}

impl AngleReduction {
    /// Every variant, in the order of their discriminants.
    pub const ALL: [Self; 4] = [Self::Sine, Self::Cosine, Self::Remainder, Self::Quadrant];
    /// The largest `f32` magnitude that is not reduced.
    pub const F32_THRESHOLD: f32 = 1e5;
    /// The largest `f64` magnitude that is not reduced.
    pub const F64_THRESHOLD: f64 = 1e9;

    /// Returns the reduction of a finite `angle` beyond [`Self::F32_THRESHOLD`], and otherwise `estimate`.
    #[inline]
    pub fn apply_f32(self, estimate: f32, angle: f32) -> f32 {
        if !(angle.abs() > Self::F32_THRESHOLD && angle.is_finite()) {
            return estimate;
        }
        let FixedPoint { is_negative, magnitude, exponent } = self.reduce(angle.into());
        let scale = f32::from_bits(u32::from(is_negative) << 31 | ((127 + exponent) as u32) << 23);
        (magnitude >> 32) as u32 as f32 * scale
    }

    /// Returns the reduction of a finite `angle` beyond [`Self::F64_THRESHOLD`], and otherwise `estimate`.
    #[inline]
    pub fn apply_f64(self, estimate: f64, angle: f64) -> f64 {
        if !(angle.abs() > Self::F64_THRESHOLD && angle.is_finite()) {
            return estimate;
        }
        let FixedPoint { is_negative, magnitude, exponent } = self.reduce(angle);
        magnitude as f64
            * f64::from_bits(u64::from(is_negative) << 63 | ((1023 - 32 + exponent) as u64) << 52)
    }

    fn reduce(self, angle: f64) -> FixedPoint {
        let turns = compute_turn_fraction(angle).wrapping_add(u128::from(self == Self::Cosine) << 126);
        // The period is a half turn for the sine, which changes sign with each, and otherwise a quarter turn.
        let is_sine = matches!(self, Self::Sine | Self::Cosine);
        let period_bits = if is_sine { 1 } else { 2 };
        let period_count = turns.wrapping_add(1 << (127 - period_bits)) >> (128 - period_bits);
        if self == Self::Quadrant {
            return FixedPoint { is_negative: false, magnitude: (period_count as u64) << 32, exponent: 0 };
        }
        let remainder = (turns << period_bits).cast_signed() >> period_bits;
        // No float is within 2^-62 of a multiple of π/2, so at least 63 bits are significant.
        let leading_zeros = remainder.unsigned_abs().leading_zeros();
        let normalised = (remainder.unsigned_abs() << leading_zeros) >> 64;
        FixedPoint {
            is_negative: (remainder < 0) != (is_sine && period_count == 1),
            magnitude: ((normalised * u128::from(RADIANS_PER_TURN)) >> 64) as u64,
            exponent: -29 - leading_zeros as i32,
        }
    }
}
