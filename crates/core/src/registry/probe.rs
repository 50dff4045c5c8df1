//! Queries a plugin in a child process, so that a driver that crashes or hangs takes only
//! that process down.
//!
//! The child is called with `identify`, `list` or `libraries`, and the plugin. Drivers print what they
//! like, so its response is the one line of its output that starts with a marker, followed by JSON.

use std::ffi::OsString;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, Stdio};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::probe_cache::ProbeCache;
use crate::provider::Provider;
use crate::{DeviceInfo, Library, Result};

const MARKER: &str = "halogrid-probe-1 ";
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(10);
/// The time is counted in this many waits, so that being suspended, as by Ctrl-Z, uses up only one.
const WAIT_COUNT: u32 = 20;

/// Runs the probe program. `arguments` are those that follow the program's own.
pub fn main(arguments: &[OsString]) -> ExitCode {
    fn respond<T: Serialize>(result: Result<T>) -> ExitCode {
        let json = serde_json::to_string(&result.map_err(|error| error.to_string()));
        println!("\n{MARKER}{}", json.expect("responses hold only text and integers"));
        ExitCode::SUCCESS
    }
    let load = |path: &OsString| Provider::load(path.as_ref());
    match arguments {
        [query, path] if query == "identify" => respond(load(path).map(|it| Identity::of(&it))),
        [query, path] if query == "list" => respond(load(path).and_then(|it| it.list())),
        [query, path] if query == "libraries" => respond(load(path).and_then(|it| it.describe_libraries())),
        _ => {
            eprintln!("Halogrid runs this program to look at plugins. Usage: identify|list|libraries PLUGIN");
            ExitCode::from(2)
        }
    }
}

/// A provider's devices, or why it has none.
pub(super) type Listing = Result<Vec<DeviceInfo>, String>;

/// What can be read from a provider without touching its driver.
#[derive(Serialize, Deserialize)]
pub(super) struct Identity {
    pub name: String,
    pub priority: i32,
}

impl Identity {
    pub fn of(provider: &Provider) -> Self {
        Self { name: provider.name.clone(), priority: provider.priority }
    }
}

#[derive(Debug, Clone)]
pub(super) struct Probe {
    program: PathBuf,
    arguments: Vec<String>,
    pub timeout: Duration,
}

impl Probe {
    pub fn new(program: PathBuf, arguments: &[&str]) -> Self {
        let arguments = arguments.iter().map(|&argument| argument.into()).collect();
        Self { program, arguments, timeout: DEFAULT_TIMEOUT }
    }

    pub fn identify(&self, plugin: &Path) -> Result<Identity, String> {
        let cache = ProbeCache::new("identify", plugin);
        if let Some(known) = cache.get() {
            return Ok(known);
        }
        self.run_query("identify", plugin, "being loaded; replace or remove it")?
            .inspect(|found| cache.put(Some(found)))
    }

    /// Lists the devices of `plugin` without the cache. A crash or a hang may be transient, so it is not cached.
    pub fn list(&self, plugin: &Path) -> Listing {
        let cache = ProbeCache::new("list", plugin);
        let response =
            self.run_query("list", plugin, "listing its devices; reinstall its driver, or remove the plugin");
        cache.put(response.as_ref().ok());
        response?
    }

    pub fn libraries(&self, plugin: &Path) -> Result<Vec<Library>, String> {
        self.run_query("libraries", plugin, "loading them; reinstall them")?
    }

    /// Returns a recent result of [`Probe::list`], in any process.
    pub fn list_cached(plugin: &Path) -> Option<Listing> {
        ProbeCache::new("list", plugin).get()
    }

    /// Returns the plugin's own response, or why it gave none.
    fn run_query<T: DeserializeOwned>(
        &self,
        query: &str,
        plugin: &Path,
        activity: &str,
    ) -> Result<Result<T, String>, String> {
        let probe_error = |error: &dyn std::fmt::Display| {
            format!("the probe {} failed ({error}); reinstall it", self.program.display())
        };
        let mut command = Command::new(&self.program);
        command.args(&self.arguments).arg(query).arg(plugin);
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::null());
        let mut child = command.spawn().map_err(|error| probe_error(&error))?;
        let output = BufReader::new(child.stdout.take().expect("it was piped"));
        let (sender, receiver) = mpsc::channel();
        let reader = std::thread::Builder::new().spawn(move || {
            let mut lines = output.split(b'\n').map_while(std::io::Result::ok);
            lines
                .find_map(|line| line.strip_prefix(MARKER.as_bytes()).map(<[u8]>::to_vec))
                .map(|response| sender.send(response))
        });
        let timed_out = Err(RecvTimeoutError::Timeout);
        let mut waits = (0..WAIT_COUNT).map(|_| receiver.recv_timeout(self.timeout / WAIT_COUNT));
        let response = waits.find(|response| *response != timed_out).unwrap_or(timed_out);
        // A driver may hang on its way out too, so the child is ended whether or not it answered.
        let _ = child.kill();
        let status = child.wait().map_err(|error| probe_error(&error))?;
        reader.map_err(|error| probe_error(&error))?;
        match response {
            Ok(json) => serde_json::from_slice(&json).map_err(|error| probe_error(&error)),
            Err(RecvTimeoutError::Timeout) => Err(format!("it hung for {:?} while {activity}", self.timeout)),
            Err(RecvTimeoutError::Disconnected) => Err(format!("it crashed ({status}) while {activity}")),
        }
    }
}
