//! The special values on which arithmetic is most often wrong.

use fastrand::Rng;
use halogrid_core::ElementType;

#[rustfmt::skip]
const SPECIAL_FLOATS: [f64; 24] = [
    // Signed zeros, and ties for rounding.
    0.0, -0.0, 1.0, -1.0, 0.5, -0.5, 1.5, 2.5, -2.5, 2.0, -3.0,
    // The limits of the stored types.
    255.5, 32767.5, -32768.6, 65519.0, 65520.0, 2147483648.0, -2147483904.0, 4294967296.0,
    1e15, -1e-15, f64::INFINITY, f64::NEG_INFINITY, f64::NAN,
];
#[rustfmt::skip]
const SPECIAL_INTEGERS: [i64; 24] = [
    // Small divisors and shift counts.
    0, 1, -1, 2, -2, 3, 7, -7, 31, 32, 33,
    // The limits of the stored types, and integers that `f32` rounds.
    255, 256, -129, 32767, 32768, -32769, 65535, 65536, 16777217, 0x7FFF_FFFF, -0x8000_0000, 0xFFFF_FFFF, 0xFFFF_FF7F,
];

/// Generates `cell` of `grid`. Two consecutive grids hold every pair of special values, and then random values.
pub(super) fn generate_special_value(
    random: &mut Rng,
    grid: usize,
    element: ElementType,
    cell: usize,
) -> f64 {
    let special = (cell < 24 * 24).then_some(if grid.is_multiple_of(2) { cell % 24 } else { cell / 24 });
    match element.range() {
        Some((low, high)) => {
            let value =
                special.map_or_else(|| random.i64(..) >> random.u32(30..64), |index| SPECIAL_INTEGERS[index]);
            (low + (value - low).rem_euclid(high - low + 1)) as f64
        }
        None if let Some(index) = special => SPECIAL_FLOATS[index],
        None => (random.f64() - 0.5) * 2f64.powi(random.i32(-8..8)),
    }
}

/// Generates `cell` as [`generate_special_value`] does, but some random cells have any finite exponent, so that
/// vectors mix large and ordinary angles.
pub(super) fn generate_angle(random: &mut Rng, grid: usize, element: ElementType, cell: usize) -> f64 {
    let max_exponent = if element == ElementType::F64 { f64::MAX_EXP } else { f32::MAX_EXP };
    if cell >= 24 * 24 && random.u8(..4) == 0 {
        return (2.0 * random.f64() - 1.0) * 2f64.powi(random.i32(16..max_exponent));
    }
    generate_special_value(random, grid, element, cell)
}
