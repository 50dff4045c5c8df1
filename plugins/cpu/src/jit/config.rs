//! The vector shape and the modes of one generated function.

use halogrid_core::Type;

use crate::CodePath;
use crate::target::Variant;

#[derive(Debug, Clone, Copy)]
pub(super) struct VectorConfig {
    pub path: CodePath,
    /// The bytes of the widest value. In 8-byte lanes, 4-byte values fill the low half of a register.
    pub lane_bytes: usize,
    /// The rows that are computed at once.
    pub row_count: usize,
    pub variant: Variant,
    /// Whether flush-to-zero is enabled until it returns. A subnormal result can take a hundred cycles.
    pub flushes_subnormals: bool,
}

impl VectorConfig {
    pub fn bytes(self) -> usize {
        self.path.vector_bytes()
    }

    /// Returns whether a `bool` is a bit of a mask register.
    pub fn has_masks(self) -> bool {
        self.path == CodePath::Avx512
    }

    /// Returns whether there are 16 vector registers instead of 32.
    pub fn has_few_registers(self) -> bool {
        self.path == CodePath::Avx2
    }

    /// Returns the number of allocatable vector registers. In AVX2, a function that `has_gathers` reserves one.
    pub fn count_registers(self, has_gathers: bool) -> u32 {
        if self.has_few_registers() { 16 - u32::from(has_gathers) } else { 32 }
    }

    pub fn lanes(self) -> usize {
        self.bytes() / self.lane_bytes
    }

    /// Returns the bytes that a value of type `ty` takes in a register.
    pub fn size_of(self, ty: Type) -> usize {
        if ty == Type::F64 { 8 } else { self.lane_bytes.min(4) }
    }
}
