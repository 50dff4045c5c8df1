//! The loops over the cells of a tile.
//!
//! On a GPU, the threads of a group divide one flat loop. For drivers that run on the CPU a group is one thread, with a
//! loop over rows and a loop along each row, which their compilers vectorise if it has no branches.

use halogrid_core::ir::Footprint;

use super::scratch::{TileShape, VECTOR_WIDTH, count_cells};
use crate::gpu::ir::{Expr, LoopHint, Statement};
use crate::gpu::kernel_builder::KernelBuilder;

/// The variables that locate a tile. Each pair is for `x` and `y`.
pub struct Tile<'a> {
    pub builder: &'a KernelBuilder<'a>,
    pub shape: TileShape,
    pub periodic: [bool; 2],
    /// Along a mixed axis, the ghost cells on each side of a copy of the domain; otherwise 0.
    pub seam_widths: [i32; 2],
    pub domain_size: [Expr; 2],
    /// The position of its first cell.
    pub origin: [Expr; 2],
    /// The number of its columns and rows that lie in the domain.
    pub clipped_size: [Expr; 2],
}

/// The cell of a loop's iteration.
pub struct Cell {
    /// Its column and row, counted from the tile's first cell.
    pub local: [Expr; 2],
    /// Its position in the domain, wrapped along a periodic or a mixed axis.
    pub global: [Expr; 2],
}

/// The cells of each row that a single-threaded loop visits.
#[derive(Clone, Copy)]
pub enum RowSpan {
    /// All, and enough more to fill whole vectors.
    Whole,
    /// Those that lie in the domain, and still do at this offset.
    Inside([i32; 2]),
    /// The others.
    Outside([i32; 2]),
}

impl Tile<'_> {
    /// Tests whether the position `x`, `y` lies in the domain.
    pub fn is_in_domain(&self, [x, y]: &[Expr; 2]) -> Expr {
        x.is_below(&self.domain_size[0]).and(y.is_below(&self.domain_size[1]))
    }

    /// Defines the position along `axis` of the cell at the `local` coordinate.
    fn define_position(&self, axis: usize, local: &Expr) -> Expr {
        let mut position = &self.origin[axis] + local;
        let (size, seam_width) = (&self.domain_size[axis], self.seam_widths[axis]);
        if self.periodic[axis] {
            position = self.builder.wrap_index(position, size);
        } else if seam_width > 0 {
            position = self.builder.wrap_index(position + seam_width, &(size + 2 * seam_width)) - seam_width;
        }
        self.builder.define(["x", "y"][axis], position)
    }

    /// Loops over the tile and the ghost zone `footprint`. A single thread visits only this `span` of each row.
    pub fn for_each_cell(&self, footprint: Footprint, span: RowSpan, body: impl FnOnce(&Cell)) {
        let (builder, size, Footprint([left, _, up, _])) =
            (self.builder, self.shape.grow(footprint), footprint);
        if builder.threads == 1 {
            return self.for_each_in_span(footprint, span, body);
        }
        builder.for_each_in_group("i", count_cells(size), |i| {
            let column = builder.define("column", (i.to_u32() % size[0]).to_i32() - left);
            let row = builder.define("row", (i.to_u32() / size[0]).to_i32() - up);
            let global = [self.define_position(0, &column), self.define_position(1, &row)];
            body(&Cell { local: [column, row], global });
        });
    }

    fn for_each_in_span(&self, footprint: Footprint, span: RowSpan, body: impl FnOnce(&Cell)) {
        let (builder, Footprint([left, right, up, down])) = (self.builder, footprint);
        let Self { domain_size: [nx, ny], origin: [x0, _], clipped_size: [columns, rows], .. } = self;
        builder.for_range("row", -up, rows + down, |row| {
            let y = self.define_position(1, row);
            let define_inside = |[dx, dy]: [i32; 2]| {
                let start = builder.define("start", Expr::from(-left).max((-dx).max(0) - x0));
                let end = builder.define("end", (columns + right).min(nx - x0 - dx.max(0)));
                let count = (&y + dy).is_below(ny).select((end - &start).max(0), 0);
                (start, builder.define("inside_count", count))
            };
            let (start, count) = match span {
                RowSpan::Whole => {
                    ((-left).into(), (columns + (left + right + VECTOR_WIDTH - 1)) & -VECTOR_WIDTH)
                }
                RowSpan::Inside(offset) | RowSpan::Outside(offset) => define_inside(offset),
            };
            // The cells outside are few, so vectorising their loop would only cost compile time.
            let is_outside = matches!(span, RowSpan::Outside(_));
            let hint = if is_outside { LoopHint::Scalar } else { LoopHint::Vectorize(VECTOR_WIDTH) };
            builder.push(Statement::LoopHint(hint));
            let end = if is_outside { columns + (left + right) - &count } else { count.clone() };
            builder.for_range("i", 0, end, |i| {
                let outside_column = i - left + (i - left).ge(&start).select(count, 0);
                let column = builder.define("column", if is_outside { outside_column } else { i + start });
                body(&Cell { global: [self.define_position(0, &column), y], local: [column, row.clone()] });
            });
        });
    }

    /// Loops in one thread over every `step`th cell of the tile that lies in the domain.
    pub fn for_each_owned_cell(&self, step: usize, hint: Option<LoopHint>, body: impl FnOnce(&Cell)) {
        let Self { builder, origin: [x0, y0], clipped_size: [columns, rows], .. } = self;
        builder.for_range("row", 0, rows, |row| {
            let locate = |x: &Expr| Cell { local: [x.clone(), row.clone()], global: [x0 + x, y0 + row] };
            hint.inspect(|&hint| builder.push(Statement::LoopHint(hint)));
            let is_in_row = |column: &Expr| column.lt(columns);
            builder.for_loop(("column", 0, step), is_in_row, |column| body(&locate(column)));
        });
    }
}
