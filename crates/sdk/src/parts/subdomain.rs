//! Where a subdomain lies, which cells it has to compute now, and its collective calls.

use std::ops::Range;

use halogrid_core::ir::ReduceOp;
use halogrid_core::{Size, abi};

use crate::Result;
use crate::reduction::ReductionAccumulator;

/// Columns, then rows, as positions in the whole domain.
pub type Area = [Range<i64>; 2];

/// The cells of a domain that one rank owns. Its arrays hold those, and its neighbours' cells in their halos.
pub struct Subdomain {
    host: abi::Part,
    /// The size of the whole domain.
    pub domain: Size,
    /// The positions of the arrays' interiors. While a ghost zone past a wrapped edge is computed, they are displaced
    /// by the domain's length, so that the ghost zone has its true positions.
    pub own: Area,
    /// The columns and rows of the arrays' halos.
    pub halo: [usize; 2],
    /// The axes along which it has neighbours, so that the halo holds what lies past a wrapped edge.
    pub is_split: [bool; 2],
    /// The split axes along which the enqueued passes are computed as if the domain repeated.
    pub periodic: [bool; 2],
    /// The sum of the radii of the epoch's passes so far, and of those that are not enqueued yet.
    pub(super) enqueued_depth: [usize; 2],
    pub(super) ghost_width: [usize; 2],
    is_exchanging: bool,
}

impl Subdomain {
    /// # Safety
    /// `host` must be what a host passed for a run of `cells`, which must outlast the result.
    pub(crate) unsafe fn new(host: abi::Part, cells: [usize; 2], halo: [usize; 2]) -> Self {
        Self {
            domain: Size::new(host.domain[0], host.domain[1]),
            own: [0, 1].map(|axis| host.origin[axis] as i64..(host.origin[axis] + cells[axis]) as i64),
            halo,
            is_split: [0, 2].map(|low| host.neighbours[low] || host.neighbours[low + 1]),
            periodic: [false; 2],
            enqueued_depth: [0; 2],
            ghost_width: [0; 2],
            is_exchanging: false,
            host,
        }
    }

    /// Returns the cells on which to compute the enqueued passes: its own, and the ghost zone that later passes read.
    pub fn get_compute_area(&self) -> Area {
        self.expand(self.ghost_width)
    }

    /// Returns its own cells and `width` more on each side, up to the domain's edge unless the axis is periodic.
    pub fn expand(&self, width: [usize; 2]) -> Area {
        [0, 1].map(|axis| {
            let (start, end) =
                (self.own[axis].start - width[axis] as i64, self.own[axis].end + width[axis] as i64);
            if self.periodic[axis] {
                start..end
            } else {
                start.max(0)..end.min(self.host.domain[axis] as i64)
            }
        })
    }

    /// While an exchange is in flight, returns the cells that do not depend on it. That area may be empty.
    pub fn get_interior(&self) -> Option<Area> {
        let inset = |axis: usize, side: usize| {
            i64::from(self.host.neighbours[2 * axis + side]) * self.enqueued_depth[axis] as i64
        };
        let shrink = |axis: usize| self.own[axis].start + inset(axis, 0)..self.own[axis].end - inset(axis, 1);
        self.is_exchanging.then(|| [0, 1].map(shrink))
    }

    /// Lists the values of `own` that bring each piece of the ghost zone past a wrapped edge of `axes` into the domain.
    pub(super) fn list_wrapped_images(&self, axes: [bool; 2]) -> Vec<Area> {
        let [columns, rows] = [0, 1].map(|axis| {
            let (Range { start, end }, length) = (self.own[axis].clone(), self.host.domain[axis] as i64);
            let width = if axes[axis] { self.ghost_width[axis] as i64 } else { 0 };
            let shifts =
                [Some(0), (start < width).then_some(length), (end + width > length).then_some(-length)];
            shifts.into_iter().flatten().map(move |shift| start + shift..end + shift)
        });
        rows.flat_map(|rows| columns.clone().map(move |columns| [columns, rows.clone()])).skip(1).collect()
    }

    /// Starts to fill the halos of `arrays` to `depth`. It is collective, and does not block.
    ///
    /// # Safety
    /// The arrays must be the run's, and their halos must not be used until the exchange is finished.
    pub(super) unsafe fn start_exchange(&mut self, arrays: &[abi::Array], depth: [usize; 2]) -> Result<()> {
        let abi::Part { context, start_exchange, .. } = self.host;
        // SAFETY: the caller's promise. `Self` is not `Send`, so this is the thread that called `run`.
        abi::checked(|error| unsafe {
            start_exchange(context, arrays.as_ptr(), arrays.len(), depth.as_ptr(), error)
        })?;
        self.is_exchanging = true;
        Ok(())
    }

    /// Blocks until the halos are filled, if an exchange is in flight.
    pub fn finish_exchange(&mut self) -> Result<()> {
        if !std::mem::take(&mut self.is_exchanging) {
            return Ok(());
        }
        // SAFETY: an exchange was started, on this thread.
        abi::checked(|error| unsafe { (self.host.finish_exchange)(self.host.context, error) })
    }

    /// Replaces each of `words` with its maximum over all ranks if `is_max`, and otherwise with its sum.
    fn all_reduce(&self, words: &mut [i64], is_max: bool) -> Result<()> {
        if words.is_empty() {
            return Ok(());
        }
        // SAFETY: the words outlive the call, which is on the thread that called `run`.
        abi::checked(|error| unsafe {
            (self.host.combine)(self.host.context, words.as_mut_ptr(), words.len(), is_max, error)
        })
    }

    pub(super) fn all_reduce_max(&self, words: &mut [i64]) -> Result<()> {
        self.all_reduce(words, true)
    }

    /// Merges each of `accumulators` with those of the other ranks, in at most two collective calls.
    pub(super) fn all_reduce_accumulators(&self, accumulators: &mut [ReductionAccumulator]) -> Result<()> {
        for is_max in [false, true] {
            let mut selected =
                Vec::from_iter(accumulators.iter_mut().filter(|it| (it.op != ReduceOp::Sum) == is_max));
            let mut words = Vec::from_iter(selected.iter().flat_map(|accumulator| accumulator.to_words()));
            self.all_reduce(&mut words, is_max)?;
            // The encodings of one kind of reduction are equally long.
            let encodings = words.chunks(words.len().checked_div(selected.len()).unwrap_or(1));
            selected.iter_mut().zip(encodings).for_each(|(accumulator, words)| accumulator.set_words(words));
        }
        Ok(())
    }
}
