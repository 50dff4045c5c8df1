"""The protocols by which other libraries use an `Array` on the host."""

import ctypes
import gc
import hashlib

import numpy as np
import pytest
from array_support import COPY, SHIFT, compute_shift, create_pattern, get_address
from numpy.testing import assert_array_equal

import halogrid as hg

SHAPE = (7, 301)


@pytest.fixture
def array():
    return COPY.run({"a": create_pattern(SHAPE)}, device="cpu:0")["o"]


def read_versioned_header(capsule):
    """Returns the major version and the flags in a versioned DLPack `capsule`."""
    get_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
    address = get_pointer(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, b"dltensor_versioned")
    return ctypes.c_uint32.from_address(address).value, ctypes.c_uint64.from_address(address + 24).value


def test_an_array_describes_itself(array):
    assert (array.shape, array.ndim, len(array), array.dtype, array.device.id) == (SHAPE, 2, 7, "f4", "cpu:0")
    assert repr(array) == "<halogrid.Array of shape (7, 301) and dtype float32 on cpu:0>"
    assert array[2, 5] == create_pattern(SHAPE)[2, 5]
    assert_array_equal(list(array), create_pattern(SHAPE))
    assert array.__dlpack_device__() == (1, 0)
    assert not hasattr(array, "__cuda_array_interface__")


def test_numpy_shares_an_array_unless_it_asks_for_a_copy(array):
    shared = [array.__array__(), array.__array__("f4", copy=False), np.from_dlpack(array), memoryview(array)]
    assert {get_address(view) for view in shared} == {get_address(array)}
    assert np.asarray(array).flags.c_contiguous and get_address(array) % 64 == 0
    assert hashlib.sha256(array).digest() == hashlib.sha256(create_pattern(SHAPE).tobytes()).digest()
    for copy in [array.__array__(copy=True), array.__array__("f8"), np.from_dlpack(array, copy=True)]:
        assert not np.shares_memory(copy, array)
        assert_array_equal(copy, array)
    with pytest.raises(ValueError, match="copy"):
        array.__array__("f8", copy=False)


def test_dlpack_follows_the_standard(array):
    assert '"dltensor"' in repr(array.__dlpack__()) and '"dltensor"' in repr(
        array.__dlpack__(max_version=(0, 8))
    )
    assert read_versioned_header(array.__dlpack__(max_version=(1, 0), dl_device=(1, 0), copy=False)) == (1, 0)
    assert read_versioned_header(array.__dlpack__(max_version=(2, 0), copy=True)) == (1, 2)
    with pytest.raises(BufferError, match="dl_device"):
        array.__dlpack__(dl_device=(2, 0))
    with pytest.raises(ValueError, match="stream must be None"):
        array.__dlpack__(stream=1)


@pytest.mark.parametrize("export", [np.asarray, np.from_dlpack, memoryview, hg.Array.__array__])
def test_a_view_outlives_everything_that_it_came_from(export):
    source = "state u: f32\nu = u + 1"
    view = export(hg.Program(source).run({"u": create_pattern(SHAPE)}, device="cpu:0")["u"])
    gc.collect()
    # These would reuse the memory, had it gone back to the pool.
    program = hg.Program(source)
    for _ in range(3):
        program.run({"u": view}, steps=5, device="cpu:0")
    assert_array_equal(view, create_pattern(SHAPE) + 1)


def test_pytorch_round_trips_share_memory(array):
    torch = pytest.importorskip("torch")
    tensor = torch.from_dlpack(array)
    assert tensor.data_ptr() == get_address(array)
    a = create_pattern(SHAPE)
    assert SHIFT.run({"u": tensor, "a": torch.tensor(a)}, device="cpu:0", inplace=True)["u"] is tensor
    assert_array_equal(array, compute_shift(a, a))

    transposed = torch.tensor(a).T
    SHIFT.run({"u": transposed, "a": transposed.to(torch.bfloat16)}, device="cpu:0", inplace=True)
    assert_array_equal(transposed, compute_shift(a.T, a.T))
    with pytest.raises(BufferError, match="detach"):
        COPY.run({"a": torch.ones(2, 2, requires_grad=True)})


def test_jax_round_trips_share_memory_and_change_no_jax_array(array):
    jax = pytest.importorskip("jax")
    shared = jax.dlpack.from_dlpack(array, copy=False)
    assert shared.unsafe_buffer_pointer() == get_address(array)
    a = create_pattern(SHAPE)
    result = SHIFT.run({"u": shared, "a": shared.astype("bfloat16")}, device="cpu:0")["u"]
    assert_array_equal(jax.numpy.from_dlpack(result), compute_shift(a, a))
    with pytest.raises(ValueError, match="read-only"):
        SHIFT.run({"u": shared, "a": a}, device="cpu:0", inplace=True)
    assert_array_equal(shared, a)
