//! ONNX and OpenVINO IR models.

use std::fmt::Display;

use halogrid_core::TensorElement;
use halogrid_sdk::{
    Error, ExecutionProvider, Flags, Host, Model, ModelSource, Models, Port, Result, Tensor, TensorType,
};

use crate::api::{Executable, list_ports};
use crate::blobs::Slot;
use crate::device::OpenVinoDevice;
use crate::options::{self, Settings};

/// A compiled model.
pub struct CompiledModel {
    executable: Executable,
    inputs: Vec<Port>,
    outputs: Vec<Port>,
    _slot: Option<Slot>,
}

impl Models for OpenVinoDevice {
    type Model = CompiledModel;

    fn execution_provider(&self, flags: Flags, _: &Host) -> Result<ExecutionProvider> {
        Ok(options::execution_provider(&self.target, flags))
    }

    fn load_model(&self, source: &ModelSource, host: &Host) -> Result<CompiledModel> {
        let mut settings = Settings::new(&source.provider, self.threads)?;
        let network = self.core.read_file(&source.path).map_err(|error| {
            Error::Provider(format!("a whole, valid ONNX or OpenVINO IR model was expected, and {error}"))
        })?;
        let [inputs, outputs] = list_ports(&network)?;
        if let Some(port) = inputs.iter().chain(&outputs).find(|port| port.element == TensorType::F64) {
            let reason = format!("`{}` is f64, which OpenVINO would compute in f32", port.name);
            return Err(Error::Unsupported(reason));
        }
        let slot = Slot::attach(&mut settings, &source.path, host);
        let executable = self.core.compile(&network, &settings)?;
        Ok(CompiledModel { executable, inputs, outputs, _slot: slot.inspect(Slot::save) })
    }
}

impl Model for CompiledModel {
    fn inputs(&self) -> &[Port] {
        &self.inputs
    }

    fn outputs(&self) -> &[Port] {
        &self.outputs
    }

    fn run<'a>(&self, inputs: &[Tensor<'a>]) -> Result<Vec<Tensor<'a>>> {
        for (port, tensor) in self.inputs.iter().zip(inputs) {
            match port.element {
                TensorType::I64 => check_fits_i32::<i64>(port, tensor)?,
                TensorType::U64 => check_fits_i32::<u64>(port, tensor)?,
                TensorType::U32 => check_fits_i32::<u32>(port, tensor)?,
                _ => {}
            }
        }
        self.executable.run(inputs)
    }
}

/// Rejects a `tensor` with a value outside `i32`, in which OpenVINO would silently compute it.
fn check_fits_i32<T: TensorElement + TryInto<i32> + Display>(port: &Port, tensor: &Tensor) -> Result<()> {
    let Some(&value) = tensor.view::<T>()?.iter().find(|&&value| value.try_into().is_err()) else {
        return Ok(());
    };
    let Port { name, element, .. } = port;
    let reason =
        format!("`{name}` holds {value}, and OpenVINO computes {element} in i32; use another device");
    Err(Error::Unsupported(reason))
}
