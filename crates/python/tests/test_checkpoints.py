"""Checkpoints, between Python and the command line."""

import json
import zipfile

import numpy as np
import pytest
from process_support import ROOT, run_command

import halogrid as hg

SOURCE = """const SCALE = 1
param alpha: f32 = 0.2
var total: f64 = 0
table weights: u8 boundary wrap
state u: f32 boundary edge = sin(0.3 * x) + y
output o: f16
u = u + SCALE * alpha * (u[x-1, y] + u[x, y+1] - 2 * u) + weights[x % 2, 0] * 0.001 * step
o = u
total = total + sum_all(u)
"""
WEIGHTS = np.array([[3, 5]], np.uint8)


@pytest.fixture(autouse=True)
def enter_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "program.halo").write_text(SOURCE)
    np.save("weights.npy", WEIGHTS)


def create_simulation():
    program, arguments = hg.Program(SOURCE, {"SCALE": 0.5}), {"alpha": 0.1, "weights": WEIGHTS}
    with hg.flags(deterministic=True):
        return hg.Simulation(program, arguments, size=(20, 9), device="cpu", first_step=3)


def run_first_steps(step_count, path):
    options = "--const SCALE=0.5 --set alpha=0.1 --in weights=weights.npy --size 20x9 --first-step 3".split()
    run_command("program.halo", *options, "--deterministic", "--steps", step_count, "--checkpoint", path)


def read_entries(path):
    with zipfile.ZipFile(path) as archive:
        entries = {name: archive.read(name) for name in archive.namelist()}
    record = json.loads(entries.pop("checkpoint.json"))
    return entries | {key: record[key] for key in record.keys() - {"run_id", "last_frames", "georeference"}}


@pytest.mark.parametrize("saved_step_count", [0, 7])
def test_each_side_resumes_the_other_with_the_same_bits(saved_step_count):
    run_first_steps(12, "unbroken.ckpt")
    remaining_step_count = 12 - saved_step_count

    simulation = create_simulation()
    simulation.step(saved_step_count)
    simulation.save("first.ckpt")
    options = ["--steps", remaining_step_count, "--checkpoint", "by_command.ckpt"]
    run_command("program.halo", "--resume", "first.ckpt", *options)
    assert read_entries("by_command.ckpt") == read_entries("unbroken.ckpt")

    run_first_steps(saved_step_count, "first.ckpt")
    simulation = hg.Simulation.load("first.ckpt", device="cpu")
    simulation.step(remaining_step_count)
    simulation.save("by_python.ckpt")
    assert read_entries("by_python.ckpt") == read_entries("unbroken.ckpt")


@pytest.mark.parametrize("name", ["format_1.ckpt", "format_2.ckpt"])
def test_released_checkpoints_open_and_keep_their_metadata(name):
    path = ROOT / "tests/cases" / name
    hg.Simulation.load(path, device="cpu").save("copy.ckpt")
    with np.load(path) as original, np.load("copy.ckpt") as copy:
        assert original.files == copy.files
        for key in set(original.files) - {"checkpoint.json"}:
            np.testing.assert_array_equal(original[key], copy[key])
        assert json.loads(copy["checkpoint.json"]) == json.loads(original["checkpoint.json"]) | {"version": 2}


def test_another_program_or_const_is_rejected():
    create_simulation().save("run.ckpt")
    hg.Simulation.load("run.ckpt", hg.Program("# A comment.\n" + SOURCE, {"SCALE": 0.5}), device="cpu")
    with pytest.raises(ValueError, match="differs from line 8"):
        hg.Simulation.load("run.ckpt", hg.Program(SOURCE.replace("o = u", "o = -u")), device="cpu")
    with pytest.raises(ValueError, match="SCALE"):
        hg.Simulation.load("run.ckpt", hg.Program(SOURCE), device="cpu")


def test_missing_and_damaged_files_are_errors(tmp_path):
    with pytest.raises(FileNotFoundError, match="run.ckpt"):
        hg.Simulation.load("run.ckpt")
    with pytest.raises(FileNotFoundError, match="missing"):
        create_simulation().save("missing/run.ckpt")
    create_simulation().save("run.ckpt")
    data = bytearray((tmp_path / "run.ckpt").read_bytes())
    data[data.index(b"u.npy") + 400] ^= 1
    for damaged in [data, data[:500]]:
        (tmp_path / "run.ckpt").write_bytes(damaged)
        with pytest.raises(ValueError, match="damaged"):
            hg.Simulation.load("run.ckpt", device="cpu")
