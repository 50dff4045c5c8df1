//! Selects the instructions that load, gather, shift and store cells.

use halogrid_compiler::Binary;
use halogrid_core::ElementType;
use iced_x86::Code;

use super::opcodes::{self, ALIGN, ALIGN_BYTES, Opcode};
use crate::buffer::CACHE_LINE;
use crate::jit::ir::{Address, Instruction, Operand, Pointer, Value, Width};
use crate::jit::isa::{Arithmetic, DataMovement};
use crate::jit::select::{Selector, UNROLLED};
use crate::target::Variant;

impl Selector<'_, Code> {
    /// Packs the `to` low bytes of each lane of `value`, which has `from` bytes, at the low end of a register.
    fn pack(&mut self, value: Value, from: usize, to: usize) -> Value {
        if self.config.is_avx512() {
            let truncate = Instruction::on_registers(opcodes::truncate(from, to), [value]);
            return self.emit_partial(Width::Low(64 * to / from), truncate);
        }
        // Bytes move only within each half of the register, so the halves' results are joined afterwards.
        let indices = self.add_constant(1, |byte| (byte % 16 / to * from + byte % to) as u64 % 16);
        let (halves, words) = (self.apply(opcodes::SHUFFLE_BYTES, value, indices), 4 * to / from);
        self.permute(halves, |lane| lane / words * 4 + lane % words)
    }

    fn emit_load(&mut self, opcode: Opcode, address: Address) -> Value {
        self.emit(Instruction::new(self.config.choose(opcode), [Operand::Memory(address)]))
    }

    fn build_align(&self, opcode: Opcode, low: Value, high: Value, count: usize) -> Instruction<Code> {
        self.build_binary(opcode, high, low).with_immediate(count as u8)
    }
}

impl DataMovement for Selector<'_, Code> {
    fn broadcast(&mut self, address: Address, bytes: usize) -> Value {
        self.emit_load(opcodes::broadcast(bytes), address)
    }

    fn load(&mut self, row: Pointer, dx: i32, element: ElementType) -> Value {
        let (bytes, lanes) = (element.bytes(), self.config.lanes() as i32);
        let widening = match (element, self.config.lane_bytes) {
            (ElementType::F16, _) => opcodes::F16_TO_F32,
            (ElementType::U8, 2) => opcodes::U8_TO_I16,
            (ElementType::U8, 4..) => opcodes::U8_TO_I32,
            (ElementType::U16, 4..) => opcodes::U16_TO_I32,
            (ElementType::I16, 4..) => opcodes::I16_TO_I32,
            // An unaligned 64-byte load always crosses a cache line, which costs more than shifting two aligned ones. In
            // AVX2 the shift costs more than the load.
            (_, 4..) if self.config.is_avx512() && bytes == self.config.lane_bytes && dx % lanes != 0 => {
                let start = dx.div_euclid(lanes) * lanes;
                let [low, high] =
                    [start, start + lanes].map(|dx| self.load_lazily(self.get_address(row, bytes, dx)));
                return self.funnel_shift(low, high, 64, (start + lanes - dx) as usize * bytes);
            }
            _ => return self.load_lazily(self.get_address(row, bytes, dx)),
        };
        self.emit_load(widening, self.get_address(row, bytes, dx))
    }

    fn gather(&mut self, table: Pointer, offsets: Value, element: ElementType) -> Value {
        let width = if element.bytes() == 8 { self.half_width() } else { Width::Full };
        let address = Operand::Memory(Address::Gather(table, offsets, width));
        let gather = Instruction::new(self.config.choose(opcodes::gather(element.bytes())), [address]);
        let zero = self.splat(0, 8);
        let words = self.emit(Instruction { tied: Some(zero), ..gather });
        match element {
            ElementType::U8 | ElementType::U16 => {
                let mask = self.splat((1 << (8 * element.bytes())) - 1, 4);
                self.apply(opcodes::AND, words, mask)
            }
            ElementType::I16 => {
                let high = self.shift(Binary::Shl, words, 16, false);
                self.shift(Binary::Shr, high, 16, true)
            }
            ElementType::F16 => {
                let halves = self.pack(words, 4, 2);
                self.widen(opcodes::F16_TO_F32, halves)
            }
            ElementType::F32 | ElementType::F64 | ElementType::I32 | ElementType::U32 => words,
        }
    }

    fn narrow(&mut self, value: Value, lane_bytes: usize, element: ElementType) -> Value {
        match element {
            ElementType::F16 => self.convert_to_f16(value),
            _ => self.pack(value, lane_bytes, element.bytes()),
        }
    }

    /// Groups the non-temporal stores to one cache line, since write combining needs them to be consecutive.
    fn store(&mut self, output: usize, bytes: usize) {
        let fills_lines = self.current == UNROLLED && (self.copy_count * bytes).is_multiple_of(CACHE_LINE);
        let streaming =
            opcodes::stream(bytes).filter(|_| self.config.variant == Variant::Streaming && fills_lines);
        let (end, store_count) = (self.copy + 1, streaming.map_or(1, |_| CACHE_LINE / bytes));
        if end.is_multiple_of(store_count) {
            for copy in end - store_count..end {
                self.copy = copy;
                self.store_with(self.config.choose(streaming.unwrap_or(opcodes::store(bytes))), output);
            }
        }
    }

    fn funnel_shift(&mut self, previous: Value, current: Value, length: usize, bytes: usize) -> Value {
        let is_avx512 = self.config.is_avx512();
        if length < self.config.bytes() {
            let halves = [current, previous].map(|value| Operand::Register(value, self.half_width()));
            let align = Instruction::new(self.config.choose(opcodes::ALIGN_HALVES), halves);
            let count = (length - bytes) / if is_avx512 { 4 } else { 1 };
            return self.emit_partial(self.half_width(), align.with_immediate(count as u8));
        }
        if is_avx512 && bytes.is_multiple_of(4) {
            return self.emit(self.build_align(ALIGN, previous, current, (length - bytes) / 4));
        }
        // Bytes move only within each 16, so those are first paired with the 16 before them, once for all distances.
        let align = self.build_align(ALIGN, previous, current, if is_avx512 { 12 } else { 3 });
        let mut earlier = self.sections[self.current].instructions.iter().rev();
        let existing = earlier.find(|it| {
            it.code == align.code && it.operands == align.operands && it.immediate == align.immediate
        });
        let middle = existing.and_then(Instruction::writes).unwrap_or_else(|| self.emit(align));
        match bytes {
            ..16 => self.emit(self.build_align(ALIGN_BYTES, middle, current, 16 - bytes)),
            16 => middle,
            _ => self.emit(self.build_align(ALIGN_BYTES, previous, middle, 32 - bytes)),
        }
    }
}
