//! The georeferencing of a variable, from its CF coordinate variables and its grid mapping.

use anyhow::Result;
use netcdf_reader::{NcDimension, NcType};

use super::dataset::{Dataset, Variable, explain_error};
use super::selection::{Axis, identify_axis};
use crate::{Crs, Metadata, Transform};

/// How far a coordinate may be from an even spacing, in cells.
const SPACING_TOLERANCE: f64 = 0.01;
/// Longer coordinate variables are not read.
const MAX_COORDINATE_COUNT: u64 = 1 << 24;

/// Evenly spaced cell centres.
#[derive(Clone, Copy)]
struct Spacing {
    first: f64,
    last: f64,
    count: f64,
    /// The rounding error of a stored coordinate.
    error: f64,
}

impl Spacing {
    /// Returns the spacing, or NaN if there is one cell.
    fn get_step(self) -> f64 {
        (self.last - self.first) / (self.count - 1.0)
    }

    /// Returns whether cells of size `step` from the edge `origin` have these centres.
    fn matches(self, origin: f64, step: f64) -> bool {
        let tolerance = SPACING_TOLERANCE * step.abs() + self.error;
        [(0.5, self.first), (self.count - 0.5, self.last)]
            .iter()
            .all(|(position, centre)| (origin + position * step - centre).abs() <= tolerance)
    }
}

/// Returns the spacing of `coordinates` in units of `metres_per_unit`, unless it is uneven.
fn read_spacing(
    dataset: &Dataset,
    coordinates: &Variable,
    metres_per_unit: Option<f64>,
) -> Result<Option<Spacing>> {
    let definition = coordinates.definition;
    if !coordinates.is_numeric() || definition.dimensions[0].size > MAX_COORDINATE_COUNT {
        return Ok(None);
    }
    let unit = match (coordinates.get_text("units").as_deref(), metres_per_unit) {
        (Some("km" | "kilometer" | "kilometers" | "kilometre" | "kilometres"), Some(metres)) => {
            1000.0 / metres
        }
        _ => 1.0,
    };
    let values = dataset.file.read_variable_unpacked(&coordinates.path).map_err(explain_error)? * unit;
    let Some((&first, &last)) = values.first().zip(values.last()) else { return Ok(None) };
    let epsilon = if definition.dtype == NcType::Float { f32::EPSILON.into() } else { 0.0 };
    let spacing =
        Spacing { first, last, count: values.len() as f64, error: first.abs().max(last.abs()) * epsilon };
    let step = spacing.get_step();
    let is_even = values.iter().enumerate().skip(1).all(|(index, value)| {
        (first + index as f64 * step - value).abs() <= SPACING_TOLERANCE * step.abs() + spacing.error
    });
    Ok(is_even.then_some(spacing))
}

fn find_grid_mapping<'a>(dataset: &'a Dataset, variable: &Variable) -> Option<Variable<'a>> {
    // The extended form is `name: x y`. xarray drops the attribute in arithmetic, and keeps rioxarray's variable.
    let attribute = variable.get_text("grid_mapping").unwrap_or("spatial_ref".into());
    dataset.find_variable(attribute.split([':', ' ']).next()?, variable)
}

fn read_crs(variable: &Variable, mapping: Option<&Variable>, x: Option<&Variable>) -> Result<Option<Crs>> {
    let wkt = mapping.and_then(|it| it.get_text("crs_wkt").or_else(|| it.get_text("spatial_ref")));
    if let Some(wkt) = wkt.or_else(|| variable.get_text("esri_pe_string")).filter(|wkt| wkt.contains('[')) {
        return Crs::from_wkt(&wkt).map(Some);
    }
    let is_rotated_pole =
        x.and_then(|x| x.get_text("standard_name")).is_some_and(|name| name == "grid_longitude");
    Ok(mapping.filter(|_| !is_rotated_pole).and_then(|mapping| {
        Crs::from_grid_mapping(&mapping.get_text("grid_mapping_name")?, |name| mapping.get_numbers(name))
    }))
}

/// Sets the transform, the CRS and the orientation in `metadata`, for the slice that spans `columns` and `rows`.
pub fn read_georeference(
    dataset: &Dataset,
    variable: &Variable,
    [columns, rows]: [&NcDimension; 2],
    metadata: &mut Metadata,
) -> Result<()> {
    let axes = [columns, rows].map(|dimension| identify_axis(dataset, variable, dimension));
    metadata.orientation.transposes = axes == [Axis::Y, Axis::X];
    let dimensions = if metadata.orientation.transposes { [rows, columns] } else { [columns, rows] };
    let mapping = find_grid_mapping(dataset, variable);
    // A section through time or depth has coordinates too.
    if mapping.is_none() && !(axes.contains(&Axis::X) && axes.contains(&Axis::Y)) {
        return Ok(());
    }
    let [x, y] = dimensions.map(|dimension| dataset.find_coordinates(dimension, variable));
    let crs = read_crs(variable, mapping.as_ref(), x.as_ref())?;
    let declared = match mapping.map(|mapping| mapping.get_numbers("GeoTransform")).as_deref() {
        Some(&[x, a, b, y, d, e]) => Transform::from_tie_point([0.0; 2], [x, y], [a, d], [b, e]),
        _ => None,
    };
    metadata.georeference.transform = match x.zip(y) {
        None => declared,
        Some((x, y)) => {
            let unit = crs.as_ref().and_then(|crs| crs.metres_per_unit);
            let spacings = read_spacing(dataset, &x, unit)?.zip(read_spacing(dataset, &y, unit)?);
            metadata.coordinate_error = spacings.map_or(0.0, |(x, y)| x.error.max(y.error));
            spacings.and_then(|(x, y)| derive_transform(x, y, declared))
        }
    };
    metadata.georeference.crs = crs;
    Ok(())
}

/// GDAL's `declared` transform is exact, but stale once a file is cropped or flipped. So the coordinates decide.
fn derive_transform(x: Spacing, y: Spacing, declared: Option<Transform>) -> Option<Transform> {
    let is_current = |it: &Transform| {
        it.is_rotated()
            || x.matches(it.origin[0], it.column_step[0]) && y.matches(it.origin[1], it.row_step[1])
    };
    let derive =
        || Transform::from_tie_point([0.5; 2], [x.first, y.first], [x.get_step(), 0.0], [0.0, y.get_step()]);
    declared.filter(is_current).or_else(derive)
}
