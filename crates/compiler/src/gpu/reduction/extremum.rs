//! Minima and maxima, as the maximum of unsigned keys. For an `f64`, a group finds the high word of the key first, and
//! then the low one.

use halogrid_core::Type;
use halogrid_core::ir::ReduceOp;

use super::accumulator::{DeviceAccumulator, SLOT_COUNT, Words};
use crate::gpu::interface::Buffer;
use crate::gpu::ir::{Expr, SIGN_BIT};
use crate::gpu::kernel_builder::KernelBuilder;

/// One thread's part of a minimum or a maximum.
pub struct Extremum<'a> {
    builder: &'a KernelBuilder<'a>,
    pub accumulator: DeviceAccumulator,
    /// The low and the high word of this thread's key. A key of one word is the high one.
    key: [Expr; 2],
    /// The same for the group, in shared memory.
    pub group_key: [Expr; 2],
}

/// Converts the `words` of a value to its key, or back. The sign bit of `sign` says whether a float is negative.
fn flip_words(accumulator: DeviceAccumulator, words: &[Expr], sign: &Expr) -> Vec<Expr> {
    let sign_mask = &(sign.to_i32() >> 31).to_u32();
    let flipped = words.iter().enumerate().map(|(index, word)| match accumulator.ty {
        Type::U32 => word.clone(),
        Type::I32 => word ^ SIGN_BIT,
        _ if index + 1 == words.len() => word ^ (sign_mask | SIGN_BIT),
        _ => word ^ sign_mask,
    });
    flipped.map(|word| if accumulator.op == ReduceOp::Min { !word } else { word }).collect()
}

/// Reads the word at `index` of the buffer of reductions, and resets it to 0.
pub fn take_word(builder: &KernelBuilder, index: impl Into<Expr>) -> Expr {
    let element = builder.bind(Buffer::Reductions, true).at(index);
    let word = builder.define("word", &element);
    builder.assign(&element, 0);
    word
}

/// Returns the words of the result of `accumulator`, given those of its final `key`.
pub fn decode_key(builder: &KernelBuilder, accumulator: DeviceAccumulator, key: &[Expr]) -> Vec<Expr> {
    let top = &key[key.len() - 1];
    let sign = if accumulator.op == ReduceOp::Min { top.clone() } else { !top };
    flip_words(accumulator, key, &sign).iter().map(|word| builder.define("word", word)).collect()
}

impl<'a> Extremum<'a> {
    /// Declares this thread's key. The group's is at the start of `shared`.
    pub fn declare(builder: &'a KernelBuilder, accumulator: DeviceAccumulator, shared: Words) -> Self {
        let [high, low] = ["key_high", "key_low"].map(|name| builder.variable(name, 0u32));
        let group_key = [1, 0].map(|word| shared.0.at(shared.1 + word));
        Self { builder, accumulator, key: [low, high], group_key }
    }

    /// Replaces this thread's key by `other` if that is greater.
    fn update_key(&self, other: &[Expr]) {
        let (builder, [low, high]) = (self.builder, &self.key);
        let [other_low, other_high] = other else { return builder.assign(high, high.max(&other[0])) };
        builder.if_then(other_high.gt(high).or(other_high.eq(high).and(other_low.gt(low))), || {
            builder.assign(high, other_high);
            builder.assign(low, other_low);
        });
    }

    /// Merges the key of `cell` into this thread's.
    pub fn accumulate(&self, cell: &Expr) {
        let is_nan = if self.accumulator.ty.is_float() { self.builder.is_nan(cell) } else { false.into() };
        let key = flip_words(self.accumulator, &cell.to_words(), &cell.top_word()).into_iter();
        let key = key.map(|word| self.builder.define("key", is_nan.select(u32::MAX, word)));
        self.update_key(&Vec::from_iter(key));
    }

    /// Merges the high word of this thread's key into the group's.
    pub fn reduce_high_word(&self) {
        self.builder.atomic_max(&self.group_key[1], &self.key[1]);
    }

    /// Merges the low word, if this thread has the group's final high word.
    pub fn reduce_low_word(&self) {
        let ([low, high], [group_low, group_high]) = (&self.key, &self.group_key);
        self.builder.if_then(high.eq(group_high), || self.builder.atomic_max(group_low, low));
    }

    /// Moves the key in `slot` into this thread's.
    fn take_slot(&self, slot: &Expr) {
        let key = [1, 0].map(|word| take_word(self.builder, slot * 2 + (self.accumulator.start + word)));
        self.update_key(&key);
    }

    /// Moves the keys in all slots into those of the group's threads.
    pub fn take_slots(&self) {
        self.builder.for_each_in_group("slot", SLOT_COUNT, |slot| self.take_slot(slot));
    }

    /// Merges the group's key into the device's accumulator.
    pub fn commit(&self) {
        let (builder, [low, high], start) = (self.builder, &self.key, self.accumulator.start);
        let global = builder.bind(Buffer::Reductions, true);
        builder.if_then(builder.thread.eq(0), || {
            builder.assign(high, &self.group_key[1]);
            if self.accumulator.ty != Type::F64 {
                return builder.atomic_max(&global.at(start), high);
            }
            builder.assign(low, &self.group_key[0]);
            self.take_slot(&builder.group);
            builder.assign(&global.at(&builder.group * 2 + start), high);
            builder.assign(&global.at(&builder.group * 2 + (start + 1)), low);
        });
    }
}
