//! Turns the blocks of an image, a raster or a table into the cells of grids, on the threads that decode them. A cell
//! gets its sample's own value, unless the file declares packing or nodata, or a flag converts it.

use anyhow::{Result, bail, ensure};
use halogrid_core::ndarray::{
    Array2, ArrayView, ArrayView2, ArrayView3, Axis, CowArray, Dimension, Ix2, Zip, s,
};
use halogrid_core::{Element, ElementType, Extent, with_element};
use halogrid_formats::{Block, Metadata, Nodata, Orientation, Raster};
use parking_lot::Mutex;

use super::channels::Origin;
use super::conversion::Conversion;
use crate::grid::{Grid, bands, cast_cells};

/// BT.601's weights of red, green and blue in a grey, to 16 bits as Pillow has them. They add up to 1 exactly.
const LUMA: [f64; 3] = [19595.0 / 65536.0, 38470.0 / 65536.0, 7471.0 / 65536.0];

/// The mask band of some cells, if the file has one.
type Mask<'a> = Option<ArrayView2<'a, u8>>;

/// One grid, and how a file's samples become its cells.
struct Destination<'a> {
    name: String,
    element: ElementType,
    origin: Origin,
    conversion: Conversion,
    metadata: &'a Metadata,
    grid: Mutex<&'a mut Grid>,
}

/// Fills each of `grids` from its entry in `origins`, and decodes only the blocks that they hold.
pub fn read_raster(
    raster: Raster,
    origins: &[Origin],
    grids: &mut [Grid],
    conversion: Conversion,
) -> Result<()> {
    let (metadata, grid_size) = (raster.metadata.clone(), grids[0].size);
    let window = metadata.orientation.map_to_stored(grids[0].held, grid_size);
    let destinations = Vec::from_iter(grids.iter_mut().zip(origins).map(|(grid, &origin)| Destination {
        name: grid.name.clone(),
        element: grid.element,
        origin,
        conversion,
        metadata: &metadata,
        grid: Mutex::new(grid),
    }));
    raster.read_blocks(
        window,
        &|block| with_element!(block.element, V => store_block::<V>(block, &destinations)),
    )
}

fn orient_view<V, D: Dimension>(mut view: ArrayView<V, D>, orientation: Orientation) -> ArrayView<V, D> {
    if orientation.transposes {
        view.swap_axes(0, 1);
    }
    if orientation.flips_y {
        view.invert_axis(Axis(0));
    }
    if orientation.flips_x {
        view.invert_axis(Axis(1));
    }
    view
}

/// Converts `block`, which may be a large chunk, in bands whose temporaries stay in the cache.
fn store_block<V: Element>(block: Block, destinations: &[Destination]) -> Result<()> {
    let Metadata { orientation, size, .. } = *destinations[0].metadata;
    let extent = orientation.map_to_grid(block.extent, orientation.map_size(size));
    let samples = orient_view(block.view_samples::<V>(), orientation);
    let mask = block.view_mask().map(|mask| orient_view(mask, orientation));
    for band @ Extent { x, y, nx, ny } in bands(extent.size()) {
        let samples = samples.slice(s![y..y + ny, x..x + nx, ..]);
        let mask = mask.as_ref().map(|mask| mask.slice(s![y..y + ny, x..x + nx]));
        let cells = Extent { x: extent.x + x, y: extent.y + y, ..band };
        destinations.iter().try_for_each(|destination| destination.store_samples(cells, samples, mask))?;
    }
    Ok(())
}

/// Returns the luma of red, green and blue `samples`, in their type.
fn compute_luma<V: Element>(samples: ArrayView3<V>) -> Array2<V> {
    // Converting to an integer type truncates.
    let rounding = if V::TYPE.range().is_some() { 0.5 } else { 0.0 };
    let [red, green, blue] = [0, 1, 2].map(|channel| samples.index_axis(Axis(2), channel));
    Zip::from(red).and(green).and(blue).map_collect(|&red, &green, &blue| {
        let luma = LUMA[0] * red.to_f64() + LUMA[1] * green.to_f64() + LUMA[2] * blue.to_f64();
        if red == green && green == blue { red } else { V::from_f64(luma + rounding) }
    })
}

/// Sets `is_nodata` where `predicate` holds for a sample. It stays `None` as long as no cell is nodata.
fn mark_samples<V: Element>(
    is_nodata: &mut Option<Array2<bool>>,
    samples: ArrayView2<V>,
    predicate: impl Fn(V) -> bool,
) {
    if samples.fold(false, |any, &sample| any | predicate(sample)) {
        let flags = is_nodata.get_or_insert_with(|| Array2::from_elem(samples.dim(), false));
        flags.zip_mut_with(&samples, |flag, &sample| *flag |= predicate(sample));
    }
}

/// Replaces the `values` that `is_nodata` flags with `fill`.
fn fill_nodata<V: Element>(values: ArrayView2<V>, is_nodata: &Array2<bool>, fill: V) -> Array2<V> {
    Zip::from(values).and(is_nodata).map_collect(|&value, &is_nodata| if is_nodata { fill } else { value })
}

impl Destination<'_> {
    fn select_channel<'s, V: Element>(&self, samples: ArrayView3<'s, V>) -> Result<CowArray<'s, V, Ix2>> {
        let get_channel = |channel| samples.index_axis_move(Axis(2), channel);
        Ok(match self.origin {
            Origin::Channel(channel) => get_channel(channel).into(),
            Origin::Luma => compute_luma(samples).into(),
            Origin::EqualColours => {
                ensure!(
                    get_channel(0) == get_channel(1) && get_channel(1) == get_channel(2),
                    "it is in colour; pass --grey to convert it, or give a name for each channel, as in `--in r,g,b=PATH`"
                );
                get_channel(0).into()
            }
        })
    }

    /// Flags the cells that have no data, if any need a change.
    fn find_nodata<V: Element>(&self, samples: ArrayView2<V>, mask: Mask) -> Option<Array2<bool>> {
        let (Nodata { intervals, includes_nan }, mut is_nodata) = (&self.metadata.nodata, None);
        let is_float = V::TYPE.range().is_none();
        for &[low, high] in intervals {
            // Samples are compared in their own type. An integer's bounds are rounded inwards.
            let [min, max] = if is_float { [low, high] } else { [low.ceil(), high.floor()] }.map(V::from_f64);
            if is_float || min.to_f64() <= high && max.to_f64() >= low {
                mark_samples(&mut is_nodata, samples, |sample| (sample >= min) & (sample <= max));
            }
        }
        let keeps_nan = self.element.range().is_none() && self.conversion.nodata.is_none_or(f64::is_nan);
        if *includes_nan && is_float && !keeps_nan {
            mark_samples(&mut is_nodata, samples, |sample| sample.to_f64().is_nan());
        }
        if let Some(mask) = mask {
            mark_samples(&mut is_nodata, mask, |validity| validity == 0);
        }
        is_nodata
    }

    /// Returns the unpacked or rescaled `samples`, unless neither applies.
    fn scale_samples<V: Element>(&self, samples: ArrayView2<V>) -> Option<Array2<f64>> {
        if let Some(packing) = self.metadata.packing {
            return Some(samples.mapv(|sample| sample.to_f64() * packing.scale + packing.offset));
        }
        let [black, white] = self.metadata.black_and_white.filter(|_| self.conversion.rescale)?;
        let (grid_white, is_integer) =
            self.element.range().map_or((1.0, false), |(_, max)| (max as f64, true));
        ([black, white] != [0.0, grid_white]).then(|| {
            samples.mapv(|sample| {
                let value = (sample.to_f64() - black) * grid_white / (white - black) + 0.0;
                if is_integer { value.round_ties_even() } else { value }
            })
        })
    }

    fn store_samples<V: Element>(&self, cells: Extent, samples: ArrayView3<V>, mask: Mask) -> Result<()> {
        let samples = self.select_channel(samples)?;
        let (samples, scaled) = (samples.view(), self.scale_samples(samples.view()));
        let Some(is_nodata) = self.find_nodata(samples, mask) else {
            return match scaled {
                Some(scaled) => self.store_values(cells, scaled.view()),
                None => self.store_values(cells, samples),
            };
        };
        let Some(fill) = self.conversion.nodata else {
            // With `--nodata keep`, nodata cells get their stored sample, unscaled.
            let Some(mut scaled) = scaled else { return self.store_values(cells, samples) };
            Zip::from(&mut scaled).and(samples).and(&is_nodata).for_each(|value, sample, &is_nodata| {
                *value = if is_nodata { sample.to_f64() } else { *value };
            });
            return self.store_values(cells, scaled.view());
        };
        if fill.is_nan() && self.element.range().is_some() {
            let (row, column) = is_nodata.indexed_iter().find(|(_, flag)| **flag).expect("one is set").0;
            let (Self { name, element, .. }, x, y) = (self, cells.x + column, cells.y + row);
            bail!(
                "the cell at x {x}, y {y} is nodata, and `{name}` stores {element}, which has no NaN; pass \
                 `--nodata VALUE` to replace such cells or `--nodata keep` to keep them, or declare a float grid"
            );
        }
        // The usual case needs no wider type.
        let fill_fits = fill.is_nan() && V::TYPE.range().is_none() || V::from_f64(fill).to_f64() == fill;
        if fill_fits && scaled.is_none() {
            return self.store_values(cells, fill_nodata(samples, &is_nodata, V::from_f64(fill)).view());
        }
        let values = scaled.unwrap_or_else(|| samples.mapv(V::to_f64));
        self.store_values(cells, fill_nodata(values.view(), &is_nodata, fill).view())
    }

    /// Converts `values` to the grid's type, and holds the grid's lock only to copy them.
    fn store_values<V: Element>(&self, cells: Extent, values: ArrayView2<V>) -> Result<()> {
        if V::TYPE == self.element {
            return self.grid.lock().store(cells, values.as_standard_layout().view(), false);
        }
        with_element!(self.element, T => {
            let converted = cast_cells::<V, T>(&self.name, cells, values, self.conversion.clamp)?;
            self.store_values(cells, converted.view())
        })
    }
}
