//! `shallow_water.halo`, on a dam break whose solution is known.

use halogrid_core::ndarray::Array2;

use super::{GRAVITY, centres, column, largest, relative_l1, solve, within};
use crate::support::outside_data;

const DEPTHS: [f64; 2] = [0.005, 0.001];
const CELLS: usize = 128;

/// Returns the depth in a 10 m channel, 6 s after a dam at 5 m broke on a wet bed (Stoker, 1957).
fn stoker() -> Array2<f64> {
    let [left, right] = DEPTHS;
    let (c_left, celerity) = ((GRAVITY * left).sqrt(), |depth: f64| (GRAVITY * depth).sqrt());
    // The rarefaction and the shock must agree on the speed of the water between them.
    let speed = |depth| 2.0 * (c_left - celerity(depth));
    let mismatch =
        |depth: f64| speed(depth) - (depth - right) * (0.5 * GRAVITY * (1.0 / depth + 1.0 / right)).sqrt();
    let (middle, _) = (0..60).fold((right, left), |(low, high), _| {
        let depth = 0.5 * (low + high);
        if mismatch(depth) > 0.0 { (depth, high) } else { (low, depth) }
    });
    let depth = |ray: f64| match ray {
        _ if ray < -c_left => left,
        _ if ray < speed(middle) - celerity(middle) => (2.0 * c_left - ray).powi(2) / (9.0 * GRAVITY),
        _ if ray < middle * speed(middle) / (middle - right) => middle,
        _ => right,
    };
    centres(CELLS, -5.0, 5.0).mapv(|x| depth(x / 6.0))
}

#[test]
fn a_dam_breaks_onto_a_wet_bed_as_stoker_found() {
    let before = Array2::from_shape_fn((4, CELLS), |(_, x)| DEPTHS[2 * x / CELLS]);
    let [h] = solve("@shallow_water --set dx=0.078125 --set t_end=6", &[("h", &before)], ["h"]);
    within("Stoker", relative_l1(&h, &stoker().broadcast(h.dim()).unwrap().to_owned()), ..0.009);
}

#[test]
fn stokers_solution_is_that_of_swashes() {
    let Some(directory) = outside_data("swashes") else { return };
    within("stoker_128.txt", largest(&(column(&directory.join("stoker_128.txt"), 1) - stoker())), ..1e-7);
}
