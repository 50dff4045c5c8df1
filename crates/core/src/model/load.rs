//! Loads a model onto a device.

use std::ffi::c_void;
use std::path::Path;
use std::sync::Arc;
use std::{fs, io};

use super::{Loaded, Model, Port};
use crate::device::invoke;
use crate::error::require;
use crate::{Device, Error, Features, Flags, Result, abi};

/// A model to load, checked as far as that takes no device.
pub(crate) struct Request<'a> {
    path: String,
    options: &'a [(&'a str, &'a str)],
    flags: Flags,
}

impl<'a> Request<'a> {
    pub fn new(path: &Path, options: &'a [(&'a str, &'a str)]) -> Result<Self> {
        let readable = || {
            if !path.metadata()?.is_file() {
                return Err(io::Error::other("it is not a file"));
            }
            let absolute = fs::File::open(path).and_then(|_| std::path::absolute(path))?;
            absolute.into_os_string().into_string().map_err(|_| io::Error::other("its path is not UTF-8"))
        };
        let path = readable()
            .map_err(|error| Error::Argument(format!("cannot read the model {}: {error}", path.display())))?;
        for (key, value) in options {
            require!(!key.contains('\0') && !value.contains('\0'), "the option {key:?} holds a zero byte");
        }
        Ok(Self { path, options, flags: Flags::current() })
    }

    /// Loads the model on `device`.
    pub fn load(&self, device: &Device) -> Result<Model> {
        unsafe extern "C" fn report(context: *mut c_void, port: *const abi::Port) {
            // SAFETY: `context` is the lists below, and the provider lends `port` for this call.
            unsafe {
                let (port, lists) = (abi::read(port), &mut *context.cast::<[Vec<Result<Port>>; 2]>());
                lists[usize::from(port.is_output)].push(Port::from_abi(&port));
            }
        }
        let (entries, flags) = (device.model_entries()?, self.flags);
        if flags.deterministic && !device.info().features.contains(Features::BIT_EXACT) {
            return Err(Error::Unsupported("it cannot keep the `deterministic` flag".into()));
        }
        let defaults = device.execution_provider_under(flags)?;
        let provider =
            self.options.iter().fold(defaults, |provider, &(key, value)| provider.with(key, value));
        let mut ports = <[Vec<Result<Port>>; 2]>::default();
        let (connection, context) = (device.connection(), (&raw mut ports).cast());
        let handle = provider.with_abi(|provider| {
            let (size, path) = (size_of::<abi::ModelSource>(), abi::Text::new(&self.path));
            let source = abi::ModelSource { size, path, flags: flags.into(), provider };
            // SAFETY: the device is open, the source outlives the call, and `report` matches `context`.
            let load = |out| unsafe { invoke!(connection, entries.load, &source, report, context, out) };
            // SAFETY: `destroy` accepts what `load` writes.
            unsafe { connection.create(entries.destroy, load) }
        })?;
        let [inputs, outputs] = ports.map(|ports| ports.into_iter().collect::<Result<_>>());
        let (device, inputs, outputs) = (device.clone(), inputs?, outputs?);
        Ok(Model(Arc::new(Loaded { device, entries, handle, inputs, outputs, provider, flags })))
    }
}

impl Device {
    /// Loads a model with the current [`Flags`]. It runs on this device, or is rejected.
    pub fn load_model(&self, path: impl AsRef<Path>) -> Result<Model> {
        self.load_model_with(path, &[])
    }

    /// Loads a model with `options` that add to or replace those of [`Device::execution_provider`].
    pub fn load_model_with(&self, path: impl AsRef<Path>, options: &[(&str, &str)]) -> Result<Model> {
        let path = path.as_ref();
        let explain = |reason| format!("{} cannot load {}: {reason}", self.id(), path.display());
        Request::new(path, options)?.load(self).map_err(|error| match error {
            Error::Unsupported(reason) => Error::Unsupported(explain(reason)),
            Error::Provider(reason) => Error::Provider(explain(reason)),
            other => other,
        })
    }
}
