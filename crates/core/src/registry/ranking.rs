//! The order of devices, and which of them are one physical device.

use std::cmp::Reverse;

use crate::DeviceInfo;

/// A device in a [`Survey`](super::Survey).
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Listed {
    /// The name of its provider.
    pub provider: String,
    /// The priority of its provider, which breaks ties in rank.
    pub priority: i32,
    /// Its index in that provider's own order.
    pub index: usize,
    /// Its name, kind and features.
    pub info: DeviceInfo,
    /// The id under which a better provider offers the same physical device.
    pub same_as: Option<String>,
}

impl Listed {
    pub(super) fn of(provider: &str, priority: i32, infos: Vec<DeviceInfo>) -> impl Iterator<Item = Self> {
        let listed =
            move |(index, info)| Self { provider: provider.into(), priority, index, info, same_as: None };
        infos.into_iter().enumerate().map(listed)
    }

    /// Returns `PROVIDER:N`, which selects this device.
    pub fn id(&self) -> String {
        format!("{}:{}", self.provider, self.index)
    }

    /// Returns the id of its physical device, which is the same through every provider.
    pub(super) fn physical_id(&self) -> String {
        self.same_as.clone().unwrap_or_else(|| self.id())
    }
}

/// Sorts devices best first, and marks the duplicates of a physical device. A driver never reports one device
/// twice, so devices of one provider stay apart whatever identity they report.
pub(super) fn rank(mut devices: Vec<Listed>) -> Vec<Listed> {
    devices.sort_by_key(|device| Reverse((device.info.kind.score(), device.priority)));
    for index in 0..devices.len() {
        let (earlier, device) = (&devices[..index], &devices[index]);
        let siblings = earlier.iter().filter(|other| other.provider == device.provider);
        let matched_ids = Vec::from_iter(siblings.map(Listed::physical_id));
        let matches = earlier.iter().filter(|other| other.info.is_same_gpu(&device.info));
        devices[index].same_as = matches.map(Listed::physical_id).find(|id| !matched_ids.contains(id));
    }
    devices
}
