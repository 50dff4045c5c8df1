//! The host's side of a halo exchange. It packs the cells along a subdomain's sides for its [`Peers`], and unpacks
//! their replies into the halos.

use std::ffi::c_void;
use std::ops::Range;

use super::{Combination, Parcel, Peers, Split};
use crate::device::{Queue, invoke};
use crate::error::require;
use crate::ir::Axis;
use crate::{ElementType, Program, Result, Role, Rule, abi};

/// The arguments of [`Call::part`](super::Call::part).
pub(super) struct Part<'a> {
    pub split: Split,
    pub index: usize,
    pub peers: &'a mut (dyn Peers + 'static),
}

/// The state of a subdomain's halo exchanges during a run.
pub(super) struct HaloExchange<'a, 'p> {
    part: &'a mut Part<'p>,
    queue: &'a Queue,
    wraps: [bool; 2],
    /// For each pending receive, the rectangles that it fills.
    pending_receives: Vec<Vec<Rectangle>>,
}

type Rectangle = (abi::Place, abi::Shape);

/// Returns the cells of `array` that face the neighbour in direction `step`: of the halo if `in_halo`, or else
/// of the interior.
fn get_face(array: &abi::Array, step: [isize; 2], depth: [usize; 2], in_halo: bool) -> Rectangle {
    let [x, y]: [Range<isize>; 2] = [0, 1].map(|axis| {
        let (n, depth) = (array.cells[axis] as isize, depth[axis] as isize);
        let outwards = if in_halo { step[axis] * depth } else { 0 };
        let Range { start, end } = [0..depth, 0..n, n - depth..n][(step[axis] + 1) as usize].clone();
        start + outwards..end + outwards
    });
    let (bytes, place) = (ElementType::ALL[array.element as usize].bytes(), array.place);
    let offset = place.offset.wrapping_add_signed(y.start * place.pitch as isize + x.start * bytes as isize);
    (abi::Place { offset, ..place }, abi::Shape { row_bytes: x.len() * bytes, rows: y.len() })
}

fn count_bytes(rectangles: &[Rectangle]) -> usize {
    rectangles.iter().map(|(_, shape)| shape.row_bytes * shape.rows).sum()
}

/// Calls `copy` with each rectangle of `faces` and its contiguous rows in that face's buffer, then waits for `queue`.
fn copy_faces<'f>(
    queue: &Queue,
    mut faces: impl Iterator<Item = (&'f Vec<Rectangle>, &'f mut [u8])>,
    copy: impl Fn(abi::Place, abi::Shape, *mut c_void) -> Result<()>,
) -> Result<()> {
    let queued = faces.try_for_each(|(rectangles, mut packed)| {
        rectangles.iter().try_for_each(|&(place, shape)| {
            let rows = packed.split_off_mut(..shape.row_bytes * shape.rows).expect("it has their bytes");
            copy(place, shape, rows.as_mut_ptr().cast())
        })
    });
    queued.and(queue.synchronise())
}

impl<'a, 'p> HaloExchange<'a, 'p> {
    pub fn new(part: &'a mut Part<'p>, queue: &'a Queue, program: &Program) -> Self {
        let split_grids = || program.grids().iter().filter(|grid| grid.role != Role::Table);
        let wraps =
            Axis::BOTH.map(|axis| split_grids().any(|grid| grid.boundary.along(axis)[0] == Some(Rule::Wrap)));
        Self { part, queue, wraps, pending_receives: Vec::new() }
    }

    /// Returns the callbacks. They point to `self`, which must not move until the run returns.
    pub fn as_abi(&mut self) -> abi::Part {
        let (extent, domain) = (self.part.split.extent(self.part.index), self.part.split.domain());
        abi::Part {
            size: size_of::<abi::Part>(),
            origin: [extent.x, extent.y],
            domain: [domain.nx, domain.ny],
            neighbours: [[-1, 0], [1, 0], [0, -1], [0, 1]].map(|step| self.neighbour(step).is_some()),
            context: std::ptr::from_mut(self).cast(),
            start_exchange,
            finish_exchange,
            combine,
        }
    }

    fn neighbour(&self, step: [isize; 2]) -> Option<usize> {
        self.part.split.neighbour(self.part.index, step, self.wraps)
    }

    /// # Safety
    /// The arrays must be the run's, with halos of at least `depth`, until the exchange is finished.
    unsafe fn start(&mut self, arrays: &[abi::Array], depth: [usize; 2]) -> Result<()> {
        let (mut parcels, mut sources) = (Vec::new(), Vec::new());
        for tag in (0..9).filter(|&tag| tag != 4) {
            let step = [tag % 3, tag / 3].map(|index| isize::from(index) - 1);
            let [interior, halo] = [false, true].map(|in_halo| {
                Vec::from_iter(arrays.iter().map(|array| get_face(array, step, depth, in_halo)))
            });
            if let Some(peer) = self.neighbour(step).filter(|_| count_bytes(&interior) > 0) {
                parcels.push(Parcel { peer, tag, bytes: vec![0; count_bytes(&interior)] });
                sources.push(interior);
                self.pending_receives.push(halo);
            }
        }
        let (connection, stream) = (&self.queue.connection, self.queue.raw);
        let download = connection.provider.memory.download;
        let faces = sources.iter().zip(parcels.iter_mut().map(|parcel| &mut parcel.bytes[..]));
        copy_faces(self.queue, faces, |from, shape, to| {
            // SAFETY: guaranteed by the caller, and the parcel outlives the wait, which comes even after an error.
            unsafe { invoke!(connection, download, stream, to, shape.row_bytes, from, shape) }
        })?;
        self.part.peers.start_exchange(parcels)
    }

    fn finish(&mut self) -> Result<()> {
        let (mut replies, pending_receives) =
            (self.part.peers.finish_exchange()?, std::mem::take(&mut self.pending_receives));
        require!(
            replies.iter().map(Vec::len).eq(pending_receives.iter().map(|halo| count_bytes(halo))),
            "the peers' replies differ in length from the messages sent; every part must make the same call"
        );
        let (connection, stream) = (&self.queue.connection, self.queue.raw);
        let upload = connection.provider.memory.upload;
        let faces = pending_receives.iter().zip(replies.iter_mut().map(Vec::as_mut_slice));
        copy_faces(self.queue, faces, |to, shape, from| {
            // SAFETY: the contract of `start` covers the halos, and the reply outlives the wait.
            unsafe { invoke!(connection, upload, stream, to, from, shape.row_bytes, shape) }
        })
    }
}

unsafe extern "C" fn start_exchange(
    context: *mut c_void,
    arrays: *const abi::Array,
    count: usize,
    depth: *const usize,
    error: *const abi::Sink,
) -> abi::Status {
    // SAFETY: `context` is the `HaloExchange` of the run in progress on this thread, and the provider lends the rest.
    unsafe {
        (*error).report((*context.cast::<HaloExchange>()).start(abi::slice(arrays, count), *depth.cast()))
    }
}

unsafe extern "C" fn finish_exchange(context: *mut c_void, error: *const abi::Sink) -> abi::Status {
    // SAFETY: as in `start_exchange`.
    unsafe { (*error).report((*context.cast::<HaloExchange>()).finish()) }
}

unsafe extern "C" fn combine(
    context: *mut c_void,
    words: *mut i64,
    count: usize,
    maximum: bool,
    error: *const abi::Sink,
) -> abi::Status {
    let how = if maximum { Combination::Maximum } else { Combination::Sum };
    // SAFETY: as in `start_exchange`.
    unsafe {
        let words = if count == 0 { &mut [] } else { std::slice::from_raw_parts_mut(words, count) };
        (*error).report((*context.cast::<HaloExchange>()).part.peers.combine(words, how))
    }
}
