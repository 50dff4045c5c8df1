//! The variables and attributes of a series, and the offsets of its records.

use std::fs::File;
use std::io::{Read, Seek};

use anyhow::{Context, Result, ensure};
use halogrid_core::ElementType::{self, F16, F32, F64, I16, I32, U8, U16, U32};
use netcdf_reader::classic::data::compute_record_stride;
use netcdf_reader::classic::header::{ClassicHeader, parse_header};
use netcdf_writer::NcAttrValue::{self, Bytes, Chars, Doubles, Floats, Ints, Shorts};
use netcdf_writer::{DimensionId, NcFileBuilder, NcFormat, NcVariable, NcWriteOptions};

use super::grid_mapping::{Attributes, describe_axis, describe_grid_mapping, list_cell_centres};
use crate::files::Snapshot;
use crate::grid::Grid;

/// The version of the names and attributes. Format 1 had no run id, grid mapping, coordinates or fill values.
const VERSION: i32 = 2;
const VERSION_ATTRIBUTE: &str = "halogrid_format";
const RUN_ID_ATTRIBUTE: &str = "halogrid_run";
const FILL_VALUE: &str = "_FillValue";
/// The bytes of the header that count the records.
pub const RECORD_COUNT: std::ops::Range<usize> = 4..8;
/// The most that one variable can take in a record, and in its name.
const MAX_VARIABLE_BYTES: u64 = u32::MAX as u64 - 3;
const MAX_NAME_BYTES: usize = 256;
/// How much of an existing file is read to find its header.
const MAX_HEADER_BYTES: u64 = 16 << 20;

pub struct Layout {
    header: ClassicHeader,
    /// What precedes the first record: the header, with a record count of 0, and the fixed-size variables.
    pub prefix: Vec<u8>,
    first_record_offset: u64,
    pub record_bytes: u64,
}

/// Converts `value` to the stored type of `element`, so an unsigned one wraps as the cells do.
fn to_attribute(element: ElementType, value: f64) -> NcAttrValue {
    match element {
        F64 => Doubles(vec![value]),
        F32 | F16 => Floats(vec![value as f32]),
        I32 | U32 => Ints(vec![value as i64 as i32]),
        I16 | U16 => Shorts(vec![value as i64 as i16]),
        U8 => Bytes(vec![value as i64 as i8]),
    }
}

/// Encodes a series without records. The names of the dimensions are reserved in programs, so none can clash.
fn encode_prefix(grids: &[&Grid], fill_values: &[Option<f64>], snapshot: Snapshot) -> Result<Vec<u8>> {
    let (mut file, size) = (NcFileBuilder::new(), grids.first().map_or(snapshot.size, |grid| grid.size));
    file.add_attribute("Conventions", Chars("CF-1.8".into()))?;
    file.add_attribute("source", Chars("halogrid".into()))?;
    file.add_attribute(VERSION_ATTRIBUTE, Ints(vec![VERSION]))?;
    if let Some(run_id) = snapshot.metadata.run_id {
        file.add_attribute(RUN_ID_ATTRIBUTE, Chars(format!("{run_id:08x}")))?;
    }
    let step = file.add_unlimited_dimension("step")?;
    let (y, x) = (file.add_dimension("y", size.ny as u64)?, file.add_dimension("x", size.nx as u64)?);
    let mut add_variable = |name: &str, dimensions: &[DimensionId], element, attributes: Attributes| {
        ensure!(name.len() <= MAX_NAME_BYTES, "`{name}` is longer than {MAX_NAME_BYTES} bytes");
        let variable = match element {
            F64 => file.add_variable::<f64>(name, dimensions)?,
            F32 | F16 => file.add_variable::<f32>(name, dimensions)?,
            I32 | U32 => file.add_variable::<i32>(name, dimensions)?,
            I16 | U16 => file.add_variable::<i16>(name, dimensions)?,
            U8 => file.add_variable::<i8>(name, dimensions)?,
        };
        let unsigned = matches!(element, U8 | U16 | U32).then(|| ("_Unsigned", Chars("true".into())));
        for (attribute, value) in unsigned.into_iter().chain(attributes) {
            file.add_variable_attribute(variable, attribute, value)?;
        }
        Ok(variable)
    };
    // The format's widest integer has 32 bits, and a run can be longer than that.
    add_variable("step", &[step], F64, Vec::new())?;
    for (name, value) in snapshot.report.vars() {
        add_variable(name, &[step], value.ty().element(), Vec::new())?;
    }
    // A program may use this name, but none with a hyphen.
    let mut names = snapshot.report.vars().map(|(name, _)| name).chain(grids.iter().map(|grid| &*grid.name));
    let mapping_name = if names.any(|name| name == "spatial_ref") { "spatial-ref" } else { "spatial_ref" };
    for (Grid { name, element, .. }, fill_value) in grids.iter().zip(fill_values) {
        let mut attributes = Vec::from_iter(fill_value.map(|it| (FILL_VALUE, to_attribute(*element, it))));
        // With the second, xarray lists the grid mapping as a coordinate, and keeps it through arithmetic.
        attributes.extend(["grid_mapping", "coordinates"].map(|key| (key, Chars(mapping_name.into()))));
        add_variable(name, &[step, y, x], *element, attributes)?;
    }
    let georeference = snapshot.get_georeference(grids);
    let mapping = add_variable(mapping_name, &[], I32, describe_grid_mapping(&georeference))?;
    if let Some(transform) = georeference.transform.filter(|transform| !transform.is_rotated()) {
        let crs = georeference.crs.as_ref();
        let columns = add_variable("x", &[x], F64, describe_axis(0, crs))?;
        let rows = add_variable("y", &[y], F64, describe_axis(1, crs))?;
        for (variable, centres) in [columns, rows].into_iter().zip(list_cell_centres(transform, size)) {
            file.write_variable(variable, &centres)?;
        }
    }
    file.write_variable(mapping, &[0_i32])?;
    Ok(file.to_vec(NcWriteOptions::offset64())?.1)
}

impl Layout {
    /// Returns the layout for `grids`, each with its entry of `fill_values`, and for the vars of `snapshot`.
    pub fn new(grids: &[&Grid], fill_values: &[Option<f64>], snapshot: Snapshot) -> Result<Self> {
        let prefix = encode_prefix(grids, fill_values, snapshot).context("NetCDF cannot hold it")?;
        let layout = Self::parse(prefix).context("cannot encode the NetCDF header")?;
        for NcVariable { name, record_size, .. } in &layout.header.variables {
            let fits = *record_size <= MAX_VARIABLE_BYTES;
            ensure!(fits, "`{name}` is past NetCDF's limit of 4 GiB a frame; use .npy");
        }
        Ok(layout)
    }

    /// Parses the `start` of a file, if that has 64-bit offsets and records.
    fn parse(mut start: Vec<u8>) -> Option<Self> {
        let header = start.starts_with(b"CDF\x02").then(|| parse_header(&start, NcFormat::Offset64))?.ok()?;
        let first_record_offset = header.variables.iter().find(|it| it.is_record_var)?.data_offset;
        let record_bytes = compute_record_stride(&header.variables).ok()?;
        start.truncate(first_record_offset as usize);
        start.get_mut(RECORD_COUNT)?.fill(0);
        Some(Self { header, prefix: start, first_record_offset, record_bytes })
    }

    /// Reads the layout and the record count of a series in any format so far. Another file gives `None`.
    pub fn read(mut file: &File) -> Result<Option<(Self, u32)>> {
        let mut start = Vec::new();
        file.rewind().and_then(|()| file.take(MAX_HEADER_BYTES).read_to_end(&mut start))?;
        let Some(layout) = Self::parse(start) else { return Ok(None) };
        let Some(version) = layout.get_attribute(VERSION_ATTRIBUTE).and_then(NcAttrValue::as_f64) else {
            return Ok(None);
        };
        ensure!(
            version <= VERSION.into(),
            "it is in format {version}, and this halogrid reads formats up to {VERSION}; update halogrid"
        );
        let record_count = layout.header.numrecs as u32;
        Ok(Some((layout, record_count)))
    }

    pub fn get_record_offset(&self, record_index: u32) -> u64 {
        self.first_record_offset.saturating_add(u64::from(record_index) * self.record_bytes)
    }

    fn get_attribute(&self, name: &str) -> Option<&NcAttrValue> {
        Some(&self.header.global_attributes.iter().find(|attribute| attribute.name == name)?.value)
    }

    pub fn get_run_id(&self) -> Option<&NcAttrValue> {
        self.get_attribute(RUN_ID_ATTRIBUTE)
    }

    /// Returns the fill value of the variable `name`.
    pub fn get_fill_value(&self, name: &str) -> Option<&NcAttrValue> {
        Some(&self.header.variables.iter().find(|it| it.name == name)?.attribute(FILL_VALUE)?.value)
    }

    /// Describes the variables of a record. Layouts for which this is equal can share records.
    pub fn describe_record(&self) -> impl Iterator<Item = impl PartialEq + use<>> {
        self.header.variables.iter().filter(|variable| variable.is_record_var).map(|variable| {
            let offset = variable.data_offset.wrapping_sub(self.first_record_offset);
            let (is_unsigned, shape) = (variable.attribute("_Unsigned").is_some(), variable.shape());
            (variable.name.clone(), variable.dtype.clone(), is_unsigned, shape[1..].to_vec(), offset)
        })
    }
}
