//! A domain that is split into parts gives the results of the whole.

use halogrid_core::{Control, Device, Halo, Program, Size, Split, Stop};

use crate::{Check, CheckResult, Decomposition, TestCase, ThreadPeers, ensure};

/// They have one depth of halo, so that they share their kernels.
const DECOMPOSITIONS: [Decomposition; 2] = [([3, 2], 3), ([2, 3], 3)];

const MIXED_BOUNDARIES: &str = "param k: i32
state u: f32 boundary(x0: edge, x1: antisymmetric(k), y0: constant(step), y1: reflect)
state c: u8 boundary symmetric = (x * 7 + y * 13) % 5\ninput a: i16 boundary(x: wrap, y: edge)
let next = (u[x-1, y] + 2 * u[x+1, y-1] + 3 * c[x, y+1] + a[x+1, y+1] + x + 2 * y + 400) % 64
c = c[x-1, y-1] + u\nu = next";
const TORUS: &str = "state p: i32 boundary wrap\nstate old: i32\ntable t: i32 boundary wrap
let new = (p[x-2, y] + 3 * p[x+1, y+1] + p[x, y-1] - old + t[x, p] + y) % 64\nold = p\np = new";
const GLOBAL: &str = "state u: f32 boundary edge\nvar seen: f32 = max_all(u) + u[nx - 1, 2]\nvar total: f64 = 0
let low = min_all(u - x)\nrepeat 2 {\nu = (u[x-1, y] + 2 * u[x, y+1] - low + seen) % 32\n}
seen = u[step * 50, ny // 2]\ntotal = total + sum_all(u) + sum_all(i32(u) - 40)\nuntil step == 3 && total != 0";

fn check(name: &str, case: TestCase) -> Check {
    let body = move |device: &Device| case.check_split(std::slice::from_ref(device), &DECOMPOSITIONS);
    Check::new(format!("parts/{name}"), body).concurrent()
}

/// A run with no end, of which only the last part is cancelled.
fn cancelling(device: &Device) -> CheckResult {
    let compiled = device.compile(&Program::parse("state u: f32 boundary edge = x\nu = u[x+1, y]")?)?;
    let (split, controls) =
        (Split::new(Size::new(40, 9), [2, 1], Halo::new(1, 0))?, [(); 2].map(|()| Control::new()));
    let reports = std::thread::scope(|scope| {
        let run = |(index, mut peers): (usize, ThreadPeers)| {
            let (compiled, control) = (&compiled, &controls[index]);
            scope.spawn(move || compiled.call().part(split, index, &mut peers).control(control).run(u64::MAX))
        };
        let threads = Vec::from_iter(ThreadPeers::connect(2).into_iter().enumerate().map(run));
        while controls[1].steps_done() == 0 && !threads[1].is_finished() {
            std::thread::sleep(std::time::Duration::from_millis(1));
        }
        controls[1].cancel();
        let reports = threads.into_iter().map(|thread| thread.join().expect("a part panicked"));
        reports.collect::<Result<Vec<_>, _>>()
    })?;
    let endings = Vec::from_iter(reports.iter().map(|report| (report.stop, report.steps)));
    ensure!(endings == [(Stop::Cancelled, controls[0].steps_done()); 2], "the parts ended with {endings:?}");
    Ok(())
}

pub(super) fn checks() -> Vec<Check> {
    let mixed = TestCase::new(MIXED_BOUNDARIES).on(&[(67, 23)]).calls(&[6]);
    vec![
        check("boundary rules act at the edges of the whole", mixed),
        check("a torus", TestCase::new(TORUS).on(&[(401, 203), (19, 10)]).calls(&[3, 3])),
        check("reductions, gauges and until", TestCase::new(GLOBAL).on(&[(131, 17)]).calls(&[9])),
        Check::new("parts/one that is cancelled stops all after the same step", cancelling).concurrent(),
    ]
}
