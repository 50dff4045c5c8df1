"""Taichi, on the kernels of `fields`."""

import taichi

from .fields import OnFields


class Taichi(OnFields):
    LIBRARY = taichi
