//! Imports and exports tensors through `__cuda_array_interface__`, up to its version 3.

use halogrid_core::{Device, Error as CoreError, Halo, Pitch, RawHandle, Selector, Size};
use numpy::{PyArrayDescr, PyArrayDescrMethods};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use super::gpu_tensor::GpuTensor;
use super::layout::Layout;
use super::tensor::{Access, Memory, Tensor};
use crate::device::open_device;
use crate::error::{Error, Result};

const VERSION: u32 = 3;
/// CUDA's handle for its legacy default stream.
const LEGACY_STREAM: u64 = 1;

/// Returns the entry `key` of `interface`, unless it is missing or `None`.
fn get_optional<'py>(interface: &Bound<'py, PyAny>, key: &str) -> PyResult<Option<Bound<'py, PyAny>>> {
    interface.call_method1("get", (key,)).map(|value| Some(value).filter(|value| !value.is_none()))
}

/// Returns the address in `interface`, and whether its memory is read-only.
pub fn get_data(interface: &Bound<'_, PyAny>) -> PyResult<(usize, bool)> {
    let (address, is_read_only): (usize, Bound<'_, PyAny>) = interface.get_item("data")?.extract()?;
    Ok((address, is_read_only.is_truthy()?))
}

/// Opens the GPU that has `address`, which the interface does not name.
fn find_device(py: Python<'_>, address: usize) -> Result<Device> {
    let handle = RawHandle { buffer: address as u64, offset: 0, pitch: Pitch::from_bytes(1) };
    for index in 0.. {
        let device = match open_device(py, &Selector::Provider("cuda".into(), Some(index))) {
            Err(Error::Core(CoreError::NoDevice(_))) if index > 0 => break,
            result => result?,
        };
        // SAFETY: the provider rejects memory that is not the device's, and the array is not used.
        match unsafe { device.wrap_array::<u8>(handle, Size::new(1, 1), Halo::NONE) } {
            Err(CoreError::Argument(_)) => {}
            result => return Ok(result.map(|_| device)?),
        }
    }
    Err(Error::argument(format!(
        "its __cuda_array_interface__ has the address {address:#x}, which is on no GPU"
    )))
}

/// Imports `object`, whose `__cuda_array_interface__` is `interface`.
pub fn import_tensor(object: &Bound<'_, PyAny>, interface: &Bound<'_, PyAny>) -> Result<Tensor> {
    let py = object.py();
    if get_optional(interface, "mask")?.is_some() {
        return Err(Error::argument("it has a mask; fill the masked cells first"));
    }
    let (dtype, (address, is_read_only)) =
        (PyArrayDescr::new(py, interface.get_item("typestr")?)?, get_data(interface)?);
    if !b"fiub".contains(&dtype.kind()) {
        let message = format!("expected an array of real numbers, found {dtype} values");
        return Err(pyo3::exceptions::PyTypeError::new_err(message).into());
    }
    let shape: Vec<usize> = interface.get_item("shape")?.extract()?;
    let strides: Option<Vec<isize>> =
        get_optional(interface, "strides")?.map(|it| it.extract()).transpose()?;
    let layout = Layout::new(address, &shape, strides.as_deref(), dtype.itemsize())?;
    let device = find_device(py, address)?;
    let stream = match get_optional(interface, "stream")? {
        Some(stream) => Some(stream.extract()?),
        // Earlier versions name no stream, and their producers work in the default one.
        None => (interface.get_item("version")?.extract::<u32>()? < VERSION).then_some(LEGACY_STREAM),
    };
    match stream {
        Some(0) => {
            return Err(Error::argument("its __cuda_array_interface__ has the stream 0, which is ambiguous"));
        }
        // SAFETY: the producer keeps its stream alive for as long as `object`.
        Some(stream) => device.default_stream().wait(&unsafe { device.wrap_stream(stream) }?.record()?)?,
        None => {}
    }
    let tensor =
        GpuTensor { device, layout, dtype: dtype.unbind(), _owner: Box::new(object.clone().unbind()) };
    Ok(Tensor { memory: Memory::Gpu(tensor), access: Access::from_writable(!is_read_only) })
}

/// Returns the interface of the cells of `layout` and `dtype`. It names no stream, since every call waits for its device.
pub fn create_interface<'py>(
    layout: Layout,
    dtype: &Bound<'py, PyArrayDescr>,
) -> PyResult<Bound<'py, PyDict>> {
    let interface = PyDict::new(dtype.py());
    let is_dense = layout.get_pitch() == Some(layout.size.nx * layout.cell_bytes);
    interface.set_item("version", VERSION)?;
    interface.set_item("shape", layout.size.shape())?;
    interface.set_item("typestr", dtype.getattr("str")?)?;
    interface.set_item("data", (layout.address, false))?;
    interface.set_item("strides", (!is_dense).then(|| <(_, _)>::from(layout.strides)))?;
    interface.set_item("stream", None::<u64>)?;
    Ok(interface)
}
