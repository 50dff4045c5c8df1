"""A sentence encoder under Python's own runtimes: results for the tests, and speed beside Halogrid's."""

import argparse
import os
import statistics
import subprocess
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import numpy.typing as npt

# Both runtimes' packages report their use unless these are set before they are imported.
os.environ.update(ORT_DISABLE_TELEMETRY="1", HF_HUB_DISABLE_TELEMETRY="1", CI="true")

# httpcore2 passes its connection timeout to epoll, which raises OverflowError above 2^31 milliseconds.
MAX_TIMEOUT_SECONDS = 86400
for variable in ("HF_HUB_ETAG_TIMEOUT", "HF_HUB_DOWNLOAD_TIMEOUT"):
    if int(os.environ.get(variable, 0)) > MAX_TIMEOUT_SECONDS:
        os.environ[variable] = str(MAX_TIMEOUT_SECONDS)

Inputs = dict[str, npt.NDArray[np.generic]]

ENCODER = "onnx/model.onnx"
ENCODER_INPUTS = ["input_ids", "attention_mask", "token_type_ids"]
ROUNDS = 7
ROUND_SECONDS = 0.1
TURNS = 9


def prepare(directory: Path) -> None:
    """Fetches the encoder, and saves a padded batch with what ONNX Runtime makes of it."""
    import huggingface_hub
    import onnxruntime

    huggingface_hub.hf_hub_download("Xenova/all-MiniLM-L6-v2", ENCODER, local_dir=directory)
    mask = (np.arange(19) < np.array([[19], [7], [12]])).astype(np.int64)
    ids = np.random.default_rng(1).integers(1000, 30000, mask.shape) * mask
    inputs = dict(zip(ENCODER_INPUTS, [ids, mask, np.zeros_like(ids)], strict=True))
    [embeddings] = onnxruntime.InferenceSession(directory / ENCODER).run(None, inputs)
    for name, values in {**inputs, "last_hidden_state": embeddings}.items():
        np.save(directory / f"{name}.npy", values)


def write_one_node(path: Path) -> None:
    import onnx

    x, y = (onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, ["a", "b"]) for name in "xy")
    graph = onnx.helper.make_graph([onnx.helper.make_node("Relu", ["x"], ["y"])], "relu", [x], [y])
    onnx.save(
        onnx.helper.make_model(graph, ir_version=8, opset_imports=[onnx.helper.make_opsetid("", 17)]), path
    )


def python_call(device: str, model: Path, inputs: Inputs) -> Callable[[], object]:
    """The fastest plain way to run a model in f32: for OpenVINO, one request that copies nothing."""
    import onnxruntime
    import openvino

    if device == "cpu":
        session = onnxruntime.InferenceSession(model, providers=["CPUExecutionProvider"])
        return lambda: session.run(None, inputs)
    settings = {"INFERENCE_PRECISION_HINT": "f32"}
    request = openvino.Core().compile_model(model, "CPU", settings).create_infer_request()
    return lambda: request.infer(inputs, share_inputs=True, share_outputs=True)


def seconds(call: Callable[[], object]) -> float:
    """As `model_bench` times its own calls."""

    def one_round() -> float:
        started, count = time.perf_counter(), 0
        while time.perf_counter() - started < ROUND_SECONDS:
            for _ in range(count + 1):
                call()
            count += count + 1
        return (time.perf_counter() - started) / count

    call()
    return statistics.median(one_round() for _ in range(ROUNDS))


def bench(directory: Path, program: Path, plugins: Path) -> None:
    write_one_node(directory / "relu.onnx")
    print(
        f"| model | shape | device | Halogrid, µs | Python, µs | ratio | range of the ratio |\n{'|---' * 7}|"
    )
    for file, names, dtype, shape in [
        ("relu.onnx", ["x"], "float32", (1, 16)),
        ("relu.onnx", ["x"], "float32", (2048, 2048)),
        (ENCODER, ENCODER_INPUTS, "int64", (1, 16)),
        (ENCODER, ENCODER_INPUTS, "int64", (8, 128)),
    ]:
        inputs: Inputs = {name: np.ones(shape, dtype) for name in names}
        for device in ["cpu", "openvino"]:
            command = [str(word) for word in (program, plugins, f"{device}:0", directory / file, *shape)]
            # The two take turns, so that a slow spell of the machine falls on both.
            turns = [
                (
                    float(subprocess.check_output(command)),
                    seconds(python_call(device, directory / file, inputs)),
                )
                for _ in range(TURNS)
            ]
            ours, theirs = (1e6 * statistics.median(times) for times in zip(*turns, strict=True))
            ratios = sorted(first / second for first, second in turns)
            figures = f"{ours:.1f} | {theirs:.1f} | {statistics.median(ratios):.2f}"
            print(
                f"| {file} | {shape} | {device} | {figures} | {ratios[0]:.2f} to {ratios[-1]:.2f} |",
                flush=True,
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path, help="where the encoder and its results are kept")
    parser.add_argument("--bench", nargs=2, type=Path, metavar=("MODEL_BENCH", "PLUGINS"), help="time it too")
    arguments = parser.parse_args()
    prepare(arguments.directory)
    if arguments.bench:
        bench(arguments.directory, *arguments.bench)


if __name__ == "__main__":
    main()
