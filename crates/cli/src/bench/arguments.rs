//! The flags of `halogrid bench`.

use std::time::Duration;

use clap::Args;
use halogrid_core::Size;

use crate::devices::Target;

#[derive(Args)]
pub struct Bench {
    /// What to time [default: every case]
    #[arg(value_name = "CASE|FILE.halo")]
    pub cases: Vec<String>,
    /// The domain's columns and rows
    #[arg(long, value_name = "NXxNY", default_value = "4096x4096")]
    pub size: Size,
    /// The steps in a round [default: as many as fill it]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    pub steps: Option<u64>,
    /// About how long a round takes
    #[arg(long, value_name = "SECONDS", default_value = "0.2", value_parser = parse_seconds)]
    pub seconds: Duration,
    /// The rounds that are timed
    #[arg(long, value_name = "N", default_value_t = 5, value_parser = clap::value_parser!(u32).range(1..))]
    pub rounds: u32,
    /// Do not compare each program's results with those of the cpu provider
    #[arg(long)]
    pub no_check: bool,
    #[command(flatten)]
    pub target: Target,
    /// Print JSON
    #[arg(long)]
    pub json: bool,
}

fn parse_seconds(text: &str) -> anyhow::Result<Duration> {
    Ok(Duration::try_from_secs_f64(text.parse()?)?)
}
