//! Encodes the images and animations that notebooks show.

use numpy::PyReadonlyArray3;
use png::{ColorType, Compression, Encoder, EncodingError};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

/// The palette index of NaN. The lower ones are the colour map, as in the command line's images.
const NAN_INDEX: usize = 255;
const NAN_COLOUR: [u8; 3] = [255, 0, 255];

/// Returns a PNG of `frames`, whose axes are frame, row and column. Several frames make an animated PNG.
///
/// The samples are grey levels if `is_grey`, and otherwise indices of the colour map, with 255 for NaN.
#[pyfunction]
pub fn encode_png(
    frames: PyReadonlyArray3<'_, u8>,
    is_grey: bool,
    frame_milliseconds: u16,
) -> PyResult<Vec<u8>> {
    let (samples, (frame_count, height, width)) = (frames.as_slice()?, frames.as_array().dim());
    let encode = || -> Result<Vec<u8>, EncodingError> {
        let mut bytes = Vec::new();
        let mut encoder =
            Encoder::new(&mut bytes, width.try_into().unwrap_or(0), height.try_into().unwrap_or(0));
        encoder.set_compression(Compression::Balanced);
        if !is_grey {
            let colours =
                (0..NAN_INDEX).map(|index| colorous::VIRIDIS.eval_rational(index, NAN_INDEX).into_array());
            encoder.set_color(ColorType::Indexed);
            encoder.set_palette(Vec::from_iter(colours.chain([NAN_COLOUR]).flatten()));
        }
        if frame_count > 1 {
            encoder.set_animated(frame_count as u32, 0)?;
            encoder.set_frame_delay(frame_milliseconds, 1000)?;
        }
        let mut writer = encoder.write_header()?;
        samples.chunks(width * height).try_for_each(|frame| writer.write_image_data(frame))?;
        writer.finish().map(|()| bytes)
    };
    frames.py().detach(encode).map_err(|error| PyValueError::new_err(format!("cannot encode a PNG: {error}")))
}
