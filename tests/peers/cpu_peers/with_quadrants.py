"""Quadrants, on the kernels of `fields`."""

import quadrants

from .fields import OnFields


class Quadrants(OnFields):
    LIBRARY = quadrants
