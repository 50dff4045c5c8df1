"""PyTorch, CuPy and JAX tensors on a real GPU.

Each producer queues slow work before it writes its tensor, so a call that did not wait would read zeros.
"""

import os

import numpy as np
import pytest
from array_support import COPY, SHIFT, VIEWS, compute_shift, create_pattern
from numpy.testing import assert_array_equal

import halogrid as hg

# JAX would otherwise take most of the GPU's memory.
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")

GPU = "cuda:0"
SHAPE = (1030, 2051)


@pytest.fixture(scope="module", autouse=True)
def compiled_kernels():
    """Compiles the kernels first, since a producer's work would finish during that."""
    if "EMULATED_VERSION" in os.environ or not any(device.id == GPU for device in hg.devices()):
        pytest.skip("no CUDA GPU")
    cells = create_pattern(SHAPE)
    SHIFT.run({"u": cells, "a": cells}, steps=3, device=GPU)


@pytest.fixture
def torch():
    torch = pytest.importorskip("torch")
    if not torch.cuda.is_available():
        pytest.skip("PyTorch has no CUDA")
    return torch


class InterfaceOnly:
    def __init__(self, tensor):
        self.tensor, self.__cuda_array_interface__ = tensor, tensor.__cuda_array_interface__


def get_device_address(array):
    return array.__cuda_array_interface__["data"][0]


@pytest.mark.parametrize("uses_default_stream", [False, True])
@pytest.mark.parametrize("view", ["whole", "window", "alternate_columns", "transposed"])
def test_pytorch_tensors_are_updated_after_their_stream(torch, view, uses_default_stream):
    view, initial, expected = VIEWS[view], create_pattern(SHAPE), create_pattern(SHAPE)
    view(expected)[...] = compute_shift(view(initial), view(initial), 3)
    a, u = torch.tensor(initial, device=GPU), torch.zeros(SHAPE, device=GPU)
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.default_stream() if uses_default_stream else torch.cuda.Stream()):
        torch.cuda._sleep(500_000_000)
        u.copy_(a)
        SHIFT.run({"u": view(u), "a": view(a)}, steps=3, inplace=True)
        assert_array_equal(u.cpu(), expected)


def test_pytorch_shares_a_result_and_may_release_it_with_work_queued(torch):
    initial = create_pattern(SHAPE)
    a = torch.tensor(initial, device=GPU)
    result = COPY.run({"a": a.to(torch.bfloat16)}, device=GPU)["o"]
    with torch.cuda.stream(torch.cuda.Stream()):
        tensor = torch.from_dlpack(result)
        assert (
            tensor.data_ptr() == torch.as_tensor(result, device=GPU).data_ptr() == get_device_address(result)
        )
        torch.cuda._sleep(500_000_000)
        doubled = 2 * tensor
        del tensor, result
        COPY.run({"a": initial + 1}, device=GPU)
        assert_array_equal(doubled.cpu(), 2 * initial)


def test_pinned_pytorch_tensors_are_host_memory(torch):
    initial = create_pattern(SHAPE)
    u = torch.tensor(initial).pin_memory()
    SHIFT.run({"u": u, "a": initial}, steps=3, device=GPU, inplace=True)
    assert_array_equal(u, compute_shift(initial, initial, 3))


@pytest.mark.parametrize("protocol", [lambda array: array, InterfaceOnly], ids=["dlpack", "interface"])
@pytest.mark.parametrize("view", ["whole", "window", "reversed_rows"])
def test_cupy_arrays_are_updated_after_their_stream(view, protocol):
    cupy = pytest.importorskip("cupy")
    source = 'extern "C" __global__ void spin() { for (auto end = clock64() + 500000000; clock64() < end;); }'
    view, initial, expected = VIEWS[view], create_pattern(SHAPE), create_pattern(SHAPE)
    view(expected)[...] = compute_shift(view(initial), view(initial), 3)
    a, u = cupy.asarray(initial), cupy.zeros(SHAPE, "float32")
    cupy.cuda.Device().synchronize()
    with cupy.cuda.Stream(non_blocking=True):
        cupy.RawKernel(source, "spin")((1,), (1,), ())
        u[...] = a
        SHIFT.run({"u": protocol(view(u)), "a": protocol(view(a))}, steps=3, inplace=True)
        assert_array_equal(u.get(), expected)
        result = COPY.run({"a": protocol(u)})["o"]
        for shared in [cupy.from_dlpack(result), cupy.asarray(result)]:
            assert shared.data.ptr == get_device_address(result)
            assert_array_equal(shared.get(), expected)


def test_jax_round_trips_share_memory_and_change_no_jax_array():
    jax = pytest.importorskip("jax")
    if jax.default_backend() != "gpu":
        pytest.skip("JAX has no CUDA")
    initial = create_pattern(SHAPE)
    # JAX returns at once, and computes in a stream of its own.
    u = jax.lax.fori_loop(0, 20_000, lambda _, cells: 22 - cells[::-1], jax.numpy.asarray(initial))
    result = SHIFT.run({"u": u, "a": u}, steps=3)["u"]
    shared = jax.dlpack.from_dlpack(result, copy=False)
    assert result.device.id == GPU and shared.unsafe_buffer_pointer() == get_device_address(result)
    assert_array_equal(shared, compute_shift(initial, initial, 3))
    with pytest.raises(ValueError, match="read-only"):
        SHIFT.run({"u": u, "a": u}, inplace=True)
    assert_array_equal(np.asarray(u), initial)
