//! The project's chores.

mod bench;
mod dist;
mod fuzz;
mod header;
mod installing;
mod lint;
mod models;
mod platforms;
mod python;
mod ranks;
mod runtimes;
mod standins;
mod static_costs;
mod test;
mod wheel;

use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::Parser;
use xshell::Shell;

/// The project's chores.
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Build the command line, the probe and every plugin
    Build {
        /// Optimise fully
        #[arg(long)]
        release: bool,
    },
    /// Run every test, then the conformance suite on every back end of the dist folder
    Test {
        /// First install the dependencies of the tests, and fail a test whose dependency is missing
        #[arg(long)]
        setup: bool,
        /// Run only these back ends' rows of the table
        back_ends: Vec<String>,
    },
    /// Lay out target/dist/halogrid, and pack it
    Dist {
        /// Build the command line with its `mpi` feature
        #[arg(long)]
        mpi: bool,
    },
    /// Build the Python package's wheel in target/wheels
    Wheel,
    /// Try each way of installing, outside the checkout
    Installing(installing::Installing),
    /// Type-check for other platforms
    Platforms {
        /// Rust's names for them
        #[arg(default_values = platforms::CHECKED)]
        targets: Vec<String>,
    },
    /// Run the processor's tests on an emulated Arm one
    Arm,
    /// Fuzz the parser, the decoder of programs and the file readers
    Fuzz {
        /// The time for each
        #[arg(long, default_value_t = 180)]
        seconds: u32,
    },
    /// Check formatting, lints, types and documentation
    Lint,
    /// Update the lock files of the Python environments to the latest releases
    Lock,
    /// Generate the C header again
    Header,
    /// Time programs beside their peers, and the Rust interface; `-- --help` has the options
    Bench {
        /// Time models beside Python instead
        #[arg(long)]
        models: bool,
        /// Time MPI ranks beside threads instead, and measure their memory and messages
        #[arg(long)]
        mpi: bool,
        /// Time wgpu and opencl beside plain kernels and CubeCL instead
        #[arg(long, conflicts_with = "models")]
        standins: bool,
        /// Time reading large GeoTIFF and NetCDF files beside rasterio and xarray instead
        #[arg(long, conflicts_with_all = ["models", "mpi", "standins"])]
        files: bool,
        /// Count the instructions, calls, registers and bytes of CUDA kernels instead, with no GPU
        #[arg(long = "static")]
        static_costs: bool,
        /// Time the Python package instead
        #[arg(long, conflicts_with_all = ["models", "mpi", "standins", "files", "static_costs"])]
        python: bool,
        /// Time this wheel, instead of a fresh release build
        #[arg(long, requires = "python")]
        wheel: Option<PathBuf>,
        /// Passed to the benchmark
        #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
        arguments: Vec<String>,
    },
}

/// Makes the dev profile as quick to build as it can be.
const UNOPTIMISED: [&str; 3] = [
    "--config=profile.dev.opt-level=0",
    "--config=profile.dev.debug=false",
    "--config=profile.dev.incremental=false",
];

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("xtask is in the workspace")
}

fn target_dir() -> PathBuf {
    root().join(std::env::var_os("CARGO_TARGET_DIR").unwrap_or("target".into()))
}

/// Returns Cargo's argument that leaves `package` unoptimised in a release build.
fn format_unoptimised_setting(package: &str) -> String {
    format!("--config=profile.release.package.{package}.opt-level=0")
}

/// Returns Cargo's argument with which a build into another target directory shares this one's compiled crates.
fn format_shared_build_setting() -> String {
    // TOML's strings have JSON's escapes.
    format!("--config=build.build-dir={}", serde_json::Value::from(target_dir().to_string_lossy()))
}

/// Runs `first` and `second` at the same time, each with its own copy of `sh`, and returns the result of `first`.
fn run_concurrently<T>(
    sh: &Shell,
    first: impl FnOnce(&Shell) -> Result<T>,
    second: impl FnOnce(&Shell) -> Result<()> + Send,
) -> Result<T> {
    let second_sh = sh.clone();
    std::thread::scope(|scope| {
        let thread = scope.spawn(move || second(&second_sh));
        let result = first(sh)?;
        thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)).map(|()| result)
    })
}

fn examples(sh: &Shell) -> Result<Vec<PathBuf>> {
    let mut programs = sh.read_dir("docs/examples")?;
    programs.retain(|path| path.extension().is_some_and(|extension| extension == "halo"));
    Ok(programs)
}

fn main() -> Result<()> {
    let sh = &Shell::new()?;
    sh.change_dir(root());
    match Task::parse() {
        Task::Build { release } => dist::build(sh, release).map(drop),
        Task::Test { setup, back_ends } => test::test(sh, setup, &back_ends),
        Task::Dist { mpi } => if mpi { ranks::lay_out(sh) } else { dist::lay_out(sh) }
            .and_then(|folder| dist::pack(&folder))
            .map(|archive| println!("{}", archive.display())),
        Task::Wheel => wheel::build_release_wheel(sh).map(|wheel| println!("{}", wheel.display())),
        Task::Installing(installing) => installing.run(sh),
        Task::Platforms { targets } => platforms::check(sh, &targets),
        Task::Arm => platforms::emulate_arm(sh),
        Task::Fuzz { seconds } => fuzz::fuzz(sh, seconds),
        Task::Lint => lint::lint(sh),
        Task::Lock => python::update_lock_files(sh),
        Task::Header => Ok(sh.write_file(header::path(), header::generate()?)?),
        Task::Bench { models: true, .. } => models::bench(sh),
        Task::Bench { mpi: true, .. } => ranks::bench(sh),
        Task::Bench { standins: true, arguments, .. } => standins::bench(sh, &arguments),
        Task::Bench { files: true, arguments, .. } => bench::bench_files(sh, &arguments),
        Task::Bench { static_costs: true, arguments, .. } => static_costs::print_costs(sh, &arguments),
        Task::Bench { python: true, wheel, arguments, .. } => bench::bench_python(sh, wheel, &arguments),
        Task::Bench { arguments, .. } => bench::bench(sh, &arguments),
    }
}
