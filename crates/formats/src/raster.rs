//! An opened file: what its samples mean, and the reader that decodes them.

use std::path::Path;

use anyhow::Result;
use halogrid_core::ndarray::{Array3, s};
use halogrid_core::{Element, Extent, Size};

use crate::Georeference;
use crate::blocks::{Block, BlockSink, Tiling};

/// The implementation of [`Raster::read_blocks`] for one file.
type BlockReader = dyn FnOnce(Extent, &BlockSink) -> Result<()>;

/// A file whose header has been parsed.
pub struct Raster {
    /// What the header declares.
    pub metadata: Metadata,
    reader: Box<BlockReader>,
}

impl Raster {
    pub(crate) fn new(
        metadata: Metadata,
        reader: impl FnOnce(Extent, &BlockSink) -> Result<()> + 'static,
    ) -> Self {
        Self { metadata, reader: Box::new(reader) }
    }

    /// Creates a raster from the `samples` of a file that was decoded whole, by row, column and channel.
    pub(crate) fn from_samples<V: Element>(metadata: Metadata, samples: Vec<V>) -> Result<Self> {
        let shape = (metadata.size.ny, metadata.size.nx, metadata.channel_count);
        let (samples, cell_bytes) = (Array3::from_shape_vec(shape, samples)?, shape.2 * size_of::<V>());
        Ok(Self::new(metadata, move |window, sink| {
            let emit_block = |(): &mut (), extent @ Extent { x, y, nx, ny }| {
                let samples = samples.slice(s![y..y + ny, x..x + nx, ..]);
                sink(Block::new(extent, samples.as_standard_layout().as_slice().expect("it is dense")))
            };
            let tiling = Tiling::group_chunks(window, Size::new(1, 1));
            tiling.decode_in_parallel(cell_bytes, || Ok(()), emit_block)
        }))
    }

    /// Passes blocks that cover `window` to `sink`, in any order and from any thread. `window` and the blocks are in
    /// stored coordinates, and a block may extend beyond `window`.
    pub fn read_blocks(self, window: Extent, sink: &BlockSink) -> Result<()> {
        (self.reader)(window, sink)
    }
}

/// What the samples of a file mean.
#[derive(Clone, Default)]
pub struct Metadata {
    /// The columns and rows as they are stored, before `orientation`.
    pub size: Size,
    /// The samples of each cell.
    pub channel_count: usize,
    /// What those samples are.
    pub channels: Channels,
    /// Maps stored cells to grid cells.
    pub orientation: Orientation,
    /// The samples of black and of white, if it is an image of intensities.
    pub black_and_white: Option<[f64; 2]>,
    /// Maps samples to values.
    pub packing: Option<Packing>,
    /// The samples that stand for no data.
    pub nodata: Nodata,
    /// It applies to the cells after `orientation`.
    pub georeference: Georeference,
    /// The rounding error of the stored coordinates, in CRS units.
    pub coordinate_error: f64,
}

impl Metadata {
    /// Creates one channel of plain values.
    pub(crate) fn new(size: Size) -> Self {
        Self { size, channel_count: 1, ..Self::default() }
    }
}

/// What the channels of a cell are.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Channels {
    /// Grey, and alpha if there are two.
    Grey,
    /// Red, green and blue, and alpha if there are four.
    Colour,
    /// Measurements, each of which needs a grid.
    #[default]
    Bands,
}

/// A value is `sample * scale + offset`.
#[derive(Clone, Copy)]
#[allow(missing_docs, reason = "the formula defines them")]
pub struct Packing {
    pub scale: f64,
    pub offset: f64,
}

/// A set of samples that stand for no data.
#[derive(Clone, Default)]
pub struct Nodata {
    /// Closed intervals.
    pub intervals: Vec<[f64; 2]>,
    /// Whether NaN is in the set.
    pub includes_nan: bool,
}

impl Nodata {
    /// Returns the samples that equal one of `values`.
    pub(crate) fn from_values(values: impl IntoIterator<Item = f64>) -> Self {
        let (nans, numbers): (Vec<_>, Vec<_>) = values.into_iter().partition(|value| value.is_nan());
        let intervals = numbers.into_iter().map(|value| [value, value]).collect();
        Self { intervals, includes_nan: !nans.is_empty() }
    }

    /// Returns the float samples that a nodata `value` in decimal text stands for. As in GDAL, they may differ
    /// from it by a few units in the last place of an `f32`.
    pub(crate) fn from_rounded_value(value: f64) -> Self {
        if !value.is_finite() {
            return Self::from_values([value]);
        }
        // Programs print the largest float with as few as six digits.
        let is_extreme = value.abs() > 3.4028e38;
        let tolerance = value.abs() * if is_extreme { 1e-5 } else { 4.0 * f64::from(f32::EPSILON) };
        let interval = [(value - tolerance).max(f64::MIN), (value + tolerance).min(f64::MAX)];
        Self { intervals: vec![interval], includes_nan: false }
    }
}

/// A transposition, followed by reversals of the order of the columns and of the rows.
#[derive(Clone, Copy, Default, PartialEq)]
#[allow(missing_docs, reason = "they are the three steps")]
pub struct Orientation {
    pub transposes: bool,
    pub flips_x: bool,
    pub flips_y: bool,
}

impl Orientation {
    /// Decodes the value of the Exif and TIFF tag. An invalid `code` changes nothing.
    pub(crate) fn from_exif(code: u8) -> Self {
        Self {
            transposes: matches!(code, 5..=8),
            flips_x: matches!(code, 2 | 3 | 6 | 7),
            flips_y: matches!(code, 3 | 4 | 7 | 8),
        }
    }

    fn transpose_extent(self, extent: Extent) -> Extent {
        if self.transposes { Extent::new(extent.y, extent.x, extent.ny, extent.nx) } else { extent }
    }

    fn flip_extent(self, extent: Extent, grid_size: Size) -> Extent {
        Extent {
            x: if self.flips_x { grid_size.nx - extent.x - extent.nx } else { extent.x },
            y: if self.flips_y { grid_size.ny - extent.y - extent.ny } else { extent.y },
            ..extent
        }
    }

    /// Returns the size of the grid that a file of `stored_size` fills.
    pub fn map_size(self, stored_size: Size) -> Size {
        if self.transposes { Size::new(stored_size.ny, stored_size.nx) } else { stored_size }
    }

    /// Returns the grid cells that the `stored` cells become.
    pub fn map_to_grid(self, stored: Extent, grid_size: Size) -> Extent {
        self.flip_extent(self.transpose_extent(stored), grid_size)
    }

    /// Returns the inverse of [`Self::map_to_grid`].
    pub fn map_to_stored(self, cells: Extent, grid_size: Size) -> Extent {
        self.transpose_extent(self.flip_extent(cells, grid_size))
    }
}

/// What the caller expects of a file.
#[derive(Clone, Copy)]
pub struct Request<'a> {
    /// Locates sidecar files such as a `.prj`. Its extension identifies CSV, which has no signature.
    pub path: &'a Path,
    /// The variable of a NetCDF file, with an optional `[INDEX]`, or the column of a CSV file.
    pub key: Option<&'a str>,
    /// Whether an image with a palette gives its indices, and not its colours.
    pub keeps_palette_indices: bool,
}
