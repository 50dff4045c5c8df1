//! Kernels that a user wrote in the device's own language.

use super::{Array, Device, Sink, Status, Stream, Text};

/// An array that the kernel only reads. Its buffer may come several times.
pub const ARGUMENT_READ: u32 = 0;
/// An array that the kernel may write. Its buffer comes once.
pub const ARGUMENT_WRITE: u32 = 1;
/// The bytes of a value.
pub const ARGUMENT_VALUE: u32 = 2;

/// A kernel that is ready to launch.
#[derive(Debug)]
pub enum Kernel {}

/// One argument of a launch.
#[repr(C)]
#[derive(Debug)]
pub struct KernelArgument {
    /// One of `HG_ARGUMENT_*`.
    pub kind: u32,
    /// The array, unless it is a value. The kernel gets three parameters for it: the buffer, then the
    /// cells from its start to the interior, then the cells from one row to the next.
    pub array: *const Array,
    /// The first byte of a value.
    pub value: *const u8,
    /// The bytes of a value; at least 1.
    pub value_bytes: usize,
}

/// How a kernel is to run.
#[repr(C)]
#[derive(Debug)]
pub struct KernelLaunch {
    /// The size of this struct.
    pub size: usize,
    /// The groups along x and y. Neither is 0.
    pub groups: [u32; 2],
    /// The threads of a group along x and y. Neither is 0.
    pub threads: [u32; 2],
    /// The arguments, in order.
    pub arguments: *const KernelArgument,
    /// How many there are.
    pub count: usize,
}

/// Compiling and launching kernels.
#[repr(C)]
#[derive(Debug)]
pub struct KernelTable {
    /// The size of this struct.
    pub size: usize,
    /// Writes the name of the language that the device compiles, in lower case, to `text`. Never blocks.
    pub language: unsafe extern "C" fn(device: *mut Device, text: *const Sink),
    /// Compiles a source, and finds the kernel called `name` in it. The host owns the result until
    /// `destroy`. The message of a failure holds the compiler's log. Blocks.
    pub compile: unsafe extern "C" fn(
        device: *mut Device,
        source: Text,
        name: Text,
        kernel: *mut *mut Kernel,
        error: *const Sink,
    ) -> Status,
    /// Releases a kernel. Its queued launches still complete. May block.
    pub destroy: unsafe extern "C" fn(device: *mut Device, kernel: *mut Kernel),
    /// Queues a launch on a stream, and copies the values before it returns. The host keeps the buffers
    /// until it has seen the launch complete, and its caller vouches for what the kernel does. Several
    /// threads may launch one kernel at the same time.
    pub launch: unsafe extern "C" fn(
        device: *mut Device,
        stream: *mut Stream,
        kernel: *mut Kernel,
        launch: *const KernelLaunch,
        error: *const Sink,
    ) -> Status,
}
