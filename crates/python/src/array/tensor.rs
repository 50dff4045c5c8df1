//! What every protocol's importer returns: an argument's memory, in its own type.

use super::gpu_tensor::GpuTensor;
use super::host_array::HostArray;

pub enum Memory {
    Host(HostArray),
    Gpu(GpuTensor),
}

/// Whether a write to a tensor's memory updates the object that it was imported from.
#[derive(Clone, Copy, PartialEq)]
pub enum Access {
    Writable,
    ReadOnly,
    /// The memory is a copy of the object's values.
    Copied,
}

impl Access {
    pub fn from_writable(is_writable: bool) -> Self {
        if is_writable { Self::Writable } else { Self::ReadOnly }
    }
}

pub struct Tensor {
    pub memory: Memory,
    pub access: Access,
}

impl From<HostArray> for Tensor {
    fn from(array: HostArray) -> Self {
        Self { access: Access::from_writable(array.is_writable), memory: Memory::Host(array) }
    }
}
