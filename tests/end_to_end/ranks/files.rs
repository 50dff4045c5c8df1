//! Ranks read and write the same files as one process.

use super::Mpi;
use crate::support::{Outcome, Scratch};

const PROGRAM: &str =
    "param k: f32\nvar n: i32 = 0\ntable t: f32 boundary wrap\ninput a: f32 boundary reflect
state r: f32 boundary edge\nstate g: f32 boundary wrap\noutput o: u8
r = r[x+1, y] + k * g[x, y-1] + a[x-1, y+1] + t[x, y]\ng = g[x-1, y] + r[4, 20] / 64\no = r / 8\nn = n + 1";

/// Returns a .npy file whose values count up, each as `bytes` gives it.
fn npy(descr: &str, fortran: bool, shape: &[usize], bytes: impl Fn(usize) -> Vec<u8>) -> Vec<u8> {
    let (order, sides) =
        (if fortran { "True" } else { "False" }, format!("{shape:?}").replace(['[', ']'], ""));
    let header = format!(
        "{:117}\n",
        format!("{{'descr': '{descr}', 'fortran_order': {order}, 'shape': ({sides}), }}")
    );
    let values = (0..shape.iter().product()).flat_map(|index| bytes(index % 251));
    b"\x93NUMPY\x01\x00\x76\x00".iter().copied().chain(header.bytes()).chain(values).collect()
}

#[test]
fn any_type_order_and_channels_with_frames_and_settings() {
    let Some(mpi) = Mpi::find() else { return };
    for (ranks, fortran) in [(4, false), (6, true), (2, true)] {
        let written = [None, Some(ranks)].map(|ranks| {
            let scratch = Scratch::new();
            scratch.write("p.halo", PROGRAM);
            scratch.write("rg.npy", npy(">f8", fortran, &[29, 37, 2], |value| (value as f64).to_be_bytes().into()));
            scratch.write("t.npy", npy("<i2", !fortran, &[3, 5], |value| (value as i16).to_le_bytes().into()));
            scratch.write("a.npy", npy("<i8", !fortran, &[29, 37], |value| (value as i64).to_le_bytes().into()));
            image::GrayImage::from_fn(37, 29, |x, y| [(3 * x + y) as u8].into()).save(scratch.path("a.png")).unwrap();
            let run = format!(
                "run p.halo --in r,g=rg.npy --in t=t.npy --in a=a.{} --set k=0.5 --set n=7 --steps 5 --every 2 \
                 --out g,r=out/f{{step}}.npy --out o=out/o.npy --out t=out/t.npy --deterministic --device cpu --json",
                if fortran { "npy" } else { "png" }
            );
            scratch.write("out/o.npy", "an earlier file");
            let summary = ranks.map_or_else(|| scratch.halogrid(&run), |ranks| mpi.job(&scratch, ranks, &run)).json();
            let mut files = Vec::from_iter(scratch.path("out").read_dir().unwrap().map(|entry| {
                let entry = entry.unwrap();
                (entry.file_name(), std::fs::read(entry.path()).unwrap())
            }));
            files.sort();
            (summary["vars"].clone(), files)
        });
        assert_eq!((written[0].1.len(), &written[0].0["n"]), (6, &12.into()));
        assert!(written[0] == written[1], "on {ranks} ranks");
    }
}
