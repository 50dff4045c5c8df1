//! Grids, tensors and checkpoints in files.

mod checkpoint;
mod checksum;
mod colours;
mod conversion;
mod frames;
mod georeference;
mod input;
mod long_double;
mod moment;
mod names;
mod nodata;
mod npy_header;
mod npy_in;
mod npy_out;
mod output;
mod picture;
mod picture_in;
mod picture_out;
mod series;
mod spool;
mod staged;
mod tensor;
mod tiff_in;
mod tiff_out;
mod tiff_page;
mod window;

pub use checkpoint::{Checkpoint, Record};
pub use conversion::Conversion;
pub use georeference::{Crs, GeoKeys, Georeference, Transform};
pub use input::Input;
pub use moment::{Metadata, Moment, Resumption};
pub use names::{GridFile, at_step, check_distinct, named_path};
pub use nodata::InputNodata;
pub use npy_out::header_of as npy_header;
pub use output::Output;
pub use series::FrameDigest;
pub use staged::{Staged, behind_links, check_writable};
pub use tensor::{TensorFile, write_tensors};
pub use window::Window;

/// Fails unless this much memory can be had. The picture libraries end the process when they get none.
fn ensure_room(bytes: usize) -> anyhow::Result<()> {
    let mut trial = Vec::<u8>::new();
    let has_room = trial.try_reserve_exact(bytes).is_ok();
    // An allocation that nothing uses may be optimised away.
    std::hint::black_box(trial);
    anyhow::ensure!(
        has_room,
        "out of memory: the picture takes {} MiB; use .npy, which is streamed",
        bytes >> 20
    );
    Ok(())
}

/// Changes the byte order of values that are `width` bytes each.
fn swap_bytes(bytes: &mut [u8], width: usize) {
    fn swap<const WIDTH: usize>(bytes: &mut [u8]) {
        bytes.as_chunks_mut::<WIDTH>().0.iter_mut().for_each(|value| value.reverse());
    }
    match width {
        1 => {}
        2 => swap::<2>(bytes),
        4 => swap::<4>(bytes),
        8 => swap::<8>(bytes),
        _ => bytes.chunks_exact_mut(width).for_each(<[u8]>::reverse),
    }
}
