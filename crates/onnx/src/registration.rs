//! Tells a session its execution provider. The C interface has another call for nearly each one.

use std::collections::BTreeMap;
use std::ffi::{CString, c_char};

use halogrid_sdk::{Error, ExecutionProvider, Result};
use ort::ep::{ArbitrarilyConfigurableExecutionProvider, CUDA, DirectML, ExecutionProvider as _, ROCm};
use ort::session::builder::SessionBuilder;
use ort::{AsPointer, ortsys};

use crate::dependencies::get_remedy;
use crate::providers;
use crate::runtime::convert_error;

/// The options that start with this are the session's own, whatever the provider.
const SESSION_PREFIX: &str = "session.";

type Options<'a> = BTreeMap<&'a str, &'a str>;

/// Gives a session the provider and all its options, or fails.
pub(crate) fn register(mut builder: SessionBuilder, provider: &ExecutionProvider) -> Result<SessionBuilder> {
    let options = provider.options.iter().map(|(key, value)| (key.as_str(), value.as_str()));
    let (session, mut own): (Options, Options) =
        options.partition(|(key, _)| key.starts_with(SESSION_PREFIX));
    for (key, value) in session {
        builder = builder.with_config_entry(key, value).map_err(convert_error)?;
    }
    let registered = match provider.name.as_str() {
        providers::CPU => reject_unknown_options(provider, &own).map(Ok)?,
        providers::CUDA => configure_provider::<CUDA>(&own).register(&mut builder),
        providers::ROCM => configure_provider::<ROCm>(&own).register(&mut builder),
        providers::DIRECTML => {
            let adapter = own.remove("device_id").and_then(|adapter| adapter.parse().ok());
            let adapter = adapter.ok_or_else(|| Error::Argument("`device_id` must be a number".into()))?;
            reject_unknown_options(provider, &own)?;
            // DirectML cannot work with planned memory.
            builder = builder.with_memory_pattern(false).map_err(convert_error)?;
            DirectML::default().with_device_id(adapter).register(&mut builder)
        }
        providers::WEBGPU => register_by_name(&mut builder, "WebGPU", &own),
        name => register_by_name(&mut builder, name, &own),
    };
    registered.map(|()| builder).map_err(|error| {
        if error.message().contains("Failed to load library") {
            Error::Unsupported(format!("{}; {}", convert_error(error), get_remedy(&provider.name)))
        } else {
            convert_error(error)
        }
    })
}

/// Rejects options that would have no effect.
fn reject_unknown_options(provider: &ExecutionProvider, options: &Options) -> Result<()> {
    let Some(key) = options.keys().next() else { return Ok(()) };
    let advice = format!("the keys of a session's own options start with `{SESSION_PREFIX}`");
    Err(Error::Argument(format!("{} has no option `{key}`; {advice}", provider.name)))
}

fn configure_provider<P: ArbitrarilyConfigurableExecutionProvider + Default>(options: &Options) -> P {
    options.iter().fold(P::default(), |provider, (key, value)| provider.with_arbitrary_config(key, value))
}

fn register_by_name(builder: &mut SessionBuilder, name: &str, options: &Options) -> ort::Result<()> {
    let to_c_string = |text: &&str| CString::new(*text);
    let keys = options.keys().map(to_c_string).collect::<Result<Vec<_>, _>>()?;
    let values = options.values().map(to_c_string).collect::<Result<Vec<_>, _>>()?;
    let (name, key_list, value_list) = (to_c_string(&name)?, to_pointers(&keys), to_pointers(&values));
    ortsys![unsafe SessionOptionsAppendExecutionProvider(
        builder.ptr_mut(), name.as_ptr(), key_list.as_ptr(), value_list.as_ptr(), keys.len()
    )?];
    Ok(())
}

/// Returns `texts` as a C array of strings.
pub(crate) fn to_pointers(texts: &[CString]) -> Vec<*const c_char> {
    texts.iter().map(|text| text.as_ptr()).collect()
}
