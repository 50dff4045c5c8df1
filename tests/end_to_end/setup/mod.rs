//! `halogrid install` and `halogrid setup`.

mod cleaning;
mod downloads;
#[cfg(target_os = "linux")]
mod install;
mod manifests;
mod server;
mod stored_formats;
#[cfg(unix)]
mod vela;

use std::path::Path;
use std::process::{Command, Stdio};

use serde_json::{Value, json};
use server::Server;
use sha2::{Digest, Sha256};

use crate::support::{Scratch, root};

/// Holds what no shell would pass on as it is.
const DIR: &str = "my files; $(é) 'x";

fn sha256(bytes: &[u8]) -> String {
    hex::encode(Sha256::digest(bytes))
}

fn noise(seed: u64, length: usize) -> Vec<u8> {
    let mut bytes = vec![0; length];
    fastrand::Rng::with_seed(seed).fill(&mut bytes);
    bytes
}

/// Returns a file of the server, under its own name.
fn resource(name: &str) -> Value {
    json!({"name": name, "url": format!("{{url_prefix:0}}{name}")})
}

fn with(mut resource: Value, field: &str, value: &str) -> Value {
    resource[field] = value.into();
    resource
}

/// Gives a command what pip needs to reach its index, locks the versions of Vela's dependencies, and keeps the
/// test's own server off any proxy.
pub fn online(command: &mut Command) -> &mut Command {
    // pip splits PIP_CONSTRAINT at spaces, so the path is given as a URL.
    let lock_file = root().join("tests/peers/constraints-vela.txt");
    let lock_url = format!("file://{}", lock_file.display()).replace('%', "%25").replace(' ', "%20");
    let is_ours = |name: &std::ffi::OsStr| name.to_string_lossy().starts_with("HALOGRID_");
    command
        .envs(std::env::vars_os().filter(|(name, _)| !is_ours(name)))
        .env("PIP_CONSTRAINT", lock_url)
        .env("NO_PROXY", "127.0.0.1")
        .env("no_proxy", "127.0.0.1")
}

/// Writes a shell script. Another process does it, for the reason that [`Scratch::install`] gives.
fn script(path: &Path, body: &str) {
    let write = r#"printf '#!/bin/sh\n%s\n' "$1" > "$0" && chmod +x "$0""#;
    assert!(Command::new("sh").args(["-c", write]).arg(path).arg(body).status().unwrap().success());
}

/// A server, a manifest of its files, and the directory that they go to.
struct Site {
    scratch: Scratch,
    server: Server,
}

impl Scratch {
    /// The manual's `use_case_resources.json`, with a server for its one file.
    pub fn write_manifest(&self, model: Vec<u8>) {
        let site = Site::new();
        site.server.serve("speech.tflite", model, &[]);
        site.manifest(&[("kws", &[resource("speech.tflite")])]);
        self.write("use_case_resources.json", site.scratch.read("m.json"));
    }
}

impl Site {
    fn new() -> Self {
        Self { scratch: Scratch::new(), server: Server::start() }
    }

    fn manifest(&self, use_cases: &[(&str, &[Value])]) {
        let prefix = self.server.prefix();
        let use_case =
            |(name, files): &(_, _)| json!({"name": name, "url_prefix": [prefix], "resources": files});
        self.scratch.write("m.json", Value::from_iter(use_cases.iter().map(use_case)).to_string());
    }

    fn setup(&self, arguments: &str) -> Command {
        let mut command = self.scratch.halogrid(&format!("setup m.json {arguments}"));
        command.args(["--dir", DIR]);
        command
    }

    fn download(&self) -> Command {
        self.setup("--skip-vela")
    }

    fn start(&self) -> std::process::Child {
        self.download().stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
    }

    /// Returns the report and the errors of a run in which some file fails.
    fn partly(command: &mut Command) -> (String, String) {
        let output = command.output().unwrap();
        let [report, errors] = [output.stdout, output.stderr].map(|text| String::from_utf8(text).unwrap());
        assert_eq!(output.status.code(), Some(1), "{report}{errors}");
        (report, errors)
    }

    fn path(&self, name: &str) -> std::path::PathBuf {
        self.scratch.path(DIR).join(name)
    }

    fn read(&self, name: &str) -> Option<Vec<u8>> {
        std::fs::read(self.path(name)).ok()
    }

    fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        self.scratch.write(&format!("{DIR}/{name}"), contents);
    }

    fn metadata(&self) -> Value {
        serde_json::from_slice(&self.read("halogrid-metadata.json").unwrap()).unwrap()
    }

    /// Changes one byte, and leaves the size and the time of modification as they were.
    fn damage(&self, name: &str) {
        let (mut bytes, modified) =
            (self.read(name).unwrap(), self.path(name).metadata().unwrap().modified().unwrap());
        *bytes.last_mut().unwrap() ^= 1;
        self.write(name, bytes);
        std::fs::File::options().write(true).open(self.path(name)).unwrap().set_modified(modified).unwrap();
    }
}

/// Returns the files that a report gives this outcome.
fn listed<'a>(report: &'a str, outcome: &str) -> Vec<&'a str> {
    report.lines().filter_map(|line| Some(line.strip_prefix(outcome)?.trim().split_once(" (")?.0)).collect()
}
