"""ONNX models, on the installed ONNX Runtime and OpenVINO."""

import gc
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from onnx_files import TYPE_CODES, encode_model

import halogrid as hg

RUNTIMES = {runtime.name for runtime in hg.list_runtimes()}
pytestmark = pytest.mark.skipif("onnxruntime" not in RUNTIMES, reason="onnxruntime is not installed")
X = np.arange(6, dtype=np.float32).reshape(2, 3)


@pytest.fixture(scope="module")
def negate():
    return hg.Model.from_bytes(encode_model("Neg"), "cpu")


def test_load_runs_on_the_best_device(tmp_path):
    (tmp_path / "negate.onnx").write_bytes(encode_model("Neg"))
    np.testing.assert_array_equal(hg.Model.load(tmp_path / "negate.onnx").run({"x": X})["y"], -X)


@pytest.mark.skipif("openvino" not in RUNTIMES, reason="openvino is not installed")
def test_openvino_runs_a_model_from_bytes():
    model = hg.Model.from_bytes(encode_model("Neg"), "openvino")
    assert model.device.provider == "openvino"
    np.testing.assert_array_equal(model.run({"x": X})["y"], -X)


def test_ports_and_execution_provider(negate):
    port = negate.inputs["x"]
    assert (port.name, port.dtype, port.shape, list(negate.outputs)) == ("x", np.float32, ("batch", 3), ["y"])
    assert negate.execution_provider == hg.get_execution_provider("cpu") == ("CPUExecutionProvider", {})
    assert "x: f32 [batch, 3]" in repr(negate)


def test_options_reach_the_provider():
    options = {"session.intra_op.allow_spinning": "0"}
    assert hg.Model.from_bytes(encode_model("Neg"), "cpu", options=options).execution_provider[1] == options


@pytest.mark.parametrize("dtype", TYPE_CODES)
def test_every_tensor_type(dtype):
    result = hg.Model.from_bytes(encode_model("Identity", dtype), "cpu").run({"x": X.astype(dtype)})["y"]
    np.testing.assert_array_equal(result, X.astype(dtype), strict=True)


class DLPackOnly:
    __dlpack__, __dlpack_device__ = X.__dlpack__, X.__dlpack_device__


@pytest.mark.parametrize(
    "array",
    [
        np.asfortranarray(X),
        X.repeat(2, 1)[:, ::2],
        X.astype(">f4"),
        np.frombuffer(b"\0" + X.tobytes(), np.float32, offset=1).reshape(2, 3),
        memoryview(X),
        DLPackOnly(),
    ],
    ids=["fortran", "strided", "big_endian", "unaligned", "buffer", "dlpack"],
)
def test_input_layouts_and_protocols(negate, array):
    np.testing.assert_array_equal(negate.run({"x": array})["y"], -X)


def test_scalar_and_empty_tensors(negate):
    assert hg.Model.from_bytes(encode_model("Neg", shape=()), "cpu").run({"x": np.float32(2)})["y"] == -2
    assert negate.run({"x": X[:0]})["y"].shape == (0, 3)


def test_a_grid_gets_leading_axes():
    grid = hg.Program("output a: f32\na = x + 3 * y").run(size=(3, 2), device="cpu")["a"]
    model = hg.Model.from_bytes(encode_model("Neg", shape=(1, 1, 2, 3)), "cpu")
    np.testing.assert_array_equal(model.run({"x": grid})["y"], -X[None, None])


def test_contiguous_tensors_are_not_copied_by_numpy(negate):
    large = np.ones((100_000, 3), np.float32)
    tracemalloc.start()
    result = negate.run({"x": large})["y"]
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak_bytes < large.nbytes / 10
    assert not result.flags.owndata and not result.flags.writeable


def test_output_outlives_its_model_and_later_runs():
    model = hg.Model.from_bytes(encode_model("Neg"), "cpu")
    first = model.run({"x": X})["y"]
    model.run({"x": X + 1})
    del model
    gc.collect()
    np.testing.assert_array_equal(first, -X)


def test_threads_share_a_model(negate):
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda index: negate.run({"x": X + index})["y"], range(40)))
    np.testing.assert_array_equal(results, [-(X + index) for index in range(40)])


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        ({"x": X.astype(np.float64)}, r"takes `x: f32 \[batch, 3\]`, and was given f64"),
        ({"x": X.T}, r"given f32 \[3, 2\]"),
        ({"x": X.astype(np.complex64)}, "dtype complex64"),
        ({"x": "text"}, "dtype <U4"),
        ({"z": X}, "no input `z`"),
        ({}, "`x` was not given"),
    ],
)
def test_wrong_inputs(negate, inputs, message):
    with pytest.raises(ValueError, match=message):
        negate.run(inputs)


def test_missing_and_invalid_files(tmp_path):
    with pytest.raises(FileNotFoundError):
        hg.Model.load(tmp_path / "missing.onnx")
    with pytest.raises(hg.HalogridError, match="cpu"):
        hg.Model.from_bytes(b"not a model", "cpu")
