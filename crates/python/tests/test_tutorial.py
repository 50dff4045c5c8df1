"""Runs docs/tutorial.ipynb in a Jupyter kernel, and the Python blocks of README.md."""

import re
import shutil

import nbclient
import nbformat
from process_support import EXAMPLES, ROOT, TIMEOUT_SECONDS, run_python


def test_notebook_runs_and_shows_its_images(tmp_path, monkeypatch):
    notebook = nbformat.read(ROOT / "docs/tutorial.ipynb", as_version=4)
    code_cells = [cell for cell in notebook.cells if cell.cell_type == "code"]
    assert not any(cell.outputs for cell in code_cells), "store the notebook without outputs"
    shutil.copytree(EXAMPLES, tmp_path / "examples")
    monkeypatch.setenv("HALOGRID_DEVICE", "cpu")
    nbclient.execute(notebook, cwd=tmp_path, timeout=TIMEOUT_SECONDS)
    outputs = [output for cell in code_cells for output in cell.outputs]
    assert sum("image/png" in output.get("data", {}) for output in outputs) == 3


def test_blocks_of_the_readme_run():
    blocks = re.findall(r"^```python\n(.*?)^```", (ROOT / "README.md").read_text(), re.M | re.S)
    assert blocks
    run_python("\n".join(blocks))
