//! The scale of float channels, and JPEG output.

use crate::support::{Outcome, Scratch};

pub fn count_gif_frames(scratch: &Scratch, name: &str) -> usize {
    gif::Decoder::new(&scratch.read(name)[..]).unwrap().into_iter().map(Result::unwrap).count()
}

#[test]
fn float_channels_keep_their_scale_when_one_overshoots() {
    let scratch = Scratch::new();
    for (peak, grey, expected) in [
        (1.0, 0.4, [255, 102, 102]),
        (1.01, 0.4, [255, 102, 102]),
        (2.5, 0.4, [255, 102, 102]),
        (30.0, 12.0, [30, 12, 12]),
        (256.5, 102.0, [255, 102, 102]),
    ] {
        scratch
            .write("p.halo", format!("state r: f32 = {peak}\nstate g: f32 = {grey}\nstate b: f32 = {grey}"));
        scratch.halogrid("run p.halo --size 1x1 --out r,g,b=out.png --out r,g,b=out.gif").stdout_text();
        assert_eq!(image::open(scratch.path("out.png")).unwrap().as_bytes(), expected, "peak {peak}");
        let gif = scratch.read("out.gif");
        let frame = gif::Decoder::new(&gif[..]).unwrap().into_iter().next().unwrap().unwrap();
        assert_eq!(frame.palette.unwrap()[..3], expected, "peak {peak}");
    }
}

#[test]
fn a_jpeg_shows_what_the_png_does() {
    let scratch = Scratch::new();
    let states =
        "state r: u8 = 3 * x\nstate g: u8 = 5 * y\nstate b: u8 = 90\nstate u: f32 = x + y\nu = u + 1";
    scratch.write("p.halo", states);
    for names in ["r", "r,g,b", "u"] {
        let outputs =
            format!("--out {names}={{step}}.png --out {names}={{step}}.jpg --out {names}=last.JPEG");
        scratch.halogrid(&format!("run p.halo --size 61x43 --steps 2 --every 1 {outputs}")).stdout_text();
        assert!(scratch.read("last.JPEG").starts_with(b"\xFF\xD8"));
        for step in 0..=2 {
            let [png, jpeg] =
                ["png", "jpg"].map(|format| image::open(scratch.path(&format!("{step}.{format}"))).unwrap());
            assert_eq!((jpeg.color(), jpeg.width(), jpeg.height()), (png.color(), 61, 43));
            let max_error = png.as_bytes().iter().zip(jpeg.as_bytes()).map(|(a, b)| a.abs_diff(*b)).max();
            assert!(max_error <= Some(8), "{names}: {max_error:?}");
        }
    }
    scratch.halogrid("run p.halo --size 2x2 --out r,g=two.jpg").assert_fails(1, &["JPEG shows 1 grid, or 3"]);
    scratch.halogrid("run p.halo --size 65501x1 --out r=wide.jpg").assert_fails(1, &["65500"]);
}
