"""`to_device`, and kernels in a device's own language."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import halogrid as hg

SOURCE = """
kernel void add(global const float *a, long a_origin, long a_pitch,
                global float *o, long o_origin, long o_pitch, int nx, int ny, float scale) {
    int x = get_global_id(0), y = get_global_id(1);
    if (x < nx && y < ny) o[o_origin + y * o_pitch + x] += scale * a[a_origin + y * a_pitch + x];
}
"""


def test_to_device_copies_and_converts():
    original = np.arange(6).reshape(2, 3)
    array = hg.to_device(original, "cpu", np.uint8)
    original += 1
    assert (array.dtype, array.device.id, hg.to_device(array, "cpu").dtype) == (np.uint8, "cpu:0", np.uint8)
    assert_array_equal(array, original - 1)
    with pytest.raises(ValueError, match="no grid stores int64"):
        hg.to_device(original, "cpu")


def test_cpu_has_no_native_kernels():
    assert hg.Device("cpu").kernel_language is None
    with pytest.raises(hg.UnsupportedError, match="no native kernels"):
        hg.Kernel(SOURCE, "add", "cpu")


def test_kernel_writes_a_copy():
    device = next((device for device in hg.devices() if device.provider == "opencl"), None)
    if device is None:
        pytest.skip("the machine has no OpenCL device")
    assert device.kernel_language == "opencl"
    kernel, cells = hg.Kernel(SOURCE, "add", device), np.arange(15, dtype=np.float32).reshape(3, 5)
    array, shape = hg.to_device(cells, device), {"cells": (5, 3), "group": (4, 2)}
    [result] = kernel.launch([array, array, np.int32(5), np.int32(3), np.float32(2)], written=[1], **shape)
    assert_array_equal(result, 3 * cells)
    assert_array_equal(array, cells)
    with pytest.raises(TypeError, match="argument 2 must be .* a NumPy scalar, not int"):
        kernel.launch([array, array, 5, 3, 2.0], written=[1], **shape)
