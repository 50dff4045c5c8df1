//! Reductions. Threads, then groups, then the device combine them as integers, so the order in which groups run cannot
//! change the result. They need only 32-bit atomics.

mod accumulator;
mod extremum;
mod sum;
mod sum_array;

use std::cell::LazyCell;

pub use accumulator::{DeviceAccumulator, PartialResult};
use extremum::{Extremum, decode_key, take_word};
use halogrid_core::Type;
use halogrid_core::ir::ReduceOp;
use rustc_hash::FxHashMap;
use sum::{Sum, finish_sums};
use sum_array::SumArray;

use super::interface::Buffer;
use super::ir::{AddressSpace, ElementKind, Expr, u32x4};
use super::kernel_builder::KernelBuilder;

/// Once reductions take this many words of shared memory, further sums go directly to global memory.
const MAX_SHARED_WORDS: usize = 1024;
/// A kernel with more sums than this keeps their windows in arrays. In registers, each takes five and has its own code.
const MAX_REGISTER_SUMS: usize = 16;
/// The maximum number of floats that are added with rounding, which keeps well within the language's error bound.
const MAX_ROUNDED_TERMS: usize = 8;

/// Where a kernel keeps its part of a reduction.
#[derive(Clone, Copy)]
pub(super) enum Storage {
    /// In registers, and then in shared memory at this offset.
    Shared(usize),
    /// In registers only.
    Registers,
    /// In a [`SumArray`].
    Array,
}

/// Returns the storage of each of `accumulators`, and the total number of words of shared memory.
pub(super) fn allocate_storage(accumulators: &[DeviceAccumulator]) -> (Vec<Storage>, usize) {
    let sum_count = accumulators.iter().filter(|accumulator| accumulator.op == ReduceOp::Sum).count();
    let mut word_count = 0;
    let allocate = |accumulator: &DeviceAccumulator| {
        let length = match accumulator.op {
            ReduceOp::Sum if sum_count > MAX_REGISTER_SUMS => return Storage::Array,
            ReduceOp::Sum if word_count >= MAX_SHARED_WORDS => return Storage::Registers,
            ReduceOp::Sum => accumulator.word_count(),
            _ => 2,
        };
        word_count += length;
        Storage::Shared(word_count - length)
    };
    (accumulators.iter().map(allocate).collect(), word_count)
}

/// The reductions of one kernel.
#[derive(Default)]
pub(super) struct GroupReductions<'a> {
    sums: Vec<(DeviceAccumulator, Storage, Sum<'a>)>,
    sum_arrays: Vec<SumArray<'a>>,
    extrema: Vec<Extremum<'a>>,
    /// Whether sums of floats round nothing until the end.
    is_exact: bool,
}

impl<'a> GroupReductions<'a> {
    /// Declares and clears the variables and the shared memory for `accumulators`. A thread gives each at most
    /// `max_cell_count` cells between two calls of [`Self::drain_queues`].
    pub fn declare(
        builder: &'a KernelBuilder,
        accumulators: &[DeviceAccumulator],
        is_exact: bool,
        max_cell_count: usize,
    ) -> Self {
        let mut reductions = Self { is_exact, ..Self::default() };
        let (storages, word_count) = allocate_storage(accumulators);
        let shared = LazyCell::new(|| {
            let shared =
                builder.declare_array("partials", AddressSpace::Shared(word_count), ElementKind::Atomic);
            builder.for_each_in_group("i", word_count, |i| builder.assign(&shared.at(i), 0));
            builder.barrier();
            shared
        });
        let mut in_arrays = Vec::new();
        for (&accumulator, storage) in accumulators.iter().zip(storages) {
            let digits = match storage {
                Storage::Shared(offset) if accumulator.op != ReduceOp::Sum => {
                    reductions.extrema.push(Extremum::declare(
                        builder,
                        accumulator,
                        (shared.clone(), offset),
                    ));
                    continue;
                }
                Storage::Shared(offset) => (shared.clone(), offset.into()),
                Storage::Registers => (builder.bind(Buffer::Reductions, true), accumulator.start.into()),
                Storage::Array => {
                    in_arrays.push(accumulator);
                    continue;
                }
            };
            let sum = Sum::declare(builder, accumulator.ty, digits, u32x4(0, 0, 0, 0), 0.into());
            reductions.sums.push((accumulator, storage, sum));
        }
        in_arrays.sort_by_key(|accumulator| accumulator.ty as u8);
        for same_type in in_arrays.chunk_by(|a, b| a.ty == b.ty) {
            let max_term_count = max_cell_count.div_ceil(reductions.get_chunk_length(same_type[0]));
            reductions.sum_arrays.push(SumArray::declare(builder, same_type.to_vec(), max_term_count));
        }
        reductions
    }

    /// Returns the array that holds `accumulator`, and its index there, unless it is in registers.
    fn find_in_arrays(&self, accumulator: DeviceAccumulator) -> Option<(&SumArray<'a>, usize)> {
        self.sum_arrays.iter().find_map(|array| Some((array, array.find(accumulator)?)))
    }

    /// Returns whether the terms of `accumulator` are queued until [`Self::drain_queues`].
    pub fn is_queued(&self, accumulator: DeviceAccumulator) -> bool {
        self.find_in_arrays(accumulator).is_some()
    }

    /// Returns how many cells a thread adds with rounding before it adds them to `accumulator`.
    pub fn get_chunk_length(&self, accumulator: DeviceAccumulator) -> usize {
        let may_round = accumulator.op == ReduceOp::Sum && accumulator.ty.is_float() && !self.is_exact;
        if may_round { MAX_ROUNDED_TERMS } else { 1 }
    }

    /// Adds `cells` of this thread to its part of `accumulator`.
    pub fn accumulate(&self, accumulator: DeviceAccumulator, cells: &[Expr]) {
        let sum = self.sums.iter().find(|(other, ..)| *other == accumulator);
        let extremum = self.extrema.iter().find(|extremum| extremum.accumulator == accumulator);
        for chunk in cells.chunks(self.get_chunk_length(accumulator)) {
            match (sum, self.find_in_arrays(accumulator)) {
                (Some((.., sum)), _) => sum.accumulate(chunk),
                (_, Some((array, index))) => array.enqueue(index, chunk),
                _ => extremum.expect("the accumulator is declared").accumulate(&chunk[0]),
            }
        }
    }

    /// Adds the terms that [`Self::accumulate`] has queued.
    pub fn drain_queues(&self) {
        self.sum_arrays.iter().for_each(SumArray::drain_queue);
    }

    /// Combines the threads' parts into the group's.
    fn reduce_group(&self, builder: &KernelBuilder) {
        self.extrema.iter().for_each(Extremum::reduce_high_word);
        self.sums.iter().for_each(|(.., sum)| sum.flush());
        self.sum_arrays.iter().for_each(SumArray::flush);
        if !self.sums.is_empty() || !self.extrema.is_empty() {
            builder.barrier();
        }
        let wide = Vec::from_iter(self.extrema.iter().filter(|it| it.accumulator.ty == Type::F64));
        if !wide.is_empty() {
            wide.into_iter().for_each(Extremum::reduce_low_word);
            builder.barrier();
        }
    }

    /// Merges all threads' parts into the device's accumulators. Every thread must reach this point.
    pub fn commit(&self, builder: &KernelBuilder) {
        self.reduce_group(builder);
        self.extrema.iter().for_each(Extremum::commit);
        let shared_sums = self.sums.iter().filter(|(_, storage, _)| matches!(storage, Storage::Shared(_)));
        shared_sums.for_each(|(accumulator, _, sum)| sum.commit(*accumulator));
    }
}

/// Finishes and resets `all` the accumulators, and returns the words of each result. All threads combine the slots of wide
/// keys. Then only thread 0 continues, and only if the run has not stopped.
pub(super) fn finish_reductions(builder: &KernelBuilder, all: &[DeviceAccumulator]) -> Vec<Vec<Expr>> {
    let wide = Vec::from_iter(all.iter().copied().filter(|it| it.max_group_count().is_some()));
    let group = GroupReductions::declare(builder, &wide, true, 1);
    group.extrema.iter().for_each(Extremum::take_slots);
    group.reduce_group(builder);
    builder.return_if(builder.thread.ne(0), None);
    builder.return_if_stopped();
    let mut sums = FxHashMap::default();
    for ty in Type::NUMBERS {
        let same_type =
            Vec::from_iter(all.iter().copied().filter(|it| (it.op, it.ty) == (ReduceOp::Sum, ty)));
        sums.extend(
            finish_sums(builder, &same_type).into_iter().zip(same_type).map(|(words, it)| (it, words)),
        );
    }
    let finish = |&accumulator| match group.extrema.iter().find(|it| it.accumulator == accumulator) {
        _ if let Some(words) = sums.get(&accumulator) => Vec::clone(words),
        Some(extremum) => decode_key(builder, accumulator, &extremum.group_key),
        None => decode_key(builder, accumulator, &[take_word(builder, accumulator.start)]),
    };
    all.iter().map(finish).collect()
}
