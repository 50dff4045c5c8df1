//! How values become pixels. One scale serves every frame, so that frames can be compared.

use halogrid_core::ElementType;

/// The palette's last entry shows NaN. The others are the colour map.
const NAN_INDEX: u8 = 255;
const NAN_COLOUR: [u8; 3] = [255, 0, 255];

/// Float channels up to this value are fractions of white that overshoot, as after sharpening. As samples from 0 to
/// 255 they would make an image that looks black.
const MAX_FRACTION: f64 = 8.0;

/// The minimum and maximum finite value so far.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Range(f64, f64);

impl Range {
    pub const EMPTY: Self = Self(f64::INFINITY, f64::NEG_INFINITY);

    pub fn include(&mut self, values: &[f64]) {
        for &value in values.iter().filter(|value| value.is_finite()) {
            self.0 = if value < self.0 { value } else { self.0 };
            self.1 = if value > self.1 { value } else { self.1 };
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Colours {
    /// One grid, through the colour map.
    Mapped(Range),
    /// Each grid is a channel, whose samples are its values times this.
    Channels(f64),
    /// The same with 16 bits, where the values are the samples.
    WideChannels,
}

impl Colours {
    /// Returns whether a PNG holds the cells of these types as they are, whatever their range.
    pub fn are_exact(elements: &[ElementType]) -> bool {
        [ElementType::U8, ElementType::U16]
            .iter()
            .any(|exact| elements.iter().all(|element| element == exact))
    }

    /// Chooses the mapping for grids of `elements` with values in `range`. A GIF or JPEG, which `is_lossy`, has no
    /// 16 bits and is only for display, so a mask of 0 and 1 is made visible there.
    pub fn choose(elements: &[ElementType], range: Range, is_lossy: bool) -> Self {
        let all = |element| elements.iter().all(|&other| other == element);
        let is_float = elements.iter().all(|element| element.range().is_none());
        let is_fraction = if is_float { range.1 <= MAX_FRACTION } else { is_lossy && range.1 <= 1.0 };
        match elements.len() {
            _ if all(ElementType::U16) && !is_lossy => Self::WideChannels,
            1 if !all(ElementType::U8) => Self::Mapped(range),
            _ if all(ElementType::U16) => Self::Channels(1.0 / 257.0),
            _ => Self::Channels(if is_fraction { 255.0 } else { 1.0 }),
        }
    }

    /// Returns the sample of a value, or its entry in the palette.
    pub fn map_value(self, value: f64) -> u16 {
        match self {
            Self::Mapped(_) if value.is_nan() => NAN_INDEX.into(),
            Self::Mapped(Range(low, high)) if low >= high && value.is_finite() => (NAN_INDEX / 2).into(),
            // Halving keeps the widest range finite.
            Self::Mapped(Range(low, high)) => {
                let fraction = (0.5 * value - 0.5 * low) / (0.5 * high - 0.5 * low).max(f64::MIN_POSITIVE);
                ((fraction * f64::from(NAN_INDEX)) as u8).min(NAN_INDEX - 1).into()
            }
            Self::Channels(factor) => ((value * factor + 0.5) as u8).into(),
            Self::WideChannels => value as u16,
        }
    }

    /// Returns the colour of each 8-bit sample of a single grid.
    pub fn build_palette(self) -> Vec<[u8; 3]> {
        let colour = |index: u8| match self {
            Self::Mapped(_) if index == NAN_INDEX => NAN_COLOUR,
            Self::Mapped(_) => colorous::VIRIDIS.eval_rational(index.into(), NAN_INDEX.into()).into_array(),
            Self::Channels(_) | Self::WideChannels => [index; 3],
        };
        (0..=u8::MAX).map(colour).collect()
    }
}
