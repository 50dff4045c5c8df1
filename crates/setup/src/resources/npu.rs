//! The configurations of Ethos-U that models are compiled for.

use std::str::FromStr;

use derive_more::Display;

use crate::{Error, Result};

/// A member of the Ethos-U family with a number of multipliers, named as in `ethos-u55-128`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Display)]
#[display("ethos-u{}-{macs}", *family as u32)]
pub struct Npu {
    family: Family,
    macs: u32,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Family {
    U55 = 55,
    U65 = 65,
    U85 = 85,
}

impl Npu {
    /// `ethos-u55-128` and `ethos-u65-256`.
    pub const DEFAULTS: [Self; 2] =
        [Self { family: Family::U55, macs: 128 }, Self { family: Family::U65, macs: 256 }];

    /// Returns every configuration.
    pub fn all() -> impl Iterator<Item = Self> {
        let families: [(_, &[u32]); 3] = [
            (Family::U55, &[32, 64, 128, 256]),
            (Family::U65, &[256, 512]),
            (Family::U85, &[128, 256, 512, 1024, 2048]),
        ];
        families.into_iter().flat_map(|(family, sizes)| sizes.iter().map(move |&macs| Self { family, macs }))
    }

    /// Returns what ends the name of a model that is compiled for it, such as `H128`.
    pub fn id(self) -> String {
        let letter = match self.family {
            Family::U55 => 'H',
            Family::U65 => 'Y',
            Family::U85 => 'Z',
        };
        format!("{letter}{}", self.macs)
    }

    /// Returns Vela's options, for an arena of `arena` bytes, or of the default size for zero.
    pub(super) fn vela_options(self, arena: u64) -> Vec<String> {
        let system = match (self.family, self.macs) {
            (Family::U55, _) => "Ethos_U55_High_End_Embedded",
            (Family::U65, _) => "Ethos_U65_High_End",
            (Family::U85, ..=256) => "Ethos_U85_SYS_DRAM_Low",
            (Family::U85, ..=1024) => "Ethos_U85_SYS_DRAM_Mid",
            (Family::U85, _) => "Ethos_U85_SYS_DRAM_High",
        };
        let (memory, default_arena) = match self.family {
            Family::U55 => ("Shared_Sram", 2 << 20),
            Family::U65 | Family::U85 => ("Dedicated_Sram", 384 << 10),
        };
        vec![
            format!("--accelerator-config={self}"),
            "--optimise=Performance".into(),
            "--config=Arm/vela.ini".into(),
            format!("--system-config={system}"),
            format!("--memory-mode={memory}"),
            format!("--arena-cache-size={}", if arena == 0 { default_arena } else { arena }),
        ]
    }
}

impl FromStr for Npu {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        Self::all().find(|npu| npu.to_string().eq_ignore_ascii_case(text)).ok_or_else(|| {
            let names = Vec::from_iter(Self::all().map(|npu| npu.to_string())).join(", ");
            Error::Argument(format!("there is no configuration {text:?}; there are {names}"))
        })
    }
}
