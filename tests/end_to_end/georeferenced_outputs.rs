//! The CRS, transform and nodata of .tif and .nc outputs, as rasterio and xarray read them.

use crate::formats::run_script_test;
use crate::support::outside_data;

const SCRIPT: &str = "georeferenced_outputs.py";

#[test]
fn real_rasters_keep_their_position_and_mask() {
    let Some(directory) = outside_data("rasters") else { return };
    run_script_test(SCRIPT, "test_real_rasters", Some(&directory));
}

#[test]
fn south_up_rotated_and_one_row_geotiffs_keep_their_transform() {
    run_script_test(SCRIPT, "test_geotiff_transforms", None);
}

#[test]
fn geographic_and_projected_netcdf_inputs_keep_their_position() {
    run_script_test(SCRIPT, "test_netcdf_inputs", None);
}

#[test]
fn gdal_reads_outputs_without_georeferencing_the_right_way_up() {
    run_script_test(SCRIPT, "test_no_georeferencing", None);
}

#[test]
fn a_nodata_value_masks_no_valid_cell() {
    run_script_test(SCRIPT, "test_nodata_values", None);
}
