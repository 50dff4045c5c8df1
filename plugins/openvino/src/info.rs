//! OpenVINO's devices, and the lists that are made of them.

use halogrid_sdk::{DeviceInfo, DeviceKind, Features, Result};

use crate::api::Core;

/// Returns each device with OpenVINO's name for it, and then the lists.
pub fn list_devices(core: &Core) -> Result<Vec<(String, DeviceInfo)>> {
    let describe = |name: String| {
        let info = describe(&name, |key| core.get_property(&name, key));
        (name, info)
    };
    let mut devices: Vec<_> = core.list_devices()?.into_iter().map(describe).collect();
    devices.extend(describe_lists(&devices));
    Ok(devices)
}

fn describe(name: &str, property: impl Fn(&str) -> Option<String>) -> DeviceInfo {
    let kind = match name.split('.').next() {
        Some("CPU") => DeviceKind::Cpu,
        Some("NPU") => DeviceKind::Npu,
        Some("GPU") if property("DEVICE_TYPE").is_some_and(|it| it.contains("discrete")) => {
            DeviceKind::Discrete
        }
        Some("GPU") => DeviceKind::Integrated,
        _ => DeviceKind::Other,
    };
    let full_name = property("FULL_DEVICE_NAME").unwrap_or_default();
    let mut info = DeviceInfo::new(format!("{} (OpenVINO {name})", full_name.trim()), kind, Features::F16);
    if kind != DeviceKind::Cpu {
        info.uuid = property("DEVICE_UUID")
            .and_then(|hex| u128::from_str_radix(&hex, 16).ok())
            .map(u128::to_be_bytes);
    }
    info
}

/// Returns `AUTO` and `HETERO` over all that computes in `f32`, best first. A list ranks as its last member, to which
/// it may give all the work.
fn describe_lists(devices: &[(String, DeviceInfo)]) -> Vec<(String, DeviceInfo)> {
    let mut members: Vec<_> = devices.iter().filter(|(_, info)| info.kind != DeviceKind::Npu).collect();
    members.sort_by_key(|(_, info)| std::cmp::Reverse(info.kind.score()));
    let Some((_, last)) = members.last() else { return Vec::new() };
    let names = members.iter().map(|(name, _)| name.as_str()).collect::<Vec<_>>().join(",");
    let list = |mode| {
        let name = format!("{mode}:{names}");
        let info = DeviceInfo::new(format!("OpenVINO {name}"), last.kind, last.features);
        (name, info)
    };
    ["AUTO", "HETERO"].map(list).into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lists_leave_out_the_npu_and_rank_as_their_last_member() {
        let device = |name: &str| {
            let property = |key: &str| match key {
                "DEVICE_TYPE" => Some(if name == "GPU.1" { "discrete" } else { "integrated" }.into()),
                "DEVICE_UUID" => Some("0102030405060708090a0b0c0d0e0f10".into()),
                _ => None,
            };
            (name.to_owned(), describe(name, property))
        };
        let devices = ["CPU", "GPU.0", "GPU.1", "NPU"].map(device);
        let kinds = devices.each_ref().map(|(_, info)| info.kind.name());
        assert_eq!(kinds, ["cpu", "integrated", "discrete", "npu"]);
        assert_eq!(devices[1].1.uuid, Some(std::array::from_fn(|index| index as u8 + 1)));
        let lists = describe_lists(&devices).into_iter();
        let lists = Vec::from_iter(lists.map(|(name, info)| format!("{name} {}", info.kind.name())));
        assert_eq!(lists, ["AUTO:GPU.1,GPU.0,CPU cpu", "HETERO:GPU.1,GPU.0,CPU cpu"]);
    }
}
