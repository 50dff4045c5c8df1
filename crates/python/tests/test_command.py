"""The `halogrid` command of an installed wheel, through its launcher and through `python -m halogrid`."""

import json
import os
import shutil
import signal
import subprocess
import sys
import sysconfig
import time
from pathlib import Path

import numpy as np
import pytest
from process_support import EXAMPLES, ROOT, TIMEOUT_SECONDS

import halogrid as hg

PACKAGE_DIRECTORY = Path(hg.__file__).resolve().parent
LAUNCHER = shutil.which("halogrid", path=sysconfig.get_path("scripts"))
needs_launcher = pytest.mark.skipif(
    PACKAGE_DIRECTORY.is_relative_to(ROOT / "crates"), reason="only an installed wheel has the launcher"
)


@pytest.fixture(params=[pytest.param("launcher", marks=needs_launcher), "module"])
def command(request):
    return [LAUNCHER] if request.param == "launcher" else [sys.executable, "-m", "halogrid"]


def run_process(arguments):
    return subprocess.run(arguments, capture_output=True, text=True, timeout=TIMEOUT_SECONDS)


@needs_launcher
def test_command_finds_every_plugin_in_the_package(command):
    plugins = json.loads(run_process([*command, "doctor", "--json"]).stdout)["plugins"]
    bundled = {
        plugin["name"] for plugin in plugins if Path(plugin["origin"]).is_relative_to(PACKAGE_DIRECTORY)
    }
    assert bundled == {path.name for path in (ROOT / "plugins").iterdir()}


@pytest.mark.parametrize(
    ("arguments", "status", "text"),
    [
        (["--help"], 0, "Usage: halogrid "),
        (["check", "a 'b' é.halo"], 1, "a 'b' é.halo"),
        (["--no"], 2, "--no"),
    ],
)
def test_arguments_and_exit_status_are_passed_through(command, arguments, status, text):
    process = run_process([*command, *arguments])
    assert process.returncode == status and text in process.stdout + process.stderr


@pytest.mark.skipif(os.name != "posix", reason="it sends a POSIX signal")
def test_interrupt_writes_the_last_step_and_exits_with_130(command, tmp_path):
    arguments = ["run", EXAMPLES / "heat.halo", "--device=cpu", "--size=64x64", f"--steps={10**9}"]
    arguments += [f"--every={10**9}", "--out=u=frame_{step}.npy", "--out=u=u.npy"]
    with subprocess.Popen([*command, *arguments], cwd=tmp_path) as process:
        try:
            # The first frame is written once the command handles the signal.
            while process.poll() is None and not any(tmp_path.glob("frame_*.npy")):
                time.sleep(0.01)
            process.send_signal(signal.SIGINT)
            assert process.wait(TIMEOUT_SECONDS) == 130
        finally:
            process.kill()
    assert np.load(tmp_path / "u.npy").shape == (64, 64)


@needs_launcher
@pytest.mark.skipif(os.name != "posix", reason="it makes symbolic links")
@pytest.mark.parametrize(
    "site_directory", ["lib/python3.99/dist-packages", "lib64/python3/site-packages", "."]
)
def test_launcher_finds_the_package_of_its_version_in_other_schemes(tmp_path, site_directory):
    (tmp_path / "bin").mkdir()
    launcher = shutil.copy(LAUNCHER, tmp_path / "bin")
    (tmp_path / site_directory / "halogrid-0.0.0.dist-info").mkdir(parents=True)
    (tmp_path / site_directory / "halogrid").symlink_to(PACKAGE_DIRECTORY)
    process = run_process([launcher, "--help"])
    assert process.returncode == 1 and "python -m halogrid" in process.stderr

    (tmp_path / site_directory / f"halogrid-{hg.__version__}.dist-info").mkdir()
    assert run_process([launcher, "--help"]).returncode == 0
