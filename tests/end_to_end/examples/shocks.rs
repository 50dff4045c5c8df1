//! `sod.halo` and `radial_dam_break.halo`, beside the results that Clawpack's own tests expect.

use halogrid_core::ndarray::Array2;

use super::{centres, column, converges, relative_l1, solve, within};
use crate::support::{outside_data, read_npy};

fn tube(n: usize) -> Array2<f64> {
    let [density] = solve(&format!("@sod --size {n}x1"), &[], ["density"]);
    density
}

/// Returns the density of the Riemann problem's solution at t = 0.4, with its two middle states to five places.
fn exact_tube(n: usize) -> Array2<f64> {
    let (sound, contact, shock, behind, ahead) = (1.4_f64.sqrt(), 0.92745, 1.75216, 0.42632, 0.26557);
    centres(n, -1.0 / 0.4, 1.0 / 0.4).mapv(|ray| match ray {
        _ if ray < contact => ((5.0 - ray / sound) / 6.0).powi(5).clamp(behind, 1.0),
        _ if ray < shock => ahead,
        _ => 0.125,
    })
}

#[test]
fn sods_tube_converges_to_its_exact_solution() {
    converges("Sod", [400, 800].map(|n| relative_l1(&tube(n), &exact_tube(n))), 0.0015, 0.7);
}

#[test]
fn sods_tube_agrees_with_clawpack() {
    let Some(directory) = outside_data("clawpack") else { return };
    let theirs = column(&directory.join("shocktube_regression_density.txt"), 0);
    within("Sod, Clawpack's own error", relative_l1(&theirs, &exact_tube(800)), ..0.003);
    within("Sod, from Clawpack", relative_l1(&tube(800), &theirs), ..0.0012);
}

#[test]
fn the_radial_dam_break_agrees_with_clawpack_as_well_as_its_solvers_do() {
    let Some(directory) = outside_data("clawpack") else { return };
    // Clawpack's first index is x.
    let [roe, hlle] = ["roe", "hlle"].map(|solver| {
        let cells = read_npy::<f64>(&directory.join(format!("radialdambreak_classic_{solver}_h.npy")));
        cells.into_dimensionality().unwrap().reversed_axes()
    });
    let [h] = solve("@radial_dam_break --size 150x150", &[], ["h"]);
    let distance = |a: &Array2<f64>, b: &Array2<f64>| (a - b).abs().sum() * (5.0_f64 / 150.0).powi(2);
    within("radial, between Clawpack's solvers", distance(&roe, &hlle), 0.1..0.11);
    within("radial, from HLLE", distance(&h, &hlle), ..0.1);
    within("radial, from Roe", distance(&h, &roe), ..0.035);
}
