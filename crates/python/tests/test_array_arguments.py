"""Arrays in host memory as the arguments of a run."""

import ctypes
import subprocess
import sys

import numpy as np
import pytest
from array_support import COPY, SHIFT, VIEWS, compute_shift, create_pattern, get_address
from numpy.testing import assert_array_equal

import halogrid as hg


class DlpackProducer:
    def __init__(self, array):
        self.array = array

    def __dlpack__(self, **options):
        return self.array.__dlpack__(**options)

    def __dlpack_device__(self):
        return self.array.__dlpack_device__()


class LegacyDlpackProducer(DlpackProducer):
    def __dlpack__(self, stream=None):
        return self.array.__dlpack__(stream=stream)


class ArrayProducer:
    def __init__(self, array):
        self.array = array

    def __array__(self, dtype=None, copy=None):
        return np.asarray(self.array, dtype, copy=copy)


PROTOCOLS = [np.asarray, memoryview, DlpackProducer, LegacyDlpackProducer, ArrayProducer]


@pytest.fixture(scope="module", params=["cpu:0", "opencl", "wgpu"])
def device(request):
    """A device that shares the host's memory, and two that do not."""
    if not any(device.id.startswith(request.param) for device in hg.devices()):
        pytest.skip(f"no {request.param} device")
    return request.param


def run_on_cpu(program, arguments, **options):
    return program.run(arguments, device="cpu:0", **options)


@pytest.mark.parametrize("protocol", PROTOCOLS)
@pytest.mark.parametrize("view", VIEWS.values(), ids=VIEWS)
def test_only_inplace_changes_a_view_and_nothing_around_it(view, protocol):
    u, a, expected = create_pattern(), create_pattern() + 1, create_pattern()
    view(expected)[...] = compute_shift(view(u), view(a), 3)
    arguments = {"u": protocol(view(u)), "a": protocol(view(a))}

    assert_array_equal(run_on_cpu(SHIFT, arguments, steps=3)["u"], view(expected))
    assert_array_equal(u, create_pattern())
    assert run_on_cpu(SHIFT, arguments, steps=3, inplace=True)["u"] is arguments["u"]
    assert_array_equal(u, expected)
    assert_array_equal(a, create_pattern() + 1)


def test_every_device_updates_host_arrays_and_results(device):
    u, a = create_pattern(), create_pattern()
    SHIFT.run({"u": u, "a": a}, device=device, inplace=True)
    assert_array_equal(u, compute_shift(a, a))

    result = SHIFT.run({"u": a, "a": a}, device=device)["u"]
    assert SHIFT.run({"u": result, "a": result})["u"].device.id == result.device.id or device == "cpu:0"
    assert_array_equal(result, u)
    for target in [device, "cpu:0"]:
        SHIFT.run({"u": result, "a": result}, device=target, inplace=True)
        u = compute_shift(u, u)
        assert_array_equal(result, u)
    assert_array_equal(np.from_dlpack(result), u)
    assert_array_equal(hg.Program("input a: u16\noutput o: u16\no = a").run({"a": result})["o"], u)


@pytest.mark.parametrize("dtype", ["?", "i1", "u1", ">i2", "u4", "i8", "u8", "f2", ">f4", "f8", "g"])
@pytest.mark.parametrize("element", ["f32", "f64", "f16", "i32", "u32", "i16", "u16", "u8"])
def test_every_real_type_is_converted(dtype, element):
    program = hg.Program(f"input a: {element}\noutput o: {element}\no = a")
    values = create_pattern((3, 5), dtype)[::-1]
    result = run_on_cpu(program, {"a": values})["o"]
    assert result.dtype == np.dtype(f"{element[0]}{int(element[1:]) // 8}")
    assert_array_equal(result, values)


def test_lists_rows_broadcasts_and_unaligned_arrays_are_read():
    unaligned = np.frombuffer(b"\0" + create_pattern().tobytes(), np.float32, offset=1).reshape(12, 20)
    broadcasts = [np.broadcast_to(create_pattern(shape), (4, 6)) for shape in [(6,), (4, 1), (1, 1)]]
    windows = np.lib.stride_tricks.sliding_window_view(create_pattern((9,)), 4)
    c_array = ((ctypes.c_float * 2) * 1)((1, 2))
    for values in [[[1, 2.5], [3, 4]], [1, 2, 3], range(4), c_array, unaligned, windows, *broadcasts]:
        assert_array_equal(run_on_cpu(COPY, {"a": values})["o"], np.atleast_2d(values))


@pytest.mark.parametrize(
    ("values", "error", "message"),
    [
        ([[0, 1, 2], [3, 4, 256]], ValueError, "input `a`: the value 256 at x 2, y 1 does not fit u8"),
        ([[0.5]], ValueError, "0.5 at x 0, y 0"),
        ([[np.nan]], ValueError, "NaN at x 0, y 0"),
        (np.zeros((2, 3, 4)), ValueError, r"shape is \[2, 3, 4\]"),
        (7, ValueError, "shape is"),
        (np.zeros((0, 3)), ValueError, "empty"),
        (np.ma.masked_equal([[1, 2]], 2), ValueError, "masked"),
        (np.zeros((2, 2), complex), TypeError, "input `a`: .* complex128"),
        (DlpackProducer(np.zeros((2, 2), complex)), TypeError, "input `a`"),
        ([["1"]], TypeError, "real numbers"),
    ],
)
def test_values_that_cannot_be_converted_are_rejected(values, error, message):
    with pytest.raises(error, match=message):
        run_on_cpu(hg.Program("input a: u8\noutput o: u8\no = a"), {"a": values})


@pytest.mark.parametrize("dtype", [">f4", "f8"])
def test_inplace_updates_arrays_of_another_type_that_holds_the_results(dtype):
    u, output = create_pattern(dtype=dtype), np.full((12, 20), np.inf, dtype)
    run_on_cpu(SHIFT, {"u": u[::-1], "a": create_pattern()}, inplace=True)
    assert_array_equal(u[::-1], compute_shift(create_pattern()[::-1], create_pattern()))
    run_on_cpu(COPY, {"a": u, "o": output}, inplace=True)
    assert_array_equal(output, u)


def test_inplace_rejects_what_it_cannot_update():
    read_only = create_pattern()
    read_only.flags.writeable = False
    overlapping = np.lib.stride_tricks.as_strided(create_pattern(), (12, 20), (4, 4))
    for u, message in [
        (read_only, "read-only"),
        (memoryview(read_only), "read-only"),
        (DlpackProducer(read_only), "read-only"),
        (overlapping, "overlap"),
        (create_pattern().tolist(), "list, which gives only a copy"),
        (ArrayProducer(create_pattern().tolist()), "only a copy"),
        (create_pattern(dtype=np.int32), "cannot store f32 results in an array of int32"),
    ]:
        with pytest.raises(ValueError, match=f"state `u`: .*{message}"):
            run_on_cpu(SHIFT, {"u": u, "a": read_only}, inplace=True)
    assert_array_equal(read_only, create_pattern())


def test_an_input_that_overlaps_a_state_keeps_its_initial_values():
    for state, source in [(np.s_[:], np.s_[:]), (np.s_[1:], np.s_[:-1]), (np.s_[:], np.s_[::-1])]:
        cells = create_pattern()
        expected = compute_shift(cells[state], cells[source], 4)
        run_on_cpu(SHIFT, {"u": cells[state], "a": cells[source]}, steps=4, inplace=True)
        assert_array_equal(cells[state], expected)


def test_states_may_interleave_but_not_overlap():
    swap = hg.Program("state a: f32\nstate b: f32\nlet saved = a\na = b\nb = saved")
    image = create_pattern((4, 6, 2))
    with pytest.raises(ValueError, match="`a` and `b` share memory"):
        run_on_cpu(swap, {"a": image[1:, :, 0], "b": image[:-1, :, 0]}, inplace=True)
    run_on_cpu(swap, {"a": image[..., 0], "b": image[..., 1]}, inplace=True)
    assert_array_equal(image, create_pattern((4, 6, 2))[..., ::-1])


def test_inplace_keeps_the_memory_of_a_result():
    a = create_pattern()
    u = run_on_cpu(COPY, {"a": a})["o"]
    view = np.asarray(u)
    run_on_cpu(SHIFT, {"u": u, "a": view}, steps=3, inplace=True)
    assert get_address(u) == get_address(view)
    assert_array_equal(view, compute_shift(a, a, 3))


def test_arguments_are_released():
    u = create_pattern()
    reference_count = sys.getrefcount(u)
    for protocol in PROTOCOLS:
        run_on_cpu(SHIFT, {"u": protocol(u), "a": protocol(u)}, inplace=True)
        run_on_cpu(SHIFT, {"u": protocol(u), "a": protocol(u)})
    assert sys.getrefcount(u) == reference_count


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
def test_inplace_and_inputs_allocate_no_copy():
    script = """
import re
import numpy as np
from array_support import SHIFT

def get_peak_bytes():
    return 1024 * int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])

SHIFT.run({"u": np.ones((300, 300), "f4"), "a": np.ones((300, 300), "f4")}, steps=2, device="cpu:0")
u, a = np.ones((2, 2048, 4096), "f4")
a.flags.writeable = False
before = get_peak_bytes()
SHIFT.run({"u": u, "a": a}, steps=2, device="cpu:0", inplace=True)
assert u.min() == u.max() == 13
assert get_peak_bytes() - before < u.nbytes / 2, get_peak_bytes() - before
"""
    subprocess.run([sys.executable, "-c", f"import sys; sys.path = {sys.path!r}\n{script}"], check=True)
