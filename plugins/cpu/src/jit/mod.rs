//! Compiles kernels to machine code: `select` chooses vector instructions on virtual registers, `schedule` orders them,
//! `allocate` assigns physical registers, and `assemble` adds the loops. Each instruction set implements the traits
//! of `isa` and `emitter`.

#![cfg_attr(target_arch = "aarch64", allow(dead_code, reason = "NEON has no masks or immediates"))]

mod allocate;
mod angles;
mod assemble;
mod config;
mod emitter;
mod ir;
mod isa;
mod lower;
#[cfg(any(target_arch = "aarch64", test))]
mod neon;
mod schedule;
mod select;
mod sliding_window;
mod unroll_and_jam;
#[cfg(target_arch = "x86_64")]
mod x86;

use std::fmt;

use config::VectorConfig;
use halogrid_compiler::Kernel;
use halogrid_compiler::plan::Operation;
use halogrid_sdk::{Error, Result};
#[cfg(target_arch = "x86_64")]
use iced_x86::Code as Native;
use isa::Isa;
use memmap2::{Mmap, MmapMut};
#[cfg(target_arch = "aarch64")]
use neon::opcodes::Code as Native;

use crate::target::{CodeTarget, Variant};

/// Computes rows `first..end` of a stage, given its `frame` and private `scratch` memory.
#[cfg(target_arch = "x86_64")]
type EntryPoint = unsafe extern "sysv64" fn(frame: *const u64, first: i64, end: i64, scratch: *mut u8);
#[cfg(target_arch = "aarch64")]
type EntryPoint = unsafe extern "C" fn(frame: *const u64, first: i64, end: i64, scratch: *mut u8);

/// A kernel in executable memory, after the constants that it reads.
pub(crate) struct Function {
    pub entry: EntryPoint,
    /// It must be called for a multiple of this many rows.
    pub row_count: i64,
    /// The cells of a row that one iteration of its main loop computes.
    pub stride: i64,
    pub scratch_bytes: usize,
    memory: Mmap,
    entry_offset: usize,
}

/// Compiles `variant` of `kernel` for `target`: a function for several rows if that is faster, then one for a single row.
pub(crate) fn compile(kernel: &Kernel, target: CodeTarget, variant: Variant) -> Result<Vec<Function>> {
    let mut floats = kernel.instructions.iter().filter(|it| it.ty.is_float());
    let has_float_arithmetic = floats.any(|it| matches!(it.operation, Operation::Primitive(_)));
    let flushes_subnormals = target.may_flush_subnormals && has_float_arithmetic;
    let (path, lane_bytes) = (target.path, kernel.lane_bytes());
    let config = |row_count| VectorConfig { path, lane_bytes, row_count, variant, flushes_subnormals };
    let jammed = unroll_and_jam::find_best(kernel).map(|(it, rows)| compile_function(&it, config(rows)));
    jammed.into_iter().chain([compile_function(kernel, config(1))]).collect()
}

fn compile_function(kernel: &Kernel, config: VectorConfig) -> Result<Function> {
    let (code, scratch_bytes) = assemble::assemble(select::select::<Native>(kernel, config), config);
    // The pages are first writable, then executable, and never both.
    let mut pages = MmapMut::map_anon(code.bytes.len())
        .map_err(|error| Error::OutOfMemory(format!("cannot map pages for generated code: {error}")))?;
    pages.copy_from_slice(&code.bytes);
    let memory = pages.make_exec().map_err(|error| {
        Error::Unsupported(format!(
            "the system forbids generated code ({error}); set HALOGRID_CPU_PATH=portable"
        ))
    })?;
    #[cfg(target_arch = "aarch64")]
    // SAFETY: the range is mapped.
    if !unsafe { clear_cache::clear_cache(memory.as_ptr(), memory.as_ptr_range().end) } {
        return Err(Error::Unsupported("the system did not flush the instruction cache".into()));
    }
    // SAFETY: `assemble` wrote a function of this type there, and `memory` lives as long as `entry`.
    let entry = unsafe { std::mem::transmute::<*const u8, EntryPoint>(memory.as_ptr().add(code.entry)) };
    let (row_count, stride) = (config.row_count as i64, (code.unroll_factor * config.lanes()) as i64);
    Ok(Function { entry, row_count, stride, scratch_bytes, memory, entry_offset: code.entry })
}

impl fmt::Display for Function {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Native::disassemble(&self.memory[self.entry_offset..], self.entry_offset)
            .try_for_each(|(address, text)| writeln!(f, "  {address:#06X}  {text}"))
    }
}
