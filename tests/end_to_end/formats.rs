//! Files as NumPy, Pillow and tifffile save them, and ours as those and xarray open them.

use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};

use crate::support::{Outcome, Scratch, built, report_missing_dependency, root};

/// Each type, its name in NumPy, and a value near the end of its range.
const TYPES: [(&str, &str, f64); 8] = [
    ("f32", "float32", -1.5),
    ("f64", "float64", 0.1),
    ("f16", "float16", 1000.5),
    ("i32", "int32", -2147483647.0),
    ("u32", "uint32", 4294967200.0),
    ("i16", "int16", -32767.0),
    ("u16", "uint16", 65400.0),
    ("u8", "uint8", 200.0),
];

/// Runs a script of `tests/peers` in the Python environment `formats`.
fn build_script_command(scratch: &Scratch, script: &str) -> Option<Command> {
    let python = Path::new(env!("CARGO_TARGET_TMPDIR")).with_file_name("python/formats/bin/python");
    if !python.exists() {
        report_missing_dependency("the Python environment `formats`");
        return None;
    }
    let mut command = scratch.command(python);
    command.arg(root().join("tests/peers").join(script));
    Some(command)
}

/// Runs the test `name` of `script` on the built command, with any `directory` of input files.
pub fn run_script_test(script: &str, name: &str, directory: Option<&Path>) {
    let scratch = Scratch::new();
    let Some(mut command) = build_script_command(&scratch, script) else { return };
    command.arg(built("halogrid")).arg(name).args(directory).stdout_text();
}

fn python(scratch: &Scratch, arguments: &str) -> Option<Command> {
    let mut command = build_script_command(scratch, "formats.py")?;
    command.args(arguments.split_whitespace());
    Some(command)
}

fn numbers(values: &Value) -> Vec<f64> {
    match values {
        Value::Array(values) => values.iter().flat_map(numbers).collect(),
        value => vec![value.as_f64().unwrap()],
    }
}

#[test]
fn files_that_others_saved_give_the_cells_that_they_were_given() {
    let scratch = Scratch::new();
    let Some(mut save) = python(&scratch, "save") else { return };
    save.stdout_text();
    let files = Vec::from_iter(scratch.files().into_iter().filter(|name| name.contains('.')));
    assert!(files.len() > 150);
    scratch.write("copy.halo", ["a", "b", "c", "d"].map(|name| format!("state {name}: f64 = 0\n")).concat());
    for file in files {
        let expected = scratch.read_npy::<f64>(&format!("expected/{file}.npy"));
        let names = ["a", "b", "c", "d"][..expected.shape()[2]].join(",");
        let mut run = scratch.halogrid(&format!("run copy.halo --device cpu:0 --out {names}=out.npy --in"));
        run.arg(format!("{names}={file}")).stdout_text();
        let cells = scratch.read_npy::<f64>("out.npy");
        assert!(cells.shape()[..2] == expected.shape()[..2] && cells.iter().eq(&expected), "{file}");
    }

    scratch.write("byte.halo", "state a: u8");
    scratch.halogrid("run byte.halo --in a=other/colour.png --grey --out a=out.npy").stdout_text();
    assert_eq!(scratch.read_npy::<u8>("out.npy"), scratch.read_npy::<u8>("other/grey.npy"));
    scratch.halogrid("run copy.halo --in a,b,c=other/jpeg.tif --out a,b,c=out.npy").stdout_text();
    let (cells, colour) = (scratch.read_npy::<f64>("out.npy"), [200.0, 100.0, 50.0]);
    assert!(cells.iter().zip(colour.iter().cycle()).all(|(cell, exact)| (cell - exact).abs() <= 3.0));
    scratch.halogrid("run byte.halo --in a=other/stack.tif").assert_fails(1, &["several pages"]);
    scratch.halogrid("run byte.halo --in a=other/lzma.tif").assert_fails(1, &["LZW, Deflate"]);
}

#[test]
fn series_tiffs_and_checkpoints_open_elsewhere_with_every_type() {
    let scratch = Scratch::new();
    let tiffs = TYPES.map(|(element, ..)| format!("{element}.tif")).join(" ");
    let Some(mut show) = python(&scratch, &format!("show run.nc some.nc run.ckpt joined.tif {tiffs}")) else {
        return;
    };
    let states = TYPES.map(|(element, _, start)| {
        format!("state g_{element}: {element} = f64({start:?}) + x + 3 * y\ng_{element} = g_{element} + 1\n")
    });
    let vars = "var time: f64 = 0\nvar half: f32 = 0\nvar down: i32 = 0\nvar high: u32 = 4000000000
time = time + 0.25\nhalf = half + 0.5\ndown = down - 1\nhigh = high + 1\noutput twice: i16\ntwice = 2 * down";
    scratch.write("p.halo", states.concat() + vars);
    // Fifteen cells of one or two bytes need padding, and the steps pass the largest i32.
    let mut run = scratch.halogrid(
        "run p.halo --device cpu:0 --size 3x5 --steps 5 --every 2 --first-step 2147483645 --out run.nc \
         --out twice=some.nc --out g_i16,twice=joined.tif --checkpoint run.ckpt",
    );
    run.args(TYPES.map(|(element, ..)| format!("--out=g_{element}={element}.tif"))).stdout_text();

    let shown = show.json();
    let (series, some, checkpoint, steps) = (&shown[0], &shown[1], &shown[2], [0.0, 2.0, 4.0, 5.0]);
    assert_eq!(series.as_object().unwrap().len(), 14);
    for (name, dtype, start, rate) in [
        ("step", "float64", 2147483645.0, 1.0),
        ("time", "float64", 0.0, 0.25),
        ("half", "float32", 0.0, 0.5),
        ("down", "int32", 0.0, -1.0),
        ("high", "uint32", 4e9, 1.0),
    ] {
        assert_eq!([&series[name]["type"], &series[name]["axes"]], [dtype, "step"]);
        assert_eq!(numbers(&series[name]["values"]), steps.map(|step| start + rate * step), "{name}");
    }
    for (index, (element, dtype, start)) in TYPES.into_iter().enumerate() {
        let name = format!("g_{element}");
        let is_near = |values: &Value, steps: &[f64]| {
            let expected =
                steps.iter().flat_map(|step| (0..15).map(move |cell| start + f64::from(cell) + step));
            let values = numbers(values);
            values.len() == 15 * steps.len() && expected.zip(values).all(|(a, b)| (a - b).abs() < 1e-12)
        };
        let widened = dtype.replace("float16", "float32");
        assert_eq!([&series[&name]["type"], &series[&name]["axes"]], [&widened, "step y x"]);
        assert!(is_near(&series[&name]["values"], &steps), "{name}");
        for last in [&checkpoint[&name], &shown[4 + index]["cells"]] {
            assert!(
                last["type"] == dtype && last["values"][4][2].is_number() && is_near(&last["values"], &[5.0]),
                "{name}"
            );
        }
    }
    assert_eq!(numbers(&some["down"]["values"]), [-2.0, -4.0, -5.0]);
    assert_eq!(some["twice"]["values"][2][4], json!([-10, -10, -10]));
    assert_eq!(shown[3]["cells"]["values"][0][1], json!([-32761, -10]));
}
