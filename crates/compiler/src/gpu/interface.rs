//! The parameters of a generated kernel: its buffers, then one argument that is an array of 32-bit words.
//!
//! | words | hold |
//! |---|---|
//! | [`GEOMETRY_WORDS`] | the launch's first group, `nx`, `ny`, and how the kernel's groups divide the domain |
//! | [`ARRAY_WORDS`] for each array | its origin in two words, its pitch, and its size or halo |
//! | the rest | the scalars that the host knows |

use halogrid_core::ElementType;

use super::target::Target;

/// The number of words that precede those of the arrays.
pub const GEOMETRY_WORDS: usize = 10;
/// The number of words that describe an array. Origin and pitch are in units of its [`KernelSource::access_bytes`].
pub const ARRAY_WORDS: usize = 5;
/// The maximum number of bytes that a thread loads or stores in one access.
pub const MAX_ACCESS_BYTES: usize = 16;
/// The number of buffers that a kernel may need besides those of its arrays.
const AUXILIARY_BUFFER_COUNT: usize = 4;

/// An array that a kernel takes.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct ArrayParameter {
    /// The type of its cells.
    pub element: ElementType,
    /// How the kernel accesses it.
    pub access: ArrayAccess,
}

/// How a kernel accesses an array.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum ArrayAccess {
    /// Reads the cells at constant offsets.
    Source,
    /// Gathers any cells. The arguments hold the array's size.
    Table,
    /// Reads the halo. The arguments hold its width.
    Halo,
    /// Writes the cells.
    Result,
}

/// What is bound to a buffer parameter.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Buffer {
    /// The buffer of the array with this index.
    Array(usize),
    /// Copies of the arrays that exceed the device's limit on buffers. There is one for those that are read, and one
    /// for those that are written.
    Packed,
    /// The run's [`ScalarBuffer`].
    Scalars,
    /// The run's [`DeviceAccumulator`](super::DeviceAccumulator)s.
    Reductions,
    /// Global memory for tiles that exceed shared memory.
    Scratch,
    /// The argument words, if they are too many to pass by value.
    Arguments,
}

/// The layout of a run's buffer of scalars, in words. It is initially zero.
pub enum ScalarBuffer {}

impl ScalarBuffer {
    /// The offset of the stop code: 0 while the run continues, then [`Self::UNTIL`], or [`Self::CHECK`] plus the index
    /// of the failed check.
    pub const STOP: usize = 0;
    /// The offset of the step in which the run stopped.
    pub const STEP: usize = 1;
    /// The stop code of `until`.
    pub const UNTIL: u32 = 1;
    /// The stop code of the first check.
    pub const CHECK: u32 = 2;

    /// Returns the offset of the two words of `register`.
    pub const fn get_offset(register: usize) -> usize {
        2 + 2 * register
    }
}

/// A buffer parameter.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Binding {
    /// What is bound to it.
    pub buffer: Buffer,
    /// Whether the kernel writes it.
    pub written: bool,
    /// The indices of the arrays that it holds.
    pub arrays: Vec<usize>,
}

/// The source code of a kernel, and its signature.
#[derive(Debug, Clone)]
pub struct KernelSource {
    /// The source code.
    pub text: String,
    /// The number of threads in a group.
    pub threads: u32,
    /// The buffer parameters, in order.
    pub bindings: Vec<Binding>,
    /// For each array, the number of bytes in one access.
    pub access_bytes: Vec<usize>,
    /// The number of argument words; a multiple of 4.
    pub words: usize,
}

impl Target {
    /// Returns the maximum number of arrays that a kernel can take without [`Buffer::Packed`].
    pub fn max_array_count(&self) -> usize {
        self.buffers - AUXILIARY_BUFFER_COUNT
    }
}

/// Assigns each of `arrays` to a buffer parameter, within the limit of `target`.
pub(super) fn bind_arrays(arrays: &[ArrayParameter], target: &Target) -> impl Iterator<Item = Binding> {
    let limit = target.max_array_count();
    let direct_count = if arrays.len() <= limit { arrays.len() } else { limit - 2 };
    let is_written = |array: usize| arrays[array].access == ArrayAccess::Result;
    let direct = (0..direct_count).map(move |array| Binding {
        buffer: Buffer::Array(array),
        written: is_written(array),
        arrays: vec![array],
    });
    let packed = [false, true].map(|written| {
        let arrays = (direct_count..arrays.len()).filter(|&array| is_written(array) == written).collect();
        Binding { buffer: Buffer::Packed, written, arrays }
    });
    direct.chain(packed).filter(|binding| !binding.arrays.is_empty())
}
