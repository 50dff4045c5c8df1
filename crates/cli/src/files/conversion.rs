//! The changes that a user allows to the values of a file, on their way into a grid.

use anyhow::{Context, Result};
use clap::Args;

#[derive(Args, Clone, Copy, Default)]
pub struct Conversion {
    /// Turn a colour image grey where it is read into one grid
    #[arg(long, visible_alias = "gray")]
    pub grey: bool,
    /// Scale images so that white is the largest value of the grid's type, or 1 if it stores floats
    #[arg(long)]
    pub rescale: bool,
    /// Round and clamp values that do not fit their grid, instead of refusing them
    #[arg(long)]
    pub clamp: bool,
    /// What nodata cells become: a number, or `keep` for the value that the file stores
    #[arg(long, value_name = "VALUE|keep", default_value = "NaN", allow_hyphen_values = true)]
    #[arg(value_parser = parse_nodata_fill)]
    pub nodata: NodataFill,
}

/// The value for nodata cells, or `None` to keep the stored one. As an alias, clap does not treat it as optional.
type NodataFill = Option<f64>;

fn parse_nodata_fill(text: &str) -> Result<NodataFill> {
    if text == "keep" {
        return Ok(None);
    }
    text.parse().ok().map(Some).context("write a number, such as 0 or -9999, or `keep`")
}
