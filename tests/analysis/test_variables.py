"""The variable analyses, and the search for impure calls."""

import pytest

import explorer as ex
from explorer.analysis import (
    all_global_vars,
    all_vars,
    bound_vars,
    contains_impure_call,
    find_impure_call,
    free_vars,
)
from tests.support.passes import COPY, main, module

BODY = """
    k = T.int64()
    a = R.match_cast(y, R.Tensor((k,), "float32"))

    @R.function(pure=False)
    def f(z: R.Tensor(("j",), "float32")):
        b = R.ones((k,), "float32")
        p = R.call_packed("first", a, z)
        return b

    c = R.call_tir(Module.copy, (y,), V)
    if R.const(True):
        d = R.call_packed("second", c)
    else:
        d = R.call_packed("third", c)
    return d
"""


@pytest.fixture(scope="module")
def function():
    text = main(BODY, 'x: R.Tensor(("n",), "float32"), y: V', "pure=False")
    return ex.parse(module([COPY, text]))["main"]


def names(found):
    return " ".join(x.name for x in found)


def test_variables_come_in_order_of_first_occurrence(function):
    assert names(bound_vars(function)).startswith("x n y a k f z j b p c d")
    assert all_vars(function) == bound_vars(function)
    assert free_vars(function) == []
    assert names(free_vars(function.body)) == "y"
    assert names(all_global_vars(function)) == "copy"


def test_the_free_variables_of_a_local_function_are_its_captures(function):
    local = function.bindings[1].value
    assert names(all_vars(local)) == "z j b k p a"
    assert names(free_vars(local)) == "k a"


def test_the_first_impure_call_that_would_run(function):
    assert find_impure_call(function).callee.name == "second"
    assert find_impure_call(function.bindings[1].value).callee.name == "first"
    assert not contains_impure_call(function.bindings[2].value)


def test_recursive_calls_can_be_skipped():
    text = "@R.function(pure=False)\ndef f(x: V) -> V:\n    r = Module.f(x)\n    return r"
    mod = ex.parse(module(text))
    assert contains_impure_call(mod["f"])
    assert not contains_impure_call(mod["f"], mod.global_var("f"))
    with pytest.raises(ex.ExplorerError, match="own_name"):
        find_impure_call(mod["f"], "f")


@pytest.mark.parametrize("question", [all_vars, all_global_vars, free_vars, find_impure_call])
def test_what_is_no_expression_is_refused(question):
    with pytest.raises(ex.ExplorerError, match="Expected a graph function"):
        question("main")
