//! Kernels that are generated and compiled when a run first needs them.

use std::sync::OnceLock;
use std::sync::atomic::AtomicBool;

use halogrid_compiler::gpu::{KERNEL_NAME, KernelSource};
use parking_lot::Mutex;

use super::driver::{self, Arithmetic, Gpu, Resources};
use crate::{Flags, Result};

/// A generated kernel that is ready to launch.
pub(super) struct LoadedKernel<G: Gpu> {
    pub kernel: G::Kernel,
    pub source: KernelSource,
    pub resources: Option<Resources>,
    /// Whether the driver has yet to finish compiling it, as those on the CPU do at the first launch.
    pub needs_warmup: AtomicBool,
}

/// A kernel that is compiled when it is first needed.
pub(super) struct LazyKernel<G: Gpu>(OnceLock<LoadedKernel<G>>, Mutex<()>);

impl<G: Gpu> Default for LazyKernel<G> {
    fn default() -> Self {
        Self(OnceLock::new(), Mutex::new(()))
    }
}

impl<G: Gpu> LazyKernel<G> {
    pub fn get(&self) -> Option<&LoadedKernel<G>> {
        self.0.get()
    }

    /// Compiles `source` for `device` unless that is done. Other threads block. A failure is not cached, as it may be transient.
    pub fn load(
        &self,
        device: &G,
        flags: Flags,
        source: impl FnOnce() -> KernelSource,
    ) -> Result<&LoadedKernel<G>> {
        let _guard = self.1.lock();
        if let Some(loaded) = self.get() {
            return Ok(loaded);
        }
        let (source, arithmetic) =
            (source(), if flags.deterministic { Arithmetic::Exact } else { Arithmetic::Flushing });
        tracing::trace!("{}", source.text);
        let kernel = driver::load_kernel(device, &source.text, KERNEL_NAME, arithmetic)?;
        let resources = device.resources(&kernel, source.threads);
        tracing::debug!(?resources, "loaded a kernel");
        let needs_warmup = device.is_processor().into();
        Ok(self.0.get_or_init(|| LoadedKernel { kernel, source, resources, needs_warmup }))
    }
}
