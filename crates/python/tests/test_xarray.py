"""xarray's labels pass from arguments to results."""

import subprocess
import sys

import numpy as np
import pytest
import xarray as xr

import halogrid as hg

SHIFT = hg.Program("""
    param gain: f32 = 1
    state u: f32 boundary wrap
    input source: f32
    output total: f32
    var t: f32 = 0
    u = gain * u[x-1, y] + source
    total = u + source
    t = t + 1
""")


def create_array(dims=("y", "x"), **attrs):
    coords = {dims[0]: [10, 20, 30], dims[1]: (dims[1], [0.5, 1.5, 2.5], {"units": "km"}), "time": 7}
    return xr.DataArray(np.arange(9, dtype=np.float32).reshape(3, 3), coords, dims, attrs=attrs)


def run_shift(arguments, **options):
    return SHIFT.run(arguments, device="cpu", **options)


def test_results_get_dims_coordinates_and_attrs():
    u, source = create_array(units="K", crs="utm"), create_array(units="K/s", crs="utm")
    u = u.assign_coords(depth=u * 2)
    result = run_shift({"u": u, "source": source.assign_coords(time=8)})
    expected = u.copy(data=np.roll(u.values, 1, 1) + source.values).rename("u")
    xr.testing.assert_identical(result["u"], expected)
    np.testing.assert_array_equal(np.asarray(result["u"]), expected.values)
    assert result["total"].coords.identical(u.coords) and result["total"].attrs == {"crs": "utm"}
    assert result["t"] == 1
    np.testing.assert_array_equal(u, create_array())


def test_one_labelled_input_labels_every_result():
    result = run_shift({"u": np.zeros((3, 3), np.float32), "source": create_array()})
    xr.testing.assert_equal(result["u"], create_array())


@pytest.mark.parametrize("dims", [("y", "x"), ("lat", "lon")])
def test_named_axes_hold_in_any_order(dims):
    u = create_array(dims)
    expected = u.roll({dims[1]: 1}) + u
    xr.testing.assert_equal(run_shift({"u": u.T, "source": u})["u"], expected.T)
    xr.testing.assert_equal(run_shift({"u": u, "source": u.T})["u"], expected)


def test_other_axes_follow_the_first_declared_grid():
    u = create_array(("row", "column"))
    xr.testing.assert_equal(run_shift({"source": u.T, "u": u})["u"], u.roll(column=1) + u)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (create_array().isel(y=slice(None, None, -1)), "coordinate 'y' of `source` differs"),
        (create_array().isel(x=[0, 1]), "coordinate 'x' of `source` differs"),
        (create_array(("lat", "lon")), "dimensions.*rename"),
        (xr.DataArray(np.zeros((3, 2), np.float32), dims=("y", "x")), "source"),
        (create_array().expand_dims("band"), "source"),
    ],
)
def test_inputs_that_disagree_are_rejected(source, message):
    with pytest.raises(ValueError, match=message):
        run_shift({"u": create_array(), "source": source})


def test_a_dataset_gives_the_declared_variables():
    u = create_array()
    dataset = xr.Dataset({"u": u, "source": u.T, "gain": 2.0, "unused": ("z", [1, 2])})
    result = xr.Dataset(run_shift(dataset))
    xr.testing.assert_equal(result.u, 2 * u.roll(x=1) + u)
    with pytest.raises(ValueError, match="unused.*rename"):
        run_shift(dataset[["unused"]])


def test_a_table_gives_no_labels():
    program = hg.Program("table t: f32 boundary edge\noutput out: f32\nout = t[x, y]")
    result = program.run({"t": create_array().T}, size=(2, 1), device="cpu")["out"]
    assert isinstance(result, hg.Array)
    np.testing.assert_array_equal(result, [[0, 1]])


def test_inplace_updates_a_transposed_array():
    u, source = create_array().T, create_array()
    result = run_shift({"u": u, "source": source}, inplace=True)
    xr.testing.assert_equal(u, (source.roll(x=1) + source).T)
    assert np.shares_memory(result["u"].values, u.values)


def test_a_simulation_labels_its_results_and_frames():
    u = create_array(units="K")
    simulation = hg.Simulation(SHIFT, {"u": u.T, "source": u * 0}, device="cpu")
    frame = list(simulation.frames(2))[-1]
    xr.testing.assert_identical(frame["u"], u.roll(x=2).T.rename("u"))
    xr.testing.assert_identical(simulation["u"], frame["u"])


def test_a_simulation_checks_and_transposes_new_cells():
    u = create_array(("row", "column"))
    simulation = hg.Simulation(SHIFT, {"u": u * 0, "source": u}, device="cpu")
    simulation["u"] = u.T
    xr.testing.assert_equal(simulation["u"], u)
    with pytest.raises(ValueError, match="coordinate 'row'"):
        simulation["u"] = u[::-1]


def test_optional_packages_are_not_imported():
    script = """
import sys, numpy, halogrid
halogrid.Program("state u: f32").run({"u": numpy.zeros((2, 2), "f4")}, device="cpu")
print({"xarray", "IPython"} & set(sys.modules))
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"
