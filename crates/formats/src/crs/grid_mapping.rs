//! The attributes of a CF grid mapping, converted to and from a definition.

use std::collections::BTreeMap;

use super::definition::{Datum, Definition, format_wkt};
use super::projection::Parameter::{
    FalseEasting, FalseNorthing, Latitude, Longitude, Parallel1, Parallel2, Scale,
};
use super::projection::{LAMBERT_CONIC, METHODS, PARAMETERS, POLAR_STEREOGRAPHIC, Parameter, Projection};

const GEOGRAPHIC: &str = "latitude_longitude";
#[rustfmt::skip]
const CENTRAL_MERIDIAN_MAPPINGS: [&str; 4] =
    ["transverse_mercator", "lambert_conformal_conic", "albers_conical_equal_area", "lambert_cylindrical_equal_area"];
/// The ellipsoid that GDAL and pyproj assume if a grid mapping has none.
const WGS84: [f64; 2] = [6378137.0, 298.257223563];

/// Names, each with its values.
type Attributes = Vec<(String, Vec<f64>)>;

/// Returns the attribute for `parameter` in the grid mapping called `mapping_name`.
fn get_attribute_name(parameter: Parameter, mapping_name: &str) -> &'static str {
    match (parameter, mapping_name) {
        (Latitude, _) => "latitude_of_projection_origin",
        (Longitude, "polar_stereographic") => "straight_vertical_longitude_from_pole",
        (Longitude, name) if CENTRAL_MERIDIAN_MAPPINGS.contains(&name) => "longitude_of_central_meridian",
        (Longitude, _) => "longitude_of_projection_origin",
        (Parallel1 | Parallel2, _) => "standard_parallel",
        (Scale, "transverse_mercator") => "scale_factor_at_central_meridian",
        (Scale, _) => "scale_factor_at_projection_origin",
        (FalseEasting, _) => "false_easting",
        (FalseNorthing, _) => "false_northing",
    }
}

/// Converts the grid mapping called `mapping_name`, whose attributes `get_numbers` returns, to WKT.
pub fn convert_to_wkt(mapping_name: &str, get_numbers: impl Fn(&str) -> Vec<f64>) -> Option<String> {
    let get_number = |name: &str| get_numbers(name).first().copied();
    let major_axis = get_number("semi_major_axis").or(get_number("earth_radius"));
    let flattening = get_number("inverse_flattening").or(major_axis.is_none().then_some(WGS84[1]));
    let [minor_axis, meridian] = ["semi_minor_axis", "longitude_of_prime_meridian"].map(get_number);
    let datum = Datum::from_ellipsoid(major_axis.unwrap_or(WGS84[0]), flattening, minor_axis, meridian);
    if mapping_name == GEOGRAPHIC {
        return format_wkt(&datum, None);
    }
    let method = METHODS.iter().find(|method| !mapping_name.is_empty() && method.cf_name == mapping_name)?;
    let read_parameter = |parameter| {
        let values = get_numbers(get_attribute_name(parameter, mapping_name));
        let value = values.get(usize::from(parameter == Parallel2)).copied();
        // Files and versions of CF differ in which of these names they use.
        let get_longitude =
            || get_number("longitude_of_central_meridian").or(get_number("longitude_of_projection_origin"));
        Some((parameter, if parameter == Longitude { value.or_else(get_longitude)? } else { value? }))
    };
    let parameters = PARAMETERS.iter().filter_map(|&(parameter, ..)| read_parameter(parameter));
    format_wkt(&datum, Some(&Projection::new(Some(method), parameters.collect(), 1.0)))
}

/// Returns the `grid_mapping_name` and the numeric attributes of `definition`, unless CF lacks its projection.
pub fn format_grid_mapping(definition: &Definition) -> Option<(String, Attributes)> {
    let Datum { semi_major_axis, inverse_flattening, prime_meridian, .. } = definition.datum;
    let mut attributes = BTreeMap::from([
        ("semi_major_axis", vec![semi_major_axis]),
        ("inverse_flattening", vec![inverse_flattening]),
        ("longitude_of_prime_meridian", vec![prime_meridian]),
    ]);
    let mut mapping_name = GEOGRAPHIC;
    if let Some(projection) = &definition.projection {
        let (method, mut parameters) = (projection.method?, projection.parameters.clone());
        mapping_name = Some(method.cf_name).filter(|name| !name.is_empty())?;
        let latitude = projection.get_value(Latitude);
        if *method == POLAR_STEREOGRAPHIC && latitude.abs() != 90.0 {
            parameters.extend([(Latitude, 90.0_f64.copysign(latitude)), (Parallel1, latitude)]);
            parameters.remove(&Scale);
        } else if *method == LAMBERT_CONIC && !parameters.contains_key(&Parallel1) {
            // CF has no scale factor for this projection.
            parameters.remove(&Scale).is_none_or(|scale| scale == 1.0).then_some(())?;
            parameters.insert(Parallel1, latitude);
        }
        for (parameter, value) in parameters {
            let value = value / parameter.get_unit_size(projection.metres_per_unit);
            attributes.entry(get_attribute_name(parameter, mapping_name)).or_default().push(value);
        }
    }
    let is_finite = attributes.values().flatten().all(|value| value.is_finite());
    is_finite
        .then(|| (mapping_name.into(), attributes.into_iter().map(|(name, it)| (name.into(), it)).collect()))
}
