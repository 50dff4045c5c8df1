//! Binds a run's arrays and scalars to a kernel's parameters, and launches the kernel's grid.

use std::ops::ControlFlow;
use std::sync::atomic::Ordering;
use std::time::Instant;

use halogrid_compiler::gpu::{ARRAY_WORDS, ArrayAccess, ArrayParameter, Buffer, GEOMETRY_WORDS};

use super::{Launcher, to_linear_shape};
use crate::gpu::executor::{Arguments, LaunchQueue};
use crate::gpu::group_kernels::LaunchGrid;
use crate::gpu::lazy_kernel::LoadedKernel;
use crate::gpu::{Argument, Gpu, Launch};
use crate::{Place, Result, Size};

impl<'r, G: Gpu> Launcher<'_, 'r, G> {
    fn allocate_zeroed(&self, word_count: usize) -> Result<Place<'r, G::Buffer>> {
        let place = self.run.arrays.scratch(word_count)?;
        // SAFETY: the run owns the new buffer, which has `word_count` words.
        unsafe { self.device.zero(self.run.stream, place, to_linear_shape(word_count)) }.map(|()| place)
    }

    /// Returns an uninitialized buffer of at least `word_count` words. Calls with the same `kind` and `is_written`
    /// reuse it.
    pub(super) fn reserve_temporary(
        &mut self,
        kind: Buffer,
        is_written: bool,
        word_count: usize,
    ) -> Result<Place<'r, G::Buffer>> {
        let key = (kind, is_written);
        let reusable =
            self.temporaries.iter().find(|&&(other, capacity, _)| other == key && capacity >= word_count);
        if let Some(&(.., place)) = reusable {
            return Ok(place);
        }
        let place = self.run.arrays.scratch(word_count)?;
        self.temporaries.push((key, word_count, place));
        Ok(place)
    }

    /// Returns the byte offset of cell (0, 0) of `parameter`, for an array whose interior starts at `place`.
    pub(super) fn get_origin(&self, parameter: &ArrayParameter, place: Place<G::Buffer>) -> usize {
        let [left, _, top, _] =
            if parameter.access == ArrayAccess::Table { [0; 4] } else { self.get_halo_widths() };
        place.offset.strict_sub_signed(left * parameter.element.bytes() as isize + top * place.pitch as isize)
    }

    /// Queues every group of `grid`, whose total cost is `cost`. If it `is_interruptible`, a long launch is split
    /// into slices, and cancellation skips the remaining ones.
    pub(super) fn dispatch(
        &mut self,
        kernel: &LoadedKernel<G>,
        grid: &LaunchGrid,
        parameters: &[ArrayParameter],
        arguments: &Arguments,
        cost: f64,
        is_interruptible: bool,
    ) -> Result<ControlFlow<()>> {
        let (device, source, stream) = (self.device, &kernel.source, self.run.stream);
        let max_group_count = grid.max_groups_per_launch.min(grid.group_count);
        let mut places =
            Vec::from_iter(arguments.arrays.iter().map(|&array| self.run.arrays.get(array).place));
        let (mut buffers, mut argument_buffer) = (Vec::with_capacity(source.bindings.len()), None);
        for binding in &source.bindings {
            let place = match binding.buffer {
                Buffer::Array(index) => places[index],
                Buffer::Packed => self.pack_arrays(binding, parameters, arguments, &mut places)?,
                Buffer::Scalars => {
                    let allocate = || self.allocate_zeroed(self.compiled.count_scalar_words());
                    let place = self.scalar_buffer.map_or_else(allocate, Ok)?;
                    *self.scalar_buffer.insert(place)
                }
                Buffer::Reductions => {
                    let allocate = || self.allocate_zeroed(self.compiled.accumulator_words);
                    let place = self.accumulator_buffer.map_or_else(allocate, Ok)?;
                    *self.accumulator_buffer.insert(place)
                }
                Buffer::Scratch => {
                    self.reserve_temporary(Buffer::Scratch, true, max_group_count * grid.scratch_words)?
                }
                Buffer::Arguments => {
                    *argument_buffer.insert(self.reserve_temporary(Buffer::Arguments, false, source.words)?)
                }
            };
            buffers.push((place.buffer, binding.written));
        }

        // The first word is the index of a launch's first group.
        let (Size { nx, ny }, mut words) = (self.get_size(), Vec::with_capacity(source.words));
        words.extend([0, nx, ny].iter().chain(&grid.geometry).map(|&word| word as u32));
        words.resize(GEOMETRY_WORDS, 0);
        for (index, (parameter, &place)) in parameters.iter().zip(&places).enumerate() {
            let (array, unit) = (self.run.arrays.get(arguments.arrays[index]), source.access_bytes[index]);
            let origin = (self.get_origin(parameter, place) / unit) as u64;
            let [x, y] = match parameter.access {
                ArrayAccess::Halo => [array.halo.x, array.halo.y],
                _ => [array.size.nx, array.size.ny],
            };
            let descriptor: [u32; ARRAY_WORDS] =
                [origin as u32, (origin >> 32) as u32, (place.pitch / unit) as u32, x as u32, y as u32];
            words.extend(descriptor);
        }
        words.extend(&arguments.words);
        words.resize(source.words, 0);

        // Where the driver compiles at the first launch, that launch has one group and counts as compile time.
        let needs_warmup = kernel.needs_warmup.swap(false, Ordering::Relaxed);
        let mut first_group = 0;
        while first_group < grid.group_count {
            if is_interruptible && self.run.is_cancelled() {
                return Ok(ControlFlow::Break(()));
            }
            let is_warmup = needs_warmup && first_group == 0;
            let slice_count = if is_interruptible { self.throttle.estimate_slice_count(cost) } else { 0.0 };
            let slice_size =
                ((grid.group_count as f64 / slice_count) as usize).max(device.target().units as usize);
            let group_count = if is_warmup {
                1
            } else {
                max_group_count.min(slice_size).min(grid.group_count - first_group)
            };
            words[0] = first_group as u32;
            let bytes: &[u8] = bytemuck::cast_slice(&words);
            if let Some(place) = argument_buffer {
                let shape = to_linear_shape(words.len());
                // SAFETY: `place` and `bytes` both hold `shape`, and the stream is synchronized even after an error.
                let queued = unsafe { device.upload(stream, place, bytes.as_ptr(), bytes.len(), shape) };
                queued.and(device.synchronise(stream))?;
            }
            let driver_arguments: Vec<_> = buffers
                .iter()
                .map(
                    |&(buffer, is_written)| {
                        if is_written { Argument::Write(buffer) } else { Argument::Read(buffer) }
                    },
                )
                .chain(argument_buffer.is_none().then_some(Argument::Value(bytes)))
                .collect();
            let launch = Launch { groups: [group_count as u32, 1], threads: [source.threads, 1] };
            // SAFETY: the arguments follow `source.bindings`, and the executor never binds one array both for reading
            // and for writing.
            let enqueue = || unsafe { device.launch(stream, &kernel.kernel, launch, &driver_arguments) };
            if is_warmup {
                self.time_compilation(|| enqueue().and_then(|()| device.synchronise(stream)))?;
            } else {
                enqueue()?;
                self.throttle.record_cost(cost * group_count as f64 / grid.group_count as f64);
            }
            if slice_count > 1.0 {
                device.synchronise(stream)?;
                self.throttle.finish_batch(Instant::now());
            }
            first_group += group_count;
        }
        for binding in
            source.bindings.iter().filter(|binding| binding.buffer == Buffer::Packed && binding.written)
        {
            self.unpack_results(binding, arguments, &places)?;
        }
        Ok(ControlFlow::Continue(()))
    }
}
