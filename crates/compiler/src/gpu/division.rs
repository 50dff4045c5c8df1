//! Correctly rounded `f32` division and square roots on CUDA, with one branch for a group of them.
//!
//! NVIDIA's compiler gives each such operation its own range test, branch and call, which cuts a kernel into
//! basic blocks that are too short to hide any latency. Here the refinement runs unconditionally, the range tests
//! of independent operations are merged, and one cold path computes the whole group again.

use halogrid_core::Type;

use super::ir::Intrinsic::{Abs, ApproximateReciprocal, ApproximateRsqrt, Sqrt, Unlikely};
use super::ir::{Builder, Expr, call_helper};
use crate::plan::{Instruction, Operation};
use crate::{Binary, Kernel, Primitive, Unary};

/// Groups are formed among this many consecutive operations, which bounds the number of live results.
const GROUPING_WINDOW: usize = 16;
/// The least magnitude on the fast path, 2^-100. Above it, residuals do not underflow and so are exact.
const MIN_MAGNITUDE: f32 = f32::from_bits((127 - 100) << 23);

/// An operation that has a fast and a slow path, with its operands.
enum Guarded<A> {
    Reciprocal(A),
    Divide(A, A),
    Sqrt(A),
}

/// Returns `None` unless instruction `index` of `kernel` is an `f32` division or square root. `get_operand` maps the
/// indices of its operands.
fn classify<A>(kernel: &Kernel, index: usize, get_operand: impl Fn(usize) -> A) -> Option<Guarded<A>> {
    let Instruction { ty: Type::F32, operation: Operation::Primitive(primitive), .. } =
        kernel.instructions[index]
    else {
        return None;
    };
    let one = Operation::Primitive(Primitive::Const(1f32.to_bits().into()));
    match primitive {
        Primitive::Unary(Unary::Sqrt, a) => Some(Guarded::Sqrt(get_operand(a))),
        Primitive::Binary(Binary::Div, a, b) if kernel.instructions[a].operation == one => {
            Some(Guarded::Reciprocal(get_operand(b)))
        }
        Primitive::Binary(Binary::Div, a, b) => Some(Guarded::Divide(get_operand(a), get_operand(b))),
        _ => None,
    }
}

/// Calls the fast path of `operation`. Its result is correctly rounded unless it sets `*is_slow`.
///
/// The refinements are Newton's and Markstein's, in the order that NVIDIA's compiler uses. Zeros and NaNs, which
/// fill dry and masked regions, stay on the fast path.
fn call_fast(builder: &Builder, operation: &Guarded<&Expr>, is_slow: Expr) -> Expr {
    let set_if = |flag: &Expr, condition| builder.assign(&flag.dereference(), flag.dereference() | condition);
    let estimate_reciprocal = |b: &Expr| {
        let estimate = builder.define("estimate", b.apply(ApproximateReciprocal));
        [estimate.clone(), builder.define("error", (-b).fma(&estimate, 1))]
    };
    match *operation {
        Guarded::Reciprocal(b) => call_helper!(builder, "fast_reciprocal", |b, is_slow| {
            let [estimate, error] = &estimate_reciprocal(b);
            set_if(is_slow, b.eq(b) & !error.apply(Abs).lt(0.5));
            estimate.fma(error, estimate)
        }),
        Guarded::Divide(a, b) => call_helper!(builder, "fast_divide", |a, b, is_slow| {
            let [estimate, error] = &estimate_reciprocal(b);
            let reciprocal = &builder.define("reciprocal", estimate.fma(error, estimate));
            let first = &builder.define("first", a * reciprocal);
            let refined = builder.define("refined", reciprocal.fma(&(-b).fma(first, a), first));
            let trivial = builder.define("trivial", a * estimate);
            let is_nonzero = &builder.define("is_nonzero", a.apply(Abs).gt(0));
            let is_in_range = a.apply(Abs).ge(MIN_MAGNITUDE) & refined.apply(Abs).ge(MIN_MAGNITUDE);
            let is_in_range = builder.define("is_in_range", is_in_range);
            set_if(is_slow, error.apply(Abs).gt(0.5) | (is_nonzero & !is_in_range));
            is_nonzero.select(refined, trivial)
        }),
        Guarded::Sqrt(a) => call_helper!(builder, "fast_sqrt", |a, is_slow| {
            let estimate = &builder.define("estimate", (a + f32::MIN_POSITIVE).apply(ApproximateRsqrt));
            let first = &builder.define("first", a * estimate);
            set_if(is_slow, (a.word(0) * 2 - 1).lt(2 * MIN_MAGNITUDE.to_bits() - 1) | a.gt(f32::MAX));
            (-first).fma(first, a).fma(&(estimate * 0.5), first)
        }),
    }
}

/// Calls the slow path of `operation`, which is always correctly rounded.
fn call_slow(builder: &Builder, operation: &Guarded<&Expr>) -> Expr {
    match *operation {
        Guarded::Reciprocal(b) => call_helper!(builder, "slow_reciprocal", cold, |b| Expr::from(1) / b),
        Guarded::Divide(a, b) => call_helper!(builder, "slow_divide", cold, |a, b| a / b),
        Guarded::Sqrt(a) => call_helper!(builder, "slow_sqrt", cold, |a| a.apply(Sqrt)),
    }
}

/// Partitions the instructions of `kernel` into batches, in dependency order. A batch holds either ordinary
/// instructions, or [`Guarded`] ones that are independent of each other.
pub(super) fn schedule_batches(kernel: &Kernel) -> Vec<Vec<usize>> {
    // The key is the window, then the phase within it: even for ordinary instructions, and odd for guarded ones.
    let (mut keys, mut guarded_count) = (Vec::<(usize, usize)>::new(), 0);
    for (index, instruction) in kernel.instructions.iter().enumerate() {
        let is_guarded = usize::from(classify(kernel, index, drop).is_some());
        let window = guarded_count / GROUPING_WINDOW;
        let operands = instruction.operation.operands().map(|operand| keys[operand]);
        let ready = operands.filter(|key| key.0 == window).map(|key| key.1.next_multiple_of(2)).max();
        keys.push((window, ready.unwrap_or(0) + is_guarded));
        guarded_count += is_guarded;
    }
    let mut order = Vec::from_iter(0..keys.len());
    order.sort_by_key(|&index| keys[index]);
    order.chunk_by(|&a, &b| keys[a] == keys[b]).map(Vec::from).collect()
}

/// Computes the instructions of `kernel` in `batch` on the values of each of `cells`, with one cold path for all. Returns
/// the results cell by cell, or `None` if the batch is an ordinary one.
pub(super) fn emit_group(
    builder: &Builder,
    kernel: &Kernel,
    batch: &[usize],
    cells: &[Vec<Expr>],
) -> Option<Vec<Expr>> {
    let mut operations = Vec::new();
    for values in cells {
        for &index in batch {
            operations.push(classify(kernel, index, |operand| &values[operand])?);
        }
    }
    let is_slow = builder.variable("is_slow", false);
    let compute = |operation| builder.variable("v", call_fast(builder, operation, is_slow.address_of()));
    let results = Vec::from_iter(operations.iter().map(compute));
    builder.if_then(is_slow.apply(Unlikely), || {
        for (result, operation) in results.iter().zip(&operations) {
            builder.assign(result, call_slow(builder, operation));
        }
    });
    Some(results)
}
