"""Flags, and their scope in threads and asyncio tasks."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import halogrid as hg


def test_blocks_nest_and_restore_after_an_exception():
    defaults = hg.get_flags()
    with pytest.raises(KeyError), hg.flags(deterministic=True):
        with hg.flags(benchmark_limit=3) as flags:
            assert flags == hg.get_flags() == defaults.replace(deterministic=True, benchmark_limit=3)
        assert hg.set_flags(allow_f16=True) == defaults.replace(deterministic=True)
        assert hg.get_flags().allow_f16
        raise KeyError
    assert hg.get_flags() == defaults


def test_unknown_flag_is_rejected():
    with pytest.raises(TypeError, match="determinstic"), hg.flags(determinstic=True):
        pass


def test_other_threads_see_global_flags_only():
    with ThreadPoolExecutor(1) as executor:
        executor.submit(hg.set_flags, allow_tf32=True).result()
        with hg.flags(benchmark=True):
            seen = executor.submit(hg.get_flags).result()
    assert hg.set_flags(allow_tf32=False).allow_tf32
    assert (seen.allow_tf32, seen.benchmark) == (True, False)


def test_interleaved_tasks_keep_their_own_flags():
    async def read_limit(limit):
        with hg.flags(benchmark_limit=limit):
            await asyncio.sleep(0)
            return hg.get_flags().benchmark_limit

    async def gather_limits():
        return await asyncio.gather(read_limit(1), read_limit(2))

    assert asyncio.run(gather_limits()) == [1, 2]


def test_deterministic_applies_to_a_program_that_has_already_run():
    program = hg.Program("output v: f32\nv = 0.1 * x + y")
    program.run(size=(64, 48), device="cpu")
    with hg.flags(deterministic=True):
        result = program.run(size=(64, 48), device="cpu")
    y, x = np.indices((48, 64), np.float32)
    np.testing.assert_array_equal(result["v"], np.float32(0.1) * x + y)
