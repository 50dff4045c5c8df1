//! Structs that begin with their size. The other side may have been built when one was shorter or
//! longer, so each is used through a copy in which the fields that it did not know are zero.

use std::mem::MaybeUninit;

/// A struct to which a later release can append fields.
///
/// # Safety
/// It must be `repr(C)` and begin with its size. Zero must be a valid value of every appended field, so an
/// appended entry is an `Option`.
pub unsafe trait SizePrefixed: Sized {}

macro_rules! impl_size_prefixed {
    ($($name:ident)*) => {$(
        // SAFETY: the definitions keep the trait's rules.
        unsafe impl SizePrefixed for super::$name {}
    )*};
}

impl_size_prefixed! {
    DeviceInfo DeviceTable Host InteropTable KernelLaunch KernelTable Library LibraryTable MemoryTable
    ModelSource ModelTable Part Port ProgramTable Provider Run Source StreamTable
}

/// Returns how many bytes of `theirs` both sides know.
///
/// # Safety
/// As for [`read`].
unsafe fn count_shared_bytes<T: SizePrefixed>(theirs: *const T) -> usize {
    // SAFETY: it begins with its size.
    unsafe { *theirs.cast::<usize>() }.min(size_of::<T>())
}

/// Copies the other side's struct, with zeros in the fields that its size does not cover.
///
/// # Safety
/// `theirs` must point to as many bytes as its first word says, which hold a `T` of some release.
pub unsafe fn read<T: SizePrefixed>(theirs: *const T) -> T {
    let mut ours = MaybeUninit::<T>::zeroed();
    // SAFETY: the caller vouches for the fields that are copied, and `SizePrefixed` for the others.
    unsafe {
        ours.as_mut_ptr().cast::<u8>().copy_from_nonoverlapping(theirs.cast(), count_shared_bytes(theirs));
        ours.assume_init()
    }
}

/// Stores `ours`, a copy from [`read`], in `theirs`, without the fields that the other side does not know.
///
/// # Safety
/// As for [`read`], and the bytes must be writable.
pub unsafe fn write_back<T: SizePrefixed>(theirs: *mut T, ours: &T) {
    // SAFETY: the caller's promise.
    unsafe {
        theirs
            .cast::<u8>()
            .copy_from_nonoverlapping(std::ptr::from_ref(ours).cast(), count_shared_bytes(theirs))
    }
}
