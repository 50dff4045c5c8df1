"""Takes the labels off xarray's objects for a call, and puts them on its results."""

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
import xarray as xr

from ._errors import ArgumentError
from ._native import Array

# A dimension with one of these names is the program's x, whichever axis it is.
_X_DIMENSIONS = ("x", "lon", "longitude")


class Labels:
    """The labels of `arrays`, which are the 2D arguments on the domain, by name in declaration order."""

    def __init__(self, arrays: Mapping[str, xr.DataArray]) -> None:
        first = next(iter(arrays.values()))
        self.row_major_dims = _order_dimensions(first.dims)
        self._default_dims = first.dims
        self._coords = xr.Dataset(coords=first.coords)
        for name, array in arrays.items():
            self._check_labels(name, array)
            new_coords = {
                key: it.variable for key, it in array.coords.items() if key not in self._coords.coords
            }
            self._coords = self._coords.assign_coords(new_coords)
        # Only labels are kept, so that a simulation does not keep its initial arrays alive.
        self._own_labels = {name: (array.dims, dict(array.attrs)) for name, array in arrays.items()}
        holders = [xr.Dataset(attrs=array.attrs) for array in arrays.values()]
        self._shared_attrs = xr.merge(holders, combine_attrs="drop_conflicts").attrs

    def _check_labels(self, name: str, array: xr.DataArray) -> None:
        """Checks `array` against the earlier grids. Scalar coordinates, such as a time, may differ."""
        if set(array.dims) != set(self._default_dims):
            raise ArgumentError(
                f"`{name}` has the dimensions {array.dims}, and an earlier grid has {self._default_dims}; "
                "rename them to match, or pass `.values`"
            )
        for key, coordinate in array.coords.items():
            known: Any = self._coords.variables.get(key)
            if known is not None and known.ndim and not known.broadcast_equals(coordinate.variable):
                raise ArgumentError(
                    f"the coordinate {key!r} of `{name}` differs from that of an earlier grid; "
                    "match them with `reindex_like` or `interp_like`, or pass `.values`"
                )

    def conform(self, name: str, value: object) -> object:
        """Returns `value`, new cells for the grid `name`, as a plain array if it is a `DataArray`."""
        if not isinstance(value, xr.DataArray):
            return value
        self._check_labels(name, value)
        return value.transpose(*self.row_major_dims).data

    def attach(self, name: str, cells: Any) -> xr.DataArray:  # noqa: ANN401
        """Returns `cells`, the result for the grid `name` with shape `(ny, nx)`, as a `DataArray`."""
        dims, attrs = self._own_labels.get(name, (self._default_dims, self._shared_attrs))
        data = np.asarray(cells) if isinstance(cells, Array) else cells
        array = xr.DataArray(data, self._coords.coords, self.row_major_dims, name, dict(attrs))
        return array.transpose(*dims, transpose_coords=False)


def strip_labels(arguments: object, roles: Mapping[str, str], inplace: bool) -> tuple[object, Labels | None]:
    """Returns `arguments` with plain arrays of shape `(ny, nx)`, and the labels of those on the domain.

    `roles` gives the role of each name that the program declares. With `inplace`, written arrays are loaded
    into memory first, so that the plain arrays are views of them.
    """
    if isinstance(arguments, xr.Dataset):
        arguments = _select_variables(arguments, roles)
    if not isinstance(arguments, Mapping):
        return arguments, None
    arrays = {name: arguments[name] for name in roles if isinstance(arguments.get(name), xr.DataArray)}
    on_domain = {name: array for name, array in arrays.items() if array.ndim == 2 and roles[name] != "table"}
    labels = Labels(on_domain) if on_domain else None
    plain_arguments = dict(arguments)
    for name, array in arrays.items():
        if inplace and roles[name] in ("state", "output"):
            array.load()
        has_domain_dims = labels is not None and set(array.dims) == set(labels.row_major_dims)
        dims = labels.row_major_dims if labels and has_domain_dims else _order_dimensions(array.dims)
        plain_arguments[name] = array.data if array.dims == dims else array.data.T
    return plain_arguments, labels


def _select_variables(dataset: xr.Dataset, roles: Mapping[str, str]) -> dict[str, xr.DataArray]:
    """Returns the variables of `dataset` that the program declares. A dataset usually has others too."""
    selected = {name: dataset[name] for name in roles if name in dataset.variables}
    if not selected:
        raise ArgumentError(
            f"the dataset has the variables {list(dataset.data_vars)}, and the program takes {list(roles)}; "
            "match them with `rename`"
        )
    return selected


def _order_dimensions(dims: tuple[Hashable, ...]) -> tuple[Hashable, ...]:
    """Returns `dims` with the dimension of rows first."""
    return dims[::-1] if len(dims) == 2 and (dims[0] in _X_DIMENSIONS or dims[1] == "y") else dims
