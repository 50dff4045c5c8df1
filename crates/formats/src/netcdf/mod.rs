//! Classic NetCDF and NetCDF-4, with the CF conventions for packing and missing data.

mod coordinates;
mod dataset;
mod selection;

use anyhow::{Result, bail, ensure};
use bytemuck::{Pod, cast_slice};
use halogrid_core::Extent;
use halogrid_core::TensorType::{self, F32, F64, I8, I16, I32, I64, U8, U16, U32, U64};
use netcdf_reader::{NcReadable, NcType};

use self::dataset::{Dataset, Variable, explain_error};
use self::selection::{Selection, select_slice};
use crate::blocks::{BlockSink, Tiling, emit_samples};
use crate::{Metadata, Nodata, Packing, Raster, Source};

/// What NetCDF stores in the float cells that were never written, unless the variable has a `_FillValue`.
const DEFAULT_FLOAT_FILL: f64 = 9.969_209_968_386_869e36;
/// Longer lists of missing values are rejected, since each value is a pass over the cells.
const MAX_MISSING_VALUES: usize = 64;

pub fn has_signature(start: &[u8]) -> bool {
    matches!(start, [b'C', b'D', b'F', 1 | 2 | 5, ..] | [0x89, b'H', b'D', b'F', ..])
}

/// A slice of a variable, whose samples have `sample_type` once `_Unsigned` is applied.
struct NetCdfReader {
    dataset: Dataset,
    path: String,
    selection: Selection,
    sample_type: TensorType,
}

type ReadBlock = fn(&NetCdfReader, Extent, &BlockSink) -> Result<()>;

/// Passes the samples of `extent`, which are stored as `S`, to `sink`.
fn read_block<S: NcReadable + Pod>(reader: &NetCdfReader, extent: Extent, sink: &BlockSink) -> Result<()> {
    let NetCdfReader { dataset, path, selection, sample_type } = reader;
    let hyperslab = selection.get_hyperslab(extent);
    let samples = dataset.file.read_variable_slice::<S>(path, &hyperslab).map_err(explain_error)?;
    match samples.as_slice().filter(|samples| samples.len() == extent.size().cells()) {
        Some(samples) => emit_samples(extent, *sample_type, cast_slice(samples), sink),
        None => bail!("it is damaged: `{path}` does not have the shape of its dimensions"),
    }
}

/// Returns the function that reads the stored type of `variable`, and the type of its samples after `_Unsigned`.
fn select_decoder(variable: &Variable) -> Result<(ReadBlock, TensorType)> {
    let is_unsigned = variable.get_text("_Unsigned").map(|text| text.eq_ignore_ascii_case("true"));
    let (as_unsigned, as_signed) = (is_unsigned == Some(true), is_unsigned == Some(false));
    Ok(match variable.definition.dtype {
        NcType::Float => (read_block::<f32>, F32),
        NcType::Double => (read_block::<f64>, F64),
        NcType::Byte => (read_block::<i8>, if as_unsigned { U8 } else { I8 }),
        NcType::UByte => (read_block::<u8>, if as_signed { I8 } else { U8 }),
        NcType::Short => (read_block::<i16>, if as_unsigned { U16 } else { I16 }),
        NcType::UShort => (read_block::<u16>, if as_signed { I16 } else { U16 }),
        NcType::Int => (read_block::<i32>, if as_unsigned { U32 } else { I32 }),
        NcType::UInt => (read_block::<u32>, if as_signed { I32 } else { U32 }),
        NcType::Int64 => (read_block::<i64>, if as_unsigned { U64 } else { I64 }),
        NcType::UInt64 => (read_block::<u64>, if as_signed { I64 } else { U64 }),
        _ => bail!("`{}` does not hold numbers; choose another variable", variable.path),
    })
}

/// Returns the `_FillValue` and each `missing_value`, as samples of `sample_type`.
fn list_missing_values(variable: &Variable, sample_type: TensorType) -> Vec<f64> {
    let modulus = 2.0_f64.powi(8 * sample_type.bytes() as i32);
    let is_reinterpreted = variable.get_text("_Unsigned").is_some();
    let convert_value = |value: f64| match sample_type {
        F32 => f64::from(value as f32),
        U8 | U16 | U32 | U64 if is_reinterpreted && value < 0.0 => value + modulus,
        I8 | I16 | I32 | I64 if is_reinterpreted && value >= modulus / 2.0 => value - modulus,
        _ => value,
    };
    let mut values = ["_FillValue", "missing_value"].map(|name| variable.get_numbers(name)).concat();
    values.dedup();
    values.into_iter().map(convert_value).collect()
}

pub fn open(source: Source, key: Option<&str>) -> Result<Raster> {
    let dataset = Dataset::open(source)?;
    let (variable, selection) = select_slice(&dataset, key)?;
    let shape =
        variable.definition.shape().into_iter().map(usize::try_from).collect::<Result<Vec<_>, _>>()?;
    let mut metadata = Metadata::new(selection.get_size(&shape).checked()?);
    let (read_block, sample_type) = select_decoder(&variable)?;

    let mut missing_values = list_missing_values(&variable, sample_type);
    let is_short = missing_values.len() <= MAX_MISSING_VALUES;
    ensure!(is_short, "it has more than {MAX_MISSING_VALUES} missing values");
    metadata.georeference.nodata = missing_values.first().copied();
    if matches!(sample_type, F32 | F64) {
        missing_values.push(f64::NAN);
        missing_values.extend(variable.get_number("_FillValue").is_none().then_some(DEFAULT_FLOAT_FILL));
    }
    metadata.nodata = Nodata::from_values(missing_values);
    let scale = variable.get_number("scale_factor").unwrap_or(1.0);
    let offset = variable.get_number("add_offset").unwrap_or(0.0);
    metadata.packing = ((scale, offset) != (1.0, 0.0)).then_some(Packing { scale, offset });
    if let (columns, Some(rows)) = selection.get_spanned(&variable.definition.dimensions) {
        coordinates::read_georeference(&dataset, &variable, [columns, rows], &mut metadata)?;
    }

    let chunk_shape = dataset.get_chunk_shape(&variable)?;
    let chunk_size = selection.get_size(&chunk_shape);
    let slices_per_chunk = chunk_shape.into_iter().fold(1, usize::saturating_mul) / chunk_size.cells();
    let cell_bytes = sample_type.bytes().saturating_mul(slices_per_chunk);
    dataset.allow_chunk_bytes(chunk_size.cells().saturating_mul(cell_bytes));
    let reader = NetCdfReader { path: variable.path, dataset, selection, sample_type };
    Ok(Raster::new(metadata, move |window, sink| {
        let decode_block = |(): &mut (), extent| read_block(&reader, extent, sink);
        Tiling::group_chunks(window, chunk_size).decode_in_parallel(cell_bytes, || Ok(()), decode_block)
    }))
}
