//! The scalar registers of a run.
//!
//! A reduction's result is unknown until its fusion group has been launched, so operations on it are deferred too.
//! A reduction that is only reported therefore never ends a fusion group. After the launch, either the host evaluates
//! the deferred operations, or an asynchronous executor does so on its device.

use halogrid_compiler::plan::Register;
use halogrid_compiler::{Primitive, evaluate};
use halogrid_core::{ElementType, Type};

use super::halt::Halt;
use crate::ArrayId;
use crate::reduction::ReductionAccumulator;

/// The contents of a register.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum ScalarValue {
    /// The host has these bits.
    Known(u64),
    /// The result of the deferred operation with this index.
    Deferred(usize),
    /// The value of the device's copy of the register with this index.
    Device(usize),
}

impl ScalarValue {
    /// Returns its bits, if the host has them.
    pub fn get_bits(self) -> Option<u64> {
        if let Self::Known(bits) = self { Some(bits) } else { None }
    }

    /// Replaces a reference to the device with its value in `device_registers`.
    pub(super) fn resolve(&mut self, device_registers: &[u64]) {
        if let Self::Device(register) = *self {
            *self = Self::Known(device_registers[register]);
        }
    }
}

/// A scalar operation that follows the launch of the current fusion group. Of the operations that stop a run, only
/// the first takes effect.
#[derive(Debug)]
pub enum DeferredOp {
    /// Finishes the next of the group's reductions and point probes.
    Reduction,
    /// Computes a scalar of this type.
    Formula(Primitive<(Type, ScalarValue)>, Type),
    /// Loads the cell at an index from an array of this element type. Only asynchronous executors receive it.
    Load(ArrayId, ElementType, [ScalarValue; 2]),
    /// Stops the run with [`Halt::Check`] if the condition holds. The step count and the check's index follow it.
    Check(ScalarValue, u64, u32),
    /// Stops the run with [`Halt::Until`] at this step count if the condition holds. A device then stores the listed
    /// values in its first registers, and changes no other.
    Until(ScalarValue, u64, Vec<(Type, ScalarValue)>),
}

/// The registers, of which the first are the program's vars, and the operations that are deferred.
pub struct ScalarStore<'p> {
    types: &'p [Type],
    pub(super) registers: Vec<ScalarValue>,
    ops: Vec<DeferredOp>,
}

impl<'p> ScalarStore<'p> {
    #[inline]
    pub(super) fn new(types: &'p [Type], vars: &[u64]) -> Self {
        let initial_value = |register| ScalarValue::Known(vars.get(register).copied().unwrap_or(0));
        Self { types, registers: (0..types.len()).map(initial_value).collect(), ops: Vec::new() }
    }

    /// Returns the deferred operations, in order.
    pub fn get_ops(&self) -> &[DeferredOp] {
        &self.ops
    }

    /// Lists the device registers to assign after the deferred operations, all at once, each with its new value.
    pub fn list_writebacks(&self) -> impl Iterator<Item = (usize, (Type, ScalarValue))> {
        let registers = self.types.iter().copied().zip(self.registers.iter().copied()).enumerate();
        registers.filter(|&(index, (_, it))| it.get_bits().is_none() && it != ScalarValue::Device(index))
    }

    pub(super) fn get(&self, register: Register) -> ScalarValue {
        self.registers[register.0]
    }

    pub(super) fn get_bits(&self, register: Register) -> Option<u64> {
        self.get(register).get_bits()
    }

    pub(super) fn get_typed(&self, register: Register) -> (Type, ScalarValue) {
        (self.types[register.0], self.get(register))
    }

    pub(super) fn set(&mut self, register: Register, bits: u64) {
        self.registers[register.0] = ScalarValue::Known(bits);
    }

    /// Defers `op`, and makes the register `result`, if there is one, refer to it.
    pub(super) fn defer(&mut self, result: Option<Register>, op: DeferredOp) {
        if let Some(result) = result {
            self.registers[result.0] = ScalarValue::Deferred(self.ops.len());
        }
        self.ops.push(op);
    }

    /// Assigns `primitive` to `result`: at once if its operands are known, and otherwise as a deferred operation.
    pub(super) fn compute(&mut self, result: Register, primitive: Primitive<Register>) {
        let (primitive, ty) = (primitive.map(|operand| self.get_typed(operand)), self.types[result.0]);
        if primitive.operands().all(|(_, value)| value.get_bits().is_some()) {
            self.set(result, evaluate::scalar(primitive.map(|(ty, value)| (ty, get_result(value, &[]))), ty));
        } else {
            self.defer(Some(result), DeferredOp::Formula(primitive, ty));
        }
    }

    /// Evaluates the deferred operations on the host, given the `accumulators` of the group's reductions.
    pub(super) fn evaluate_ops(&mut self, accumulators: &[ReductionAccumulator]) -> Result<(), Halt> {
        if self.ops.is_empty() {
            return Ok(());
        }
        let (mut results, mut accumulators) = (Vec::with_capacity(self.ops.len()), accumulators.iter());
        for op in self.ops.drain(..) {
            results.push(match op {
                DeferredOp::Reduction => accumulators.next().expect("the launch returned it").finish(),
                DeferredOp::Formula(primitive, ty) => {
                    evaluate::scalar(primitive.map(|(ty, value)| (ty, get_result(value, &results))), ty)
                }
                DeferredOp::Check(failed, step_count, check) if get_result(failed, &results) != 0 => {
                    return Err(Halt::Check(step_count, check));
                }
                DeferredOp::Until(condition, step_count, _) if get_result(condition, &results) != 0 => {
                    return Err(Halt::Until(step_count));
                }
                DeferredOp::Check(..) | DeferredOp::Until(..) => 0,
                DeferredOp::Load(..) => unreachable!("a synchronous executor loads cells at once"),
            });
        }
        self.registers.iter_mut().for_each(|value| *value = ScalarValue::Known(get_result(*value, &results)));
        Ok(())
    }

    /// Records that the device has been given the deferred operations and the writebacks.
    pub(super) fn move_to_device(&mut self) {
        self.ops.clear();
        let unknown = self.registers.iter_mut().enumerate().filter(|(_, value)| value.get_bits().is_none());
        unknown.for_each(|(index, value)| *value = ScalarValue::Device(index));
    }

    /// Assigns `vars`, and drops the deferred operations. Beside the vars, only the registers of the plan's setup are
    /// live between steps, and those are always known.
    pub(super) fn roll_back(&mut self, vars: &[ScalarValue]) {
        self.ops.clear();
        self.registers[..vars.len()].copy_from_slice(vars);
        self.registers.iter_mut().for_each(|it| *it = ScalarValue::Known(it.get_bits().unwrap_or(0)));
    }
}

/// Returns the bits of `value`, given the `results` of the deferred operations so far.
fn get_result(value: ScalarValue, results: &[u64]) -> u64 {
    match value {
        ScalarValue::Known(bits) => bits,
        ScalarValue::Deferred(index) => results[index],
        ScalarValue::Device(_) => unreachable!("the host evaluates no operand that is on the device"),
    }
}
