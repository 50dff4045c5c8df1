//! The checkpoint format: a ZIP archive with the program, a [`Record`] of the run, and a .npy file for each grid.
//! `numpy.load` opens it, and the archive's checksums show any damage.
//!
//! The caller moves the cells of each grid, so this crate holds no array and opens no device.

mod archive;
pub mod npy;
mod program_text;
mod record;
pub mod staged;

pub use archive::{Checkpoint, describe_failure, write_checkpoint};
pub use program_text::iter_code_lines;
pub use record::{Literals, Record, format_literals, parse_literals};
