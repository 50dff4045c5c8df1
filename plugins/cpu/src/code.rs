//! A kernel's code and its variants, each of which is compiled on first use.

use std::fmt;
use std::sync::OnceLock;

use halogrid_compiler::Kernel;
use halogrid_compiler::bit_slicing::PlaneCounts;
use halogrid_compiler::plan::Operation;
use halogrid_sdk::Result;

use crate::CodePath;
use crate::target::{CodeTarget, Variant};
use crate::vector_interpreter::VectorInterpreter;

/// One kernel, with what planning needs to know before it is compiled.
pub(crate) struct KernelCode {
    kernel: Kernel,
    target: CodeTarget,
    variant: Variant,
    /// The cells of one vector. A call never covers fewer columns.
    pub lanes: i64,
    pub uses_position: bool,
    executable: OnceLock<Result<Executable>>,
    /// The variant with non-temporal stores, whose output rows must start on cache lines.
    pub streaming: Option<Box<Self>>,
    /// The variant for transposed rows.
    pub transposed: Option<Box<Self>>,
    /// The variant for bit planes, and its plane counts.
    pub bit_sliced: Option<Box<Self>>,
    pub planes: Option<PlaneCounts>,
    /// For a kernel that gathers, the interpreted variant, which can address tables of any size.
    pub interpreted: Option<Box<Self>>,
}

/// Compares by identity.
impl PartialEq for KernelCode {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
    }
}

impl KernelCode {
    /// Describes `variant` of `kernel` for `target`, and compiles nothing.
    pub fn new(kernel: &Kernel, target: CodeTarget, variant: Variant) -> Self {
        let is_scalar = target.path == CodePath::Portable;
        let mut operations = kernel.instructions.iter().map(|it| it.operation);
        Self {
            kernel: kernel.clone(),
            target,
            variant,
            lanes: if is_scalar { 1 } else { (target.path.vector_bytes() / kernel.lane_bytes()) as i64 },
            uses_position: operations.any(|it| matches!(it, Operation::Position(_))),
            executable: OnceLock::new(),
            streaming: None,
            transposed: None,
            bit_sliced: None,
            planes: None,
            interpreted: None,
        }
    }

    /// Returns the executable code, which the first call compiles.
    pub fn compile(&self) -> Result<&Executable> {
        self.executable.get_or_init(|| self.generate()).as_ref().map_err(Clone::clone)
    }

    /// Returns the result of an earlier, successful [`Self::compile`].
    pub fn executable(&self) -> &Executable {
        self.compile().expect("a sweep compiles its kernels before it lays out a tile")
    }

    fn generate(&self) -> Result<Executable> {
        tracing::trace!(variant = ?self.variant, path = %self.target.path, "compiling a kernel");
        #[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
        if self.target.path != CodePath::Portable {
            let functions = crate::jit::compile(&self.kernel, self.target, self.variant)?;
            return Ok(Executable {
                row_count: functions[0].row_count,
                stride: functions.iter().map(|function| function.stride).max(),
                scratch_bytes: functions.iter().map(|function| function.scratch_bytes).fold(0, usize::max),
                body: Body::Machine(functions),
            });
        }
        let interpreter = VectorInterpreter::new(&self.kernel);
        let scratch_bytes = interpreter.scratch_bytes();
        Ok(Executable { row_count: 1, stride: None, scratch_bytes, body: Body::Interpreted(interpreter) })
    }

    /// Writes the listing of the kernel with `index`. `row_layout` completes its heading.
    pub fn describe(&self, f: &mut fmt::Formatter<'_>, index: usize, row_layout: &str) -> fmt::Result {
        match self.compile().map(|executable| &executable.body) {
            #[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
            Ok(Body::Machine(functions)) => functions.iter().try_for_each(|function| {
                let cells = format!("{}x{} cells{row_layout}", self.lanes, function.row_count);
                write!(f, "\ncode of kernel{index}, for {cells} at once\n{function}")
            }),
            Ok(Body::Interpreted(interpreter)) => {
                writeln!(f, "\ncode of kernel{index}{row_layout}: {interpreter}")
            }
            Err(error) => writeln!(f, "\ncode of kernel{index}{row_layout}: {error}"),
        }
    }
}

/// A compiled kernel.
pub(crate) struct Executable {
    /// The most rows that it computes at once.
    pub row_count: i64,
    /// The cells that it may store before it has loaded their inputs, if its outputs may overwrite its inputs.
    pub stride: Option<i64>,
    pub scratch_bytes: usize,
    body: Body,
}

enum Body {
    /// The function with the most rows comes first, and the last computes one row.
    #[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
    Machine(Vec<crate::jit::Function>),
    Interpreted(VectorInterpreter),
}

impl Executable {
    /// Computes `rows` with the arguments in `frame`.
    ///
    /// # Safety
    /// `frame` must describe rows that hold every cell that the kernel loads or stores, with guard bytes around
    /// them. `scratch` must be [`Self::scratch_bytes`] long and start on a cache line.
    #[inline]
    pub unsafe fn call(&self, frame: &[u64], mut rows: std::ops::Range<i64>, scratch: *mut u8) {
        // SAFETY: guaranteed by the caller.
        unsafe {
            match &self.body {
                #[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
                Body::Machine(functions) => functions.iter().for_each(|function| {
                    let end = rows.start + ((rows.end - rows.start) & -function.row_count);
                    if end > rows.start {
                        (function.entry)(frame.as_ptr(), rows.start, end, scratch);
                    }
                    rows.start = end;
                }),
                Body::Interpreted(interpreter) => interpreter.call(frame, rows, scratch),
            }
        }
    }
}

/// Discards the instructions that this thread has prefetched, so that it runs code that another thread wrote.
pub(crate) fn synchronize_instruction_stream() {
    #[cfg(target_arch = "aarch64")]
    // SAFETY: `isb` only flushes the pipeline.
    unsafe {
        std::arch::asm!("isb", options(nostack, preserves_flags));
    }
}
