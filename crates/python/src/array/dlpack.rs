//! Imports and exports tensors through DLPack, by the rules of the Python array API standard.

use dlpark::ffi::{
    DLDataType, DLDataTypeCode, DLDevice, DLDeviceType, DLPACK_MAJOR_VERSION, DLPACK_MINOR_VERSION,
};
use dlpark::metadata::Fixed;
use dlpark::python::{ExportAbi, ExportRequest, from_dlpack};
use dlpark::{DlpackFlags, Managed, ManagedTensorBase};
use halogrid_core::{Device, ElementType, Selector};
use numpy::PyArrayDescr;
use pyo3::exceptions::{PyBufferError, PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyCapsule, PyDict};
use pyo3::{IntoPyObjectExt, intern};

use super::gpu_tensor::GpuTensor;
use super::host_array::HostArray;
use super::layout::Layout;
use super::tensor::{Access, Memory, Tensor};
use super::untyped::GPU_PROVIDERS;
use crate::device::open_device;
use crate::error::{Error, Result};

const BFLOAT16: DLDataType = DLDataType::scalar(DLDataTypeCode::BFLOAT, 16);

fn is_host_memory(device_type: DLDeviceType) -> bool {
    [DLDeviceType::CPU, DLDeviceType::CUDAHOST, DLDeviceType::ROCMHOST].contains(&device_type)
}

/// Opens the GPU with `index` among those of `device_type`, if a provider can address their memory.
fn open_gpu(py: Python<'_>, device_type: DLDeviceType, index: usize) -> Result<Option<Device>> {
    let device_type = if device_type == DLDeviceType::CUDAMANAGED { DLDeviceType::CUDA } else { device_type };
    let provider = GPU_PROVIDERS.into_iter().find(|&(_, other)| other == device_type);
    provider.map(|(name, _)| open_device(py, &Selector::Provider(name.into(), Some(index)))).transpose()
}

/// Returns NumPy's type for `dtype`. That of bfloat16 holds its bits.
fn convert_dtype(py: Python<'_>, dtype: DLDataType) -> PyResult<Bound<'_, PyArrayDescr>> {
    let kind = match (dtype.code, dtype.bits, dtype.lanes) {
        (DLDataTypeCode::BOOL, 8, 1) => 'b',
        (DLDataTypeCode::INT, 8 | 16 | 32 | 64, 1) => 'i',
        (DLDataTypeCode::UINT, 8 | 16 | 32 | 64, 1) | (DLDataTypeCode::BFLOAT, 16, 1) => 'u',
        (DLDataTypeCode::FLOAT, 16 | 32 | 64, 1) => 'f',
        (DLDataTypeCode(code), bits, _) => {
            return Err(PyTypeError::new_err(format!(
                "expected an array of bool, integers or floats of 16 to 64 bits, found DLPack type {code} of {bits} bits"
            )));
        }
    };
    PyArrayDescr::new(py, format!("{kind}{}", dtype.bits / 8))
}

/// Calls `__dlpack__` of `object`, and returns its capsule with the GPU whose default stream the producer has ordered
/// after its own work. Memory that no provider can address is requested as a copy on the host.
fn request_capsule<'py>(object: &Bound<'py, PyAny>) -> Result<(Bound<'py, PyAny>, Option<Device>)> {
    let (py, keywords) = (object.py(), PyDict::new(object.py()));
    let (device_type, index) =
        object.call_method0(intern!(py, "__dlpack_device__"))?.extract::<(u32, Option<usize>)>()?;
    let gpu = open_gpu(py, DLDeviceType(device_type), index.unwrap_or(0))?;
    if let Some(gpu) = &gpu {
        keywords.set_item(intern!(py, "stream"), gpu.default_stream().raw_handle()?)?;
    } else if !is_host_memory(DLDeviceType(device_type)) {
        keywords.set_item(intern!(py, "dl_device"), <(u32, i32)>::from(DLDevice::CPU))?;
    }
    keywords.set_item(intern!(py, "max_version"), (DLPACK_MAJOR_VERSION, DLPACK_MINOR_VERSION))?;
    let call = || object.call_method(intern!(py, "__dlpack__"), (), Some(&keywords));
    let capsule = match call() {
        // The standard's way to detect a producer that predates `max_version`.
        Err(error) if error.is_instance_of::<PyTypeError>(py) => {
            keywords.del_item("max_version").and_then(|()| call())
        }
        result => result,
    };
    Ok((capsule?, gpu))
}

/// Imports `object`, which has `__dlpack__`.
pub fn import_tensor(object: &Bound<'_, PyAny>) -> Result<Tensor> {
    let (py, (capsule, gpu)) = (object.py(), request_capsule(object)?);
    let imported = from_dlpack(capsule.as_borrowed(), None, None)?;
    let tensor = imported
        .validate()
        .map_err(|error| Error::argument(format!("its DLPack tensor is invalid: {error}")))?;
    let (dtype, is_bfloat16) = (convert_dtype(py, tensor.dtype())?, tensor.dtype().matches(BFLOAT16));
    let (cell_bytes, device_type) = (tensor.dtype().element_size(), tensor.device().device_type);
    let shape = Vec::from_iter(tensor.shape().iter().map(|&length| length as usize));
    let to_bytes = |&stride: &i64| (stride as isize).saturating_mul(cell_bytes as isize);
    let strides = tensor.strides().map(|strides| Vec::from_iter(strides.iter().map(to_bytes)));
    let address = tensor.data_ptr().expose_provenance().saturating_add(tensor.byte_offset() as usize);
    let layout = Layout::new(address, &shape, strides.as_deref(), cell_bytes)?;
    let access = match imported.flags() {
        flags if flags.contains(DlpackFlags::IS_COPIED) => Access::Copied,
        flags => Access::from_writable(!flags.contains(DlpackFlags::READ_ONLY)),
    };
    let owner = imported.into_deleter();
    let memory = match gpu {
        Some(device) => {
            Memory::Gpu(GpuTensor { device, layout, dtype: dtype.unbind(), _owner: Box::new(owner) })
        }
        None if is_host_memory(device_type) => {
            let owner = PyCapsule::new_with_value(py, owner, c"halogrid.dlpack_owner")?.into_any();
            // SAFETY: the producer guarantees the cells until `owner` calls its deleter.
            Memory::Host(HostArray::new(unsafe {
                layout.to_numpy(dtype, owner, access == Access::Writable)
            }?)?)
        }
        None => {
            let message =
                format!("no provider can address the memory of DLPack device type {}", device_type.0);
            return Err(Error::argument(message));
        }
    };
    if is_bfloat16 { widen_bfloat16(py, memory) } else { Ok(Tensor { memory, access }) }
}

/// Copies `memory`, which holds the bits of bfloat16 values, to an array of `f32`, whose high bits they are.
fn widen_bfloat16(py: Python<'_>, memory: Memory) -> Result<Tensor> {
    let bits = match memory {
        Memory::Host(array) => array,
        Memory::Gpu(tensor) => tensor.download(py)?,
    };
    let values = bits
        .array
        .bind(py)
        .call_method1("astype", ("uint32",))?
        .lshift(16)?
        .call_method1("view", ("float32",))?;
    Ok(Tensor { memory: Memory::Host(HostArray::create(py, "asarray", (values,))?), access: Access::Copied })
}

/// Checks the stream of `request`, which is for memory on `device`. There is nothing to order it after, since every call
/// waits for its device.
pub fn check_stream(request: &ExportRequest<'_>, device: DLDevice) -> PyResult<()> {
    let Some(stream) = request.stream() else { return Ok(()) };
    let expected = match device.device_type {
        DLDeviceType::CUDA => return request.cuda_stream().map(drop),
        DLDeviceType::ROCM if matches!(stream.extract::<i64>()?, -1 | 0 | 3..) => return Ok(()),
        DLDeviceType::ROCM => "None, -1, 0 or the address of a ROCm stream",
        _ => "None for host memory",
    };
    Err(PyValueError::new_err(format!("stream must be {expected}, not {stream}")))
}

/// A tensor to export.
pub struct Export {
    pub layout: Layout,
    pub element: ElementType,
    pub device: DLDevice,
    /// Whether it was copied for this export.
    pub is_copied: bool,
    /// Keeps the memory alive, and may be dropped on any thread.
    pub owner: Box<dyn Send>,
}

impl Export {
    fn into_managed<M: ManagedTensorBase>(self) -> PyResult<Managed<M>> {
        let Self { layout, element, device, is_copied, owner } = self;
        let code = match element.range() {
            None => DLDataTypeCode::FLOAT,
            Some((0, _)) => DLDataTypeCode::UINT,
            Some(_) => DLDataTypeCode::INT,
        };
        let metadata =
            Fixed::new(layout.get_shape(), layout.strides.map(|bytes| bytes / layout.cell_bytes as isize));
        let mut tensor = metadata
            .initialize_as::<M>(Box::new(owner))
            .map_err(|error| PyBufferError::new_err(error.to_string()))?;
        tensor.set_data(std::ptr::with_exposed_provenance_mut(layout.address)).set_device(device);
        tensor.set_dtype(DLDataType::scalar(code, 8 * layout.cell_bytes as u8));
        // SAFETY: `owner` keeps the cells alive, and nothing else refers to a copy.
        unsafe {
            tensor.set_flags_unchecked(if is_copied { DlpackFlags::IS_COPIED } else { DlpackFlags::empty() });
            Ok(tensor.finish())
        }
    }

    /// Returns its capsule for `abi`.
    pub fn into_capsule(self, py: Python<'_>, abi: ExportAbi) -> PyResult<Py<PyAny>> {
        match abi {
            ExportAbi::Legacy => self.into_managed::<dlpark::ffi::DLManagedTensor>()?.into_py_any(py),
            ExportAbi::Versioned => {
                self.into_managed::<dlpark::ffi::DLManagedTensorVersioned>()?.into_py_any(py)
            }
        }
    }
}
