//! Selects the instructions that load, gather, shift and store cells.

use halogrid_core::ElementType;

use super::opcodes::{self, Code};
use crate::jit::ir::{Address, Instruction, Operand, Pointer, Value, Width};
use crate::jit::isa::DataMovement;
use crate::jit::select::Selector;

impl Selector<'_, Code> {
    /// Widens `cells`, which are of `element` and packed at the low end of a register, to one in each lane.
    fn unpack(&mut self, cells: Value, element: ElementType) -> Value {
        let (bytes, lane_bytes) = (element.bytes(), self.config.size_of(element.read_as()));
        match element {
            _ if bytes == lane_bytes => cells,
            ElementType::F16 => self.apply(opcodes::F16_TO_F32, [cells]),
            ElementType::I16 => self.apply(opcodes::I16_TO_I32, [cells]),
            _ => self.resize_lanes(cells, bytes, lane_bytes),
        }
    }
}

impl DataMovement for Selector<'_, Code> {
    fn broadcast(&mut self, address: Address, bytes: usize) -> Value {
        let first = self.emit(Instruction::new(Code::Load(bytes), [Operand::Memory(address)]));
        self.apply(opcodes::broadcast(bytes), [first])
    }

    fn load(&mut self, row: Pointer, dx: i32, element: ElementType) -> Value {
        let cells = self.load_lazily(self.get_address(row, element.bytes(), dx));
        self.unpack(cells, element)
    }

    fn gather(&mut self, table: Pointer, offsets: Value, element: ElementType) -> Value {
        let address = Operand::Memory(Address::Gather(table, offsets, Width::Full));
        let cells = self.emit(Instruction::new(Code::Gather(element.bytes()), [address]));
        self.unpack(cells, element)
    }

    fn narrow(&mut self, value: Value, lane_bytes: usize, element: ElementType) -> Value {
        match element {
            ElementType::F16 => self.apply(opcodes::F32_TO_F16, [value]),
            _ => self.resize_lanes(value, lane_bytes, element.bytes()),
        }
    }

    fn store(&mut self, output: usize, bytes: usize) {
        self.store_with(Code::Store(bytes), output);
    }

    fn funnel_shift(&mut self, previous: Value, current: Value, length: usize, bytes: usize) -> Value {
        let extract = opcodes::extract(length, length - bytes);
        if bytes == length { previous } else { self.apply(extract, [previous, current]) }
    }
}
