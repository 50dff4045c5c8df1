//! Files as rasterio, xarray, Pillow, NumPy and pandas save and read them. The checks are in `tests/peers/rasters.py`.

use crate::formats::run_script_test;
use crate::support::outside_data;

const SCRIPT: &str = "rasters.py";

#[test]
fn real_rasters_equal_the_masked_read_of_rasterio() {
    let Some(directory) = outside_data("rasters") else { return };
    run_script_test(SCRIPT, "directory", Some(&directory));
}

#[test]
fn geotiffs_of_each_layout_equal_the_masked_read_of_rasterio() {
    run_script_test(SCRIPT, "geotiff", None);
}

#[test]
fn netcdf_variables_of_each_encoding_are_unpacked_and_aligned() {
    run_script_test(SCRIPT, "netcdf", None);
}

#[test]
fn a_crs_keeps_its_meaning_from_each_format_to_each_other() {
    run_script_test(SCRIPT, "crs", None);
}

#[test]
fn images_keep_their_samples_and_indices() {
    run_script_test(SCRIPT, "images", None);
}

#[test]
fn tables_and_archives_of_numpy_and_pandas_are_read() {
    run_script_test(SCRIPT, "tables", None);
}
