//! Every rejection names its cause, and leaves what was there.

use crate::support::{Outcome, Scratch, built, example};

#[test]
fn an_error_names_the_cause_and_keeps_earlier_outputs() {
    let scratch = Scratch::new();
    scratch.write("typo.halo", "state u: f32 = 0\nu = u +* 2");
    scratch.write("nan.halo", "state u: f32 = 0\nvar v: f32 = 2\n\nv = sqrt(v - 1.5)");
    scratch.write("needs.halo", "param k: i32\ninput a: u8\nstate u: f32 = 0\noutput o: f32\no = a * k");
    scratch.write("halo.halo", "state u: f32 boundary halo = 0\nu = u[x+1, y]");
    scratch.write("text.npy", "1,2,3");
    scratch.write("directory.npy/inside", "");
    scratch.write_npy("u.npy", &[2, 3], [0.0f32, 1.0, 2.0, 3.0, 4.5, 300.0]);
    scratch.write_npy("cube.npy", &[2, 2, 2], [0u8; 8]);
    scratch.write_npy("none.npy", &[0, 3], [0u8; 0]);
    scratch.write("cut.npy", &scratch.read("u.npy")[..140]);
    scratch.write("header.npy", &scratch.read("u.npy")[..30]);
    scratch.write("vast.npy", b"\x93NUMPY\x02\x00\xff\xff\xff\xff{");
    scratch.write("nested.npy", [&b"\x93NUMPY\x01\x00\x50\x00"[..], &[b'['; 40], &[b']'; 40]].concat());
    scratch.write("keep.npy", "precious");
    scratch.write("keep.gif", "precious");
    let before = scratch.files();
    let error_cases: &[(&str, i32, &[&str])] = &[
        ("absent.halo --size 3x2", 1, &["cannot read absent.halo"]),
        (
            "typo.halo --size 3x2",
            1,
            &["typo.halo: line 2, column 8", " 2 | u = u +* 2\n   |        ^\nhelp: "],
        ),
        ("nan.halo --size 3x2 --steps 9 --first-step 5", 1, &["line 4, step 6: var `v` became NaN"]),
        ("halo.halo --size 3x2", 1, &["`u`", "halo"]),
        ("@heat", 2, &["--size"]),
        ("@heat --size 3", 2, &["`3` is not a size"]),
        ("@heat --size 0x2", 1, &["0x2 is empty"]),
        ("@heat --size 1073741825x1", 1, &["limit of 2^30"]),
        ("@heat --size 1000000x1000000", 1, &["out of memory", "1000000x1000000"]),
        ("@heat --size 2x3 --in u=u.npy", 1, &["3x2", "2x3"]),
        ("@heat --in u=cube.npy", 1, &["[2, 2, 2]"]),
        ("@heat --in u=none.npy", 1, &["3x0 is empty"]),
        ("@heat --in u=cut.npy", 1, &["cut.npy", "truncated"]),
        ("@heat --in u=header.npy", 1, &["header is damaged"]),
        ("@heat --in u=vast.npy", 1, &["header is damaged"]),
        ("@heat --in u=nested.npy", 1, &["header is damaged"]),
        ("@heat --in u=text.npy", 1, &["not a .npy, PNG, JPEG, TIFF"]),
        ("@heat --in u=absent.npy", 1, &["absent.npy"]),
        ("@heat --in v=u.npy", 1, &["no grid `v`", "it has: u"]),
        ("@heat --in u=u.npy --in u=u.npy", 1, &["two --in"]),
        ("@heat --in u.npy", 2, &["NAME=PATH"]),
        ("@heat --size 3x2 --set alfa=1", 1, &["`alfa`", "alpha"]),
        ("@heat --size 3x2 --set alpha=fast", 2, &["`fast` is not a number"]),
        ("@heat --size 3x2 --set alpha=1e99", 1, &["f32", "1e99"]),
        ("@heat --size 3x2 --const R=1", 1, &["no const `R`"]),
        ("@heat --size 3x2 --steps -1", 2, &["-1"]),
        ("@heat --size 3x2 --every 0", 2, &["--every"]),
        ("@heat --size 3x2 --device cuda", 1, &["no device matches `cuda`", "cpu"]),
        ("@heat --size 3x2 --device discrete:0", 1, &["cpu:0"]),
        ("@heat --size 3x2 --device cpu:x", 2, &["not a device selector"]),
        ("@heat --size 3x2 --out u=u.txt", 2, &[".npy, .png or .gif"]),
        ("@heat --size 3x2 --out u=./keep.npy", 2, &["written twice"]),
        ("@heat --size 3x2 --out u=directory.npy", 1, &["not a plain file"]),
        ("@heat --size 70000x1", 1, &["65535"]),
        // This one would never end, so it also shows that paths are tried before the run.
        ("@heat --size 3x2 --steps 9999999999999999 --out u=absent/u.png", 1, &["no directory absent"]),
        ("needs.halo --in a=u.npy", 1, &["--set k=VALUE"]),
        ("needs.halo --size 3x2 --set k=1", 1, &["--in a=PATH"]),
        ("needs.halo --in a=u.npy --set k=1", 1, &["4.5 at x 1, y 1", "u8"]),
        ("needs.halo --in o=u.npy --set k=1", 1, &["`o` is an output"]),
    ];
    for (arguments, code, causes) in error_cases {
        scratch
            .halogrid(&format!("run {arguments} --out u=keep.npy --out u=keep.gif"))
            .assert_fails(*code, causes);
        assert_eq!(
            (scratch.read("keep.npy"), scratch.read("keep.gif"), scratch.files()),
            (b"precious".into(), b"precious".into(), before.clone()),
            "{arguments}"
        );
    }
    scratch.halogrid("run @heat --size 3x2 --every 2 --out u=keep.npy").assert_fails(2, &["{step}"]);
    for variable in ["HALOGRID_THREADS", "HALOGRID_CPU_PATH"] {
        scratch
            .halogrid("run @heat --size 3x2 --device cpu:0")
            .env(variable, "0")
            .assert_fails(1, &[variable]);
    }
}

#[cfg(target_os = "linux")]
#[test]
fn running_out_of_memory_or_disk_is_an_error() {
    let scratch = Scratch::new();
    scratch.write("keep.npy", "precious");
    let limited = |limit: &str, domain: &str| {
        let mut shell = scratch.command("/bin/sh");
        shell.args(["-c", &format!("ulimit {limit}; exec \"$@\""), "sh"]).arg(built("halogrid"));
        shell.args(["run", &example("heat"), domain, "--out", "u=keep.npy"]);
        // Each thread reserves address space of its own.
        shell.env("HALOGRID_THREADS", "2");
        shell
    };
    limited("-v 1000000", "--size=16384x16384").assert_fails(1, &["out of memory", "16384x16384"]);
    limited("-f 100", "--size=1000x1000").assert_fails(1, &["cannot write `u` to keep.npy"]);
    assert_eq!(
        (scratch.read("keep.npy"), scratch.files()),
        (b"precious".into(), vec!["keep.npy".to_owned()])
    );

    // A small JPEG whose frame header is changed to claim 12288x12288 pixels.
    image::RgbImage::new(8, 8).save(scratch.path("vast.jpg")).unwrap();
    let mut jpeg = scratch.read("vast.jpg");
    let frame = jpeg.windows(2).position(|marker| marker == [0xFF, 0xC0]).unwrap();
    jpeg[frame + 5..frame + 9].copy_from_slice(&[0x30, 0, 0x30, 0]);
    scratch.write("vast.jpg", jpeg);
    limited("-v 600000", "--in=u=vast.jpg").assert_fails(1, &["vast.jpg", "out of memory"]);
}
