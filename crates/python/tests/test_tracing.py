"""Traced functions compute what the same programs in text compute."""

import math
import operator
import threading
from pathlib import Path

import numpy as np
import pytest
import traced_examples

import halogrid as hg
from halogrid import nx, ny, x, y

EXAMPLES = sorted((Path(__file__).parents[3] / "docs" / "examples").glob("*.halo"))
RANDOM = np.random.default_rng(0)
IMAGE = RANDOM.integers(0, 256, (24, 40), dtype=np.uint8)
EXAMPLE_ARGUMENTS = {
    "blur": {"img": IMAGE, "sigma": 4},
    "canny": {"img": IMAGE},
    "flood": {"rain": 20, "inflow": 0.1, "outlet": 0.3},
    "harris": {"img": IMAGE},
    "warp": {"src": IMAGE[:17, :19].copy(), "curve": np.linspace(0, 1, 9, dtype=np.float32)[None] ** 2},
}
FLOATS = RANDOM.uniform(0.5, 2, (3, 5)).astype(np.float32)
INTEGERS = RANDOM.integers(1, 9, (3, 5), dtype=np.int32)


def run_to_bytes(program, arguments, size=(40, 24)):
    result = program.run(arguments, steps=3, size=size, device="cpu")
    return result.steps, {name: np.asarray(result[name]).tobytes() for name in result.keys()}


def evaluate(function, cells=FLOATS):
    """Returns `function` of `cells` as a traced program computes it, and checks the program's text."""

    @hg.program
    def program():
        value = function(hg.input("a", cells.dtype, boundary="wrap"))
        hg.output("out", cells.dtype)[x, y] = value

    size = cells.shape[::-1]
    assert run_to_bytes(hg.Program(program.source), {"a": cells}, size) == run_to_bytes(
        program, {"a": cells}, size
    )
    return np.asarray(program.run({"a": cells}, device="cpu")["out"])


@pytest.mark.parametrize("path", EXAMPLES, ids=lambda path: path.stem)
def test_example_gives_the_same_bits_as_its_text(path):
    traced, arguments = hg.Program(getattr(traced_examples, path.stem)), EXAMPLE_ARGUMENTS.get(path.stem, {})
    with hg.flags(deterministic=True):
        expected = run_to_bytes(hg.Program(path.read_text()), arguments)
        assert run_to_bytes(traced, arguments) == expected
        assert run_to_bytes(hg.Program(traced.source), arguments) == expected


@pytest.mark.parametrize("name", "add sub mul floordiv mod lshift rshift and_ or_ xor".split())
@pytest.mark.parametrize("number", [3, np.int64(3), np.array(3, np.uint8)], ids=["int", "scalar", "array"])
def test_integer_operators_match_numpy_on_both_sides(name, number):
    apply = getattr(operator, name)
    np.testing.assert_array_equal(evaluate(lambda a: apply(a, number), INTEGERS), apply(INTEGERS, 3))
    np.testing.assert_array_equal(evaluate(lambda a: apply(number, a), INTEGERS), apply(3, INTEGERS))


@pytest.mark.parametrize("name", "lt le gt ge eq ne".split())
def test_comparisons_match_numpy_on_both_sides(name):
    compare = getattr(operator, name)
    result = evaluate(lambda a: hg.i32(compare(a, 4)) + 2 * hg.i32(compare(np.float32(4), a)), INTEGERS)
    np.testing.assert_array_equal(result, compare(INTEGERS, 4) + 2 * compare(4, INTEGERS))


@pytest.mark.parametrize(
    "function",
    [
        lambda a: 1 / a - a / np.float64(3) + +a,
        lambda a: (-a) ** 3 + a**1 + a**6 + a**0.5 + a**-2 + a**0 + 2**a + a**a,
        lambda a: abs(1 - a) - (a - -2.5) * -(1 - a) + divmod(a, 0.75)[1],
        lambda a: np.sin(a) + np.cos(a) * np.tan(a / 4) + np.tanh(a) + np.exp(a) + np.log(a) + np.sqrt(a),
        lambda a: np.floor(a) + 3 * np.ceil(a) + 9 * np.round(a) + np.sign(a - 1) + np.square(a),
        lambda a: np.hypot(a, 2) + np.arctan2(a, 2) + np.minimum(a, 1) + 2 * np.maximum(a, 1.5),
        lambda a: np.where(np.logical_or(a < 1, np.logical_not(a < 1.5)), np.clip(a, 0.8, 1.8), -1),
        lambda a: np.where(~np.isnan(a) & np.logical_and(a > 1, a < math.inf), a, -math.inf),
        lambda a: a * np.sum(a) + np.min(a) - np.max(a),
        lambda a: sum(weight * a for weight in np.array([0.25, 0.5])),
    ],
)
def test_numpy_code_traces_to_what_numpy_computes(function):
    np.testing.assert_allclose(evaluate(function), function(FLOATS), rtol=3e-6)


@pytest.mark.parametrize(
    "name",
    "abs sign floor ceil round sqrt exp log sin cos tan tanh sum_all min_all max_all f64 i32 u32".split(),
)
def test_function_matches_the_language(name):
    text = hg.Program(f"input a: f32\noutput out: f32\nout = {name}(a)")
    np.testing.assert_array_equal(evaluate(getattr(hg, name)), text.run({"a": FLOATS}, device="cpu")["out"])


def test_functions_of_several_values():
    result = evaluate(lambda a: hg.atan2(a, 2) + hg.pow(a, 3) + round(a) + hg.min([a, 1.5, 2 * a - 1]))
    expected = (
        np.arctan2(FLOATS, 2) + FLOATS**3 + FLOATS.round() + np.minimum(FLOATS.clip(max=1.5), 2 * FLOATS - 1)
    )
    np.testing.assert_allclose(result, expected, rtol=3e-6)


def test_integer_powers_are_exact():
    np.testing.assert_array_equal(evaluate(lambda a: (a + 1) ** 9, INTEGERS), (INTEGERS + 1) ** 9)


def test_offsets_gathers_and_probes():
    np.testing.assert_array_equal(
        evaluate(lambda a: (2 * a)[x - 1, y + 1]), np.roll(2 * FLOATS, (-1, 1), (0, 1))
    )
    np.testing.assert_array_equal(evaluate(lambda a: a[nx - 1 - x, ny - 1 - y]), FLOATS[::-1, ::-1])
    np.testing.assert_array_equal(evaluate(lambda a: a[4, 1]), np.full_like(FLOATS, FLOATS[1, 4]))


def test_assignments_are_seen_by_later_reads_but_not_by_copies():
    @hg.program
    def program():
        u, before = hg.state("u", initial=1), hg.output("before")
        old, doubled = u.copy(), 2 * u
        with hg.repeat(3):
            u[x, y] += doubled
            with hg.repeat(2):
                u *= 2
        before[...] = old

    for candidate in (program, hg.Program(program.source)):
        result = candidate.run(size=(1, 1), device="cpu")
        assert (np.asarray(result["u"]).item(), np.asarray(result["before"]).item()) == (232, 1)


def test_a_later_f64_grid_sets_the_precision_of_earlier_values():
    @hg.program
    def program():
        total = hg.sum_all(hg.sin(0.1 * x))
        hg.state("u", np.float64, initial=total + hg.sin(0.1 * x))

    wave = np.sin(0.1 * np.arange(8))
    np.testing.assert_allclose(program.run(size=(8, 1), device="cpu")["u"], [wave.sum() + wave], rtol=1e-14)


@pytest.mark.parametrize(
    ("dtype", "name"), [("u8", "u8"), (np.uint8, "u8"), ("float16", "f16"), (hg.i16, "i16"), (float, "f64")]
)
def test_dtype_spellings(dtype, name):
    assert (
        hg.Program(lambda: hg.output("a", dtype).__setitem__(..., 1)).source == f"output a: {name}\na = 1\n"
    )


def test_parameters_are_consts():
    def fill(values=(1, 2), scale=1):
        hg.output("out")[x, y] = scale * sum(values)

    program = hg.Program(fill, consts={"values": [3, 4], "scale": 2})
    assert np.asarray(program.run(size=(1, 1), device="cpu")["out"]).item() == 14


def test_long_chains_print_as_text_that_parses():
    def iterate(a):
        for _ in range(600):
            a = 1 - (a - 1)
        return a

    np.testing.assert_array_equal(evaluate(iterate, INTEGERS), INTEGERS)


def test_generated_names_avoid_declared_ones():
    @hg.program
    def program():
        doubled = 2 * hg.param("_v1", default=3)
        hg.var("sin", initial=hg.sin(0) + doubled * doubled)

    assert hg.Program(program.source).run(size=(1, 1), device="cpu")["sin"] == 36


def test_threads_trace_independently():
    barrier, sources = threading.Barrier(2), {}

    def trace(name):
        @hg.program
        def program():
            barrier.wait(timeout=30)
            count = hg.var(name, hg.i32)
            barrier.wait(timeout=30)
            count += 1

        sources[name] = program.source

    threads = [threading.Thread(target=trace, args=[name]) for name in "ab"]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert sources == {name: f"var {name}: i32\n{name} = {name} + 1\n" for name in "ab"}
