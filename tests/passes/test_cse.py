"""EliminateCommonSubexpr: each replacement, and each look-alike that stays."""

import pytest

from explorer.passes import EliminateCommonSubexpr
from tests.support.passes import BUMP, check, main

CSE = EliminateCommonSubexpr()
FLAG = 'x: V, flag: R.Tensor((), "bool")'


def test_a_replacement_exposes_the_next():
    outcome = check(
        CSE,
        main("a = R.add(x, y)\nb = R.add(x, y)\nc = R.exp(a)\nd = R.exp(b)\nreturn (c, d)"),
        main("a = R.add(x, y)\nb = a\nc = R.exp(a)\nd = c\nreturn (c, c)"),
        ["replaced b: same value", "replaced d: same value"],
    )
    assert [(r.replacement, r.line) for r in outcome.remarks] == [("a", 6), ("c", 8)]


@pytest.mark.parametrize("value", ["(x, y)", "R.const(1.0)", "t[0]", "R.shape([2])", "x"])
def test_values_other_than_calls_merge_unless_call_only(value):
    params = "x: V, y: V, t: R.Tuple(V, V)"
    before = main(f"a = {value}\nb = {value}\nreturn (a, b)", params)
    after = main(f"a = {value}\nb = a\nreturn (a, a)", params)
    check(CSE, before, after, ["replaced b: same value"])
    check(EliminateCommonSubexpr(call_only=True), before, None, ["kept b: not a call"])


def test_inline_operands_are_not_hoisted():
    check(CSE, main("a = R.add(x, R.const(1.0))\nb = R.add(y, R.const(1.0))\nreturn (a, b)"))


@pytest.mark.parametrize(
    ("first", "second", "cause"),
    [
        ('R.call_packed("f", x, ty_args=V)', None, "impure"),
        ('R.builtin.alloc_tensor(R.shape([3]), "float32", 0)', None, "allocates"),
        ("R.add(x, y)", "R.add(y, x)", "operands swapped"),
        ("R.sum(x, keepdims=True)", "R.sum(x)", "one attribute differs"),
        ("R.match_cast(x, V)", "R.match_cast(x, R.Tensor(ndim=1))", "other type"),
        (
            "R.match_cast(x, R.Tensor((n,)))",
            "R.match_cast(x, R.Tensor((m,)))",
            "defines other symbols",
        ),
    ],
)
def test_look_alikes_stay(first, second, cause):
    body = f"n, m = T.int64(), T.int64()\na = {first}\nb = {second or first}\nreturn (a, b)"
    check(CSE, main(body, options="pure=False"), None, [f"kept b: {cause}"])


def test_equal_casts_merge():
    body = "n = T.int64()\na = R.match_cast(x, R.Tensor((n,)))\nb = {}\nreturn (a, {})"
    before = main(body.format("R.match_cast(x, R.Tensor((n,)))", "b"))
    check(CSE, before, main(body.format("a", "a")), ["replaced b: same value"])


def test_constants_compare_by_their_bits():
    check(CSE, main("a = R.const(0.0)\nb = R.const(-0.0)\nreturn (a, b)"), like_tvm=False)


def test_a_branch_sees_what_came_before_but_not_its_sibling():
    body = """
        a = R.exp(x)
        if flag:
            b = {}
            c = R.tanh(x)
            r = R.add({}, c)
        else:
            d = R.tanh(x)
            r = R.negative(d)
        e = R.tanh(x)
        return (r, e)
    """
    check(
        CSE,
        main(body.format("R.exp(x)", "b"), FLAG),
        main(body.format("a", "a"), FLAG),
        ["replaced b: same value", "kept d: out of scope", "kept e: out of scope"],
    )


def test_only_the_outputs_of_a_dataflow_block_outlive_it():
    body = """
        with R.dataflow():
            a = R.exp(x)
            b = {}
            c = R.tanh(x)
            R.output(b)
        d = {}
        e = R.tanh(x)
        return (b, {}, e)
    """
    check(
        CSE,
        main(body.format("R.exp(x)", "R.exp(x)", "d")),
        main(body.format("a", "b", "b")),
        ["replaced b: same value", "replaced d: same value", "kept e: out of scope"],
    )


def test_a_local_function_gains_no_capture():
    body = """
        with R.dataflow():
            a = R.exp(x)
            b = {}

            @R.function
            def f() -> V:
                c = R.exp(x)
                d = R.add(b, c)
                return d

            R.output(b, f)
        r = f()
        return r
    """
    remarks = ["replaced b: same value", "kept c: would capture"]
    check(CSE, main(body.format("R.exp(x)")), main(body.format("a")), remarks, like_tvm=False)


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("a = R.exp(x)\nb = R.exp(x)\nc = BUMP(a)", "overwritten"),
        ("a = R.exp(x)\nb = R.exp(x)\nt = (b, x)\nc = BUMP(t[0])", "overwritten"),
        ("a = R.exp(x)\nc = BUMP(x)\nb = R.exp(x)", "input changed"),
        ("a = BUMP(x)\nb = BUMP(x)", "overwrites"),
    ],
)
def test_writes_in_place_keep_values_apart(body, cause):
    for target in ("a", "t[0]", "x"):
        body = body.replace(
            f"BUMP({target})", f"R.call_tir_inplace(Module.bump, ({target},), [0], V)"
        )
    check(CSE, [BUMP, main(f"{body}\nreturn (a, b)")], None, [f"kept b: {cause}"], like_tvm=False)


def test_a_call_that_writes_nothing_does_not_keep_values_apart():
    helper = "@R.function(private=True)\ndef helper(v: V):\n    return v"
    body = 'a = R.exp(x)\nc = Module.helper(x)\nb = {}\nd = R.call_packed("f", x)\nreturn (a, {})'
    check(
        CSE,
        [helper, main(body.format("R.exp(x)", "b"), options="pure=False")],
        [helper, main(body.format("a", "a"), options="pure=False")],
        ["replaced b: same value"],
    )
