"""A kernel may write to whatever it is given, however the call is spelled."""

import numpy as np
import pytest

import explorer as ex
from tests.support.passes import BUMP, main, module

OTHERS = """
@T.prim_func(private=True, s_tir=True)
def bump_and_copy(a: T.Buffer((3,), "float32"), b: T.Buffer((3,), "float32")):
    for i in range(3):
        a[i] = a[i] + T.float32(1)
        b[i] = a[i]

@R.function(private=True, pure=False)
def call_with(f: R.Callable((V,), R.Tuple(), purity=False), v: V):
    u = f(v)
    return u

@R.function(private=True, pure=False)
def in_a_graph(v: V, w: V):
    u = Module.bump_and_copy(v, w)
    return u
"""
VOID = "ty_args=R.Tuple()"
BUMPS_A = [
    "u = Module.bump(a)",
    "f = Module.bump; u = f(a)",
    'f = R.ExternFunc("bump"); u = f(a)',
    "u = Module.call_with(Module.bump, a)",
    f'u = R.call_packed("bump", a, {VOID})',
    f'u = R.call_pure_packed("bump", a, {VOID})',
    f"u = R.call_pure_packed(Module.bump, a, {VOID})",
    f"u = R.call_pure_packed(Module.in_a_graph, a, y, {VOID})",
    'u = R.call_inplace_packed("bump_and_copy", a, y, inplace_indices=[1], ty_args=V)',
    f"f = R.make_closure(Module.bump, (a,)); u = R.invoke_closure(f, (), {VOID})",
    f"f = R.make_closure(Module.bump, ()); u = R.invoke_closure(f, (a,), {VOID})",
    f"f = R.make_closure(Module.bump, ()); u = R.invoke_pure_closure(f, (a,), {VOID})",
    "f = Module.bump_and_copy; u = R.call_dps_packed(f, (a,), V)",
    "f = Module.in_a_graph; u = R.call_dps_packed(f, (a,), V)",
    "u = R.call_dps_packed(Module.in_a_graph, (a,), V)",
    "u = R.vm.call_tir_dyn(Module.bump, (a,))",
]


@pytest.mark.parametrize("write", BUMPS_A)
def test_no_pass_merges_moves_or_drops_what_a_kernel_overwrites(write):
    lines = ["a = R.exp(x)", "b = R.exp(x)", "c = R.abs(a)", *write.split("; "), "d = R.abs(a)"]
    body = "\n".join([*lines, "return (R.subtract(a, b), R.subtract(d, c))"])
    source = ex.parse(module([BUMP, OTHERS, main(body, options="pure=False")]))
    for transform in (ex.passes.EliminateCommonSubexpr(), ex.passes.DeadCodeElimination()):
        results = ex.interpret(transform(source), *np.zeros((2, 3), "float32"))
        np.testing.assert_array_equal(results, np.ones((2, 3)), err_msg=transform.name)


def test_a_variable_that_holds_no_kernel_is_not_taken_for_one():
    local = "@R.function\ndef f(v: V) -> V:\n    return R.abs(v)"
    body = f"{local}\na = R.exp(x)\nb = R.exp(x)\nc = f(a)\nModule.bump(y)\nreturn (b, c)"
    source = ex.parse(module([BUMP, main(body, options="pure=False")]))
    remarks = ex.passes.EliminateCommonSubexpr().run(source).remarks
    assert [remark.headline for remark in remarks] == ["b replaced by a"]


def test_python_may_run_a_closure_that_writes():
    ex.register_func("run_it", lambda function: function())
    local = "@R.function(pure=False)\ndef f():\n    u = Module.bump(a)\n    return u"
    call = f'u = R.call_packed("run_it", f, {VOID})'
    body = f"a = R.exp(x)\n{local}\nc = R.abs(a)\n{call}\nd = R.abs(a)\nreturn R.subtract(d, c)"
    source = ex.parse(module([BUMP, main(body, "x: V", "pure=False")]))
    for program in (source, ex.passes.EliminateCommonSubexpr()(source)):
        assert ex.interpret(program, np.zeros(3, "float32")).tolist() == [1, 1, 1]
