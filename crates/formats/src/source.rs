//! The bytes of an input file, readable at any offset from several threads.

use std::fs::File;
use std::io::{self, BufReader, Read, Seek, SeekFrom};
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use encoding_rs_io::DecodeReaderBytesBuilder;

/// The limit for whatever is held whole: a pipe's contents, a CSV file, a decoded image other than TIFF.
pub const MAX_BUFFERED_BYTES: u64 = 512 << 20;
/// The limit for a `.prj` or a world file.
const MAX_SIDECAR_BYTES: u64 = 1 << 16;

/// A file or a buffer, with a position of its own. Clones share the stored bytes.
#[derive(Clone)]
pub struct Source {
    storage: Arc<Storage>,
    byte_count: u64,
    position: u64,
    /// The offset and the value of each byte that reads return instead of the stored one.
    patches: Vec<(u64, u8)>,
}

enum Storage {
    File(File),
    Memory(Vec<u8>),
}

/// Fails unless `byte_count` bytes can be allocated. The image libraries abort the process if an allocation fails.
pub fn ensure_memory(byte_count: usize) -> Result<()> {
    let mut allocation = Vec::<u8>::new();
    let is_available = allocation.try_reserve_exact(byte_count).is_ok();
    // An unused allocation may be optimised away.
    std::hint::black_box(allocation);
    ensure!(is_available, "out of memory: it takes {} MiB; use .npy, which is streamed", byte_count >> 20);
    Ok(())
}

/// Fails unless a buffer of `byte_count` bytes is within the limit, and a decoder has memory for a second one.
pub fn ensure_bufferable(byte_count: u64) -> Result<()> {
    ensure!(
        byte_count <= MAX_BUFFERED_BYTES,
        "it is past the limit of {} MiB for a file that is decoded whole; use a .npy, .tif or .nc file",
        MAX_BUFFERED_BYTES >> 20
    );
    ensure_memory(2 * byte_count as usize)
}

/// Decodes UTF-8, or UTF-16 with a byte order mark. Invalid bytes become U+FFFD.
pub fn decode_text(bytes: impl Read) -> impl Read {
    DecodeReaderBytesBuilder::new().encoding(Some(encoding_rs::UTF_8)).bom_override(true).build(bytes)
}

/// Reads the text of the file beside `path` that has `extension`, in lower or upper case, and parses it.
pub fn parse_sidecar<T>(
    path: &Path,
    extension: &str,
    parse: impl FnOnce(&str) -> Result<T>,
) -> Result<Option<T>> {
    let candidates = [path.with_extension(extension), path.with_extension(extension.to_uppercase())];
    let Some(sidecar) = candidates.iter().find(|candidate| candidate.is_file()) else { return Ok(None) };
    let read = || parse(&io::read_to_string(decode_text(File::open(sidecar)?.take(MAX_SIDECAR_BYTES)))?);
    read().map(Some).with_context(|| format!("cannot read {}", sidecar.display()))
}

impl Source {
    fn new(byte_count: u64, storage: Storage) -> Self {
        Self { storage: Arc::new(storage), byte_count, position: 0, patches: Vec::new() }
    }

    /// Creates a source over bytes in memory.
    pub fn from_bytes(bytes: Vec<u8>) -> Self {
        Self::new(bytes.len() as u64, Storage::Memory(bytes))
    }

    /// Creates a source over a file of which nothing has been consumed. A pipe cannot seek, so it is read into memory.
    pub fn from_file(reader: BufReader<File>) -> Result<Self> {
        let metadata = reader.get_ref().metadata()?;
        if metadata.is_file() {
            return Ok(Self::new(metadata.len(), Storage::File(reader.into_inner())));
        }
        let mut bytes = Vec::new();
        ensure_bufferable(reader.take(MAX_BUFFERED_BYTES + 1).read_to_end(&mut bytes)? as u64)?;
        Ok(Self::from_bytes(bytes))
    }

    pub(crate) fn byte_count(&self) -> u64 {
        self.byte_count
    }

    /// Makes later reads return `bytes` at `offset`. The file and earlier clones are unchanged.
    pub(crate) fn patch_bytes(&mut self, offset: u64, bytes: impl IntoIterator<Item = u8>) {
        self.patches.extend((offset..).zip(bytes));
    }

    /// Fails unless the file holds `byte_count` bytes at `offset`.
    pub(crate) fn check_range(&self, offset: u64, byte_count: u64) -> io::Result<()> {
        let end = offset.saturating_add(byte_count);
        if end <= self.byte_count {
            return Ok(());
        }
        let message = format!("it is truncated: its data reaches byte {end}, and it has {}", self.byte_count);
        Err(io::Error::new(io::ErrorKind::UnexpectedEof, message))
    }

    pub(crate) fn read_exact_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        self.check_range(offset, buffer.len() as u64)?;
        Self { position: offset, ..self.clone() }.read_exact(buffer)
    }

    pub(crate) fn read_range(&self, offset: u64, byte_count: usize) -> io::Result<Vec<u8>> {
        self.check_range(offset, byte_count as u64)?;
        let mut bytes = bytemuck::try_zeroed_vec(byte_count).map_err(|()| io::ErrorKind::OutOfMemory)?;
        self.read_exact_at(offset, &mut bytes).map(|()| bytes)
    }
}

impl Read for Source {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = match &*self.storage {
            Storage::Memory(bytes) => (&bytes[self.position.min(self.byte_count) as usize..]).read(buffer)?,
            #[cfg(unix)]
            Storage::File(file) => std::os::unix::fs::FileExt::read_at(file, buffer, self.position)?,
            #[cfg(windows)]
            Storage::File(file) => std::os::windows::fs::FileExt::seek_read(file, buffer, self.position)?,
        };
        for &(offset, value) in &self.patches {
            if let Some(index) = offset.checked_sub(self.position).filter(|&index| index < count as u64) {
                buffer[index as usize] = value;
            }
        }
        self.position += count as u64;
        Ok(count)
    }
}

impl Seek for Source {
    fn seek(&mut self, target: SeekFrom) -> io::Result<u64> {
        let position = match target {
            SeekFrom::Start(offset) => Some(offset),
            SeekFrom::Current(distance) => self.position.checked_add_signed(distance),
            SeekFrom::End(distance) => self.byte_count.checked_add_signed(distance),
        };
        self.position = position.ok_or(io::ErrorKind::InvalidInput)?;
        Ok(self.position)
    }
}
