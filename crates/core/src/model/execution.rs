//! The execution provider of ONNX Runtime that stands for a device.

use std::collections::BTreeMap;
use std::ffi::c_void;
use std::fmt;

use crate::device::invoke;
use crate::{Device, Error, Flags, Result, abi};

/// What ONNX Runtime must be told to use a device.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct ExecutionProvider {
    /// The name that ONNX Runtime gives it, such as `CPUExecutionProvider`.
    pub name: String,
    /// Its options.
    pub options: BTreeMap<String, String>,
}

impl ExecutionProvider {
    /// Creates the provider `name` with no options.
    pub fn new(name: impl Into<String>) -> Self {
        Self { name: name.into(), options: BTreeMap::new() }
    }

    /// Sets the option `key` to `value`, in place of any earlier value.
    #[must_use]
    pub fn with(mut self, key: impl Into<String>, value: impl ToString) -> Self {
        self.options.insert(key.into(), value.to_string());
        self
    }

    /// Calls `body` with the ABI form of `self`.
    pub fn with_abi<R>(&self, body: impl FnOnce(abi::ExecutionProvider) -> R) -> R {
        let text = |text: &String| abi::Text::new(text);
        let setting = |(key, value)| abi::Setting { key: text(key), value: text(value) };
        let options: Vec<_> = self.options.iter().map(setting).collect();
        let name = abi::Text::new(&self.name);
        body(abi::ExecutionProvider { name, options: options.as_ptr(), option_count: options.len() })
    }

    /// Creates a copy of one that came across the ABI.
    ///
    /// # Safety
    /// Its name and its options must be readable.
    pub unsafe fn from_abi(provider: &abi::ExecutionProvider) -> Self {
        // SAFETY: guaranteed by the caller.
        unsafe {
            let options = abi::slice(provider.options, provider.option_count).iter();
            let options = options.map(|option| (option.key.to_string(), option.value.to_string()));
            Self { name: provider.name.to_string(), options: options.collect() }
        }
    }
}

impl fmt::Display for ExecutionProvider {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)?;
        self.options.iter().try_for_each(|(key, value)| write!(f, " {key}={value}"))
    }
}

impl Device {
    /// Returns the execution provider and options that select this device under the current [`Flags`], for an
    /// ONNX Runtime session of the caller's own.
    pub fn execution_provider(&self) -> Result<ExecutionProvider> {
        self.execution_provider_under(Flags::current())
    }

    pub(super) fn model_entries(&self) -> Result<&'static abi::ModelTable> {
        let entries = self.connection().provider.models;
        entries.ok_or_else(|| Error::Unsupported("its provider runs no models".into()))
    }

    pub(super) fn execution_provider_under(&self, flags: Flags) -> Result<ExecutionProvider> {
        unsafe extern "C" fn report(context: *mut c_void, provider: *const abi::ExecutionProvider) {
            // SAFETY: `context` is the variable below, and the provider lends its answer for this call.
            unsafe { *context.cast() = ExecutionProvider::from_abi(&*provider) }
        }
        let (entries, mut found) = (self.model_entries()?, ExecutionProvider::default());
        let context = (&raw mut found).cast();
        // SAFETY: the device is open, and `report` matches its context.
        unsafe { invoke!(self.connection(), entries.execution_provider, flags.into(), report, context) }?;
        Ok(found)
    }
}
