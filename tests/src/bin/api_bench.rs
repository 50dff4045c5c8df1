//! Times the Rust interface on the CPU: single steps in a loop, transfers and reductions beside plain
//! loops, and the pool. It prints one JSON object for each.

use std::hint::black_box;
use std::thread;

use halogrid_core::Result;
use halogrid_core::ndarray::Array2;
use halogrid_core::prelude::*;
use halogrid_tests::{in_turns, seconds};
use serde_json::json;

const LARGE: Size = Size::new(4096, 4096);

fn main() -> Result<()> {
    let device = Registry::builder().built_in(halogrid_cpu::provider()).build()?.best()?;
    single_steps(&device)?;
    transfers(&device)?;
    reductions(&device)?;
    let new = || device.array::<u8>(Size::new(1, 1), Halo::NONE);
    let mut reused = new()?;
    let [whole, zeroing] = in_turns([&mut || new().map(drop), &mut || reused.zero()])?;
    println!("{}", json!({"name": "allocation from the pool, less zeroing", "seconds": whole - zeroing}));
    Ok(())
}

fn single_steps(device: &Device) -> Result<()> {
    let heat = device.compile(&Program::parse(include_str!("../../../docs/examples/heat.halo"))?)?;
    for side in [16, 256, 1024, 4096] {
        let mut u = device.array::<f32>(Size::new(side, side), Halo::NONE)?;
        heat.call().fresh_state("u", &mut u).run(0)?;
        let seconds = seconds(|| heat.call().state("u", &mut u).run(1).map(drop))?;
        println!("{}", json!({"name": "run(1)", "case": "heat", "size": [side, side], "seconds": seconds}));
    }
    Ok(())
}

fn beside(
    (name, mut ours): (&str, impl FnMut() -> Result<()>),
    (baseline, mut plain): (&str, impl FnMut()),
) -> Result<()> {
    let [seconds, baseline_seconds] = in_turns([&mut ours, &mut || {
        plain();
        Ok(())
    }])?;
    let size = [LARGE.nx, LARGE.ny];
    println!(
        "{}",
        json!({"name": name, "size": size, "seconds": seconds, "baseline": baseline, "baseline_seconds": baseline_seconds})
    );
    Ok(())
}

fn transfers(device: &Device) -> Result<()> {
    let (from, mut to) = (vec![1f32; LARGE.cells()], vec![2f32; LARGE.cells()]);
    let mut memcpy = || black_box(&mut to).copy_from_slice(&from);
    let mut host = Array2::from_elem(LARGE.shape(), 1f32);
    let (mut first, mut second) = (device.array(LARGE, Halo::NONE)?, device.array(LARGE, Halo::NONE)?);
    beside(("upload", || first.upload(host.view())), ("memcpy", &mut memcpy))?;
    beside(("download", || first.download_into(host.view_mut())), ("memcpy", &mut memcpy))?;
    beside(("copy", || second.copy_from(&first)), ("memcpy", &mut memcpy))
}

fn reductions(device: &Device) -> Result<()> {
    let cells: Vec<_> = (0..LARGE.cells() as u32).collect();
    let share = cells.len().div_ceil(thread::available_parallelism().map_or(1, usize::from));
    let read = || {
        thread::scope(|scope| {
            for cells in black_box(&cells).chunks(share) {
                scope.spawn(|| black_box(cells.iter().fold(0, |all, cell| all ^ cell)));
            }
        })
    };
    let u = device
        .array_from(Array2::from_shape_fn(LARGE.shape(), |(y, x)| (x ^ y) as f32).view(), Halo::NONE)?;
    for name in ["sum_all", "max_all"] {
        let total =
            device.compile(&Program::parse(&format!("input u: f32\nvar v: f32 = 0\nv = {name}(u)"))?)?;
        beside((name, || total.call().input("u", &u).var("v", 0).run(1).map(drop)), ("plain read", read))?;
    }
    Ok(())
}
