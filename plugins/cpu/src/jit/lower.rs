//! Lowers a kernel's operations, with the addressing and the peephole rules that every instruction set shares.

use halogrid_compiler::plan::Operation;
use halogrid_compiler::{Binary, Primitive};
use halogrid_core::Type;
use halogrid_core::ir::Axis;

use super::ir::{Address, Operand, Pointer, Value, Width};
use super::isa::{Arithmetic, DataMovement, Isa, LaneType};
use super::select::{PER_CALL, Selector, WARM_UP};
use crate::frame;
use crate::target::Variant;

impl<C: Isa> Selector<'_, C>
where
    Self: Arithmetic + DataMovement,
{
    /// Lowers the kernel's instruction `index`. Constants and complements are left to their users.
    pub fn lower(&mut self, index: usize) -> Option<Value> {
        let (operation, ty) = (self.kernel.instructions[index].operation, self.kernel.instructions[index].ty);
        Some(match operation {
            _ if self.match_constant(index).is_some() || self.match_complement(index).is_some() => {
                return None;
            }
            Operation::Primitive(primitive) => self.lower_primitive(primitive, ty),
            Operation::Load(input, [dx, dy]) => {
                let spacing =
                    if self.config.variant == Variant::Transposed { self.config.lanes() } else { 1 };
                let row = Pointer::Row(frame::INPUTS + input, dy);
                self.load(row, dx * spacing as i32, self.kernel.inputs[input])
            }
            Operation::Uniform(uniform) => {
                self.broadcast(Address::Frame(self.layout.uniforms + uniform), self.config.size_of(ty))
            }
            Operation::Position(Axis::X) => {
                self.load_lazily(self.get_address(Pointer::Word(frame::COLUMNS), 4, 0))
            }
            Operation::Position(Axis::Y) => {
                let row =
                    self.kernel.instructions[..index].iter().filter(|it| it.operation == operation).count();
                self.broadcast(self.get_address(Pointer::Word(frame::ROWS), 4, row as i32), 4)
            }
            Operation::Slide(value, distance) => self.lower_slide(value, distance, ty),
            Operation::Gather(table, indices) => self.lower_gather(table, indices),
        })
    }

    fn lower_primitive(&mut self, primitive: Primitive<usize>, ty: Type) -> Value {
        let from = primitive.operands().next().map_or(ty, |operand| self.kernel.instructions[operand].ty);
        match primitive {
            Primitive::Binary(op @ (Binary::Shl | Binary::Shr), a, b)
                if let Some(count) = self.match_constant(b) =>
            {
                let (is_signed, a) = (self.kernel.instructions[a].bounds.0 < 0, self.get_operand(a));
                self.shift(op, a, count as u8, is_signed)
            }
            Primitive::Binary(Binary::ReduceAngle(kind), a, b) => {
                self.lower_angle_reduction(kind, [a, b], ty)
            }
            // A blend is expensive, and a mask is all ones where it selects the first value.
            Primitive::Select(condition, a, b)
                if !(self.config.has_masks() || self.has_narrow_mask(ty))
                    && let Some(kept) =
                        [b, a].into_iter().position(|it| self.match_constant(it) == Some(0)) =>
            {
                let [mask, value] = [condition, [a, b][kept]].map(|it| self.get_operand(it));
                if kept == 0 {
                    self.binary(Binary::And, mask, value, Type::U32)
                } else {
                    self.and_not(mask, value)
                }
            }
            Primitive::Binary(Binary::And, a, b)
                if let Some(operands) =
                    [(a, b), (b, a)].into_iter().find_map(|(a, b)| Some([self.match_complement(a)?, b])) =>
            {
                let [inverted, other] = operands.map(|operand| self.get_operand(operand));
                self.and_not(inverted, other)
            }
            _ => match primitive.map(|operand| self.get_operand(operand)) {
                Primitive::Const(_) => unreachable!("constants are loaded where they are used"),
                Primitive::Unary(op, a) => self.unary(op, a, from, ty),
                Primitive::Binary(op, a, b) if op.compares() => self.compare(op, a, b, from),
                Primitive::Binary(op, a, b) => self.binary(op, a, b, ty),
                Primitive::Select(condition, a, b) => self.blend(condition, a, b, ty),
                Primitive::Fma(signs, a, b, c) => self.fma(signs, [a, b, c], ty),
            },
        }
    }

    fn lower_gather(&mut self, table: usize, indices: [usize; 2]) -> Value {
        let (element, first_word) = (self.kernel.tables[table], self.layout.get_table(table));
        // Lanes past the end of a row are undefined, so the indices are clamped again.
        let [x, y] = [0, 1].map(|axis| {
            let (index, last) = (self.get_operand(indices[axis]), self.broadcast_word(first_word + 2 + axis));
            self.binary(Binary::Min, index, last, Type::U32)
        });
        let pitch = self.broadcast_word(first_word + 1);
        let row = self.binary(Binary::Mul, y, pitch, Type::U32);
        let column = self.shift(Binary::Shl, x, element.bytes().ilog2() as u8, false);
        let offsets = self.binary(Binary::Add, row, column, Type::U32);
        self.gather(Pointer::Word(first_word), offsets, element)
    }

    /// Broadcasts the frame's `word` to 4-byte lanes, once for each call.
    fn broadcast_word(&mut self, word: usize) -> Value {
        let section = std::mem::replace(&mut self.current, PER_CALL);
        let value = self.broadcast(Address::Frame(word), 4);
        self.current = section;
        self.import(PER_CALL, value)
    }

    /// Narrows the kernel's `output` for the current vector to its element type, and stores it with opcode `code`.
    pub fn store_with(&mut self, code: C, output: usize) {
        let (index, element) = self.kernel.outputs[output];
        let (value, lane_bytes) = (self.get_operand(index), self.config.size_of(element.read_as()));
        let packed =
            if element.bytes() < lane_bytes { self.narrow(value, lane_bytes, element) } else { value };
        let per_row = self.kernel.outputs.len() / self.config.row_count;
        let row = Pointer::Row(self.layout.outputs + output % per_row, (output / per_row) as i32);
        let source = Operand::Register(packed, Width::Low(element.bytes() * self.config.lanes()));
        self.emit_store(code, self.get_address(row, element.bytes(), 0), source);
    }

    /// Returns the address in `pointer` of the cells of `bytes` bytes that start `dx` columns from the current vector.
    pub fn get_address(&self, pointer: Pointer, bytes: usize, dx: i32) -> Address {
        let vector = if self.current == WARM_UP { -1 } else { self.copy as i32 };
        let offset = (dx + vector * self.config.lanes() as i32) * bytes as i32;
        Address::Indexed { pointer, scale: bytes as u8, offset }
    }

    pub fn get_lane_type(&self, ty: Type) -> LaneType {
        match (ty, self.config.lane_bytes) {
            (_, 1) => LaneType::U8,
            (_, 2) => LaneType::I16,
            (Type::F64, _) => LaneType::F64,
            (Type::F32, _) => LaneType::F32,
            (Type::U32, _) => LaneType::U32,
            (Type::I32 | Type::Bool, _) => LaneType::I32,
        }
    }

    /// Returns whether a mask for values of type `ty` is a vector with narrower lanes than the kernel's.
    pub fn has_narrow_mask(&self, ty: Type) -> bool {
        !self.config.has_masks() && self.config.size_of(ty) < self.config.lane_bytes
    }

    /// Applies the bitwise `op` to `a` and a constant with `bits` in lanes of `bytes` bytes.
    pub fn apply_constant(&mut self, op: Binary, a: Value, bits: u64, bytes: usize) -> Value {
        let constant = self.splat(bits, bytes);
        self.binary(op, a, constant, Type::U32)
    }

    pub fn match_constant(&self, index: usize) -> Option<u64> {
        let operation = self.kernel.instructions[index].operation;
        if let Operation::Primitive(Primitive::Const(bits)) = operation { Some(bits) } else { None }
    }

    /// Returns the instruction whose bytes the instruction `index` inverts. An and-not does that at no cost.
    pub fn match_complement(&self, index: usize) -> Option<usize> {
        let match_xor = |index: usize| match self.kernel.instructions[index].operation {
            Operation::Primitive(Primitive::Binary(Binary::Xor, value, ones))
                if self.config.lane_bytes == 1 =>
            {
                (self.match_constant(ones) == Some(255)).then_some(value)
            }
            _ => None,
        };
        match_xor(index).filter(|&value| match_xor(value).is_none())
    }
}
