"""Runs the Python blocks of the manual's Python pages, a page in one namespace."""

import re
from pathlib import Path

import pytest
from onnx_files import encode_model

import halogrid as hg


@pytest.mark.parametrize("page", ["python-arrays.md", "python-tracing.md", "python-ecosystem.md"])
def test_blocks_of_the_page_run(page, tmp_path, monkeypatch):
    (tmp_path / "model.onnx").write_bytes(encode_model("Neg"))
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HALOGRID_DEVICE", "cpu")
    text = (Path(__file__).parents[3] / "docs" / page).read_text()
    blocks, namespace = re.findall(r"^```python\n(.*?)^```", text, re.MULTILINE | re.DOTALL), {}
    assert blocks
    for block in blocks:
        if "hg.Model" in block and "onnxruntime" not in [runtime.name for runtime in hg.list_runtimes()]:
            pytest.skip("onnxruntime is not installed")
        exec(block, namespace)
