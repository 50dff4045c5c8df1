"""Traced programs are pickled and saved in checkpoints as text ones are."""

import pickle
import re

import numpy as np
import pytest
import traced_examples

import halogrid as hg


def test_pickle_keeps_the_text_and_the_python_lines():
    @hg.program
    def program():
        t = hg.var("t", initial=1)
        t[...] = hg.sqrt(t - 1)

    copy = pickle.loads(pickle.dumps(pickle.loads(pickle.dumps(program))))
    assert (copy.source, copy.to_bytes()) == (program.source, program.to_bytes())
    with pytest.raises(hg.NotANumberError, match=re.escape(__file__)):
        copy.run(steps=2, size=(1, 1), device="cpu")


@pytest.mark.parametrize("with_program", [False, True])
def test_resumed_checkpoint_matches_an_uninterrupted_run(tmp_path, with_program):
    with hg.flags(deterministic=True):
        simulation = hg.Simulation(hg.Program(traced_examples.sod), size=(32, 1), device="cpu")
    simulation.step(2)
    simulation.save(tmp_path / "run.npz")
    program = hg.Program(traced_examples.sod) if with_program else None
    resumed = hg.Simulation.load(tmp_path / "run.npz", program, device="cpu")
    assert simulation.step(3) == resumed.step(3) == 3
    assert resumed["t"] == simulation["t"]
    np.testing.assert_array_equal(resumed["energy"], simulation["energy"])


def test_checkpoint_of_other_consts_is_rejected(tmp_path):
    def count(increment=1):
        n = hg.var("n", hg.i32, initial=0)
        n += increment

    hg.Simulation(hg.Program(count), size=(1, 1), device="cpu").save(tmp_path / "run.npz")
    with pytest.raises(ValueError, match="another program"):
        hg.Simulation.load(tmp_path / "run.npz", hg.Program(count, {"increment": 2}), device="cpu")


def test_checkpoint_that_could_not_be_resumed_is_refused(tmp_path):
    @hg.program
    def long_text():
        u = hg.state("u", initial=0)
        u += hg.sum(hg.param(f"p{index}" + "a" * 50_000, default=1) for index in range(12))

    simulation = hg.Simulation(long_text, size=(4, 4))
    with pytest.raises(hg.ArgumentError, match="could not be resumed"):
        simulation.save(tmp_path / "run.ckpt")
    assert not list(tmp_path.iterdir())
