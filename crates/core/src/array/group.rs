//! Arrays of one shape that move together, such as the conserved quantities of a flow.

use std::sync::OnceLock;

use ndarray::{Array3, ArrayView3};

use super::{Array, ArrayLayout, ArrayRead, ArrayWrite};
use crate::error::require;
use crate::{Boundary, Builder, Compiled, Device, Element, Halo, Result, Scalar, Size, Type};

/// `N` arrays of one size, halo and type on one device. On the host they have shape `(N, ny, nx)`.
pub struct ArrayGroup<T, const N: usize> {
    arrays: [Array<T>; N],
    find_nan: OnceLock<Result<Compiled>>,
}

impl Device {
    /// Allocates a group of arrays of zeros, each with `size` and `halo`.
    pub fn array_group<T: Element, const N: usize>(
        &self,
        size: Size,
        halo: Halo,
    ) -> Result<ArrayGroup<T, N>> {
        ArrayGroup::try_from_fn(|_| self.array(size, halo))
    }
}

impl<T: Element, const N: usize> ArrayGroup<T, N> {
    /// Groups arrays that agree in size, halo and device.
    pub fn new(arrays: [Array<T>; N]) -> Result<Self> {
        const { assert!(N > 0, "a group has at least one array") };
        let group = Self { arrays, find_nan: OnceLock::new() };
        group.size()?;
        Ok(group)
    }

    fn try_from_fn(make: impl FnMut(usize) -> Result<Array<T>>) -> Result<Self> {
        let arrays: Vec<_> = (0..N).map(make).collect::<Result<_>>()?;
        Self::new(arrays.try_into().expect("there are N"))
    }

    /// Returns the common size. It is checked each time, since [`Self::arrays_mut`] could replace a member.
    fn size(&self) -> Result<Size> {
        let first = &self.arrays[0];
        for other in &self.arrays {
            let alike =
                (other.size(), other.halo(), other.device()) == (first.size(), first.halo(), first.device());
            require!(alike, "the arrays of a group must be alike, and these are {first:?} and {other:?}");
        }
        Ok(first.size())
    }

    /// Returns the members.
    pub fn arrays(&self) -> &[Array<T>; N] {
        &self.arrays
    }

    /// Returns the members, to bind to a call: `let [h, hu, hv] = group.arrays_mut()`.
    pub fn arrays_mut(&mut self) -> &mut [Array<T>; N] {
        &mut self.arrays
    }

    /// Replaces every interior. If the shape is wrong, none changes.
    pub fn upload(&mut self, from: ArrayView3<T>) -> Result<()> {
        let (actual, expected) = (from.dim(), self.size().map(|Size { nx, ny }| (N, ny, nx))?);
        require!(actual == expected, "the data has shape {actual:?}, and the group has {expected:?}");
        self.arrays.iter_mut().zip(from.outer_iter()).try_for_each(|(array, cells)| array.upload(cells))
    }

    /// Returns every interior.
    pub fn download(&self) -> Result<Array3<T>> {
        let Size { nx, ny } = self.size()?;
        let mut all = Array3::default((N, ny, nx));
        for (array, cells) in self.arrays.iter().zip(all.outer_iter_mut()) {
            array.download_into(cells)?;
        }
        Ok(all)
    }

    /// Copies the group, with its halos, to `device`, which may be its own.
    pub fn copy_to(&self, device: &Device) -> Result<Self> {
        Self::try_from_fn(|index| self.arrays[index].copy_to(device))
    }

    /// Returns the index of the first member with a NaN in its interior. The device looks, in one pass.
    pub fn find_nan(&self) -> Result<Option<usize>> {
        let compiled = self.find_nan.get_or_init(|| {
            let b = Builder::new();
            let members =
                (0..N as i32).map(|index| (index, b.input(&index.to_string(), T::TYPE, Boundary::NONE)));
            let first = members.map(|(index, member)| member.get().is_nan().select(index, N as i32));
            let first = first.reduce(|a, b| a.min(b)).expect("N is not 0");
            b.var("first", Type::I32).set(first.min_all());
            self.arrays[0].device().compile(&b.finish()?)
        });
        let mut call = compiled.as_ref().map_err(Clone::clone)?.call().var("first", 0);
        for (index, array) in self.arrays.iter().enumerate() {
            call = call.input(&index.to_string(), array);
        }
        let first = call.run(1)?.var("first").map(Scalar::to_f64);
        Ok(first.map(|index| index as usize).filter(|&index| index < N))
    }
}
