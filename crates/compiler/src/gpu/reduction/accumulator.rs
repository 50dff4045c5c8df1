//! The layout of a reduction in device memory, and how the host decodes it.
//!
//! A sum is the 32-bit digits of its positive terms, those of its negative terms, and a flag for each infinity; a NaN
//! sets both. A minimum or a maximum is the greatest of unsigned keys, among which a NaN's is the greatest.

use std::rc::Rc;

use halogrid_core::Type;
use halogrid_core::ir::ReduceOp;

use crate::gpu::ir::Array;
use crate::plan::Pass;

/// The key of an `f64` has two words, which no portable atomic compares, so each of this many groups has its own slot.
pub const SLOT_COUNT: usize = 4096;
/// Added to a float's exponent to give the position of its last bit in a sum. It puts the magnitudes from 2^-16 to 2^16
/// in one window of digits.
pub const EXPONENT_BIAS: i32 = 17;

/// An array, and the offset in it of a reduction's words.
pub type Words = (Rc<Array>, usize);

/// Returns the number of digits that hold 2^60 times the largest value of type `ty`.
pub fn count_digits(ty: Type) -> usize {
    match ty {
        Type::F64 => 69,
        Type::F32 => 12,
        _ => 4,
    }
}

/// Returns the power of two of the lowest bit in a sum of type `ty`.
pub fn get_min_exponent(ty: Type) -> i32 {
    match ty {
        Type::F64 => -1075 - EXPONENT_BIAS,
        Type::F32 => -150 - EXPONENT_BIAS,
        _ => 0,
    }
}

/// A reduction in progress, in the buffer of reductions. Its words are zero before and after.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct DeviceAccumulator {
    /// The reduction.
    pub op: ReduceOp,
    /// The type of the cells.
    pub ty: Type,
    /// The index of its first word.
    pub start: usize,
}

/// A part of the value of a [`DeviceAccumulator`].
#[derive(Debug, Clone, Copy)]
pub enum PartialResult {
    /// A term of a sum.
    Digit {
        /// Its magnitude, which is not 0.
        digit: u32,
        /// The power of two that scales `digit`.
        exponent: i32,
        /// Its sign.
        negative: bool,
    },
    /// An infinite term. A NaN is one of each sign.
    Infinity(f64),
    /// The bits of the minimum or the maximum.
    Extremum(u64),
}

impl DeviceAccumulator {
    /// Lays out the accumulators of the reductions of `pass` consecutively, from the word `start` on.
    pub fn allocate(pass: &Pass, start: usize) -> impl Iterator<Item = Self> {
        pass.reductions.iter().scan(start, |start, reduction| {
            let ty = pass.fields[reduction.field].element.read_as();
            let accumulator = Self { op: reduction.op, ty, start: *start };
            *start += accumulator.word_count();
            Some(accumulator)
        })
    }

    /// Returns the number of words that it occupies.
    pub fn word_count(self) -> usize {
        match self.op {
            ReduceOp::Sum => 2 * count_digits(self.ty) + 2,
            _ => self.max_group_count().map_or(1, |slot_count| 2 * slot_count),
        }
    }

    /// Returns the maximum number of groups of a launch that updates it, if there is a limit.
    pub fn max_group_count(self) -> Option<usize> {
        (self.op != ReduceOp::Sum && self.ty == Type::F64).then_some(SLOT_COUNT)
    }

    /// Decodes its value from `buffer`, a copy of the buffer of reductions, so that the host can finish it.
    pub fn decode_partials(self, buffer: &[u32]) -> Vec<PartialResult> {
        let (words, digit_count) = (&buffer[self.start..][..self.word_count()], count_digits(self.ty));
        if self.op != ReduceOp::Sum {
            return vec![PartialResult::Extremum(self.decode_extremum(words))];
        }
        let decode_word = |(index, &digit): (usize, &u32)| match (index / digit_count, index % digit_count) {
            (2, 0) => PartialResult::Infinity(f64::INFINITY),
            (2, _) => PartialResult::Infinity(f64::NEG_INFINITY),
            (sign, position) => {
                let exponent = get_min_exponent(self.ty) + 32 * position as i32;
                PartialResult::Digit { digit, exponent, negative: sign == 1 }
            }
        };
        words.iter().enumerate().filter(|&(_, &word)| word != 0).map(decode_word).collect()
    }

    /// Returns the bits of the value that has the greatest key among the slots in `words`.
    fn decode_extremum(self, words: &[u32]) -> u64 {
        let keys =
            words.chunks(2).map(|slot| slot.iter().fold(0, |high, &word| high << 32 | u64::from(word)));
        let mask = if self.ty == Type::F64 { u64::MAX } else { u32::MAX.into() };
        let key = keys.max().unwrap_or(0) ^ if self.op == ReduceOp::Min { mask } else { 0 };
        let sign_bit = mask ^ (mask >> 1);
        match self.ty {
            Type::U32 => key,
            ty if ty.is_float() && key & sign_bit == 0 => key ^ mask,
            _ => key ^ sign_bit,
        }
    }
}
