//! Defines what the executor needs from a vendor's driver, beyond memory and streams.

use halogrid_compiler::gpu::Target;

use crate::{Cache, Device, Result};

/// How a source is to be compiled. None of them allows fast-math options.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Arithmetic {
    /// Generated code under `deterministic`: nothing is fused or flushed, and division and square
    /// roots are correctly rounded.
    Exact,
    /// Other generated code: the same, except that subnormals may flush. It writes its own fused
    /// multiply-adds, so the compiler must not add any.
    Flushing,
    /// A user's source: the compiler may fuse a multiply with an add, and flushes nothing.
    Fusing,
}

/// One parameter of a kernel.
///
/// In the C family they are passed in order, a buffer as a pointer to its first byte. In WGSL the
/// buffers are the storage bindings 0, 1, ... of group 0, and the values are the members of one
/// uniform binding that follows them, each at a multiple of its size or of 16, whichever is less.
/// A kernel need not use them all.
#[derive(Debug)]
pub enum Argument<'a, B> {
    /// A buffer that the kernel only reads. It may be bound several times.
    Read(&'a B),
    /// A buffer that the kernel may write. It is bound only once.
    Write(&'a B),
    /// The bytes of a value.
    Value(&'a [u8]),
}

/// The dimensions of a launch along x and y. None is 0.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Launch {
    /// The number of groups. The executor launches at most 65,535 along each axis.
    pub groups: [u32; 2],
    /// Threads in a group.
    pub threads: [u32; 2],
}

/// A kernel's resource usage and occupancy.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Resources {
    /// Registers per thread.
    pub registers: u32,
    /// Bytes of local memory per thread, such as spilled registers.
    pub local_bytes: u32,
    /// Resident groups per multiprocessor.
    pub resident_groups: u32,
}

/// A device that compiles and launches kernels. The SDK runs programs and native kernels on it.
pub trait Gpu: Device {
    /// A kernel that is ready to launch. It may be dropped while launches of it are queued.
    type Kernel: Send + Sync;

    /// Returns the device's dialect, features and limits.
    fn target(&self) -> &Target;

    /// Returns whether the driver runs kernels on the CPU, which needs different kernel shapes.
    fn is_processor(&self) -> bool {
        false
    }

    /// Returns the cache of binaries and autotuning results: [`Cache::new`] of the host.
    fn cache(&self) -> &Cache;

    /// Compiles `source` into a binary that [`Gpu::load`] accepts, also in another process. An error holds
    /// the compiler's log. Several threads may call it concurrently.
    fn build(&self, source: &str, arithmetic: Arithmetic) -> Result<Vec<u8>>;

    /// Loads `binary`, and returns its kernel called `name`.
    ///
    /// # Safety
    /// `binary` must be the complete result of [`Gpu::build`] for the same `arithmetic`, on a device with
    /// the same [`Target::identity`]. Drivers parse it without validation, and some take no length.
    ///
    /// ```compile_fail,E0133
    /// # use halogrid_sdk::gpu::{Arithmetic, Gpu};
    /// fn load_arbitrary_bytes(device: &impl Gpu) {
    ///     let _ = device.load(b"not a binary", "main", Arithmetic::Exact);
    /// }
    /// ```
    unsafe fn load(&self, binary: &[u8], name: &str, arithmetic: Arithmetic) -> Result<Self::Kernel>;

    /// Returns the resource usage of `kernel` in groups of `threads`, if the driver reports it.
    fn resources(&self, _kernel: &Self::Kernel, _threads: u32) -> Option<Resources> {
        None
    }

    /// Returns the maximum size of a buffer, where that is less than the device's memory.
    fn buffer_bytes(&self) -> usize {
        usize::MAX
    }

    /// Returns whether `buffer` starts at a multiple of 16 bytes. One that wraps a caller's memory may not.
    fn is_aligned(&self, _buffer: &Self::Buffer) -> bool {
        true
    }

    /// Queues `kernel` after all earlier work in `stream`. The values in `arguments` are copied
    /// before it returns. Several threads may launch one kernel concurrently.
    ///
    /// # Safety
    /// The arguments must be those that the kernel declares, and it must stay inside its buffers.
    /// They stay valid until the work is complete, and no other work races with it.
    unsafe fn launch(
        &self,
        stream: &Self::Stream,
        kernel: &Self::Kernel,
        launch: Launch,
        arguments: &[Argument<Self::Buffer>],
    ) -> Result<()>;
}

/// Loads the kernel `name` of `source`, which is compiled only on a cache miss.
pub(super) fn load_kernel<G: Gpu>(
    device: &G,
    source: &str,
    name: &str,
    arithmetic: Arithmetic,
) -> Result<G::Kernel> {
    let key = [b"kernel", device.target().identity.as_bytes(), &[arithmetic as u8], source.as_bytes()];
    // A driver may reject a binary for a reason that its identity does not show.
    if let Some(binary) = device.cache().get(&key)
        // SAFETY: the entry's checksum shows that it is the result of `build` for `key`, which holds the
        // identity and `arithmetic`.
        && let Ok(kernel) = unsafe { device.load(&binary, name, arithmetic) }
    {
        tracing::debug!("found `{name}` in the cache");
        return Ok(kernel);
    }
    let binary = device.build(source, arithmetic)?;
    tracing::debug!(bytes = source.len(), "compiled `{name}`");
    device.cache().put(&key, &binary);
    // SAFETY: `build` has just returned `binary` for `arithmetic`.
    unsafe { device.load(&binary, name, arithmetic) }
}
