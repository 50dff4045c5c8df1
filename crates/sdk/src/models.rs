//! What a provider implements to run models.

use std::path::PathBuf;

use crate::{Device, ExecutionProvider, Flags, Host, Port, Result, Tensor};

/// A model to load.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct ModelSource {
    /// The absolute path of its file, in UTF-8.
    pub path: PathBuf,
    /// The flags that it is to keep.
    pub flags: Flags,
    /// What [`Models::execution_provider`] gave for those flags, with the caller's own options put in.
    pub provider: ExecutionProvider,
}

/// A device that runs models.
pub trait Models: Device {
    /// A model that is ready to run.
    type Model: Model;

    /// Returns the execution provider of ONNX Runtime that stands for the device.
    fn execution_provider(&self, flags: Flags, host: &Host) -> Result<ExecutionProvider>;

    /// Loads a model onto this device. If it cannot, it fails; it never takes another device instead.
    fn load_model(&self, source: &ModelSource, host: &Host) -> Result<Self::Model>;
}

/// A model that is ready to run.
pub trait Model: Send + Sync {
    /// Returns the input ports.
    fn inputs(&self) -> &[Port];

    /// Returns the output ports.
    fn outputs(&self) -> &[Port];

    /// Computes a tensor for each output from one for each input, which the host has checked against its
    /// port. An output may lie within an input. Several threads may call it at once.
    fn run<'a>(&self, inputs: &[Tensor<'a>]) -> Result<Vec<Tensor<'a>>>;
}
