"""A program, its reference and helpers, for the tests of arrays."""

import numpy as np

import halogrid as hg

# It is asymmetric, so that a flipped or transposed array gives another result, and exact on small integers.
SHIFT = hg.Program("input a: f32\nstate u: f32 boundary edge\nu = u[x-1, y] + 2 * u[x, y+1] + a")
COPY = hg.Program("input a: f32\noutput o: f32\no = a")

# Views of an array of 12 rows and 20 columns.
VIEWS = {
    "whole": lambda array: array,
    "window": lambda array: array[2:9, 3:14],
    "alternate_rows": lambda array: array[::2],
    "alternate_columns": lambda array: array[:, 1::3],
    "reversed_rows": lambda array: array[::-1],
    "reversed_columns": lambda array: array[1:, :2:-1],
    "transposed": lambda array: array[1:, 2:].T,
    "transposed_and_reversed": lambda array: array[::-2, ::-3].T,
    "row": lambda array: array[5:6],
    "column": lambda array: array[:, 7:8],
}


def create_pattern(shape=(12, 20), dtype=np.float32):
    return (np.arange(np.prod(shape)) * 7 % 23).reshape(shape).astype(dtype)


def compute_shift(u, a, steps=1):
    """Returns the result of `steps` steps of SHIFT."""
    for _ in range(steps):
        padded = np.pad(np.asarray(u, np.float32), 1, mode="edge")
        u = padded[1:-1, :-2] + 2 * padded[2:, 1:-1] + np.asarray(a, np.float32)
    return u


def get_address(array):
    return np.asarray(array).ctypes.data
