//! The bytes in which a module crosses the ABI: `HGIR`, the format version as four little-endian
//! bytes, then the module in the postcard format.

use super::Module;
use crate::{Error, Result};

const MAGIC: &[u8; 4] = b"HGIR";

/// The version of the serialised form. A provider reads every version up to its own.
pub const FORMAT_VERSION: u32 = 1;

impl Module {
    pub(crate) fn encode(&self) -> Vec<u8> {
        let mut bytes = [*MAGIC, FORMAT_VERSION.to_le_bytes()].concat();
        postcard::to_extend(self, &mut bytes).expect("a module holds nothing that postcard cannot write");
        bytes
    }

    /// Reads what [`Self::encode`] wrote. The result is not validated.
    pub(crate) fn decode(bytes: &[u8]) -> Result<Self> {
        let Some((version, body)) = bytes.strip_prefix(MAGIC).and_then(<[u8]>::split_first_chunk) else {
            return Err(Error::Argument("these bytes are not a serialised Halogrid program".into()));
        };
        match u32::from_le_bytes(*version) {
            FORMAT_VERSION => postcard::from_bytes(body)
                .map_err(|error| Error::Argument(format!("the serialised program is damaged: {error}"))),
            version => Err(Error::Unsupported(format!(
                "the program is in format {version}, and this build reads format {FORMAT_VERSION}; \
                 update the plugin"
            ))),
        }
    }
}
