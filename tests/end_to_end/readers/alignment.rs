//! Inputs must cover the same cells of the map.

use super::{build_command, create_scratch, read_rows};
use crate::support::{Outcome, Scratch};

const UTM_33N: &str = "Projection UTM\nZone 33\nDatum WGS84\nUnits METERS\nParameters\n";

/// Writes a grid with the size and the cell size of `nodata.tif`.
fn write_grid(scratch: &Scratch, corner: &str, prj: &str) {
    scratch.write("b.asc", format!("ncols 5 nrows 3 {corner} cellsize 30\n{}", "1 ".repeat(15)));
    scratch.write("b.prj", prj);
}

#[test]
fn georeferencing_that_disagrees_is_rejected() {
    let scratch = create_scratch();
    let mut run = build_command(&scratch, "f64", "nodata.tif --in b=b.asc");
    write_grid(&scratch, "xllcenter 500015.001 yllcenter 6599925", UTM_33N);
    run.stdout_text();
    write_grid(&scratch, "xllcorner 500015 yllcorner 6599910", UTM_33N);
    run.assert_fails(1, &["nodata.tif starts at (500000, 6600000)", "b.asc starts at (500015, 6600000)"]);
    write_grid(&scratch, "xllcorner 500000 yllcorner 6599910", &UTM_33N.replace("33", "32"));
    run.assert_fails(1, &["EPSG:32633", "EPSG:32632"]);
    write_grid(&scratch, "xllcorner 500000 yllcorner 6599910", "PROJCS[");
    run.assert_fails(1, &["b.prj", "well-known text"]);
    build_command(&scratch, "f64", "nodata.tif --in b=zstd.tif").stdout_text();
    build_command(&scratch, "f64", "packed_classic.nc --in b=nodata.tif").stdout_text();
}

#[test]
fn a_south_up_input_is_flipped_only_beside_a_north_up_one() {
    let scratch = create_scratch();
    scratch.write("classes.pgw", "30\n0\n0\n30\n500015\n6599925\n");
    let (stored, flipped) = ("2 3 1 2 3 / 3 1 2 3 1 / 1 2 3 1 2", "1 2 3 1 2 / 3 1 2 3 1 / 2 3 1 2 3");
    assert_eq!(read_rows(&scratch, "classes.png"), stored);
    assert_eq!(read_rows(&scratch, "classes.png --in b=nodata.tif"), flipped);

    // The cells of a checkpoint cannot be flipped, so its order is kept.
    scratch.write("f64.halo", "input a: f64\nstate b: f64 = 0");
    build_command(&scratch, "f64", "classes.png --checkpoint run.ckpt").stdout_text();
    assert!(read_rows(&scratch, "nodata.tif --resume run.ckpt").starts_with("30 31"));
    write_grid(&scratch, "xllcorner 0 yllcorner 0", "");
    build_command(&scratch, "f64", "b.asc --resume run.ckpt")
        .assert_fails(1, &["disagrees", "the checkpoint"]);
}
