"""Ctrl-C and the progress callback. The runs never end by themselves, so no test depends on timing."""

import signal
import threading

import numpy as np
import pytest

import halogrid as hg

# Every cell equals the number of completed steps.
COUNTER = hg.Program("state u: f64 boundary wrap = 0\nvar t: f64 = 0\nu = u[x-1, y+1] + 1\nt = t + 1")
ENDLESS = 10**15


def interrupt_later():
    """Raises SIGINT from another thread, which can run only if the run has released the GIL."""
    threading.Timer(0.3, signal.raise_signal, [signal.SIGINT]).start()


def test_ctrl_c_leaves_the_last_whole_step_in_place():
    u = np.zeros((200, 300))
    COUNTER.run({"u": u}, steps=0, device="cpu")
    with pytest.raises(KeyboardInterrupt) as raised:
        interrupt_later()
        COUNTER.run({"u": u}, steps=ENDLESS, device="cpu", inplace=True)
    result = raised.value.result
    assert (result.stopped, result["t"]) == ("interrupt", result.steps)
    np.testing.assert_array_equal(u, result.steps)


@pytest.mark.parametrize("advance", [lambda it: it.step(ENDLESS), lambda it: list(it.frames(every=500))])
def test_simulation_continues_after_ctrl_c(advance):
    simulation = hg.Simulation(COUNTER, size=(30, 20), device="cpu")
    with pytest.raises(KeyboardInterrupt):
        interrupt_later()
        advance(simulation)
    assert simulation.step(3) == 3
    assert simulation["t"] == simulation.steps
    np.testing.assert_array_equal(simulation["u"], simulation.steps)


def test_ctrl_c_ends_a_long_repeat():
    program = hg.Program(
        "state u: f32 boundary wrap = x\nrepeat 60000 { repeat 60000 { u = u[x-1, y] + 1 } }"
    )
    simulation = hg.Simulation(program, size=(16, 16), device="cpu")
    with pytest.raises(KeyboardInterrupt):
        interrupt_later()
        simulation.step()
    assert simulation.steps == 0
    np.testing.assert_array_equal(simulation["u"], np.indices((16, 16))[1])


def test_progress_is_reported_at_the_end():
    calls = []
    COUNTER.run(size=(4, 4), steps=5, device="cpu", progress=lambda *arguments: calls.append(arguments))
    assert calls == [(5, 5)]


def test_exception_in_the_progress_callback_cancels_the_run():
    def cancel_after_a_step(steps_done, steps):
        if steps_done > 0:
            raise TimeoutError(steps)

    with pytest.raises(TimeoutError, match=str(ENDLESS)) as raised:
        COUNTER.run(size=(64, 64), steps=ENDLESS, device="cpu", progress=cancel_after_a_step)
    assert 0 < raised.value.result.steps == raised.value.result["t"]


def test_running_simulation_rejects_a_second_call():
    simulation = hg.Simulation(COUNTER, size=(64, 64), device="cpu")
    with pytest.raises(RuntimeError, match="in use"):
        simulation.step(ENDLESS, progress=lambda *_: simulation["u"])
    np.testing.assert_array_equal(simulation["u"], simulation.steps)
