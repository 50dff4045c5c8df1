//! Supports kernels with more arrays than the device has buffer bindings. The excess arrays are copied into one buffer
//! before the launch, and results are copied out of it afterwards.

use halogrid_compiler::gpu::{ArrayAccess, ArrayParameter, Binding, Buffer};
use halogrid_core::Halo;

use super::Launcher;
use crate::gpu::Gpu;
use crate::gpu::executor::Arguments;
use crate::{ArrayId, Place, Result, Shape};

/// The part of an array that is packed: its interior, and the halo if the kernel accesses it.
struct PackedRegion {
    shape: Shape,
    /// The distance from the region's first cell to the interior's.
    left_bytes: usize,
    top_rows: usize,
}

impl PackedRegion {
    fn get_pitch(&self) -> usize {
        self.shape.row_bytes.next_multiple_of(8)
    }

    /// Returns the start of the region whose interior starts at `interior`.
    fn find_start<'r, B>(&self, interior: Place<'r, B>) -> Place<'r, B> {
        Place { offset: interior.offset - self.left_bytes - self.top_rows * interior.pitch, ..interior }
    }
}

impl<'r, G: Gpu> Launcher<'_, 'r, G> {
    fn get_packed_region(&self, array: ArrayId, access: ArrayAccess) -> PackedRegion {
        let array = self.run.arrays.get(array);
        let has_halo =
            access == ArrayAccess::Halo || (self.run.subdomain.is_some() && access != ArrayAccess::Table);
        let halo = if has_halo { array.halo } else { Halo::NONE };
        let (size, cell_bytes) = (halo.around(array.size), array.element.bytes());
        let shape = Shape { row_bytes: size.nx * cell_bytes, rows: size.ny };
        PackedRegion { shape, left_bytes: halo.x * cell_bytes, top_rows: halo.y }
    }

    /// Copies the arrays of `binding` into one buffer, redirects their `places` to it, and returns it.
    pub(super) fn pack_arrays(
        &mut self,
        binding: &Binding,
        parameters: &[ArrayParameter],
        arguments: &Arguments,
        places: &mut [Place<'r, G::Buffer>],
    ) -> Result<Place<'r, G::Buffer>> {
        let get_region =
            |&index: &usize| self.get_packed_region(arguments.arrays[index], parameters[index].access);
        let regions = Vec::from_iter(binding.arrays.iter().map(get_region));
        let byte_count: usize = regions.iter().map(|region| region.get_pitch() * region.shape.rows).sum();
        let packed = self.reserve_temporary(Buffer::Packed, binding.written, byte_count / 4)?;
        let mut offset = 0;
        for (&index, region) in binding.arrays.iter().zip(regions) {
            let start = Place { offset, pitch: region.get_pitch(), ..packed };
            // A kernel writes nothing after the device has stopped, and nothing outside its window. Unpacking must
            // preserve those cells.
            if !binding.written || self.compiled.has_device_scalars || self.run.subdomain.is_some() {
                // SAFETY: the region lies within the array and its halo, and `packed` was sized for it.
                unsafe {
                    self.device.copy(self.run.stream, start, region.find_start(places[index]), region.shape)
                }?;
            }
            places[index] =
                Place { offset: offset + region.left_bytes + region.top_rows * start.pitch, ..start };
            offset += start.pitch * region.shape.rows;
        }
        Ok(packed)
    }

    /// Copies the results of the packed `binding` from their `places` to their arrays.
    pub(super) fn unpack_results(
        &self,
        binding: &Binding,
        arguments: &Arguments,
        places: &[Place<G::Buffer>],
    ) -> Result<()> {
        binding.arrays.iter().try_for_each(|&index| {
            let array = arguments.arrays[index];
            let region = self.get_packed_region(array, ArrayAccess::Result);
            let [destination, source] =
                [self.run.arrays.get(array).place, places[index]].map(|place| region.find_start(place));
            // SAFETY: as in `pack_arrays`.
            unsafe { self.device.copy(self.run.stream, destination, source, region.shape) }
        })
    }
}
