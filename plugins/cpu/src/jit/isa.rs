//! The traits that an instruction set implements. Shared code knows nothing else of the CPU but its [`VectorConfig`].

use halogrid_compiler::{Binary, Fusion, Unary};
use halogrid_core::{ElementType, Type};

use super::config::VectorConfig;
use super::ir::{Address, Instruction, Operand, Pointer, Value};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum LaneType {
    U8,
    I16,
    I32,
    U32,
    F32,
    F64,
}

/// The execution units of a core.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Unit {
    Add,
    Multiply,
    /// It is not pipelined.
    Divide,
    /// It moves cells between the halves of a vector.
    Shuffle,
    Store,
    Any,
}

/// An instruction's unit, the cycles for which it occupies that, and its latency. Only the proportions matter.
pub(super) type Timing = (Unit, f32, f32);

/// An instruction set, implemented by the type of its opcodes.
pub(super) trait Isa: Copy {
    /// The opcode of a call to Rust that happens only if a lane of its first operand, a `bool`, is true. The second
    /// operand is a vector, and the third is the constant that holds the callback's address. The callback receives a
    /// pointer to copies of the tied operand and of that vector, the lane count, and the immediate. It leaves the
    /// result in the first copy.
    const CONDITIONAL_CALL: Self;
    /// The words at the start of scratch memory that the function's prologue and loops use.
    const RESERVED_WORDS: usize;

    /// Returns the opcode that stores a whole vector or mask register.
    fn get_store(config: VectorConfig, is_mask: bool) -> Self;

    fn get_timing(instruction: &Instruction<Self>) -> Timing;

    /// Returns the [form](Instruction::forms) that ties the operand at `index` to the result, and that form's operands.
    /// Those are `other`, which `is_loaded` or in memory, and `untied`, which the first form overwrites.
    fn tie_operand(index: usize, other: Value, is_loaded: bool, untied: Value) -> (usize, [Operand; 2]);

    /// Returns the address and the text of each instruction of `code`, which starts at `address`.
    fn disassemble(code: &[u8], address: usize) -> impl Iterator<Item = (usize, String)>;
}

/// Selects instructions for the primitives. Without mask registers, a `bool` is a whole lane of ones or zeros.
pub(super) trait Arithmetic {
    fn unary(&mut self, op: Unary, a: Value, from: Type, to: Type) -> Value;

    /// Computes any `op` but a comparison. Shifts take a count for each lane.
    fn binary(&mut self, op: Binary, a: Value, b: Value, ty: Type) -> Value;

    fn shift(&mut self, op: Binary, a: Value, count: u8, is_signed: bool) -> Value;

    /// Computes `!a & b`.
    fn and_not(&mut self, a: Value, b: Value) -> Value;

    fn compare(&mut self, op: Binary, a: Value, b: Value, ty: Type) -> Value;

    fn blend(&mut self, condition: Value, a: Value, b: Value, ty: Type) -> Value;

    fn fma(&mut self, signs: Fusion, operands: [Value; 3], ty: Type) -> Value;
}

/// Selects the instructions that move cells, and that convert between elements and lanes.
pub(super) trait DataMovement {
    /// Fills lanes of `bytes` bytes from `address`.
    fn broadcast(&mut self, address: Address, bytes: usize) -> Value;

    /// Loads the cells of `row` that start `dx` columns from the current vector.
    fn load(&mut self, row: Pointer, dx: i32, element: ElementType) -> Value;

    /// Loads the cells of `table` at the byte `offsets`.
    fn gather(&mut self, table: Pointer, offsets: Value, element: ElementType) -> Value;

    /// Packs the lanes of `value`, of `lane_bytes` each, into narrower cells of `element` at the low end of a register.
    fn narrow(&mut self, value: Value, lane_bytes: usize, element: ElementType) -> Value;

    /// Stores the kernel's `output` for the current vector, whose cells take `bytes`.
    fn store(&mut self, output: usize, bytes: usize);

    /// Concatenates the last `bytes` of `previous` with the start of `current`, in vectors of `length` bytes.
    fn funnel_shift(&mut self, previous: Value, current: Value, length: usize, bytes: usize) -> Value;
}
