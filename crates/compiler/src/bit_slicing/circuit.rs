//! A circuit of logic gates that is simplified as it grows, and its kernel on bytes.

use std::ops::Not;

use halogrid_core::{ElementType, Type};
use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::plan::Operation;
use crate::{Binary, Bounds, Kernel, Primitive};

pub(super) const BYTE: Bounds = Bounds(0, 255);

/// A gate's output, or its complement.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Bit {
    gate: usize,
    is_inverted: bool,
}

impl Bit {
    pub const ZERO: Self = Self { gate: 0, is_inverted: false };
    pub const ONE: Self = Self { gate: 0, is_inverted: true };

    pub fn invert_if(self, condition: bool) -> Self {
        Self { is_inverted: self.is_inverted ^ condition, ..self }
    }

    fn uninverted(self) -> Self {
        Self { is_inverted: false, ..self }
    }
}

impl Not for Bit {
    type Output = Self;

    fn not(self) -> Self {
        self.invert_if(true)
    }
}

/// Only `And` has an inverted operand, and at most one, which is a single and-not instruction.
pub(super) struct Circuit {
    pub gates: IndexSet<Operation<Bit>, FxBuildHasher>,
}

impl Circuit {
    pub fn new() -> Self {
        Self { gates: IndexSet::from_iter([Operation::Primitive(Primitive::Const(0))]) }
    }

    pub fn add_gate(&mut self, gate: Operation<Bit>) -> Bit {
        Bit { gate: self.gates.insert_full(gate).0, is_inverted: false }
    }

    fn add_logic(&mut self, op: Binary, a: Bit, b: Bit) -> Bit {
        self.add_gate(Operation::Primitive(Primitive::Binary(op, a, b)))
    }

    pub fn slide(&mut self, a: Bit, cells: u8) -> Bit {
        if a.uninverted() == Bit::ZERO {
            return a;
        }
        self.add_gate(Operation::Slide(a.uninverted(), cells)).invert_if(a.is_inverted)
    }

    pub fn and(&mut self, a: Bit, b: Bit) -> Bit {
        match (a, b) {
            (Bit::ZERO, _) | (_, Bit::ZERO) => Bit::ZERO,
            (Bit::ONE, other) | (other, Bit::ONE) => other,
            _ if a == b => a,
            _ if a == !b => Bit::ZERO,
            _ if a.is_inverted && b.is_inverted => !self.add_logic(Binary::Or, !a, !b),
            _ => self.add_logic(Binary::And, a, b),
        }
    }

    pub fn or(&mut self, a: Bit, b: Bit) -> Bit {
        !self.and(!a, !b)
    }

    pub fn xor(&mut self, a: Bit, b: Bit) -> Bit {
        let uninverted = match (a.uninverted(), b.uninverted()) {
            (Bit::ZERO, other) | (other, Bit::ZERO) => other,
            (a, b) if a == b => Bit::ZERO,
            (a, b) => self.add_logic(Binary::Xor, a, b),
        };
        uninverted.invert_if(a.is_inverted ^ b.is_inverted)
    }

    /// Returns `a` where `condition` is set, and `b` elsewhere.
    pub fn select(&mut self, condition: Bit, a: Bit, b: Bit) -> Bit {
        match (a, b) {
            _ if a == b => a,
            (Bit::ONE, _) => self.or(condition, b),
            (_, Bit::ONE) => self.or(!condition, a),
            _ if a == !b => self.xor(condition, b),
            _ => {
                let (first, second) = (self.and(condition, a), self.and(!condition, b));
                self.or(first, second)
            }
        }
    }

    /// Returns the kernel that loads `inputs` planes and stores `outputs`.
    pub fn to_kernel(&self, inputs: usize, outputs: &[Bit]) -> Kernel {
        let mut is_needed = vec![false; self.gates.len()];
        outputs.iter().for_each(|bit| is_needed[bit.gate] = true);
        for (index, gate) in self.gates.iter().enumerate().rev() {
            let is_live = is_needed[index];
            gate.operands().for_each(|bit| is_needed[bit.gate] |= is_live);
        }
        let mut builder = KernelBuilder::default();
        for (index, &gate) in self.gates.iter().enumerate().filter(|&(index, _)| is_needed[index]) {
            let operation = gate.map(|bit| builder.get_value(bit));
            builder.define(Bit { gate: index, is_inverted: false }, operation);
        }
        let outputs = outputs.iter().map(|&bit| (builder.get_value(bit), ElementType::U8)).collect();
        Kernel { inputs: vec![ElementType::U8; inputs], outputs, ..builder.kernel }
    }
}

#[derive(Default)]
struct KernelBuilder {
    kernel: Kernel,
    values: FxHashMap<Bit, usize>,
}

impl KernelBuilder {
    /// Emits `operation` as the value of `bit`.
    fn define(&mut self, bit: Bit, operation: Operation) {
        self.values.insert(bit, self.kernel.push_bounded(operation, Type::I32, BYTE));
    }

    /// Returns the instruction for `bit`, whose gate has been emitted.
    fn get_value(&mut self, bit: Bit) -> usize {
        if !self.values.contains_key(&bit) {
            let ones = self.kernel.push_bounded(Operation::Primitive(Primitive::Const(255)), Type::I32, BYTE);
            self.define(bit, Operation::Primitive(Primitive::Binary(Binary::Xor, self.values[&!bit], ones)));
        }
        self.values[&bit]
    }
}
