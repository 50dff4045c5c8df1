"""Times reading a large raster with halogrid beside rasterio and xarray: `cargo xtask bench --files`.

Each reader runs in a process of its own, on a file in the page cache. halogrid's time is that of the
whole command. A peer's is that of opening and reading, without Python's start and imports.
"""

import argparse
import json
import os
import subprocess
import sys
import time
import warnings
from pathlib import Path
from typing import Any

NODATA = -9999.0
BAND_ROWS = 2048
# Each file, with the options of rasterio or netCDF4 that create it.
CASES: dict[str, dict[str, Any]] = {
    "plain.tif": {},
    "deflate.tif": {"tiled": True, "compress": "deflate", "predictor": 3, "zlevel": 1},
    "lzw.tif": {"tiled": True, "compress": "lzw"},
    "zstd.tif": {"tiled": True, "compress": "zstd", "predictor": 3, "zstd_level": 1},
    "classic.nc": {"format": "NETCDF3_64BIT_OFFSET"},
    "netcdf4.nc": {"format": "NETCDF4"},
    "deflate.nc": {"format": "NETCDF4", "zlib": True, "complevel": 1},
}


def generate_band(first_row: int, side: int) -> Any:  # noqa: ANN401
    """Rough terrain to the nearest centimetre, with nodata along its western edge."""
    import numpy as np

    y, x = np.ogrid[first_row : min(first_row + BAND_ROWS, side), :side]
    hills = (300 * np.sin(x / 900)).astype("f4") * np.cos(y / 700).astype("f4")
    heights = np.round(500 + hills + np.random.default_rng(first_row).random(hills.shape, "f4"), 2)
    heights[:, : side // 20] = NODATA
    return heights


def create_file(path: Path, side: int) -> None:
    options = dict(CASES[path.name])
    partial = path.with_suffix(".partial")
    if path.suffix == ".tif":
        import rasterio

        options |= {"crs": "EPSG:32633", "transform": rasterio.Affine(30, 0, 5e5, 0, -30, 66e5)}
        with rasterio.open(
            partial, "w", "GTiff", side, side, 1, dtype="float32", nodata=NODATA, **options
        ) as file:
            for row in range(0, side, BAND_ROWS):
                band = generate_band(row, side)
                file.write(band, 1, window=((row, row + len(band)), (0, side)))
    else:
        import netCDF4

        with netCDF4.Dataset(partial, "w", format=options.pop("format")) as file:
            file.createDimension("y", side)
            file.createDimension("x", side)
            variable = file.createVariable("z", "f4", ("y", "x"), fill_value=NODATA, **options)
            if options:
                variable.set_var_chunk_cache(size=1 << 30)
            for row in range(0, side, BAND_ROWS):
                variable[row : row + BAND_ROWS] = generate_band(row, side)
    partial.rename(path)


def read_with_peer(path: Path, masks_nodata: bool) -> None:
    """Prints the seconds that reading `path` takes."""
    if path.suffix == ".tif":
        import rasterio

        start = time.perf_counter()
        cells = rasterio.open(path).read(1, masked=masks_nodata)
    else:
        import netCDF4  # noqa: F401
        import xarray

        start = time.perf_counter()
        cells = xarray.open_dataset(path, engine="netcdf4", mask_and_scale=masks_nodata)["z"].to_numpy()
    print(time.perf_counter() - start)
    del cells


def measure_command(command: list[str | Path], reports_time: bool) -> tuple[float, int]:
    """Returns the seconds and the peak resident MiB of `command`."""
    start = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        assert process.stdout is not None
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - start
    if status != 0:
        sys.exit(f"{command} failed")
    return json.loads(output) if reports_time else seconds, usage.ru_maxrss >> (
        20 if sys.platform == "darwin" else 10
    )


def run_benchmark(arguments: argparse.Namespace) -> None:
    directory = arguments.cache / f"rasters-{arguments.side}"
    directory.mkdir(parents=True, exist_ok=True)
    program = directory / "read.halo"
    program.write_text("state z: f32\n")
    # This process stays small, since a child's peak memory starts from its parent's.
    worker: list[str | Path] = [sys.executable, __file__, "--side", str(arguments.side)]
    print(
        f"{arguments.side}² cells of f32 take {arguments.side**2 >> 18} MiB. Best of {arguments.repeats}.\n"
    )
    print("| file | halogrid | peer | nodata masked | nodata not masked |\n|---|---|---|---|---|")
    for name in arguments.only:
        path = directory / name
        if not path.exists():
            subprocess.run([*worker, "--create", path], check=True)
        halogrid = [arguments.halogrid, "run", program, "--device=cpu", "--steps=0", f"--in=z={path}"]
        commands = [halogrid, [*worker, "--read", path, "--masked"], [*worker, "--read", path]]
        with path.open("rb") as file:
            while file.read(1 << 20):
                pass
        rounds = [
            [measure_command(it, it is not halogrid) for it in commands] for _ in range(arguments.repeats)
        ]
        own, *peers = (f"{seconds:.2f} s, {mib} MiB" for seconds, mib in map(min, zip(*rounds, strict=True)))
        peer_name = "rasterio" if path.suffix == ".tif" else "xarray"
        print(f"| {name} | {own} | {peer_name} | {' | '.join(peers)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--halogrid", type=Path, help="the command to time")
    parser.add_argument("--cache", type=Path, help="where the files are kept; they take 6 GiB")
    parser.add_argument("--side", type=int, default=16384, help="the columns and the rows of each file")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--only", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--create", type=Path, help=argparse.SUPPRESS)
    parser.add_argument("--read", type=Path, help=argparse.SUPPRESS)
    parser.add_argument("--masked", action="store_true", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    if arguments.create:
        create_file(arguments.create, arguments.side)
    elif arguments.read:
        read_with_peer(arguments.read, arguments.masked)
    else:
        run_benchmark(arguments)


if __name__ == "__main__":
    main()
