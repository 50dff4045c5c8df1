//! The machine IR: vector instructions on virtual registers, with opcodes of type `C`.

/// A virtual register: an index into [`Section::values`].
pub(super) type Value = usize;

/// A base address that is known when a row starts.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Pointer {
    /// A row of the table in this word of the frame, at this offset from the current row.
    Row(usize, i32),
    /// This word of the frame itself.
    Word(usize),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Address {
    /// `pointer + index * scale + offset`, for the loop's index.
    Indexed {
        pointer: Pointer,
        scale: u8,
        offset: i32,
    },
    /// A pointer plus the byte offset in each lane of a value.
    Gather(Pointer, Value, Width),
    /// This vector of scratch memory.
    Scratch(usize),
    /// A vector of scratch memory that holds a loop-carried value.
    Carried(usize),
    Constant(usize),
    /// This word of the frame, before the first row.
    Frame(usize),
    /// This slot from the stack pointer, in the cold code of a conditional call.
    Stack(usize),
}

/// How much of a register an instruction uses.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Width {
    Full,
    /// This many low bytes.
    Low(usize),
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Operand {
    Register(Value, Width),
    RegisterOrMemory(Value),
    Memory(Address),
}

impl Operand {
    pub fn register(value: Value) -> Self {
        Self::Register(value, Width::Full)
    }

    pub fn value(self) -> Option<Value> {
        match self {
            Self::Register(value, _) | Self::RegisterOrMemory(value) => Some(value),
            Self::Memory(Address::Gather(_, offsets, _)) => Some(offsets),
            Self::Memory(_) => None,
        }
    }
}

#[derive(Debug, Clone)]
pub(super) struct Instruction<C> {
    pub code: C,
    pub result: Option<(Value, Width)>,
    pub operands: Vec<Operand>,
    /// Whether the first two operands commute.
    pub commutes: bool,
    /// An operand that is tied to the result's register, and so is overwritten.
    pub tied: Option<Value>,
    /// The opcode of each form, if it can [tie](super::isa::Isa::tie_operand) other operands. It starts in the first.
    pub forms: Option<[C; 3]>,
    /// The AVX-512 write mask.
    pub mask: Option<Value>,
    pub immediate: Option<u8>,
}

impl<C> Instruction<C> {
    pub fn new(code: C, operands: impl Into<Vec<Operand>>) -> Self {
        let (operands, commutes) = (operands.into(), false);
        Self { code, operands, commutes, result: None, tied: None, forms: None, mask: None, immediate: None }
    }

    pub fn on_registers<const N: usize>(code: C, values: [Value; N]) -> Self {
        Self::new(code, values.map(Operand::register))
    }

    pub fn with_immediate(self, immediate: u8) -> Self {
        Self { immediate: Some(immediate), ..self }
    }

    pub fn reads(&self) -> impl Iterator<Item = Value> {
        self.operands.iter().filter_map(|operand| operand.value()).chain(self.tied).chain(self.mask)
    }

    pub fn writes(&self) -> Option<Value> {
        self.result.map(|(value, _)| value)
    }
}

#[derive(Debug, Clone, Copy, Default)]
pub(super) struct ValueInfo {
    /// Whether it needs an AVX-512 mask register.
    pub is_mask: bool,
    /// An address that holds it, so that it needs no defining instruction and no spill.
    pub home: Option<Address>,
}

impl ValueInfo {
    /// Returns whether it is a vector that is invariant along a row.
    pub fn is_invariant(&self) -> bool {
        !self.is_mask && matches!(self.home, Some(Address::Scratch(_) | Address::Constant(_)))
    }
}

/// A basic block.
pub(super) struct Section<C> {
    pub instructions: Vec<Instruction<C>>,
    pub values: Vec<ValueInfo>,
    /// Whether interleaving its dependency chains gains more than the resulting spills cost.
    pub allows_spills: bool,
}

/// A kernel after instruction selection.
pub(super) struct MachineKernel<C> {
    /// The code for each call, each row, one vector, the unrolled vectors, and the warm-up of sliding windows.
    pub sections: [Section<C>; 5],
    pub unroll_factor: usize,
    pub constants: Vec<[u8; 64]>,
    /// The vectors of scratch memory that pass values between sections.
    pub scratch_slots: usize,
}
