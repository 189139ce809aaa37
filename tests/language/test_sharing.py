"""What makes long programs quick must never change an answer."""

import gc

import numpy as np
import pytest

import explorer as ex
from explorer.ir.graph import Constant
from explorer.script import relax as R
from tests.support.passes import main, module


@pytest.mark.parametrize("enabled", [True, False])
def test_the_garbage_collector_is_left_as_it_was_even_by_an_error(enabled):
    (gc.enable if enabled else gc.disable)()
    try:
        ex.passes.DeadCodeElimination()(ex.parse(module(main("return x")))).script()
        with pytest.raises(ex.ParseError):
            ex.parse(module(main("return z")))
        assert gc.isenabled() == enabled
    finally:
        gc.enable()


def test_large_constants_differ_by_any_one_bit():
    zeros = np.zeros(5000, "float32")
    assert Constant(zeros) == Constant(zeros.copy())
    assert Constant(zeros).array.ctypes.data % 64 == 0
    assert Constant(zeros) != Constant(zeros.view("int32"))
    for position in (0, 1, 2501, 4999):
        other = zeros.copy()
        other[position] = -0.0
        assert Constant(zeros) != Constant(other)


def test_operators_are_shared_only_when_their_attributes_are_the_same():
    x = ex.Var("x", R.Tensor((2, 2), "float32"))
    slopes = [R.nn.leakyrelu(x, alpha=alpha).callee.alpha for alpha in (0.0, -0.0, 0.5, 0.0)]
    assert list(map(repr, slopes)) == ["0.0", "-0.0", "0.5", "0.0"]


def test_sizes_of_one_name_do_not_share_an_inferred_type():
    text = module(main("return R.exp(x)", 'x: R.Tensor(("n",), "float32")'))
    for function in (ex.parse(text)["main"], ex.parse(text)["main"]):
        assert function.bindings[0].var.type.shape[0] is function.params[0].type.shape[0]
