"""A private kernel is still in use if only a string names it."""

import numpy as np
import pytest

import explorer as ex
from explorer.ir import Constant
from tests.support.compare import assert_close
from tests.support.passes import COPY, main, module
from tests.support.programs import floats, tensor

PRODUCT = """
@T.prim_func(private=True, s_tir=True)
def product(A: T.Buffer((32, 64)), B: T.Buffer((64, 64)), C: T.Buffer((32, 64))):
    for i, j, k in T.grid(32, 64, 64):
        with T.sblock("C"):
            vi, vj, vk = T.axis.remap("SSR", [i, j, k])
            with T.init():
                C[vi, vj] = T.float32(0)
            C[vi, vj] = C[vi, vj] + A[vi, vk] * B[vk, vj]
"""


def test_a_kernel_that_an_extern_member_names_is_not_dead():
    caller = main("return R.call_dps_packed(Module.other, (x,), V)", "x: V")
    source = ex.parse(module([COPY, 'other = R.ExternFunc("copy")', caller]))
    assert_close(ex.interpret(ex.passes.DeadCodeElimination()(source), floats(3)), floats(3))


@pytest.mark.parametrize(
    ("members", "callee"),
    [([], '"product"'), (['other = R.ExternFunc("product")'], "Module.other")],
)
def test_weights_are_not_packed_for_a_kernel_that_is_also_called_by_name(members, callee):
    x, w, rows = floats(32, 64), floats(64, 64), tensor(32, 64)
    body = (
        f"a = R.call_tir(Module.product, (x, W), {rows})\n"
        f"b = R.call_dps_packed({callee}, (x, w), {rows})\nreturn (a, b)"
    )
    text = module([PRODUCT, *members, main(body, f"x: {rows}, w: {tensor(64, 64)}")])
    source = ex.parse(text, names={"W": Constant(w)})
    passes = [ex.passes.Tile(), ex.passes.PackWeights()]
    assert_close(ex.compile(source, passes=passes)(x, w), (np.matmul(x, w),) * 2)
