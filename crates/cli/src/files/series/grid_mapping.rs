//! The CF coordinate variables and grid mapping that position a series on the map.
//!
//! GDAL takes the first row for the bottom one, unless a decreasing `y` or the attributes `spatial_ref` and
//! `GeoTransform` say otherwise. So a series without coordinates has these attributes too.

use halogrid_core::Size;
use netcdf_writer::NcAttrValue::{self, Chars, Doubles};

use crate::files::{Crs, Georeference, Transform};

pub type Attributes<'a> = Vec<(&'a str, NcAttrValue)>;

/// Returns the attributes of the coordinate variable of `axis`, which is 0 for `x` and 1 for `y`.
pub fn describe_axis(axis: usize, crs: Option<&Crs>) -> Attributes<'static> {
    let mut attributes = vec![("axis", Chars(["X", "Y"][axis].into()))];
    let Some(crs) = crs else { return attributes };
    let (standard_name, units) = if crs.is_geographic {
        (["longitude", "latitude"][axis], Some(["degrees_east", "degrees_north"][axis].into()))
    } else {
        let format_unit = |metres| if metres == 1.0 { "m".into() } else { format!("{metres} m") };
        (["projection_x_coordinate", "projection_y_coordinate"][axis], crs.metres_per_unit.map(format_unit))
    };
    attributes.push(("standard_name", Chars(standard_name.into())));
    attributes.extend(units.map(|units| ("units", Chars(units))));
    attributes
}

/// Returns the values of `x` and of `y` at the centres of the cells of `size`.
pub fn list_cell_centres(transform: Transform, size: Size) -> [Vec<f64>; 2] {
    let columns = (0..size.nx).map(|column| transform.map_point(column as f64 + 0.5, 0.5)[0]);
    let rows = (0..size.ny).map(|row| transform.map_point(0.5, row as f64 + 0.5)[1]);
    [columns.collect(), rows.collect()]
}

/// Returns the attributes of the grid mapping for `georeference`.
pub fn describe_grid_mapping(georeference: &Georeference) -> Attributes<'_> {
    let mut attributes = Attributes::new();
    if let Some(Crs { grid_mapping_name, grid_mapping_parameters, wkt, .. }) = &georeference.crs {
        attributes.extend(grid_mapping_name.clone().map(|name| ("grid_mapping_name", Chars(name))));
        attributes.extend(grid_mapping_parameters.iter().map(|(name, it)| (&**name, Doubles(it.clone()))));
        attributes.extend(wkt.clone().map(|wkt| ("crs_wkt", Chars(wkt))));
    }
    let wkt = georeference.crs.as_ref().and_then(|crs| crs.wkt.clone());
    attributes.push(("spatial_ref", Chars(wkt.unwrap_or_default())));
    let Transform { origin, column_step, row_step } = georeference.transform.unwrap_or(Transform::IDENTITY);
    let format_axis = |axis: usize| format!("{} {} {}", origin[axis], column_step[axis], row_step[axis]);
    attributes.push(("GeoTransform", Chars([0, 1].map(format_axis).join(" "))));
    attributes
}
