//! N-dimensional values on their way into or out of a model.

use std::fmt;
use std::marker::PhantomData;
use std::ptr::NonNull;
use std::sync::Arc;

use ndarray::{ArrayView, ArrayViewD, Dimension, IxDyn};

use super::{TensorElement, TensorType};
use crate::error::require;
use crate::{ArrayRead, Error, Result, abi};

/// Values in host memory, in row-major order, whose type is known at run time. It borrows them or
/// shares them, so a clone is cheap.
///
/// Any `ndarray` view or array converts to one, and is copied only if its layout is not the standard one.
#[derive(Clone, derive_more::Debug)]
#[debug("{element} {:?}", self.shape())]
pub struct Tensor<'a> {
    element: TensorType,
    shape: IxDyn,
    data: NonNull<u8>,
    _owner: Option<Arc<dyn Send + Sync>>,
    /// Whether it came from a 2D array, which has no way to name the axes of a batch.
    pub(super) is_grid: bool,
    borrowed: PhantomData<&'a [u8]>,
}

// SAFETY: the values are plain and never change, and their owner can go to any thread.
unsafe impl Send for Tensor<'_> {}
// SAFETY: as for `Send`.
unsafe impl Sync for Tensor<'_> {}

impl<'a> Tensor<'a> {
    /// Creates a tensor of values that are kept elsewhere.
    ///
    /// # Safety
    /// Unless the shape is empty of values, `data` must point to that many, aligned to their size. They
    /// must stay unchanged for as long as `owner` lives, or for `'a` where there is none.
    pub unsafe fn from_raw(
        element: TensorType,
        shape: &[usize],
        data: *const u8,
        owner: Option<Arc<dyn Send + Sync>>,
    ) -> Self {
        let data = NonNull::new(data.cast_mut()).filter(|_| !shape.contains(&0));
        let data = data.unwrap_or(NonNull::<u64>::dangling().cast());
        Self { element, shape: IxDyn(shape), data, _owner: owner, is_grid: false, borrowed: PhantomData }
    }

    /// Creates a tensor of the values in `bytes`, which must be aligned to the size of one.
    pub fn from_bytes(element: TensorType, shape: &[usize], bytes: &'a [u8]) -> Result<Self> {
        let expected_bytes =
            shape.iter().try_fold(element.bytes(), |product, &side| product.checked_mul(side));
        let length = bytes.len();
        require!(expected_bytes == Some(length), "{length} bytes are not {element} of shape {shape:?}");
        let is_aligned = bytes.is_empty() || bytes.as_ptr().addr().is_multiple_of(element.bytes());
        require!(is_aligned, "the bytes are not aligned for {element}");
        // SAFETY: their number and their alignment were checked, and they are borrowed for `'a`.
        Ok(unsafe { Self::from_raw(element, shape, bytes.as_ptr(), None) })
    }

    /// Creates a tensor that owns its values, which are at the start of `words`.
    pub fn from_words(element: TensorType, shape: &[usize], words: Vec<u64>) -> Result<Tensor<'static>> {
        let length = shape.iter().fold(element.bytes(), |product, &side| product.saturating_mul(side));
        require!(length <= size_of_val(&*words), "too few words for {element} of shape {shape:?}");
        // SAFETY: words are aligned for every type, and moving the vector does not move them.
        Ok(unsafe { Tensor::from_raw(element, shape, words.as_ptr().cast(), Some(Arc::new(words))) })
    }

    /// Returns the interior of a 2D array on any device, with shape `(ny, nx)`. A model takes it for an input of
    /// more axes too, by putting axes of length 1 in front.
    pub fn from_array(array: &impl ArrayRead) -> Result<Tensor<'static>> {
        let (cells, element) = (Arc::new(array.download()?), array.element_type().into());
        // SAFETY: a download has the standard layout, and nobody else has it.
        let tensor =
            unsafe { Tensor::from_raw(element, cells.shape(), cells.as_ptr().cast(), Some(cells.clone())) };
        Ok(Tensor { is_grid: true, ..tensor })
    }

    /// Returns the type of its values.
    pub fn element_type(&self) -> TensorType {
        self.element
    }

    /// Returns the length of each axis.
    pub fn shape(&self) -> &[usize] {
        self.shape.slice()
    }

    /// Returns its values, in the machine's byte order.
    pub fn bytes(&self) -> &[u8] {
        // SAFETY: the promise of `from_raw`.
        unsafe { std::slice::from_raw_parts(self.data.as_ptr(), self.shape.size() * self.element.bytes()) }
    }

    /// Returns its values, which must be of type `T`.
    pub fn view<T: TensorElement>(&self) -> Result<ArrayViewD<'_, T>> {
        require!(self.element == T::TYPE, "the tensor holds {}, and was read as {}", self.element, T::TYPE);
        let invalid = |cause: &dyn fmt::Display| Error::Argument(format!("{self:?} is not valid: {cause}"));
        let values = bytemuck::checked::try_cast_slice(self.bytes()).map_err(|error| invalid(&error))?;
        ArrayViewD::from_shape(self.shape.clone(), values).map_err(|error| invalid(&error))
    }

    /// Returns the same values with axes of length 1 in front, so that there are at least `rank`.
    pub(super) fn with_rank(mut self, rank: usize) -> Self {
        let ones = vec![1; rank.saturating_sub(self.shape.ndim())];
        self.shape = IxDyn(&[&ones, self.shape()].concat());
        self
    }

    /// Returns the same tensor for the ABI. It borrows the shape of `self`.
    pub fn to_abi(&self) -> abi::Tensor {
        let (shape, data) = (self.shape(), self.data.as_ptr().cast_const().cast());
        abi::Tensor { element: self.element as u32, rank: shape.len(), shape: shape.as_ptr(), data }
    }

    /// Creates a tensor that came across the ABI.
    ///
    /// # Safety
    /// Its shape must be readable, and its values as for [`Tensor::from_raw`].
    pub unsafe fn from_abi(tensor: &abi::Tensor, owner: Option<Arc<dyn Send + Sync>>) -> Result<Self> {
        let element = TensorType::from_abi(tensor.element)?;
        // SAFETY: guaranteed by the caller.
        Ok(unsafe {
            Self::from_raw(element, abi::slice(tensor.shape, tensor.rank), tensor.data.cast(), owner)
        })
    }
}

impl<'a, T: TensorElement, D: Dimension> From<ArrayView<'a, T, D>> for Tensor<'a> {
    fn from(view: ArrayView<'a, T, D>) -> Self {
        match view.to_slice() {
            // SAFETY: the slice holds the view's values in row-major order, for `'a`.
            Some(values) => unsafe { Self::from_raw(T::TYPE, view.shape(), values.as_ptr().cast(), None) },
            None => view.as_standard_layout().into_owned().into(),
        }
    }
}

impl<T: TensorElement, D: Dimension> From<ndarray::Array<T, D>> for Tensor<'_> {
    fn from(array: ndarray::Array<T, D>) -> Self {
        if !array.is_standard_layout() {
            return array.as_standard_layout().into_owned().into();
        }
        let array = Arc::new(array.into_dyn());
        // SAFETY: the layout is the standard one, and nobody else has the array.
        unsafe { Self::from_raw(T::TYPE, array.shape(), array.as_ptr().cast(), Some(array.clone())) }
    }
}
