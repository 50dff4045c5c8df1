//! Any bytes, through the readers of TIFF, NetCDF, ESRI ASCII grids, CSV and images, and as the text of a CRS in them.

#![no_main]

use std::path::Path;

use halogrid_core::{Extent, with_element};
use halogrid_formats::{Request, Source};

/// A valid file may declare a large grid in a few bytes, so only a corner of this side is decoded.
const WINDOW_SIDE: usize = 256;
/// Files that declare more samples are opened and not decoded, since one chunk may hold them all.
const MAX_SAMPLES: usize = 1 << 22;

fn read_file(bytes: &[u8], key: Option<&str>) {
    // With no extension and no directory, text is read as CSV and there is no sidecar file.
    let request =
        Request { path: Path::new(""), key, keeps_palette_indices: key.is_none() == (bytes.len() % 2 == 0) };
    let Ok(raster) = halogrid_formats::open(Source::from_bytes(bytes.to_vec()), request) else { return };
    let (size, channel_count) = (raster.metadata.size, raster.metadata.channel_count);
    if let Some(crs) = &raster.metadata.georeference.crs {
        std::hint::black_box(crs.is_equivalent(crs));
    }
    if size.cells().saturating_mul(channel_count) > MAX_SAMPLES {
        return;
    }
    let window = Extent::new(0, 0, size.nx.min(WINDOW_SIDE), size.ny.min(WINDOW_SIDE));
    let _ = raster.read_blocks(window, &|block| {
        let Extent { x, y, nx, ny } = block.extent;
        assert!(x + nx <= size.nx && y + ny <= size.ny);
        with_element!(block.element, V => assert_eq!(block.view_samples::<V>().dim(), (ny, nx, channel_count)));
        assert!(block.view_mask().is_none_or(|mask| mask.dim() == (ny, nx)));
        Ok(())
    });
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    // The keys are those of the seeds in tests/cases/rasters.
    for key in [None, Some("depth[0]"), Some("mm_per_hour")] {
        read_file(bytes, key);
    }
});
