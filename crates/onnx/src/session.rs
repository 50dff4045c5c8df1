//! A model in a session of ONNX Runtime.

use std::ffi::CString;

use halogrid_sdk::{Dimension, Error, Host, ModelSource, Port, Result, TensorType};
use ort::ErrorCode::{InvalidArgument, InvalidGraph, InvalidProtobuf, NoModel};
use ort::memory::MemoryInfo;
use ort::value::{Outlet, TensorElementType as Element, ValueType};

use crate::registration::register;
use crate::runtime::{Runtime, convert_error};
use crate::{dependencies, providers};

/// Makes a session fail unless its provider takes every operator.
const NO_FALLBACK: &str = "session.disable_cpu_ep_fallback";

pub(crate) const TYPES: [(TensorType, Element); 12] = [
    (TensorType::F32, Element::Float32),
    (TensorType::F64, Element::Float64),
    (TensorType::F16, Element::Float16),
    (TensorType::I32, Element::Int32),
    (TensorType::U32, Element::Uint32),
    (TensorType::I16, Element::Int16),
    (TensorType::U16, Element::Uint16),
    (TensorType::U8, Element::Uint8),
    (TensorType::I64, Element::Int64),
    (TensorType::U64, Element::Uint64),
    (TensorType::I8, Element::Int8),
    (TensorType::Bool, Element::Bool),
];

/// A model that ONNX Runtime has loaded.
pub struct Session {
    pub(crate) session: ort::session::Session,
    pub(crate) host_memory: MemoryInfo<'static>,
    pub(crate) inputs: Ports,
    pub(crate) outputs: Ports,
}

/// Inputs or outputs, with their names as C takes them.
pub(crate) struct Ports {
    pub ports: Vec<Port>,
    pub names: Vec<CString>,
}

impl FromIterator<Port> for Ports {
    fn from_iter<I: IntoIterator<Item = Port>>(ports: I) -> Self {
        let ports = Vec::from_iter(ports);
        let names = ports.iter().map(|port| CString::new(&*port.name).expect("the name came from C"));
        Self { names: names.collect(), ports }
    }
}

impl Session {
    /// Loads a model with the source's execution provider, or fails.
    pub fn load(source: &ModelSource, host: &Host) -> Result<Self> {
        let provider = &source.provider;
        let runtime = dependencies::require_runtime(host, &provider.name)?;
        dependencies::prepare(runtime, host, &provider.name, source.flags)?;
        let is_fallback_decided =
            provider.name == providers::CPU || provider.options.contains_key(NO_FALLBACK);
        // ONNX Runtime hands the CPU whatever a provider lacks, and that may be the whole model.
        let mut opened = open(runtime, source, host, !is_fallback_decided);
        if opened.is_err() && !is_fallback_decided {
            opened = open(runtime, source, host, false).inspect(|_| {
                let (name, path) = (&provider.name, source.path.display());
                tracing::warn!(
                    "{name} leaves operators of {path} to the CPU; the option {NO_FALLBACK}=1 forbids that"
                );
            });
        }
        let session = opened?;
        // The other outputs can still be computed.
        let output = |outlet| {
            describe_port(outlet).inspect_err(|reason| tracing::warn!("{reason}; it is left out")).ok()
        };
        let outputs: Ports = session.outputs().iter().filter_map(output).collect();
        if outputs.ports.is_empty() {
            return Err(Error::Unsupported("none of its outputs is a tensor of numbers or of bool".into()));
        }
        let inputs = session.inputs().iter().map(describe_port).collect::<Result<_>>()?;
        Ok(Self { session, host_memory: MemoryInfo::default(), inputs, outputs })
    }
}

fn open(
    runtime: &Runtime,
    source: &ModelSource,
    host: &Host,
    disables_fallback: bool,
) -> Result<ort::session::Session> {
    // Its threads spin while they wait, so two on one core hold each other up.
    let threads = host.threads.min(num_cpus::get_physical());
    let configured = || -> ort::Result<_> {
        let builder = ort::session::Session::builder(&runtime.environment)?
            .with_intra_threads(threads)?
            .with_deterministic_compute(source.flags.deterministic)?;
        Ok(if disables_fallback { builder.with_disable_cpu_fallback()? } else { builder })
    };
    let mut builder = register(configured().map_err(convert_error)?, &source.provider)?;
    builder.commit_from_file(&source.path).map_err(|error| match error.code() {
        InvalidProtobuf | InvalidGraph | InvalidArgument | NoModel => {
            Error::Provider(format!("a whole, valid ONNX model was expected, and {}", convert_error(error)))
        }
        _ => convert_error(error),
    })
}

fn describe_port(outlet: &Outlet) -> Result<Port> {
    let (name, declared) = (outlet.name(), outlet.dtype());
    if let ValueType::Tensor { ty, shape, dimension_symbols } = declared
        && let Some(&(element, _)) = TYPES.iter().find(|pair| pair.1 == *ty)
    {
        let axes =
            shape.iter().zip(dimension_symbols.iter()).map(|(&length, name)| Dimension::new(length, name));
        return Ok(Port { name: name.into(), element, shape: (!shape.is_empty()).then(|| axes.collect()) });
    }
    Err(Error::Unsupported(format!(
        "`{name}` is a {declared}, and only tensors of f16, f32, f64, integers and bool are supported"
    )))
}
