//! Each way of installing that README.md and docs/installing.md show, tried outside the checkout.

mod user;

use std::path::PathBuf;
use std::time::{Instant, SystemTime};

use anyhow::{Context, Result, ensure};
use clap::{Args, ValueEnum};
use serde_json::Value;
use user::User;
use xshell::{Shell, cmd};

use crate::{
    UNOPTIMISED, dist, format_shared_build_setting, format_unoptimised_setting, root, target_dir, test, wheel,
};

#[derive(Clone, Copy, Debug, ValueEnum)]
enum Way {
    /// `cargo install --git` of the last commit gives a command that runs the main job
    Git,
    /// The archive, unpacked elsewhere, finds every plugin
    Archive,
    /// A new crate that depends on the last commit's halogrid-core runs the README's example
    Library,
    /// `cargo package` takes the library crates
    Packages,
    /// `pip install` of the wheel gives the module and the command, with every plugin
    Wheel,
    /// So does `pip install` of crates/python
    PipDirectory,
    /// So does `pip install` of the last commit's git URL
    PipGit,
}

#[derive(Args)]
pub struct Installing {
    /// Try only these ways
    ways: Vec<Way>,
    /// Reuse the build of `cargo xtask test`, optimise nothing else, and build only the packages that a plugin needs
    #[arg(long)]
    quick: bool,
    /// Pack this dist directory, instead of building one
    #[arg(long, value_name = "DIRECTORY")]
    from: Option<PathBuf>,
}

/// What a plugin's author depends on.
const FOR_PLUGINS: [&str; 4] = ["halogrid-core", "halogrid-compiler", "halogrid-sdk", "halogrid-conformance"];

impl Installing {
    pub fn run(&self, sh: &Shell) -> Result<()> {
        let ways = if self.ways.is_empty() { Way::value_variants() } else { &self.ways };
        let temporary = sh.create_temp_dir()?;
        let user = User::new(sh, &temporary.path().join("new usér"))?;
        let mut unpacked = None;
        for &way in ways {
            let started = Instant::now();
            if matches!(way, Way::Archive | Way::Library) && unpacked.is_none() {
                let directory = self.from.clone().map_or_else(|| dist::lay_out(sh), Ok)?;
                unpacked = Some(user.unpack(&dist::pack(&directory)?)?);
            }
            match (way, &unpacked) {
                (Way::Archive, Some(directory)) => {
                    user.check_command(&dist::binary(directory), directory, &dist::plugins(sh)?)
                }
                (Way::Library, Some(directory)) => user.run_example(directory),
                (Way::Git, _) => user.install_from_git(&self.get_commit_arguments(sh, &user.commit)?),
                (Way::Wheel, _) => {
                    let arguments = self.get_checkout_arguments();
                    let wheel = wheel::build_wheel(sh, &arguments, &temporary.path().join("wheels"))?;
                    user.install_with_pip(sh, wheel, &arguments)
                }
                (Way::PipDirectory, _) => {
                    let _target = user.sh.push_env("CARGO_TARGET_DIR", target_dir());
                    user.install_with_pip(sh, root().join("crates/python"), &self.get_checkout_arguments())
                }
                (Way::PipGit, _) => {
                    let arguments = self.get_commit_arguments(sh, &user.commit)?;
                    user.install_with_pip(sh, user.get_git_requirement(), &arguments)
                }
                _ => self.package(sh),
            }
            .with_context(|| format!("installing failed: {way:?}"))?;
            println!("installing passed: {way:?}, in {} s", started.elapsed().as_secs());
        }
        Ok(())
    }

    /// Returns Cargo's arguments for a build of the working tree.
    fn get_checkout_arguments(&self) -> Vec<&'static str> {
        if self.quick { test::CHECKED.into() } else { vec![dist::RELEASE] }
    }

    /// Returns Cargo's arguments for a build of a clone of `commit`.
    fn get_commit_arguments(&self, sh: &Shell, commit: &str) -> Result<Vec<String>> {
        let mut arguments = vec![dist::RELEASE.to_owned()];
        if self.quick {
            arguments.push(format_shared_build_setting());
            // Cargo takes the files of its git checkouts for unchanged, and would reuse our crates from another
            // commit. A setting that depends on the commit keeps them apart.
            let unit_count = 256 + u32::from_str_radix(&commit[..4], 16)?;
            for name in list_members(sh)?.iter().filter_map(|member| member["name"].as_str()) {
                arguments.push(format_unoptimised_setting(name));
                arguments.push(format!("--config=profile.release.package.{name}.codegen-units={unit_count}"));
            }
        }
        Ok(arguments)
    }

    fn package(&self, sh: &Shell) -> Result<()> {
        let published = Vec::from_iter(list_members(sh)?.into_iter().filter(|it| it["publish"].is_null()));
        let undescribed = published.iter().find(|package| package["description"].is_null());
        ensure!(undescribed.is_none(), "{:?} has no description", undescribed.map(|it| &it["name"]));
        let all = Vec::from_iter(published.iter().filter_map(|package| package["name"].as_str()));
        // Cargo unpacks a version of a crate once for each target directory's path, and would go on building
        // the others against that copy.
        let fresh = sh.create_temp_dir()?;
        let builds = fresh.path().join(SystemTime::UNIX_EPOCH.elapsed()?.as_nanos().to_string());
        let package = |names: &[&str]| {
            cmd!(sh, "cargo package --locked --allow-dirty {UNOPTIMISED...} --target-dir")
                .arg(&builds)
                .args(names.iter().map(|name| format!("--package={name}")))
        };
        if self.quick {
            package(&all).args(["--no-verify", "--quiet"]).run()?;
        }
        Ok(package(if self.quick { &FOR_PLUGINS } else { &all }).run()?)
    }
}

/// Returns Cargo's metadata of each member of the workspace.
fn list_members(sh: &Shell) -> Result<Vec<Value>> {
    let metadata = cmd!(sh, "cargo metadata --no-deps --format-version=1").read()?;
    Ok(serde_json::from_value(serde_json::from_str::<Value>(&metadata)?["packages"].take())?)
}
