//! A device as the options of ONNX Runtime's OpenVINO provider, and those as OpenVINO's own properties.

use std::collections::BTreeMap;

use halogrid_sdk::{Error, ExecutionProvider, Flags, Result};

const DEVICE: &str = "device_type";
const PRECISION: &str = "precision";

/// Returns whether a device or a list is, or holds, one of a kind.
pub fn includes(target: &str, kind: &str) -> bool {
    target.split([':', ',']).any(|member| member.starts_with(kind))
}

/// Returns the options for `flags`. The precision is always given, since a GPU's default is `FP16`.
pub fn execution_provider(target: &str, flags: Flags) -> ExecutionProvider {
    let uses_f16 = flags.allow_f16 && !includes(target, "CPU") && !includes(target, "HETERO");
    let precision = if uses_f16 { "FP16" } else { "FP32" };
    ExecutionProvider::new("OpenVINOExecutionProvider").with(DEVICE, target).with(PRECISION, precision)
}

/// What OpenVINO is told when it compiles.
#[derive(Debug, Clone)]
pub struct Settings {
    pub target: String,
    pub properties: BTreeMap<String, String>,
}

impl Settings {
    /// Options other than the provider's two are taken as OpenVINO's properties, and replace ours.
    pub fn new(provider: &ExecutionProvider, threads: usize) -> Result<Self> {
        let mut options = provider.options.clone();
        let [target, precision] = [DEVICE, PRECISION].map(|key| options.remove(key).unwrap_or_default());
        let (mode, hint) = match &*precision {
            "FP16" => ("PERFORMANCE", "f16"),
            "FP32" if includes(&target, "NPU") => {
                return Err(Error::Unsupported(
                    "an NPU computes in f16; set the `allow_f16` flag to let it".into(),
                ));
            }
            // Left to itself, OpenVINO takes f16 on a GPU, and bf16 on a CPU that has it.
            "FP32" => ("ACCURACY", "f32"),
            other => return Err(Error::Argument(format!("`{PRECISION}` is `{other}`; give FP32 or FP16"))),
        };
        let defaults = [
            Some(("EXECUTION_MODE_HINT", mode.into())),
            Some(("INFERENCE_PRECISION_HINT", hint.into())),
            includes(&target, "CPU").then(|| ("INFERENCE_NUM_THREADS", threads.to_string())),
        ];
        let defaults = defaults.into_iter().flatten().map(|(key, value)| (key.into(), value));
        Ok(Self { target, properties: defaults.chain(options).collect() })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const ALLOW_F16: fn(&mut Flags) = |flags| flags.allow_f16 = true;

    #[test]
    fn f16_needs_the_flag_and_never_applies_to_the_cpu_or_a_hetero_list() {
        for (target, allowed) in [
            ("CPU", "FP32"),
            ("GPU.1", "FP16"),
            ("NPU", "FP16"),
            ("AUTO:GPU.1,GPU.0", "FP16"),
            ("AUTO:GPU,CPU", "FP32"),
            ("HETERO:GPU.1,GPU.0", "FP32"),
        ] {
            let under = |flags| execution_provider(target, flags).to_string();
            let expected =
                |precision| format!("OpenVINOExecutionProvider device_type={target} precision={precision}");
            assert_eq!(under(Flags::default()), expected("FP32"));
            let unrelated = Flags::default().with(|flags| (flags.allow_tf32, flags.benchmark) = (true, true));
            assert_eq!(under(unrelated), expected("FP32"));
            assert_eq!(under(Flags::default().with(ALLOW_F16)), expected(allowed));
        }
    }

    #[test]
    fn an_npu_is_rejected_until_f16_is_allowed() {
        let settings = |flags| Settings::new(&execution_provider("NPU", flags), 1);
        assert!(settings(Flags::default()).unwrap_err().to_string().contains("allow_f16"));
        let allowed = settings(Flags::default().with(ALLOW_F16)).unwrap();
        assert_eq!(allowed.properties["INFERENCE_PRECISION_HINT"], "f16");
    }
}
