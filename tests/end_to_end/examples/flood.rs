//! `flood.halo`, on the problems of SWASHES (Delestre and others, 2013).

use halogrid_core::ndarray::{Array2, Zip};

use super::{GRAVITY, centres, column, converges, largest, relative_l1, solve, within};
use crate::support::outside_data;

const INFLOW: f64 = 4.42;

/// Returns the depth and the two discharges at the end, from water at rest unless `more` says otherwise.
pub fn flood(
    dx: f64,
    settings: &str,
    bed: &Array2<f64>,
    depth: &Array2<f64>,
    more: &[(&str, &Array2<f64>)],
) -> [Array2<f64>; 3] {
    let inputs = [&[("z", bed), ("h", depth)], more].concat();
    solve(&format!("@flood --set dx={dx} {settings}"), &inputs, ["h", "hu", "hv"])
}

/// Returns the bed of a channel 25 m long.
fn bump(n: usize) -> Array2<f64> {
    centres(n, 0.0, 25.0).mapv(|x| (0.2 - 0.05 * (x - 10.0).powi(2)).max(0.0))
}

fn lake(level: f64, bed: &Array2<f64>) -> Array2<f64> {
    bed.mapv(|z| (level - z).max(0.0))
}

/// Returns the steady depth over the bump, which is 2 m downstream, from Bernoulli's equation.
fn subcritical(n: usize) -> Array2<f64> {
    let speed_head = |depth: f64| (INFLOW / depth).powi(2) / (2.0 * GRAVITY);
    bump(n).mapv(|z| (0..60).fold(2.0, |depth, _| 2.0 + speed_head(2.0) - z - speed_head(depth)))
}

/// Returns the depth in a channel 10 m long, `t` seconds after a dam in its middle let 5 mm of water onto a dry bed.
fn ritter(n: usize, t: f64) -> Array2<f64> {
    let celerity = (GRAVITY * 0.005).sqrt();
    centres(n, -5.0, 5.0)
        .mapv(|x| (2.0 * celerity - x / t).clamp(0.0, 3.0 * celerity).powi(2) / (9.0 * GRAVITY))
}

#[track_caller]
fn keeps_its_water(what: &str, before: &Array2<f64>, after: &Array2<f64>) {
    assert!(after.iter().all(|&depth| depth >= 0.0));
    within(&format!("{what}, change of volume"), (after.sum() / before.sum() - 1.0).abs(), ..1e-6);
}

#[test]
fn the_exact_solutions_are_those_of_swashes() {
    let Some(directory) = outside_data("swashes") else { return };
    let tables = [
        ("lake_at_rest_immersed_128.txt", lake(0.5, &bump(128)), bump(128)),
        ("bump_subcritical_128.txt", subcritical(128), bump(128)),
        ("ritter_128.txt", ritter(128, 6.0), Array2::zeros((1, 128))),
    ];
    for (name, depth, bed) in tables {
        let [their_depth, their_bed] = [1, 3].map(|index| column(&directory.join(name), index));
        within(name, largest(&(their_depth - &depth)) / largest(&depth), ..1e-6);
        assert!(largest(&(their_bed - bed)) < 1e-7, "{name}");
    }
}

#[test]
fn a_lake_stays_at_rest_over_a_bump_and_around_islands() {
    let islands = Array2::from_shape_fn((21, 34), |(y, x)| (0.4 * x as f64).sin() * (0.7 * y as f64).cos());
    for (what, level, bed) in
        [("immersed", 0.5, bump(128)), ("emerged", 0.1, bump(128)), ("islands", 0.5, islands)]
    {
        let [h, hu, hv] = flood(25.0 / 128.0, "--set t_end=20", &bed, &lake(level, &bed), &[]);
        within(&format!("lake, {what}, depth"), largest(&(h - lake(level, &bed))), ..2e-6);
        within(&format!("lake, {what}, discharge"), largest(&(hu.abs() + hv.abs())), ..1e-5);
    }
}

#[test]
fn a_dam_breaks_onto_a_dry_bed_as_ritter_found() {
    let errors = [64, 128].map(|n| {
        let before = ritter(n, 1e-9);
        let [h, ..] = flood(10.0 / n as f64, "--set t_end=6", &Array2::zeros((1, n)), &before, &[]);
        keeps_its_water("Ritter", &before, &h);
        relative_l1(&h, &ritter(n, 6.0))
    });
    converges("Ritter", errors, 0.009, 0.9);
}

#[test]
fn a_river_settles_over_a_bump() {
    let errors = [64, 128].map(|n| {
        let settings = format!("--set t_end=150 --set inflow={INFLOW} --set outlet=2");
        let [h, hu, _] = flood(25.0 / n as f64, &settings, &bump(n), &lake(2.0, &bump(n)), &[]);
        within("bump, discharge", largest(&(hu / INFLOW - 1.0)), ..0.01);
        relative_l1(&h, &subcritical(n))
    });
    converges("bump", errors, 2.5e-4, 1.5);
}

/// Thacker's (1981) flat surface, which circles in a round bowl. Its shore dries on one side as it floods the other.
#[test]
fn water_circles_in_a_bowl_as_thacker_found() {
    let frequency = (0.2 * GRAVITY).sqrt();
    let errors = [50, 100].map(|n| {
        let along = centres(n, -2.0, 2.0);
        let (x, y) = (along.broadcast((n, n)).unwrap(), along.broadcast((n, n)).unwrap().reversed_axes());
        let bed = 0.1 * (x.pow2() + y.pow2() - 1.0);
        let depth = |turn: f64| {
            Zip::from(x)
                .and(y)
                .and(&bed)
                .map_collect(|x, y, z| (0.1 * (x * turn.cos() + y * turn.sin()) - 0.025 - z).max(0.0))
        };
        let (settings, discharge) =
            (format!("--set t_end={}", 4.0 / frequency), 0.5 * frequency * depth(0.0));
        let [h, ..] = flood(4.0 / n as f64, &settings, &bed, &depth(0.0), &[("hv", &discharge)]);
        keeps_its_water("Thacker", &depth(0.0), &h);
        relative_l1(&h, &depth(4.0))
    });
    converges("Thacker", errors, 0.016, 1.4);
}

#[test]
fn its_own_dam_break_floods_dry_land_and_keeps_its_water() {
    let [[before], [after]] =
        ["1e-9", "40"].map(|end| solve(&format!("@flood --size 90x40 --set t_end={end}"), &[], ["h"]));
    assert!(before.iter().zip(&after).any(|(&before, &after)| before == 0.0 && after > 0.05));
    keeps_its_water("island", &before, &after);
}
