//! The boundary between generated code and Rust: FPCR, and the calling convention of callbacks.

use super::encode::{
    Access, Condition, RELOADED, RETURN, Register, STACK, SUBS, TEMP, X, ZERO, encode_jump, word,
};
use super::opcodes::Code;
use crate::jit::emitter::{Assembler, CALLBACK_VECTOR_BYTES, CallSite, Callbacks, Emitter, Location};
use crate::jit::ir::Address;

const LINK: X = 30;
const FLUSH_TO_ZERO: i64 = 1 << 24;
/// `msr fpcr, x`.
const WRITE_FPCR: u32 = 0xD51B_4400;
/// `umov` of an 8-byte lane, whose index is bit 20.
const MOVE_LANE: u32 = 0x4E08_3C00;
const OR_REGISTERS: u32 = 0xAA00_0000;
/// Turns `b` into `bl`.
const WITH_LINK: u32 = 1 << 31;
/// `blr`, whose register is the second.
const CALL_REGISTER: u32 = 0xD63F_0000;

impl Emitter<Code> {
    /// Enables or disables flush-to-zero, if the function uses it. Rust calls in the default mode, so none is saved.
    pub(super) fn set_flush_to_zero(&mut self, is_enabled: bool) {
        if self.config.flushes_subnormals {
            self.set_temp(if is_enabled { FLUSH_TO_ZERO } else { 0 });
            self.emit(WRITE_FPCR, &[TEMP]);
        }
    }
}

impl Callbacks for Emitter<Code> {
    /// Clobbers [`RELOADED`], as the stub does.
    fn jump_if_any(&mut self, condition: Location) {
        let Location::Vector(condition, _) = condition else { unreachable!("a condition is a vector") };
        self.reloaded = None;
        self.emit(MOVE_LANE, &[RELOADED, condition]);
        self.emit(MOVE_LANE | 1 << 20, &[TEMP, condition]);
        self.emit(OR_REGISTERS, &[TEMP, TEMP, RELOADED]);
        self.emit(SUBS, &[ZERO, TEMP, ZERO]);
        self.reserve_jump(Condition::Ne);
    }

    fn patch_jump(&mut self, end: usize) {
        let jump = encode_jump(end - 4, self.bytes.len());
        self.bytes[end - 4..end].copy_from_slice(&jump.to_le_bytes());
    }

    /// Writes the function that calls [`RELOADED`] with the stub's vectors, the lane count and [`TEMP`].
    fn write_trampoline(&mut self) {
        let vectors =
            (0..self.config.count_registers(false)).map(|it| Register::Vector(it, self.config.bytes()));
        let saved = vectors.chain((0..RELOADED).chain([LINK]).map(Register::General));
        let slots = Vec::from_iter(saved.enumerate().map(|(slot, it)| (it, word(STACK, 2 * slot))));
        let frame_bytes = 16 * slots.len() as i64;
        self.add_immediate(STACK, STACK, -frame_bytes);
        slots.iter().for_each(|&(register, slot)| self.access(Access::Store, register, slot));
        self.add_immediate(0, STACK, frame_bytes);
        self.add_immediate(2, TEMP, 0);
        self.set_temp(self.config.lanes() as i64);
        self.add_immediate(1, TEMP, 0);
        self.set_flush_to_zero(false);
        self.emit(CALL_REGISTER, &[0, RELOADED]);
        self.set_flush_to_zero(true);
        slots.iter().for_each(|&(register, slot)| self.access(Access::Load, register, slot));
        self.add_immediate(STACK, STACK, frame_bytes);
        self.emit(RETURN, &[]);
    }

    fn write_stub(&mut self, site: CallSite, trampoline: usize) {
        // The link register goes after the two vectors.
        let (link_slot, frame_bytes) = (Address::Stack(2), 3 * CALLBACK_VECTOR_BYTES as i64);
        self.add_immediate(STACK, STACK, -frame_bytes);
        (0..2).for_each(|slot| self.copy(Location::Memory(Address::Stack(slot)), site.vectors[slot]));
        self.access_address(Access::Store, Register::General(LINK), link_slot);
        self.access_address(Access::Load, Register::General(RELOADED), site.callback);
        self.set_temp(site.immediate.into());
        self.emit(encode_jump(self.bytes.len(), trampoline) | WITH_LINK, &[]);
        self.copy(site.vectors[0], Location::Memory(Address::Stack(0)));
        self.access_address(Access::Load, Register::General(LINK), link_slot);
        self.add_immediate(STACK, STACK, frame_bytes);
        self.emit(encode_jump(self.bytes.len(), site.return_offset), &[]);
    }
}
