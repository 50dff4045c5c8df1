//! Where the GPU executor submits its launches: a device, or a dry run.

use std::ops::ControlFlow;

use halogrid_compiler::gpu::{ArrayParameter, DeferredScalarOps, DeviceAccumulator, FusionGroup, Operand};
use halogrid_core::Type;

use crate::interpreter::{RunContext, ScalarValue};
use crate::parts::Subdomain;
use crate::{ArrayId, ReductionAccumulator, Result, Size};

/// The arguments of one launch.
#[derive(Default)]
pub(in crate::gpu) struct Arguments {
    pub arrays: Vec<ArrayId>,
    /// The scalars that the host knows.
    pub words: Vec<u32>,
}

impl Arguments {
    /// Binds `array` to `parameter`, which joins the kernel's `parameters` unless that binding exists, and returns its index.
    pub fn bind_array(
        &mut self,
        parameters: &mut Vec<ArrayParameter>,
        parameter: ArrayParameter,
        array: ArrayId,
    ) -> usize {
        parameters
            .iter()
            .zip(&self.arrays)
            .position(|binding| binding == (&parameter, &array))
            .unwrap_or_else(|| {
                parameters.push(parameter);
                self.arrays.push(array);
                parameters.len() - 1
            })
    }

    /// Returns where a kernel finds `value`, which has the type `ty` and is not deferred. A known one joins the words.
    pub fn bind_scalar(&mut self, ty: Type, value: ScalarValue) -> Operand {
        match value {
            ScalarValue::Known(bits) => {
                let first_word = self.words.len();
                self.words.push(bits as u32);
                self.words.extend((ty == Type::F64).then_some((bits >> 32) as u32));
                Operand::Word(first_word)
            }
            ScalarValue::Device(register) => Operand::Cell(register),
            ScalarValue::Deferred(_) => unreachable!("a deferred scalar is not a kernel argument"),
        }
    }
}

/// Launches kernels in order, without blocking unless a method says so.
pub(in crate::gpu) trait LaunchQueue: RunContext {
    /// Returns the size that kernels take for the domain.
    fn get_size(&self) -> Size;

    /// Returns whether work of this `cost` for each cell takes longer than a cancelled run should wait.
    fn is_slow(&self, cost: u64) -> bool;

    /// Launches the kernels of `group`. If it `is_interruptible`, cancellation breaks it off with undefined results.
    fn launch_group(
        &mut self,
        group: &FusionGroup,
        arguments: &Arguments,
        is_interruptible: bool,
    ) -> Result<ControlFlow<()>>;

    /// Launches the scalar kernel of `ops`.
    fn launch_scalar_ops(&mut self, ops: &DeferredScalarOps, arguments: &Arguments) -> Result<()>;

    /// Counts an iteration of a loop, and returns whether enough work is in flight to synchronize.
    fn is_batch_full(&mut self) -> Result<bool>;

    /// Blocks until the device is idle, and returns its [`ScalarBuffer`](halogrid_compiler::gpu::ScalarBuffer), which is
    /// empty if no kernel has used it.
    fn synchronize(&mut self) -> Result<Vec<u32>>;

    /// Zeroes the scalar buffer, so that a device that has stopped runs kernels again.
    fn clear_scalars(&mut self) -> Result<()> {
        Ok(())
    }

    /// Returns the subdomain, in a distributed run.
    fn get_subdomain(&self) -> Option<&Subdomain> {
        None
    }

    /// In a distributed run, downloads `accumulators` and zeroes them on the device. Blocks unless there are none.
    fn take_accumulators(
        &mut self,
        _accumulators: &[DeviceAccumulator],
    ) -> Result<Vec<ReductionAccumulator>> {
        Ok(Vec::new())
    }
}
