//! Grids so large that a GPU uses the kernels that it keeps for the interior.

use halogrid_core::{Device, DeviceKind, Size};

use crate::{Check, TestCase};

const STEPS: u64 = 8;

const MIXED_BOUNDARIES: &str =
    "state u: f32 boundary(x0: edge, x1: antisymmetric(1), y0: constant(3), y1: reflect)
u = (u[x-1, y] + 2 * u[x+1, y-1] + 3 * u[x, y+1] + 5 * u) % 64";
const LEAPFROG: &str = "state p: f64 boundary(x: wrap, y: symmetric)\nstate old: f64\ninput c: f64
let new = (p[x-2, y] + 3 * p[x+1, y] + p[x, y+2] + 2 * p[x, y-1] - old + c) % 64\nold = p\np = new";
const STAGES: &str = "state c: u8 boundary wrap
let row = c[x-1, y] + 2 * c + 3 * c[x+1, y]\nc = (row[x, y-1] + row + 2 * row[x, y+1]) % 251";
/// These two can be bit-sliced.
const AUTOMATON_ON_TORUS: &str = "state c: u8 boundary wrap
c = (c[x-1, y-1] + c[x+1, y] + 2 * c[x, y+1] + i32(c[x+2, y] == 1)) & 3";
const AUTOMATON_IN_BOX: &str =
    "state c: u8 boundary(x0: constant(1), x1: constant(2), y0: constant(0), y1: constant(5))
input k: u8 boundary constant(255)
c = (c[x-1, y-1] + c[x+1, y+1] + (c[x+1, y-1] >> 1) + (k[x-1, y] >> 7)) & 1";
const REDUCED: &str = "state u: f32 boundary edge\nvar total: f64 = 0\nvar peak: f32 = 0
peak = max_all(u)\nu = (u[x-1, y] + 2 * u[x, y+1] + peak) % 64\ntotal = sum_all(i32(u))";

/// A CPU has far fewer multiprocessors to fill, and takes far longer.
fn min_size(device: &Device) -> Size {
    if device.info().kind == DeviceKind::Cpu { Size::new(900, 400) } else { Size::new(1650, 1250) }
}

fn check(name: &str, source: &'static str) -> Check {
    let check = Check::new(format!("large grids/{name}"), move |device| {
        let case = TestCase::new(source).calls(&[STEPS]);
        case.check_enlarged(device, min_size(device), 2 * STEPS as usize, |expected| {
            // This is `total`, the one result that depends on the size.
            if let Some(total) = expected.vars.first_mut() {
                *total = expected.grids[0].values.iter().map(|cell| cell.trunc()).sum();
            }
        })
    });
    check.concurrent()
}

pub(super) fn checks() -> Vec<Check> {
    vec![
        check("f32 between walls", MIXED_BOUNDARIES),
        check("f64 with a rename, on a cylinder", LEAPFROG),
        check("u8 in stages, on a torus", STAGES),
        check("an automaton on a torus", AUTOMATON_ON_TORUS),
        check("an automaton between constants", AUTOMATON_IN_BOX),
        check("reductions", REDUCED),
    ]
}
