//! Finds the memory of an argument, by the best protocol that it has.

use numpy::PyUntypedArray;
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::PyMemoryView;

use super::class::Array;
use super::gpu_tensor::GpuTensor;
use super::host_array::{HostArray, get_dtype};
use super::tensor::{Access, Memory, Tensor};
use super::{cuda_array_interface, dlpack};
use crate::error::{Error, Result};

/// Imports `object`. If it is an [`Array`], other libraries must be able to address its device. The result's access is
/// exact only if the object `is_written`, since finding it takes time.
pub fn import_tensor(object: &Bound<'_, PyAny>, is_written: bool) -> Result<Tensor> {
    let py = object.py();
    if let Ok(array) = object.cast::<PyUntypedArray>() {
        if !object.is_exact_instance_of::<PyUntypedArray>() {
            reject_masked_cells(object)?;
        }
        return Ok(HostArray::new(array.clone())?.into());
    }
    if let Ok(array) = object.cast::<Array>() {
        return import_own_array(array);
    }
    if object.hasattr(intern!(py, "__dlpack__"))? {
        let tensor = dlpack::import_tensor(object)?;
        let is_read_only = is_written && tensor.access == Access::Writable && is_immutable(object);
        return Ok(Tensor { access: if is_read_only { Access::ReadOnly } else { tensor.access }, ..tensor });
    }
    if let Some(interface) = object.getattr_opt(intern!(py, "__cuda_array_interface__"))? {
        return cuda_array_interface::import_tensor(object, &interface);
    }
    import_through_numpy(object, is_written)
}

/// Rejects a masked `array` that has masked cells, whose values mean nothing.
fn reject_masked_cells(array: &Bound<'_, PyAny>) -> Result<()> {
    if array.py().import("numpy.ma")?.call_method1("is_masked", (array,))?.is_truthy()? {
        return Err(Error::argument("it has masked cells; give them a value with its `filled` method"));
    }
    Ok(())
}

fn import_own_array(array: &Bound<'_, Array>) -> Result<Tensor> {
    if let Some(view) = Array::view_on_host(array)? {
        return Ok(HostArray::new(view)?.into());
    }
    let cells = array.get().get_cells();
    let (device, dtype) = (cells.device().clone(), get_dtype(array.py(), cells.element_type()).unbind());
    let tensor = GpuTensor { device, layout: cells.pin()?, dtype, _owner: Box::new(cells) };
    Ok(Tensor { memory: Memory::Gpu(tensor), access: Access::Writable })
}

/// Returns whether another protocol of `object` calls it read-only. DLPack before 1.0, which JAX exports, has no such flag.
fn is_immutable(object: &Bound<'_, PyAny>) -> bool {
    let is_buffer_read_only = || PyMemoryView::from(object)?.getattr("readonly")?.is_truthy();
    let get_cuda_data = || cuda_array_interface::get_data(&object.getattr("__cuda_array_interface__")?);
    is_buffer_read_only().unwrap_or(false) || get_cuda_data().is_ok_and(|(_, is_read_only)| is_read_only)
}

/// Imports a buffer, an object with `__array__`, or nested sequences.
fn import_through_numpy(object: &Bound<'_, PyAny>, is_written: bool) -> Result<Tensor> {
    let convert = || HostArray::create(object.py(), "asarray", (object,));
    let array = convert()?;
    // A copy has a new address each time. NumPy's `copy=False` is no test, since some lazy arrays only warn of it.
    if is_written && convert()?.layout.address != array.layout.address {
        return Ok(Tensor { memory: Memory::Host(array), access: Access::Copied });
    }
    Ok(array.into())
}
