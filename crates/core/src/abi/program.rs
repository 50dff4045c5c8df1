//! Compiling and running programs.

use std::ffi::c_void;

use super::{Device, Place, Sink, Status, Stream};

/// `f32` cells. The codes that follow are in the order of the serialised program's element types.
pub const ELEMENT_F32: u32 = 0;
/// `f64` cells.
pub const ELEMENT_F64: u32 = 1;
/// `f16` cells.
pub const ELEMENT_F16: u32 = 2;
/// `i32` cells.
pub const ELEMENT_I32: u32 = 3;
/// `u32` cells.
pub const ELEMENT_U32: u32 = 4;
/// `i16` cells.
pub const ELEMENT_I16: u32 = 5;
/// `u16` cells.
pub const ELEMENT_U16: u32 = 6;
/// `u8` cells.
pub const ELEMENT_U8: u32 = 7;

/// Use vendors' DNN libraries.
pub const FLAG_ENABLED: u32 = 1;
/// Tune by timing.
pub const FLAG_BENCHMARK: u32 = 2;
/// Keep the `bit_exact` tier.
pub const FLAG_DETERMINISTIC: u32 = 4;
/// Models may use TensorFloat-32.
pub const FLAG_ALLOW_TF32: u32 = 8;
/// Models may use `f16`.
pub const FLAG_ALLOW_F16: u32 = 16;

/// All the steps were done.
pub const STOP_STEPS: u32 = 0;
/// The program's `until` held.
pub const STOP_UNTIL: u32 = 1;
/// The cancel flag was set.
pub const STOP_CANCELLED: u32 = 2;
/// One of the program's checks failed. The grids and vars hold no particular step.
pub const STOP_CHECK: u32 = 3;

/// A compiled program.
#[derive(Debug)]
pub enum Compiled {}

/// The host's flags, by value. They belong in the key of anything that is cached.
#[repr(C)]
#[derive(Debug, Clone, Copy)]
pub struct Flags {
    /// `HG_FLAG_*` bits. A provider ignores those that it does not know.
    pub bits: u32,
    /// How many candidates may be timed; 0 means all.
    pub benchmark_limit: u32,
}

/// A program to accept or compile, borrowed for the call.
#[repr(C)]
#[derive(Debug)]
pub struct Source {
    /// The size of this struct.
    pub size: usize,
    /// The serialised program: `HGIR`, a little-endian 32-bit format version, then the module.
    pub data: *const u8,
    /// The number of bytes.
    pub length: usize,
    /// The flags that it is to keep.
    pub flags: Flags,
}

/// A 2D array on the device.
#[repr(C)]
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Array {
    /// Where the first cell of the interior is.
    pub place: Place,
    /// One of `HG_ELEMENT_*`.
    pub element: u32,
    /// Columns and rows of the interior.
    pub cells: [usize; 2],
    /// Columns and rows of halo on each side. A run writes nothing but the interior.
    pub halo: [usize; 2],
}

/// The array of one grid in a run.
#[repr(C)]
#[derive(Debug, Clone, Copy)]
pub struct Binding {
    /// The array. Written arrays overlap no other.
    pub array: Array,
    /// Whether the provider may spare a copy by leaving the result elsewhere and storing that array
    /// here. It must be leased or be another exchangeable binding's, and differ from this one in its
    /// buffer alone; no two bindings may end with one buffer. The host carries the halo over.
    pub exchangeable: bool,
}

/// Makes a run one part of a larger domain, on a device with `HG_FEATURE_PARTS`. Every part makes the
/// same calls in the same order, on the thread that called `run`. Every array but the tables has the
/// part's cells and one halo, which an exchange overwrites, and into which the provider may compute.
#[repr(C)]
#[derive(Debug)]
pub struct Part {
    /// The size of this struct.
    pub size: usize,
    /// The position in the domain of this part's first cell.
    pub origin: [usize; 2],
    /// The columns and rows of the whole domain.
    pub domain: [usize; 2],
    /// Whether another part lies past the sides x0, x1, y0 and y1, across a wrapped edge or not.
    pub neighbours: [bool; 4],
    /// Passed to the callbacks.
    pub context: *mut c_void,
    /// Starts to fill `depth` columns and rows of the arrays' halos, corners included, from the
    /// neighbours' interiors. The depth never exceeds the halo. What it sends has been copied when it
    /// returns, so the provider may write the interiors. The halos are the host's until `finish_exchange`.
    pub start_exchange: unsafe extern "C" fn(
        context: *mut c_void,
        arrays: *const Array,
        count: usize,
        depth: *const usize,
        error: *const Sink,
    ) -> Status,
    /// Blocks until that exchange is complete.
    pub finish_exchange: unsafe extern "C" fn(context: *mut c_void, error: *const Sink) -> Status,
    /// Replaces each word with its sum over all parts, or with its maximum. Reductions, and the
    /// decision to stop, are combined as integers so that the order of the parts cannot matter. Blocks.
    pub combine: unsafe extern "C" fn(
        context: *mut c_void,
        words: *mut i64,
        count: usize,
        maximum: bool,
        error: *const Sink,
    ) -> Status,
}

/// The arguments and results of a run. The host has checked them against the program.
#[repr(C)]
#[derive(Debug)]
pub struct Run {
    /// The size of this struct.
    pub size: usize,
    /// The stream whose earlier work the run follows.
    pub stream: *mut Stream,
    /// The columns and rows that are computed.
    pub cells: [usize; 2],
    /// One for each grid of the program, in order.
    pub bindings: *mut Binding,
    /// The bits of each param, extended with zeros.
    pub params: *const u64,
    /// The bits of each var, which the run updates.
    pub vars: *mut u64,
    /// The value of `step` in the first step. Programs see its low 32 bits.
    pub first_step: i64,
    /// The maximum number of steps; at least 1.
    pub steps: u64,
    /// Becomes non-zero when the run should stop after a whole step. Read it atomically, and queue no
    /// more than about a tenth of a second of work between reads.
    pub cancel: *const u8,
    /// The provider adds to this, atomically, the steps that it has finished.
    pub progress: *mut u64,
    /// Passed to `lease`.
    pub context: *mut c_void,
    /// Fills in the place of `array`, whose other fields say what is wanted, with memory of any contents
    /// from the host's pool. It is the provider's until the run returns. Only on the thread that called `run`.
    pub lease: unsafe extern "C" fn(context: *mut c_void, array: *mut Array, error: *const Sink) -> Status,
    /// Null where the run covers the whole domain.
    pub part: *const Part,
    /// Set by the provider: the steps that were finished.
    pub steps_done: u64,
    /// Set by the provider: one of `HG_STOP_*`.
    pub stop: u32,
    /// Set by the provider with `HG_STOP_CHECK`: which check failed, in the step after those done.
    pub failed_check: u32,
    /// Starts as 0; the provider adds the wall time that the run spent compiling and tuning.
    pub compile_nanoseconds: u64,
}

/// Running programs.
#[repr(C)]
#[derive(Debug)]
pub struct ProgramTable {
    /// The size of this struct.
    pub size: usize,
    /// Succeeds if the device could run the program on `cells` columns and rows (zeros where the size
    /// is not known yet); otherwise gives `HG_ERROR_UNSUPPORTED` and the reason. It compiles nothing.
    pub accepts: unsafe extern "C" fn(
        device: *mut Device,
        source: *const Source,
        cells: *const usize,
        error: *const Sink,
    ) -> Status,
    /// Compiles a program for every size. The host owns the result until `destroy`. Blocks.
    pub compile: unsafe extern "C" fn(
        device: *mut Device,
        source: *const Source,
        compiled: *mut *mut Compiled,
        error: *const Sink,
    ) -> Status,
    /// Releases a compiled program that is not running. Never blocks.
    pub destroy: unsafe extern "C" fn(device: *mut Device, compiled: *mut Compiled),
    /// Writes the plan and the generated code to `text`, for people to read. Never blocks.
    pub describe: unsafe extern "C" fn(device: *mut Device, compiled: *mut Compiled, text: *const Sink),
    /// Stores the minimum columns and rows of halo that a part of a domain needs. With a multiple of
    /// them, that many passes run between exchanges. Never blocks.
    pub reach: unsafe extern "C" fn(device: *mut Device, compiled: *mut Compiled, cells: *mut usize),
    /// Runs steps. Blocks until the device has finished them, or until it has stopped after an error.
    /// Several threads may run one program at the same time, on different arrays.
    pub run: unsafe extern "C" fn(
        device: *mut Device,
        compiled: *mut Compiled,
        run: *mut Run,
        error: *const Sink,
    ) -> Status,
}

const FLAG_BITS: [u32; 5] =
    [FLAG_ENABLED, FLAG_BENCHMARK, FLAG_DETERMINISTIC, FLAG_ALLOW_TF32, FLAG_ALLOW_F16];

impl From<crate::Flags> for Flags {
    fn from(flags: crate::Flags) -> Self {
        let set = [flags.enabled, flags.benchmark, flags.deterministic, flags.allow_tf32, flags.allow_f16];
        let bits = FLAG_BITS.iter().zip(set).map(|(bit, set)| bit * u32::from(set)).sum();
        Self { bits, benchmark_limit: flags.benchmark_limit }
    }
}

impl From<Flags> for crate::Flags {
    fn from(Flags { bits, benchmark_limit }: Flags) -> Self {
        let [enabled, benchmark, deterministic, allow_tf32, allow_f16] = FLAG_BITS.map(|bit| bits & bit != 0);
        Self { enabled, benchmark, benchmark_limit, deterministic, allow_tf32, allow_f16 }
    }
}
