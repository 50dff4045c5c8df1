//! The caller's array for a grid, in the grid's type, before a device is chosen.

use std::sync::Arc;

use halogrid_core::ir::Grid;
use halogrid_core::{
    ArrayWrite, Device, ElementType, Error as CoreError, Role, Selector, Size, with_element,
};
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;

use super::class::Array;
use super::gpu_tensor::GpuTensor;
use super::host_array::{HostArray, get_dtype};
use super::import::import_tensor;
use super::layout::Layout;
use super::tensor::{Access, Memory, Tensor};
use super::untyped::{UntypedArray, get_dlpack_device};
use crate::error::{Error, Result};
use crate::fork;

/// Cells of the grid's type.
pub(super) enum Cells {
    Host(HostArray),
    /// A wrapper of the source's GPU tensor.
    Wrapped(UntypedArray),
    /// Those of an [`Array`] on a device that other libraries cannot address.
    Opaque(Arc<UntypedArray>),
}

/// The caller's array for a grid. It must be dropped with the GIL held.
pub struct GridSource {
    /// They come first, so that a wrapper is dropped before its tensor.
    pub(super) cells: Cells,
    pub(super) element: ElementType,
    pub(super) role: Role,
    /// The caller's object, if the call is to update it.
    pub(super) target: Option<Py<PyAny>>,
    /// Whether the call has to read a copy, because it writes the same memory through another grid.
    pub(super) is_overwritten: bool,
    /// The array that `cells` were converted from.
    unconverted: Option<HostArray>,
    /// The caller's memory, if that is on a GPU. Host cells are then its mirror.
    gpu_tensor: Option<GpuTensor>,
    /// Where the caller's cells are. The host and the GPUs have one address space.
    layout: Layout,
}

/// Checks that a call can update the tensor with `access` and `layout` that `object` gave.
fn check_writable(object: &Bound<'_, PyAny>, access: Access, layout: &Layout) -> Result<()> {
    let reason = match access {
        Access::Writable if layout.may_overlap_itself() => "has cells that overlap",
        Access::Writable => return Ok(()),
        Access::ReadOnly => "is read-only",
        Access::Copied => "gives only a copy of its values",
    };
    let class = object.get_type().name()?;
    Err(Error::argument(format!(
        "inplace=True cannot update this {class}, which {reason}; pass a writable array, or leave out inplace=True"
    )))
}

impl GridSource {
    /// Converts `object`, the argument for `grid`. With `inplace`, the call's result is to be written to it.
    pub fn extract(object: &Bound<'_, PyAny>, grid: &Grid, inplace: bool) -> Result<Self> {
        let (py, Grid { role, name, .. }) = (object.py(), grid);
        Self::import(object, grid, inplace && role.is_written()).map_err(|error| match error {
            Error::Core(CoreError::Argument(message)) => {
                Error::argument(format!("{role} `{name}`: {message}"))
            }
            Error::Python(error) if error.get_type(py).is(py.get_type::<PyTypeError>()) => {
                PyTypeError::new_err(format!("{role} `{name}`: {}", error.value(py))).into()
            }
            other => other,
        })
    }

    fn import(object: &Bound<'_, PyAny>, grid: &Grid, is_written: bool) -> Result<Self> {
        let (py, &Grid { element, role, .. }) = (object.py(), grid);
        let create = |cells, layout, gpu_tensor| {
            let target = is_written.then(|| object.clone().unbind());
            Self {
                cells,
                element,
                role,
                target,
                is_overwritten: false,
                unconverted: None,
                gpu_tensor,
                layout,
            }
        };
        let own_cells = object.cast::<Array>().ok().map(|array| array.get().get_cells());
        own_cells.as_ref().map_or(Ok(()), |cells| fork::check_device(cells.device().id()))?;
        let Tensor { memory, access } = match own_cells.filter(|it| get_dlpack_device(it.device()).is_none())
        {
            Some(cells) if cells.element_type() == element => {
                // Nothing else can overlap it, so the address of its handle stands for its cells.
                let layout = Layout::new(Arc::as_ptr(&cells).addr(), &[1], None, 1)?;
                return Ok(create(Cells::Opaque(cells), layout, None));
            }
            Some(cells) => {
                let copy = HostArray::create(py, "asarray", (cells.download(py)?,))?;
                Tensor { memory: Memory::Host(copy), access: Access::Copied }
            }
            None => import_tensor(object, is_written)?,
        };
        let (Memory::Host(HostArray { layout, .. }) | Memory::Gpu(GpuTensor { layout, .. })) = memory;
        if is_written {
            check_writable(object, access, &layout)?;
        }
        let (array, gpu_tensor) = match memory {
            Memory::Host(array) => (array, None),
            // SAFETY: the source keeps the tensor for longer than its cells.
            Memory::Gpu(tensor) => match unsafe { tensor.try_wrap(py, element) }? {
                Some(wrapped) => return Ok(create(Cells::Wrapped(wrapped), layout, Some(tensor))),
                None => (tensor.download(py)?, Some(tensor)),
            },
        };
        if array.has_element_type(py, element) {
            return Ok(create(Cells::Host(array), layout, gpu_tensor));
        }
        if is_written {
            array.check_holds(py, element)?;
        }
        let converted = match role {
            Role::Output => HostArray::create(py, "zeros", (layout.size.shape(), get_dtype(py, element)))?,
            _ => array.convert(py, element)?,
        };
        Ok(Self { unconverted: Some(array), ..create(Cells::Host(converted), layout, gpu_tensor) })
    }

    pub fn size(&self) -> Size {
        match &self.cells {
            Cells::Opaque(cells) => cells.size(),
            _ => self.layout.size,
        }
    }

    /// Returns where the caller's cells are, and whether the call updates them.
    pub fn get_access(&self) -> (Layout, bool) {
        (self.layout, self.target.is_some())
    }

    /// Returns the device that holds the array, unless it is in host memory. A call without `device=` runs there.
    pub fn device_selector(&self) -> Option<Selector> {
        let device = match &self.cells {
            Cells::Opaque(cells) => cells.device(),
            _ => &self.gpu_tensor.as_ref()?.device,
        };
        device.id().parse().ok()
    }

    /// Copies the cells to `device`, in a layout for export if the copy `may_be_exported`.
    pub(super) fn copy_to(&self, device: &Device, may_be_exported: bool) -> Result<UntypedArray> {
        // SAFETY: the copy writes every cell.
        let mut copy = unsafe { UntypedArray::allocate(device, self.element, self.size(), may_be_exported) }?;
        match &self.cells {
            Cells::Host(array) => with_element!(self.element, T => {
                // SAFETY: the array holds aligned cells of this type.
                copy.as_typed_mut::<T>().upload(unsafe { array.layout.view() })
            }),
            Cells::Wrapped(cells) => copy.copy_from(cells),
            Cells::Opaque(cells) => copy.copy_from(cells),
        }?;
        Ok(copy)
    }

    /// Copies the array to `device`, for a simulation to own.
    pub fn into_owned(self, device: &Device) -> Result<UntypedArray> {
        self.copy_to(device, false)
    }

    /// Copies host cells that a call has updated to the caller's memory, if they were converted or downloaded from it.
    pub(super) fn write_back_host_cells(&self) -> Result<()> {
        let Cells::Host(cells) = &self.cells else { return Ok(()) };
        if let Some(unconverted) = &self.unconverted {
            let arguments = (&unconverted.array, &cells.array);
            Python::attach(|py| py.import("numpy")?.call_method1("copyto", arguments).map(drop))?;
        }
        let mirror = self.unconverted.as_ref().unwrap_or(cells);
        self.gpu_tensor.as_ref().map_or(Ok(()), |tensor| tensor.upload(mirror))
    }
}

/// Handles the `sources` of `grids` that share memory with one that the call updates in place. The call reads a copy of
/// such a source, as if it had been taken first. It is an error if both are updated.
pub fn resolve_overlaps(py: Python<'_>, grids: &[Grid], sources: &mut [Option<GridSource>]) -> Result<()> {
    for written in 0..sources.len() {
        let Some(GridSource { target: Some(_), layout, .. }) = sources[written] else { continue };
        for (index, source) in sources.iter_mut().enumerate().filter(|&(index, _)| index != written) {
            let Some(source) = source else { continue };
            if !layout.overlaps(py, &source.layout)? {
                continue;
            }
            if source.target.is_some() {
                let [first, second] = [written, index].map(|index| &grids[index].name);
                return Err(Error::argument(format!(
                    "`{first}` and `{second}` share memory, and inplace=True writes both; pass a copy for one"
                )));
            }
            source.is_overwritten = true;
        }
    }
    Ok(())
}
