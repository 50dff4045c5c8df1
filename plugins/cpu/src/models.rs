//! Runs models on the CPU, through ONNX Runtime.

use halogrid_onnx::{Session, providers};
use halogrid_sdk::{ExecutionProvider, Flags, Host, ModelSource, Models, Result};

use crate::CpuDevice;

impl Models for CpuDevice {
    type Model = Session;

    fn execution_provider(&self, _: Flags, _: &Host) -> Result<ExecutionProvider> {
        Ok(providers::cpu())
    }

    fn load_model(&self, source: &ModelSource, host: &Host) -> Result<Session> {
        Session::load(source, host)
    }
}
