"""Patterns, and the passes made from them."""

import pytest

import explorer as ex
from explorer.patterns import (
    is_call_tir,
    is_const,
    is_op,
    is_tuple,
    is_tuple_get_item,
    is_var,
    pattern_pass,
    rewrite_call,
    wildcard,
)
from explorer.script import relax as R
from tests.support.passes import BUMP, COPY, check, main, module

A, B = wildcard(), wildcard()
EXP, ADD = is_op("relax.exp"), is_op("add")


@pytest.mark.parametrize(
    ("pattern", "matching"),
    [
        (EXP(A), "a"),
        (ADD(A, B), "bc"),
        (ADD(A, A), "c"),
        (EXP(A) + is_const(), "b"),
        (A * B | A - B | A / B, "d"),
        (is_tuple([EXP(A), B])[1], "g"),
        (is_op("sum")(A).has_attr({"axis": 0}), "s"),
        (ADD(is_const(), EXP(is_var("x"))), "b"),
        (is_op("subtract")(is_var("y"), is_var("x")), ""),
        (EXP(A) | ADD(A, A), "ac"),
        (ADD(A, B) & ~ADD(wildcard(), is_const()), "c"),
        (is_op("sum")(A).has_attr({"axis": [0]}), "s"),
        (is_op("sum")(A).has_attr({"keepdims": True}), ""),
        (wildcard().has_shape([]).has_dtype("float32"), "s"),
        (is_tuple_get_item(is_tuple([EXP(A), B]), 1), "g"),
        (is_call_tir("copy", [is_var("x")]), "k"),
        (ADD(A, B).where(lambda call: call.args[0].name == "b"), "c"),
    ],
)
def test_matching(pattern, matching):
    body = """
        a = R.exp(x)
        b = R.add(a, R.const(1.0))
        c = R.add(b, b)
        d = R.subtract(x, y)
        s = R.sum(c, axis=[0])
        t = (a, d)
        g = t[1]
        k = R.call_tir(Module.copy, (x,), V)
        return k
    """
    function = ex.parse(module([COPY, main(body)]))["main"]
    found = [b.var.name for b in function.bindings if pattern.match(b.value, function)]
    assert "".join(found) == matching


@pattern_pass(is_op("multiply")(EXP(A), EXP(B)))
def one_exp(call, matches):
    """Adds the exponents."""
    return None if matches[A] is matches[B] else R.exp(R.add(matches[A], matches[B]))


PRODUCT = "a = R.exp(x)\nb = R.exp({})\n{}\nc = R.multiply(a, b)\nreturn c"


def test_a_pattern_pass_has_a_name_and_remarks():
    assert (one_exp.name, one_exp.purpose) == ("one_exp", "Adds the exponents.")
    remarks = ["rewritten c: matched", "removed a: unused", "removed b: unused"]
    after = main("return R.exp(R.add(x, y))")
    check(one_exp, main(PRODUCT.format("y", "")), after, remarks, like_tvm=False)
    check(one_exp, main(PRODUCT.format("x", "")), None, ["kept c: declined"], like_tvm=False)


def test_work_is_not_moved_past_a_write():
    before = main(PRODUCT.format("y", "w = R.call_tir_inplace(Module.bump, (x,), [0], V)"))
    check(one_exp, [BUMP, before], None, ["kept c: overwritten"], like_tvm=False)


def test_effects_are_not_rewritten():
    silence = pattern_pass(is_op("print")(A, B))(lambda call, matches: R.tuple())
    before = main("p = R.print(x)\nreturn x", options="pure=False")
    check(silence, before, None, ["kept p: has effect"], like_tvm=False)


def test_a_definition_whose_operands_are_out_of_scope_is_not_opened():
    body = "with R.dataflow():\n l = R.abs(x)\n a = R.exp(l)\n R.output(a)\nreturn a * R.exp(y)"
    check(one_exp, main(body), like_tvm=False)


def test_rewrite_call_takes_a_function_and_reuses_matched_calls():
    inner = EXP(A)
    function = ex.parse(main("return R.abs(R.exp(x))", "x: R.Tensor"))["main"]
    result = rewrite_call(is_op("abs")(inner), lambda call, matches: matches[inner], function)
    ex.assert_structural_equal(result, ex.parse(main("return R.exp(x)", "x: R.Tensor"))["main"])


@pytest.mark.parametrize(
    ("make", "words"), [(lambda: is_op("ad"), "nearest"), (lambda: EXP(wildcard), "a pattern")]
)
def test_bad_patterns(make, words):
    with pytest.raises(ex.ExplorerError, match=words):
        make()


def test_rewrite_call_repeats_until_nothing_changes():
    inner, right = wildcard(), wildcard()
    pattern = is_op("negative")(is_op("add")(inner, right))

    def distribute(call, matches):
        return R.add(R.negative(matches[inner]), R.negative(matches[right]))

    before = ex.parse(module(main("return R.negative(R.add(R.add(x, y), y))")))["main"]
    after = main("return R.add(R.add(R.negative(x), R.negative(y)), R.negative(y))")
    ex.assert_structural_equal(rewrite_call(pattern, distribute, before), ex.parse(module(after)))


def test_a_rule_that_never_settles_is_stopped():
    inner = wildcard()
    before = ex.parse(module(main("return R.exp(x)")))
    with pytest.raises(ex.PassError, match="keeps matching"):
        rewrite_call(is_op("exp")(inner), lambda call, found: R.exp(R.exp(found[inner])), before)
