//! Grids in and out of .npy, PNG, JPEG and GIF.

use halogrid_core::ndarray::array;
use image::{GrayImage, ImageBuffer, Luma, Rgb, RgbImage};

use crate::support::{Outcome, Scratch, outside_data};

const VIRIDIS_ENDS: [[u8; 3]; 2] = [[68, 1, 84], [253, 231, 37]];

fn copying(scratch: &Scratch, element: &str) {
    scratch.write("copy.halo", ["r", "g", "b"].map(|name| format!("state {name}: {element} = 0\n")).concat());
}

fn npy(descr: &str, fortran_order: &str, shape: &str, data: &[u8]) -> Vec<u8> {
    let header = format!("{{'descr': '{descr}', 'fortran_order': {fortran_order}, 'shape': {shape}, }}\n");
    [b"\x93NUMPY\x01\x00", &(header.len() as u16).to_le_bytes()[..], header.as_bytes(), data].concat()
}

#[test]
fn npy_of_any_real_type_and_order_gives_the_same_grid() {
    let scratch = Scratch::new();
    copying(&scratch, "f32");
    let (by_rows, by_columns) = ([1u8, 2, 3, 4, 5, 6], [1u8, 4, 2, 5, 3, 6]);
    let files = [
        npy(">f8", "False", "(2, 3)", by_rows.map(|value| f64::from(value).to_be_bytes()).as_flattened()),
        npy("<i8", "True", "(2, 3)", by_columns.map(i64::from).map(i64::to_le_bytes).as_flattened()),
        npy(">u2", "True", "(2, 3, 1)", by_columns.map(u16::from).map(u16::to_be_bytes).as_flattened()),
        npy(
            "<f2",
            "False",
            "(2, 3)",
            by_rows.map(|value| halogrid_core::f16::from(value).to_le_bytes()).as_flattened(),
        ),
        npy("|i1", "False", "(2, 3)", &by_rows),
    ];
    for file in files {
        scratch.write("in.npy", file);
        scratch.halogrid("run copy.halo --in r=in.npy --out r=out.npy").stdout_text();
        assert_eq!(scratch.read_npy::<f32>("out.npy"), array![[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]].into_dyn());
    }
    scratch.write("in.npy", npy("<c8", "False", "(1, 1)", &[0; 8]));
    scratch.halogrid("run copy.halo --in r=in.npy").assert_fails(1, &["<c8"]);
}

/// By way of `f32`, this would become a tie, and then 1.
#[test]
fn a_file_of_doubles_is_rounded_once_to_halves() {
    let scratch = Scratch::new();
    scratch.write("half.halo", "input h: f16\noutput v: f32\nv = h");
    scratch.write_npy("in.npy", &[1, 1], [1.0 + 0.5f64.powi(11) + 0.5f64.powi(40)]);
    scratch.halogrid("run half.halo --in h=in.npy --out v=out.npy").stdout_text();
    assert_eq!(scratch.read_npy::<f32>("out.npy"), array![[1.0 + 1.0 / 1024.0]].into_dyn());
}

#[test]
fn channels_are_split_and_joined() {
    let scratch = Scratch::new();
    copying(&scratch, "u8");
    // Wide enough that the rows move in several bands.
    let photo = RgbImage::from_fn(700, 400, |x, y| Rgb([x as u8, y as u8, (x / 3 + y) as u8]));
    photo.save(scratch.path("in.png")).unwrap();
    scratch.halogrid("run copy.halo --in r,g,b=in.png --out b,g,r=out.npy --out g=g.png").stdout_text();
    assert_eq!(
        image::open(scratch.path("g.png")).unwrap().as_luma8(),
        Some(&GrayImage::from_fn(700, 400, |_, y| Luma([y as u8])))
    );
    scratch.halogrid("run copy.halo --in b,g,r=out.npy --out r,g,b=out.png").stdout_text();
    assert!(image::open(scratch.path("out.png")).unwrap().as_rgb8() == Some(&photo));
    scratch.halogrid("run copy.halo --in r=in.png").assert_fails(1, &["colour", "--grey", "r,g,b="]);
}

#[test]
fn images_keep_their_values() {
    let scratch = Scratch::new();
    copying(&scratch, "u16");
    let deep = ImageBuffer::from_fn(5, 3, |x, y| Luma([(x * 9000 + y) as u16]));
    deep.save(scratch.path("deep.png")).unwrap();
    scratch.halogrid("run copy.halo --in r=deep.png --out r=out.png").stdout_text();
    assert_eq!(image::open(scratch.path("out.png")).unwrap().as_luma16(), Some(&deep));

    RgbImage::from_fn(16, 8, |x, _| Rgb([if x < 8 { 40 } else { 200 }; 3]))
        .save(scratch.path("grey.jpg"))
        .unwrap();
    scratch.halogrid("run copy.halo --in r=grey.jpg --out r=out.npy").stdout_text();
    let cells = scratch.read_npy::<u16>("out.npy");
    assert!(cells.shape() == [8, 16] && cells[[7, 0]].abs_diff(40) <= 2 && cells[[0, 15]].abs_diff(200) <= 2);
}

#[test]
fn floats_are_coloured_on_one_scale_for_all_frames() {
    let scratch = Scratch::new();
    scratch.write("p.halo", "state u: f32 = if x == 2 { 0 / 0 } else { x }\nu = u + 1");
    scratch
        .halogrid("run p.halo --size 3x2 --steps 2 --every 1 --out u=u.gif --out u={step}.png")
        .stdout_text();
    let mut options = gif::DecodeOptions::new();
    options.set_color_output(gif::ColorOutput::RGBA);
    let frames = options.read_info(std::fs::File::open(scratch.path("u.gif")).unwrap()).unwrap().into_iter();
    let rows: Vec<[[u8; 3]; 3]> = frames
        .map(Result::unwrap)
        .map(|frame| [0, 4, 8].map(|at| frame.buffer[at..at + 3].try_into().unwrap()))
        .collect();
    assert_eq!((rows.len(), [rows[0][0], rows[2][1]], rows[0][2]), (3, VIRIDIS_ENDS, [255, 0, 255]));
    assert!(rows[0][1] == rows[1][0] && rows[1][1] == rows[2][0] && rows[1][0] != rows[1][1]);
    for (step, row) in rows.iter().enumerate() {
        assert_eq!(
            &image::open(scratch.path(&format!("{step}.png"))).unwrap().as_bytes()[..9],
            row.as_flattened()
        );
    }
}

#[test]
fn frames_are_coloured_again_when_a_late_one_widens_the_scale() {
    let scratch = Scratch::new();
    scratch.write("p.halo", "state u: f32 = x\nu = if step == 29 { 4 * x } else { x }");
    scratch
        .halogrid("run p.halo --size 2x1 --steps 45 --every 1 --out u=u.gif --out u={step}.png")
        .stdout_text();
    let frames = gif::Decoder::new(std::fs::File::open(scratch.path("u.gif")).unwrap()).unwrap().into_iter();
    let indices = Vec::from_iter(frames.map(|frame| frame.unwrap().buffer[1]));
    assert_eq!(indices, Vec::from_iter((0..=45).map(|step| if step == 30 { 254 } else { 63 })));
    assert!(
        (0..=45).all(|step| (scratch.read(&format!("{step}.png")) == scratch.read("45.png")) == (step != 30))
    );
}

#[test]
fn an_output_keeps_its_permissions_and_its_link() {
    use std::os::unix::fs::{PermissionsExt, symlink};
    let scratch = Scratch::new();
    scratch.write("real.npy", "old");
    std::fs::set_permissions(scratch.path("real.npy"), PermissionsExt::from_mode(0o640)).unwrap();
    symlink("real.npy", scratch.path("link.npy")).unwrap();
    scratch.halogrid("run @heat --size 3x2 --out u=link.npy").stdout_text();
    assert!(scratch.path("link.npy").is_symlink() && scratch.read_npy::<f32>("real.npy").shape() == [2, 3]);
    assert_eq!(scratch.path("real.npy").metadata().unwrap().permissions().mode() & 0o777, 0o640);
}

#[test]
fn every_pngsuite_image_is_read_and_interlacing_changes_nothing() {
    let Some(directory) = outside_data("pngsuite") else { return };
    let scratch = Scratch::new();
    copying(&scratch, "u16");
    let read = |name: &str| {
        scratch
            .halogrid("run copy.halo --out r,g,b=out.npy --in")
            .arg(format!("r,g,b={}", directory.join(name).display()))
            .stdout_text();
        scratch.read("out.npy")
    };
    let names = directory.read_dir().unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap());
    let names: Vec<_> = names.filter(|name| name.ends_with(".png")).collect();
    assert!(names.len() > 100);
    for name in names {
        let cells = read(&name);
        assert!(name.strip_prefix("basi").is_none_or(|rest| read(&format!("basn{rest}")) == cells), "{name}");
    }
}

#[test]
fn a_type_mismatch_names_the_flag_that_converts_it() {
    let scratch = Scratch::new();
    copying(&scratch, "u8");
    scratch.write_npy("in.npy", &[1, 5], [-3.0, 0.5, 1.5, 300.0, f64::NAN]);
    scratch.halogrid("run copy.halo --in r=in.npy").assert_fails(1, &["-3.0 at x 0, y 0", "u8", "--clamp"]);
    scratch.halogrid("run copy.halo --in r=in.npy --clamp --out r=out.npy").stdout_text();
    assert_eq!(scratch.read_npy::<u8>("out.npy"), array![[0, 0, 2, 255, 0]].into_dyn());

    ImageBuffer::from_fn(3, 1, |x, _| Luma([[0_u16, 51 * 257, 65535][x as usize]]))
        .save(scratch.path("deep.png"))
        .unwrap();
    scratch.halogrid("run copy.halo --in r=deep.png").assert_fails(1, &["13107", "--rescale"]);
    scratch.halogrid("run copy.halo --in r=deep.png --rescale --out r=out.npy").stdout_text();
    assert_eq!(scratch.read_npy::<u8>("out.npy"), array![[0, 51, 255]].into_dyn());
    copying(&scratch, "f32");
    scratch.halogrid("run copy.halo --in r=deep.png --rescale --out r=out.npy").stdout_text();
    assert_eq!(scratch.read_npy::<f32>("out.npy"), array![[0.0, 0.2, 1.0]].into_dyn());
}

#[test]
fn a_path_may_hold_anything() {
    use std::os::unix::ffi::OsStrExt;
    let scratch = Scratch::new();
    copying(&scratch, "i32");
    scratch.write_npy("in.npy", &[1, 2], [4, -5]);
    let latin1 = std::ffi::OsStr::from_bytes(b"r=caf\xE9 {step}.tif");
    scratch.halogrid("run copy.halo --in r=in.npy --out ./a=b.nc --out").arg(latin1).stdout_text();
    let mut run = scratch.halogrid("run copy.halo --in");
    run.arg(std::ffi::OsStr::from_bytes(b"r=caf\xE9 1.tif")).args(["--out", "r=~/été, a=b.NPY"]);
    run.env("HOME", scratch.path("")).stdout_text();
    assert_eq!(scratch.read_npy::<i32>("été, a=b.NPY"), array![[4, -5]].into_dyn());
    assert!(scratch.path("a=b.nc").exists());
}

#[test]
fn the_files_of_another_npy_library_are_read() {
    let Some(directory) = outside_data("npy") else { return };
    let scratch = Scratch::new();
    scratch.write("p.halo", ["a", "b", "c", "d"].map(|name| format!("state {name}: f32\n")).concat());
    let run = |name: &str| {
        let mut run = scratch.halogrid("run p.halo --out a,b,c,d=out.npy --in");
        run.arg(format!("a,b,c,d={}", directory.join(format!("example_{name}.npy")).display()));
        run
    };
    for name in
        ["big_endian_fortran", "big_endian_standard", "little_endian_fortran", "little_endian_standard"]
    {
        run(&format!("f64_{name}")).stdout_text();
        assert!(scratch.read_npy::<f32>("out.npy").into_iter().eq((0..24_u8).map(f32::from)), "{name}");
    }
    run("bool_standard").stdout_text();
    run("c64_little_endian_standard").assert_fails(1, &["<c16", ".real"]);
}

#[test]
fn compressed_tiles_may_reach_past_the_edge() {
    let scratch = Scratch::new();
    copying(&scratch, "u8");
    scratch.write("in.tif", include_bytes!("../cases/lzw_tiles.tif"));
    scratch.halogrid("run copy.halo --in r=in.tif --out r=out.npy").stdout_text();
    assert_eq!(
        scratch.read_npy::<u8>("out.npy"),
        halogrid_core::ndarray::ArrayD::from_elem(vec![15, 17], 10)
    );
}
