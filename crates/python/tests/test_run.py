"""`Program.run` and its result."""

import gc
import pickle
from collections.abc import Mapping

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import halogrid as hg

ADD = hg.Program("param a: f32 = 1\nvar t: i32 = 0\nstate u: f32\nu = u + a\nt = t + 1")
COUNT = hg.Program("param limit: i32\nvar n: i32 = 0\noutput o: i32\nn = n + 1\no = step\nuntil n >= limit")


def create_ones():
    return np.ones((3, 4), np.float32)


def test_result_has_grids_vars_and_step_count():
    u = create_ones()
    result = ADD.run({"u": u, "a": 0.5}, steps=4, device="cpu")
    assert_array_equal(result["u"], np.full((3, 4), 3))
    assert (result["t"], result.steps, result.stopped, result.device.id) == (4, 4, "steps", "cpu:0")
    assert_array_equal(u, create_ones())


def test_result_is_a_mapping_that_continues_a_run():
    result = ADD.run({"u": create_ones()}, steps=2, device="cpu")
    assert isinstance(result, Mapping)
    assert (list(result), len(result), "a" in result, result.get("a", 7)) == (["u", "t"], 2, False, 7)
    assert dict(result.items()) == dict(zip(result.keys(), result.values(), strict=True))
    with pytest.raises(KeyError, match="it has: u, t"):
        result["v"]
    continued = ADD.run(result, steps=3, device="cpu")
    assert (continued["t"], np.asarray(continued["u"])[0, 0]) == (5, 6)


def test_default_step_count_is_one_or_until():
    assert ADD.run({"u": create_ones()}, device="cpu").steps == 1
    result = COUNT.run({"limit": 7}, size=(5, 2), device="cpu")
    assert (result.steps, result.stopped, np.shape(result["o"])) == (7, "until", (2, 5))
    assert COUNT.run({"limit": 7}, steps=3, size=(5, 2), device="cpu").stopped == "steps"


def test_first_step_offsets_step():
    result = COUNT.run({"limit": 3}, size=(1, 1), first_step=-10, device="cpu")
    assert (np.asarray(result["o"]).item(), result.next_step) == (-8, -7)


def test_zero_steps_give_initial_values_and_no_outputs():
    assert dict(COUNT.run({"limit": 1}, steps=0, size=(2, 2), device="cpu")) == {"n": 0}


@pytest.mark.parametrize("value", [2, 2.0, np.float32(2), np.float64(2), np.uint8(2), np.array(2.0)])
def test_scalars_of_any_numeric_type_are_accepted(value):
    result = ADD.run({"u": create_ones(), "a": value, "t": value}, steps=np.int64(1), device="cpu")
    assert (np.asarray(result["u"])[0, 0], result["t"]) == (3, 3)


@pytest.mark.parametrize(
    ("arguments", "options", "error", "message"),
    [
        ({"v": 1}, {}, hg.ArgumentError, "no grid, param or var `v`; it has: u, a, t"),
        ({"t": 0.5}, {}, hg.ArgumentError, "`t` has type i32"),
        ({"t": 2**70}, {}, hg.ArgumentError, "`t` has type i32"),
        ({"a": True}, {}, hg.ArgumentError, "cannot hold true"),
        ({"a": "1"}, {}, TypeError, "`a` must be a real number, not str"),
        ({"a": np.complex64(1j)}, {}, TypeError, "`a` must be a real number"),
        ({"a": np.ones((2, 2))}, {}, TypeError, "`a` must be a real number"),
        ({}, {"steps": -1}, hg.ArgumentError, "steps is -1"),
        ({}, {"steps": 1.5}, TypeError, "integer"),
        ({}, {"size": (3, 4)}, hg.ArgumentError, "`u` is 4x3, and the domain is 3x4"),
        ({}, {"size": (-3, 4)}, hg.ArgumentError, r"size is \(-3, 4\)"),
        ({}, {"device": "name:abacus"}, hg.NoDeviceError, "no device matches"),
        ({}, {"device": "cpu:x"}, hg.ArgumentError, "not a device selector"),
        ({}, {"device": 0}, TypeError, "device must be"),
        ({}, {"progress": 1}, TypeError, "progress is 1"),
    ],
)
def test_invalid_arguments_are_rejected(arguments, options, error, message):
    with pytest.raises(error, match=message):
        ADD.run({"u": create_ones()} | arguments, **{"device": "cpu"} | options)


def test_missing_arguments_are_named():
    with pytest.raises(ValueError, match=r"size=\(nx, ny\), or an array for `u`"):
        ADD.run(device="cpu")
    with pytest.raises(ValueError, match="`u` has no initial value"):
        ADD.run(size=(2, 2), device="cpu")
    with pytest.raises(ValueError, match="`limit` has no default"):
        COUNT.run(size=(2, 2), device="cpu")
    with pytest.raises(TypeError, match="must be a dict"):
        ADD.run(create_ones())


def test_run_time_errors_have_the_usual_bases():
    with pytest.raises(FloatingPointError) as raised:
        hg.Program("var t: f32 = 2\nt = sqrt(t - 1.5)").run(steps=5, size=(1, 1), device="cpu")
    assert (raised.value.line, raised.value.step) == (2, 1)
    with pytest.raises(OverflowError):
        hg.Program("output o: i32\no = step").run(steps=2**32, size=(1, 1), device="cpu")
    with pytest.raises(MemoryError):
        hg.Program("output o: f64\no = x").run(size=(2**23, 2**23), device="cpu")


def test_result_outlives_its_program_and_device():
    device, program = hg.Device("cpu"), hg.Program("output o: i32\no = x + 10 * y")
    array = program.run(size=(2, 2), device=device)["o"]
    del device, program
    gc.collect()
    assert_array_equal(array, [[0, 1], [10, 11]])


def test_result_and_its_arrays_can_be_pickled():
    result = pickle.loads(pickle.dumps(ADD.run({"u": create_ones()}, steps=2, first_step=5, seed=7)))
    assert isinstance(result["u"], hg.Array) and result["u"].device == result.device
    assert_array_equal(result["u"], 3 * create_ones())
    assert (result["t"], result.steps, result.next_step, result.stopped) == (2, 2, 7, "steps")


def test_path_is_not_taken_for_source_text(tmp_path):
    with pytest.raises(hg.ArgumentError, match=r"Program\.load"):
        hg.Program(tmp_path / "heat.halo")
