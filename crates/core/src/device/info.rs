//! What a provider says about a device.

use serde::{Deserialize, Serialize};

use crate::abi;
use crate::named_enum::named_enum;

named_enum! {
    /// What sort of hardware a device is. The discriminants are the ABI's `HG_KIND_*` codes.
    #[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
    pub enum DeviceKind {
        /// A GPU with memory of its own.
        Discrete = "discrete",
        /// None of the other kinds.
        Other = "other",
        /// A GPU that shares the CPU's memory.
        Integrated = "integrated",
        /// A neural processing unit.
        Npu = "npu",
        /// A GPU of a virtual machine.
        Virtual = "virtual",
        /// The CPU, also behind a software rasteriser.
        Cpu = "cpu",
    }
}

impl DeviceKind {
    /// Returns its rank. The device with the highest is the best.
    pub fn score(self) -> u8 {
        [5, 4, 3, 3, 2, 1][self as usize]
    }
}

bitflags::bitflags! {
    /// What a device can do beyond the basics.
    #[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
    pub struct Features: u64 {
        /// Cells can be stored and computed in `f64`.
        const F64 = abi::FEATURE_F64;
        /// Cells can be stored in `f16`.
        const F16 = abi::FEATURE_F16;
        /// Kernels can exchange values within a subgroup.
        const SUBGROUPS = abi::FEATURE_SUBGROUPS;
        /// Arithmetic keeps [`Tier::Ieee`].
        const IEEE = abi::FEATURE_IEEE;
        /// With the `deterministic` flag, arithmetic keeps [`Tier::BitExact`].
        const BIT_EXACT = abi::FEATURE_BIT_EXACT;
        /// A run can be one part of a larger domain.
        const PARTS = abi::FEATURE_PARTS;
    }
}

/// The promise that a device keeps about floating-point arithmetic.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Tier {
    /// The graphics or inference API's own rules.
    Relaxed,
    /// IEEE 754 in the order written, except that a multiply may fuse with an add and subnormals may flush.
    Ieee,
    /// The same bits on every such device, for any thread count.
    BitExact,
}

impl Features {
    /// Returns the names that listings use.
    pub fn names(self) -> Vec<String> {
        let relaxed = (!self.contains(Self::IEEE)).then(|| "relaxed".into());
        self.iter_names().map(|(name, _)| name.to_lowercase()).chain(relaxed).collect()
    }

    /// Returns the tier that a program compiled with `flags` gets.
    pub fn tier(self, flags: crate::Flags) -> Tier {
        match (flags.deterministic && self.contains(Self::BIT_EXACT), self.contains(Self::IEEE)) {
            (true, _) => Tier::BitExact,
            (false, true) => Tier::Ieee,
            (false, false) => Tier::Relaxed,
        }
    }
}

/// A description of a device.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct DeviceInfo {
    /// The name that its vendor gives it.
    pub name: String,
    /// What sort of hardware it is.
    pub kind: DeviceKind,
    /// What it can do.
    pub features: Features,
    /// The GPU's UUID.
    pub uuid: Option<[u8; 16]>,
    /// The GPU's PCI address, as `0000:65:00.0`.
    pub pci_address: Option<String>,
    /// The size of its memory.
    pub memory_bytes: Option<u64>,
    /// The multiple of bytes at which rows are fastest to read.
    pub alignment: usize,
}

impl DeviceInfo {
    /// Creates a device of which nothing else is known.
    pub fn new(name: impl Into<String>, kind: DeviceKind, features: Features) -> Self {
        Self {
            name: name.into(),
            kind,
            features,
            uuid: None,
            pci_address: None,
            memory_bytes: None,
            alignment: 8,
        }
    }

    /// # Safety
    /// The texts of `info` must be readable.
    pub(crate) unsafe fn from_abi(info: &abi::DeviceInfo) -> Self {
        // SAFETY: guaranteed by the caller.
        let (name, pci_address) = unsafe { (info.name.to_string(), info.pci_address.to_string()) };
        Self {
            name,
            kind: DeviceKind::ALL.get(info.kind as usize).copied().unwrap_or(DeviceKind::Other),
            features: Features::from_bits_truncate(info.features),
            uuid: Some(info.uuid).filter(|uuid| *uuid != [0; 16]),
            pci_address: Some(pci_address.to_lowercase()).filter(|address| !address.is_empty()),
            memory_bytes: Some(info.memory_bytes).filter(|&bytes| bytes > 0),
            alignment: (info.alignment as usize).next_power_of_two().max(8),
        }
    }

    /// Returns the same description for the ABI. It borrows the texts of `self`.
    pub fn to_abi(&self) -> abi::DeviceInfo {
        abi::DeviceInfo {
            size: size_of::<abi::DeviceInfo>(),
            name: abi::Text::new(&self.name),
            kind: self.kind as u32,
            features: self.features.bits(),
            uuid: self.uuid.unwrap_or_default(),
            pci_address: abi::Text::new(self.pci_address.as_deref().unwrap_or("")),
            memory_bytes: self.memory_bytes.unwrap_or(0),
            alignment: self.alignment as u32,
        }
    }

    /// Returns whether both describe one GPU. Drivers do not always agree on the UUID, so either match will do.
    pub fn is_same_gpu(&self, other: &Self) -> bool {
        (self.uuid.is_some() && self.uuid == other.uuid)
            || (self.pci_address.is_some() && self.pci_address == other.pci_address)
    }
}
