//! Defines the parameters that override `heuristics` and `cpu_heuristics`. They affect only performance.

use std::fmt;
use std::str::FromStr;

use super::driver::Gpu;
use crate::{Error, Result};

/// Holds tunings that are separated by `;`. The first is used, or with `benchmark` they are the candidates.
const TUNING_VARIABLE: &str = "HALOGRID_GPU_TUNING";

/// A tunable parameter, and its index in [`PARAMETERS`].
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Parameter {
    /// The maximum number of passes in a fusion group.
    Passes,
    /// 1 to use strips wherever there is an interior, 0 to disable them.
    Strips,
    Columns,
    Unroll,
    Prefetch,
    /// The rows of a strip.
    Height,
    /// The threads of a strip, which then use shared memory even where they could shuffle.
    Lanes,
    TileWidth,
    TileHeight,
    TileThreads,
    /// 1 for the heuristics of CPU drivers, 0 for those of GPUs.
    Cpu,
}

/// Each parameter's name, minimum and maximum, and whether it must be a power of two.
const PARAMETERS: [(&str, u32, u32, bool); 11] = [
    ("passes", 1, 64, false),
    ("strips", 0, 1, false),
    ("columns", 1, 16, true),
    ("unroll", 1, 16, false),
    ("prefetch", 0, 16, false),
    ("height", 1, 4096, false),
    ("lanes", 8, 256, true),
    ("tile_width", 16, 1024, true),
    ("tile_height", 1, 256, false),
    ("tile_threads", 1, 1024, false),
    ("processor", 0, 1, false),
];

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
pub(super) struct Tuning([Option<u32>; PARAMETERS.len()]);

impl Tuning {
    pub fn get(self, parameter: Parameter) -> Option<u32> {
        self.0[parameter as usize]
    }

    /// Sets `parameter` to `value`, clamped to its range.
    pub fn with(mut self, parameter: Parameter, value: u32) -> Self {
        let (_, min, max, _) = PARAMETERS[parameter as usize];
        self.0[parameter as usize] = Some(value.clamp(min, max));
        self
    }

    /// Sets [`Parameter::Cpu`] from `device`, unless it is already set.
    pub fn resolve(self, device: &impl Gpu) -> Self {
        self.with(Parameter::Cpu, self.get(Parameter::Cpu).unwrap_or(device.is_processor().into()))
    }

    /// Parses the tunings in [`TUNING_VARIABLE`].
    pub fn from_environment() -> Result<Vec<Self>> {
        let text = std::env::var_os(TUNING_VARIABLE).unwrap_or_default();
        let to_error = |cause: String| Error::Argument(format!("{TUNING_VARIABLE}: {cause}"));
        text.to_string_lossy()
            .split(';')
            .filter(|tuning| !tuning.trim().is_empty())
            .map(|tuning| tuning.parse().map_err(to_error))
            .collect()
    }
}

impl FromStr for Tuning {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (mut tuning, names) = (Self::default(), PARAMETERS.map(|(name, ..)| name));
        for setting in text.split(',').map(str::trim).filter(|setting| !["", "rules"].contains(setting)) {
            let (name, value) = setting.split_once('=').unwrap_or((setting, ""));
            let Some(index) = names.iter().position(|&other| other == name) else {
                return Err(format!("there is no `{name}`; set {}", names.join(", ")));
            };
            let (_, min, max, is_power_of_two) = PARAMETERS[index];
            let is_valid =
                |value: &u32| (min..=max).contains(value) && (!is_power_of_two || value.is_power_of_two());
            let kind = if is_power_of_two { "a power of two" } else { "a number" };
            let format_error = || format!("`{name}` is `{value}`; give {kind} from {min} to {max}");
            tuning.0[index] = Some(value.parse().ok().filter(is_valid).ok_or_else(format_error)?);
        }
        Ok(tuning)
    }
}

impl fmt::Display for Tuning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let settings = PARAMETERS
            .iter()
            .zip(self.0)
            .filter_map(|((name, ..), value)| Some(format!("{name}={}", value?)));
        let text = settings.collect::<Vec<_>>().join(",");
        f.write_str(if text.is_empty() { "rules" } else { &text })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_round_trips_and_errors_list_valid_values() {
        let custom = Tuning::default().with(Parameter::Passes, 6).with(Parameter::TileThreads, 64);
        for tuning in [Tuning::default(), custom] {
            assert_eq!(tuning.to_string().parse(), Ok(tuning));
        }
        assert!("depth=3".parse::<Tuning>().unwrap_err().contains("passes, strips"));
        assert!("columns=3".parse::<Tuning>().unwrap_err().contains("a power of two from 1 to 16"));
    }
}
