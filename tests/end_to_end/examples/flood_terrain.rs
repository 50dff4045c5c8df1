//! `flood.halo` on steep and real terrain, with rain, friction and nodata cells.

use std::path::Path;

use halogrid_core::ndarray::{Array2, Zip, array, s};

use super::flood::flood;
use super::{GRAVITY, centres, largest, relative_l1, solve, within};
use crate::support::{Outcome, Scratch, outside_data};

const FILM_DEPTH: f64 = 1e-3;
/// The default of the param `dry`.
const DRY_DEPTH: f64 = 1e-6;
/// Converts mm per hour to metres per second.
const RAIN_UNIT: f64 = 1.0 / 3.6e6;

fn read_raster(scratch: &Scratch, path: &Path) -> Array2<f64> {
    scratch.write("copy.halo", "input raster: f64\noutput copy: f64\ncopy = raster");
    let mut command = scratch.halogrid("run copy.halo --device cpu:0 --out copy=copy.npy");
    command.arg(format!("--in=raster={}", path.display())).stdout_text();
    scratch.read_npy("copy.npy").into_dimensionality().unwrap()
}

/// Hills of 300 m at an altitude of 2,500 m, with noise, a cliff and scattered nodata. Slopes pass 4 at dx = 10.
fn create_steep_terrain() -> Array2<f64> {
    let mut random = fastrand::Rng::with_seed(1);
    Array2::from_shape_fn((37, 45), |(y, x)| {
        let hills = 150.0 * (0.3 * x as f64).sin() * (0.4 * y as f64).cos();
        let height = 2500.0 + hills + 5.0 * random.f64() + if x > 30 { 200.0 } else { 0.0 };
        if random.u8(..20) == 0 { f64::NAN } else { f64::from(height as f32) }
    })
}

/// Checks that `depth` is NaN exactly where `bed` is, is nowhere negative, and has the mean `expected_mean`.
#[track_caller]
fn check_volume(label: &str, bed: &Array2<f64>, depth: &Array2<f64>, expected_mean: f64) {
    assert!(Zip::from(bed).and(depth).all(|z, &h| if z.is_nan() { h.is_nan() } else { h >= 0.0 }), "{label}");
    let depths = Vec::from_iter(depth.iter().filter(|h| !h.is_nan()));
    let mean = depths.iter().copied().sum::<f64>() / depths.len() as f64;
    within(&format!("{label}, error of volume"), (mean / expected_mean - 1.0).abs(), ..1e-6);
}

/// Releases a film on `bed`, and checks it at each of `end_times`, with and without rain and friction.
fn check_thin_films(name: &str, bed: &Array2<f64>, dx: f64, end_times: [f64; 2]) {
    let heights = || bed.iter().copied();
    let relief = heights().fold(f64::MIN, f64::max) - heights().fold(f64::MAX, f64::min);
    let free_fall_speed = (2.0 * GRAVITY * relief).sqrt();
    for (rain, manning) in [(0.0, 0.0), (50.0, 0.0), (0.0, 0.03), (50.0, 0.03)] {
        for t_end in end_times {
            let settings = format!("--set t_end={t_end} --set rain={rain} --set manning={manning}");
            let label = format!("{name}, {t_end} s, rain {rain}, manning {manning}");
            let [h, hu, hv] = flood(dx, &settings, bed, &bed.mapv(|_| FILM_DEPTH), &[]);
            check_volume(&label, bed, &h, FILM_DEPTH + rain * RAIN_UNIT * t_end);
            let speed = Zip::from(&h)
                .and(&hu)
                .and(&hv)
                .map_collect(|&h, hu, &hv| if h > DRY_DEPTH { hu.hypot(hv) / h } else { 0.0 });
            let max_speed = if manning > 0.0 { 5.0 } else { free_fall_speed };
            within(&format!("{label}, greatest speed"), largest(&speed), 0.05..max_speed);
        }
    }
}

#[test]
fn thin_films_keep_their_volume_on_steep_terrain() {
    check_thin_films("steep terrain", &create_steep_terrain(), 10.0, [3.0, 30.0]);
}

#[test]
fn thin_films_keep_their_volume_on_real_terrain() {
    let Some(directory) = outside_data("rasters") else { return };
    for (name, dx, end_times) in [("n43.tif", 90.0, [50.0, 400.0]), ("hugo_site.asc", 10.0, [15.0, 120.0])] {
        check_thin_films(name, &read_raster(&Scratch::new(), &directory.join(name)), dx, end_times);
    }
}

#[test]
fn a_storm_on_a_dry_dem_keeps_its_water_and_fills_the_valley() {
    let Some(directory) = outside_data("rasters") else { return };
    let (scratch, dem) = (Scratch::new(), directory.join("hugo_site.asc"));
    let mut storm =
        scratch.halogrid("run @flood --set dx=10 --set rain=50 --set t_end=3600 --out h=depth.tif");
    storm.arg("--device=cpu:0").arg(format!("--in=z={}", dem.display())).stdout_text();
    let [bed, depth] = [dem, scratch.path("depth.tif")].map(|path| read_raster(&scratch, &path));
    check_volume("storm", &bed, &depth, 0.05);
    let cells = bed.iter().zip(&depth).filter(|(z, _)| !z.is_nan());
    let (_, &lowest_cell_depth) = cells.min_by(|a, b| a.0.total_cmp(b.0)).unwrap();
    within("storm, depth of the lowest cell", lowest_cell_depth, 4.0..5.0);
}

/// Above the pond at its foot, steady runoff from a plane has Manning's depth for the rain that fell upstream.
#[test]
fn rain_runs_off_a_high_plane_at_mannings_depth() {
    let (slope, manning, rain) = (0.05_f64, 0.04, 100.0);
    let distance = centres(100, 0.0, 200.0);
    let bed = 3000.0 - slope * &distance;
    let arguments = format!("@flood --set dx=2 --set t_end=1200 --set rain={rain} --set manning={manning}");
    let [h] = solve(&arguments, &[("z", &bed)], ["h"]);
    let expected = distance.mapv(|x| (manning * rain * RAIN_UNIT * x / slope.sqrt()).powf(0.6));
    let [h, expected] = [h, expected].map(|depth| depth.slice_move(s![.., ..80]));
    within("runoff, error", relative_l1(&h, &expected), ..0.01);
}

/// Each step adds less than half a unit in the last place of the depth.
#[test]
fn light_rain_raises_a_deep_lake() {
    let bed = Array2::zeros((1, 4));
    let [h, ..] = flood(1.0, "--set t_end=36 --set rain=10", &bed, &(&bed + 10.0), &[]);
    within("deep lake, error of the rise", largest(&((h - 10.0) / 1e-4 - 1.0)), ..0.01);
}

#[test]
fn a_lake_stays_at_rest_on_steep_terrain() {
    let bed = create_steep_terrain();
    let depth = bed.mapv(|z| (2400.0 - z).max(0.0));
    let [h, ..] = flood(10.0, "--set t_end=20", &bed, &depth, &[]);
    let change = Zip::from(&bed).and(&(h - depth)).map_collect(|z, &h| if z.is_nan() { 0.0 } else { h });
    within("mountain lake, change of depth", largest(&change), ..1e-5);
}

#[test]
fn nodata_cells_are_the_same_walls_as_the_sides() {
    let bed = Array2::from_shape_fn((12, 17), |(y, x)| 0.2 * (0.5 * x as f64 + 0.3 * y as f64).sin());
    let depth = Array2::from_shape_fn(bed.dim(), |(y, x)| if x + y < 9 { 2.0 } else { 1.0 });
    let expected = flood(1.0, "--set t_end=8", &bed, &depth, &[]);
    let interior = s![1..13, 2..19];
    let add_frame = |cells: &Array2<f64>, value| {
        let mut framed = Array2::from_elem((15, 20), value);
        framed.slice_mut(interior).assign(cells);
        framed
    };
    for frame_depth in [f64::NAN, 5.0] {
        let actual =
            flood(1.0, "--set t_end=8", &add_frame(&bed, f64::NAN), &add_frame(&depth, frame_depth), &[]);
        for (actual, expected) in actual.iter().zip(&expected) {
            within("nodata frame, difference", largest(&(&actual.slice(interior) - expected)), ..1e-5);
        }
    }
}

#[test]
fn a_given_bed_is_dry_where_no_depth_is_given() {
    let bed = Array2::zeros((3, 40));
    let [h] = solve("@flood --set t_end=1", &[("z", &bed)], ["h"]);
    assert_eq!(h, bed);
    let depth = Array2::from_shape_fn(bed.dim(), |(_, x)| if x < 10 { 1.0 } else { f64::NAN });
    let [h, ..] = flood(1.0, "--set t_end=2", &bed, &depth, &[]);
    check_volume("nodata depths", &bed, &h, 0.25);
}

#[test]
fn water_in_a_pit_of_one_cell_comes_to_rest() {
    let depth = array![[0.0, 1.0, 0.0]];
    let [h, hu, _] =
        flood(1.0, "--set t_end=20", &array![[10.0, 0.0, 10.0]], &depth, &[("hu", &(5.0 * &depth))]);
    assert_eq!(h, depth);
    within("pit, discharge", largest(&hu), ..0.06);
}
