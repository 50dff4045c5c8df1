"""Threads, forks, logging, imports, memory growth and interpreter exit."""

import contextlib
import logging
import os
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from process_support import run_python

import halogrid as hg

SOURCE = "state u: i32 boundary wrap = 0\nu = u[x-1, y] + 1"
needs_fork = pytest.mark.skipif(not hasattr(os, "fork"), reason="the system has no fork")


def test_threads_share_a_program():
    program = hg.Program(SOURCE)

    def run_steps(step_count):
        return np.unique(program.run(size=(200, 100), steps=step_count, device="cpu")["u"]).item()

    with ThreadPoolExecutor(4) as executor:
        assert list(executor.map(run_steps, range(60))) == list(range(60))


def test_threads_never_race_on_a_simulation():
    simulation = hg.Simulation(hg.Program(SOURCE), size=(200, 100), device="cpu")

    def try_step(_):
        with contextlib.suppress(RuntimeError):
            return simulation.step(20)
        return 0

    with ThreadPoolExecutor(4) as executor:
        step_count = sum(executor.map(try_step, range(100)))
    assert simulation.steps == step_count > 0
    np.testing.assert_array_equal(simulation["u"], step_count)


def test_threads_never_race_on_an_array():
    program, u = hg.Program(SOURCE), np.zeros((100, 200), np.int32)

    def try_run(_):
        with contextlib.suppress(RuntimeError):
            return program.run({"u": u}, steps=20, device="cpu", inplace=True).steps
        return 0

    with ThreadPoolExecutor(4) as executor:
        step_count = sum(executor.map(try_run, range(200)))
    np.testing.assert_array_equal(u, step_count)


def test_plugin_log_reaches_logging_at_the_current_level(caplog):
    hg.Program(SOURCE).compile("cpu")
    assert caplog.records == []
    with caplog.at_level(logging.DEBUG, "halogrid"):
        hg.Program(SOURCE).compile("cpu")
    assert any(it.levelname == "DEBUG" and "planned" in it.getMessage() for it in caplog.records)


@needs_fork
def test_forked_children_run_on_the_cpu():
    run_python(f"""
        import multiprocessing
        program = hg.Program({SOURCE!r})

        def run_steps(program, step_count):
            return np.unique(program.run(size=(1000, 500), steps=step_count)["u"]).item()

        simulation = hg.Simulation(program, size=(1000, 500))
        simulation.step(20)

        def continue_simulation():
            simulation.step(5)
            return np.unique(simulation["u"]).item()

        with multiprocessing.get_context("fork").Pool(2) as pool:
            assert pool.starmap(run_steps, [(program, 10), (program, 30)]) == [10, 30]
            assert pool.apply(continue_simulation) == 25
    """)


@pytest.mark.skipif(sys.platform != "linux", reason="it lists threads in /proc")
def test_forked_child_starts_its_own_workers():
    output = run_python(f"""
        import os, pathlib
        os.environ["HALOGRID_THREADS"] = "2"
        program = hg.Program({SOURCE!r})
        program.run(size=(2000, 2000), device="cpu")
        if os.fork() == 0:
            program.run(size=(2000, 2000), device="cpu")
            print(len(list(pathlib.Path("/proc/self/task").iterdir())), flush=True)
            os._exit(0)
        os.wait()
    """).stdout
    assert output == "2\n"


@needs_fork
def test_child_forked_during_a_run_gets_an_error():
    output = run_python(f"""
        import os
        program = hg.Program({SOURCE!r})

        def fork_child(*_):
            if os.fork() == 0:
                try:
                    program.run(size=(4, 4))
                except hg.UnsupportedError as error:
                    print(error, flush=True)
                os._exit(0)
            os.wait()
            raise SystemExit

        program.run(size=(64, 64), steps=10**15, progress=fork_child)
    """).stdout
    assert "forked while another thread" in output and "spawn" in output


@needs_fork
def test_child_forked_after_a_driver_was_loaded_gets_an_error():
    device = next((device for device in hg.devices() if device.provider != "cpu"), None)
    if device is None:
        pytest.skip("the machine has only the cpu provider")
    output = run_python(f"""
        import os
        program = hg.Program({SOURCE!r})
        hg.Device({device.id!r})
        if os.fork() == 0:
            try:
                program.run(size=(4, 4), device={device.id!r})
            except hg.UnsupportedError as error:
                print(error, program.run(size=(4, 4), device="cpu").stopped, flush=True)
            os._exit(0)
        os.wait()
    """).stdout
    assert "its parent had loaded a driver" in output and output.endswith("steps\n")


@pytest.mark.parametrize("steps", [1, 10**15])
def test_interpreter_exits_while_a_daemon_thread_runs(steps):
    process = run_python(f"""
        import threading, time
        program = hg.Program({SOURCE!r})
        kept = program.run(size=(8, 8))

        def run_forever():
            while True:
                program.run({{"u": np.zeros((300, 300), np.int32)}}, steps={steps}, inplace=True)

        threading.Thread(target=run_forever, daemon=True).start()
        time.sleep(0.25)
    """)
    assert process.stderr == ""


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
def test_many_calls_do_not_grow_the_process():
    run_python(f"""
        program, u = hg.Program({SOURCE!r}), np.zeros((16, 16), np.int32)
        simulation = hg.Simulation(program, {{"u": u}})

        def measure_resident_pages(round_count):
            for _ in range(round_count):
                np.asarray(program.run({{"u": u}})["u"])
                program.run({{"u": u}}, inplace=True)
                simulation.step()
                simulation["u"]
            return int(open("/proc/self/statm").read().split()[1])

        baseline = measure_resident_pages(1000)
        # The smallest leak, of 16 bytes in each round, would take 97 pages.
        assert measure_resident_pages(25_000) - baseline < 64
    """)
