//! The execution provider and options of each kind of device. Nothing here touches a driver or a runtime.
//!
//! Several of ONNX Runtime's defaults lower the precision or tune, so those options are always given.

use halogrid_sdk::{DeviceKind, ExecutionProvider, Flags};

/// The CPU.
pub const CPU: &str = "CPUExecutionProvider";
/// NVIDIA's GPUs.
pub const CUDA: &str = "CUDAExecutionProvider";
/// AMD's GPUs, up to ONNX Runtime 1.22.
pub const ROCM: &str = "ROCMExecutionProvider";
/// AMD's GPUs.
pub const MIGRAPHX: &str = "MIGraphXExecutionProvider";
/// Any GPU on Windows.
pub const DIRECTML: &str = "DmlExecutionProvider";
/// Any GPU, through WebGPU.
pub const WEBGPU: &str = "WebGpuExecutionProvider";

/// Returns whether `flags` allow tuning, whose choices can differ from one process to the next.
fn is_tuning_enabled(flags: Flags) -> bool {
    flags.benchmark && !flags.deterministic
}

/// Returns the provider for the CPU.
pub fn cpu() -> ExecutionProvider {
    ExecutionProvider::new(CPU)
}

/// Returns the provider for the CUDA device `ordinal`, configured for `flags`.
pub fn cuda(ordinal: usize, flags: Flags) -> ExecutionProvider {
    ExecutionProvider::new(CUDA)
        .with("device_id", ordinal)
        .with("cudnn_conv_algo_search", if is_tuning_enabled(flags) { "EXHAUSTIVE" } else { "HEURISTIC" })
        .with("use_tf32", u8::from(flags.allow_tf32))
}

/// Returns the provider for the HIP device `ordinal`. `has_rocm` is whether the runtime still has [`ROCM`].
pub fn rocm(ordinal: usize, flags: Flags, has_rocm: bool) -> ExecutionProvider {
    let tunes = u8::from(is_tuning_enabled(flags));
    let provider = if has_rocm {
        ExecutionProvider::new(ROCM).with("tunable_op_enable", tunes).with("tunable_op_tuning_enable", tunes)
    } else {
        ExecutionProvider::new(MIGRAPHX)
            .with("migraphx_exhaustive_tune", tunes)
            .with("migraphx_fp16_enable", u8::from(flags.allow_f16))
    };
    provider.with("device_id", ordinal)
}

/// Returns the provider for the index `adapter` in DXGI's order.
pub fn directml(adapter: usize) -> ExecutionProvider {
    ExecutionProvider::new(DIRECTML).with("device_id", adapter)
}

/// Returns the provider for an adapter of `kind`. The provider's `deviceId` numbers its own contexts and not the adapters, so
/// the kind is all that it can be told.
pub fn webgpu(kind: DeviceKind) -> ExecutionProvider {
    let preference = if kind == DeviceKind::Integrated { "low-power" } else { "high-performance" };
    ExecutionProvider::new(WEBGPU).with("powerPreference", preference)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Returns a provider's options under the default flags, and then under each flag that changes them.
    fn list_flag_effects(provider: impl Fn(Flags) -> ExecutionProvider) -> Vec<String> {
        let changes: [(_, fn(&mut Flags)); 7] = [
            ("disabled", |flags| flags.enabled = false),
            ("benchmark", |flags| flags.benchmark = true),
            ("limit", |flags| flags.benchmark_limit = 1),
            ("deterministic", |flags| flags.deterministic = true),
            ("both", |flags| (flags.benchmark, flags.deterministic) = (true, true)),
            ("tf32", |flags| flags.allow_tf32 = true),
            ("f16", |flags| flags.allow_f16 = true),
        ];
        let defaults = provider(Flags::default());
        let changed = changes.into_iter().flat_map(|(flag, change)| {
            let options = provider(Flags::default().with(change)).options.into_iter();
            let differing = options.filter(|(key, value)| defaults.options.get(key) != Some(value));
            differing.map(move |(key, value)| format!("{flag}: {key}={value}"))
        });
        [defaults.to_string()].into_iter().chain(changed).collect()
    }

    #[test]
    fn cuda_tunes_and_lowers_precision_only_when_asked() {
        assert_eq!(
            list_flag_effects(|flags| cuda(2, flags)),
            [
                "CUDAExecutionProvider cudnn_conv_algo_search=HEURISTIC device_id=2 use_tf32=0",
                "benchmark: cudnn_conv_algo_search=EXHAUSTIVE",
                "tf32: use_tf32=1"
            ]
        );
    }

    #[test]
    fn rocm_falls_back_to_migraphx() {
        assert_eq!(
            list_flag_effects(|flags| rocm(1, flags, true)),
            [
                "ROCMExecutionProvider device_id=1 tunable_op_enable=0 tunable_op_tuning_enable=0",
                "benchmark: tunable_op_enable=1",
                "benchmark: tunable_op_tuning_enable=1"
            ]
        );
        assert_eq!(
            list_flag_effects(|flags| rocm(1, flags, false)),
            [
                "MIGraphXExecutionProvider device_id=1 migraphx_exhaustive_tune=0 migraphx_fp16_enable=0",
                "benchmark: migraphx_exhaustive_tune=1",
                "f16: migraphx_fp16_enable=1"
            ]
        );
    }

    #[test]
    fn the_others_name_only_their_device() {
        let all = [cpu(), directml(3), webgpu(DeviceKind::Discrete), webgpu(DeviceKind::Integrated)];
        assert_eq!(
            all.map(|provider| provider.to_string()),
            [
                "CPUExecutionProvider",
                "DmlExecutionProvider device_id=3",
                "WebGpuExecutionProvider powerPreference=high-performance",
                "WebGpuExecutionProvider powerPreference=low-power"
            ]
        );
    }
}
