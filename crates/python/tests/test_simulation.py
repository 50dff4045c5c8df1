"""`Simulation`: stepping, frames, and reading and replacing values."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import halogrid as hg

PROGRAM = hg.Program("""
param a: f32 = 1
param b: f32 = 2 * a
param limit: i32 = 1000
var t: i32 = 0
state u: f32 = x
output o: i32
u = u + a
o = step
t = t + 1
until t >= limit
""")


def create_simulation(**arguments):
    return hg.Simulation(PROGRAM, arguments, size=(3, 1), device="cpu")


def test_steps_accumulate():
    simulation = create_simulation()
    assert_array_equal(simulation["u"], [[0, 1, 2]])
    with pytest.raises(KeyError, match="before the first step"):
        simulation["o"]
    assert (simulation.step(), simulation.step(4), simulation.step(0)) == (1, 4, 0)
    assert (simulation.steps, simulation["t"], simulation.size) == (5, 5, (3, 1))
    assert_array_equal(simulation["u"], [[5, 6, 7]])
    assert_array_equal(simulation["o"], [[4, 4, 4]])


def test_arrays_are_copied_in_and_out():
    u = np.zeros((1, 3), np.float32)
    simulation = create_simulation(u=u)
    earlier = simulation["u"]
    simulation.step()
    assert not u.any() and not np.any(earlier)


def test_grids_params_and_vars_are_replaced():
    simulation = create_simulation()
    simulation["u"], simulation["a"], simulation["t"] = np.full((1, 3), 10, np.float32), 0.5, 7
    simulation.step(2)
    assert_array_equal(simulation["u"], [[11, 11, 11]])
    assert (simulation["a"], simulation["b"], simulation["t"]) == (0.5, 1, 9)


@pytest.mark.parametrize(
    ("name", "value", "error"),
    [
        ("u", np.ones((2, 2), np.float32), ValueError),
        ("o", np.ones((1, 3), np.int32), ValueError),
        ("limit", 0.5, ValueError),
        ("t", "one", TypeError),
        ("v", 1, KeyError),
    ],
)
def test_rejected_value_changes_nothing(name, value, error):
    simulation = create_simulation()
    with pytest.raises(error):
        simulation[name] = value
    simulation.step()
    assert_array_equal(simulation["u"], [[1, 2, 3]])


def test_until_ends_the_run_until_a_value_is_set():
    simulation = create_simulation(limit=3)
    assert (simulation.step(None), simulation.finished, simulation.step(5)) == (3, True, 0)
    simulation["limit"] = 5
    assert (simulation.finished, simulation.step(10)) == (False, 2)


def test_frames_are_independent_snapshots():
    frames = list(create_simulation().frames(10, every=4))
    assert [(frame.steps, frame["t"], np.asarray(frame["u"])[0, 0]) for frame in frames] == [
        (4, 4, 4),
        (8, 8, 8),
        (10, 10, 10),
    ]
    assert [frame.stopped for frame in create_simulation(limit=3).frames(every=2)] == ["steps", "until"]
    with pytest.raises(ValueError, match="every is 0"):
        create_simulation().frames(every=0)


def test_failed_step_prevents_stepping_and_saving(tmp_path):
    simulation = hg.Simulation(hg.Program("var t: f32 = 2\nt = sqrt(t - 1.5)"), size=(1, 1), device="cpu")
    with pytest.raises(ValueError, match="no `until`"):
        simulation.step(None)
    with pytest.raises(hg.NotANumberError):
        simulation.step(5)
    for operation in [simulation.step, lambda: simulation.save(tmp_path / "run.ckpt")]:
        with pytest.raises(ValueError, match="an earlier step failed"):
            operation()


def test_missing_input_is_an_error():
    with pytest.raises(ValueError, match="input `a` has no data"):
        hg.Simulation(hg.Program("input a: f32\noutput o: f32\no = a"), size=(1, 1), device="cpu")
