//! `halogrid verify`, on every device that one plugin offers.

use std::ffi::OsString;
use std::path::Path;
use std::time::Instant;

use anyhow::{Context, Result};
use serde_json::Value;
use xshell::{Cmd, Shell};

use super::table::{Ground, Row};

/// OpenVINO's lists of devices. Each member gets the whole suite by itself, so these get only a part.
const LISTS: [&str; 2] = ["AUTO:", "HETERO:"];

/// One way of running the suite on a plugin.
#[derive(Clone)]
pub struct Verify<'a> {
    halogrid: &'a Path,
    plugin: &'a str,
    environment: Vec<(&'a str, OsString)>,
    /// What the devices really are, where their kind does not show it.
    pub ground: Option<Ground>,
    /// Further arguments of `halogrid verify`.
    pub options: Vec<&'a str>,
}

fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().into()
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

impl<'a> Verify<'a> {
    /// On the drivers that are installed.
    pub fn new(halogrid: &'a Path, plugin: &'a str) -> Self {
        Self { halogrid, plugin, environment: Vec::new(), ground: None, options: Vec::new() }
    }

    pub fn env(mut self, name: &'a str, value: impl Into<OsString>) -> Self {
        self.environment.push((name, value.into()));
        self
    }

    fn halogrid<'s>(&self, sh: &'s Shell) -> Cmd<'s> {
        sh.cmd(self.halogrid).env_remove("HALOGRID_PLUGIN_PATH").envs(self.environment.iter().cloned())
    }

    /// A row for each device, or one that says why there is none.
    pub fn run(&self, sh: &Shell) -> Result<Vec<Row>> {
        let survey: Value = serde_json::from_str(&self.halogrid(sh).args(["devices", "--json"]).read()?)?;
        let devices = items(&survey["devices"]).filter(|device| device["provider"] == self.plugin);
        let rows = devices.map(|device| self.run_on(sh, device)).collect::<Result<Vec<_>>>()?;
        if !rows.is_empty() {
            return Ok(rows);
        }
        let file = format!("halogrid_{}.", self.plugin);
        let absent = items(&survey["unavailable"]).find(|it| text(&it["plugin"]).contains(&file));
        let reason = text(&absent.with_context(|| format!("{file}* was not found"))?["reason"]);
        Ok(vec![Row { skipped: vec![reason], ..Row::new(self.plugin, "", Ground::Nothing) }])
    }

    fn run_on(&self, sh: &Shell, device: &Value) -> Result<Row> {
        let stands_in = device["kind"] == "cpu" && !["cpu", "openvino"].contains(&self.plugin);
        let ground = self.ground.unwrap_or(if stands_in { Ground::StandIn } else { Ground::Hardware });
        let (mut row, started) = (Row::new(self.plugin, &text(&device["name"]), ground), Instant::now());
        let command = self.halogrid(sh).args(["verify", "--json", "--device", &text(&device["id"])]);
        let is_list = LISTS.iter().any(|list| text(&device["name"]).contains(list));
        let command = if is_list { command.args(["--only", "calls/"]) } else { command.args(&self.options) };
        eprintln!("$ {command}");
        let output = command.ignore_status().output()?;
        row.time = started.elapsed();
        let summary: Value = serde_json::from_slice(&output.stdout).unwrap_or_default();
        for check in items(&summary["checks"]) {
            match check["result"].as_str() {
                Some("passed") => row.passed += 1,
                Some("skipped") => row.skipped.push(text(&check["reason"])),
                _ => row.failures.push(format!("{}: {}", text(&check["name"]), text(&check["reason"]))),
            }
        }
        if !output.status.success() && row.failures.is_empty() {
            row.failures.push(format!("{}: {}", output.status, String::from_utf8_lossy(&output.stderr)));
        }
        Ok(row)
    }
}
