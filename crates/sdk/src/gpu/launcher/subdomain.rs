//! Launches on one subdomain. Kernels treat the subdomain and its halo, the *window*, as a whole domain. Reductions
//! are finished on the host, with those of the other ranks.

use halogrid_compiler::gpu::{DeviceAccumulator, PartialResult};

use super::{Launcher, to_linear_shape};
use crate::gpu::Gpu;
use crate::{ReductionAccumulator, Result};

impl<G: Gpu> Launcher<'_, '_, G> {
    /// Returns how far the window extends past each side of the arrays' interiors. That is negative on one side while
    /// the window is a ghost zone past a wrapped edge.
    pub(super) fn get_halo_widths(&self) -> [isize; 4] {
        let Some(subdomain) = &self.run.subdomain else { return [0; 4] };
        let ([columns, rows], [own_columns, own_rows]) = (subdomain.expand(subdomain.halo), &subdomain.own);
        [
            own_columns.start - columns.start,
            columns.end - own_columns.end,
            own_rows.start - rows.start,
            rows.end - own_rows.end,
        ]
        .map(|width| width as isize)
    }

    /// Returns the width, on each side, of the halo that an exchange has yet to deliver.
    pub(super) fn get_pending_halo_widths(&self) -> [usize; 4] {
        let is_exchanging =
            self.run.subdomain.as_ref().is_some_and(|subdomain| subdomain.get_interior().is_some());
        if is_exchanging { self.get_halo_widths().map(isize::cast_unsigned) } else { [0; 4] }
    }

    /// Downloads `accumulators`, and zeroes them on the device.
    pub(super) fn download_accumulators(
        &mut self,
        accumulators: &[DeviceAccumulator],
    ) -> Result<Vec<ReductionAccumulator>> {
        let Some(word_count) = accumulators.last().map(|last| last.start + last.word_count()) else {
            return Ok(Vec::new());
        };
        let place = self.accumulator_buffer.expect("the group's kernels have bound the accumulators");
        let words = self.download_words(Some(place), word_count)?;
        // SAFETY: the run owns the buffer, which has at least `word_count` words.
        unsafe { self.device.zero(self.run.stream, place, to_linear_shape(word_count)) }?;
        let decode = |on_device: &DeviceAccumulator| {
            let mut accumulator = ReductionAccumulator::new(on_device.op, on_device.ty);
            on_device
                .decode_partials(&words)
                .into_iter()
                .for_each(|partial| add_partial(&mut accumulator, partial));
            accumulator
        };
        Ok(accumulators.iter().map(decode).collect())
    }
}

fn add_partial(accumulator: &mut ReductionAccumulator, partial: PartialResult) {
    match partial {
        PartialResult::Digit { digit, exponent, negative } => {
            // No float has a bit below 2^-1074, so nothing is shifted out.
            let position = exponent + 1074;
            accumulator.sum.add_at(u64::from(digit >> -position.min(0)), position.max(0) as usize, negative)
        }
        PartialResult::Infinity(infinity) => accumulator.sum.add(infinity),
        PartialResult::Extremum(bits) => accumulator.add(std::iter::once(bits)),
    }
}
