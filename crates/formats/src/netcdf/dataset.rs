//! An opened NetCDF file, and look-ups of its variables and attributes.

use std::io::Read;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use anyhow::{Context, Result, anyhow};
use hdf5_reader::{FilterRegistry, Hdf5File};
use netcdf_reader::{
    DynStorage, NcAttrValue, NcDimension, NcFile, NcFormat, NcMetadataMode, NcOpenOptions, NcType,
    NcVariable, RangeRequestStorage,
};

use crate::Source;

/// The identifier under which HDF5 registers Zstandard.
const ZSTD_FILTER: u16 = 32015;
/// The limit for a decoded Zstandard chunk, unless the variable that is read declares larger ones.
const DEFAULT_MAX_CHUNK_BYTES: u64 = 128 << 20;

pub struct Dataset {
    pub file: NcFile,
    storage: DynStorage,
    /// The library does not tell a filter the size of a chunk.
    max_chunk_bytes: Arc<AtomicU64>,
}

/// A variable, with its path from the root group.
#[derive(Clone)]
pub struct Variable<'a> {
    pub path: String,
    pub definition: &'a NcVariable,
}

/// Adds what the user can do to an error of the library.
pub fn explain_error(error: impl std::fmt::Display) -> anyhow::Error {
    let cause = error.to_string();
    if cause.contains("filter id") {
        return anyhow!("its compression is unsupported ({cause}); convert it with `nccopy -F none -d 1`");
    }
    anyhow!("it is damaged or truncated, or is not plain NetCDF: {cause}")
}

fn decompress_zstd(compressed: &[u8], max_bytes: u64) -> std::io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    zstd::Decoder::with_buffer(compressed)?.take(max_bytes).read_to_end(&mut bytes).map(|_| bytes)
}

impl Dataset {
    pub fn open(source: Source) -> Result<Self> {
        let byte_count = source.byte_count();
        let read_range = move |offset, count| Ok(source.read_range(offset, count)?);
        let storage: DynStorage = Arc::new(RangeRequestStorage::new(byte_count, read_range));
        let mut filters = FilterRegistry::new();
        let max_chunk_bytes = Arc::new(AtomicU64::new(DEFAULT_MAX_CHUNK_BYTES));
        let limit = max_chunk_bytes.clone();
        let decompress = move |compressed: &[u8]| decompress_zstd(compressed, limit.load(Ordering::Relaxed));
        filters.register(ZSTD_FILTER, Box::new(move |_, compressed, _| Ok(decompress(compressed)?)));
        let options = NcOpenOptions {
            // Each chunk is read once.
            chunk_cache_bytes: 0,
            // An attribute of an unsupported type must not make the variables unreadable.
            metadata_mode: NcMetadataMode::Lossy,
            filter_registry: Some(filters),
            ..NcOpenOptions::default()
        };
        let file = NcFile::from_storage_with_options(storage.clone(), options).map_err(explain_error)?;
        Ok(Self { file, storage, max_chunk_bytes })
    }

    /// Lets chunks of `byte_count` bytes be decoded, with a checksum after them.
    pub fn allow_chunk_bytes(&self, byte_count: usize) {
        self.max_chunk_bytes.fetch_max((byte_count as u64).saturating_add(4), Ordering::Relaxed);
    }

    /// Returns the variables of every group.
    pub fn list_variables(&self) -> Result<Vec<Variable<'_>>> {
        let root = self.file.root_group().map_err(explain_error)?;
        let (mut variables, mut groups) = (Vec::new(), vec![(String::new(), root)]);
        while let Some((prefix, group)) = groups.pop() {
            for definition in &group.variables {
                variables.push(Variable { path: format!("{prefix}{}", definition.name), definition });
            }
            groups.extend(group.groups.iter().rev().map(|child| (format!("{prefix}{}/", child.name), child)));
        }
        Ok(variables)
    }

    /// Returns the variable called `name` in the group of `near`, or else in the nearest group above.
    pub fn find_variable(&self, name: &str, near: &Variable) -> Option<Variable<'_>> {
        let prefixes = near.path.rmatch_indices('/').map(|(index, _)| &near.path[..=index]).chain([""]);
        prefixes.map(|prefix| format!("{prefix}{name}")).find_map(|path| {
            let definition = self.file.variable(&path).ok()?;
            Some(Variable { path, definition })
        })
    }

    /// Returns the coordinate variable of a `dimension` of `variable`.
    pub fn find_coordinates(&self, dimension: &NcDimension, variable: &Variable) -> Option<Variable<'_>> {
        let coordinates = self.find_variable(&dimension.name, variable)?;
        (coordinates.definition.shape() == [dimension.size]).then_some(coordinates)
    }

    /// Returns the sides of the chunks of `variable`. Each is 1 if it is contiguous.
    pub fn get_chunk_shape(&self, variable: &Variable) -> Result<Vec<usize>> {
        let rank = variable.definition.ndim();
        let chunks = match self.file.format() {
            NcFormat::Nc4 | NcFormat::Nc4Classic => Hdf5File::from_storage(self.storage.clone())
                .and_then(|file| Ok(file.dataset(&variable.path)?.chunks()))
                .map_err(explain_error)?,
            _ => None,
        };
        let Some(chunks) = chunks else { return Ok(vec![1; rank]) };
        let sides =
            chunks.get(..rank).filter(|sides| !sides.contains(&0)).context("its chunks are damaged")?;
        Ok(sides.iter().map(|&side| side as usize).collect())
    }
}

impl Variable<'_> {
    pub fn is_numeric(&self) -> bool {
        self.definition.dtype.is_primitive()
            && !matches!(self.definition.dtype, NcType::Char | NcType::String)
    }

    pub fn get_text(&self, attribute: &str) -> Option<String> {
        let text = self.definition.attribute(attribute)?.value.as_string()?;
        Some(text.trim_matches(['\0', ' ']).into())
    }

    /// Returns the values of a numeric `attribute`, or of a textual one that holds numbers. Empty if there is neither.
    pub fn get_numbers(&self, attribute: &str) -> Vec<f64> {
        let parse_text =
            || self.get_text(attribute)?.split_whitespace().map(|word| word.parse().ok()).collect();
        let numbers = self.definition.attribute(attribute).and_then(|attribute| match &attribute.value {
            NcAttrValue::Chars(_) | NcAttrValue::Strings(_) => parse_text(),
            value => value.as_f64_vec(),
        });
        numbers.unwrap_or_default()
    }

    pub fn get_number(&self, attribute: &str) -> Option<f64> {
        self.get_numbers(attribute).first().copied()
    }
}
