//! What can be chosen, in code or in the environment.

use std::env;
use std::num::NonZeroUsize;

use halogrid_sdk::{Error, Result};

/// The graphics API behind wgpu.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum GraphicsApi {
    /// For each GPU, the first of the others that offers it.
    #[default]
    Auto,
    /// Vulkan, on Linux, Android and Windows.
    Vulkan,
    /// Metal, on Apple's systems.
    Metal,
    /// Direct3D 12, on Windows.
    Dx12,
}

impl GraphicsApi {
    fn parse(name: &str) -> Option<Self> {
        let is_called = |api: &Self| format!("{api:?}").eq_ignore_ascii_case(name);
        [Self::Auto, Self::Vulkan, Self::Metal, Self::Dx12].into_iter().find(is_called)
    }
}

/// How the provider uses wgpu.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Settings {
    /// The API through which adapters are found.
    pub api: GraphicsApi,
    /// The maximum number of dispatches in one submission. More cost less each, and keep other users of the GPU
    /// waiting for longer.
    pub tasks_max: NonZeroUsize,
}

impl Default for Settings {
    fn default() -> Self {
        Self { api: GraphicsApi::Auto, tasks_max: const { NonZeroUsize::new(16).unwrap() } }
    }
}

/// Returns the value of a variable that is set and not empty.
fn read_variable<T>(name: &str, expected: &str, parse: impl Fn(&str) -> Option<T>) -> Result<Option<T>> {
    let Some(text) = env::var_os(name).filter(|text| !text.is_empty()) else { return Ok(None) };
    let invalid = || Error::Argument(format!("{name} is `{}`; set it to {expected}", text.display()));
    text.to_str().and_then(parse).map(Some).ok_or_else(invalid)
}

impl Settings {
    /// Returns the defaults, except where `HALOGRID_WGPU_API` or `HALOGRID_WGPU_MAX_TASKS` is set.
    pub fn from_environment() -> Result<Self> {
        let api = read_variable("HALOGRID_WGPU_API", "auto, vulkan, metal or dx12", GraphicsApi::parse)?;
        let tasks_max =
            read_variable("HALOGRID_WGPU_MAX_TASKS", "a positive integer", |text| text.parse().ok())?;
        Ok(Self { api: api.unwrap_or_default(), tasks_max: tasks_max.unwrap_or(Self::default().tasks_max) })
    }
}
