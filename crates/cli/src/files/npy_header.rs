//! The header of NumPy's .npy files: the type, the shape and the order of the values that follow.

use std::fs::File;
use std::io::{BufRead, BufReader, Read, Seek};

use anyhow::{Context, Result, anyhow, bail, ensure};
pub use halogrid_checkpoint::npy::encode_header as encode;
use halogrid_core::{Size, TensorType};
use npyz::{DType, Endianness, NpyHeader, Order, TypeChar};

use super::{long_double, swap_bytes};

pub const MAGIC: &[u8] = b"\x93NUMPY";

pub struct Header {
    /// A `longdouble` counts as a wide `f64`.
    pub element: TensorType,
    /// The bytes of one value.
    pub width: usize,
    pub shape: Vec<u64>,
    /// Whether its byte order is not the machine's.
    is_swapped: bool,
    pub order: Order,
}

/// Returns whether a file's header is as short and flat as that of a plain array. npyz allocates whatever length
/// a file claims, and takes time exponential in the nesting of its brackets.
fn is_plain_header(start: &[u8]) -> bool {
    let (length, text) = match *start {
        [_, _, _, _, _, _, 1, _, a, b, ref text @ ..] => (u16::from_le_bytes([a, b]).into(), text),
        [_, _, _, _, _, _, _, _, a, b, c, d, ref text @ ..] => (u32::from_le_bytes([a, b, c, d]), text),
        _ => return false,
    };
    text.get(..length as usize)
        .is_some_and(|text| text.iter().filter(|byte| b"([{".contains(byte)).count() <= 8)
}

impl Header {
    /// Leaves the reader at the first value.
    pub fn read(reader: &mut dyn BufRead) -> Result<Self> {
        ensure!(reader.fill_buf()?.starts_with(MAGIC), "it is not a .npy file; write one with `numpy.save`");
        let is_plain = is_plain_header(reader.fill_buf()?);
        ensure!(is_plain, "its .npy header is damaged, or is not that of a plain array");
        let header = NpyHeader::from_reader(reader).context("its .npy header is damaged")?;
        let unsupported = || {
            let descr = header.dtype().descr();
            anyhow!(
                "its type is {descr}, and only real numbers are read; save it with `.real` or `.astype(float)`"
            )
        };
        let DType::Plain(ty) = header.dtype() else { return Err(unsupported()) };
        let (kind, width) = (ty.type_char(), ty.size_field() as usize);
        let is_long_double = (kind, width) == (TypeChar::Float, long_double::WIDTH);
        let is_match = |it: &TensorType| it.name().starts_with(kind.to_str()) && it.bytes() == width;
        let element = TensorType::ALL.iter().copied().find(is_match);
        let element = element.or(is_long_double.then_some(TensorType::F64)).ok_or_else(unsupported)?;
        let is_swapped = ![Endianness::Irrelevant, Endianness::of_machine()].contains(&ty.endianness());
        Ok(Self { element, width, shape: header.shape().into(), is_swapped, order: header.order() })
    }

    /// Returns the size of its grids, if it has this many channels.
    pub fn get_grid_size(&self, channels: usize) -> Result<Size> {
        let shape = self.shape.as_slice();
        let (ny, nx) = match *shape {
            [nx] if channels == 1 => (1, nx),
            [ny, nx] if channels == 1 => (ny, nx),
            [ny, nx, found] if found == channels as u64 => (ny, nx),
            _ if channels == 1 => bail!(
                "its shape is {shape:?}, and a grid has shape [ny, nx]; \
                 for [ny, nx, channels], give a name for each channel, as in `--in r,g,b=PATH`"
            ),
            _ => bail!("its shape is {shape:?}, and {channels} names need shape [ny, nx, {channels}]"),
        };
        Ok(Size::new(usize::try_from(nx)?, usize::try_from(ny)?).checked()?)
    }

    /// Returns how many bytes the values take. A file that is known to have fewer is rejected.
    pub fn count_data_bytes(&self, reader: &mut BufReader<File>) -> Result<usize> {
        let (shape, metadata) = (&self.shape, reader.get_ref().metadata()?);
        let expected =
            shape.iter().fold(self.width as u128, |bytes, &side| bytes.saturating_mul(side.into()));
        if metadata.is_file() {
            let found = metadata.len().saturating_sub(reader.stream_position()?);
            let is_whole = u128::from(found) >= expected;
            ensure!(is_whole, "it is truncated: shape {shape:?} takes {expected} bytes, and it has {found}");
        }
        Ok(expected.try_into()?)
    }

    /// Fills `bytes` with the next values, in the machine's byte order.
    pub fn read_values(&self, reader: &mut dyn Read, bytes: &mut [u8]) -> Result<()> {
        reader.read_exact(bytes).context("it is truncated")?;
        if self.is_swapped {
            swap_bytes(bytes, self.width);
        }
        Ok(())
    }
}
