//! A test case's arrays. As a view, an array lies at an odd offset in a larger one whose other cells are
//! poison: reading them spoils the results, and writing them is caught.

use halogrid_core::ir::Grid;
use halogrid_core::ndarray::{Array2, s};
use halogrid_core::prelude::*;
use halogrid_core::{Call, Element, ElementType, ViewMut, with_element};

use crate::reference::Cells;
use crate::{CheckResult, ensure};

/// The poisoned cells to the left, above, to the right and below.
const GUARD_WIDTHS: [usize; 4] = [3, 2, 70, 1];

pub(super) trait GuardedArray {
    fn borrow(&mut self) -> CheckResult<Box<dyn Borrowed + '_>>;

    /// Returns the halo and the interior, after checking that the guard is untouched.
    fn values(&self) -> CheckResult<Vec<f64>>;
}

pub(super) trait Borrowed {
    fn bind<'a>(&'a mut self, call: Call<'a>, grid: &Grid, fresh: bool) -> Call<'a>;
}

struct Typed<T> {
    array: Array<T>,
    /// Where the cells are, and their halo, if they are a view.
    view: Option<(Extent, Halo)>,
}

fn poison<T: Element>() -> T {
    T::from_f64(if T::TYPE.range().is_some() { 199.0 } else { f64::NAN })
}

pub(super) fn allocate(
    device: &Device,
    element: ElementType,
    cells: &Cells,
    as_view: bool,
) -> CheckResult<Box<dyn GuardedArray>> {
    let (Size { nx, ny }, [left, top, right, bottom]) = (cells.halo.around(cells.size), GUARD_WIDTHS);
    with_element!(element, T => {
        let values = Array2::from_shape_fn((ny, nx), |(y, x)| <T as Element>::from_f64(cells.values[y * nx + x]));
        if !as_view {
            return Ok(Box::new(Typed { array: device.array_from_padded(values.view(), cells.halo)?, view: None }));
        }
        let mut whole = Array2::from_elem((top + ny + bottom, left + nx + right), poison::<T>());
        whole.slice_mut(s![top..top + ny, left..left + nx]).assign(&values);
        let view = Some((Extent::new(left, top, nx, ny), cells.halo));
        Ok(Box::new(Typed { array: device.array_from(whole.view(), Halo::NONE)?, view }))
    })
}

impl<T: Element> GuardedArray for Typed<T> {
    fn borrow(&mut self) -> CheckResult<Box<dyn Borrowed + '_>> {
        Ok(match self.view {
            Some((extent, halo)) => Box::new(self.array.view_mut(extent)?.with_halo(halo)?),
            None => Box::new(&mut self.array),
        })
    }

    fn values(&self) -> CheckResult<Vec<f64>> {
        let whole = self.array.download_extent(self.array.whole())?;
        let Extent { x, y, nx, ny } = self.view.map_or(self.array.whole(), |(extent, _)| extent);
        for ((row, column), cell) in whole.indexed_iter() {
            let is_inside = (y..y + ny).contains(&row) && (x..x + nx).contains(&column);
            let is_poison = bytemuck::bytes_of(cell) == bytemuck::bytes_of(&poison::<T>());
            ensure!(is_inside || is_poison, "a cell outside a view was written");
        }
        Ok(whole.slice(s![y..y + ny, x..x + nx]).iter().map(|cell| cell.to_f64()).collect())
    }
}

impl<T: Element> Borrowed for ViewMut<'_, T> {
    fn bind<'a>(&'a mut self, call: Call<'a>, grid: &Grid, fresh: bool) -> Call<'a> {
        call.grid(grid.role, &grid.name, self, fresh)
    }
}

impl<T: Element> Borrowed for &mut Array<T> {
    fn bind<'a>(&'a mut self, call: Call<'a>, grid: &Grid, fresh: bool) -> Call<'a> {
        call.grid(grid.role, &grid.name, &mut **self, fresh)
    }
}
