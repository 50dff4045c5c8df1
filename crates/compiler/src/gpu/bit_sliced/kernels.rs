//! The kernels on words that a bit-sliced graph is made of.

use halogrid_core::ir::Axis;
use halogrid_core::{ElementType, Type};

use crate::gpu::fusion_group::Operand;
use crate::plan::{Kernel, Operation};
use crate::{Binary, Primitive, Unary};

/// The number of cells in one word of a bit plane.
pub const CELLS_PER_WORD: u32 = 32;
/// The number of words that hold the bytes of those cells.
pub(super) const BYTE_WORD_COUNT: usize = 8;
/// The lowest bit of each byte.
const LOW_BITS: u32 = 0x0101_0101;
/// Multiplying by this moves those four bits to the top four, in order.
const GATHER_BITS: u32 = 0x1020_4080;
/// Multiplying by this moves the bottom four bits to the lowest bit of each byte.
const SCATTER_BITS: u32 = 0x0020_4081;

/// The field of each bit plane of a value, from the lowest. `None` is a plane of zeros.
pub(super) type BitPlanes = [Option<usize>; 8];

/// A kernel with its arguments. The methods that append instructions return their indices.
#[derive(Default)]
pub(super) struct Circuit {
    pub kernel: Kernel,
    /// The field of each input.
    pub fields: Vec<usize>,
    pub uniforms: Vec<Operand>,
}

impl Circuit {
    fn constant(&mut self, ty: Type, bits: u32) -> usize {
        self.kernel.push(Operation::Primitive(Primitive::Const(bits.into())), ty)
    }

    fn uniform(&mut self, ty: Type, operand: Operand) -> usize {
        self.uniforms.push(operand);
        self.kernel.push(Operation::Uniform(self.uniforms.len() - 1), ty)
    }

    fn binary_constant(&mut self, op: Binary, a: usize, bits: u32) -> usize {
        if bits == 0 && matches!(op, Binary::Shl | Binary::Shr) {
            return a;
        }
        let b = self.constant(self.kernel.instructions[a].ty, bits);
        self.kernel.push_binary(op, a, b)
    }

    /// Loads a word of `field`, or 0 where there is none.
    fn load(&mut self, field: Option<usize>, offset: [i32; 2]) -> usize {
        let Some(field) = field else { return self.constant(Type::U32, 0) };
        let input = self.fields.iter().position(|&other| other == field).unwrap_or_else(|| {
            self.fields.push(field);
            self.fields.len() - 1
        });
        self.kernel.push(Operation::Load(input, offset), Type::U32)
    }

    /// Concatenates two words, and extracts the 32 bits from bit `shift` on, which is 1 to 31.
    fn funnel_shift(&mut self, low: usize, high: usize, shift: u32) -> usize {
        let low = self.binary_constant(Binary::Shr, low, shift);
        let high = self.binary_constant(Binary::Shl, high, u32::BITS - shift);
        self.kernel.push_binary(Binary::Or, low, high)
    }

    /// Fills a word with bit `plane` of `scalar`.
    fn broadcast_bit(&mut self, scalar: Operand, plane: usize) -> usize {
        let value = self.uniform(Type::U32, scalar);
        let shifted = self.binary_constant(Binary::Shr, value, plane as u32);
        let bit = self.binary_constant(Binary::And, shifted, 1);
        self.binary_constant(Binary::Mul, bit, u32::MAX)
    }

    /// Computes the mask of this word's cells that lie past the near or the far side of `axis`.
    fn mask_outside(&mut self, axis: Axis, is_far_side: bool) -> usize {
        let position = self.kernel.push(Operation::Position(axis), Type::I32);
        let [zeros, ones] = [0, u32::MAX].map(|bits| self.constant(Type::U32, bits));
        if !is_far_side {
            let is_outside = self.binary_constant(Binary::Lt, position, 0);
            return self.kernel.push_select(is_outside, ones, zeros);
        }
        let size = self.uniform(Type::I32, Operand::DomainSize(axis));
        if axis == Axis::Y {
            let is_inside = self.kernel.push_binary(Binary::Lt, position, size);
            return self.kernel.push_select(is_inside, zeros, ones);
        }
        let first_cell = self.binary_constant(Binary::Mul, position, CELLS_PER_WORD);
        let remaining = self.kernel.push_binary(Binary::Sub, size, first_cell);
        let remaining = self.binary_constant(Binary::Max, remaining, 0);
        let is_partial = self.binary_constant(Binary::Lt, remaining, CELLS_PER_WORD);
        let remaining = self
            .kernel
            .push(Operation::Primitive(Primitive::Unary(Unary::Reinterpret, remaining)), Type::U32);
        let mask = self.kernel.push_binary(Binary::Shl, ones, remaining);
        self.kernel.push_select(is_partial, mask, zeros)
    }

    fn finish(mut self, outputs: impl IntoIterator<Item = usize>) -> Self {
        self.kernel.inputs = vec![ElementType::U32; self.fields.len()];
        self.kernel.outputs = outputs.into_iter().map(|output| (output, ElementType::U32)).collect();
        self
    }
}

/// Converts `gates`, whose offsets count cells, to words. `planes` has the field of each of its inputs.
pub(super) fn widen(gates: &Kernel, planes: &[Option<usize>]) -> Circuit {
    let (mut circuit, mut values) = (Circuit::default(), Vec::new());
    for instruction in &gates.instructions {
        let value = match instruction.operation {
            Operation::Load(input, [dx, dy]) => {
                let (word, shift) = (dx.div_euclid(CELLS_PER_WORD as i32), dx as u32 % CELLS_PER_WORD);
                let low = circuit.load(planes[input], [word, dy]);
                if shift == 0 {
                    low
                } else {
                    let high = circuit.load(planes[input], [word + 1, dy]);
                    circuit.funnel_shift(low, high, shift)
                }
            }
            Operation::Primitive(Primitive::Const(bits)) => {
                circuit.constant(Type::U32, if bits == 0 { 0 } else { u32::MAX })
            }
            gate => circuit.kernel.push(gate.map(|operand| values[operand]), Type::U32),
        };
        values.push(value);
    }
    circuit.finish(gates.outputs.iter().map(|&(output, _)| values[output]))
}

/// Collects bit `plane` of the 32 cells in the fields `bytes`.
pub(super) fn pack(bytes: &[usize], plane: usize) -> Circuit {
    let mut circuit = Circuit::default();
    let mut packed = circuit.constant(Type::U32, 0);
    for &field in bytes.iter().rev() {
        let steps = [(Binary::Shr, plane as u32), (Binary::And, LOW_BITS), (Binary::Mul, GATHER_BITS)];
        let word = circuit.load(Some(field), [0, 0]);
        let gathered = steps.into_iter().fold(word, |a, (op, b)| circuit.binary_constant(op, a, b));
        packed = circuit.funnel_shift(gathered, packed, 28);
    }
    circuit.finish([packed])
}

/// Computes the bytes of the 32 cells in `planes`.
pub(super) fn unpack(planes: BitPlanes) -> Circuit {
    let mut circuit = Circuit::default();
    let mut bytes = [circuit.constant(Type::U32, 0); BYTE_WORD_COUNT];
    for (field, plane) in planes.into_iter().zip(0..).filter(|(field, _)| field.is_some()) {
        let bits = circuit.load(field, [0, 0]);
        for (word, first_cell) in bytes.iter_mut().zip((0..).step_by(4)) {
            let steps = [
                (Binary::Shr, first_cell),
                (Binary::And, 0xF),
                (Binary::Mul, SCATTER_BITS),
                (Binary::And, LOW_BITS),
                (Binary::Shl, plane),
            ];
            let scattered = steps.into_iter().fold(bits, |a, (op, b)| circuit.binary_constant(op, a, b));
            *word = circuit.kernel.push_binary(Binary::Or, *word, scattered);
        }
    }
    circuit.finish(bytes)
}

/// Copies `field`, with bit `plane` of each side's constant in the cells past that side.
pub(super) fn fill_outside(field: Option<usize>, plane: usize, constants: [Option<Operand>; 4]) -> Circuit {
    let mut circuit = Circuit::default();
    let mut value = circuit.load(field, [0, 0]);
    // Rows are extended along x first. The masks along x are loop-invariant, and all passes share those along y.
    for (axis, sides) in Axis::BOTH.into_iter().zip(constants.as_chunks::<2>().0) {
        let [mut kept, mut filled] = [u32::MAX, 0].map(|bits| circuit.constant(Type::U32, bits));
        for (constant, is_far_side) in sides.iter().zip([false, true]) {
            let Some(constant) = *constant else { continue };
            let (outside, bits) =
                (circuit.mask_outside(axis, is_far_side), circuit.broadcast_bit(constant, plane));
            let outside_bits = circuit.kernel.push_binary(Binary::And, outside, bits);
            kept = circuit.kernel.push_binary(Binary::Xor, kept, outside);
            filled = circuit.kernel.push_binary(Binary::Or, filled, outside_bits);
        }
        value = circuit.kernel.push_binary(Binary::And, value, kept);
        value = circuit.kernel.push_binary(Binary::Or, value, filled);
    }
    circuit.finish([value])
}
