//! An array whose element type is known only at run time. Cells move in bands of rows, so that no
//! second copy of a grid is ever held.

use std::any::Any;

use anyhow::{Result, anyhow};
use halogrid_core::ndarray::{Array2, ArrayView2, ArrayViewMut2};
use halogrid_core::prelude::*;
use halogrid_core::{Call, Element, ElementType, Role, convert_cells, f16, ir, with_element};
use halogrid_formats::intersect_extents;

/// About how many cells move at a time.
const BAND_CELLS: usize = 1 << 17;

pub struct Grid {
    pub name: String,
    pub role: Role,
    pub element: ElementType,
    pub size: Size,
    /// The cells that its array holds: all, unless the grid is split among ranks.
    pub held: Extent,
    array: Box<dyn Any + Send>,
}

/// Returns extents that cover `cells` in row-major order.
pub fn bands(cells: impl Into<Extent>) -> impl Iterator<Item = Extent> {
    let cells = cells.into();
    cells.iter_tiles(Size::new(BAND_CELLS, (BAND_CELLS / cells.nx).max(1)))
}

/// Locates `band` in a file whose rows have `nx` cells of `cell_bytes`. Returns the byte length of its contiguous
/// runs, and the offset of each from the file's first cell.
pub fn locate_runs(band: Extent, nx: usize, cell_bytes: usize) -> (usize, impl Iterator<Item = u64>) {
    let run_rows = if band.nx == nx { band.ny } else { 1 };
    let rows = (band.y..band.y + band.ny).step_by(run_rows);
    (run_rows * band.nx * cell_bytes, rows.map(move |y| ((y * nx + band.x) * cell_bytes) as u64))
}

/// Returns the nearest cell to `value`. As in an assignment, NaN is 0 in an integer.
fn clamp_to_cell<T: Element>(value: f64) -> T {
    T::from_f64(match T::TYPE {
        ElementType::F16 if value.is_finite() => value.clamp(f16::MIN.into(), f16::MAX.into()),
        ElementType::F32 if value.is_finite() => value.clamp(f32::MIN.into(), f32::MAX.into()),
        ElementType::F16 | ElementType::F32 | ElementType::F64 => value,
        // The conversion saturates.
        _ => value.round_ties_even(),
    })
}

/// Converts the `values` of `extent` to `T`, the type of the grid `name`. Unless it `clamps`, it reports the first
/// that does not fit.
pub fn cast_cells<V: Element, T: Element>(
    name: &str,
    extent: Extent,
    values: ArrayView2<V>,
    clamps: bool,
) -> Result<Array2<T>> {
    if clamps {
        return Ok(values.mapv(|value| clamp_to_cell(value.to_f64())));
    }
    convert_cells(values, V::to_f64).map_err(|(y, x)| {
        let (value, element, x, y) = (values[[y, x]], T::TYPE, extent.x + x, extent.y + y);
        anyhow!(
            "the value {value:?} at x {x}, y {y} does not fit `{name}`, which stores {element}; \
             pass --clamp to round and clamp it, or --rescale to scale an image to that type, \
             or declare `{name}` with a type that holds it"
        )
    })
}

impl Grid {
    pub fn new(device: &Device, declared: &ir::Grid, size: Size) -> Result<Self> {
        Self::part(device, declared, size, size.into(), Halo::NONE)
    }

    /// Creates a grid that has only the `held` cells.
    pub fn part(device: &Device, declared: &ir::Grid, size: Size, held: Extent, halo: Halo) -> Result<Self> {
        let (name, role, element) = (declared.name.clone(), declared.role, declared.element);
        let array: Box<dyn Any + Send> =
            with_element!(element, T => Box::new(device.array::<T>(held.size(), halo)?));
        Ok(Self { name, role, element, size, held, array })
    }

    /// Returns where its array has some of the held cells.
    fn in_array(&self, cells: Extent) -> Extent {
        let halo = with_element!(self.element, T => self.typed::<T>().halo());
        Extent { x: halo.x + cells.x - self.held.x, y: halo.y + cells.y - self.held.y, ..cells }
    }

    fn typed<T: Element>(&self) -> &Array<T> {
        self.array.downcast_ref().expect("it holds its element type")
    }

    /// Binds it to a call. A `fresh` state gets the initial value that the program gives it.
    pub fn bind<'a>(&'a mut self, call: Call<'a>, fresh: bool) -> Call<'a> {
        with_element!(self.element, T => {
            let array: &mut Array<T> = self.array.downcast_mut().expect("it holds its element type");
            call.grid(self.role, &self.name, array, fresh)
        })
    }

    /// Stores `values` in as much of `extent` as it holds, converted as by [`cast_cells`].
    pub fn store<V: Element>(&mut self, extent: Extent, values: ArrayView2<V>, clamps: bool) -> Result<()> {
        let (left, top) = (extent.x, extent.y);
        let Some(extent @ Extent { x, y, nx, ny }) = intersect_extents(extent, self.held) else {
            return Ok(());
        };
        let values = values.slice(ndarray::s![y - top..y - top + ny, x - left..x - left + nx]);
        let within = self.in_array(extent);
        if let Some(array) = self.array.downcast_mut::<Array<V>>() {
            return Ok(array.upload_extent(within, values)?);
        }
        with_element!(self.element, T => self.store(extent, cast_cells::<V, T>(&self.name, extent, values, clamps)?.view(), false))
    }

    /// Returns the cells of an extent in the machine's own byte order, in a buffer that can be used again.
    pub fn bytes<'b>(&self, extent: Extent, buffer: &'b mut Vec<u64>) -> Result<&'b [u8]> {
        let cells = extent.size().cells();
        buffer.resize((cells * self.element.bytes()).div_ceil(8), 0);
        with_element!(self.element, T => {
            let typed = &mut bytemuck::cast_slice_mut::<_, T>(buffer)[..cells];
            self.typed::<T>().view(self.in_array(extent))?.download_into(ArrayViewMut2::from_shape(extent.size().shape(), typed)?)?;
        });
        Ok(&bytemuck::cast_slice(buffer)[..cells * self.element.bytes()])
    }
}

/// Returns what the cells of some grids take.
pub fn total_bytes(grids: &[&Grid]) -> u64 {
    grids.iter().map(|grid| (grid.size.cells() * grid.element.bytes()) as u64).sum()
}

/// Passes each band of the held cells of `grids`, which have one type and size, to `take`, with the channels of a cell together.
pub fn interleave(grids: &[&Grid], mut take: impl FnMut(Extent, &[u8]) -> Result<()>) -> Result<()> {
    let (element, mut buffer) = (grids[0].element, Vec::new());
    bands(grids[0].held).try_for_each(|band| {
        if let [grid] = grids {
            return take(band, grid.bytes(band, &mut buffer)?);
        }
        with_element!(element, T => {
            let mut joined = vec![T::default(); band.size().cells() * grids.len()];
            for (channel, grid) in grids.iter().enumerate() {
                let cells = bytemuck::cast_slice(grid.bytes(band, &mut buffer)?);
                joined[channel..].iter_mut().step_by(grids.len()).zip(cells).for_each(|(to, from)| *to = *from);
            }
            take(band, bytemuck::cast_slice(&joined))
        })
    })
}

/// Returns the values of cells that are given as their bytes.
pub fn values(element: ElementType, bytes: &[u8]) -> Vec<f64> {
    with_element!(element, T => {
        let cells = bytes.as_chunks::<{ size_of::<T>() }>().0.iter();
        cells.map(|cell| bytemuck::pod_read_unaligned::<T>(cell)).map(Element::to_f64).collect()
    })
}
