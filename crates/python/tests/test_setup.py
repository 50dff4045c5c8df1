"""Runtimes from local wheels, and resources that need no download."""

import hashlib
import json
import platform
import socket
import sys
import zipfile

import pytest

import halogrid as hg


@pytest.fixture
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("HALOGRID_HOME", str(tmp_path / "home"))
    # Nothing here may start pip.
    monkeypatch.setenv("HALOGRID_PYTHON", str(tmp_path / "missing-python"))
    return tmp_path / "home"


@pytest.fixture
def wheel(tmp_path):
    if sys.platform != "linux":
        pytest.skip("the wheel is for Linux")
    path = tmp_path / f"onnxruntime-1.2-py3-none-manylinux_2_28_{platform.machine()}.whl"
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("onnxruntime/capi/libonnxruntime.so.1.2", "library")
    return path


@pytest.fixture
def manifest(tmp_path, monkeypatch):
    """A manifest of the file `kws/a.bin`, whose address is a port that the test holds."""
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    with socket.create_server(("127.0.0.1", 0)) as server:
        url = f"http://127.0.0.1:{server.getsockname()[1]}/a.bin"
        resource = {"name": "a.bin", "url": url, "sha256": hashlib.sha256(b"data").hexdigest()}
        path = tmp_path / "manifest.json"
        path.write_text(json.dumps([{"name": "kws", "url_prefix": [], "resources": [resource]}]))
        yield path


def test_install_list_and_remove(home, wheel, caplog):
    assert hg.list_runtimes() == []
    hg.install_runtimes("onnxruntime", wheels=[wheel])
    [runtime] = hg.list_runtimes()
    assert (runtime.name, runtime.version) == ("onnxruntime", "1.2")
    assert runtime.directory == home / "runtimes" / "onnxruntime"
    assert "installed onnxruntime 1.2" in caplog.text

    (runtime.directory / "lib" / "libonnxruntime.so.1.2").write_text("")
    assert hg.list_runtimes()[0].version is None
    hg.remove_runtimes("onnxruntime")
    assert hg.list_runtimes() == []


def test_install_errors(home, wheel):
    with pytest.raises(hg.ArgumentError, match="name a runtime"):
        hg.install_runtimes()
    with pytest.raises(hg.ArgumentError, match='no runtime "onnx"'):
        hg.install_runtimes("onnx")
    with pytest.raises(hg.ArgumentError, match="none of the wheels"):
        hg.install_runtimes("openvino", wheels=[wheel])
    with pytest.raises(hg.UnsupportedError, match="DirectML"):
        hg.install_runtimes("onnxruntime-directml")
    with pytest.raises(OSError, match="cannot run .*missing-python"):
        hg.install_runtimes("onnxruntime")
    assert hg.list_runtimes() == []


def test_a_resource_with_the_right_hash_is_skipped(tmp_path, manifest):
    (tmp_path / "resources" / "kws").mkdir(parents=True)
    (tmp_path / "resources" / "kws" / "a.bin").write_bytes(b"data")
    assert hg.set_up_resources(manifest, tmp_path / "resources", skip_vela=True) == {"kws/a.bin": "skipped"}


def test_a_failed_resource_is_reported(tmp_path, manifest):
    (tmp_path / "resources").mkdir()
    (tmp_path / "resources" / "kws").write_text("a file in place of the directory")
    with pytest.raises(hg.SetupError, match="kws/a.bin") as caught:
        hg.set_up_resources(manifest, tmp_path / "resources", skip_vela=True, timeout=0.01)
    assert caught.value.outcomes == {"kws/a.bin": "failed"}


@pytest.mark.parametrize("options", [{"use_cases": ["asr"]}, {"npus": ["ethos"]}, {"timeout": float("nan")}])
def test_wrong_options(tmp_path, manifest, options):
    with pytest.raises(hg.ArgumentError, match="asr|ethos|timeout"):
        hg.set_up_resources(manifest, tmp_path / "resources", skip_vela=True, **options)
