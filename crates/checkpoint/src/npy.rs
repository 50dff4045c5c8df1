//! Writes the header of NumPy's .npy files.

use halogrid_core::TensorType;

/// The data starts at a multiple of this, so that the file can be mapped.
const ALIGNMENT: usize = 64;
/// The magic, the version and the header's length.
const PREAMBLE_BYTES: usize = 10;

/// Encodes the header for `element` and `shape`. npyz follows its own only with values that it converts one by one.
pub fn encode_header(element: TensorType, shape: &[usize]) -> Vec<u8> {
    let native_order = if cfg!(target_endian = "little") { '<' } else { '>' };
    let order = if element.bytes() == 1 { '|' } else { native_order };
    let shape = shape.iter().map(usize::to_string).collect::<Vec<_>>().join(", ")
        + if shape.len() == 1 { "," } else { "" };
    let (kind, width) = (&element.name()[..1], element.bytes());
    let text = format!("{{'descr': '{order}{kind}{width}', 'fortran_order': False, 'shape': ({shape}), }}");
    let length = (PREAMBLE_BYTES + text.len() + 1).next_multiple_of(ALIGNMENT) - PREAMBLE_BYTES;
    [b"\x93NUMPY\x01\x00", &(length as u16).to_le_bytes()[..], format!("{text:0$}\n", length - 1).as_bytes()]
        .concat()
}
