//! Scalar operations that depend on a reduction or on a cell, and so run on the device, in one thread.

use halogrid_core::Type;
use rustc_hash::FxHashMap;

use super::fusion_group::Operand;
use super::interface::{ArrayParameter, Buffer, KernelSource, ScalarBuffer};
use super::ir::Expr;
use super::kernel_builder::KernelBuilder;
use super::reduction::{DeviceAccumulator, finish_reductions};
use super::target::Target;
use crate::Primitive;

/// An operand of a [`ScalarOp`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum ScalarOperand {
    /// A scalar that exists before the kernel starts.
    Input(Operand),
    /// The result of the earlier operation with this index.
    Result(usize),
}

/// A deferred operation. A step number is a `u32` that is only reported back.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum ScalarOp {
    /// Finishes a reduction.
    Reduction(DeviceAccumulator),
    /// Computes a scalar of this type.
    Formula(Primitive<(Type, ScalarOperand)>, Type),
    /// Loads one cell of a table: a point probe.
    Load(usize, [ScalarOperand; 2]),
    /// Stops the run if the condition holds, and reports the index of a check and the step.
    Check(ScalarOperand, u32, ScalarOperand),
    /// Stops the run if the condition holds, reports the step, and stores these values in the first registers.
    Until(ScalarOperand, ScalarOperand, Vec<(Type, ScalarOperand)>),
}

/// The operations of one scalar kernel.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub struct DeferredScalarOps {
    /// The operations, in order.
    pub ops: Vec<ScalarOp>,
    /// The registers that are assigned at the end, simultaneously, each with its value.
    pub writebacks: Vec<(usize, (Type, ScalarOperand))>,
    /// The tables of the loads.
    pub arrays: Vec<ArrayParameter>,
    /// The number of argument words that hold scalars.
    pub words: usize,
}

struct ScalarEmitter<'a> {
    builder: &'a KernelBuilder<'a>,
    /// The words of each operation's result. Only formulas need typed values, so a device without `f64` can still
    /// finish a sum of integers.
    results: Vec<Vec<Expr>>,
    stop_code: Expr,
    stop_step: Expr,
}

impl ScalarEmitter<'_> {
    fn get_words(&self, (ty, operand): (Type, ScalarOperand)) -> Vec<Expr> {
        match operand {
            ScalarOperand::Input(operand) => self.builder.get_scalar_words(operand, ty),
            ScalarOperand::Result(index) => self.results[index].clone(),
        }
    }

    fn read(&self, operand: (Type, ScalarOperand)) -> Expr {
        self.builder.define("v", Expr::from_words(operand.0, &self.get_words(operand)))
    }

    /// Reads all the `values`, then stores each in its register.
    fn write_back(&self, values: impl Iterator<Item = (usize, (Type, ScalarOperand))>) {
        let mut stores = Vec::new();
        for (register, value) in values {
            let words = self.get_words(value).into_iter().map(|word| self.builder.define("v", word));
            stores.extend((ScalarBuffer::get_offset(register)..).zip(words));
        }
        let scalars = self.builder.bind(Buffer::Scalars, true);
        stores.into_iter().for_each(|(offset, word)| self.builder.assign(&scalars.at(offset), word));
    }

    /// Emits `op`, and returns the words of its result. `reductions` yields those of the finished reductions.
    fn emit(&self, op: &ScalarOp, reductions: &mut impl Iterator<Item = Vec<Expr>>) -> Vec<Expr> {
        let (condition, code, step, vars) = match *op {
            ScalarOp::Reduction(_) => return reductions.next().expect("every reduction is finished"),
            ScalarOp::Formula(primitive, ty) => {
                // Equal operands share a variable, by which `a != a` is recognised as a test for NaN.
                let mut values = FxHashMap::default();
                let operands = primitive.map(|it| values.entry(it).or_insert_with(|| self.read(it)).clone());
                return self.builder.emit_primitive(operands, ty).to_words();
            }
            ScalarOp::Load(table, index) => {
                return self.builder.gather(table, &index.map(|it| self.read((Type::I32, it)))).to_words();
            }
            ScalarOp::Check(failed, check, step) => (failed, ScalarBuffer::CHECK + check, step, &[][..]),
            ScalarOp::Until(condition, step, ref vars) => (condition, ScalarBuffer::UNTIL, step, &vars[..]),
        };
        let (condition, step) = (self.read((Type::Bool, condition)), self.read((Type::U32, step)));
        // Only the first stop counts. It does not return, since some compilers nest all that follows a return.
        self.builder.if_then(condition & self.stop_code.eq(0), || {
            self.builder.assign(&self.stop_code, code);
            self.builder.assign(&self.stop_step, step);
            self.write_back(vars.iter().copied().enumerate());
        });
        Vec::new()
    }
}

impl DeferredScalarOps {
    /// Generates the kernel for `target`. It is launched with one group.
    pub fn generate(&self, target: &Target) -> KernelSource {
        let get_accumulator = |op: &ScalarOp| if let ScalarOp::Reduction(it) = *op { Some(it) } else { None };
        let accumulators = Vec::from_iter(self.ops.iter().filter_map(get_accumulator));
        let has_slots = accumulators.iter().any(|accumulator| accumulator.max_group_count().is_some());
        let threads = if has_slots { target.threads.min(256) } else { 1 };
        let builder = KernelBuilder::new(target, threads, &self.arrays, self.words, |it| it.element.bytes());
        let scalars = builder.bind(Buffer::Scalars, true);
        let mut reductions = finish_reductions(&builder, &accumulators).into_iter();
        let [stop_code, stop_step] = ["stop_code", "stop_step"].map(|name| builder.variable(name, 0u32));
        let mut emitter = ScalarEmitter { builder: &builder, results: Vec::new(), stop_code, stop_step };
        for op in &self.ops {
            emitter.results.push(emitter.emit(op, &mut reductions));
        }
        builder.if_then(emitter.stop_code.eq(0), || emitter.write_back(self.writebacks.iter().copied()));
        builder.assign(&scalars.at(ScalarBuffer::STOP), emitter.stop_code);
        builder.assign(&scalars.at(ScalarBuffer::STEP), emitter.stop_step);
        builder.finish()
    }
}
