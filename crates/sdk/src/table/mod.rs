//! The C tables of a provider that is written against the traits.

mod entry;
mod interop;
mod kernels;
mod memory;
mod models;
mod programs;
mod providers;
mod streams;

use std::marker::PhantomData;
use std::panic::catch_unwind;
use std::ptr;

pub(crate) use entry::borrow;
use halogrid_core::abi;

use crate::gpu::Gpu;
use crate::{Interop, Models, Programs, Provider, ProviderTable};

/// The provider table of the C interface.
pub type RawProvider = abi::Provider;

/// Builds the table of a provider. It is never freed, so build each once.
#[must_use]
pub struct Table<P>(abi::Provider, PhantomData<P>);

fn leak<T>(value: T) -> &'static mut T {
    Box::leak(Box::new(value))
}

impl<P: Provider> Table<P> {
    /// Starts the table of `provider`, with arrays and streams.
    pub fn new(provider: P) -> Self {
        let table = abi::Provider {
            size: size_of::<abi::Provider>(),
            name: provider.name().as_ptr(),
            priority: provider.priority(),
            context: ptr::from_mut(leak(provider)).cast(),
            devices: leak(providers::device_table::<P>()),
            memory: leak(memory::table::<P::Device>()),
            streams: leak(streams::table::<P::Device>()),
            libraries: leak(providers::library_table::<P>()),
            programs: ptr::null(),
            interop: ptr::null(),
            models: ptr::null(),
            kernels: ptr::null(),
        };
        Self(table, PhantomData)
    }

    /// Adds the entries for programs.
    pub fn with_programs(self) -> Self
    where
        P::Device: Programs,
    {
        Self(abi::Provider { programs: leak(programs::table::<P::Device>()), ..self.0 }, PhantomData)
    }

    /// Adds the entries for models.
    pub fn with_models(self) -> Self
    where
        P::Device: Models,
    {
        Self(abi::Provider { models: leak(models::table::<P::Device>()), ..self.0 }, PhantomData)
    }

    /// Adds the entries for raw handles.
    pub fn with_interop(self) -> Self
    where
        P::Device: Interop,
    {
        Self(abi::Provider { interop: leak(interop::table::<P::Device>()), ..self.0 }, PhantomData)
    }

    /// Adds the entries for native kernels.
    pub fn with_kernels(self) -> Self
    where
        P::Device: Gpu,
    {
        Self(abi::Provider { kernels: leak(kernels::table::<P::Device>()), ..self.0 }, PhantomData)
    }

    /// Returns the table, to register or to [`export!`](crate::export).
    pub fn finish(self) -> ProviderTable {
        // SAFETY: the entries are this module's, which keep the rules.
        unsafe { ProviderTable::new(leak(self.0)) }
    }
}

/// Negotiates the ABI version, for the exported symbol.
///
/// # Safety
/// `provider` must be writable.
pub unsafe fn negotiate(
    host_version: u32,
    provider: *mut *const RawProvider,
    table: fn() -> ProviderTable,
) -> u32 {
    if host_version == abi::ABI_VERSION {
        // It fails only when a second host loads the plugin, and then it is installed already.
        let _ = tracing::subscriber::set_global_default(crate::host::Forward);
        // SAFETY: guaranteed by the caller.
        unsafe { *provider = catch_unwind(table).map_or(ptr::null(), |table| table.raw()) };
    }
    abi::ABI_VERSION
}
