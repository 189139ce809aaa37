"""Normalize."""

from dataclasses import replace

import explorer as ex
from explorer.ir import Binding, BindingBlock, Body, Var
from explorer.passes import Normalize
from explorer.script import relax as R
from tests.support.passes import causes, main, module


def test_nested_calls_get_names_from_left_to_right():
    expected = ex.parse(module(main("a = R.add(R.exp(x), R.tanh(y))\nreturn R.abs(a)")))
    x, y = expected["main"].params
    a = Var("a", x.type)
    blocks = (BindingBlock(()), BindingBlock((Binding(a, R.add(R.exp(x), R.tanh(y))),)))
    nested = replace(expected["main"], body=Body(blocks, R.abs(a)))
    assert not ex.analysis.well_formed(nested)

    outcome = Normalize().run(nested)
    ex.assert_structural_equal(outcome.after, expected)
    assert causes(outcome) == ["added lv: nested", "added lv1: nested", "added lv2: nested"]
