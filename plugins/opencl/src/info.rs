//! Finds the devices of every platform, and what each can do.

use std::ptr::null_mut;

use halogrid_sdk::gpu::{Dialect, Target};
use halogrid_sdk::vendor::{ALIGNMENT, deduplicate_devices};
use halogrid_sdk::{DeviceInfo, DeviceKind, Error, Features, Host, Result};
use ocl::core::{DeviceId, PlatformId};
use ocl::ffi::{self, cl_uint};

use crate::error::call;
use crate::query::{query, read_list, to_text, to_value};

/// Queries of extensions, each with the name of its extension.
const UUID: (&str, cl_uint) = ("cl_khr_device_uuid", 0x106A);
const PCI_BUS_INFO: (&str, cl_uint) = ("cl_khr_pci_bus_info", 0x410F);
const TOPOLOGY_AMD: (&str, cl_uint) = ("cl_amd_device_attribute_query", 0x4037);

const REMEDY: &str = "install the OpenCL driver of your device, or PoCL for the CPU \
                      (on Debian and Ubuntu, pocl-opencl-icd)";

/// A platform that needs a workaround.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Quirk {
    /// Its binaries cost more than they save.
    Pocl,
    /// Two builds at once corrupt its memory, although OpenCL allows them.
    Oclgrind,
}

impl Quirk {
    fn detect(platform_version: &str) -> Option<Self> {
        let is_named =
            |quirk: &Self| platform_version.to_lowercase().contains(&format!("{quirk:?}").to_lowercase());
        [Self::Pocl, Self::Oclgrind].into_iter().find(is_named)
    }
}

/// A device that can run our kernels.
pub struct DeviceProperties {
    pub platform: PlatformId,
    pub id: DeviceId,
    pub info: DeviceInfo,
    pub target: Target,
    /// The size of its largest buffer.
    pub buffer_bytes: usize,
    /// Whether it can round `f32` division and square roots correctly.
    pub rounds_correctly: bool,
    pub quirk: Option<Quirk>,
}

/// Returns every usable device, with each GPU once.
pub fn list_devices(
    #[cfg_attr(not(late_binding), expect(unused))] host: &Host,
) -> Result<Vec<DeviceProperties>> {
    #[cfg(late_binding)]
    crate::driver::load(host)?;
    // SAFETY: `read_list` provides a buffer of `capacity`.
    let list_platforms = |capacity, to, count| unsafe { call!(clGetPlatformIDs(capacity, to, count)) };
    let platforms = read_list(null_mut(), list_platforms)
        .map_err(|cause| Error::NoDevice(format!("OpenCL's loader finds no platform ({cause}); {REMEDY}")))?;
    let of_platform = |&platform| {
        // A platform with no devices answers with an error.
        let ids = list_device_ids(platform).unwrap_or_default().into_iter();
        // SAFETY: OpenCL gave both handles, and they live as long as the process.
        ids.filter_map(|id| unsafe { describe(PlatformId::from_raw(platform), DeviceId::from_raw(id)) })
            .collect()
    };
    let properties = deduplicate_devices(platforms.iter().map(of_platform), |one, other| {
        one.info.is_same_gpu(&other.info)
    });
    if properties.is_empty() {
        let causes = Vec::from_iter(platforms.into_iter().map(explain_unusable_platform));
        return Err(Error::NoDevice(causes.join(". ")));
    }
    Ok(properties)
}

/// Lists the devices of `platform`, which must come from the loader.
fn list_device_ids(platform: ffi::cl_platform_id) -> Result<Vec<ffi::cl_device_id>> {
    // SAFETY: `read_list` provides a buffer of `capacity`, and the loader gave the platform.
    read_list(null_mut(), |capacity, to, count| unsafe {
        call!(clGetDeviceIDs(platform, ffi::CL_DEVICE_TYPE_ALL, capacity, to, count))
    })
}

fn query_platform_text(platform: ffi::cl_platform_id, parameter: cl_uint) -> Result<String> {
    // SAFETY: `platform` comes from the loader.
    unsafe { query!(clGetPlatformInfo(platform, parameter)) }.map(to_text)
}

/// Returns why an installed platform has no usable device, and what to do.
fn explain_unusable_platform(platform: ffi::cl_platform_id) -> String {
    let [name, version] = [ffi::CL_PLATFORM_NAME, ffi::CL_PLATFORM_VERSION]
        .map(|parameter| query_platform_text(platform, parameter).unwrap_or_default());
    let problem = match (list_device_ids(platform), Quirk::detect(&version)) {
        (Ok(_), _) => "none of its devices is available and compiles OpenCL C 1.2; update the driver".into(),
        (Err(cause), Some(Quirk::Pocl)) => format!(
            "it lists no device ({cause}), which happens when it cannot create its cache directory, by default in \
             the home directory; set POCL_CACHE_DIR to a writable directory, and check POCL_DEVICES if that is set"
        ),
        (Err(cause), _) => format!(
            "it lists no device ({cause}); check that the machine has one of its devices, and that this user may access it"
        ),
    };
    format!("the platform `{name}` is installed, but {problem}")
}

/// Returns the version in a text such as `OpenCL 3.0 CUDA`.
fn parse_version(text: &str) -> Option<(u32, u32)> {
    let (major, minor) = text.split(' ').find_map(|word| word.split_once('.'))?;
    Some((major.parse().ok()?, minor.parse().ok()?))
}

/// Returns the tiers that a device keeps, from the capabilities of its `f32` arithmetic.
fn get_tiers(single: ffi::cl_device_fp_config) -> Features {
    let ieee = ffi::CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT | ffi::CL_FP_ROUND_TO_NEAREST | ffi::CL_FP_INF_NAN;
    let exact = ieee | ffi::CL_FP_DENORM | ffi::CL_FP_FMA;
    let kept = |(tier, needs)| (single & needs == needs).then_some(tier);
    [(Features::IEEE, ieee), (Features::BIT_EXACT, exact)].into_iter().filter_map(kept).collect()
}

/// Formats the PCI address from the result of [`PCI_BUS_INFO`], or else of [`TOPOLOGY_AMD`], which has no domain.
fn format_pci_address(standard: Option<[u32; 4]>, amd: Option<[u8; 24]>) -> Option<String> {
    let amd = amd.map(|[.., bus, device, function]| [0, bus, device, function].map(u32::from));
    let [domain, bus, device, function] = standard.or(amd)?;
    Some(format!("{domain:04x}:{bus:02x}:{device:02x}.{function:x}"))
}

fn describe(platform: PlatformId, id: DeviceId) -> Option<DeviceProperties> {
    // SAFETY: `id` comes from the loader.
    let query = |name| unsafe { query!(clGetDeviceInfo(id.as_raw(), name)) }.ok();
    let driver = query_platform_text(platform.as_ptr(), ffi::CL_PLATFORM_VERSION).ok()?;
    let name = to_text(query(ffi::CL_DEVICE_NAME)?);
    let get_flag = |name| query(name).is_some_and(|bytes| to_value::<ffi::cl_bool>(bytes) != 0);
    let get_u64 = |name| query(name).map_or(0, to_value::<u64>);
    let size = |name| query(name).map(to_value::<usize>);
    let needs = [ffi::CL_DEVICE_AVAILABLE, ffi::CL_DEVICE_COMPILER_AVAILABLE, ffi::CL_DEVICE_ENDIAN_LITTLE];
    if parse_version(&to_text(query(ffi::CL_DEVICE_OPENCL_C_VERSION)?))? < (1, 2)
        || !needs.into_iter().all(get_flag)
    {
        tracing::info!("{name} is left out: it is busy, big-endian, or has no compiler for OpenCL C 1.2");
        return None;
    }

    let kind = match get_u64(ffi::CL_DEVICE_TYPE) {
        kind if kind & ffi::CL_DEVICE_TYPE_CPU != 0 => DeviceKind::Cpu,
        kind if kind & ffi::CL_DEVICE_TYPE_GPU == 0 => DeviceKind::Other,
        _ if get_flag(ffi::CL_DEVICE_HOST_UNIFIED_MEMORY) => DeviceKind::Integrated,
        _ => DeviceKind::Discrete,
    };
    let (single, f64) =
        (get_u64(ffi::CL_DEVICE_SINGLE_FP_CONFIG), get_u64(ffi::CL_DEVICE_DOUBLE_FP_CONFIG) != 0);
    let mut info = DeviceInfo::new(&name, kind, Features::F16 | Features::PARTS | get_tiers(single));
    info.features.set(Features::F64, f64);
    let extensions = to_text(query(ffi::CL_DEVICE_EXTENSIONS)?);
    let extended =
        |(extension, name)| extensions.split(' ').any(|it| it == extension).then(|| query(name))?;
    info.uuid = extended(UUID).map(to_value).filter(|uuid| *uuid != [0; 16]);
    info.pci_address =
        format_pci_address(extended(PCI_BUS_INFO).map(to_value), extended(TOPOLOGY_AMD).map(to_value));
    info.memory_bytes = Some(get_u64(ffi::CL_DEVICE_GLOBAL_MEM_SIZE));
    info.alignment = ALIGNMENT;

    // Half of the argument space goes to pointers. Some drivers claim more than kernels can take.
    let argument_bytes = size(ffi::CL_DEVICE_MAX_PARAMETER_SIZE)?.min(4096);
    let target = Target {
        dialect: Dialect::OpenCl,
        identity: format!("{name}; {driver}; {}", to_text(query(ffi::CL_DRIVER_VERSION)?)),
        f64,
        subgroup: None,
        threads: size(ffi::CL_DEVICE_MAX_WORK_GROUP_SIZE)?.min(size(ffi::CL_DEVICE_MAX_WORK_ITEM_SIZES)?)
            as u32,
        // A driver may keep a little for itself.
        shared_bytes: get_u64(ffi::CL_DEVICE_LOCAL_MEM_SIZE).saturating_sub(128) as usize,
        buffers: argument_bytes / 2 / size_of::<u64>(),
        value_bytes: argument_bytes / 2,
        units: to_value(query(ffi::CL_DEVICE_MAX_COMPUTE_UNITS)?),
    };
    let buffer_bytes = get_u64(ffi::CL_DEVICE_MAX_MEM_ALLOC_SIZE).try_into().unwrap_or(usize::MAX);
    let rounds_correctly = single & ffi::CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT != 0;
    let quirk = Quirk::detect(&driver);
    Some(DeviceProperties { platform, id, info, target, buffer_bytes, rounds_correctly, quirk })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_tier_follows_the_arithmetic() {
        let exact = Features::IEEE | Features::BIT_EXACT;
        let lacking = [0, ffi::CL_FP_DENORM, ffi::CL_FP_FMA, ffi::CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT];
        let tiers = lacking.map(|bit| get_tiers(!bit));
        assert_eq!(tiers, [exact, Features::IEEE, Features::IEEE, Features::empty()]);
    }

    #[test]
    fn addresses_are_written_as_the_other_providers_write_them() {
        let mut amd = [0; 24];
        amd[21..].copy_from_slice(&[0xc1, 2, 1]);
        assert_eq!(format_pci_address(Some([1, 0x65, 0, 0]), Some(amd)).unwrap(), "0001:65:00.0");
        assert_eq!(format_pci_address(None, Some(amd)).unwrap(), "0000:c1:02.1");
    }
}
