"""Constant folding leaves what would fail, or take too much, to the run, and says so."""

from unittest.mock import patch

import pytest

import explorer as ex
from explorer.passes.simplify import fold_constant
from tests.support.programs import graph, tensor

KERNELS = """
    @T.prim_func(private=True, s_tir=True)
    def walk(steps: T.Buffer((), "int64"), out: T.Buffer((), "int64")):
        for i in range(steps[()]):
            out[()] = 1 // (i - 5)
"""
VECTOR = "R.const([1, 2])"


def walk(steps):
    return f"R.call_tir(cls.walk, (R.const({steps}, 'int64'),), {tensor(dtype='int64')})"


@pytest.mark.parametrize(
    ("call", "words"),
    [
        ("R.divide(R.const(1), R.const(0))", "division by zero"),
        (f"R.take({VECTOR}, R.const([2]))", "out of bounds"),
        (walk(6), "division by zero"),
        (walk(2**60), "too long"),
        ("R.full((100000, 100000), R.const(1.0))", "too many"),
        (f"R.tile({VECTOR}, [10000000])", "too many"),
    ],
)
def test_it_stays_with_a_remark(call, words):
    kernels = KERNELS.replace("- 5", "+ 5") if words == "too long" else KERNELS
    lines = "with R.dataflow():", f"    r = {call}", "    R.output(r)", "return r"
    module = graph("", *lines, kernels=kernels)
    with patch.object(fold_constant, "MOST_STATEMENTS", 2000):
        outcome = ex.passes.FoldConstant().run(module)
    ex.assert_structural_equal(outcome.after, module)
    [remark] = outcome.remarks
    assert remark.kind == "kept" and words in remark.reason
