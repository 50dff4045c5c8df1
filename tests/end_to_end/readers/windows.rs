//! A window of a file, as a rank reads it, has the samples that the whole file has there.

use std::path::Path;

use halogrid_core::ndarray::{Array2, Axis, s};
use halogrid_core::{Element, Extent, with_element};
use halogrid_formats::{Raster, Request, Source};
use parking_lot::Mutex;

use crate::support::root;

fn open_raster(path: &Path) -> Raster {
    let request = Request { path, key: None, keeps_palette_indices: true };
    halogrid_formats::open(Source::from_bytes(std::fs::read(path).unwrap()), request).unwrap()
}

/// Returns the samples of the file, with `None` where no block has covered a cell.
fn read_window(path: &Path, window: Extent) -> Array2<Option<f64>> {
    let raster = open_raster(path);
    let cells = Mutex::new(Array2::from_elem(raster.metadata.size.shape(), None));
    let result = raster.read_blocks(window, &|block| {
        let samples =
            with_element!(block.element, V => block.view_samples::<V>().mapv(|it| Some(it.to_f64())));
        let Extent { x, y, nx, ny } = block.extent;
        cells.lock().slice_mut(s![y..y + ny, x..x + nx]).assign(&samples.index_axis(Axis(2), 0));
        Ok(())
    });
    result.unwrap();
    cells.into_inner()
}

#[test]
fn any_window_equals_that_part_of_the_whole() {
    let rasters = ["nodata.tif", "sparse.tif", "zstd.tif", "../lzw_tiles.tif", "nodata.asc", "classes.png"];
    for name in rasters.into_iter().chain(["packed_classic.nc", "packed_netcdf4.nc"]) {
        let path = root().join("tests/cases/rasters").join(name);
        let size = open_raster(&path).metadata.size;
        let whole = read_window(&path, Extent::new(0, 0, size.nx, size.ny));
        assert!(whole.iter().all(Option::is_some), "{name}");
        for (x, y, nx, ny) in
            [(0, 1, size.nx, 2), (2, 0, size.nx - 2, size.ny), (1, 1, 3, 1), (size.nx - 1, 2, 1, 1)]
        {
            let (cells, window) = (read_window(&path, Extent::new(x, y, nx, ny)), s![y..y + ny, x..x + nx]);
            assert_eq!(cells.slice(window), whole.slice(window), "{name} at x {x}, y {y}");
        }
    }
}
