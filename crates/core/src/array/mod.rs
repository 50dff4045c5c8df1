//! Pitched 2D arrays with halos, on a device.
//!
//! Safe code cannot race on an array. Views borrow it, so a writer excludes every other user while
//! it is called, and work that outlives its call is ordered by events. So overlapping bindings of
//! which one is written do not compile:
//!
//! ```compile_fail,E0502
//! # use halogrid_core::{prelude::*, Compiled};
//! fn overlap(blur: &Compiled, image: &mut Array<f32>) {
//!     let part = image.view(Extent::new(0, 0, 8, 8)).unwrap();
//!     blur.call().input("source", &part).output("blurred", image).run(1).unwrap();
//! }
//! ```

mod argument;
mod convert;
mod group;
mod layout;
mod owned;
mod region;
mod storage;
mod traits;
mod view;

pub use argument::{ReadArgument, WriteArgument};
pub use convert::convert_cells;
pub use group::ArrayGroup;
pub(crate) use layout::Layout;
pub use owned::Array;
pub(crate) use region::{Binding, Region};
pub(crate) use storage::Storage;
pub use traits::{ArrayLayout, ArrayRead, ArrayWrite, RawHandle};
pub use view::{View, ViewMut};
