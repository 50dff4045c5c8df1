//! NumPy's `longdouble`. Its files do not say which of two layouts they have, so like NumPy this takes the machine's.

use rustc_apfloat::ieee::{Double, Quad, X87DoubleExtended};
use rustc_apfloat::{Float, FloatConvert};

/// The bytes of one value.
pub const WIDTH: usize = 16;

/// Returns the nearest `f64`, or `None` where that would be infinite and the value is not.
pub fn to_f64(bits: u128) -> Option<f64> {
    if cfg!(target_arch = "x86_64") { decode::<X87DoubleExtended>(bits) } else { decode::<Quad>(bits) }
}

/// Decodes the low `bits` as an `F`. The rest is padding.
fn decode<F: FloatConvert<Double>>(bits: u128) -> Option<f64> {
    let value = F::from_bits(bits & u128::MAX >> (128 - F::BITS));
    let nearest = value.convert(&mut false).value;
    (nearest.is_infinite() == value.is_infinite()).then(|| f64::from_bits(nearest.to_bits() as u64))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_layouts_give_the_nearest_f64() {
        let values = [
            (0x3FFD_AAAA_AAAA_AAAA_AAAB, 0x3FFD_5555_5555_5555_5555_5555_5555_5555, Some(1.0 / 3.0)),
            (0xDEAD_C000_A000_0000_0000_0000, 0xC000_4000 << 96, Some(-2.5)),
            (0, 0, Some(0.0)),
            (0x3BCD8 << 60, 0x3BCD << 112, Some(f64::from_bits(1))),
            (0x7FFF8 << 60, 0x7FFF << 112, Some(f64::INFINITY)),
            (0x43FF8 << 60, 0x43FF << 112, None),
        ];
        for (x87, ieee, expected) in values {
            assert_eq!([decode::<X87DoubleExtended>(x87), decode::<Quad>(ieee)], [expected; 2]);
        }
        assert!(decode::<X87DoubleExtended>(0x7FFFC << 60).unwrap().is_nan());
        assert!(decode::<Quad>(0x7FFF8 << 108).unwrap().is_nan());
    }
}
