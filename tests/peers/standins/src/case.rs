//! The programs, and the arrays that a kernel for one step of each takes.

use halogrid_core::Size;
use halogrid_core::ndarray::Array2;

/// A grid on the host. Every case's cells fit in an `f32`.
pub type Cells = Array2<f32>;

pub fn size_of(cells: &Cells) -> Size {
    Size::new(cells.ncols(), cells.nrows())
}

pub struct Case {
    /// Of the program, and of each peer's kernel.
    pub name: &'static str,
    pub source: &'static str,
    /// For each of the kernel's arrays, the program's grid that it starts as. The grids come first, in order.
    pub arrays: &'static [usize],
    /// How many of them the kernel only reads. It writes the others.
    pub reads: usize,
    /// The arrays that change places after each step.
    pub swaps: &'static [(usize, usize)],
    /// The grid that holds bytes, if any. All others hold `f32`.
    pub bytes: Option<usize>,
}

macro_rules! case {
    ($name:literal, $($field:ident: $value:expr),*) => {
        Case { name: $name, source: include_str!(concat!("../../../../docs/examples/", $name, ".halo")), $($field: $value),* }
    };
}

pub const CASES: [Case; 5] = [
    case!("heat", arrays: &[0, 0], reads: 1, swaps: &[(0, 1)], bytes: None),
    // The new pressure overwrites the old one, which is read only at its own cell.
    case!("wave", arrays: &[0, 1, 2], reads: 2, swaps: &[(1, 2)], bytes: None),
    case!("gray_scott", arrays: &[0, 1, 0, 1], reads: 2, swaps: &[(0, 2), (1, 3)], bytes: None),
    case!("life", arrays: &[0, 0], reads: 1, swaps: &[(0, 1)], bytes: Some(0)),
    case!("harris", arrays: &[0, 1], reads: 1, swaps: &[], bytes: Some(0)),
];

impl Case {
    /// The first cells of each of the kernel's arrays, and whether those are bytes.
    pub fn first<'a>(&self, grids: &'a [Cells]) -> impl Iterator<Item = (&'a Cells, bool)> {
        self.arrays.iter().map(|&grid| (&grids[grid], self.bytes == Some(grid)))
    }

    /// Those of the kernel's arrays that hold the program's grids.
    pub fn grids<'a, A>(&self, arrays: &'a [A]) -> impl Iterator<Item = &'a A> {
        arrays.iter().take(self.arrays.iter().max().map_or(0, |last| last + 1))
    }

    /// Makes the results of a step the sources of the next.
    pub fn turn<A>(&self, arrays: &mut [A]) {
        self.swaps.iter().for_each(|&(one, other)| arrays.swap(one, other));
    }
}
