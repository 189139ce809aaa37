"""What is printed reads back to an equal program, here and in TVM."""

import random
from dataclasses import replace

import numpy as np
import pytest
import tvm_ffi

import explorer as ex
from explorer.ir.graph import Binding, BindingBlock, Body, Constant, Function, Tuple, Var
from explorer.ir.inference import type_of
from explorer.ir.loops import Evaluate, Kernel
from explorer.ir.scalar import (
    ARITHMETIC,
    BITWISE,
    COMPARISONS,
    INTEGER_FUNCTIONS,
    Binary,
    Cast,
    Intrinsic,
    Literal,
    Not,
    Select,
)
from explorer.ir.types import TensorType
from explorer.symbolic import Symbol, bcast, maximum
from tests.support.graph_text import RandomGraph
from tests.support.kernels import assert_agrees_with_tvm, assert_reads_back
from tests.support.oracle import tvm_parse


def function(params, bindings, result):
    body = Body((BindingBlock(tuple(bindings)),) if bindings else (), result)
    main = Function(tuple(params), body, type_of(result), attrs={"global_symbol": "main"})
    return ex.Module({"main": main})


@pytest.mark.parametrize("seeds", [range(1, 5), pytest.param(range(5, 50), marks=pytest.mark.full)])
def test_random_graphs(seeds):
    for seed in seeds:
        assert_agrees_with_tvm(RandomGraph(random.Random(seed)).text())


def random_bits(dtype, *shape):
    size = int(np.prod(shape)) * np.dtype(dtype).itemsize
    return np.frombuffer(np.random.default_rng(0).bytes(size), dtype).reshape(shape)


def finite(array):
    return array[np.isfinite(array)]


READ_BY_TVM = [
    np.array([0.1, -0.0, np.nan, -np.nan, np.inf, -np.inf, 1e-45], "float32"),
    np.array([0.1, 5e-324, 1.7976931348623157e308]),
    finite(np.arange(2**16, dtype="uint16").view("float16"))[::7],
    finite(random_bits("float32", 3000)),
    np.array([[2**63 - 1], [-(2**63)]]),
    np.array([2**64 - 1], "uint64"),
    np.array(True),
    np.array(-0.0, "float16"),
    np.zeros((2, 0), "int8"),
]
ONLY_READ_HERE = [
    np.zeros((0, 3), "float32"),
    np.array([0x7FC00001], "uint32").view("float32"),
    random_bits("float32", 600, 500),
]


@pytest.mark.parametrize("array", READ_BY_TVM + ONLY_READ_HERE)
def test_constants_keep_every_bit(array):
    again = ex.parse(function([], [], Constant(array)).script())["main"].body.result.array
    assert (again.dtype, again.shape, again.tobytes()) == (
        array.dtype,
        array.shape,
        array.tobytes(),
    )


def test_tvm_reads_the_same_bits():
    module = function([], [], Tuple(tuple(map(Constant, READ_BY_TVM))))
    fields = tvm_parse(module.script())["main"].body.body.fields
    for field, ours in zip(fields, READ_BY_TVM, strict=True):
        theirs = field.value.numpy()
        assert (theirs.shape, theirs.tobytes()) == (ours.shape, ours.tobytes())


def test_only_a_script_spells_out_a_long_constant():
    module = function([], [], Constant(np.ones((20, 20), "float32")))
    assert 'R.const(..., "float32", shape=(20, 20))' in repr(module)
    assert module.script().count("1.0") == 400


def test_awkward_names_are_mended():
    names = ["x", "x", "x_1", "", "1st", "a.b", "lambda", "None", "R", "T", "cls", "Module", "n"]
    names += ["float", "ﬁ", "fi", "größe", "a\nb", '"']
    sizes = (Symbol("n"), Symbol("n"), Symbol("if"))
    variables = [Var(name, TensorType(sizes, "float32")) for name in names]
    bindings = map(Binding, variables[1:], variables)
    module = function(variables[:1], list(bindings), Tuple((*variables, Constant(np.nan))))
    assert_reads_back(module)
    assert "größe" in module.script()
    assert len(tvm_parse(module.script())["main"].body.blocks[0].bindings) == len(names) - 1


@pytest.mark.parametrize("text", ['"', "'\"\\", "a\nb\r\t\0", "\u2028\x7f", "größe 🙂", "{} #"])
def test_strings_stay_what_they_are(text):
    main = function([], [], Tuple())["main"]
    module = ex.Module({"main": replace(main, attrs={**main.attrs, text: text})})
    assert ex.parse(module.script())["main"].attrs[text] == text


def test_compound_sizes():
    n, m = Symbol("n"), Symbol("m")
    sizes = (n, m, 5 - n, (n + 1) * (m - 2), (n + 3) // 4 % m, maximum(n, m, 2), bcast(n, m))
    x, y = (Var(name, TensorType(sizes, "float32")) for name in "xy")
    module = function([x], [Binding(y, x)], y)
    assert_reads_back(module)
    assert "T.Select(" in tvm_parse(module.script()).script()


def unfolded(rng, dtype, variables, depth):
    """A tree that no parser made, so that it is full of what a parser would fold."""
    if depth == 0 or rng.random() < 0.2:
        numbers = [False, True] if dtype == "bool" else [0, 1, 2, -1][: 3 + (dtype[0] != "u")]
        value = rng.choice(numbers)
        return rng.choice(
            [variables[dtype], Literal(float(value) if "f" in dtype else value, dtype)]
        )
    other = rng.choice([name for name in variables if name != "bool"])

    def part(dtype):
        return unfolded(rng, dtype, variables, depth - 1)

    if rng.random() < 0.2:
        cast = Cast(dtype, part(other))
        return rng.choice([cast, Select(part("bool"), cast, part(dtype), rng.random() < 0.5)])
    if dtype == "bool":
        compared = Binary(rng.choice(COMPARISONS), part(other), part(other))
        logical = Binary(rng.choice(["and", "or", "==", "&"]), part("bool"), compared)
        return rng.choice([compared, logical, Not(logical)])
    if "int" in dtype and rng.random() < 0.1:
        return Intrinsic(rng.choice(INTEGER_FUNCTIONS), (variables[dtype],))
    ops = ("+", "-", "*", "/", "//", "min") if "f" in dtype else ARITHMETIC + BITWISE
    return Binary(rng.choice(ops), part(dtype), part(dtype))


def test_nothing_is_folded_on_the_way_back():
    rng = random.Random(0)
    dtypes = ("bool", "int8", "uint32", "int32", "int64", "float16", "float32")
    variables = {dtype: Symbol("v", dtype, signed=True) for dtype in dtypes}
    body = [Evaluate(unfolded(rng, rng.choice(dtypes), variables, 3)) for _ in range(300)]
    assert_reads_back(ex.Module({"f": Kernel(tuple(variables.values()), tuple(body))}))


def test_a_lone_function_calls_itself_by_name():
    text = """
@R.function
def count(count_: R.Tensor((), "int32")) -> R.Tensor((), "int32"):
    return count(count_)
"""
    module = ex.parse(text)
    ex.assert_structural_equal(ex.parse(module["count"].script()), module)


@pytest.mark.parametrize(
    "lines",
    [
        ["n = T.int64()", "y = R.match_cast(x, R.Tensor((n,), 'float32'))"],
        ["n = R.prim_value(1)"],
        ["n = R.exp(x)"],
    ],
)
def test_a_size_of_one_function_does_not_clash_with_a_name_in_another(lines):
    body = "".join(f"\n        {line}" for line in lines)
    assert_agrees_with_tvm(f"""@I.ir_module
class Module:
    @T.prim_func(s_tir=True)
    def kernel(a: T.handle):
        n = T.int64()
        A = T.match_buffer(a, (n,))
        A[0] = 0
    @T.prim_func(s_tir=True)
    def locals(A: T.Buffer(4)):
        for n in range(4):
            A[n] = 0
        n = A[0]
        A[1] = n
    @R.function
    def sized(x: R.Tensor(("n",), "float32")):
        return x
    @R.function
    def main(x: R.Tensor(ndim=1, dtype="float32")):{body}
        return x
""")


def test_an_empty_module():
    assert_reads_back(ex.Module({}))
    assert tvm_ffi.structural_equal(tvm_parse(ex.Module({}).script()), tvm_parse(EMPTY))


EMPTY = "@I.ir_module\nclass M:\n    pass"


def test_the_deepest_program_that_parses_also_prints_and_compares():
    lines = [f"{' ' * level} for i in range(2):" for level in range(60)]
    lines.append(f"{' ' * 60} A[0] = {' + '.join(['A[i]'] * 120)}")
    assert_reads_back(ex.parse("@T.prim_func\ndef f(A: T.Buffer(2)):\n" + "\n".join(lines)))


def test_ten_thousand_bindings_of_one_name():
    variables = [Var("x", TensorType((2,), "float32")) for _ in range(10_001)]
    module = function(variables[:1], list(map(Binding, variables[1:], variables)), variables[-1])
    assert module.script().endswith("return x_10000\n")
