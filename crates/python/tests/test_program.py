"""Programs from text and files."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import halogrid as hg

SOURCE = """const N = 2
param gain: f32 = 1
param offset: i32
var total: f64 = 0
input a: u8
state u: f32 = 0
output o: f16
o = a * gain + offset
u = N
"""
FILL = "const N = 2\noutput o: i32\no = N"


def get_fill_value(program):
    return np.asarray(program.run(size=(1, 1), device="cpu")["o"]).item()


def test_declarations_are_listed_in_order():
    program = hg.Program(SOURCE)
    declarations = [*program.grids.values(), *program.params.values(), *program.vars.values()]
    assert [(it.role, it.name, it.dtype, it.required) for it in declarations] == [
        ("input", "a", np.uint8, True),
        ("state", "u", np.float32, False),
        ("output", "o", np.float16, False),
        ("param", "gain", np.float32, False),
        ("param", "offset", np.int32, True),
        ("var", "total", np.float64, False),
    ]
    assert (program.source, program.has_until) == (SOURCE, False)


def test_consts_are_overridden():
    assert get_fill_value(hg.Program(FILL, consts={"N": 5})) == 5
    with pytest.raises(ValueError, match="`M`"):
        hg.Program(FILL, consts={"M": 5})


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_program_is_loaded_from_a_file(tmp_path, encoding):
    (tmp_path / "fill.halo").write_text(FILL, encoding)
    assert get_fill_value(hg.Program.load(tmp_path / "fill.halo", {"N": 3})) == 3


def test_missing_file_raises_file_not_found(tmp_path):
    with pytest.raises(FileNotFoundError, match="missing.halo"):
        hg.Program.load(tmp_path / "missing.halo")


def test_diagnostic_has_file_line_and_column(tmp_path):
    (tmp_path / "wrong.halo").write_text("output o: f32\no = 1 + sinn(x)")
    with pytest.raises(ValueError, match=r"wrong\.halo: line 2, column 9") as raised:
        hg.Program.load(tmp_path / "wrong.halo")
    error = pickle.loads(pickle.dumps(raised.value))
    assert isinstance(error, hg.ProgramError)
    assert (error.line, error.column) == (2, 9)
    assert "sinn" in error.message and "did you mean" in error.help


def test_programs_are_pickled_with_their_consts():
    program = hg.Program(FILL, {"N": 7})
    for original in [program, hg.Program.from_bytes(program.to_bytes())]:
        assert get_fill_value(pickle.loads(pickle.dumps(original))) == 7
    with pytest.raises(ValueError, match="not a serialised"):
        hg.Program.from_bytes(b"program")


def test_compile_returns_the_device_and_emit_the_plan():
    program = hg.Program(FILL)
    assert program.compile("cpu", size=(4, 4)) == hg.Device("cpu")
    assert "pass 0" in program.emit("cpu")


def test_one_program_runs_on_many_sizes():
    program = hg.Program("output o: i32\no = nx")
    for nx in [*range(1, 40), 1]:
        assert_array_equal(program.run(size=(nx, 1), device="cpu")["o"], np.full((1, nx), nx))
