//! `halogrid devices`, and choosing the device for every other command.

use std::io::Write;

use anyhow::Result;
use clap::Args;
use halogrid_core::{Choice, Device, Flags, Listed, Program, Registry, Selector, Size};
use serde_json::{Value, json};

/// The arguments that make this program look at a plugin on behalf of another `halogrid` process.
pub const PROBE: [&str; 2] = ["probe", "--"];

#[derive(Args)]
pub struct DeviceChoice {
    /// best, discrete:N, integrated:N, virtual:N, cpu, PROVIDER, PROVIDER:N or name:TEXT
    #[arg(long = "device", env = "HALOGRID_DEVICE", value_name = "SELECTOR")]
    #[arg(default_value = "best", value_parser = parse_selector)]
    pub selector: Selector,
}

#[derive(Args)]
pub struct Target {
    #[command(flatten)]
    pub device: DeviceChoice,
    /// Give the same bits on every device and thread count
    #[arg(long)]
    pub deterministic: bool,
    /// Tune by timing candidates instead of by rule
    #[arg(long)]
    pub benchmark: bool,
}

fn parse_selector(text: &str) -> halogrid_core::Result<Selector> {
    if text.is_empty() { Ok(Selector::Best) } else { text.parse() }
}

/// Returns the plugins in the default directories, and the built-in provider. This program is its own probe,
/// so a faulty driver cannot crash it however it was installed.
pub fn registry() -> Result<Registry> {
    let builder = Registry::builder().default_dirs().built_in(halogrid_cpu::provider());
    Ok(builder.probe_with(std::env::current_exe()?, &PROBE).build()?)
}

pub fn note_passed_over(passed_over: &[(String, String)]) {
    passed_over.iter().for_each(|(id, reason)| eprintln!("note: passed over {id}: {reason}"));
}

impl Target {
    pub fn set_flags(&self) {
        Flags::set(|flags| (flags.deterministic, flags.benchmark) = (self.deterministic, self.benchmark));
    }

    /// Sets the flags, and opens the best device that was asked for and can do the work.
    pub fn open(&self, program: &Program, size: Option<Size>) -> Result<Device> {
        self.set_flags();
        let Choice { device, passed_over } = registry()?.choose(&self.device.selector, program, size)?;
        note_passed_over(&passed_over);
        Ok(device)
    }
}

pub fn list(as_json: bool, out: &mut impl Write) -> Result<()> {
    let survey = registry()?.survey();
    if as_json {
        let device = |device @ Listed { provider, info, same_as, .. }: &Listed| {
            json!({"id": device.id(), "provider": provider, "name": info.name, "kind": info.kind.name(),
                   "features": info.features.names(), "score": info.kind.score(), "same_as": same_as})
        };
        let unavailable =
            survey.unavailable.iter().map(|it| json!({"plugin": it.plugin, "reason": it.reason}));
        let (devices, unavailable) =
            (Value::from_iter(survey.devices.iter().map(device)), Value::from_iter(unavailable));
        return Ok(writeln!(out, "{}", json!({"devices": devices, "unavailable": unavailable}))?);
    }
    let width = survey.devices.iter().map(|device| device.id().len()).fold(2, usize::max);
    writeln!(out, "{:width$}  {:10}  score  priority  name", "id", "kind")?;
    for device @ Listed { info, priority, same_as, .. } in &survey.devices {
        let duplicate_note = same_as.as_ref().map(|id| format!("; the same GPU as {id}")).unwrap_or_default();
        let (id, kind, score) = (device.id(), info.kind.name(), info.kind.score());
        let description = format!("{} [{}]{duplicate_note}", info.name, info.features.names().join(" "));
        writeln!(out, "{id:width$}  {kind:10}  {score:<5}  {priority:<8}  {description}")?;
    }
    if !survey.unavailable.is_empty() {
        writeln!(out, "\nunavailable")?;
    }
    Ok(survey.unavailable.iter().try_for_each(|it| writeln!(out, "  {}: {}", it.plugin, it.reason))?)
}
