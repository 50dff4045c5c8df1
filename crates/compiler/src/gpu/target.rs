//! The languages and the devices that kernels are generated for.

/// The name of the kernel in every generated source.
pub const KERNEL_NAME: &str = "sweep";

/// A language that kernels are written in.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Dialect {
    /// CUDA C++, with no headers.
    Cuda,
    /// HIP C++, with no headers.
    Hip,
    /// OpenCL C 1.2.
    OpenCl,
    /// WGSL.
    Wgsl,
}

impl Dialect {
    /// Returns whether NVIDIA's C compiler may get the source.
    pub(super) fn may_run_on_nvidia(self) -> bool {
        matches!(self, Self::Cuda | Self::OpenCl)
    }
}

/// The capabilities of a device that kernels may rely on.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Target {
    /// The language that the driver compiles.
    pub dialect: Dialect,
    /// Everything that a binary or a timing depends on besides the source: the device, the versions
    /// of the compiler and the driver, and the options that the provider adds.
    pub identity: String,
    /// Whether kernels can compute in `f64`. In WGSL that takes 64-bit integers too.
    pub f64: bool,
    /// How many neighbouring threads can shuffle values, where the dialect has shuffles and that
    /// number is the same for every kernel.
    pub subgroup: Option<u32>,
    /// The maximum number of threads in a group.
    pub threads: u32,
    /// The maximum shared memory that a kernel can declare, in bytes.
    pub shared_bytes: usize,
    /// The maximum number of buffers that a kernel can take; at least 8.
    pub buffers: usize,
    /// The maximum number of bytes that a kernel can take by value beside that many buffers; at least 256.
    pub value_bytes: usize,
    /// How many multiprocessors the device has, or an estimate where the driver does not say.
    pub units: u32,
}
