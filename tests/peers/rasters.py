"""Compares what halogrid, rasterio, xarray and Pillow read, for tests/end_to_end/readers/peers.rs.

`rasters.py HALOGRID CHECK [DIRECTORY]` runs one check in the working directory.
"""

import subprocess
import sys
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import netCDF4
import numpy as np
import pandas
import rasterio
import rasterio.shutil
import tifffile
import xarray
from numpy.typing import NDArray
from PIL import Image
from rasterio.crs import CRS
from rasterio.enums import WktVersion
from rasterio.warp import transform as transform_points

Array = NDArray[Any]

# Neither side is a multiple of a tile.
CELLS = np.random.default_rng(1).integers(1, 100, (37, 53))
HOLES = np.random.default_rng(2).random(CELLS.shape) < 0.1
MASKED = np.where(HOLES, np.nan, CELLS)
NORTH_UP = rasterio.Affine(30, 0, 500000, 0, -30, 6600000)
SOUTH_UP = NORTH_UP * rasterio.Affine(1, 0, 0, 0, -1, len(CELLS))
COORDINATES = {"x": 500015.0 + 30 * np.arange(53), "y": 6599985.0 - 30 * np.arange(37)}


def run_halogrid(*arguments: str, element: str = "f64") -> subprocess.CompletedProcess[str]:
    Path("copy.halo").write_text("".join(f"state {name}: {element} = 0\n" for name in "abc"))
    command = [sys.argv[1], "run", "copy.halo", "--device=cpu:0", "--steps=0", *arguments]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def assert_cells(source: str, expected: Array, *flags: str, element: str = "f64") -> None:
    names = "a" if expected.ndim == 2 else "a,b,c"
    result = run_halogrid(f"--in={names}={source}", f"--out={names}=out.npy", *flags, element=element)
    assert result.returncode == 0, result.stderr
    np.testing.assert_array_equal(np.load("out.npy"), expected, f"{source} {flags}")


def assert_refused(source: str, cause: str, *flags: str) -> None:
    result = run_halogrid(f"--in=a={source}", *flags)
    assert result.returncode == 1 and cause in result.stderr, (source, result.stderr)


def write_raster(name: str, cells: Array, **options: object) -> str:
    bands = cells.reshape(-1, *cells.shape[-2:])
    profile = {"crs": "EPSG:32633", "transform": NORTH_UP, "dtype": bands.dtype, "count": len(bands)}
    with rasterio.open(name, "w", height=bands.shape[1], width=bands.shape[2], **profile | options) as file:
        file.write(bands)
    return name


def assert_equals_rasterio(name: str, element: str = "f64") -> None:
    """Checks the cells, and the transform that reaches a GeoTIFF."""
    with rasterio.open(name) as file:
        expected = np.moveaxis(file.read(masked=True).astype("f8").filled(np.nan), 0, 2).squeeze()
        assert_cells(name, expected, "--out=a=out.tif", element=element)
        with rasterio.open("out.tif") as output:
            np.testing.assert_allclose(output.transform, file.transform, 1e-14, err_msg=name)


def check_directory() -> None:
    paths = [path for path in Path(sys.argv[3]).iterdir() if not path.name.startswith("LICENSE")]
    assert paths
    for path in paths:
        assert_equals_rasterio(str(path), "f32")
        assert rasterio.open("out.tif").crs == rasterio.open(path).crs, path


def check_geotiff() -> None:
    tiles = {"tiled": True, "blockxsize": 16, "blockysize": 16}
    cases: list[tuple[str, float, dict[str, Any]]] = [
        ("u1", 255, {"compress": "packbits"}),
        ("i1", -128, tiles),
        ("i2", -32768, {"compress": "zstd", "predictor": 2, **tiles}),
        ("u2", 0, {"endianness": "big", "blockysize": 5}),
        ("i4", -2147483647, {"compress": "lzw", "bigtiff": "yes"}),
        ("u4", 4294967295, {"driver": "COG", "blocksize": 16}),
        ("i8", -9999, {"compress": "deflate"}),
        ("f4", float(np.finfo("f4").min), {"compress": "zstd", "predictor": 3}),
        ("f4", np.nan, {"transform": SOUTH_UP}),
        ("f4", -np.inf, {"transform": NORTH_UP * rasterio.Affine.rotation(20)}),
        ("f8", -9999.9, {"compress": "deflate", "predictor": 3, "endianness": "big", **tiles}),
        ("u1", 0, {"nbits": 7}),
    ]
    for index, (dtype, nodata, options) in enumerate(cases):
        cells = np.where(HOLES, nodata, CELLS).astype(dtype)
        assert_equals_rasterio(write_raster(f"{index}.tif", cells, nodata=nodata, **options))
    assert_cells("8.tif", np.where(HOLES, -1, CELLS), "--nodata=-1", element="i16")
    assert_equals_rasterio(write_raster("bits.tif", HOLES.astype("u1"), nbits=1))
    bands = np.stack([np.roll(np.where(HOLES, -1, CELLS), shift) for shift in range(3)]).astype("i2")
    for interleave in ["pixel", "band"]:
        for options in ({}, {"compress": "zstd", **tiles}):
            assert_equals_rasterio(
                write_raster("bands.tif", bands, nodata=-1, interleave=interleave, **options)
            )
    for nodata, options in ((0, {"compress": "zstd", **tiles}), (7, {"blockysize": 4})):
        cells = CELLS.astype("u2")
        cells[:32] = nodata
        assert_equals_rasterio(
            write_raster("sparse.tif", cells, nodata=nodata or None, sparse_ok=True, **options)
        )
    for is_internal in [True, False]:
        name = write_raster(f"mask {is_internal}.tif", CELLS.astype("f4"), **tiles if is_internal else {})
        with rasterio.Env(GDAL_TIFF_INTERNAL_MASK=is_internal), rasterio.open(name, "r+") as file:
            file.write_mask(~HOLES)
            file.build_overviews([2, 4])
            file.update_tags(AREA_OR_POINT="Point")
        assert_equals_rasterio(name)
        assert_cells(name, MASKED)
    assert_equals_rasterio(write_raster("world.tif", CELLS.astype("u1"), profile="baseline", tfw="yes"))
    assert_equals_rasterio(write_raster("grid.asc", np.where(HOLES, -1, CELLS / 4).astype("f4"), nodata=-1))
    # It has several blocks, for several threads.
    large = np.tile(np.where(HOLES, -1, CELLS), (15, 15)).astype("i2")
    for options in [{}, {"compress": "zstd", "tiled": True}]:
        assert_equals_rasterio(write_raster("large.tif", large, nodata=-1, **options), "f32")
        Path("cut.tif").write_bytes(Path("large.tif").read_bytes()[:-500])
        assert_refused("cut.tif", "truncated")


def write_netcdf(name: str, dimensions: str, cells: Array, **options: Any) -> str:  # noqa: ANN401
    variable = (dimensions.split(), cells, options.pop("attributes", {}))
    dataset = xarray.Dataset({"z": variable}, options.pop("coordinates", {}))
    dataset.to_netcdf(name, encoding={"z": options.pop("encoding", {})}, **options)
    return name


def check_netcdf() -> None:
    packing = {"scale_factor": 0.25, "add_offset": 50.0}
    cases: list[tuple[str, dict[str, Any]]] = [
        ("NETCDF3_CLASSIC", {"dtype": "i2", "_FillValue": -32767, **packing}),
        ("NETCDF3_64BIT", {"dtype": "f4", "_FillValue": None, "missing_value": 1e20}),
        ("NETCDF3_64BIT_DATA", {"dtype": "i8", "_FillValue": -1}),
        ("NETCDF3_CLASSIC", {"dtype": "i1", "_Unsigned": "true", "_FillValue": -1, "scale_factor": 0.5}),
        ("NETCDF4_CLASSIC", {"dtype": "i4", "_FillValue": -1, "zlib": True, **packing}),
        ("NETCDF4", {"dtype": "u2", "_FillValue": 65535, "chunksizes": (2, 16, 16), "fletcher32": True}),
        ("NETCDF4", {"dtype": "f4", "compression": "zstd"}),
        ("NETCDF4", {"dtype": "f8", "zlib": True, "chunksizes": (1, 10, 53)}),
    ]
    frames = np.stack([MASKED + 2, MASKED + 1, MASKED])
    for index, (file_format, encoding) in enumerate(cases):
        options = {"format": file_format, "encoding": encoding, "unlimited_dims": ["time"] * (index % 2)}
        name = write_netcdf(f"{index}.nc", "time y x", frames, engine="netcdf4", **options)
        np.testing.assert_array_equal(xarray.load_dataset(name)["z"], frames)
        assert_cells(name, MASKED)
        assert_cells(f"{name}:z[1]", MASKED + 1)
        Path("cut.nc").write_bytes(Path(name).read_bytes()[:-500])
        assert_refused("cut.nc", "truncated")
    assert_cells("0.nc:z[-3]", np.where(HOLES, -32767, MASKED + 2), "--nodata=keep")
    assert_cells("7.nc", np.nan_to_num(MASKED), "--nodata=0", element="u8")
    assert_refused("0.nc:z[3]", "outside `time`")
    levels = write_netcdf("levels.nc", "time level y x", np.stack([frames + 5, frames]))
    assert_refused(levels, "z[0,0]")
    assert_cells(f"{levels}:z[0,2]", MASKED + 5)
    assert_cells(write_netcdf("surface.nc", "time level y x", frames[:, None]) + ":z[0]", MASKED + 2)
    assert_cells(write_netcdf("transposed.nc", "x y time", frames.T), MASKED)
    assert_cells(write_netcdf("vector.nc", "time", CELLS[0]), CELLS[:1])
    assert_cells(write_netcdf("group.nc", "y x", MASKED, group="model/run") + ":model/run/z", MASKED)
    large = np.tile(MASKED, (15, 15))
    assert_cells(
        write_netcdf("large.nc", "y x", large, encoding={"zlib": True, "chunksizes": (200, 300)}), large
    )
    with netCDF4.Dataset("unwritten.nc", "w") as file:
        file.createDimension("y", 2)
        file.createDimension("x", 2)
        file.createVariable("z", ">f4", ("y", "x"), endian="big")[0] = [1, 2]
    assert_cells("unwritten.nc", np.array([[1, 2], [np.nan, np.nan]]))
    # GDAL writes NetCDF south-up.
    rasterio.shutil.copy(write_raster("north.tif", MASKED, nodata=np.nan), "gdal.nc", driver="netCDF")
    assert_cells("gdal.nc", MASKED[::-1])
    assert_cells("gdal.nc", MASKED, "--in=b=north.tif")
    flipped = {name: values[::-1].astype("f4") for name, values in COORDINATES.items()}
    assert_cells(
        write_netcdf("flipped.nc", "x y", MASKED[::-1, ::-1].T, coordinates=flipped),
        MASKED,
        "--in=b=north.tif",
    )
    assert_cells(write_raster("south.tif", MASKED[::-1], transform=SOUTH_UP), MASKED, "--in=b=north.tif")
    shifted = COORDINATES | {"x": COORDINATES["x"] + 15}
    assert_refused(
        write_netcdf("shifted.nc", "y x", MASKED, coordinates=shifted), "disagrees", "--in=b=north.tif"
    )


def assert_same_position(name: str, crs: CRS) -> None:
    """Checks that the CRS of the file `name` puts a point where `crs` does."""
    point = ([12.0], [34.0]) if crs.is_geographic else ([400000.0], [300000.0])
    found = rasterio.open(name).crs
    assert found, (name, crs)
    np.testing.assert_allclose(
        transform_points(found, crs, *point), point, atol=1e-3, err_msg=f"{name} {crs}"
    )


def check_crs() -> None:
    systems = [
        *(f"EPSG:{code}" for code in [4326, 3857, 27700, 2263, 3413]),
        "+proj=laea +lat_0=52 +lon_0=10 +x_0=4321000 +y_0=3210000 +ellps=GRS80",
        "+proj=aea +lat_0=20 +lon_0=-96 +lat_1=29.5 +lat_2=45.5 +datum=NAD83",
        "+proj=lcc +lat_0=40 +lat_1=40 +lon_0=5 +k=0.999 +x_0=1000 +datum=WGS84 +units=us-ft",
        "+proj=stere +lat_0=-90 +lat_ts=-70 +lon_0=20 +datum=WGS84",
        "+proj=merc +lat_ts=30 +R=6371000",
        "+proj=utm +zone=33 +south +ellps=intl",
    ]
    cells = CELLS[:3, :5].astype("i2")
    write_raster("other.tif", cells)
    for crs in map(CRS.from_user_input, systems):
        write_raster("in.tif", cells, crs=crs)
        write_raster("in.asc", cells, crs=crs)
        write_raster("wkt2.asc", cells)
        Path("wkt2.prj").write_text(crs.to_wkt(version=WktVersion.WKT2_2019))
        rasterio.shutil.copy("in.tif", "in.nc", driver="netCDF")
        for name in ["in.tif", "in.asc"]:
            result = run_halogrid(
                f"--in=a={name}", "--in=b=in.nc", "--in=c=wkt2.asc", "--out=a=o.tif", "--out=o.nc"
            )
            assert result.returncode == 0, result.stderr
            assert_same_position("o.tif", crs)
            assert_same_position("netcdf:o.nc:a", crs)
        assert_refused("in.asc", "CRS", "--in=b=other.tif")
        # CF's attributes alone, as in the files of most models.
        with netCDF4.Dataset("o.nc", "r+") as file:
            has_cf_name = "grid_mapping_name" in file["spatial_ref"].ncattrs()
            for attribute in ["crs_wkt", "spatial_ref"]:
                file["spatial_ref"].delncattr(attribute)
        if has_cf_name and crs.linear_units == "metre":
            result = run_halogrid("--in=a=o.nc:a", "--in=b=in.tif")
            assert result.returncode == 0, result.stderr


def check_images() -> None:
    colours = np.random.default_rng(3).integers(0, 256, (16, 3), dtype="u1")
    for bits in [1, 2, 4, 8]:
        indices = (CELLS % min(1 << bits, 16)).astype("u1")
        image = Image.fromarray(indices)
        image.putpalette(colours[: 1 << bits].tobytes())
        for name in ["palette.png", "palette.gif", "palette.bmp", "palette.tif"]:
            image.save(name, bits=bits, optimize=False)
            assert_cells(name, indices)
        assert_cells("palette.png", np.asarray(image.convert("L")), "--grey")
    for bits in [2, 4]:
        samples = (CELLS % (1 << bits)).astype("u1")
        for name in ["few.png", "few.tif"]:
            assert_cells(write_raster(name, samples, nbits=bits), samples)
            assert_cells(name, samples * (255 // ((1 << bits) - 1)), "--rescale", element="u8")
    Path("text.pgm").write_text("P2 3 1 100 0 33 100\n")
    assert_cells("text.pgm", np.array([[0, 33, 100]]))
    assert_cells("text.pgm", np.array([[0, 0.33, 1]]), "--rescale")
    tifffile.imwrite("white.tif", CELLS.astype("u1"), photometric="miniswhite")
    assert_cells("white.tif", CELLS)
    assert_cells("white.tif", 255 - CELLS, "--rescale", element="u8")
    stack = np.stack([CELLS] * 5).astype("u1")
    layouts: list[dict[str, Any]] = [{"truncate": True}, {"volumetric": True, "tile": (16, 16, 16)}]
    for options in layouts:
        tifffile.imwrite("stack.tif", stack, photometric="minisblack", **options)
        assert_refused("stack.tif", "several pages")
    for name in ["whole.jpg", "whole.png", "whole.gif", "whole.bmp", "whole.pgm"]:
        Image.fromarray(stack[0]).save(name, progressive=True)
        Path("cut").write_bytes(Path(name).read_bytes()[:-200])
        assert_refused("cut", "truncated")


def check_tables() -> None:
    np.savez_compressed("arrays.npz", grid=np.asfortranarray(CELLS), colours=np.dstack([CELLS] * 3))
    assert_cells("arrays.npz:grid", CELLS)
    assert_cells("arrays.npz:colours", np.dstack([CELLS] * 3))
    for name, delimiter in [("numpy.txt", " "), ("numpy.csv", ","), ("numpy.tsv", "\t")]:
        np.savetxt(name, MASKED / 8, delimiter=delimiter, header="Depths in m")
        assert_cells(name, MASKED / 8)
    pandas.DataFrame(MASKED / 8).to_csv("pandas.csv", sep=";", decimal=",")
    assert_cells("pandas.csv", MASKED / 8)
    series = pandas.Series(MASKED[0], pandas.date_range("2024-01-01", periods=53), name="rain")
    for has_index in [True, False]:
        series.to_csv("series.csv", index=has_index)
        assert_cells("series.csv", MASKED[:1])


CHECKS: dict[str, Callable[[], None]] = {
    "directory": check_directory,
    "geotiff": check_geotiff,
    "netcdf": check_netcdf,
    "crs": check_crs,
    "images": check_images,
    "tables": check_tables,
}

if __name__ == "__main__":
    warnings.simplefilter("ignore")
    CHECKS[sys.argv[2]]()
