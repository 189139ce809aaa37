"""A fault in a graph function is an error at the line, or the parameter, that caused it."""

from unittest.mock import patch

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

import explorer as ex
from tests.support.faults import ENGINES, failure, function_of, kernel_of
from tests.support.programs import floats, graph, tensor

pytestmark = ENGINES

X = f"x: {tensor('n')}"
x = np.array([1, 2, 3], "float32")

LOOKUPS = graph(
    f"x: {tensor(4, 8)}, " + ", ".join(f"{i}: {tensor('n', dtype='int32')}" for i in "ijk"),
    "with R.dataflow():",
    "    q = R.floor_divide(j, k)",
    "    a = R.take(x, i, axis=0)",
    "    b = R.take(x, q, axis=0)",
    "    y = R.sum(R.exp(a + b), axis=1)",
    "    R.output(y)",
    "return y",
)


@pytest.mark.parametrize(
    ("values", "words", "place"),
    [
        ((4, 1, 1), "out of bounds", "R.take(x, i, axis=0)"),
        ((1, -9, 1), "out of bounds", "R.take(x, q, axis=0)"),
        ((1, 1, 0), "division by zero", "R.floor_divide(j, k)"),
    ],
)
def test_a_fused_operator_fails_at_its_own_line(engine, values, words, place):
    indices = (np.full(3, value, "int32") for value in values)
    message, text = failure(function_of(engine, LOOKUPS), floats(4, 8), *indices)
    assert words in message and text.endswith(place)


@pytest.mark.parametrize(
    ("result", "size", "words"),
    [
        ("R.ones((n, n, n), 'float32')", 2**31, "memory"),
        ("R.shape_to_tensor(R.shape([n * n * n]))", 2**31, "overflows"),
        ("R.zeros((10 // n,), 'float32')", 0, "by zero"),
        ("R.zeros((n - 10,), 'float32')", 3, "negative"),
    ],
)
def test_impossible_sizes(engine, result, size, words):
    module = graph(f"x: {tensor('n', 0)}", "n = T.int64()", f"return {result}")
    message, text = failure(function_of(engine, module), np.empty((size, 0), "float32"))
    assert words in message and text in result


COUNT_DOWN = """
@I.ir_module
class Module:
    @R.function
    def main(i: R.Prim("int64")) -> R.Prim("int64"):
        if i == 0:
            out = i
        else:
            out = Module.main(i - 1)
        return out
"""


def test_runaway_recursion(engine):
    with patch("explorer.interpreter.machine.MAX_CALL_DEPTH", 2000):
        message, text = failure(function_of(engine, COUNT_DOWN), -1)
    assert "nest more than 2,000 deep" in message and text.endswith("Module.main(i - 1)")


FAULTY = {
    "raised ZeroDivisionError": lambda a: 1 / 0,
    "raised SystemExit": lambda a: exit(),
    "has size 2, but must be 3": lambda a: a[:2],
    "must be float32": lambda a: a.astype("float64"),
    "a Python NoneType": lambda a: None,
    "read-only": lambda a: a.fill(0),
    "cannot resize": lambda a: a.resize(10**6, refcheck=False),
}
CALL = f"R.call_packed('test.faulty', e, ty_args={tensor(3)})"
CALLER = graph(X, "e = R.exp(x)", f"return {CALL}", pure=False)


@pytest.mark.parametrize("words", FAULTY)
def test_a_registered_function_is_not_trusted(engine, words):
    ex.register_func("test.faulty", FAULTY[words])
    message, text = failure(function_of(engine, CALLER), x)
    assert words in message and text == CALL


def test_a_registered_function_that_calls_the_program_for_ever(engine):
    main = function_of(engine, CALLER)
    ex.register_func("test.faulty", lambda _: main(x))
    assert failure(main, x) == ('"test.faulty" recursed too deeply for Python.', CALL)


PARAMS = f"é: {tensor('n')}", f"b: {tensor('n * 2')}", "s: R.Shape(ndim=1)"


@pytest.mark.parametrize(
    ("args", "culprit"),
    [
        ((x.astype("float64"), floats(6), [1]), 0),
        (([1, "a"], floats(6), [1]), 0),
        ((x, floats(2, 3), [1]), 1),
        ((x, floats(5), [1]), 1),
        ((x, floats(6), [10**30]), 2),
    ],
)
def test_a_wrong_argument_underlines_its_parameter(engine, args, culprit):
    module = graph(", ".join(PARAMS), "return (R.exp(é), b, R.shape_to_tensor(s))")
    assert failure(function_of(engine, module), *args)[1] == PARAMS[culprit]


def test_a_kernel_underlines_its_parameter_too(engine):
    function = kernel_of(engine, "A:float32[n,m] B:float32[n,m]", "B[0, 0] = A[0, 0]")
    a, windows = floats(3, 3), sliding_window_view(floats(5), 3, writeable=True)
    wrong = {"size 4": floats(4, 3), "int32": a.astype("int32"), "(9,)": floats(9)}
    wrong |= {"overlaps `A`": a.T, "overlap each other": windows, "array": a.tolist()}
    for words, output in wrong.items():
        message, text = failure(function, a, output)
        assert words in message and text.startswith("B = T.match_buffer")
    assert "read-only" in failure(function, a, np.broadcast_to(x, (3, 3)))[0]


def test_a_size_too_large_for_its_symbol(engine):
    text = '@T.prim_func\ndef f(A: T.Buffer(("n", 0), "int8")):\n    T.evaluate(0)'
    message, place = failure(function_of(engine, text), np.empty((2**31, 0), "int8"))
    assert "2147483648" in message and place.startswith("A: T.Buffer")


@pytest.mark.parametrize("size", [3e38, 1e-36])
def test_attention_averages_extreme_values(engine, size):
    params = f"q: {tensor(1, 'n', 1, 4)}, v: {tensor(1, 'n', 1, 4)}"
    function = function_of(engine, graph(params, "return R.nn.attention(q, q, v)"))
    result = function(floats(1, 50, 1, 4), np.full((1, 50, 1, 4), size, "float32"))
    np.testing.assert_allclose(result, size, rtol=1e-5)


BUMP = """
    @T.prim_func(private=True)
    def bump(A: T.Buffer((3,), "float32")):
        A[0] += 1.0
"""


@pytest.mark.parametrize("write", ["cls.bump(a)", "_ = R.call_packed('test.touch', a)"])
def test_a_graph_cannot_write_to_an_argument_that_another_overlaps(engine, write):
    a, lines = f"a: {tensor(3)}", ("c = R.abs(b)", write, "return R.abs(b) - c")
    main = function_of(engine, graph(f"{a}, b: {tensor(3)}", *lines, pure=False, kernels=BUMP))
    ex.register_func("test.touch", lambda array: array.fill(1))
    whole = np.zeros(6, "float32")
    assert failure(main, whole[1:4], whole[:3]) == ("`main` writes to `a`, which overlaps `b`.", a)
    assert not main(whole[3:], whole[:3]).any() and whole[3] == 1
    if "packed" in write:
        ex.register_func("test.touch", lambda array: None)
        assert not main(x, x).any()


def test_a_division_in_the_result_fails_at_the_return(engine):
    program = graph("n: R.Prim('int64'), k: R.Prim('int64')", "return R.prim_value(n // k)")
    message, text = failure(function_of(engine, program), 1, 0)
    assert "division by zero" in message and text == "return R.prim_value(n // k)"


def test_a_kernel_with_a_result_may_write_to_a_list(engine):
    text = """
    @T.prim_func
    def f(A: T.Buffer((2,), "int32")) -> T.int32:
        A[0] += A[1]
        return A[0]
    """
    assert function_of(engine, text)([1, 2]) == 3


def test_a_local_function_is_held_to_the_sizes_around_it(engine):
    program = graph(
        f"{X}, y: {tensor('m')}",
        "n = T.int64()",
        "@R.function",
        "def f(a: R.Tensor((n,), 'float32')):",
        "    return a",
        "return f(y)",
    )
    assert function_of(engine, program)(x, x).tolist() == x.tolist()
    assert "size 2" in failure(function_of(engine, program), x, x[:2])[0]
