//! Where a run keeps the versions of its grids.
//!
//! A result goes to a spare array: one of the caller's that is no longer live, or one that is leased from the host's
//! pool. An executor that updates in place may also count as spare an array that its fusion group reads. At the end each
//! grid's result is delivered by exchanging buffers where the host allows that, and by a copy elsewhere.

use halogrid_compiler::plan::{DomainId, SlotInfo};
use halogrid_core::{Element, ElementType, Halo, Role, Scalar, abi, with_element};

use crate::table::borrow;
use crate::{Device, Place, Program, Result, Shape, Size};

/// Two arrays are swapped in at most this many bands of rows, of at least about this many bytes.
const MAX_BAND_COUNT: usize = 32;
const MIN_BAND_BYTES: usize = 256 << 10;

/// A 2D array on the device.
#[derive(Debug)]
pub struct Array<'a, B> {
    /// Where the first cell of the interior is.
    pub place: Place<'a, B>,
    /// What it stores.
    pub element: ElementType,
    /// The interior.
    pub size: Size,
    /// The cells around it, which a run must not write.
    pub halo: Halo,
}

impl<B> Array<'_, B> {
    /// # Safety
    /// The buffer must be a live handle to a `B`.
    pub(crate) unsafe fn from_abi(abi::Array { place, element, cells, halo }: abi::Array) -> Self {
        Self {
            // SAFETY: the caller's promise.
            place: unsafe { Place::from_abi(place) },
            element: ElementType::ALL[element as usize],
            size: Size::new(cells[0], cells[1]),
            halo: Halo::new(halo[0], halo[1]),
        }
    }
}

/// Names an array of a run. The array that the caller bound to a grid has that grid's index.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct ArrayId(pub usize);

/// The arrays of one run.
pub struct Arrays<'a, D: Device> {
    device: &'a D,
    program: &'a Program,
    run: &'a abi::Run,
    /// Those of the grids, then those that were leased.
    all: Vec<abi::Binding>,
    /// The halo that every array of a subdomain has. It is none where the run covers the whole domain.
    pub(crate) min_halo: [usize; 2],
}

impl<'a, D: Device> Arrays<'a, D> {
    /// # Safety
    /// `run` must be what a host passed for `program` on `device`.
    pub(crate) unsafe fn new(device: &'a D, program: &'a Program, run: &'a abi::Run) -> Self {
        // SAFETY: the host gives one binding for each grid.
        let bound = unsafe { abi::slice(run.bindings, program.grids().len()) };
        let mut all = Vec::with_capacity(2 * bound.len());
        all.extend_from_slice(bound);
        let split = bound.iter().zip(program.grids()).find(|(_, grid)| grid.role != Role::Table);
        let min_halo =
            split.filter(|_| !run.part.is_null()).map_or([0; 2], |(binding, _)| binding.array.halo);
        Self { device, program, run, all, min_halo }
    }

    /// Returns the program of the run.
    pub fn program(&self) -> &'a Program {
        self.program
    }

    /// Returns whether the array `id` is a table's.
    pub fn is_table(&self, id: ArrayId) -> bool {
        self.program.grids().get(id.0).is_some_and(|grid| grid.role == Role::Table)
    }

    /// Returns whether the run may write the array `id`, so that nobody else is using it.
    pub fn is_writable(&self, id: ArrayId) -> bool {
        self.program.grids().get(id.0).is_none_or(|grid| grid.role.is_written())
    }

    pub(crate) fn to_abi(&self, id: ArrayId) -> abi::Array {
        self.all[id.0].array
    }

    /// Blocks until the work in the run's stream is done.
    pub(crate) fn synchronize(&self) -> Result<()> {
        // SAFETY: the stream is the run's.
        self.device.synchronise(unsafe { borrow(self.run.stream) })
    }

    /// Returns the bits of the cell of `id` that is nearest to `index`, after the work in the run's stream.
    pub(crate) fn read_cell(&self, id: ArrayId, index: [i64; 2]) -> Result<u64> {
        let [x, y] = index.map(|index| index.max(0) as usize);
        let (Array { place, element, size, .. }, mut bytes) = (self.get(id), [0; 8]);
        let offset = place.offset + y.min(size.ny - 1) * place.pitch + x.min(size.nx - 1) * element.bytes();
        let (from, shape) = (Place { offset, ..place }, Shape { row_bytes: element.bytes(), rows: 1 });
        // SAFETY: the cell lies in the array, and the wait comes even after an error.
        unsafe {
            let stream = borrow(self.run.stream);
            let queued = self.device.download(stream, bytes.as_mut_ptr(), shape.row_bytes, from, shape);
            queued.and(self.device.synchronise(stream))?;
        }
        let value =
            with_element!(element, T => bytemuck::pod_read_unaligned::<T>(&bytes[..size_of::<T>()]).to_f64());
        Ok(Scalar::from_f64(element.read_as(), value).bits())
    }

    /// Returns the number of the program's grids.
    pub fn grids(&self) -> usize {
        self.program.grids().len()
    }

    /// Returns the array `id`.
    pub fn get(&self, id: ArrayId) -> Array<'a, D::Buffer> {
        // SAFETY: the host keeps bound and leased buffers until the run returns.
        unsafe { Array::from_abi(self.all[id.0].array) }
    }

    /// Returns an array of the main domain's size and this `element` type, whose contents may be overwritten because it
    /// is not `busy`. For a version of a `grid`, it is one that can become that grid's without a copy, if possible.
    pub fn spare(
        &mut self,
        element: ElementType,
        grid: Option<usize>,
        busy: impl Fn(ArrayId) -> bool,
    ) -> Result<ArrayId> {
        self.find_or_lease(element, self.run.cells, grid, busy)
    }

    /// Returns a spare array for `slot`, of its domain's size, for which `is_live` does not hold.
    pub fn allocate(&mut self, slot: SlotInfo, is_live: impl Fn(ArrayId) -> bool) -> Result<ArrayId> {
        assert_eq!(slot.domain, DomainId::MAIN, "a run gives the size of the main domain only");
        self.find_or_lease(slot.element, self.run.cells, slot.grid, is_live)
    }

    fn find_or_lease(
        &mut self,
        element: ElementType,
        cells: [usize; 2],
        grid: Option<usize>,
        is_live: impl Fn(ArrayId) -> bool,
    ) -> Result<ArrayId> {
        let grid = grid.filter(|&grid| has_shape(&self.all[grid], element, cells));
        let halo = grid
            .filter(|&grid| self.all[grid].exchangeable)
            .map_or(self.min_halo, |grid| self.all[grid].array.halo);
        let is_free = |id| self.is_writable(id) && !is_live(id);
        if let Some(id) = find_spare(&self.all, element, cells, halo, grid, is_free) {
            return Ok(id);
        }
        self.all.push(abi::Binding { array: self.lease(element, cells, halo)?, exchangeable: true });
        Ok(ArrayId(self.all.len() - 1))
    }

    /// Leases a buffer of this many 32-bit `words`, with any contents, that is the provider's until the run returns.
    pub fn scratch(&self, words: usize) -> Result<Place<'a, D::Buffer>> {
        // SAFETY: the host keeps leased buffers until the run returns.
        self.lease(ElementType::U32, [words, 1], [0; 2]).map(|array| unsafe { Place::from_abi(array.place) })
    }

    fn lease(&self, element: ElementType, cells: [usize; 2], halo: [usize; 2]) -> Result<abi::Array> {
        let place = abi::Place { buffer: std::ptr::null_mut(), offset: 0, pitch: 0 };
        let mut array = abi::Array { place, element: element as u32, cells, halo };
        // SAFETY: `Self` is not `Send`, so this is the thread that called `run`.
        abi::checked(|error| unsafe { (self.run.lease)(self.run.context, &raw mut array, error) })?;
        Ok(array)
    }

    /// Gives each grid the contents of its entry in `results`. The caller still has to synchronise.
    ///
    /// # Safety
    /// No work but that in the run's stream may be using the arrays.
    pub unsafe fn deliver(&mut self, results: &mut [ArrayId]) -> Result<()> {
        // Grids whose arrays hold no result come first, so that only a cycle needs a temporary.
        while let Some(grid) = (0..results.len())
            .filter(|&grid| results[grid].0 != grid && !self.can_exchange(grid, results))
            .min_by_key(|&grid| results.contains(&ArrayId(grid)))
        {
            let (own, holder) = (ArrayId(grid), results[grid]);
            if results.contains(&own) && results.get(holder.0).is_some_and(|&result| result != holder) {
                // SAFETY: the caller's promise. The holder's grid has a new result, so its array is writable.
                unsafe { self.swap_cells(own, holder) }?;
                for result in results.iter_mut().filter(|result| [own, holder].contains(result)) {
                    *result = if *result == own { holder } else { own };
                }
                continue;
            }
            if results.contains(&own) {
                let (element, cells) = (self.get(ArrayId(grid)).element, self.all[grid].array.cells);
                let temporary = self.find_or_lease(element, cells, None, |id| {
                    id.0 < results.len() || results.contains(&id)
                })?;
                // SAFETY: the caller's promise.
                unsafe { self.copy(temporary, ArrayId(grid)) }?;
                results.iter_mut().filter(|result| result.0 == grid).for_each(|result| *result = temporary);
            }
            // SAFETY: the caller's promise.
            unsafe { self.copy(ArrayId(grid), results[grid]) }?;
            results[grid] = ArrayId(grid);
        }
        for (grid, result) in results.iter().enumerate() {
            // SAFETY: there is a binding for each grid, and the host lets the provider write it.
            unsafe { (*self.run.bindings.add(grid)).array = self.all[result.0].array };
        }
        Ok(())
    }

    fn can_exchange(&self, grid: usize, results: &[ArrayId]) -> bool {
        let (result, own) = (self.all[results[grid].0], self.all[grid]);
        let layout = abi::Array {
            place: abi::Place { buffer: own.array.place.buffer, ..result.array.place },
            ..result.array
        };
        let claimed =
            |other: usize| results[other] == results[grid] && (other < grid || results[other].0 == other);
        own.exchangeable && result.exchangeable && layout == own.array && !(0..results.len()).any(claimed)
    }

    /// # Safety
    /// As for [`Self::deliver`].
    unsafe fn copy(&self, to: ArrayId, from: ArrayId) -> Result<()> {
        let (to, from) = (self.get(to), self.get(from));
        let shape = Shape { row_bytes: to.size.nx * to.element.bytes(), rows: to.size.ny };
        // SAFETY: both arrays have one size and one type, and the stream orders the copy.
        unsafe { self.device.copy(borrow(self.run.stream), to.place, from.place, shape) }
    }

    /// Swaps the cells of `first` and `second`, through a temporary that holds one band of rows.
    ///
    /// # Safety
    /// As for [`Self::deliver`], and both arrays must be writable.
    unsafe fn swap_cells(&self, first: ArrayId, second: ArrayId) -> Result<()> {
        let (Array { element, size, .. }, places) =
            (self.get(first), [first, second].map(|id| self.get(id).place));
        let row_bytes = size.nx * element.bytes();
        let band_rows = size.ny.div_ceil(MAX_BAND_COUNT).max(MIN_BAND_BYTES / row_bytes).min(size.ny);
        // SAFETY: the host keeps leased buffers until the run returns.
        let temporary = unsafe { Place::from_abi(self.lease(element, [size.nx, band_rows], [0; 2])?.place) };
        for top in (0..size.ny).step_by(band_rows) {
            let [first, second] =
                places.map(|place| Place { offset: place.offset + top * place.pitch, ..place });
            let shape = Shape { row_bytes, rows: band_rows.min(size.ny - top) };
            for (to, from) in [(temporary, first), (first, second), (second, temporary)] {
                // SAFETY: all three have the band's rows, and the stream orders the copies.
                unsafe { self.device.copy(borrow(self.run.stream), to, from, shape) }?;
            }
        }
        Ok(())
    }
}

fn has_shape(binding: &abi::Binding, element: ElementType, cells: [usize; 2]) -> bool {
    binding.array.element == element as u32 && binding.array.cells == cells
}

/// Finds an array of `element` and `cells` among `bindings` that `is_free`: that of `grid`, or else the latest with `halo`.
fn find_spare(
    bindings: &[abi::Binding],
    element: ElementType,
    cells: [usize; 2],
    halo: [usize; 2],
    grid: Option<usize>,
    is_free: impl Fn(ArrayId) -> bool,
) -> Option<ArrayId> {
    let others = (0..bindings.len()).rev().filter(|&index| bindings[index].array.halo == halo);
    grid.into_iter()
        .chain(others)
        .map(ArrayId)
        .find(|&id| has_shape(&bindings[id.0], element, cells) && is_free(id))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_spare_array_has_the_requested_size_and_type() {
        let place = abi::Place { buffer: std::ptr::null_mut(), offset: 0, pitch: 0 };
        let bindings = [(ElementType::F32, [8, 6]), (ElementType::F32, [4, 3]), (ElementType::I32, [8, 6])]
            .map(|(element, cells)| abi::Binding {
                array: abi::Array { place, element: element as u32, cells, halo: [0; 2] },
                exchangeable: true,
            });
        let find = |cells, grid| find_spare(&bindings, ElementType::F32, cells, [0; 2], grid, |_| true);
        assert_eq!(find([8, 6], None), Some(ArrayId(0)));
        assert_eq!(find([4, 3], Some(0)), Some(ArrayId(1)));
        assert_eq!(find([6, 8], Some(0)), None);
    }
}
