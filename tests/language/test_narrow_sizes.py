"""A scalar of any integer dtype can be a size, and a size never wraps."""

import numpy as np
import pytest

import explorer as ex

X = np.arange(6, dtype="float32")
VECTOR = 'x: R.Tensor(("n",), "float32")'


@pytest.mark.parametrize("dtype", ["int8", "uint8", "int32", "uint64"])
@pytest.mark.parametrize(
    ("params", "result", "args", "expected"),
    [
        ("", 'R.negative(R.ones((k * k, k), "float32"))', (20,), np.full((400, 20), -1)),
        (f", {VECTOR}", "R.strided_slice(x, [0], [0], [k])", (4, X), X[:4]),
        (f", {VECTOR}", "R.reshape(x, (k, 2))", (3, X), X.reshape(3, 2)),
        (', x: R.Tensor((k,), "float32")', "R.negative(x)", (6, X), -X),
    ],
    ids=["square", "slice", "reshape", "parameter"],
)
def test_each_step_runs_and_reads_back(dtype, params, result, args, expected):
    trace = ex.explore(f'@R.function\ndef main(k: R.Prim("{dtype}"){params}):\n return {result}')
    for module in (trace["InferShapes"].after, trace["LegalizeOps"].after):
        ex.assert_structural_equal(ex.parse(module.script()), module)
        np.testing.assert_array_equal(ex.interpret(module, *args), expected)
    np.testing.assert_array_equal(trace.last.run(*args), expected)


def test_arithmetic_that_is_no_size_says_what_to_cast():
    with pytest.raises(ex.ParseError, match="cannot be this int32 expression") as caught:
        ex.parse('@R.function\ndef main(k: R.Prim("int8")):\n return R.ones((k * 2,), "int8")')
    assert 'T.Cast("int64", k)' in caught.value.hint
