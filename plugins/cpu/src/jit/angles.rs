//! [`Binary::ReduceAngle`](halogrid_compiler::Binary::ReduceAngle): a comparison, and a branch to cold code that calls
//! Rust if any lane holds a large angle.

use std::slice;

use halogrid_compiler::plan::Operation;
use halogrid_compiler::{AngleReduction, Binary, Primitive, Unary};
use halogrid_core::{Scalar, Type};

use super::emitter::CALLBACK_VECTOR_BYTES;
use super::ir::{Instruction, Operand, Value};
use super::isa::{Arithmetic, DataMovement, Isa};
use super::select::Selector;

macro_rules! define_callbacks {
    ($abi:literal) => {
        define_callbacks!($abi, reduce_f32_lanes, f32, apply_f32);
        define_callbacks!($abi, reduce_f64_lanes, f64, apply_f64);
    };
    ($abi:literal, $name:ident, $ty:ty, $apply:ident) => {
        /// Replaces the estimates where the angle is large.
        ///
        /// # Safety
        /// `config` must point to `lane_count` estimates, and [`CALLBACK_VECTOR_BYTES`] further to as many angles.
        unsafe extern $abi fn $name(config: *mut $ty, lane_count: usize, reduction_index: usize) {
            let reduction = AngleReduction::ALL[reduction_index];
            // SAFETY: guaranteed by the caller.
            let (estimates, angles) = unsafe {
                let angles = config.byte_add(CALLBACK_VECTOR_BYTES);
                (slice::from_raw_parts_mut(config, lane_count), slice::from_raw_parts(angles, lane_count))
            };
            for (estimate, &angle) in estimates.iter_mut().zip(angles) {
                *estimate = reduction.$apply(*estimate, angle);
            }
        }
    };
}

#[cfg(target_arch = "x86_64")]
define_callbacks!("sysv64");
#[cfg(target_arch = "aarch64")]
define_callbacks!("C");

impl<C: Isa> Selector<'_, C>
where
    Self: Arithmetic + DataMovement,
{
    /// Reduces large angles as `kind` says. `operands` are the kernel's instructions for the estimate and the angle.
    pub fn lower_angle_reduction(&mut self, kind: AngleReduction, operands: [usize; 2], ty: Type) -> Value {
        let (threshold, callback) = match ty {
            Type::F32 => (Scalar::F32(AngleReduction::F32_THRESHOLD), reduce_f32_lanes as *const ()),
            _ => (Scalar::F64(AngleReduction::F64_THRESHOLD), reduce_f64_lanes as *const ()),
        };
        let [estimate, angle] = operands.map(|operand| self.get_operand(operand));
        let magnitude = match self.kernel.instructions[operands[1]].operation {
            Operation::Primitive(Primitive::Unary(Unary::Abs, _)) => angle,
            _ => self.unary(Unary::Abs, angle, ty, ty),
        };
        let threshold = self.splat(threshold.bits(), self.config.size_of(ty));
        let is_large = self.compare(Binary::Lt, threshold, magnitude, ty);
        let callback = self.splat(crate::frame::to_word(callback), 8);
        let callback = self.get_info(callback).home.expect("a constant has an address");
        let [is_large, angle] = [is_large, angle].map(Operand::register);
        let call = Instruction::new(C::CONDITIONAL_CALL, [is_large, angle, Operand::Memory(callback)]);
        self.emit(Instruction { tied: Some(estimate), ..call.with_immediate(kind as u8) })
    }
}
