//! Copies of rectangles. wgpu copies only ranges of whole words, so a kernel does the rest, and
//! host rows cross packed, in bands, through a buffer on the device.

use std::sync::{Arc, OnceLock, mpsc};

use halogrid_core::{Extent, Size};
use halogrid_sdk::gpu::Arithmetic;
use halogrid_sdk::{Cache, Place, Result, Shape};
use parking_lot::Mutex;
use wgpu::{Buffer, BufferUsages};

use crate::compiler::Kernel;
use crate::context::Context;

const BAND_BYTES: usize = 4 << 20;
/// As in `rectangle.wgsl`.
const THREADS: usize = 128;
/// How many of its groups go along x.
const GROUPS_ACROSS: usize = 1024;

pub struct Transfers {
    context: Arc<Context>,
    cache: Cache,
    /// The kernel, and a buffer to bind where it has no source.
    rectangle: OnceLock<(Kernel, Buffer)>,
    staging: Mutex<Option<Staging>>,
}

struct Staging {
    packed: Buffer,
    /// The host reads one while the device fills the other.
    readable: [Buffer; 2],
}

/// A part of a rectangle that fits in the staging buffers.
#[derive(Clone, Copy)]
struct Band {
    /// Its columns are bytes.
    extent: Extent,
    shape: Shape,
}

impl Band {
    fn all(Shape { row_bytes, rows }: Shape) -> impl Iterator<Item = Self> {
        let band_size = Size::new(BAND_BYTES, (BAND_BYTES / row_bytes).max(1));
        let bands = Extent::new(0, 0, row_bytes, rows).iter_tiles(band_size);
        bands.map(|extent| Self { extent, shape: Shape { row_bytes: extent.nx, rows: extent.ny } })
    }

    /// Returns its size when packed, in whole words.
    fn bytes(self) -> u64 {
        (self.shape.row_bytes * self.shape.rows).next_multiple_of(4) as u64
    }

    fn within(self, place: Place<Buffer>) -> Place<Buffer> {
        Place { offset: place.offset + self.extent.y * place.pitch + self.extent.x, ..place }
    }

    fn packed(self, buffer: &Buffer) -> Place<'_, Buffer> {
        Place { buffer, offset: 0, pitch: self.shape.row_bytes }
    }

    /// Returns each contiguous span in host rows that are `pitch` apart: its offset there, and its packed range.
    fn iter_spans(self, pitch: usize) -> impl Iterator<Item = (usize, std::ops::Range<usize>)> {
        let Shape { row_bytes, rows } = self.shape;
        let (count, bytes) = if pitch == row_bytes { (1, rows * row_bytes) } else { (rows, row_bytes) };
        (0..count).map(move |span| {
            ((self.extent.y + span) * pitch + self.extent.x, span * bytes..(span + 1) * bytes)
        })
    }
}

impl Transfers {
    pub fn new(context: Arc<Context>, cache: Cache) -> Self {
        Self { context, cache, rectangle: OnceLock::new(), staging: Mutex::default() }
    }

    /// Queues a copy on the device. With no source, it writes zeros.
    pub fn copy(&self, to: Place<Buffer>, from: Option<Place<Buffer>>, shape: Shape) -> Result<()> {
        let (Shape { row_bytes, rows }, context) = (shape, &self.context);
        let bytes = row_bytes * rows;
        let is_words = |place: Place<Buffer>| {
            (rows == 1 || place.pitch == row_bytes) && (place.offset | bytes).is_multiple_of(4)
        };
        if is_words(to) && from.is_none_or(is_words) {
            let (offset, bytes) = (to.offset as u64, Some(bytes as u64));
            return context.encode(|encoder| match from {
                Some(from) => {
                    encoder.copy_buffer_to_buffer(from.buffer, from.offset as u64, to.buffer, offset, bytes)
                }
                None => encoder.clear_buffer(to.buffer, offset, bytes),
            });
        }
        let (kernel, placeholder) = match self.rectangle.get() {
            Some(cached) => cached,
            None => {
                let source = include_str!("rectangle.wgsl");
                let kernel = context.create_kernel(&self.cache, source, "copy", Arithmetic::Flushing)?;
                let placeholder = context.create_buffer("placeholder", 4, BufferUsages::STORAGE)?;
                self.rectangle.get_or_init(|| (kernel, placeholder))
            }
        };
        let from = from.unwrap_or(Place { buffer: placeholder, offset: 0, pitch: 0 });
        let row_words = (row_bytes + if to.pitch.is_multiple_of(4) { to.offset % 4 } else { 3 }).div_ceil(4);
        let groups = (row_words * rows).div_ceil(THREADS);
        let down = groups.div_ceil(GROUPS_ACROSS);
        let values = [to.offset, to.pitch, from.offset, from.pitch, row_bytes, rows, row_words]
            .map(|value| value as u32);
        let (groups, buffers) =
            ([groups.div_ceil(down) as u32, down as u32], vec![to.buffer.clone(), from.buffer.clone()]);
        context.dispatch(kernel, groups, buffers, bytemuck::bytes_of(&values))
    }

    fn staged(&self, transfer: impl FnOnce(&Staging) -> Result<()>) -> Result<()> {
        let create =
            |usage| self.context.create_buffer("staging", BAND_BYTES as u64, usage | BufferUsages::COPY_DST);
        transfer(match &mut *self.staging.lock() {
            Some(staging) => staging,
            none => none.insert(Staging {
                packed: create(BufferUsages::STORAGE | BufferUsages::COPY_SRC)?,
                readable: [create(BufferUsages::MAP_READ)?, create(BufferUsages::MAP_READ)?],
            }),
        })
    }

    /// Copies host rows that are `pitch` apart to `to`. `read` returns the span at an offset and a length in them,
    /// and is not called after this returns.
    pub fn upload<'a>(
        &self,
        to: Place<Buffer>,
        pitch: usize,
        shape: Shape,
        read: impl Fn(usize, usize) -> &'a [u8],
    ) -> Result<()> {
        let context = &self.context;
        self.staged(|Staging { packed, .. }| {
            let mut in_flight = [None; 2];
            for (number, band) in Band::all(shape).enumerate() {
                // wgpu keeps a copy of each band until the device has taken it.
                in_flight[number % 2].map(|earlier| context.poll_submission(earlier, true)).transpose()?;
                context.catch_errors(|| {
                    let size = wgpu::BufferSize::new(band.bytes()).expect("no band is empty");
                    let Some(mut view) = context.queue.write_buffer_with(packed, 0, size) else { return };
                    for (offset, span) in band.iter_spans(pitch) {
                        view.slice(span.clone()).copy_from_slice(read(offset, span.len()));
                    }
                })?;
                self.copy(band.within(to), Some(band.packed(packed)), band.shape)?;
                // The next write to `packed` goes ahead of all that is not submitted yet.
                in_flight[number % 2] = Some(context.submit()?);
            }
            Ok(())
        })
    }

    /// Copies `from` to host rows that are `pitch` apart, and waits. `write` stores a span at an offset in them.
    pub fn download(
        &self,
        from: Place<Buffer>,
        pitch: usize,
        shape: Shape,
        write: impl Fn(usize, &[u8]),
    ) -> Result<()> {
        self.staged(|Staging { packed, readable }| {
            let mut fetches = Band::all(shape).zip(readable.iter().cycle()).map(|(band, readable)| {
                self.copy(band.packed(packed), Some(band.within(from)), band.shape)?;
                self.context
                    .encode(|encoder| encoder.copy_buffer_to_buffer(packed, 0, readable, 0, band.bytes()))?;
                self.context.submit().map(|submission| (band, readable, submission))
            });
            let mut next = fetches.next().transpose()?;
            while let Some((band, readable, submission)) = next {
                next = fetches.next().transpose()?;
                self.read(readable, band.bytes(), submission, |bytes| {
                    band.iter_spans(pitch).for_each(|(offset, span)| write(offset, &bytes[span]));
                })?;
            }
            Ok(())
        })
    }

    /// Waits for the submission that fills a buffer, and passes its first `bytes` to `reader`.
    fn read(&self, buffer: &Buffer, bytes: u64, submission: u64, reader: impl FnOnce(&[u8])) -> Result<()> {
        let (context, (sender, mapped)) = (&self.context, mpsc::channel());
        context.catch_errors(|| {
            buffer.map_async(wgpu::MapMode::Read, ..bytes, move |result| _ = sender.send(result))
        })?;
        context.poll_submission(submission, true)?;
        // Another thread that polled at the same time may be the one to call back.
        mapped.recv().unwrap_or(Err(wgpu::BufferAsyncError)).map_err(|cause| context.mark_lost(cause))?;
        reader(&buffer.get_mapped_range(..bytes).map_err(|cause| context.mark_lost(cause))?);
        context.catch_errors(|| buffer.unmap())
    }
}
