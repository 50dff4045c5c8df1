"""CUDA tensors on the emulated driver of tests/emulator.

The driver must be on the library path when Python starts, so one test runs the others in a new process.
It does queued work only when something waits for it, so a missing wait gives a wrong result.
"""

import ctypes
import gc
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from array_support import COPY, SHIFT, VIEWS, compute_shift, create_pattern
from numpy.testing import assert_array_equal

# The second GPU, so that an index of 0 is noticed.
GPU_INDEX = 1
GPU = f"cuda:{GPU_INDEX}"
LEGACY_STREAM = 1


def find_emulator():
    target = Path(os.environ.get("CARGO_TARGET_DIR", Path(__file__).parents[3] / "target"))
    directories = [Path(os.environ.get("HALOGRID_TEST_BUILT", target)), target / "release", target / "debug"]
    return next((path for directory in directories for path in directory.glob("libgpu_emulator.so")), None)


def test_on_the_emulated_driver(tmp_path):
    emulator = find_emulator()
    if emulator is None:
        pytest.skip("the emulated driver is not built; run `cargo xtask build`")
    for name in ["libcuda.so.1", "libnvrtc.so.13"]:
        (tmp_path / name).symlink_to(emulator)
    variables = {
        "LD_LIBRARY_PATH": str(tmp_path),
        "HALOGRID_CACHE_DIR": str(tmp_path / "cache"),
        # An installed NVRTC would take precedence over the emulated one.
        "HALOGRID_HOME": str(tmp_path / "home"),
        "EMULATED_VERSION": "13.0",
        "EMULATED_ARCHITECTURE": "sm_90",
    }
    options = ["-q", "--capture=sys", "-p", "no:cacheprovider", "-o", "python_functions=check_"]
    subprocess.run(
        [sys.executable, "-m", "pytest", *options, __file__], env=os.environ | variables, check=True
    )


def call_driver(name, *arguments):
    assert getattr(ctypes.CDLL("libcuda.so.1"), name)(*map(ctypes.c_size_t, arguments)) == 0


def create_handle(name, argument):
    handle = ctypes.c_size_t()
    call_driver(name, ctypes.addressof(handle), argument)
    return handle.value


def view_memory(address, shape, dtype=np.float32):
    """Returns the GPU's memory at `address`, which the emulator keeps on the host."""
    byte_count = np.prod(shape) * np.dtype(dtype).itemsize
    return np.frombuffer((ctypes.c_char * byte_count).from_address(address), dtype).reshape(shape)


@pytest.fixture(scope="module", autouse=True)
def context():
    if "EMULATED_VERSION" in os.environ:
        call_driver("cuInit", 0)
        call_driver("cuCtxSetCurrent", create_handle("cuDevicePrimaryCtxRetain", GPU_INDEX))


class Producer:
    """A `view` of GPU memory, to which the upload of `values` is still queued in a stream of its own."""

    def __init__(self, values, view=VIEWS["whole"], stream=None):
        self.values, self.stream = values, stream or create_handle("cuStreamCreate", 1)
        address = create_handle("cuMemAlloc_v2", values.nbytes)
        call_driver("cuMemcpyAsync", address, values.ctypes.data, values.nbytes, self.stream)
        self.memory = view_memory(address, values.shape, values.dtype)
        self.view = view(self.memory)

    def __del__(self):
        call_driver("cuMemFree_v2", self.memory.ctypes.data)


class InterfaceProducer(Producer):
    @property
    def __cuda_array_interface__(self):
        return self.view.__array_interface__ | {"version": 3, "stream": self.stream}


class OldInterfaceProducer(Producer):
    def __init__(self, values, view=VIEWS["whole"]):
        super().__init__(values, view, LEGACY_STREAM)

    @property
    def __cuda_array_interface__(self):
        return self.view.__array_interface__ | {"version": 2}


def get_tensor_address(capsule):
    """Returns the address of the `DLTensor` in a versioned `capsule`: its data, then its device."""
    get_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
    return get_pointer(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, b"dltensor_versioned") + 32


class DlpackProducer(Producer):
    def __dlpack_device__(self):
        return 2, GPU_INDEX

    def __dlpack__(self, *, stream, max_version):
        event = create_handle("cuEventCreate", 2)
        call_driver("cuEventRecord", event, self.stream)
        call_driver("cuStreamWaitEvent", stream, event, 0)
        call_driver("cuEventDestroy_v2", event)
        capsule = self.view.__dlpack__(max_version=max_version)
        (ctypes.c_int32 * 2).from_address(get_tensor_address(capsule) + 8)[:] = self.__dlpack_device__()
        return capsule


PRODUCERS = [DlpackProducer, InterfaceProducer, OldInterfaceProducer]


@pytest.mark.parametrize("producer", PRODUCERS)
@pytest.mark.parametrize("view", VIEWS.values(), ids=VIEWS)
def check_only_inplace_changes_a_tensor_and_nothing_around_it(view, producer):
    initial, expected = create_pattern(), create_pattern()
    view(expected)[...] = compute_shift(view(initial), view(initial + 1))
    u, a = producer(initial, view), producer(initial + 1, view)
    result = SHIFT.run({"u": u, "a": a})["u"]
    assert result.device.id == GPU
    assert_array_equal(result, view(expected))
    assert_array_equal(u.memory, initial)

    u = producer(initial, view)
    assert SHIFT.run({"u": u, "a": a}, inplace=True)["u"] is u
    assert_array_equal(u.memory, expected)


@pytest.mark.parametrize("device", ["cpu:0", GPU])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def check_inplace_updates_other_devices_and_types(device, dtype):
    initial = create_pattern(dtype=dtype)
    u, on_host = DlpackProducer(initial), initial.copy()
    broadcast = DlpackProducer(initial, lambda array: np.broadcast_to(array[3], array.shape))
    for state in [u, on_host]:
        SHIFT.run({"u": state, "a": broadcast}, device=device, inplace=True)
    assert_array_equal(u.memory, compute_shift(initial, initial[3]))
    assert_array_equal(on_host, u.memory)


def check_an_input_that_is_also_the_state_keeps_its_initial_values():
    u = InterfaceProducer(create_pattern())
    SHIFT.run({"u": u, "a": u}, steps=2, inplace=True)
    assert_array_equal(u.memory, compute_shift(create_pattern(), create_pattern(), 2))


def check_invalid_interfaces_are_rejected():
    tensor, on_host = InterfaceProducer(create_pattern()), create_pattern()
    for change, message in [
        ({"data": (on_host.ctypes.data, False)}, "on no GPU"),
        ({"data": (tensor.memory.ctypes.data, True)}, "read-only"),
        ({"shape": (13, 20)}, "not all memory of this device"),
        ({"stream": 0}, "ambiguous"),
        ({"mask": tensor}, "mask"),
    ]:
        changed = type("Tensor", (), {"__cuda_array_interface__": tensor.__cuda_array_interface__ | change})
        with pytest.raises(ValueError, match=message):
            SHIFT.run({"u": changed(), "a": on_host}, inplace=True)


def check_a_result_is_shared_and_stays_in_its_memory():
    a = create_pattern()
    u = COPY.run({"a": a}, device=GPU)["o"]
    interface = u.__cuda_array_interface__
    address = interface["data"][0]
    assert (interface["shape"], interface["typestr"], interface["strides"]) == (a.shape, "<f4", None)
    assert u.__dlpack_device__() == (2, GPU_INDEX)
    SHIFT.run({"u": u, "a": a}, inplace=True)

    streams = [None, -1, 1, 2, create_handle("cuStreamCreate", 1)]
    capsules = [u.__dlpack__(stream=stream, max_version=(1, 0)) for stream in streams]
    capsules.append(u.__dlpack__(max_version=(1, 0), copy=True))
    *shared, copied = (ctypes.c_size_t.from_address(get_tensor_address(it)).value for it in capsules)
    assert set(shared) == {address} and copied != address
    del u
    gc.collect()
    COPY.run({"a": a}, device=GPU)
    for data in [address, copied]:
        assert_array_equal(view_memory(data, a.shape), compute_shift(a, a))


def check_the_host_gets_only_copies():
    array = COPY.run({"a": create_pattern()}, device=GPU)["o"]
    assert_array_equal(np.from_dlpack(array, device="cpu"), create_pattern())
    for error, export in [
        (ValueError, lambda: np.asarray(array, copy=False)),
        (BufferError, lambda: memoryview(array)),
        (BufferError, lambda: array.__dlpack__(dl_device=(1, 0), copy=False)),
        (BufferError, lambda: array.__dlpack__(dl_device=(2, 0))),
        (ValueError, lambda: array.__dlpack__(dl_device=(1, 0), stream=1)),
        (ValueError, lambda: array.__dlpack__(stream=0)),
    ]:
        with pytest.raises(error):
            export()


def check_a_released_export_is_not_reused_while_its_consumer_reads_it():
    a, downloaded = create_pattern(), np.zeros((12, 20), np.float32)
    array, stream = COPY.run({"a": a}, device=GPU)["o"], create_handle("cuStreamCreate", 1)
    call_driver(
        "cuMemcpyAsync", downloaded.ctypes.data, array.__cuda_array_interface__["data"][0], a.nbytes, stream
    )
    del array
    COPY.run({"a": a + 1}, device=GPU)
    call_driver("cuStreamSynchronize", stream)
    assert_array_equal(downloaded, a)
