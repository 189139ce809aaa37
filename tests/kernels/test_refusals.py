"""A kernel that is wrong, or beyond the loop IR, is refused at its place."""

import ast
import random
from pathlib import Path

import numpy as np
import pytest

import explorer as ex
from tests.support.kernels import assert_reads_back, cases, kernel

BLOCK = 'for i in range(8):\n with T.sblock("b"):\n  v = T.axis.S(8, i)\n  '

# The fault is on the last line.
BODIES = {
    "D[0] = missing": "`missing` is not defined",
    "for i in range(8):\n D[i] = 0\nD[i] = 1": "`i` is not defined",
    "if k > 0:\n x = 1\nD[0] = x": "`x` is not defined",
    "s = T.int32()\nD[s] = 0": "Nothing gives `s` a value",
    "F[0] = 1": "has 2 dimensions, but is given 1",
    "D[0] = D[0, 0]": "has 1 dimensions, but is given 2",
    "D[0.5] = 1": "index must be an integer",
    "D[P[0]] = 1": "index must be an integer",
    "D[0] = H": "whole buffer",
    "D[0] = 'one'": "Expected a scalar",
    "D[0:4] = 0": "slice of a buffer is not supported",
    "k[0] = 1": "elements of a buffer",
    "D[0] = k / 2": "how to round",
    "D[0] = k // 0": "by zero",
    "D[0] = D[0] % 2": "needs integers",
    "D[0] = D[0] & 1": "needs integers",
    "D[0] = D[0] ** 2": "T.pow",
    "D[0] = T.exp(k)": "needs floats",
    "D[0] = T.int8(200)": "not a value of int8",
    "D[0] = T.float16(1e5)": "range of float16",
    "D[0] = T.Cast('float33', k)": "float32",
    "D[0] = T.max(k)": "T.max",
    "P[0] = k and P[0]": "must be a boolean",
    "if k: pass": "must be a boolean",
    "for i in range(D[0]): pass": "must be an integer",
    "for i in range(8, 0, -1): pass": "positive constant",
    "for i in [1, 2]: pass": "T.grid",
    "for i, j in T.grid(8): pass": "1 values are assigned to 2 names",
    "for i in T.thread_binding(8): pass": "thread=",
    "for i in T.grid(*[2] * 100): pass": "nested more than",
    "while k > 0: pass": "`while` loop is not supported",
    "for i in range(8):\n break": "`break` is not supported",
    "a = b = 1": "chained",
    "import os": "Import",
    "...": "stub",
    "T.sblock('b')": "after `with`",
    "T.call_extern('f', dtype='int32')": "`T.call_extern` is not supported",
    "tx = T.launch_thread('threadIdx.x', 8)": "`T.launch_thread` is not supported",
    "X = T.alloc_buffer((-1,))": "size -1",
    "X = T.alloc_buffer((8,), 'float32x4')": "not a supported dtype",
    "X = T.alloc_buffer((8, 8), strides=[16, 1])": "strides",
    "X = T.decl_buffer((64,), data=F.data)": "`data=`",
    "X = T.match_buffer(F[0, 0:4], (8,))": "has the shape",
    "X = T.match_buffer(F[0, 0:4], (4,), 'int8')": "holds float32",
    "for i in range(8):\n X = T.sblock_alloc_buffer((i,))": "`i` is unknown",
    "v = T.axis.spatial(8, k)": "inside a block",
    "T.reads(D[0])": "inside a block",
    "with T.init(): pass": "inside a block",
    BLOCK + "D[i] = 0": "loop variable `i` is used inside",
    "T.attr(0, {}, 1)": "must be a string",
    "X = T.match_buffer(F[0, 0:4], (4,), k)": "not a supported dtype",
    BLOCK + "w = T.axis.S(8, v)": "`v` is not defined until later",
    BLOCK + "w = T.axis.remap('S', [k])": "variables of loops",
    BLOCK + "w = T.axis.remap('SS', [i])": "2 axes, for 1 loops",
    BLOCK + "w = T.axis.remap('X', [i])": "S and R",
    BLOCK + "T.where(i < 3)\n  T.where(i < 4)": "already has a T.where",
    BLOCK + "T.reads(1)": "part of a buffer",
    BLOCK + "x = 1\n  with T.init(): D[v] = x": "before `x` is defined",
}


@pytest.mark.parametrize("body", BODIES)
def test_a_fault_in_the_body(body):
    text = kernel(*body.split("\n"))
    with pytest.raises(ex.ParseError) as caught:
        ex.parse(text)
    assert BODIES[body] in str(caught.value)
    assert caught.value.line == text.count("\n")


@pytest.mark.parametrize(
    ("params", "words"),
    [
        ("A", "needs a type"),
        ("A: R.Tensor((4,))", "is a T.Buffer"),
        ("A: T.Buffer()", "shape"),
        ("A: T.Buffer((4,), colour=1)", "colour"),
        ("A: T.Buffer((4.5,))", "A size cannot be"),
        ("A: T.Buffer((4,), elem_offset=2)", "elem_offset"),
        ("A: T.Buffer(('n * 2',))", "Nothing gives `n` a value"),
        ("x: T.float32, A: T.Buffer((x,))", "A size cannot be"),
        ("a: T.handle", "has no buffer"),
        ("k: T.int32 = 1", "no defaults"),
    ],
)
def test_a_fault_in_the_signature(params, words):
    with pytest.raises(ex.ParseError, match=words) as caught:
        ex.parse(f"@T.prim_func\ndef f({params}):\n    pass")
    assert caught.value.line == 2


@pytest.mark.parametrize(
    ("call", "words"),
    [
        ("M.fill(A)", "takes 2 arguments"),
        ("M.fill(B, 1)", "Argument 1 of `fill`"),
        ("M.fill(1, A)", "Argument 1 of `fill`"),
        ("M.fill(A, A[0])", "Argument 2 of `fill`"),
        ("A[0] = M.fill(A, 1)", "result of the kernel"),
        ("M.graph()", "only call kernels"),
    ],
)
def test_a_fault_in_a_call(call, words):
    text = f"""@I.ir_module
class M:
    @T.prim_func
    def main(A: T.Buffer(4), B: T.Buffer(5)):
        {call}
    @T.prim_func
    def fill(A: T.Buffer(4), k: T.int32):
        A[k] = 0
    @R.function
    def graph():
        return R.tuple()
"""
    with pytest.raises(ex.ParseError, match=words) as caught:
        ex.parse(text)
    assert caught.value.line == 5


ODD = ["None", "1.5", "-1", "'n'", "()", "[1, 2]", "{}", "True", "T", "T.int32", "T.int32()"]
ODD += ["T.handle", "T.grid(2)", "T.sblock()", "T.Buffer(4)", "2**70", "T.float32(1)", "T.let"]


def damaged(text, rng):
    """`text` with one expression replaced by another of its own, or by something odd."""
    nodes = [node for node in ast.walk(ast.parse(text)) if isinstance(node, ast.expr)]
    nodes = [node for node in nodes if node.lineno == node.end_lineno]
    old, lines = rng.choice(nodes), text.split("\n")
    new = rng.choice([ast.unparse(rng.choice(nodes)), rng.choice(ODD)])
    line = lines[old.lineno - 1]
    lines[old.lineno - 1] = f"{line[: old.col_offset]}({new}){line[old.end_col_offset :]}"
    return "\n".join(lines)


@pytest.mark.parametrize("count", [400, pytest.param(3000, marks=pytest.mark.full)])
def test_a_damaged_kernel_is_refused_or_else_reads_back(count):
    rng = random.Random(count)
    texts = [case.values[0] for case in cases(Path(__file__).parent / "accepted.txt")]
    accepted = 0
    for _ in range(count):
        text = damaged(rng.choice(texts), rng)
        try:
            module = ex.parse(text)
        except ex.ParseError:
            continue
        accepted += 1
        assert_reads_back(module)
    assert 0 < accepted < count


def test_a_loop_variable_that_is_used_above_the_axes_gets_an_axis():
    text = """
    @T.prim_func
    def f(A: T.Buffer((4, 4), "int32")):
        for i in range(4):
            for j in range(i + 1):
                with T.sblock("outer"):
                    with T.sblock("inner"):
                        A[3, j] += j
                        u = T.axis.spatial(1, 0)
                    row = i * 10
                    vi, vj = T.axis.remap("SS", [i, j])
                    A[vi, vj] += row
    """
    module = ex.parse(text)
    ex.assert_structural_equal(ex.parse(module.script()), module)
    for run in (ex.compile(module), lambda a: ex.interpret(module, a)):
        run(a := np.zeros((4, 4), "int32"))
        assert a.tolist() == [[0, 0, 0, 0], [10, 10, 0, 0], [20, 20, 20, 0], [30, 33, 34, 33]]
