//! The commands, with their examples. Each command's flags are in its own module.

use clap::{CommandFactory, Parser, Subcommand};
use clap_complete::Shell;

use crate::devices::Target;
use crate::source::Source;

/// Runs 2D grid programs on the best device that the machine has.
#[derive(Parser)]
#[command(version, max_term_width = 100)]
#[command(after_help = "Examples:
  halogrid devices
  halogrid run heat.halo --size 512x256 --steps 2000 --every 100 --out u=heat.gif
  halogrid help run")]
pub struct Arguments {
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    /// Run a program
    #[command(after_help = "Examples:
  halogrid run heat.halo --size 512x256 --steps 2000 --set alpha=0.1 --out u=heat.npy
  halogrid run gray_scott.halo --size 256x256 --steps 4000 --every 200 --out v=spots.gif
  halogrid run harris.halo --in img=photo.jpg --grey --out response=corners.tif
  halogrid run wave.halo --size 256x128 --steps 500 --every 50 --out run.nc --checkpoint run.ckpt
  halogrid run wave.halo --resume run.ckpt --steps 500 --every 50 --out run.nc")]
    Run(Box<crate::run::Run>),
    /// Run an ONNX model on .npy files
    #[command(after_help = "Examples:
  halogrid infer encoder.onnx --in input_ids=ids.npy --in attention_mask=mask.npy \\
      --out last_hidden_state=embeddings.npy")]
    Infer(crate::infer::Infer),
    /// List the plugins, devices and runtimes, and what fixes each problem
    #[command(after_help = "Examples:
  halogrid doctor")]
    Doctor {
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// List the devices, best first, and the plugins that cannot be used
    #[command(after_help = "Examples:
  halogrid devices --json")]
    Devices {
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Check a program, and list what it declares
    #[command(after_help = "Examples:
  halogrid check heat.halo")]
    Check {
        #[command(flatten)]
        source: Source,
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Print a program's plan and the code that is generated for it
    #[command(after_help = "Examples:
  halogrid emit heat.halo --device cpu")]
    Emit {
        #[command(flatten)]
        source: Source,
        #[command(flatten)]
        target: Target,
    },
    /// Run the conformance suite on a device
    #[command(after_help = "Examples:
  halogrid verify --device cpu --only streams")]
    Verify(crate::verify::Verify),
    /// Time programs, transfers and calls on a device
    #[command(after_help = "Cases:
  heat heat_f64 wave gray_scott life harris shallow_water poisson warp
  upload download upload_pinned download_pinned copy call

Examples:
  halogrid bench heat wave.halo --size 1024x1024 --steps 100")]
    Bench(crate::bench::Bench),
    /// Install, list or remove vendors' runtimes
    #[command(after_help = "Examples:
  halogrid install auto
  halogrid install list")]
    Install(crate::install::Install),
    /// Download a manifest's resources, and compile its models for Ethos-U with Vela
    #[command(after_help = "Examples:
  halogrid setup manifest.json --dir resources --skip-vela")]
    Setup(crate::setup::Setup),
    /// Print a script that makes a shell complete these commands and flags
    #[command(after_help = "Examples:
  halogrid completions bash > ~/.local/share/bash-completion/completions/halogrid
  halogrid completions fish > ~/.config/fish/completions/halogrid.fish
  halogrid completions zsh > ~/.zfunc/_halogrid")]
    Completions {
        /// The shell
        shell: Shell,
    },
}

/// Returns the completion script for `shell`. It is buffered, because the generator panics if a write fails.
pub fn generate_completions(shell: Shell) -> Vec<u8> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Arguments::command(), "halogrid", &mut script);
    script
}
