//! `halogrid infer`.

use std::io::Write;
use std::path::PathBuf;
use std::time::Instant;

use anyhow::{Context, Result};
use clap::Args;
use clap::builder::{OsStringValueParser, TypedValueParser};
use halogrid_core::{Flags, ModelChoice};
use serde_json::json;

use crate::devices::{Target, note_passed_over, registry};
use crate::files::{check_distinct, check_writable, named_path, read_tensor, write_tensors};
use crate::usage::usage_error;

#[derive(Args)]
pub struct Infer {
    /// The model; on openvino, also an OpenVINO IR .xml
    #[arg(value_name = "MODEL.onnx")]
    model: PathBuf,
    /// Read an input, whose type and shape must be the model's
    #[arg(long = "in", value_name = "NAME=PATH.npy", value_parser = OsStringValueParser::new().try_map(named_path))]
    inputs: Vec<(String, PathBuf)>,
    /// Write an output
    #[arg(long = "out", value_name = "NAME=PATH.npy", value_parser = OsStringValueParser::new().try_map(named_path))]
    outputs: Vec<(String, PathBuf)>,
    /// Set an option of the device's execution provider
    #[arg(long = "option", value_name = "KEY=VALUE", value_parser = parse_option)]
    options: Vec<(String, String)>,
    #[command(flatten)]
    target: Target,
    /// Let the device compute f32 in TensorFloat-32
    #[arg(long)]
    allow_tf32: bool,
    /// Let the device compute f32 in f16
    #[arg(long)]
    allow_f16: bool,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
}

fn parse_option(text: &str) -> Result<(String, String)> {
    let parts = text.split_once('=').filter(|(name, value)| !name.is_empty() && !value.is_empty());
    parts.map(|(name, value)| (name.into(), value.into())).context("write a name, `=` and its value")
}

impl Infer {
    /// Checks what does not depend on the model.
    fn check_outputs(&self) -> Result<()> {
        check_distinct(self.outputs.iter().map(|(_, path)| &**path), "is written twice")?;
        for (name, path) in &self.outputs {
            let shown = path.display();
            if !path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("npy")) {
                return Err(usage_error(format!("outputs are written as .npy, and {shown} does not end so")));
            }
            check_writable(path, 0).with_context(|| format!("cannot write `{name}` to {shown}"))?;
        }
        Ok(())
    }

    pub fn run(&self, out: &mut impl Write) -> Result<()> {
        self.check_outputs()?;
        let read = |(name, path): &(String, PathBuf)| {
            read_tensor(path).with_context(|| format!("cannot read `{name}` from {}", path.display()))
        };
        let tensors = self.inputs.iter().map(read).collect::<Result<Vec<_>>>()?;

        self.target.set_flags();
        Flags::set(|flags| (flags.allow_tf32, flags.allow_f16) = (self.allow_tf32, self.allow_f16));
        let options: Vec<_> =
            self.options.iter().map(|(key, value)| (key.as_str(), value.as_str())).collect();
        let (registry, started) = (registry()?, Instant::now());
        let ModelChoice { model, passed_over } =
            registry.choose_model(&self.target.device.selector, &self.model, &options)?;
        let load_seconds = started.elapsed().as_secs_f64();
        note_passed_over(&passed_over);
        self.outputs.iter().try_for_each(|(name, _)| model.output(name).map(drop))?;

        let started = Instant::now();
        let outputs = model.run(self.inputs.iter().map(|(name, _)| name.as_str()).zip(tensors))?;
        let run_seconds = started.elapsed().as_secs_f64();
        let requested = self.outputs.iter().map(|(name, path)| Ok((path.as_ref(), outputs.get(name)?)));
        write_tensors(&requested.collect::<Result<Vec<_>>>()?)?;

        let (device, provider) = (model.device(), model.execution_provider());
        if self.json {
            let outputs = outputs.iter().map(|(name, tensor)| {
                json!({"name": name, "type": tensor.element_type().name(), "shape": tensor.shape()})
            });
            let result = json!({"device": device.id(), "execution_provider": provider.name,
                "options": provider.options, "outputs": Vec::from_iter(outputs),
                "load_seconds": load_seconds, "run_seconds": run_seconds});
            return Ok(writeln!(out, "{result}")?);
        }
        writeln!(out, "{device:?}, {provider}: loaded in {load_seconds:.3} s, ran in {run_seconds:.3} s")?;
        Ok(outputs.iter().try_for_each(|(name, tensor)| writeln!(out, "{name}: {tensor:?}"))?)
    }
}
