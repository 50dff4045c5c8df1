"""Saves and opens files with the libraries that users have, for tests/end_to_end/formats.rs.

`formats.py save` fills the working directory with files, each beside the cells that it must give.
`formats.py show FILE...` prints the arrays in each file as JSON.
"""

import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import tifffile
from numpy.typing import NDArray
from PIL import Image, ImageOps

Saved = Iterator[tuple[str, NDArray[Any]]]

# Neither side is a multiple of a tile, or of the 8 pixels in a byte.
RGB = np.random.default_rng(1).integers(0, 256, (21, 37, 3), dtype=np.uint8)
GREY = RGB[..., 0]
TYPES = ["u1", "i1", "u2", "i2", "u4", "i4", "u8", "i8", "f2", "f4", "f8"]


def spread(cells: NDArray[Any], dtype: str) -> NDArray[Any]:
    """Values that use a type's sign, fraction and upper bytes."""
    kind, width = np.dtype(dtype).kind, np.dtype(dtype).itemsize
    wide = cells.astype(np.int64) - (0 if kind == "u" else 128)
    values = wide / 8 if kind == "f" else wide * (251 ** (min(width, 4) - 1))
    return np.asarray(values.astype(dtype))


def with_numpy() -> Saved:
    for dtype in [*TYPES, "?", "g"]:
        for endian, order, cells in [("<", "C", GREY), (">", "F", GREY), ("<", "F", RGB), (">", "C", RGB)]:
            values = cells > 99 if dtype == "?" else spread(cells, dtype)
            name = f"{values.dtype.name} {cells.ndim} {order}.npy"
            np.save(name, values.astype(values.dtype.newbyteorder(endian), order=order))  # type: ignore
            yield name, values


def with_tifffile() -> Saved:
    layouts: dict[str, dict[str, Any]] = {
        "plain": {},
        "big-endian strips": {"byteorder": ">", "rowsperstrip": 4},
        "deflated BigTIFF tiles": {"compression": "zlib", "tile": (16, 16), "bigtiff": True},
    }
    for dtype in TYPES:
        for layout, options in layouts.items():
            tifffile.imwrite(f"{dtype} {layout}.tif", spread(GREY, dtype), **options)
            yield f"{dtype} {layout}.tif", spread(GREY, dtype)
    colours = spread(RGB, "f4")
    palette = np.stack([np.arange(256), np.arange(256)[::-1], np.arange(256) // 2]).astype(np.uint16)
    for layout, options in layouts.items():
        planes = np.moveaxis(colours, 2, 0)
        tifffile.imwrite(
            f"planes {layout}.tif", planes, photometric="rgb", planarconfig="separate", **options
        )
        yield f"planes {layout}.tif", colours
        tifffile.imwrite(f"bands {layout}.tif", colours, photometric="minisblack", planarconfig=1, **options)
        yield f"bands {layout}.tif", colours
        tifffile.imwrite(
            f"palette {layout}.tif", GREY, photometric="palette", colormap=palette * 257, **options
        )
        yield f"palette {layout}.tif", palette.T[GREY]
    with tifffile.TiffWriter("with a preview.tif") as file:
        file.write(GREY)
        file.write(GREY[::2, ::2], subfiletype=1)
    yield "with a preview.tif", GREY


def with_pillow() -> Saved:
    colour = Image.fromarray(RGB)
    pictures = {mode: colour.convert(mode) for mode in ["1", "L", "LA", "RGB", "RGBA"]}
    pictures |= {"P": colour.quantize(200), "P4": colour.quantize(13)}
    pictures |= {dtype: Image.fromarray(spread(GREY, dtype)) for dtype in ["u2", "i4", "f4"]}
    for mode, picture in pictures.items():
        plain = {"1": "L", "P": "RGB", "P4": "RGB"}.get(mode)
        cells = np.asarray(picture.convert(plain) if plain else picture)
        compressions = ["raw", "tiff_lzw", "tiff_adobe_deflate", "packbits"] + ["group4"] * (mode == "1")
        for compression in compressions:
            picture.save(f"{mode} {compression}.tif", compression=compression)
            yield f"{mode} {compression}.tif", cells
        others = {"png": "1 L LA RGB RGBA P P4 u2", "bmp": "1 L RGB P", "gif": "L P", "pnm": "1 L RGB u2"}
        for extension in (extension for extension, modes in others.items() if mode in modes.split()):
            picture.save(f"{mode}.{extension}")
            yield f"{mode}.{extension}", cells
    for mode, predictor in [("u2", 2), ("RGB", 2), ("f4", 3)]:
        pictures[mode].save(f"{mode} predicted.tif", compression="tiff_lzw", tiffinfo={317: predictor})
        yield f"{mode} predicted.tif", np.asarray(pictures[mode])
    colour.convert("RGBX").save("padded.tif", compression="tiff_lzw", tiffinfo={317: 2})
    yield "padded.tif", RGB
    for orientation in range(1, 9):
        exif = Image.Exif()
        exif[274] = orientation
        colour.save(f"turned {orientation}.png", exif=exif)
        upright = np.asarray(ImageOps.exif_transpose(Image.open(f"turned {orientation}.png")))
        yield f"turned {orientation}.png", upright
        tifffile.imwrite(f"turned {orientation}.tif", RGB, extratags=[(274, "H", 1, orientation)])
        yield f"turned {orientation}.tif", upright


def save() -> None:
    Path("expected").mkdir()
    for saved in [with_numpy(), with_tifffile(), with_pillow()]:
        for name, cells in saved:
            np.save(f"expected/{name}.npy", np.ascontiguousarray(np.atleast_3d(cells), dtype=np.float64))
    Path("other").mkdir()
    Image.fromarray(RGB).save("other/colour.png")
    np.save("other/grey.npy", np.asarray(Image.fromarray(RGB).convert("L")))
    tifffile.imwrite("other/stack.tif", np.stack([GREY] * 5), photometric="minisblack")
    tifffile.imwrite("other/lzma.tif", GREY, compression="lzma")
    flat = Image.new("RGB", (37, 21), (200, 100, 50))
    flat.convert("YCbCr").save("other/jpeg.tif", compression="jpeg", quality=100)


def arrays(name: str) -> dict[str, Any]:
    if name.endswith(".nc"):
        import xarray

        return dict(xarray.open_dataset(name).variables)
    if name.endswith(".tif"):
        return {"cells": tifffile.imread(name)}
    return {key: value for key, value in np.load(name).items() if isinstance(value, np.ndarray)}


def describe(array: Any) -> dict[str, Any]:  # noqa: ANN401
    axes = " ".join(getattr(array, "dims", ()))
    return {"type": array.dtype.name, "axes": axes, "values": np.asarray(array).tolist()}


if __name__ == "__main__":
    if sys.argv[1] == "save":
        save()
    else:
        print(json.dumps([{key: describe(it) for key, it in arrays(name).items()} for name in sys.argv[2:]]))
