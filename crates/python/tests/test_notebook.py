"""Images, animations, the progress bar and the `%%halo` magic, in an IPython shell."""

import base64
import io
import subprocess
import sys

import numpy as np
import PIL.Image
import PIL.ImageSequence
import pytest
from IPython.core.interactiveshell import InteractiveShell
from traitlets.config import Config

import halogrid as hg
from halogrid._progress import create_default_progress

PURPLE, YELLOW, MAGENTA = (68, 1, 84), (253, 231, 37), (255, 0, 255)


@pytest.fixture
def shell(tmp_path, monkeypatch):
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))
    # A shell replaces this module.
    monkeypatch.setitem(sys.modules, "__main__", sys.modules["__main__"])
    yield InteractiveShell.instance(config=Config(HistoryManager={"enabled": False}), colors="nocolor")
    InteractiveShell.clear_instance()


def compute_grid(expression, size, dtype="f32"):
    return hg.Program(f"output a: {dtype}\na = {expression}").run(size=size, device="cpu")["a"]


def render(shell, value):
    """Returns the legend and the RGB frames that a notebook would show for `value`."""
    bundle, _ = shell.display_formatter.format(value)
    assert bundle["image/png"] in bundle["text/html"]
    image = PIL.Image.open(io.BytesIO(base64.b64decode(bundle["image/png"])))
    return bundle["text/plain"], np.array(
        [frame.convert("RGB") for frame in PIL.ImageSequence.Iterator(image)]
    )


def test_array_shows_its_range_nan_and_infinities(shell):
    legend, [pixels] = render(shell, compute_grid("if y == 0 { x - 2 } else { (x - 1) / 0 }", (4, 2)))
    assert "-2 to 1" in legend and "1 NaN" in legend and "3 infinite" in legend
    assert pixels.shape == (256, 512, 3)
    np.testing.assert_array_equal(pixels[0, [0, -1]], [PURPLE, YELLOW])
    np.testing.assert_array_equal(pixels[-1, ::128], [PURPLE, MAGENTA, YELLOW, YELLOW])


def test_large_array_is_reduced_without_hiding_nan(shell):
    legend, [pixels] = render(shell, compute_grid("if x == 1029 && y == 61 { 0 / 0 } else { x }", (1030, 62)))
    assert "0 to 1029" in legend and "3x3 cells" in legend
    assert pixels.shape == (21, 344, 3)
    assert np.argwhere((pixels == MAGENTA).all(-1)).tolist() == [[20, 343]]


def test_bytes_are_grey_unless_they_are_a_mask(shell):
    assert render(shell, compute_grid("200 * x", (2, 1), "u8"))[1][0, 0, -1].tolist() == [200] * 3
    assert tuple(render(shell, compute_grid("x", (2, 1), "u8"))[1][0, 0, -1]) == YELLOW


@pytest.mark.parametrize("expression", ["5", "0 / 0", "1 / 0", "if x == 0 { -1.7e308 } else { 1.7e308 }"])
@pytest.mark.filterwarnings("error")
def test_degenerate_ranges_and_thin_grids(shell, expression):
    [pixels] = render(shell, compute_grid(expression, (400, 1), "f64"))[1]
    assert pixels.shape == (16, 400, 3)
    assert (pixels == MAGENTA).all() == (expression == "0 / 0")


def test_result_shows_each_grid_and_var(shell):
    result = hg.Program("state u: f32 = x\nstate v: i32 = y\nvar t: i32 = 3").run(size=(2, 2), device="cpu")
    html = shell.display_formatter.format(result)[0]["text/html"]
    assert html.count("<img") == 2 and "t = 3" in html and "&lt;halogrid.Result" in html


def test_frames_share_one_colour_scale(shell):
    simulation = hg.Simulation(hg.Program("state u: f32 = 0\nu = u + 1"), size=(8, 8), device="cpu")
    legend, frames = render(shell, hg.animate(simulation.frames(3), "u"))
    assert legend.startswith("3 frames of u; 1 to 3")
    np.testing.assert_array_equal(frames[[0, 2], 0, 0], [PURPLE, YELLOW])


def test_frames_play_unless_they_are_endless(shell):
    simulation = hg.Simulation(hg.Program("state u: f32 = 0\nu = u + 1"), size=(8, 8), device="cpu")
    assert list(shell.display_formatter.format(simulation.frames())[0]) == ["text/plain"]
    assert len(render(shell, simulation.frames(6, every=2))[1]) == 3
    assert simulation.steps == 6


def test_long_animation_is_thinned():
    animation = hg.animate((np.full((1, 512), index) for index in range(600)), fps=20)
    image = PIL.Image.open(io.BytesIO(animation.png))
    assert animation.legend.startswith("150 of 600 frames; 0 to 596")
    assert (image.n_frames, image.info["duration"]) == (150, 50)


@pytest.mark.parametrize("frames", [[], [np.zeros(3)], [np.zeros((2, 2)), np.zeros((2, 3))], [{"t": 1.0}]])
def test_frames_that_cannot_be_animated(frames):
    with pytest.raises(ValueError, match="shape|no grid"):
        hg.animate(frames)


def test_progress_bar_appears_only_in_long_runs_in_a_kernel(shell, monkeypatch):
    assert create_default_progress() is None
    shell.kernel, outputs = object(), []

    def publish(data, **_):
        outputs.append(data)
        if "<progress" in data.get("text/html", ""):
            raise KeyboardInterrupt

    monkeypatch.setattr(shell.display_pub, "publish", publish)
    program = hg.Program("state u: f32 = 0\nu = u + 1")
    program.run(size=(8, 8), device="cpu")
    assert outputs == []
    with pytest.raises(KeyboardInterrupt):
        program.run(steps=10**12, size=(64, 64), device="cpu")
    assert f'max="{10**12}"' in outputs[-2]["text/html"] and outputs[-1]["text/html"] == ""


def test_magic_defines_a_program(shell):
    shell.run_cell("%load_ext halogrid").raise_error()
    shell.run_cell("%%halo count\nvar n: i32 = 0\nn = n + 2").raise_error()
    assert shell.user_ns["count"].run(size=(1, 1), device="cpu")["n"] == 2


def test_magic_errors_count_the_lines_of_the_cell(shell, capsys):
    hg.load_ipython_extension(shell)
    assert shell.run_cell("%%halo broken\nvar n: i32\nn = m").error_in_exec.line == 3
    assert capsys.readouterr().out.startswith("ProgramError: line 3")
    assert "Python name" in str(shell.run_cell("%%halo\nvar n: i32").error_in_exec)
    assert "broken" not in shell.user_ns


def test_import_registers_the_magic(tmp_path, monkeypatch):
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))
    code = "import halogrid; print(get_ipython().find_cell_magic('halo').__name__)"
    assert "define_program" in subprocess.check_output(
        [sys.executable, "-m", "IPython", "-c", code], text=True
    )


def test_trace_errors_name_the_cell(shell):
    shell.run_cell("import halogrid as hg\ndef halve(n):\n    n[...] = hg.sqrt(n - 1)", store_history=True)
    cell = "@hg.program\ndef broken():\n    halve(hg.var('n', initial=0))\n    {}\n"
    cell += "broken.run(size=(1, 1), device='cpu')"
    error = shell.run_cell(cell.format("bool(hg.x)"), store_history=True).error_in_exec
    assert str(error).startswith("Cell In[2], line 4, ") and "bool(hg.x)" in str(error)
    error = shell.run_cell(cell.format("pass"), store_history=True).error_in_exec
    assert isinstance(error, hg.NotANumberError) and error.line == 3 and "Cell In[1]" in str(error)
