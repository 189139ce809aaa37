"""Each rule of `well_formed`, broken once."""

from dataclasses import replace

import pytest

import explorer as ex
from explorer.analysis import well_formed
from explorer.ir import Binding, BindingBlock, Body, Var
from tests.support.oracle import tvm_parse
from tests.support.passes import COPY, main, module

LOCAL = "@R.function\n def f() -> V:\n  return a"


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("R.print(x)", "`main` is a pure function"),
        ("if R.const(True):\n R.print(x)\n a = x\nelse:\n a = x", "`main` is a pure function"),
        ("with R.dataflow():\n a = R.call_packed('f')\n R.output(a)", "inside a dataflow block"),
        ("n = T.int64()\na = R.zeros((n,), 'float32')", "size `n` is used where"),
        ("n = T.int64()\na = R.match_cast(x, R.Tensor((n + 1,)))", "size `n` is used where"),
        (f"with R.dataflow():\n a = R.exp(x)\n {LOCAL}\n R.output(f)", "captured"),
    ],
)
def test_text_that_tvm_also_finds_ill_formed(body, words):
    import tvm

    text = module(main(f"{body}\nreturn x"))
    with pytest.raises(tvm.error.DiagnosticError):
        tvm_parse(text)
    with pytest.raises(ex.ParseError, match=words):
        ex.parse(text)


@pytest.fixture(scope="module")
def good():
    body = """
        with R.dataflow():
            a = R.call_tir(Module.copy, (x,), V)
            R.output(a)
        if R.const(True):
            b = R.exp(a)
        else:
            b = a
        return b
    """
    return ex.parse(module([COPY, main(body)]))


def with_main(mod, **changes):
    return mod.with_functions({**mod.functions, "main": replace(mod["main"], **changes)})


def with_blocks(mod, change, result=None):
    body = mod["main"].body
    return with_main(mod, body=Body(tuple(change(*body.blocks)), result or body.result))


def with_copy(mod, **changes):
    return mod.with_functions({**mod.functions, "copy": replace(mod["copy"], **changes)})


def mistyped(first, second):
    x = first.bindings[0].var
    return first, second, BindingBlock((Binding(Var("s", ex.ir.StringType()), x),))


BREAKS = {
    "defined more than once": lambda m: with_blocks(m, lambda a, b: (a, b, a)),
    "`a` is used where it is not defined": lambda m: with_blocks(m, lambda a, b: (b, a)),
    "used outside it": lambda m: with_blocks(m, lambda a, b: (replace(a, outputs=()), b)),
    "`if` cannot be inside": lambda m: with_blocks(
        m, lambda a, b: (a, replace(b, is_dataflow=True))
    ),
    "does not define it": lambda m: with_blocks(m, lambda a, b: (a, replace(b, outputs=a.outputs))),
    "is used where it is not": lambda m: with_blocks(
        m, lambda a, b: (a, b), m["main"].bindings[1].value.then.bindings[0].var
    ),
    "declared as String": lambda m: with_blocks(m, mistyped),
    "has the attribute": lambda m: with_main(m, pure=False, attrs={"relax.force_pure": True}),
    "`global_symbol` of another": lambda m: with_main(m, attrs={"global_symbol": "other"}),
    "no function `copy`": lambda m: m.with_functions({"main": m["main"]}),
    "but is used as": lambda m: with_copy(m, params=m["copy"].params[:1], body=()),
    "`b` is used in `copy`": lambda m: with_copy(m, params=m["copy"].params[:1]),
    "`i` is used in `copy`": lambda m: with_copy(m, body=m["copy"].body[0].body),
    "not made of IR nodes": lambda m: with_main(m, body=None),
    "not a module": lambda m: "text",
}


@pytest.mark.parametrize("words", BREAKS)
def test_each_rule(good, words):
    assert well_formed(good) and well_formed(good).reasons == []
    report = well_formed(BREAKS[words](good))
    assert not report
    assert any(words in reason for reason in report.reasons), report
