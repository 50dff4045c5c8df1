"""Checks that rasterio and xarray read Halogrid's .tif and .nc as they read its inputs.

Usage: georeferenced_outputs.py HALOGRID TEST [ARGUMENT], in an empty directory.
"""

import subprocess
import sys
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import rasterio
import xarray
from numpy.typing import NDArray
from rasterio.crs import CRS
from rasterio.errors import NotGeoreferencedWarning
from rasterio.transform import Affine

Cells = NDArray[Any]

CELLS = np.array([[10.0, 11, 12, 13, 14], [20, 21, np.nan, 23, 24], [30, 31, 32, 33, 34]])
UTM = CRS.from_epsg(32633)
NORTH_UP = Affine(30, 0, 500000, 0, -30, 6600000)
OUTPUTS = ["--out=u=out.tif", "--out=u=out.nc"]


def run_program(source: str, *arguments: str) -> None:
    Path("p.halo").write_text(source)
    subprocess.run([sys.argv[1], "run", "p.halo", "--device=cpu:0", *arguments], check=True)


def write_geotiff(path: str, cells: Cells, transform: Affine = NORTH_UP, nodata: float | None = None) -> None:
    height, width = cells.shape
    with rasterio.open(path, "w", "GTiff", width, height, 1, UTM, transform, cells.dtype, nodata) as raster:
        raster.write(cells, 1)


def read_last_band(path: str) -> tuple[Cells, Affine, CRS]:
    """Returns the cells with NaN where they are masked, the transform and the CRS."""
    with rasterio.open(path) as raster:
        masked = raster.read(raster.count, masked=True)
        assert not np.isnan(masked.compressed()).any(), f"{path} has NaN that is not masked"
        return masked.astype(np.float64).filled(np.nan), raster.transform, raster.crs


def flip_to_north_up(cells: Cells, transform: Affine) -> tuple[Cells, Affine]:
    if transform.e < 0:
        return cells, transform
    return cells[::-1], transform * Affine(1, 0, 0, 0, -1, len(cells))


def assert_same_raster(
    cells: Cells, transform: Affine, expected_cells: Cells, expected_transform: Affine
) -> None:
    """GDAL presents every NetCDF file north-up, so both sides are compared in that orientation."""
    cells, transform = flip_to_north_up(cells, transform)
    expected_cells, expected_transform = flip_to_north_up(expected_cells, expected_transform)
    np.testing.assert_array_equal(cells, expected_cells)
    np.testing.assert_allclose(transform[:6], expected_transform[:6], rtol=1e-11, atol=1e-11)


def assert_outputs_match(input_path: str) -> None:
    expected_cells, expected_transform, expected_crs = read_last_band(input_path)
    for path in ["out.tif", "out.nc"]:
        cells, transform, crs = read_last_band(path)
        assert_same_raster(cells, transform, expected_cells, expected_transform)
        assert crs == expected_crs, f"{path} has {crs}, and {input_path} has {expected_crs}"
    with xarray.open_dataset("out.nc") as series:
        assert list(series.data_vars) == ["u"]
        mapping = series[series.u.grid_mapping].attrs
        assert (CRS.from_wkt(mapping["crs_wkt"]) if "crs_wkt" in mapping else None) == expected_crs
        transform = Affine.from_gdal(*map(float, mapping["GeoTransform"].split()))
        assert_same_raster(series.u[-1].values, transform, expected_cells, expected_transform)
        if transform.b == 0:
            np.testing.assert_allclose(series.x, transform.c + transform.a * (np.arange(series.x.size) + 0.5))
            np.testing.assert_allclose(series.y, transform.f + transform.e * (np.arange(series.y.size) + 0.5))
        else:
            assert "x" not in series.coords


def check_input(path: str) -> None:
    """Copies the raster at `path` directly, through a checkpoint, and through each output."""
    print(path)
    source = "state u: f64\nu = u"
    run_program(source, f"--in=u={path}", "--checkpoint=c", *OUTPUTS)
    assert_outputs_match(path)
    if not path.endswith(".nc"):
        assert read_last_band("out.tif")[1] == read_last_band(path)[1]
    Path("out.tif").unlink()
    run_program(source, "--resume=c", "--steps=1", *OUTPUTS)
    assert_outputs_match(path)
    for extension in ["nc", "tif"]:
        Path(f"out.{extension}").rename(f"copy.{extension}")
    for extension in ["nc", "tif"]:
        run_program(source, f"--in=u=copy.{extension}", *OUTPUTS)
        assert_outputs_match(path)


def test_real_rasters(directory: str) -> None:
    paths = [path for path in Path(directory).iterdir() if path.suffix in {".tif", ".asc"}]
    assert paths
    for path in paths:
        check_input(str(path))


def test_geotiff_transforms() -> None:
    for name, cells, transform in [
        ("south_up", CELLS, Affine(30, 0, 500000, 0, 30, 6599910)),
        ("rotated", CELLS, NORTH_UP * Affine.rotation(20)),
        ("one_row", CELLS[1:2], NORTH_UP),
    ]:
        write_geotiff(f"{name}.tif", np.nan_to_num(cells, nan=-9999), transform, nodata=-9999)
        check_input(f"{name}.tif")


def test_netcdf_inputs() -> None:
    geographic = [{"units": f"degrees_{direction}"} for direction in ["east", "north"]]
    projected = [{"standard_name": f"projection_{axis}_coordinate", "units": "m"} for axis in "xy"]
    for names, attributes, crs, (left, top), spacing in [
        (["lon", "lat"], geographic, CRS.from_epsg(4326), (10.125, 59.875), 0.25),
        (["x", "y"], projected, UTM, (500015, 6599985), 30),
    ]:
        for row_order in [1, -1]:
            x, y = left + spacing * np.arange(5), top - spacing * np.arange(3)
            xarray.Dataset(
                {
                    "z": (names[::-1], CELLS[::row_order], {"grid_mapping": "crs"}),
                    "crs": ((), 0, {"crs_wkt": crs.to_wkt()}),
                },
                {names[0]: (names[0], x, attributes[0]), names[1]: (names[1], y[::row_order], attributes[1])},
            ).to_netcdf("in.nc")
            check_input("in.nc")


def test_no_georeferencing() -> None:
    np.save("in.npy", CELLS)
    # The var has the name that the grid mapping would take.
    for source in ["state u: f32", "state u: f16\nvar spatial_ref: i32 = 1"]:
        run_program(source, "--in=u=in.npy", *OUTPUTS)
        for path in ["out.tif", "netcdf:out.nc:u"]:
            cells, transform, crs = read_last_band(path)
            np.testing.assert_array_equal(cells, CELLS)
            assert transform.is_identity and crs is None
        # It has no position that could disagree with that of another input.
        write_geotiff("in.tif", CELLS)
        run_program("state u: f32\nstate v: f32", "--in=u=out.nc:u", "--in=v=in.tif", "--out=u=copy.tif")
        assert_same_raster(*read_last_band("copy.tif")[:2], CELLS, NORTH_UP)


def assert_masked_cells(expected: Cells) -> None:
    for path in ["out.tif", "out.nc"]:
        np.testing.assert_array_equal(read_last_band(path)[0], expected, err_msg=path)
    with xarray.open_dataset("out.nc") as series:
        np.testing.assert_array_equal(series.u[-1], expected)


def test_nodata_values() -> None:
    for element, dtype, nodata in [
        ("i16", "i2", -9999),
        ("u8", "u1", 255),
        ("u16", "u2", 65535),
        ("f32", "f4", -9999),
    ]:
        kept = np.nan_to_num(CELLS, nan=nodata)
        write_geotiff("in.tif", kept.astype(dtype), nodata=nodata)
        # In the third step, a valid cell comes to equal the nodata value.
        source = f"state u: {element}\nu = if step == 2 && x + y == 0 {{ {nodata} }} else {{ u }}"
        options = ["--every=1", "--checkpoint=c", *OUTPUTS]
        run_program(source, "--in=u=in.tif", "--nodata=keep", *options)
        run_program(source, "--resume=c", "--steps=1", *options)
        assert_masked_cells(CELLS)
        kept[0, 0] = nodata
        for _ in range(2):
            run_program(source, "--resume=c", "--steps=1", *options)
            assert_masked_cells(kept)
        with xarray.open_dataset("out.nc") as series:
            assert series.step.values.tolist() == [0, 1, 2, 3, 4]

    write_geotiff("in.tif", np.nan_to_num(CELLS).astype("u1"), nodata=0)
    run_program("input z: f32\noutput u: u8\nu = i32(z > 20)", "--in=z=in.tif", *OUTPUTS)
    assert_masked_cells(CELLS > 20)
    run_program("input z: f32\noutput u: f32\nu = z - 10", "--in=z=in.tif", *OUTPUTS)
    assert_masked_cells(CELLS - 10)
    source = "input z: f32\noutput u: f32\nu = if z > 30 { 0 / 0 } else { z }"
    run_program(source, "--in=z=in.tif", "--nodata=keep", *OUTPUTS)
    assert_masked_cells(np.where(CELLS > 30, np.nan, CELLS))

    # 0 is a valid value of the second input.
    np.save("zero.npy", np.zeros_like(CELLS))
    run_program("input z: u8\nstate u: u8", "--in=z=in.tif", "--in=u=zero.npy", "--nodata=keep", *OUTPUTS)
    assert_masked_cells(np.zeros_like(CELLS))


if __name__ == "__main__":
    warnings.simplefilter("ignore", NotGeoreferencedWarning)
    globals()[sys.argv[2]](*sys.argv[3:])
