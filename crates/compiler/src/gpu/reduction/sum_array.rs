//! Sums whose windows are in a private array, since a thread's registers hold only a few.
//!
//! They share one copy of the code that adds and flushes, which keeps compile time linear in their number. A thread
//! queues its non-zero terms, and then adds them in a loop.

use std::cell::Cell;
use std::rc::Rc;

use super::accumulator::DeviceAccumulator;
use super::sum::{Sum, add_rounded};
use crate::gpu::interface::Buffer;
use crate::gpu::ir::{AddressSpace, Array, ElementKind, Expr, LoopHint, Statement, count_words};
use crate::gpu::kernel_builder::KernelBuilder;

/// The words of a sum's record: four for its window, the window's start, and its accumulator's start.
const RECORD_WORDS: usize = 6;

/// One thread's part of several sums of one type.
pub struct SumArray<'a> {
    builder: &'a KernelBuilder<'a>,
    accumulators: Vec<DeviceAccumulator>,
    records: Rc<Array>,
    /// For each queued term, the offset of its sum's record, and its words.
    queue: Rc<Array>,
    queued_word_count: Expr,
    /// Whether the code so far can leave terms in the queue.
    has_queued_terms: Cell<bool>,
}

impl<'a> SumArray<'a> {
    /// Declares and clears the records of `accumulators`, each of which queues at most `max_term_count` terms at once.
    pub fn declare(
        builder: &'a KernelBuilder,
        accumulators: Vec<DeviceAccumulator>,
        max_term_count: usize,
    ) -> Self {
        let (ty, count) = (accumulators[0].ty, accumulators.len());
        let declare = |name, length| {
            builder.declare_array(&format!("{name}_{ty}"), AddressSpace::Private(length), ElementKind::Word)
        };
        let records = declare("records", RECORD_WORDS * count);
        builder.push(Statement::LoopHint(LoopHint::NoUnroll));
        builder.for_range("i", 0, RECORD_WORDS * count, |i| builder.assign(&records.at(i), 0));
        for (index, accumulator) in accumulators.iter().enumerate() {
            builder.assign(&records.at(RECORD_WORDS * index + 5), accumulator.start);
        }
        Self {
            builder,
            accumulators,
            records,
            queue: declare("queue", count * max_term_count * (1 + count_words(ty))),
            queued_word_count: builder.variable("queued_word_count", 0),
            has_queued_terms: false.into(),
        }
    }

    /// Returns the index of `accumulator`, if it is one of these sums.
    pub fn find(&self, accumulator: DeviceAccumulator) -> Option<usize> {
        self.accumulators.iter().position(|&other| other == accumulator)
    }

    /// Adds `cells` to each other with rounding, and queues the result for the sum with this `index`.
    pub fn enqueue(&self, index: usize, cells: &[Expr]) {
        let Self { builder, queue, queued_word_count, .. } = self;
        let words = add_rounded(builder, cells).to_words();
        let any_bits = words[1..].iter().fold(words[0].clone(), |bits, word| bits | word);
        builder.if_then(any_bits.ne(0), || {
            for (position, word) in [Expr::from(RECORD_WORDS * index)].iter().chain(&words).enumerate() {
                builder.assign(&queue.at(queued_word_count + position), word);
            }
            builder.assign(queued_word_count, queued_word_count + (1 + words.len()));
        });
        self.has_queued_terms.set(true);
    }

    /// Adds the queued terms to their windows.
    pub fn drain_queue(&self) {
        let (Self { builder, queue, queued_word_count, .. }, ty) = (self, self.accumulators[0].ty);
        if !self.has_queued_terms.take() {
            return;
        }
        self.for_each_record(queued_word_count, 1 + count_words(ty), |entry| {
            let words = Vec::from_iter((1..=count_words(ty)).map(|word| queue.at(entry + word)));
            let record = builder.define("record", queue.at(entry).to_i32());
            let sum = self.load_sum(&record);
            sum.accumulate(&[Expr::from_words(ty, &words)]);
            for (index, word) in sum.window.components().iter().chain([&sum.window_start]).enumerate() {
                builder.assign(&self.records.at(&record + index), word.to_u32());
            }
        });
        builder.assign(queued_word_count, 0);
    }

    /// Moves every window into its accumulator on the device.
    pub fn flush(&self) {
        let word_count = Expr::from(RECORD_WORDS * self.accumulators.len());
        self.for_each_record(&word_count, RECORD_WORDS, |record| self.load_sum(record).flush());
    }

    /// Appends a rolled loop over `word_count` words, in steps of `stride`.
    fn for_each_record(&self, word_count: &Expr, stride: usize, body: impl FnOnce(&Expr)) {
        self.builder.push(Statement::LoopHint(LoopHint::NoUnroll));
        self.builder.for_loop(("offset", 0, stride), |offset| offset.lt(word_count), body);
    }

    /// Copies the record at the offset `record` into variables.
    fn load_sum(&self, record: &Expr) -> Sum<'a> {
        let builder = self.builder;
        let [window @ .., window_start, start] =
            std::array::from_fn::<_, RECORD_WORDS, _>(|word| self.records.at(record + word));
        let digits = (builder.bind(Buffer::Reductions, true), builder.define("start", start.to_i32()));
        Sum::declare(
            builder,
            self.accumulators[0].ty,
            digits,
            Expr::pack_words(&window),
            window_start.to_i32(),
        )
    }
}
