"""LambdaLift, and the two passes that hoist local functions without making closures."""

import numpy as np
import pytest

import explorer as ex
from explorer.ir import Function
from explorer.ir.walk import all_bindings
from explorer.passes import (
    EliminateCommonSubexpr,
    HoistClosureVariablesToParams,
    HoistInnerFunctions,
    LambdaLift,
)
from tests.support.compare import assert_close
from tests.support.oracle import tvm_parse
from tests.support.passes import assert_agrees_with_tvm, causes, check, main, module, tvm_pass

LIFT, EXPLICIT, HOIST = LambdaLift(), HoistClosureVariablesToParams(), HoistInnerFunctions()
LOCAL = "@R.function\ndef f(v: V) -> V:\n r = R.add(v, {})\n return r\na = f(y)\nreturn a"
LIFTED = "@R.function(private=True)\ndef main_f({}) -> V:\n r = R.add(v, {})\n return r"


@pytest.mark.parametrize("transform", [LIFT, HOIST])
def test_a_function_without_captures_becomes_a_global(transform):
    after = [LIFTED.format("v: V", "v"), main("a = Module.main_f(y)\nreturn a")]
    check(
        transform,
        main(LOCAL.format("v")),
        after,
        ["hoisted f: hoisted"],
        like_tvm=transform is LIFT,
    )


def test_captures_become_a_closure():
    body = (
        "f = R.make_closure(Module.main_f, (x,))\n"
        "a = R.invoke_pure_closure(f, (y,), ty_args=V)\nreturn a"
    )
    after = [LIFTED.format("v: V, x: V", "x"), main(body)]
    check(
        LIFT, main(LOCAL.format("x")), after, ["lifted f: lifted", "rewritten a: invokes closure"]
    )


def test_captures_become_parameters():
    after = (
        "@R.function\ndef f(v: V, w: V) -> V:\n r = R.add(v, w)\n return r\na = f(y, x)\nreturn a"
    )
    remarks = ["rewritten f: now parameters", "rewritten a: passes captures"]
    check(EXPLICIT, main(LOCAL.format("x")), main(after), remarks, like_tvm=False)
    check(HOIST, main(LOCAL.format("x")), None, ["kept f: captures"], like_tvm=False)


PARAMS = 'x: V, y: V, z: R.Tensor(("n",), "float32")'
PROGRAMS = {
    "recursive": """
        @R.function
        def f(v: V, go: R.Tensor((), "bool")) -> V:
            if go:
                r = f(R.add(v, x), R.const(False))
            else:
                r = R.exp(v)
            return r
        a = f(y, R.const(True))
        return a
    """,
    "returned": """
        @R.function
        def outer(v: V) -> R.Callable((V,), V):
            @R.function
            def inner(w: V) -> V:
                r = R.add(v, w)
                return r
            return inner
        g = outer(x)
        a = g(y)
        return a
    """,
    "same names": """
        @R.function
        def f(v: V) -> V:
            r = R.exp(v)
            return r
        a = f(x)
        @R.function
        def f(v: V) -> V:
            r = R.tanh(v)
            return r
        b = f(a)
        return b
    """,
    "size": """
        n = T.int64()
        @R.function
        def f(v: V):
            r = R.sum(R.ones((n, 3), "float32"))
            return r
        a = f(x)
        return a
    """,
    "size in a captured type": """
        n = T.int64()
        w = R.concat((z, z))
        @R.function
        def f(v: V) -> R.Tensor((n * 2,), "float32"):
            r = R.add(w, R.sum(v))
            return r
        a = f(x)
        return a
    """,
    "calls a sibling": """
        @R.function
        def f(v: V) -> V:
            r = R.add(v, x)
            return r
        @R.function
        def g(v: V) -> V:
            r = f(f(v))
            return r
        a = g(y)
        return a
    """,
    "calls its parent": """
        @R.function
        def f(v: V, go: R.Tensor((), "bool")) -> V:
            @R.function
            def g() -> V:
                r = f(R.add(v, x), R.const(False))
                return r
            if go:
                s = g()
            else:
                s = v
            return s
        a = f(y, R.const(True))
        return a
    """,
    "passed on": """
        @R.function
        def apply(g: R.Callable((V,), V), v: V) -> V:
            r = g(v)
            return r
        @R.function
        def f(v: V) -> V:
            r = R.add(v, x)
            return r
        a = apply(f, y)
        return a
    """,
    "shape variable": """
        s = R.shape_of(R.match_cast(z, R.Tensor(dtype="float32", ndim=1)))
        w = R.ones(s, "float32")
        @R.function
        def f():
            r = R.sum(w)
            return r
        a = f()
        return a
    """,
}
INPUTS = [np.arange(size, dtype="float32") / 4 for size in (3, 3, 5)]


def program(name):
    return ex.parse(module(main(PROGRAMS[name], PARAMS)))


def local_functions(mod):
    bindings = (b for f in mod.graphs.values() for b in all_bindings(f.body))
    return [b.var.name for b in bindings if isinstance(b.value, Function)]


@pytest.mark.parametrize("name", PROGRAMS)
def test_lifting_leaves_no_local_function_and_the_same_result(name):
    after = ex.parse(LIFT(program(name)).script())
    assert local_functions(after) == []
    assert_close(ex.interpret(after, *INPUTS), ex.interpret(program(name), *INPUTS))


@pytest.mark.parametrize("name", ["recursive", "returned", "size"])
def test_lifting_agrees_with_tvm(name):
    theirs = tvm_pass(LIFT)(tvm_parse(module(main(PROGRAMS[name], PARAMS))))
    assert_agrees_with_tvm(LIFT(program(name)), theirs)


def test_names_that_collide_are_numbered():
    taken = LIFTED.format("v: V", "v")
    assert list(LIFT(ex.parse(module([taken, main(LOCAL.format("v"))]))))[-1] == "main_f_0"


@pytest.mark.parametrize(
    ("name", "remark"),
    [("recursive", "self call"), ("passed on", "passes closure")],
)
def test_remarks_on_calls(name, remark):
    assert remark in [r.cause for r in LIFT.run(program(name)).remarks]


STAYING = {
    "returned": "kept inner: escapes",
    "passed on": "kept f: escapes",
    "shape variable": "kept f: type names variable",
}


@pytest.mark.parametrize("name", PROGRAMS)
def test_hoisting_in_two_steps_with_cse_between(name):
    explicit = EXPLICIT.run(program(name))
    kept = [remark for remark in causes(explicit) if remark.startswith("kept")]
    assert kept == ([STAYING[name]] if name in STAYING else [])
    after = ex.parse(HOIST(EliminateCommonSubexpr()(ex.parse(explicit.after.script()))).script())
    assert len(local_functions(after)) == len(kept)
    assert_close(ex.interpret(after, *INPUTS), ex.interpret(program(name), *INPUTS))


def test_functions_of_one_name_are_numbered():
    branch = " @R.function\n def f() -> V:\n  return {}\n r = f()\n"
    body = f"if R.const(True):\n{branch.format('x')}else:\n{branch.format('y')}return r"
    lifted = ex.passes.LambdaLift()(ex.parse(module(main(body))))
    assert set(lifted.functions) == {"main", "main_f_0", "main_f_1"}
