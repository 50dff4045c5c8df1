//! `blur.halo` and `canny.halo`, beside what OpenCV gives for the image of `tests/cases/opencv`.

use std::path::PathBuf;

use halogrid_core::ndarray::ArrayD;

use super::{largest, within};
use crate::support::{Outcome, Scratch, read_npy, root};

fn get_fixture_path(name: &str) -> PathBuf {
    root().join(format!("tests/cases/opencv/{name}.npy"))
}

fn filtered(arguments: &str, output: &str) -> ArrayD<u8> {
    let scratch = Scratch::new();
    let mut command = scratch.halogrid(&format!("run {arguments} --device cpu:0 --out {output}=out.npy"));
    command.arg(format!("--in=img={}", get_fixture_path("img").display())).stdout_text();
    scratch.read_npy("out.npy")
}

#[test]
fn the_blur_is_opencvs_rounded_to_a_level() {
    for (settings, theirs) in [("", "blur_6"), ("--const R=2 --set sigma=0.8", "blur_2")] {
        let ours = filtered(&format!("@blur {settings}"), "blurred").mapv(f32::from);
        within(
            theirs,
            largest(&(ours - read_npy::<f32>(&get_fixture_path(theirs))).mapv(f64::from)),
            ..0.501,
        );
    }
}

#[test]
fn a_sigma_wider_than_the_radius_gives_the_same_blur_and_a_sigma_of_zero_none() {
    let [expected, actual] = ["--const R=20", ""]
        .map(|radius| filtered(&format!("@blur --set sigma=5 {radius}"), "blurred").mapv(f64::from));
    within("sigma 5 in several steps", largest(&(actual - expected)), ..=1.0);
    assert_eq!(filtered("@blur --set sigma=0", "blurred"), read_npy::<u8>(&get_fixture_path("img")));
}

#[test]
fn the_edges_are_opencvs_in_every_pixel() {
    for (settings, theirs) in [("", "canny_50"), ("--set low=15 --set high=40", "canny_15")] {
        assert!(
            filtered(&format!("@canny {settings}"), "edges") == read_npy::<u8>(&get_fixture_path(theirs)),
            "{theirs}"
        );
    }
}
