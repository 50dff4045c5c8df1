"""Devices, selectors, plugins and libraries."""

import pickle

import numpy as np
import pytest
from process_support import run_python

import halogrid as hg


def test_devices_are_listed_best_first():
    devices = hg.devices()
    assert [device.score for device in devices] == sorted((device.score for device in devices), reverse=True)
    cpu = next(device for device in devices if device.id == "cpu:0")
    assert (cpu.provider, cpu.kind, cpu.same_as) == ("cpu", "cpu", None)
    assert {"f64", "bit_exact"} <= set(cpu.features)


def test_selectors_name_devices():
    cpu = hg.Device("cpu")
    assert hg.devices("cpu:0") == [cpu] == [pickle.loads(pickle.dumps(cpu))]
    assert {cpu: 1}[hg.Device(f"name:{cpu.name}")] == 1
    with pytest.raises(hg.NoDeviceError, match="cpu:0"):
        hg.Device("cpu:9")


def test_default_device_comes_from_the_environment(monkeypatch):
    monkeypatch.setenv("HALOGRID_DEVICE", "name:abacus")
    with pytest.raises(hg.NoDeviceError, match="abacus"):
        hg.Program("output o: f32\no = x").run(size=(1, 1))


def test_pool_keeps_memory_until_it_is_trimmed():
    device = hg.Device("cpu")
    simulation = hg.Simulation(hg.Program("state u: f32 = 0\nu = x"), size=(512, 512), device=device)
    used_bytes = device.memory_usage()["used"]
    del simulation
    usage = device.memory_usage()
    assert usage["used"] <= used_bytes - 2**20 and usage["reserved"] >= usage["used"] + 2**20
    device.trim()
    assert device.memory_usage()["reserved"] == usage["used"]
    assert device.set_pool_cap(device.set_pool_cap(123)) == 123


def test_faulty_plugin_is_listed_and_the_bundled_ones_still_work(tmp_path):
    for name in ["libbroken.so", "libbroken.dylib", "broken.dll"]:
        (tmp_path / name).write_text("not a library")
    script = """
        print(hg.unavailable_plugins())
        assert hg.Device("cpu").id == "cpu:0"
    """
    output = run_python(script, HALOGRID_PLUGIN_PATH=str(tmp_path)).stdout
    assert "broken" in output and "it cannot be loaded" in output


def test_library_check_gives_the_reason():
    [library] = hg.libraries("cpu")
    assert (library.name, library.provider) == ("ONNX Runtime", "cpu")
    assert library.is_available() == (library.version is not None) == (library.problem is None)
    program = hg.Program("output i: i32\noutput f: f32\ni = x\nf = x")
    result = program.run(size=(2, 2), device="cpu")
    assert library.is_acceptable(result["f"]) == library.is_available()
    with pytest.raises(hg.UnsupportedError, match="it holds i32"):
        library.check_acceptable(result["i"])
    with hg.flags(enabled=False), pytest.raises(hg.UnsupportedError, match="`enabled` flag is off"):
        library.check_acceptable(result["f"])


def test_every_device_runs_a_program():
    program = hg.Program("state u: i32 boundary wrap\nu = u[x-1, y] + 1")
    u = np.arange(12, dtype=np.int32).reshape(3, 4)
    for device in [device for device in hg.devices() if device.provider != "openvino"]:
        result = program.run({"u": u}, steps=2, device=device)
        np.testing.assert_array_equal(result["u"], np.roll(u, 2, axis=1) + 2, err_msg=device.id)
        assert result.device == device
