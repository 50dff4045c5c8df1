"""Mistakes in a traced function raise errors that point at the line marked `# error`."""

import inspect
import math
import re

import numpy as np
import pytest

import halogrid as hg
from halogrid import x, y

CASES = []


def raises(pattern):
    """Registers a function whose trace must fail with a message that matches `pattern`."""

    def register_case(function):
        CASES.append(pytest.param(function, pattern, id=function.__name__))
        return function

    return register_case


def find_marked_line(function):
    lines, first_line = inspect.getsourcelines(function)
    return next((number, text) for number, text in enumerate(lines, first_line) if "# error" in text)


@raises("cannot branch.*hg.where")
def branch_on_value():
    u = hg.state("u")
    if u > 0:  # error
        u[x, y] = 0


@raises("cannot branch")
def use_and_keyword():
    hg.until(x > 0 and y > 0)  # error


@raises("cannot branch.*hg.max")
def use_builtin_max():
    max(x, 0)  # error


@raises("cannot be iterated.*max_all")
def reduce_with_max():
    hg.max(x)  # error


@raises("Python number.*hg.sin")
def use_math_module():
    math.sin(x)  # error


@raises("Python number.*hg.table")
def index_list_by_value():
    [1, 2][x]  # error


@raises(r"`u = ...` rebinds.*u\[...\] = ")
def rebind_state():
    u = hg.state("heat")
    u = u + 1  # error


@raises("`v = ...` rebinds")
def rebind_unpacked_state():
    u, v = hg.state("u"), hg.state("v")
    v = u + v  # error


@raises("`u = ...` rebinds")
def swap_state_names():
    u = hg.state("u")  # error
    v = hg.state("v")
    u, v = v, u


@raises(r"never assigned.*out\[x, y\]")
def leave_output_unassigned():
    hg.output("out")  # error


@raises("must return None")
def return_new_state():
    return hg.state("u") + 1  # error


@raises("assigned at once.*hg.where")
def assign_one_cell():
    hg.state("u")[0, y] = 1  # error


@raises("no slices")
def slice_value():
    hg.state("u")[1:, :]  # error


@raises("read-only")
def assign_input():
    hg.input("a")[x, y] = 1  # error


@raises('side x0.*boundary="edge"')
def read_across_side_without_rule():
    u = hg.state("u")
    left = u[x - 1, y]  # error
    u[x, y] = left


@raises("another program")
def use_value_of_another_trace():
    leaked = []
    hg.Program(lambda: leaked.append(x + 1))
    hg.output("out")[x, y] = leaked[0]  # error


@raises("inside a `repeat` that has ended")
def accumulate_in_repeat():
    total = x
    with hg.repeat(3):
        total = total + 1
    hg.output("out")[x, y] = total  # error


@raises("declared inside `repeat`")
def declare_in_repeat():
    with hg.repeat(3):
        hg.state("u")  # error


@raises("never closed.*with hg.repeat")
def repeat_without_with():
    hg.repeat(3)  # error


@raises("cannot repeat -1 times")
def repeat_negative_count():
    with hg.repeat(-1):  # error
        pass


@raises("not a valid name")
def put_code_in_name():
    hg.param("a: f32\nparam b")  # error


@raises("not a valid name")
def use_reserved_name():
    hg.var("step")  # error


@raises("`i64` is not the type of a grid.*f32")
def use_unsupported_dtype():
    hg.state("u", np.int64)  # error


@raises("0.2 is not a type.*default=")
def pass_default_as_dtype():
    hg.param("alpha", 0.2)  # error


@raises("not a boundary rule.*hg.constant")
def misspell_rule():
    hg.state("u", boundary="constant")  # error


@raises("side x0 has two rules")
def give_side_two_rules():
    hg.state("u", boundary={"x": "edge", "x0": "reflect"})  # error


@raises("both sides.*boundary=")
def wrap_one_side():
    hg.state("u", boundary={"x0": "wrap"})  # error


@raises("must be a scalar.*hg.where")
def vary_boundary_value():
    hg.state("u", boundary=hg.constant(y))  # error


@raises(r"at most one.*`\|`")
def use_until_twice():
    hg.until(hg.step > 1)
    hg.until(hg.step > 2)  # error


@raises(r"`\^` does not take.*a \*\* b")
def use_caret_for_power():
    hg.state("u") ^ 2  # error


@raises("`&` does not take.*parentheses")
def omit_parentheses():
    u = hg.state("u")
    hg.until(u > 0 & u < 1)  # error


@raises("`bool`.*hg.where")
def add_condition():
    1 + (x > 0)  # error


@raises("of type ndarray.*hg.input")
def multiply_by_array():
    np.ones(3) * x  # error


@raises("`numpy.roll` cannot be traced")
def use_unsupported_numpy_function():
    np.roll(x, 1)  # error


@raises("keyword arguments axis")
def reduce_along_axis():
    np.sum(x, axis=0)  # error


@pytest.mark.parametrize(("function", "pattern"), CASES)
def test_error_points_at_the_python_line(function, pattern):
    with pytest.raises(hg.ProgramError, match=re.compile(pattern, re.DOTALL)) as caught:
        hg.Program(function)
    line, text = find_marked_line(function)
    assert caught.value.line == line
    assert str(caught.value).startswith(f"{__file__}, line {line}, ")
    assert text.rstrip() in str(caught.value)


def test_caret_marks_the_expression_after_non_ascii_text():
    def program():
        hg.var("θ")[...] = hg.sqrt(x > 0)

    with pytest.raises(hg.ProgramError) as caught:
        hg.Program(program)
    excerpt, carets = str(caught.value).splitlines()[1:3]
    assert excerpt[carets.index("^") : len(carets)] == "hg.sqrt(x > 0)"


def test_error_without_source_text_has_file_and_line():
    with pytest.raises(hg.ProgramError, match="^<generated>, line 2: .*cannot branch"):
        exec(compile("\nhg.Program(lambda: bool(x))", "<generated>", "exec"))


def test_nan_at_run_time_points_at_the_python_line():
    def program():
        t = hg.var("t", initial=1)
        t[...] = hg.sqrt(t - 2)  # error

    with pytest.raises(hg.NotANumberError, match=re.escape(__file__)) as caught:
        hg.Program(program).run(size=(1, 1), device="cpu")
    assert caught.value.line == find_marked_line(program)[0]


def test_nan_initial_value_points_at_the_python_line():
    def program():
        hg.var("t", initial=hg.sqrt(-hg.nx))  # error

    with pytest.raises(hg.NotANumberError, match=re.escape(__file__)) as caught:
        hg.Program(program).run(size=(1, 1), device="cpu")
    assert caught.value.line == find_marked_line(program)[0]


def test_values_are_rejected_outside_a_trace():
    with pytest.raises(hg.ProgramError, match="@hg.program"):
        x + 1


def test_parameter_without_default_is_rejected():
    with pytest.raises(hg.ArgumentError, match="missing a required argument: 'u'.*hg.state"):
        hg.Program(lambda u: None)


def test_catching_an_error_does_not_give_a_partial_program():
    def program():
        with pytest.raises(hg.ProgramError):
            hg.var("t", initial=x)

    with pytest.raises(hg.ProgramError, match="needs a scalar"):
        hg.Program(program)


def test_other_bindings_of_names_are_allowed():
    @hg.program
    def program():
        image = hg.input("image")
        image = image / 2
        states = {}
        for name in "ab":
            grid = hg.state(name, initial=1)
            states[name] = grid
        total = states["a"]
        total = total + image
        grid[x, y] = total

    assert np.asarray(program.run({"image": np.full((1, 1), 4, np.float32)}, device="cpu")["b"]).item() == 3
