//! The flags of `halogrid run`, and the checks of them that need no program.

use std::path::PathBuf;

use anyhow::Result;
use clap::builder::{OsStringValueParser, TypedValueParser};
use clap::{Args, value_parser};
use halogrid_core::Size;

use crate::devices::Target;
use crate::files::{Conversion, GridFile, check_distinct};
use crate::source::{Setting, Source, parse_setting};
use crate::usage::usage_error;

#[derive(Args)]
pub struct Run {
    #[command(flatten)]
    pub source: Source,
    /// The domain's columns and rows [default: those of the inputs]
    #[arg(long, value_name = "NXxNY")]
    pub size: Option<Size>,
    /// The maximum number of steps to run [default: 1, or no limit where the program has `until`]
    #[arg(long, value_name = "N")]
    pub steps: Option<u64>,
    /// Set a param, or a var's initial value
    #[arg(long = "set", value_name = "NAME=VALUE", value_parser = parse_setting)]
    pub settings: Vec<Setting>,
    /// The value of `step` in the first step
    #[arg(long, value_name = "N", default_value_t = 0, allow_negative_numbers = true)]
    pub first_step: i32,
    #[command(flatten)]
    pub target: Target,
    /// Succeed even if a state ends with NaN or infinity
    #[arg(long)]
    pub allow_non_finite: bool,
    /// Print the result as JSON
    #[arg(long)]
    pub json: bool,

    /// Read a grid from an image, .npy, .tif, .asc, .nc, .npz or .csv; with several names, one for each channel.
    /// `PATH:KEY` chooses a variable, an array or a column, and `PATH:KEY[INDEX]` a time
    #[arg(long = "in", value_name = "NAME=PATH", help_heading = "Files")]
    #[arg(value_parser = OsStringValueParser::new().try_map(GridFile::parse_input))]
    pub inputs: Vec<GridFile>,
    /// Write a grid to .npy, .tif, .png, .jpg, .gif or .nc; with several names, one for each channel. A bare PATH.nc
    /// gets every state and var
    #[arg(long = "out", value_name = "NAME=PATH", help_heading = "Files")]
    #[arg(value_parser = OsStringValueParser::new().try_map(GridFile::parse_output))]
    pub outputs: Vec<GridFile>,
    /// Write a frame every N steps, to each .nc, each .gif and each path that holds {step}
    #[arg(long, value_name = "N", help_heading = "Files", value_parser = value_parser!(u64).range(1..))]
    pub every: Option<u64>,
    #[command(flatten, next_help_heading = "Files")]
    pub conversion: Conversion,

    /// Save the grids, vars and step when the run ends, also by Ctrl-C or SIGTERM
    #[arg(long, value_name = "PATH", help_heading = "Checkpoints")]
    pub checkpoint: Option<PathBuf>,
    /// Save them every N steps too
    #[arg(long, value_name = "N", help_heading = "Checkpoints", requires = "checkpoint")]
    #[arg(value_parser = value_parser!(u64).range(1..))]
    pub checkpoint_every: Option<u64>,
    /// Go on from a checkpoint, for --steps more [default: the steps that its run had left]
    #[arg(long, value_name = "PATH", help_heading = "Checkpoints")]
    pub resume: Option<PathBuf>,
}

impl Run {
    pub fn check_outputs(&self) -> Result<()> {
        let mut takes_frames = false;
        for file in &self.outputs {
            takes_frames |= file.takes_frames()?;
        }
        if self.every.is_some() && !takes_frames {
            return Err(usage_error(
                "--every writes frames, so it needs an --out to a .nc, a .gif or a path that holds {step}; \
                 for checkpoints, use --checkpoint-every",
            ));
        }
        let outputs = self.outputs.iter().map(|file| &*file.path);
        check_distinct(outputs.clone(), "is written twice; to join channels, write `--out a,b=PATH`")?;
        let Some(checkpoint) = self.checkpoint.as_deref() else { return Ok(()) };
        let others = outputs.chain(self.inputs.iter().map(|file| &*file.path));
        let advice = "has another use in this run; give --checkpoint a name of its own";
        others.chain([&*self.source.file]).try_for_each(|other| check_distinct([other, checkpoint], advice))
    }
}
