//! The exported symbol, the provider's own table, and its devices.

use std::ffi::{c_char, c_void};

use super::{
    Device, Host, InteropTable, KernelTable, LibraryTable, MemoryTable, ModelTable, ProgramTable, Sink,
    Status, StreamTable, Text,
};

/// The version of this interface. It changes only when something that exists changes its layout or
/// meaning; fields and tables that are appended are told by a struct's `size`.
pub const ABI_VERSION: u32 = 1;

/// The type of the one exported symbol, `halogrid_provider`.
///
/// A plugin that speaks `host_version` stores its table in `provider` and returns that version.
/// Any other stores nothing and returns the version that it prefers. It must not touch a driver.
pub type Entry = unsafe extern "C" fn(host_version: u32, provider: *mut *const Provider) -> u32;

/// A discrete GPU.
pub const KIND_DISCRETE_GPU: u32 = 0;
/// A device of no other kind.
pub const KIND_OTHER: u32 = 1;
/// A GPU that shares the CPU's memory.
pub const KIND_INTEGRATED_GPU: u32 = 2;
/// A neural processing unit.
pub const KIND_NPU: u32 = 3;
/// A GPU of a virtual machine.
pub const KIND_VIRTUAL_GPU: u32 = 4;
/// The CPU, also when a software rasteriser or an OpenCL runtime stands in front of it.
pub const KIND_CPU: u32 = 5;

/// Cells can be stored and computed in `f64`.
pub const FEATURE_F64: u64 = 1;
/// Cells can be stored in `f16`.
pub const FEATURE_F16: u64 = 2;
/// Kernels can exchange values within a subgroup.
pub const FEATURE_SUBGROUPS: u64 = 4;
/// Arithmetic keeps the `ieee` tier. Without this bit it is `relaxed`.
pub const FEATURE_IEEE: u64 = 8;
/// With the `deterministic` flag, arithmetic keeps the `bit_exact` tier.
pub const FEATURE_BIT_EXACT: u64 = 16;
/// A run can be one part of a larger domain.
pub const FEATURE_PARTS: u64 = 32;

/// A description of a device, borrowed for the call that reports it.
#[repr(C)]
#[derive(Debug)]
pub struct DeviceInfo {
    /// The size of this struct.
    pub size: usize,
    /// The name that its vendor gives it.
    pub name: Text,
    /// One of `HG_KIND_*`.
    pub kind: u32,
    /// `HG_FEATURE_*` bits.
    pub features: u64,
    /// The GPU's UUID, or zeros.
    pub uuid: [u8; 16],
    /// The GPU's PCI address as `0000:65:00.0`, or nothing.
    pub pci_address: Text,
    /// The size of its memory, or 0 if that is unknown.
    pub memory_bytes: u64,
    /// The number of bytes, a power of two, at a multiple of which rows are fastest to read.
    pub alignment: u32,
}

/// A provider. The table, and everything that it points to, lives as long as the process.
#[repr(C)]
#[derive(Debug)]
pub struct Provider {
    /// The size of this struct.
    pub size: usize,
    /// Its name, terminated by a zero: lower-case ASCII letters, digits, `-` and `_`.
    pub name: *const c_char,
    /// Among devices of one rank the higher comes first. Native back ends use 100.
    pub priority: i32,
    /// Passed to the entries of `devices`.
    pub context: *mut c_void,
    /// Required.
    pub devices: *const DeviceTable,
    /// Required.
    pub memory: *const MemoryTable,
    /// Required.
    pub streams: *const StreamTable,
    /// Null if it runs no programs.
    pub programs: *const ProgramTable,
    /// Null if it has no native handles to show.
    pub interop: *const InteropTable,
    /// Null if it runs no models.
    pub models: *const ModelTable,
    /// Null if it has no libraries to describe.
    pub libraries: *const LibraryTable,
    /// Null if it compiles no native kernels.
    pub kernels: *const KernelTable,
}

// SAFETY: the interface says that a table never changes and that its entries take any thread.
unsafe impl Send for Provider {}
// SAFETY: as for `Send`.
unsafe impl Sync for Provider {}

/// Finding and opening devices.
#[repr(C)]
#[derive(Debug)]
pub struct DeviceTable {
    /// The size of this struct.
    pub size: usize,
    /// Loads the driver and calls `report` once for each device, on this thread, in an order that is
    /// the same in every process. It comes before every entry that takes a device. Blocks. A failure
    /// makes the provider unavailable; its message should say what to install. A second host in
    /// the same process calls it again.
    pub list: unsafe extern "C" fn(
        context: *mut c_void,
        host: *const Host,
        report: unsafe extern "C" fn(list: *mut c_void, info: *const DeviceInfo),
        list: *mut c_void,
        error: *const Sink,
    ) -> Status,
    /// Opens the device at `index` in that order. The host owns the result until `close`. Blocks.
    pub open: unsafe extern "C" fn(
        context: *mut c_void,
        index: u32,
        device: *mut *mut Device,
        error: *const Sink,
    ) -> Status,
    /// Closes a device after everything made from it was released. Blocks until its work is done.
    pub close: unsafe extern "C" fn(device: *mut Device),
}
