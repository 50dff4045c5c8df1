//! Initial values that depend on each other.

use halogrid_core::Scalar::F64;
use halogrid_core::prelude::*;

use crate::support::open;

#[test]
fn an_initial_value_sees_earlier_ones_as_they_are_stored_and_through_their_boundaries() {
    let source = "state a: u8 boundary wrap = 100.4 * x
        state b: f32 boundary edge = a[x-1, y]
        var wall: f32 = sum_all(b)
        state c: f32 boundary constant(wall + 1) = b + 1
        var next: f32 = 2 * wall
        state d: f32 boundary(x0: constant(next), x1: edge) = c[x+1, y]
        var total: f64 = sum_all(d[x-1, y])";
    let (device, size) = (open(halogrid_cpu::provider()), Size::new(4, 1));
    let compiled = device.compile(&Program::parse(source).unwrap()).unwrap();
    let mut d = device.array::<f32>(size, Halo::NONE).unwrap();
    // a is [0, 100, 201, 255], so b is [255, 0, 100, 201], and wall is 556.
    let report = compiled.call().fresh_state("d", &mut d).run(0).unwrap();
    assert_eq!(d.download().unwrap(), ndarray::array![[1.0, 101.0, 202.0, 557.0]]);
    assert_eq!(report.var("total"), Some(F64(1112.0 + 304.0)));

    // What the caller gives stands in for an initial value, also in those that follow.
    let report = compiled.call().fresh_state("d", &mut d).var("wall", 7).run(0).unwrap();
    assert_eq!((d.download().unwrap()[[0, 3]], report.var("total")), (8.0, Some(F64(14.0 + 304.0))));
}
