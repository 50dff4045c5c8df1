//! The files of `tests/cases/rasters`, each of which stands for a kind of fault.

use super::{build_command, create_scratch, read_rows};
use crate::support::{Outcome, peak_mib, root};

const CELLS: &str = "10 11 12 13 14 / 20 21 22 23 24 / 30 31 32 33 34";

#[test]
fn each_file_gives_its_stored_values() {
    let (scratch, masked) = (create_scratch(), CELLS.replace("22", "NaN"));
    let sparse = vec![[["NaN"; 16], ["7"; 16]].concat().join(" "); 16].join(" / ");
    scratch.write("12:00.nc", scratch.read("packed_classic.nc"));
    for (arguments, expected) in [
        ("nodata.tif", &*masked),
        ("nodata.asc", &masked),
        ("packed_classic.nc", &masked),
        ("packed_netcdf4.nc:depth", &masked),
        ("12:00.nc:depth[1]", &masked),
        ("packed_netcdf4.nc:depth[0]", "0 0 0 0 0 / 0 0 NaN 0 0 / 0 0 0 0 0"),
        ("nodata.tif --nodata keep", &CELLS.replace("22", "-9999")),
        ("packed_classic.nc --nodata -1.5", &CELLS.replace("22", "-1.5")),
        ("sparse.tif", &sparse),
        ("min_is_white.tif", CELLS),
        ("zstd.tif", CELLS),
        ("twelve_bits.pgm", "1000 1100 1200 1300 1400 / 2000 2100 2200 2300 2400 / 3000 3100 3200 3300 3400"),
        ("classes.png", "2 3 1 2 3 / 3 1 2 3 1 / 1 2 3 1 2"),
        ("two.npz:b", "-10 -11 -12 -13 -14 / -20 -21 -22 -23 -24 / -30 -31 -32 -33 -34"),
        ("rain.csv:mm_per_hour", "0 12.5 40 3.25"),
    ] {
        assert_eq!(read_rows(&scratch, arguments), expected, "{arguments}");
    }
}

#[test]
fn an_error_names_the_cause() {
    let scratch = create_scratch();
    for (arguments, causes) in [
        ("imagej_stack.tif", &["several pages", "4 slices"][..]),
        ("truncated.jpg", &["truncated"]),
        ("two.npz", &["several arrays: a, b", "FILE:KEY"]),
        ("two.npz:c", &["no array `c`", "a, b"]),
        ("rain.csv", &["minute, mm_per_hour", "FILE:KEY"]),
        ("packed_classic.nc:height", &["no variable `height`", "it has: depth"]),
        ("packed_classic.nc:depth[2]", &["outside `time`", "0 to 1"]),
        ("nodata.tif:z", &["remove `:z`"]),
        ("nodata.tif", &["x 2, y 1", "--nodata"]),
        ("nodata.asc --clamp", &["x 2, y 1", "--nodata"]),
        ("nodata.tif --nodata 0.5", &["0.5 at x 2, y 1"]),
    ] {
        build_command(&scratch, "i16", arguments).assert_fails(1, causes);
    }
    build_command(&scratch, "i16", "nodata.tif --nodata none").assert_fails(2, &["`keep`"]);
}

#[test]
fn a_series_gives_back_every_type() {
    let scratch = create_scratch();
    for (element, start) in
        [("u8", 200), ("u16", 65000), ("u32", 4000000000_i64), ("i16", -32767), ("f16", 100)]
    {
        scratch.write("p.halo", format!("state u: {element} = f64({start}.0) + x + 3 * y\nu = u + 1"));
        scratch
            .halogrid("run p.halo --device cpu:0 --size 3x2 --steps 2 --every 1 --out run.nc")
            .stdout_text();
        let format_row = |first: i64| format!("{first} {} {}", first + 1, first + 2);
        for (arguments, first) in [("run.nc", start + 2), ("run.nc:u[0]", start)] {
            assert_eq!(
                read_rows(&scratch, arguments),
                [format_row(first), format_row(first + 3)].join(" / ")
            );
        }
    }
    scratch.write("format_1.nc", std::fs::read(root().join("tests/cases/format_1.nc")).unwrap());
    assert_eq!(read_rows(&scratch, "format_1.nc:step"), "3 13 23");
}

#[cfg(target_os = "linux")]
#[test]
fn no_second_copy_of_the_grid_is_held() {
    let scratch = create_scratch();
    scratch
        .halogrid("run f64.halo --device cpu:0 --size 4096x4096 --steps 0 --out a=a.tif --out a=a.nc")
        .stdout_text();
    let measure_peak = |arguments| {
        peak_mib(&mut scratch.halogrid(&format!("run f64.halo --device cpu:0 --steps 0 {arguments}")))
    };
    let baseline_mib = measure_peak("--size 4096x4096");
    for arguments in ["--in a=a.tif", "--in a=a.nc"] {
        // A grid takes 128 MiB.
        assert!(measure_peak(arguments) < baseline_mib + 100, "{arguments}");
    }
}
