//! The encodings of the vector instructions that kernels use. All work on whole registers unless they say otherwise.

use halogrid_compiler::{Binary, Unary};

use crate::jit::isa::{LaneType, Timing, Unit};

#[derive(Debug, Clone, Copy)]
pub(in crate::jit) enum Code {
    /// A word that lacks only its registers: the result's, and up to two operands'.
    Compute(u32, Timing),
    /// Of so many low bytes of a register.
    Load(usize),
    Store(usize),
    /// Loads a cell of so many bytes for each lane, and packs them at the low end.
    Gather(usize),
    ConditionalCall,
}

/// The timings on Arm's larger cores, whose two to four vector units are nearly symmetric.
pub(super) const SIMPLE: Timing = (Unit::Any, 0.25, 2.0);
const PRODUCT: Timing = (Unit::Any, 0.25, 4.0);
const DIVISION: Timing = (Unit::Divide, 7.0, 11.0);

const fn simple(word: u32) -> Code {
    Code::Compute(word, SIMPLE)
}

pub(super) const OR_WORD: u32 = 0x4EA0_1C00;
/// `a & !b`.
pub(super) const AND_NOT: Code = simple(0x4E60_1C00);
/// The forms of a blend: `bsl` overwrites the mask, `bif` the first value, and `bit` the second.
pub(super) const BLEND: [Code; 3] = [simple(0x6E60_1C00), simple(0x6EE0_1C00), simple(0x6EA0_1C00)];
/// The bytes of `a` at the indices in `b`, or 0 for an index past the last.
pub(super) const SHUFFLE_BYTES: Code = simple(0x4E00_0000);
/// The odd 4-byte lanes of `a`, and then those of `b`.
pub(super) const ODD_LANES: Code = simple(0x4E80_5800);
/// The whole products of the low two unsigned 4-byte lanes, and of the high two.
pub(super) const WIDE_PRODUCTS: [Code; 2] =
    [Code::Compute(0x2EA0_C000, PRODUCT), Code::Compute(0x6EA0_C000, PRODUCT)];
pub(super) const NEGATE_I32: Code = simple(0x6EA0_B800);

/// These read the low half of a register, or write it.
pub(super) const I16_TO_I32: Code = simple(0x0F10_A400);
pub(super) const I32_TO_I64: Code = simple(0x0F20_A400);
pub(super) const F16_TO_F32: Code = simple(0x0E21_7800);
pub(super) const F32_TO_F64: Code = simple(0x0E61_7800);
pub(super) const F32_TO_F16: Code = simple(0x0E21_6800);
pub(super) const F64_TO_F32: Code = simple(0x0E61_6800);

/// The bit that makes an instruction on signed integers one on unsigned ones.
const UNSIGNED: u32 = 1 << 29;

fn with_lane_size(word: u32, lane: LaneType, timing: Timing) -> Code {
    let size = match lane {
        LaneType::U8 | LaneType::F32 => 0,
        LaneType::I16 | LaneType::F64 => 1,
        LaneType::I32 | LaneType::U32 => 2,
    };
    Code::Compute(word | size << 22, timing)
}

/// Returns `op` on `lane`. Comparisons swap their operands. `Ne`, and `Min` and `Max` of floats, have no instruction.
pub(super) fn binary(op: Binary, lane: LaneType) -> Code {
    use Binary::*;
    let unsigned = if matches!(lane, LaneType::U8 | LaneType::U32) { UNSIGNED } else { 0 };
    let (word, timing) = match (op, matches!(lane, LaneType::F32 | LaneType::F64)) {
        (And, _) => return simple(0x4E20_1C00),
        (Or, _) => return simple(OR_WORD),
        (Xor, _) => return simple(0x6E20_1C00),
        (Add, true) => (0x4E20_D400, SIMPLE),
        (Sub, true) => (0x4EA0_D400, SIMPLE),
        (Mul, true) => (0x6E20_DC00, PRODUCT),
        (Div, true) => (0x6E20_FC00, DIVISION),
        (Eq, true) => (0x4E20_E400, SIMPLE),
        (Lt, true) => (0x6EA0_E400, SIMPLE),
        (Le, true) => (0x6E20_E400, SIMPLE),
        (Add, false) => (0x4E20_8400, SIMPLE),
        (Sub, false) => (0x6E20_8400, SIMPLE),
        (Mul, false) => (0x4E20_9C00, PRODUCT),
        (Min, false) => (0x4E20_6C00 | unsigned, SIMPLE),
        (Max, false) => (0x4E20_6400 | unsigned, SIMPLE),
        (Eq, false) => (0x6E20_8C00, SIMPLE),
        (Lt, false) => (0x4E20_3400 | unsigned, SIMPLE),
        (Le, false) => (0x4E20_3C00 | unsigned, SIMPLE),
        _ => unreachable!("{op:?} is not chosen for {lane:?} lanes"),
    };
    with_lane_size(word, lane, timing)
}

/// Returns `op` on `lane`, with a result as wide. `Convert` truncates a float; see [`to_float`] for integers.
pub(super) fn unary(op: Unary, lane: LaneType) -> Code {
    use Unary::*;
    let (word, timing) = match (op, lane) {
        (Not, _) => return simple(0x6E20_5800),
        (Abs, LaneType::I16 | LaneType::I32) => (0x4E20_B800, SIMPLE),
        (Abs, _) => (0x4EA0_F800, SIMPLE),
        (Neg, _) => (0x6EA0_F800, SIMPLE),
        (Sqrt, _) => (0x6EA1_F800, DIVISION),
        (Floor, _) => (0x4E21_9800, PRODUCT),
        (Ceil, _) => (0x4EA1_8800, PRODUCT),
        (Round, _) => (0x4E21_8800, PRODUCT),
        (Convert, _) => (0x4EA1_B800, PRODUCT),
        _ => unreachable!("{op:?} is no one instruction"),
    };
    with_lane_size(word, lane, timing)
}

/// Returns the conversion to `lane` from a signed integer of the same width.
pub(super) fn to_float(lane: LaneType) -> Code {
    with_lane_size(0x4E21_D800, lane, PRODUCT)
}

/// Returns the instruction that adds a product to its result's register, or `subtracts` it.
pub(super) fn fma(subtracts: bool, lane: LaneType) -> Code {
    with_lane_size(if subtracts { 0x4EA0_CC00 } else { 0x4E20_CC00 }, lane, PRODUCT)
}

/// Returns the instruction that shifts each lane of `a` left by the signed low byte of that lane of `b`.
pub(super) fn shift(lane: LaneType, is_signed: bool) -> Code {
    with_lane_size(0x4E20_4400 | if is_signed { 0 } else { UNSIGNED }, lane, SIMPLE)
}

/// Returns `ext`, which takes the bytes of `a` from `first` on and then those of `b`, in vectors of `length` 8 or 16.
pub(super) fn extract(length: usize, first: usize) -> Code {
    simple(0x2E00_0000 | u32::from(length == 16) << 30 | (first as u32) << 11)
}

/// Returns `dup`, which copies the first lane of `bytes` bytes to all others.
pub(super) fn broadcast(bytes: usize) -> Code {
    simple(0x4E00_0400 | (bytes as u32) << 16)
}
