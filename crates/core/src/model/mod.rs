//! Models on a device. Names, types and shapes are checked here, and nowhere below the ABI.

mod execution;
mod load;
mod port;
mod tensor;
mod tensor_type;

use std::ptr;
use std::sync::Arc;

use bytemuck::pod_collect_to_vec;
pub use execution::ExecutionProvider;
pub(crate) use load::Request;
use port::format_ports;
pub use port::{Dimension, Port};
pub use tensor::Tensor;
pub use tensor_type::{TensorElement, TensorType};

use crate::device::{Resource, invoke};
use crate::error::require;
use crate::{Device, Error, Flags, Result, abi};

/// A model that a device has loaded. Clones share it, and several threads may run it at once.
///
/// ```no_run
/// # fn embed(device: &halogrid_core::Device) -> halogrid_core::Result<()> {
/// let model = device.load_model("encoder.onnx")?;
/// let ids = ndarray::array![[101_i64, 7592, 102]];
/// let outputs = model.run([("input_ids", ids.view().into())])?;
/// println!("{}", outputs.get("last_hidden_state")?.view::<f32>()?);
/// # Ok(()) }
/// ```
#[derive(Clone, derive_more::Debug)]
#[debug("Model(on {}, by {})", self.device().id(), self.execution_provider())]
pub struct Model(Arc<Loaded>);

struct Loaded {
    device: Device,
    entries: &'static abi::ModelTable,
    handle: Resource<abi::Model>,
    inputs: Vec<Port>,
    outputs: Vec<Port>,
    provider: ExecutionProvider,
    flags: Flags,
}

impl Model {
    /// Returns the device that it runs on.
    pub fn device(&self) -> &Device {
        &self.0.device
    }

    /// Returns the input ports.
    pub fn inputs(&self) -> &[Port] {
        &self.0.inputs
    }

    /// Returns the output ports.
    pub fn outputs(&self) -> &[Port] {
        &self.0.outputs
    }

    /// Returns the output called `name`. An error lists those that there are.
    pub fn output(&self, name: &str) -> Result<&Port> {
        Ok(&self.outputs()[find_port(self.outputs(), "output", name)?])
    }

    /// Returns the execution provider and the options that it was loaded with.
    pub fn execution_provider(&self) -> &ExecutionProvider {
        &self.0.provider
    }

    /// Returns the flags that it was loaded with.
    pub fn flags(&self) -> Flags {
        self.0.flags
    }

    /// Computes every output, from a tensor for each input's name. It blocks until they are there.
    pub fn run<'n, 't>(&self, inputs: impl IntoIterator<Item = (&'n str, Tensor<'t>)>) -> Result<Outputs> {
        let (inputs, Loaded { entries, handle, .. }) = (self.order_inputs(inputs)?, &*self.0);
        let raw_inputs: Vec<_> = inputs.iter().map(Tensor::to_abi).collect();
        let unset = abi::Tensor { element: u32::MAX, rank: 0, shape: ptr::null(), data: ptr::null() };
        let mut outputs = vec![unset; self.outputs().len()];
        let (connection, raw_outputs) = (&handle.connection, outputs.as_mut_ptr());
        // SAFETY: the model is the device's, and each port has one checked tensor or one slot.
        let run = |out| unsafe {
            invoke!(connection, entries.run, handle.raw, raw_inputs.as_ptr(), raw_outputs, out)
        };
        // SAFETY: `release` accepts what `run` writes. The tuple releases it before the model.
        let results = Arc::new((unsafe { connection.create(entries.release, run) }?, self.clone()));
        let owned = |output: &abi::Tensor| {
            // SAFETY: the results keep the values. Those that lie in an input are copied while it is there.
            let output = unsafe { Tensor::from_abi(output, Some(results.clone())) }?;
            let is_aliased = |input: &Tensor| input.bytes().as_ptr_range().contains(&output.bytes().as_ptr());
            if !inputs.iter().any(is_aliased) {
                return Ok(output);
            }
            Tensor::from_words(output.element_type(), output.shape(), pod_collect_to_vec(output.bytes()))
        };
        Ok(Outputs { model: self.clone(), tensors: outputs.iter().map(owned).collect::<Result<_>>()? })
    }

    /// Returns the tensors of `named` in the order of the inputs, each validated against its port.
    fn order_inputs<'n, 't>(
        &self,
        named: impl IntoIterator<Item = (&'n str, Tensor<'t>)>,
    ) -> Result<Vec<Tensor<'t>>> {
        let ports = self.inputs();
        let mut tensors = vec![None; ports.len()];
        for (name, tensor) in named {
            let index = find_port(ports, "input", name)?;
            let port = &ports[index];
            let tensor = match &port.shape {
                Some(axes) if tensor.is_grid => tensor.with_rank(axes.len()),
                _ => tensor,
            };
            require!(port.accepts(&tensor), "the model takes `{port}`, and was given {tensor:?}");
            require!(tensors[index].replace(tensor).is_none(), "the input `{name}` was given twice");
        }
        let missing = |Port { name, .. }: &Port| {
            let ports = format_ports(ports);
            Error::Argument(format!("the input `{name}` was not given; the model takes:{ports}"))
        };
        tensors.into_iter().zip(ports).map(|(tensor, port)| tensor.ok_or_else(|| missing(port))).collect()
    }
}

fn find_port(ports: &[Port], kind: &str, name: &str) -> Result<usize> {
    let unknown =
        || Error::Argument(format!("the model has no {kind} `{name}`; it has:{}", format_ports(ports)));
    ports.iter().position(|port| port.name == name).ok_or_else(unknown)
}

/// What one run gave. The values stay where the runtime put them, and later runs do not change them.
#[derive(Debug, Clone)]
pub struct Outputs {
    model: Model,
    tensors: Vec<Tensor<'static>>,
}

impl Outputs {
    /// Returns the output called `name`.
    pub fn get(&self, name: &str) -> Result<&Tensor<'static>> {
        Ok(&self.tensors[find_port(self.model.outputs(), "output", name)?])
    }

    /// Returns each output with its name, in the model's order.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &Tensor<'static>)> {
        self.model.outputs().iter().map(|port| port.name.as_str()).zip(&self.tensors)
    }
}
