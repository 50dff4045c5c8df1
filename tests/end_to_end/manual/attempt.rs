//! Runs one block, with what its marks ask for.

use std::path::{Path, PathBuf};
use std::process::Command;

use super::page::Block;
use super::{needs, transcript};
use crate::setup::online;
use crate::support::{Scratch, built, root};

pub type Followed = Result<(), String>;

pub struct Attempt<'a> {
    pub scratch: &'a Scratch,
    pub marks: &'a [(String, String)],
}

impl Attempt<'_> {
    pub fn run(&self, Block { kind, code, .. }: &Block) -> Followed {
        match kind.as_str() {
            "text" => Ok(()),
            "sh" => self.shell(code).map(drop),
            "console" => {
                transcript::exchanges(code).iter().try_for_each(|(line, shown)| self.exchange(line, shown))
            }
            "halo" => self.with_file("block.halo", code, "halogrid check block.halo"),
            "c" => self.with_file(
                "block.c",
                code,
                "cc -fsyntax-only -Wall -Werror -I crates/core/include -include halogrid.h block.c",
            ),
            "json" => {
                serde_json::from_str::<serde_json::Value>(code).map(drop).map_err(|error| error.to_string())
            }
            "rust" => self.doctest(kind, code),
            _ => Err(format!(
                "no test runs a block of kind `{kind}`; give it another, or a mark that says what tests it"
            )),
        }
    }

    fn exchange(&self, line: &str, shown: &str) -> Followed {
        let printed = match (self.shell(line), shown.starts_with("error")) {
            (Ok(printed), false) => printed,
            (Err(fault), true) => fault.split_once('\n').unwrap().1.into(),
            (Ok(_), true) => return Err(format!("`{line}` should fail")),
            (Err(fault), false) => return Err(fault),
        };
        ensure(transcript::shows(shown, &printed), || format!("`{line}` printed\n{printed}"))
    }

    fn with_file(&self, name: &str, code: &str, script: &str) -> Followed {
        self.scratch.write(name, code);
        self.shell(script).map(drop)
    }

    pub fn doctest(&self, kind: &str, code: &str) -> Followed {
        self.scratch.write("block.md", format!("```{kind}\n{code}```\n"));
        let mut rustdoc = self.command(Path::new(env!("CARGO")).with_file_name("rustdoc"));
        rustdoc.args(["--test", "block.md", "--edition=2024", "-Cstrip=debuginfo"]);
        // Cargo keeps each dependency in `build/PACKAGE/HASH/out`.
        for unit in list_directory(&built("build")).flat_map(|package| list_directory(&package)) {
            rustdoc.arg(format!("-Ldependency={}", unit.join("out").display()));
        }
        for path in list_directory(&built("")) {
            let file = path.file_name().unwrap().to_str().unwrap();
            if let Some(name) = file.strip_prefix("lib").and_then(|rest| rest.strip_suffix(".rlib")) {
                rustdoc.arg(format!("--extern={name}={}", path.display()));
            }
        }
        let printed = finish(rustdoc.env("HALOGRID_PLUGIN_PATH", built("")))?;
        ensure(printed.contains("test result: ok. 1 passed"), || printed.clone())
    }

    pub fn shell(&self, script: &str) -> Result<String, String> {
        finish(self.command("bash").args(["-euo", "pipefail", "-c", &format!("exec 2>&1\n{script}")]))
    }

    fn command(&self, program: impl AsRef<Path>) -> Command {
        let (scratch, mut command) = (self.scratch, self.scratch.command(program));
        // With these, Mesa does not warn of a missing desktop, and a block that lacks its mark downloads nothing.
        command.envs([("NODEVICE_SELECT", "1"), ("PIP_NO_INDEX", "1")]).env("HOME", scratch.path(""));
        for (mark, value) in self.marks {
            match mark.as_str() {
                "needs" => assert!(needs::provide(value, scratch, &mut command)),
                "builds" => {
                    scratch.link("halogrid", root());
                    online(&mut command)
                        .env_remove("PIP_NO_INDEX")
                        .env("CARGO_INSTALL_ROOT", scratch.path("cargo"));
                    command.current_dir(if value == "in the checkout" {
                        root().into()
                    } else {
                        scratch.path("")
                    });
                }
                _ => {}
            }
        }
        let system = std::env::var_os("PATH").unwrap();
        let path = [scratch.path("bin"), built("")].into_iter().chain(std::env::split_paths(&system));
        command.env("PATH", std::env::join_paths(path).unwrap());
        command
    }
}

fn list_directory(directory: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    directory.read_dir().unwrap().map(|entry| entry.unwrap().path())
}

/// Returns what a command printed. If it failed, a line with its status comes first.
fn finish(command: &mut Command) -> Result<String, String> {
    let output = command.output().unwrap();
    let printed = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    if output.status.success() { Ok(printed) } else { Err(format!("{}\n{printed}", output.status)) }
}

pub fn ensure(holds: bool, fault: impl FnOnce() -> String) -> Followed {
    if holds { Ok(()) } else { Err(fault()) }
}
