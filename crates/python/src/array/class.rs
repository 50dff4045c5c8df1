//! The `Array` class, and the protocols by which other libraries share its memory.

use std::ffi::c_int;
use std::sync::Arc;

use dlpark::ffi::{DLDevice, DLDeviceType};
use dlpark::python::ExportRequest;
use halogrid_core::{ArrayRead, with_element};
use numpy::{PyArrayDescr, PyUntypedArray};
use parking_lot::Mutex;
use pyo3::exceptions::{PyAttributeError, PyBufferError, PyValueError};
use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::types::{IntoPyDict, PyDict, PyIterator, PyTuple};

use super::cuda_array_interface::create_interface;
use super::dlpack::{Export, check_stream};
use super::host_array::get_dtype;
use super::layout::Layout;
use super::untyped::{UntypedArray, get_dlpack_device};
use crate::device::Device;
use crate::error::Result;
use crate::{fork, gil};

/// A 2D array on a device. NumPy, PyTorch, JAX and CuPy can share its memory.
#[pyclass(frozen, weakref, module = "halogrid")]
pub struct Array(Mutex<Arc<UntypedArray>>);

impl From<UntypedArray> for Array {
    fn from(array: UntypedArray) -> Self {
        Self(Mutex::new(Arc::new(array)))
    }
}

impl Array {
    /// Returns its cells.
    pub fn get_cells(&self) -> Arc<UntypedArray> {
        self.0.lock().clone()
    }

    /// Gives it other `cells`. Only memory that is never exported may be replaced.
    pub(super) fn replace_cells(&self, cells: UntypedArray) {
        let _previous = std::mem::replace(&mut *self.0.lock(), Arc::new(cells));
    }

    /// Returns a NumPy array that shares the memory of `array`, if that is on the host.
    pub(super) fn view_on_host<'py>(array: &Bound<'py, Self>) -> Result<Option<Bound<'py, PyUntypedArray>>> {
        let cells = array.get().get_cells();
        if !cells.device().shares_host_memory() {
            return Ok(None);
        }
        let dtype = get_dtype(array.py(), cells.element_type());
        // SAFETY: `array` keeps its cells, which are pinned in host memory.
        Ok(Some(unsafe { cells.export()?.to_numpy(dtype, array.clone().into_any(), true) }?))
    }

    fn describe_copy_to_host(&self) -> String {
        format!("the array is on {}, so the host can have only a copy", self.get_cells().device().id())
    }
}

/// Copies `cells` to the host, at the alignment that JAX needs to share them.
fn export_host_copy(cells: &UntypedArray) -> Result<Export> {
    const ALIGNMENT: usize = 64;
    let (size, element) = (cells.size(), cells.element_type());
    let out_of_memory =
        |()| halogrid_core::Error::OutOfMemory(format!("the host cannot allocate {size} cells"));
    let mut bytes =
        bytemuck::try_zeroed_vec::<u8>(size.cells() * element.bytes() + ALIGNMENT).map_err(out_of_memory)?;
    let address = bytes.as_mut_ptr().expose_provenance().next_multiple_of(ALIGNMENT);
    let layout = Layout::new(address, &[size.ny, size.nx], None, element.bytes())?;
    // SAFETY: the layout lies in `bytes`, and is aligned.
    with_element!(element, T => cells.as_typed::<T>().download_into(unsafe { layout.view_mut() }))?;
    Ok(Export { layout, element, device: DLDevice::CPU, is_copied: true, owner: Box::new(bytes) })
}

#[pymethods]
impl Array {
    /// `(ny, nx)`.
    #[getter]
    fn shape(&self) -> (usize, usize) {
        self.get_cells().size().shape()
    }

    /// The number of axes, which is 2.
    #[getter]
    fn ndim(&self) -> usize {
        2
    }

    /// NumPy's type for its cells.
    #[getter]
    fn dtype<'py>(&self, py: Python<'py>) -> Bound<'py, PyArrayDescr> {
        get_dtype(py, self.get_cells().element_type())
    }

    /// The device that holds it.
    #[getter]
    fn device(&self) -> Device {
        self.get_cells().device().clone().into()
    }

    fn __repr__(&self, py: Python<'_>) -> String {
        let (shape, dtype) = (self.shape(), self.dtype(py));
        format!("<halogrid.Array of shape {shape:?} and dtype {dtype} on {}>", self.get_cells().device().id())
    }

    /// Shows it as an image, in a notebook.
    #[pyo3(signature = (**_options))]
    fn _repr_mimebundle_<'py>(
        slf: &Bound<'py, Self>,
        _options: Option<&Bound<'py, PyDict>>,
    ) -> PyResult<Bound<'py, PyAny>> {
        slf.py().import("halogrid._notebook.images")?.call_method1("render_array", (slf,))
    }

    /// Pickles its cells and its device's id.
    fn __reduce__<'py>(slf: &Bound<'py, Self>) -> Result<(Bound<'py, PyAny>, Bound<'py, PyTuple>)> {
        let to_device = slf.py().import("halogrid")?.getattr("to_device")?;
        Ok((to_device, (Self::__array__(slf, None, None)?, slf.get().device()).into_pyobject(slf.py())?))
    }

    fn __len__(&self) -> usize {
        self.shape().0
    }

    fn __iter__<'py>(slf: &Bound<'py, Self>) -> Result<Bound<'py, PyIterator>> {
        Ok(Self::__array__(slf, None, None)?.try_iter()?)
    }

    /// Indexes it as NumPy would. An array that is not on the host is first copied there.
    fn __getitem__<'py>(slf: &Bound<'py, Self>, index: &Bound<'py, PyAny>) -> Result<Bound<'py, PyAny>> {
        Ok(Self::__array__(slf, None, None)?.get_item(index)?)
    }

    /// Returns a NumPy array of `dtype`. It shares the memory if it can, unless `copy` is true. If `copy` is false, it must.
    #[pyo3(signature = (dtype=None, copy=None))]
    fn __array__<'py>(
        slf: &Bound<'py, Self>,
        dtype: Option<&Bound<'py, PyAny>>,
        copy: Option<bool>,
    ) -> Result<Bound<'py, PyAny>> {
        let (py, cells) = (slf.py(), slf.get().get_cells());
        let (array, copy) = match Self::view_on_host(slf)? {
            Some(view) => (view.into_any(), copy),
            None if copy == Some(false) => {
                return Err(PyValueError::new_err(slf.get().describe_copy_to_host()).into());
            }
            None => (cells.download(py)?, None),
        };
        Ok(py.import("numpy")?.call_method(
            "asarray",
            (array, dtype),
            Some(&[("copy", copy)].into_py_dict(py)?),
        )?)
    }

    unsafe fn __getbuffer__(slf: Bound<'_, Self>, buffer: *mut ffi::Py_buffer, flags: c_int) -> PyResult<()> {
        let view = Self::view_on_host(&slf)?
            .ok_or_else(|| PyBufferError::new_err(slf.get().describe_copy_to_host()))?;
        // SAFETY: Python passes a valid `buffer`. That then refers to `view`, which also releases it.
        match unsafe { ffi::PyObject_GetBuffer(view.as_ptr(), buffer, flags) } {
            0 => Ok(()),
            _ => Err(PyErr::fetch(slf.py())),
        }
    }

    /// Describes its memory, if that is on a CUDA device.
    #[getter]
    fn __cuda_array_interface__<'py>(&self, py: Python<'py>) -> Result<Bound<'py, PyDict>> {
        let cells = self.get_cells();
        if get_dlpack_device(cells.device()).is_none_or(|device| device.device_type != DLDeviceType::CUDA) {
            let message = format!("an array on {} has no __cuda_array_interface__", cells.device().id());
            return Err(PyAttributeError::new_err(message).into());
        }
        Ok(create_interface(cells.export()?, &self.dtype(py))?)
    }

    /// Returns DLPack's device type and index. Memory that other libraries cannot address is exported as a copy on the host.
    fn __dlpack_device__(&self) -> (u32, i32) {
        get_dlpack_device(self.get_cells().device()).unwrap_or(DLDevice::CPU).into()
    }

    /// Returns a DLPack capsule, as the Python array API standard specifies.
    #[pyo3(signature = (*, stream=None, max_version=None, dl_device=None, copy=None))]
    fn __dlpack__<'py>(
        &self,
        py: Python<'py>,
        stream: Option<&Bound<'py, PyAny>>,
        max_version: Option<(u32, u32)>,
        dl_device: Option<(u32, i32)>,
        copy: Option<bool>,
    ) -> Result<Py<PyAny>> {
        let (request, cells) =
            (ExportRequest::parse(stream, max_version, dl_device, copy)?, self.get_cells());
        let own_device = get_dlpack_device(cells.device());
        let device = request.device().or(own_device).unwrap_or(DLDevice::CPU);
        if Some(device) != own_device && device != DLDevice::CPU {
            let (id, requested) = (cells.device().id(), <(u32, i32)>::from(device));
            let message = format!(
                "an array on {id} cannot be exported to dl_device={requested:?}; ask for the CPU, (1, 0)"
            );
            return Err(PyBufferError::new_err(message).into());
        }
        check_stream(&request, device)?;
        fork::check_device(cells.device().id())?;
        let export = if Some(device) == own_device {
            let is_copied = copy == Some(true);
            let cells = if is_copied {
                Arc::new(gil::release(py, || Ok(cells.copy_to(cells.device())?))?)
            } else {
                cells
            };
            Export {
                layout: cells.export()?,
                element: cells.element_type(),
                device,
                is_copied,
                owner: Box::new(cells),
            }
        } else if copy == Some(false) {
            return Err(PyBufferError::new_err(self.describe_copy_to_host()).into());
        } else {
            gil::release(py, || export_host_copy(&cells))?
        };
        Ok(export.into_capsule(py, request.abi())?)
    }
}
