//! Times the wgpu and opencl plugins beside kernels that do one step in each launch, on the same driver:
//! hand-written ones through Halogrid's interface for native kernels, and CubeCL's.

mod case;
mod grid;
mod ours;
mod plain;
mod timing;
mod with_cubecl;

use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::Parser;
use halogrid_core::{Device, Registry, Size};

use case::{CASES, Case, Cells};
use ours::Ours;
use plain::Plain;
use timing::{Entrant, median};
use with_cubecl::CubeCl;

/// The groups of threads that a peer gets the fastest of.
const GROUPS: [Size; 3] = [Size::new(16, 16), Size::new(256, 1), Size::new(256, 4)];
/// The domain on which results are compared. No group divides it.
const CHECKED: Size = Size::new(331, 173);
/// The steps of that comparison. Halogrid's rounds are a multiple of them.
const STEPS: u64 = 24;
const TOLERANCE: f32 = 1e-4;

#[derive(Parser)]
#[command(bin_name = "cargo xtask bench --standins --")]
struct Arguments {
    /// The directory of Halogrid's plugins
    #[arg(long, hide = true)]
    plugins: PathBuf,
    /// What to time [default: every case]
    #[arg(value_parser = CASES.map(|case| case.name))]
    cases: Vec<String>,
    /// The devices
    #[arg(long, value_delimiter = ',', default_value = "wgpu,opencl")]
    devices: Vec<String>,
    /// The columns and the rows of the domain
    #[arg(long, default_value = "2048")]
    side: std::num::NonZeroUsize,
    /// The rounds that are timed
    #[arg(long, default_value = "5")]
    rounds: std::num::NonZeroUsize,
}

/// A way to compute a case.
trait Runner {
    /// Gives the grids these cells, in the order of the program's.
    fn start(&mut self, first: &[Cells]) -> Result<()>;

    /// Does steps, and waits for them.
    fn run(&mut self, steps: u64) -> Result<()>;

    /// The cells of the program's grids.
    fn cells(&self) -> Result<Vec<Cells>>;
}

/// The variants of one peer, each with its group.
type Variants = Vec<(Size, Box<dyn Runner>)>;

fn peers(device: &Device, case: &'static Case) -> Result<Vec<(&'static str, Variants)>> {
    let each = |make: &dyn Fn(Size) -> Result<Box<dyn Runner>>| -> Result<Variants> {
        GROUPS.into_iter().map(|group| Ok((group, make(group)?))).collect()
    };
    let mut peers = vec![("plain", each(&|group| Ok(Box::new(Plain::new(device, case, group)?)))?)];
    if device.kernel_language().as_deref() == Some("wgsl") {
        peers.push(("CubeCL", each(&|group| Ok(Box::new(CubeCl::new(device, case, group)?)))?));
    }
    Ok(peers)
}

fn results(runner: &mut dyn Runner, first: &[Cells]) -> Result<Vec<Cells>> {
    runner.start(first)?;
    runner.run(STEPS)?;
    runner.cells()
}

/// Whether two grids are equal, but for a small share of the largest cell.
fn agree((ours, theirs): (&Cells, &Cells)) -> bool {
    let allowed = TOLERANCE * ours.fold(0f32, |largest, cell| largest.max(cell.abs()));
    ours.iter().zip(theirs).all(|(one, other)| (one - other).abs() <= allowed)
}

/// Checks and times a case, and prints a row for each peer.
fn compare(device: &Device, case: &'static Case, arguments: &Arguments) -> Result<()> {
    let (mut ours, mut peers) = (Ours::new(device, case)?, peers(device, case)?);
    let small = ours.first_cells(CHECKED)?;
    let expected = results(&mut ours, &small)?;
    for (peer, variants) in &mut peers {
        for (group, variant) in variants {
            let agrees = expected.iter().zip(&results(&mut **variant, &small)?).all(agree);
            ensure!(agrees, "{peer} in groups of {group} differs from Halogrid on {}", case.name);
        }
    }

    let first = ours.first_cells(Size::new(arguments.side.get(), arguments.side.get()))?;
    let mut ours = Entrant::new(Box::new(ours), &first, if case.swaps.is_empty() { 1 } else { STEPS })?;
    let mut fastest = Vec::new();
    for (peer, variants) in peers {
        let entered = variants.into_iter().map(|(group, it)| Ok((peer, group, Entrant::new(it, &first, 1)?)));
        let entered = entered.collect::<Result<Vec<_>>>()?.into_iter();
        fastest.extend(entered.max_by(|one, other| one.2.first_rate.total_cmp(&other.2.first_rate)));
    }
    for _ in 0..arguments.rounds.get() {
        ours.round()?;
        fastest.iter_mut().try_for_each(|(.., theirs)| theirs.round())?;
    }
    for (peer, group, theirs) in fastest {
        let ratios = Vec::from_iter(ours.rates.iter().zip(&theirs.rates).map(|(ours, theirs)| ours / theirs));
        let [least, most] = [f64::min, f64::max].map(|pick| ratios.iter().copied().fold(ratios[0], pick));
        let ([ours, theirs], ratio) = ([&ours, &theirs].map(|it| median(&it.rates) / 1e6), median(&ratios));
        println!(
            "| {} | {peer} | {group} | {ours:.0} | {theirs:.0} | {ratio:.1} | {least:.1} to {most:.1} |",
            case.name
        );
    }
    Ok(())
}

fn main() -> Result<()> {
    let arguments = Arguments::parse();
    let registry = Registry::from_dir(&arguments.plugins)?;
    let is_wanted = |case: &&Case| arguments.cases.is_empty() || arguments.cases.contains(&case.name.into());
    for selector in &arguments.devices {
        let device = registry.open(&selector.parse()?)?;
        println!("\n{device:?}, at {}², in million cell-steps a second\n", arguments.side);
        println!("| program | peer | its group | Halogrid | peer | ratio | range of the ratio |");
        println!("|---|---|---|---|---|---|---|");
        CASES.iter().filter(is_wanted).try_for_each(|case| compare(&device, case, &arguments))?;
    }
    Ok(())
}
