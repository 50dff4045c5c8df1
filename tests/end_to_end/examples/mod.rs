//! The examples that solve real problems, against exact solutions and other programs' results.
//! `docs/examples.md` has the errors, which `--nocapture` prints.

mod flood;
mod flood_terrain;
mod images;
mod shallow_water;
mod shocks;

use std::ops::RangeBounds;

use halogrid_core::ndarray::{Array, Array1, Array2, Axis, Dimension};

use crate::support::{Outcome, Scratch};

const GRAVITY: f64 = 9.81;

/// Runs an example to its `until` from the `inputs` states, and returns the `expected` ones.
fn solve<const N: usize>(
    arguments: &str,
    inputs: &[(&str, &Array2<f64>)],
    expected: [&str; N],
) -> [Array2<f64>; N] {
    let scratch = Scratch::new();
    let mut command = scratch.halogrid(&format!("run {arguments} --device cpu:0 --json"));
    for (name, cells) in inputs {
        let shape = [cells.nrows() as u64, cells.ncols() as u64];
        scratch.write_npy(&format!("first_{name}.npy"), &shape, cells.iter().copied());
        command.arg(format!("--in={name}=first_{name}.npy"));
    }
    assert_eq!(
        command.args(expected.map(|name| format!("--out={name}={name}.npy"))).json()["stopped"],
        "until"
    );
    expected.map(|name| {
        scratch.read_npy::<f32>(&format!("{name}.npy")).mapv(f64::from).into_dimensionality().unwrap()
    })
}

/// Returns the centres of `n` cells between two ends, as one row.
fn centres(n: usize, from: f64, to: f64) -> Array2<f64> {
    Array2::from_shape_fn((1, n), |(_, cell)| from + (cell as f64 + 0.5) * (to - from) / n as f64)
}

/// Returns a column of a table of numbers, as one row.
fn column(path: &std::path::Path, index: usize) -> Array2<f64> {
    let table = std::fs::read_to_string(path).unwrap();
    let rows = table.lines().filter(|line| !line.starts_with('#'));
    let values = rows.filter_map(|line| Some(line.split_whitespace().nth(index)?.parse().unwrap()));
    Array1::from_iter(values).insert_axis(Axis(0))
}

fn relative_l1(got: &Array2<f64>, truth: &Array2<f64>) -> f64 {
    (got - truth).abs().sum() / truth.abs().sum()
}

/// Returns the largest magnitude, or NaN if there is one.
fn largest<D: Dimension>(cells: &Array<f64, D>) -> f64 {
    cells.iter().map(|cell| cell.abs()).max_by(f64::total_cmp).unwrap()
}

#[track_caller]
fn within(what: &str, figure: f64, allowed: impl RangeBounds<f64> + std::fmt::Debug) {
    println!("{what}: {figure:.2e}");
    assert!(allowed.contains(&figure), "{what} is {figure:e}, outside {allowed:?}");
}

/// Checks the errors on a grid and on one of twice the resolution.
#[track_caller]
fn converges(what: &str, [coarse, fine]: [f64; 2], max_fine_error: f64, min_order: f64) {
    within(&format!("{what}, error"), fine, ..max_fine_error);
    within(&format!("{what}, order"), (coarse / fine).log2(), min_order..);
}
