//! The CPU's capabilities, and the overrides that tests use.

use derive_more::Display;
use halogrid_sdk::{Error, Result, Size};

/// How kernels are run.
#[derive(Debug, Display, Clone, Copy, PartialEq, Eq)]
#[display("{}", self.name())]
#[non_exhaustive]
pub enum CodePath {
    /// Machine code with 512-bit vectors.
    Avx512,
    /// Machine code with 256-bit vectors.
    Avx2,
    /// Machine code with the 128-bit vectors of 64-bit Arm CPUs.
    Neon,
    /// A vector interpreter, which applies each operation to a batch of cells. It runs on every CPU.
    Portable,
}

impl CodePath {
    /// Every path, the fastest first.
    pub const ALL: [Self; 4] = [Self::Avx512, Self::Avx2, Self::Neon, Self::Portable];

    /// Returns its name in `HALOGRID_CPU_PATH`.
    pub fn name(self) -> &'static str {
        ["avx512", "avx2", "neon", "portable"][self as usize]
    }

    pub(crate) fn vector_bytes(self) -> usize {
        [64, 32, 16, 16][self as usize]
    }

    /// Returns whether this CPU supports it.
    pub fn is_available(self) -> bool {
        #[cfg(target_arch = "x86_64")]
        use std::arch::is_x86_feature_detected as has;
        match self {
            #[cfg(target_arch = "x86_64")]
            Self::Avx512 => has!("avx512f") && has!("avx512bw") && has!("avx512dq") && has!("avx512vl"),
            #[cfg(target_arch = "x86_64")]
            Self::Avx2 => has!("avx2") && has!("fma") && has!("f16c"),
            _ => self == Self::Portable || (self == Self::Neon && cfg!(target_arch = "aarch64")),
        }
    }
}

/// How the provider uses the CPU. With the `deterministic` flag, none of it changes a result.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct Settings {
    /// How kernels are run.
    pub path: CodePath,
    /// The most threads that compute at once.
    pub threads: usize,
    /// The data caches of the first three levels that one core can use, in bytes.
    pub caches: [usize; 3],
    /// Forces tiles of this size on every thread, so that a small grid takes the paths of a large one. The width is
    /// rounded up to 64. Where possible, a fusion group is bit-sliced unless it has a multiple of 4 passes, and
    /// otherwise transposed if it has an even number.
    pub forced_tile: Option<Size>,
}

impl Settings {
    /// Returns the fastest path and the CPU's own cache sizes, with `threads` threads.
    pub fn detect(threads: usize) -> Self {
        let path = CodePath::ALL.into_iter().find(|path| path.is_available()).unwrap_or(CodePath::Portable);
        let caches = query_cache_sizes().unwrap_or([32 << 10, 512 << 10, 16 << 20]);
        Self { path, threads, caches, forced_tile: None }
    }

    pub(crate) fn from_environment(threads: usize) -> Result<Self> {
        let settings = Self::detect(threads);
        let Some(name) = std::env::var_os("HALOGRID_CPU_PATH").filter(|name| !name.is_empty()) else {
            return Ok(settings);
        };
        let path = CodePath::ALL.into_iter().find(|path| name == path.name()).ok_or_else(|| {
            Error::Argument(format!(
                "HALOGRID_CPU_PATH is {name:?}; give avx512, avx2, neon or portable, or unset it"
            ))
        })?;
        Ok(Self { path, ..settings })
    }

    pub(crate) fn validate(self) -> Result<Self> {
        if self.path.is_available() {
            return Ok(Self { threads: self.threads.max(1), ..self });
        }
        Err(Error::Unsupported(format!("this CPU has no {}; unset HALOGRID_CPU_PATH", self.path)))
    }
}

#[cfg(target_arch = "x86_64")]
fn query_cache_sizes() -> Option<[usize; 3]> {
    let caches: Vec<_> = raw_cpuid::CpuId::new().get_cache_parameters()?.collect();
    let size = |level| {
        let mut data_caches = caches.iter().filter(|it| it.cache_type() != raw_cpuid::CacheType::Instruction);
        let it = data_caches.find(|it| it.level() == level)?;
        Some(it.associativity() * it.physical_line_partitions() * it.coherency_line_size() * it.sets())
    };
    Some([size(1)?, size(2)?, size(3).or(size(2))?])
}

#[cfg(not(target_arch = "x86_64"))]
fn query_cache_sizes() -> Option<[usize; 3]> {
    None
}

pub(crate) fn get_cpu_name() -> String {
    #[cfg(target_arch = "x86_64")]
    if let Some(brand) = raw_cpuid::CpuId::new().get_processor_brand_string() {
        return brand.as_str().trim().into();
    }
    format!("{} CPU", std::env::consts::ARCH)
}
