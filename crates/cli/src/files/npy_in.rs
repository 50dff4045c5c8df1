//! Reads NumPy's .npy files of any real type, byte order and memory order.

use std::fs::File;
use std::io::{BufReader, Seek, SeekFrom};

use anyhow::{Context, Result};
use halogrid_core::ndarray::Axis;
use halogrid_core::{Extent, Size, TensorType, with_element};
use halogrid_formats::{Block, emit_samples};
use npyz::Order;

use super::npy_header::Header;
use super::{Conversion, long_double};
use crate::grid::{Grid, bands, locate_runs};

/// Fills a grid for each channel of an array whose header has been checked.
pub type ArrayReader = Box<dyn FnOnce(&mut [Grid], Conversion) -> Result<()>>;

/// Checks that the file is complete and has `channel_count` channels. Only the cells that the grids hold are read.
pub fn open(mut reader: BufReader<File>, channel_count: usize) -> Result<(Size, ArrayReader)> {
    let header = Header::read(&mut reader)?;
    let size = header.get_grid_size(channel_count)?;
    header.count_data_bytes(&mut reader)?;
    let read_grids = move |grids: &mut [Grid], conversion| {
        let held = grids[0].held;
        if held.size() == size {
            return header.read_cells(held, grids, conversion, |_, run| header.read_values(&mut reader, run));
        }
        let start = reader.stream_position().context("several ranks can read only a plain file")?;
        let file = reader.get_mut();
        header.read_cells(held, grids, conversion, |offset, run| {
            file.seek(SeekFrom::Start(start + offset))?;
            header.read_values(file, run)
        })
    };
    Ok((size, Box::new(read_grids)))
}

impl Header {
    /// Maps grid `cells` to stored ones, or back. Fortran order stores the transposed grids, one after another.
    fn map_to_stored(&self, cells: Extent) -> Extent {
        if self.order == Order::C { cells } else { Extent::new(cells.y, cells.x, cells.ny, cells.nx) }
    }

    /// Fills `grids` with `cells`, of which each stores those that it holds. `read` fills a run of values at an offset
    /// from the start of the file's data. The runs come in the file's order.
    pub fn read_cells(
        &self,
        cells: Extent,
        grids: &mut [Grid],
        conversion: Conversion,
        mut read: impl FnMut(u64, &mut [u8]) -> Result<()>,
    ) -> Result<()> {
        let interleaved_count = if self.order == Order::C { grids.len() } else { 1 };
        let (stored, cell_bytes) = (self.map_to_stored(grids[0].size.into()), interleaved_count * self.width);
        let mut words = Vec::<u128>::new();
        for (plane, grids) in grids.chunks_mut(interleaved_count).enumerate() {
            let mut store = |block: Block| {
                with_element!(block.element, V => {
                    let (extent, samples) = (self.map_to_stored(block.extent), block.view_samples::<V>());
                    grids.iter_mut().zip(samples.axis_iter(Axis(2))).try_for_each(|(grid, channel)| {
                        let values = if self.order == Order::C { channel } else { channel.reversed_axes() };
                        grid.store(extent, values, conversion.clamp)
                    })
                })
            };
            for band in bands(self.map_to_stored(cells)) {
                let byte_count = band.size().cells() * cell_bytes;
                words.resize(byte_count.div_ceil(size_of::<u128>()), 0);
                let bytes = &mut bytemuck::cast_slice_mut(&mut words)[..byte_count];
                let in_file = Extent { y: plane * stored.ny + band.y, ..band };
                let (run_bytes, offsets) = locate_runs(in_file, stored.nx, cell_bytes);
                offsets.zip(bytes.chunks_mut(run_bytes)).try_for_each(|(offset, run)| read(offset, run))?;
                if self.width == long_double::WIDTH {
                    let values: Option<Vec<_>> = words.iter().copied().map(long_double::to_f64).collect();
                    let values = values.context(
                        "it has a value that does not fit f64, the widest type of a grid; scale it down",
                    )?;
                    emit_samples(band, TensorType::F64, bytemuck::cast_slice(&values), &mut store)?;
                    continue;
                }
                if self.element == TensorType::Bool {
                    bytes.iter_mut().for_each(|byte| *byte = (*byte).min(1));
                }
                emit_samples(band, self.element, bytes, &mut store)?;
            }
        }
        Ok(())
    }
}
