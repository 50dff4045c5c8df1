//! Borrowed parts of arrays.

use std::marker::PhantomData;

use super::Region;

/// A part of an array that can be read.
#[derive(Clone, Copy)]
pub struct View<'a, T>(pub(super) Region<'a>, pub(super) PhantomData<&'a T>);

/// A part of an array that can be read and written.
pub struct ViewMut<'a, T>(pub(super) Region<'a>, pub(super) PhantomData<&'a mut T>);
