//! A sum of floats with no rounding at all, so that the order of its terms cannot matter.

/// 32-bit digits from 2^-1074 to past the sum of 2^60 of the largest `f64`.
const DIGIT_COUNT: usize = 68;
/// A digit has 31 spare bits, so carries can wait for this many additions.
const CARRY_INTERVAL: u32 = 1 << 29;
const INFINITIES: [f64; 2] = [f64::INFINITY, f64::NEG_INFINITY];

/// A sum of floats that is rounded only at the end.
#[derive(Debug, Clone)]
pub struct ExactSum {
    digits: [i64; DIGIT_COUNT],
    addition_count: u32,
    /// The sum of the terms that are infinite or NaN.
    non_finite: f64,
}

impl ExactSum {
    /// The sum of no terms.
    pub const ZERO: Self = Self { digits: [0; DIGIT_COUNT], addition_count: 0, non_finite: 0.0 };

    /// Adds `term`.
    #[inline]
    pub fn add(&mut self, term: f64) {
        if !term.is_finite() {
            self.non_finite += term;
            return;
        }
        let (exponent, fraction) =
            ((term.to_bits() >> 52) as usize & 0x7FF, term.to_bits() & ((1 << 52) - 1));
        let (mantissa, position) =
            if exponent == 0 { (fraction, 0) } else { (fraction | 1 << 52, exponent - 1) };
        self.add_at(mantissa, position, term < 0.0);
    }

    /// Adds or subtracts `mantissa` times 2^(`position` - 1074).
    #[inline]
    pub(crate) fn add_at(&mut self, mantissa: u64, position: usize, negative: bool) {
        let (shifted, sign) = (u128::from(mantissa) << (position % 32), if negative { -1 } else { 1 });
        for (digit, part) in self.digits[position / 32..].iter_mut().zip([0, 32, 64]) {
            *digit += sign * i64::from((shifted >> part) as u32);
        }
        self.addition_count += 1;
        if self.addition_count >= CARRY_INTERVAL {
            self.carry();
        }
    }

    pub(super) fn merge(&mut self, other: &Self) {
        self.digits.iter_mut().zip(other.digits).for_each(|(digit, other)| *digit += other);
        self.non_finite += other.non_finite;
        self.carry();
    }

    /// Encodes it as its digits, then whether it has an infinity of each sign, of which a NaN counts as both. The words
    /// of up to 2^31 sums can be added.
    pub(super) fn to_words(&self) -> Vec<i64> {
        let mut carried = self.clone();
        carried.carry();
        let has = |infinity: f64| i64::from(self.non_finite == infinity || self.non_finite.is_nan());
        carried.digits.into_iter().chain(INFINITIES.map(has)).collect()
    }

    pub(super) fn from_words(words: &[i64]) -> Self {
        let (digits, counts) = words.split_first_chunk().expect("they are a sum's words");
        let non_finite =
            INFINITIES.iter().zip(counts).filter(|&(_, &count)| count > 0).map(|(infinity, _)| infinity);
        Self { digits: *digits, addition_count: 0, non_finite: non_finite.sum() }
    }

    /// Brings every digit but the last, which keeps the sign, between 0 and 2^32.
    fn carry(&mut self) {
        for index in 0..DIGIT_COUNT - 1 {
            self.digits[index + 1] += self.digits[index] >> 32;
            self.digits[index] &= 0xFFFF_FFFF;
        }
        self.addition_count = 0;
    }

    /// Rounds it to the nearest `f64`.
    pub fn rounded(mut self) -> f64 {
        if self.non_finite != 0.0 {
            return self.non_finite;
        }
        self.carry();
        let negative = self.digits[DIGIT_COUNT - 1] < 0;
        if negative {
            self.digits.iter_mut().for_each(|digit| *digit = -*digit);
            self.carry();
        }
        let lowest = self.digits.iter().rposition(|&digit| digit != 0).unwrap_or(0).saturating_sub(2);
        let leading =
            self.digits[lowest..lowest + 3].iter().rev().fold(0, |high, &digit| high << 32 | digit as u128);
        // Whatever lies below only has to break a tie.
        let sticky = u128::from(self.digits[..lowest].iter().any(|&digit| digit != 0));
        let exponent = 32 * lowest as i32 - 1074;
        let magnitude =
            (leading | sticky) as f64 * 2f64.powi(exponent / 2) * 2f64.powi(exponent - exponent / 2);
        if negative { -magnitude } else { magnitude }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sum(terms: &[f64]) -> f64 {
        let mut sum = ExactSum::ZERO;
        terms.iter().for_each(|&term| sum.add(term));
        sum.rounded()
    }

    #[test]
    fn nothing_is_lost_to_cancellation_overflow_or_ties() {
        assert_eq!(sum(&[1e300, 5e-324, -1e300]), 5e-324);
        assert_eq!(sum(&[f64::MAX, f64::MAX, -f64::MAX]), f64::MAX);
        assert_eq!(sum(&[-f64::MAX, -f64::MAX]), f64::NEG_INFINITY);
        assert_eq!(sum(&[1.0, f64::EPSILON / 2.0]), 1.0);
        assert_eq!(sum(&[1.0, f64::EPSILON / 2.0, 1e-200]), 1.0 + f64::EPSILON);
        assert_eq!(sum(&[-0.1, -0.2, 0.3]), -2.7755575615628914e-17);
        assert!(sum(&[f64::INFINITY, 1.0, f64::NEG_INFINITY]).is_nan());
    }
}
