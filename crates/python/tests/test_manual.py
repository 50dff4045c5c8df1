"""Runs the Python blocks of docs/python.md in order, in one namespace."""

import re

from process_support import ROOT


def test_blocks_of_the_manual_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HALOGRID_DEVICE", "cpu")
    blocks = re.findall(r"^```python\n(.*?)^```", (ROOT / "docs/python.md").read_text(), re.M | re.S)
    assert blocks
    exec("\n".join(blocks), {})
