"""Equality up to renaming agrees with TVM's, and a failure shows its place."""

import itertools
import random
import re

import pytest
import tvm_ffi

import explorer as ex
from tests.support.graph_text import RandomGraph
from tests.support.kernels import RandomKernel
from tests.support.oracle import tvm_parse

X = 'R.Tensor(("n", "m"), "float32")'


def graph(*lines, params=f"x: {X}, y: {X}", options=""):
    body = "".join(f"\n    {line}" for line in lines)
    return f"@R.function({options})\ndef main({params}):{body}"


def cast(shape):
    return f'z = R.match_cast(x, R.Tensor({shape}, "float32"))'


def kernel(*lines, params='A: T.Buffer((4, 4), "float32"), B: T.Buffer((4, 4), "float32")'):
    body = "".join(f"\n    {line}" for line in lines)
    return f"@T.prim_func(s_tir=True)\ndef main({params}):{body}"


def block(*lines, name="b"):
    return kernel(
        "for i, j in T.grid(4, 4):", f"  with T.sblock({name!r}):", *(f"    {x}" for x in lines)
    )


AXES, COPY = 'v, w = T.axis.remap("SS", [i, j])', "B[v, w] = A[v, w]"
ATTRIBUTES = ["1", "True", "1.0", "0.0", "'1'", "[1]", "[1, 2]", "[2, 1]", "{'a': 1}"]
SIZES = "n, m, k, j = T.int64(), T.int64(), T.int64(), T.int64()"
LOCAL = ("@R.function", 'def f(a: R.Tensor(("k",), "float32")):')

GRAPHS = [
    graph("return x"),
    graph("return y"),
    graph("return a", params=f"a: {X}, b: {X}".replace('"n"', '"z"')),
    graph("return x", params=f'x: {X}, y: R.Tensor(("m", "n"), "float32")'),
    graph("return x", params=f'x: {X}, y: R.Tensor(("n", "k"), "float32")'),
    graph("return x", options="pure=False"),
    graph("return x", options="private=True"),
    graph("z = x", "return z"),
    graph("z = x", "return x"),
    graph("return x + y"),
    graph("w = R.add(x, y)", "return w"),
    graph("return y + x"),
    graph("w: R.Tensor = R.add(x, y)", "return w"),
    graph("with R.dataflow():", "  w = x + y", "  R.output(w)", "return w"),
    graph("with R.dataflow():", "  w = x + y", "  R.output(w)", "return x"),
    graph("with R.dataflow():", "  w = x + y", "  R.output()", "return x"),
    graph("return R.nn.softmax(x)"),
    graph("return R.nn.softmax(x, axis=-1)"),
    graph("return R.nn.softmax(x, axis=1)"),
    *(
        graph(f"return {value}")
        for value in ("(x, y)", "((x, y),)", "R.str('a')", "R.dtype('int8')")
    ),
    *(graph(f"return R.const({value})") for value in ("0.0", "-0.0", "0", "[0]", "0, 'int64'")),
    *(graph(f"return R.prim_value({value})") for value in ("1", "True", "1.0", "T.int32(1)")),
    *(graph(f"R.func_attr({{'k': {value}}})", "return x") for value in ATTRIBUTES),
    graph("R.func_attr({'a': 1, 'b': 2})", "return x"),
    graph("R.func_attr({'b': 2, 'a': 1})", "return x"),
    *(
        graph(SIZES, cast(s), "return x")
        for s in ("(n, m)", "(k, j)", "(j, k)", "(k, k)", "(k, m)")
    ),
    *(graph(*LOCAL, f"  return {name}", "return f") for name in "axy"),
]
KERNELS = [
    kernel("A[0, 0] = 0"),
    kernel("A[0, 0] = T.float32(0)"),
    kernel("A[0, 0] = -0.0"),
    kernel("B[0, 0] = 0"),
    kernel("A[0, T.int64(0)] = 0"),
    kernel("X[0, 0] = 0", params="X: T.Buffer((4, 4)), Y: T.Buffer((4, 4))"),
    kernel("X[0, 0] = 0", params="X: T.Buffer((4, 4)), Y: T.Buffer((4, 4), scope='local')"),
    kernel("X[0, 0] = 0", params="X: T.Buffer((4, 4)), Y: T.Buffer((4, 4), 'int8')"),
    *(
        kernel(f"n = T.{dtype}()", "A = T.match_buffer(a, (n,))", "A[0] = 0", params="a: T.handle")
        for dtype in ("int32", "int64")
    ),
    *(
        kernel(f"for i in {loop}:", "  A[i, 0] = 0")
        for loop in (
            "range(4)",
            "T.serial(0, 4)",
            "range(1, 4)",
            "T.unroll(4)",
            "range(T.int64(4))",
        )
    ),
    kernel("for i in range(4):", "  for j in range(4):", "    A[i, j] = 0"),
    kernel("for j, i in T.grid(4, 4):", "  A[j, i] = 0"),
    kernel("for j, i in T.grid(4, 4):", "  A[i, j] = 0"),
    kernel("C = T.sblock_alloc_buffer((4,))", "A[0, 0] = 0"),
    kernel("A[0, 0] = 0", "C = T.sblock_alloc_buffer((4,))"),
    block(AXES, COPY),
    block(AXES, COPY, name="c"),
    block("v = T.axis.S(4, i)", "w = T.axis.S(4, j)", COPY),
    block("v = T.axis.S(4, i)", "w = T.axis.R(4, j)", COPY),
    block(AXES, "T.reads(A[v, w])", "T.writes(B[v, w])", COPY),
    block(AXES, "T.reads(A[v, 0:4])", COPY),
    block(AXES, "T.where(i < 3)", COPY),
    block(AXES, "T.sblock_attr({'a': 1})", COPY),
]


@pytest.mark.parametrize("texts", [GRAPHS, KERNELS], ids=["graphs", "kernels"])
def test_every_pair_gets_the_verdict_of_tvm(texts):
    programs = [(text, ex.parse(text), tvm_parse(text)) for text in texts]
    copies = [(text, ex.parse(text), theirs) for text, _, theirs in programs]
    for (x, a, their_a), (y, b, their_b) in itertools.product(programs, copies):
        assert ex.structural_equal(a, b) == tvm_ffi.structural_equal(their_a, their_b), f"{x}\n{y}"
        if x < y and not ex.structural_equal(a, b):
            with pytest.raises(AssertionError):
                ex.assert_structural_equal(a, b)


@pytest.mark.parametrize("maker", [RandomGraph, RandomKernel])
def test_renaming_changes_nothing_but_another_operand_does(maker):
    verdicts = set()
    for seed in range(1, 5):
        rng = random.Random(seed)
        text = maker(rng).text()
        renamed = re.sub(r"\b([a-z]{1,2}\d+)\b", r"\1_renamed", text)
        ex.assert_structural_equal(ex.parse(renamed), ex.parse(text))

        old, new = (r"\bx\b(?!:)", "y") if maker is RandomGraph else (r"\bD\[", "H[")
        for use in list(re.finditer(old, text))[-1:]:
            changed = text[: use.start()] + new + text[use.end() :]
            if "return R.add(x, y)" not in changed:
                verdict = ex.structural_equal(ex.parse(changed), ex.parse(text))
                assert verdict == tvm_ffi.structural_equal(tvm_parse(changed), tvm_parse(text))
                verdicts.add(verdict)
    assert False in verdicts


def underlined(a, b):
    with pytest.raises(ex.ExplorerError) as caught:
        ex.assert_structural_equal(ex.parse(a), ex.parse(b))
    spans = (span for _, span in caught.value.notes)
    return [span.source.lines[span.line - 1][span.column : span.end_column] for span in spans]


def test_the_first_difference_is_underlined():
    add, multiply = (
        graph("a = R.exp(x)", f"b = R.{op}(a, y)", "return b") for op in ("add", "multiply")
    )
    assert underlined(add, multiply) == ["R.add", "R.multiply"]
    assert underlined(add, add.replace("float32", "float16")) == ['"float32"', '"float16"']
    assert underlined(block(AXES, COPY), block(AXES, "B[v, w] = A[v, 1]")) == ["w", "1"]
    assert underlined(graph("return x"), graph("return y")) == ["x", "y"]
    assert underlined(graph("return x + y"), graph("return x + x")) == ["y", "x"]


def test_a_missing_function_is_named():
    with pytest.raises(AssertionError, match="Only the first module has `main`"):
        ex.assert_structural_equal(ex.parse(graph("return x")), ex.Module({}))


def test_a_lone_function_equals_its_module():
    module = ex.parse(graph("return x"))
    ex.assert_structural_equal(module["main"], module)
    assert not ex.structural_equal(module["main"], ex.Module(module.functions, {"a": 1}))
