//! What each back end is tested on.

use std::path::Path;

use anyhow::Result;
use xshell::Shell;

use super::emulated;
use super::oclgrind;
use super::table::{Ground, Row};
use super::verify::Verify;

/// PoCL compiles one kernel at a time, so this back end is tested beside the others.
const SERIAL: &str = "opencl";

/// The rows of these back ends, in their order.
pub fn all_rows(sh: &Shell, halogrid: &Path, plugins: &[String]) -> Result<Vec<Row>> {
    let each = |sh: Shell, serial: bool| {
        let chosen = plugins.iter().filter(|plugin| (*plugin == SERIAL) == serial);
        chosen.map(|plugin| rows(&sh, halogrid, plugin)).collect::<Result<Vec<_>>>()
    };
    let (one, other) = (sh.clone(), sh.clone());
    let (rest, serial) = std::thread::scope(|scope| {
        let serial = scope.spawn(|| each(other, true));
        (each(one, false), serial.join().expect("it does not panic"))
    });
    let mut rows = [rest?, serial?].concat().concat();
    rows.sort_by_key(|row| plugins.iter().position(|plugin| *plugin == row.back_end));
    Ok(rows)
}

/// Tests one back end in every way that this machine allows.
fn rows(sh: &Shell, halogrid: &Path, plugin: &str) -> Result<Vec<Row>> {
    let on_its_drivers = Verify::new(halogrid, plugin);
    let ways = match plugin {
        "cpu" => ["avx512", "avx2", "neon", "portable"]
            .map(|path| on_its_drivers.clone().env("HALOGRID_CPU_PATH", path))
            .into(),
        "cuda" | "rocm" => {
            return Ok([on_its_drivers.run(sh)?, emulated::rows(sh, halogrid, plugin)?].concat());
        }
        "wgpu" => return in_both_shapes(sh, &on_its_drivers),
        "opencl" => {
            return Ok(
                [in_both_shapes(sh, &on_its_drivers)?, vec![oclgrind::row(sh, on_its_drivers)?]].concat()
            );
        }
        _ => vec![on_its_drivers],
    };
    Ok(ways.iter().map(|way| way.run(sh)).collect::<Result<Vec<_>>>()?.concat())
}

/// The suite on the kernels that a GPU gets, and its large grids on those that a stand-in gets by default.
fn in_both_shapes(sh: &Shell, verify: &Verify) -> Result<Vec<Row>> {
    let mut by_default = verify.clone();
    by_default.options = vec!["--only", "large grids/"];
    let own = by_default.run(sh)?.into_iter().filter(|row| matches!(row.ground, Ground::StandIn));
    // PoCL cannot vectorise kernels with barriers, and compiles them a fifth faster if it does not try.
    let gpu_shapes = verify.clone().env("POCL_WORK_GROUP_METHOD", "loops");
    let mut rows = gpu_shapes.env("HALOGRID_GPU_TUNING", "processor=0").run(sh)?;
    rows.extend(own.map(|row| Row { driver: format!("{}, a processor's shapes", row.driver), ..row }));
    Ok(rows)
}
