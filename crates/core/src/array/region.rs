//! A borrowed rectangle of cells, and every copy into or out of one.
//!
//! A region does not know whether it may be written. The typed arrays and views do, and call the
//! writing methods only through an exclusive borrow.

use std::ffi::c_void;

use ndarray::{Array2, ArrayView2, ArrayViewMut2, Axis};

use super::{Layout, Storage};
use crate::device::{Block, Connection, Queue, invoke};
use crate::error::require;
use crate::{Device, Element, Extent, Halo, Result, Size, abi};

/// How much is staged at a time when cells cannot move in one piece.
const BAND_BYTES: usize = 4 << 20;

#[derive(Clone, Copy)]
pub struct Region<'a> {
    pub(crate) storage: &'a Storage,
    pub(crate) layout: Layout,
}

/// Returns the pitch of host cells whose rows are dense and ascend, which a provider can copy directly.
pub(super) fn compute_host_pitch<T>(size: Size, strides: &[isize]) -> Option<usize> {
    let stride = if size.ny == 1 { size.nx as isize } else { strides[0] };
    ((size.nx == 1 || strides[1] == 1) && stride >= size.nx as isize)
        .then(|| stride as usize * size_of::<T>())
}

impl<'a> Region<'a> {
    pub(crate) fn device(self) -> &'a Device {
        &self.storage.device
    }

    pub(crate) fn block(self) -> &'a Block {
        &self.storage.block
    }

    pub(crate) fn subregion(self, extent: Extent) -> Result<Self> {
        Ok(Self { layout: self.layout.subregion(extent)?, ..self })
    }

    pub(crate) fn with_halo(self, halo: Halo) -> Result<Self> {
        Ok(Self { layout: self.layout.with_halo(halo)?, ..self })
    }

    /// Returns this region if its interior has `size`. An error calls the other side `what`.
    pub(crate) fn check_size(self, size: Size, what: &str) -> Result<Self> {
        let own = self.layout.size;
        let hint = if size.shape() == (own.nx, own.ny) { "; an ndarray's shape is (ny, nx)" } else { "" };
        require!(size == own, "{what} is {size} (columns x rows), and the array's extent is {own}{hint}");
        Ok(self)
    }

    pub(crate) fn place(self) -> abi::Place {
        abi::Place { buffer: self.block().buffer.raw, offset: self.layout.origin(), pitch: self.layout.pitch }
    }

    pub(crate) fn to_abi(self) -> abi::Array {
        let Layout { element, size, halo, .. } = self.layout;
        abi::Array {
            place: self.place(),
            element: element as u32,
            cells: [size.nx, size.ny],
            halo: [halo.x, halo.y],
        }
    }

    fn shape(self) -> abi::Shape {
        abi::Shape { row_bytes: self.layout.size.nx * self.layout.element.bytes(), rows: self.layout.size.ny }
    }

    fn entries(self) -> (&'a abi::MemoryTable, &'a Connection) {
        let connection = self.device().connection();
        (connection.provider.memory, connection)
    }

    /// # Safety
    /// `from` must hold the interior's rows `pitch` bytes apart, until the work is complete.
    pub(crate) unsafe fn enqueue_upload(
        self,
        queue: &Queue,
        from: *const c_void,
        pitch: usize,
    ) -> Result<()> {
        let (memory, connection) = self.entries();
        // SAFETY: the layout lies inside the block, and the caller guarantees the host's side.
        unsafe { invoke!(connection, memory.upload, queue.raw, self.place(), from, pitch, self.shape()) }
    }

    /// # Safety
    /// `to` must have room for the interior's rows `pitch` bytes apart, until the work is complete.
    pub(crate) unsafe fn enqueue_download(self, queue: &Queue, to: *mut c_void, pitch: usize) -> Result<()> {
        let (memory, connection) = self.entries();
        // SAFETY: the layout lies inside the block, and the caller guarantees the host's side.
        unsafe { invoke!(connection, memory.download, queue.raw, to, pitch, self.place(), self.shape()) }
    }

    /// Queues a copy from another block of the device, of the same size and element type.
    pub(crate) fn enqueue_copy(self, queue: &Queue, from: Region) -> Result<()> {
        let (memory, connection) = self.entries();
        // SAFETY: both layouts lie inside their blocks, and have one shape.
        unsafe { invoke!(connection, memory.copy, queue.raw, self.place(), from.place(), self.shape()) }
    }

    /// Copies from another block of the device, of the same size and element type.
    pub(crate) fn copy(self, from: Region) -> Result<()> {
        let queue = self.device().queue();
        queue.run(&[from.block()], &[self.block()], || self.enqueue_copy(queue, from))
    }

    pub(crate) fn zero(self) -> Result<()> {
        let ((memory, connection), queue) = (self.entries(), self.device().queue());
        // SAFETY: the layout lies inside the block.
        let zero = || unsafe { invoke!(connection, memory.zero, queue.raw, self.place(), self.shape()) };
        queue.run(&[], &[self.block()], zero)
    }

    /// Splits the interior into bands of rows, and returns the row count of all but the last.
    fn bands(self) -> (usize, impl Iterator<Item = Self>) {
        let Extent { x, y, nx, ny } = self.layout.interior();
        let rows = (BAND_BYTES / self.shape().row_bytes).clamp(1, ny);
        let band = move |top| {
            self.subregion(Extent::new(x, y + top, nx, rows.min(ny - top))).expect("it lies inside")
        };
        (rows, (0..ny).step_by(rows).map(band))
    }

    pub(crate) fn upload<T: Element>(self, from: ArrayView2<T>) -> Result<()> {
        self.check_size(Size::of_shape(from.dim()), "the data")?;
        if let Some(pitch) = compute_host_pitch::<T>(self.layout.size, from.strides()) {
            let queue = self.device().queue();
            // SAFETY: the rows were just measured, and `run` waits while they are still borrowed.
            let work = || unsafe { self.enqueue_upload(queue, from.as_ptr().cast(), pitch) };
            return queue.run(&[], &[self.block()], work);
        }
        let (rows, bands) = self.bands();
        bands.zip(from.axis_chunks_iter(Axis(0), rows)).try_for_each(|(band, cells)| {
            let mut dense = Array2::default(cells.dim());
            dense.assign(&cells);
            band.upload(dense.view())
        })
    }

    pub(crate) fn download<T: Element>(self, mut to: ArrayViewMut2<T>) -> Result<()> {
        self.check_size(Size::of_shape(to.dim()), "the destination")?;
        if let Some(pitch) = compute_host_pitch::<T>(self.layout.size, to.strides()) {
            let queue = self.device().queue();
            // SAFETY: the rows were just measured, and `run` waits while they are still borrowed.
            let work = || unsafe { self.enqueue_download(queue, to.as_mut_ptr().cast(), pitch) };
            return queue.run(&[self.block()], &[], work);
        }
        let (rows, bands) = self.bands();
        bands
            .zip(to.axis_chunks_iter_mut(Axis(0), rows))
            .try_for_each(|(band, mut cells)| band.to_array().map(|dense| cells.assign(&dense)))
    }

    pub(crate) fn to_array<T: Element>(self) -> Result<Array2<T>> {
        let size = self.layout.size;
        let out_of_memory =
            |()| crate::Error::OutOfMemory(format!("the host cannot allocate {size} cells; download a view"));
        let cells = bytemuck::try_zeroed_vec(size.cells()).map_err(out_of_memory)?;
        let mut array = Array2::from_shape_vec(size.shape(), cells).expect("the length fits the shape");
        self.download(array.view_mut())?;
        Ok(array)
    }

    /// Copies from any device, through the host if it is another.
    pub(crate) fn copy_across<T: Element>(self, from: Region) -> Result<()> {
        self.check_size(from.layout.size, "the source")?;
        if self.device() == from.device() {
            return self.copy(from);
        }
        self.bands().1.zip(from.bands().1).try_for_each(|(to, from)| to.upload(from.to_array::<T>()?.view()))
    }
}

impl Storage {
    pub(crate) fn region(&self) -> Region<'_> {
        Region { storage: self, layout: self.layout }
    }
}

/// An array that is bound to a grid of a call.
pub enum Binding<'a> {
    Read(Region<'a>),
    /// Cells that may be written, in a buffer that cannot be swapped.
    Exclusive(Region<'a>),
    Whole(&'a mut Storage),
    /// Allocated for one call, because the caller gave no array.
    Temporary(Storage),
    Host(HostBinding<'a>),
}

/// Copies a result to the view that it was computed for.
type WriteBack<'a> = Box<dyn FnOnce(Region) -> Result<()> + Send + Sync + 'a>;

/// A view of host memory: wrapped, or copied to the device.
pub struct HostBinding<'a> {
    pub(crate) storage: Storage,
    /// Present if `storage` is a copy that the call writes.
    pub(crate) write_back: Option<WriteBack<'a>>,
}

impl Binding<'_> {
    pub(crate) fn region(&self) -> Region<'_> {
        match self {
            Self::Read(region) | Self::Exclusive(region) => *region,
            Self::Whole(storage) => storage.region(),
            Self::Temporary(storage) | Self::Host(HostBinding { storage, .. }) => storage.region(),
        }
    }

    /// Copies the call's result to the caller's memory, unless it is there already.
    pub(crate) fn write_back(self) -> Result<()> {
        match self {
            Self::Host(HostBinding { storage, write_back: Some(write_back) }) => write_back(storage.region()),
            _ => Ok(()),
        }
    }
}
