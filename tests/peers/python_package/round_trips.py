"""Whether arrays that pass between Halogrid and PyTorch or JAX share their memory."""

from collections.abc import Iterator

import jax
import numpy as np
import torch

import halogrid as hg

from .fresh_process import HEAT_PATH


def check_round_trips() -> Iterator[tuple[str, bool]]:
    """Yields the description of each direction, and whether both sides had the same address and values."""
    program = hg.Program.load(HEAT_PATH)
    # JAX copies memory unless it is aligned and has no padding between rows, which this width ensures.
    initial = np.random.default_rng(1).random((256, 256), np.float32)
    ours = program.run({"u": initial}, steps=3, device="cpu")["u"]
    expected = np.array(ours)
    address = np.from_dlpack(ours).ctypes.data

    tensor = torch.from_dlpack(ours)
    yield "a result to PyTorch", tensor.data_ptr() == address and np.array_equal(tensor.numpy(), expected)

    tensor = torch.tensor(initial)
    returned = torch.from_dlpack(program.run({"u": tensor}, steps=3, device="cpu", inplace=True)["u"])
    is_shared = returned.data_ptr() == tensor.data_ptr()
    yield "a PyTorch tensor in place, and back", is_shared and np.array_equal(tensor.numpy(), expected)

    array = jax.dlpack.from_dlpack(ours)
    yield "a result to JAX", array.unsafe_buffer_pointer() == address and np.array_equal(array, expected)

    # JAX's arrays are immutable, so only an input can share one. A copy would come from the device's pool.
    array, device = jax.numpy.ones((2048, 2048), np.float32), hg.Device("cpu")
    reduction = hg.Program("input a: f32\nvar total: f32 = 0\ntotal = sum_all(a)")
    device.trim()
    reserved_bytes = device.memory_usage()["reserved"]
    total = reduction.run({"a": array}, device=device, inplace=True)["total"]
    is_shared = device.memory_usage()["reserved"] - reserved_bytes < array.nbytes / 2
    yield "a JAX array as an input", is_shared and total == array.size
