//! Eight threads allocate, run and drop on one device. Every value is checked, and the process must not grow.
//!
//! It is a program of its own, so that what is measured is this work alone, and so that Valgrind can run it.

use std::error::Error;
use std::sync::Barrier;

use halogrid_core::ndarray::Array2;
use halogrid_core::prelude::*;
use halogrid_core::{Compiled, Scalar};

const USAGE: &str = "usage: endurance SELECTOR CYCLES [MOST_GROWTH_KIB]";
const THREADS: usize = 8;
/// The first part fills the pool and the allocator's own caches, and is not measured.
const PARTS: usize = 5;
/// How often a cycle has a stream and a compiled program of its own.
const THOROUGH: usize = 50;
const SOURCE: &str = "param k: i32
    state u: i32 boundary wrap
    var total: f64 = 0
    u = u[x-1, y] + 2 * u[x, y+1] + k
    total = sum_all(u)";

type Outcome<T = ()> = Result<T, Box<dyn Error + Send + Sync>>;

/// Returns one step of [`SOURCE`].
fn step(u: Array2<i32>, k: i32) -> Array2<i32> {
    let (ny, nx) = u.dim();
    Array2::from_shape_fn((ny, nx), |(y, x)| u[[y, (x + nx - 1) % nx]] + 2 * u[[(y + 1) % ny, x]] + k)
}

fn cycle(shared: &Compiled, number: usize) -> Outcome {
    let (device, k, steps) = (shared.device(), (number % 1000) as i32, 1 + number % 3);
    let first = Array2::from_shape_fn((1 + number % 5, 11 + number % 7 * 9), |(y, x)| (x * 7 + y) as i32 - k);
    let mut u = device.array_from(first.view(), Halo::new(number % 2, 0))?;
    let own = match number % THOROUGH {
        0 => Some((device.compile(shared.program())?, device.stream()?)),
        _ => None,
    };
    let call = own.as_ref().map_or(shared.call(), |(compiled, stream)| compiled.call().on(stream));
    let total = call.state("u", &mut u).param("k", k).run(steps as u64)?.var("total");
    let found = match &own {
        Some((_, stream)) => stream.download(&u, device.host_buffer(u.size())?)?.wait()?.view().to_owned(),
        None => u.download()?,
    };
    let expected = (0..steps).fold(first, |u, _| step(u, k));
    if found != expected || total != Some(Scalar::F64(expected.sum().into())) {
        return Err(format!("cycle {number} gave {total:?} and\n{found}\ninstead of\n{expected}").into());
    }
    Ok(())
}

/// What the process holds, on Linux.
#[derive(Debug)]
struct Held {
    kib: usize,
    mappings: usize,
    files: usize,
}

impl Held {
    fn now() -> Outcome<Self> {
        let memory = std::fs::read_to_string("/proc/self/smaps_rollup")?;
        let anonymous = memory.lines().find_map(|line| line.strip_prefix("Anonymous:")?.strip_suffix("kB"));
        Ok(Self {
            kib: anonymous.ok_or("the kernel reports no memory")?.trim().parse()?,
            mappings: std::fs::read_to_string("/proc/self/maps")?.lines().count(),
            files: std::fs::read_dir("/proc/self/fd")?.count(),
        })
    }
}

fn main() -> Outcome {
    let mut arguments = std::env::args().skip(1);
    let (selector, cycles) = arguments.next().zip(arguments.next()).ok_or(USAGE)?;
    let (cycles, max_growth) = (cycles.parse::<usize>()?, arguments.next().map(|kib| kib.parse::<usize>()));
    let device = Registry::discover()?.open(&selector.parse()?)?;
    let compiled = device.compile(&Program::parse(SOURCE)?)?;

    // The threads live through all the parts, so that what a thread keeps for itself counts too.
    let (barrier, part_cycles) = (Barrier::new(THREADS + 1), cycles / PARTS);
    let work = |thread: usize| {
        let mut outcome = Ok(());
        for first in (0..PARTS).map(|part| part * part_cycles) {
            let mut numbers = (first + thread..first + part_cycles).step_by(THREADS);
            outcome = outcome.and_then(|()| numbers.try_for_each(|number| cycle(&compiled, number)));
            // The main thread measures between these two.
            barrier.wait();
            barrier.wait();
        }
        outcome
    };
    let held = std::thread::scope(|scope| {
        let threads = Vec::from_iter((0..THREADS).map(|thread| scope.spawn(move || work(thread))));
        let held = [(); PARTS].map(|()| (barrier.wait(), Held::now(), barrier.wait()).1);
        threads.into_iter().try_for_each(|thread| thread.join().expect("a cycle panicked")).map(|()| held)
    })?;
    let [before, .., after] = held;
    let (before, after, used) = (before?, after?, device.memory_usage().used);
    println!(
        "{} cycles on {}: {before:?} after a fifth, {after:?} at the end",
        PARTS * part_cycles,
        device.id()
    );
    let grew = |kib| {
        after.kib > before.kib + kib
            || after.mappings > before.mappings + THREADS
            || after.files > before.files
    };
    if used > 0 || max_growth.transpose()?.is_some_and(grew) {
        return Err(format!("the process grew, or the device is not empty ({used} bytes are in use)").into());
    }
    Ok(())
}
