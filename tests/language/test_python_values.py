"""Python code that meets the IR, and the slips that must not pass in silence."""

import numpy as np
import pytest

import explorer as ex
from explorer.script import relax as R
from explorer.script import tir as T
from explorer.script.ir_builder import IRBuilder
from explorer.script.ir_builder import ir as I
from explorer.script.ir_builder import tir as build
from tests.support.oracle import assert_same_as_tvm, tvm_parse
from tests.support.programs import graph, tensor

F = R.Tensor((4,), "float32")
X = f"x: {tensor(4)}"
x = np.array([1, -2, 3, 4], "float32")


def kernel(*lines):
    body = "".join(f"\n        {line}" for line in lines)
    return ex.parse(f"@T.prim_func\ndef main(A: T.Buffer((4,))):\n    for i in range(4):{body}")


def test_graph_values_take_pythons_operators():
    builder, t = ex.BlockBuilder(), ex.Var("t", R.Tuple(F, F))
    with builder.function("main", [t]):
        a = builder.emit(t[0] * t[1])
        builder.emit_func_output(R.const(1.0) - (-R.abs(a) + a) / t[0])
    expected = graph(
        f"t: R.Tuple({tensor(4)}, {tensor(4)})",
        "a = t[0] * t[1]",
        "return R.const(1.0) - (-R.abs(a) + a) / t[0]",
    )
    ex.assert_structural_equal(builder.get(), expected)


def test_a_scalar_variable_is_still_a_size():
    n = ex.Var("n", R.Prim("int64"))
    assert n + n == 2 * n


def test_the_variables_of_a_built_kernel_take_pythons_operators():
    with IRBuilder() as builder, build.prim_func():
        A = build.arg("A", build.Buffer((4,), "float32"))
        k = build.arg("k", build.int32)
        with build.serial(4) as i, build.If(i != 0), build.Then(), build.sblock("b"):
            v = build.axis.remap("S", [i])
            A[v] = build.if_then_else(v == 2, 10, build.if_then_else(k == 7, v + k, 0))
    ex.interpret(builder.get(), a := x.copy(), 7)
    assert a.tolist() == [1, 8, 10, 10]


def test_helpers_of_a_decorated_function_take_pythons_operators():
    def square_but_first(value, position):
        return T.if_then_else(position == 0, -value, value * value)

    @T.prim_func
    def loops(A: T.Buffer((4,))):
        for i in range(4):
            A[i] = square_but_first(A[i], position=i)

    def square(value):
        return value * value

    @R.function
    def main(x: F):
        return square(x)

    ex.interpret(loops, a := x.copy())
    assert a.tolist() == [-1, 4, 9, 16]
    assert ex.interpret(main, x).tolist() == [1, 4, 9, 16]


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        (["A[i] = T.max(A[i], 0, 1)"], "too many"),
        (["A[i] = T.if_then_else(i > 0, 1, 2, 3)"], "too many"),
        (["for j in T.serial(0, 4, 2):", "    A[j] = 0"], "step="),
        (["with T.sblock():", "    v = T.axis.spatial(0, 4, i)"], "as a pair"),
        (["with T.sblock():", "    v = T.axis.remap('S', i, i)"], "one list"),
        (["A[i] = max(A[i], 0)"], "T.max"),
        (["A[i] = float(i)"], "T.Cast"),
        (["A[i] = np.exp(A[i])"], "T.exp"),
    ],
)
def test_a_slip_in_a_kernel(lines, message):
    with pytest.raises(ex.ParseError, match=message):
        kernel(*lines)


@pytest.mark.parametrize(
    ("line", "hint"),
    [
        ("print(x)", "R.print"),
        ("y = x.reshape(2, 2)", "R.reshape"),
        ("y = x[0:2]", "R.strided_slice"),
        ("y = mainn(x)", "`main`"),
    ],
)
def test_a_slip_in_a_graph(line, hint):
    with pytest.raises(ex.ParseError) as caught:
        graph(X, line, "return x")
    assert hint in caught.value.hint


def test_no_far_fetched_name_is_offered():
    with pytest.raises(ex.ParseError, match="`y` is not defined") as caught:
        graph(X, "return y")
    assert caught.value.hint is None


def test_a_pasted_notebook_with_its_commands():
    text = """
!pip install something
%matplotlib inline
@tir.prim_func
def main(A: tir.Buffer[4, "float32"]):
    for i in tir.serial(4):
        A[i] = 1
%timeit main(a)
"""
    ex.assert_structural_equal(ex.parse(text), kernel("A[i] = 1"))


def test_a_starred_tuple_variable_stands_for_a_kernels_arguments():
    params = f"t: R.Tuple({tensor(4)}, {tensor(4)})"
    given, spelled = (
        graph(params, f"return R.call_dps_packed('f', {args}, {tensor(4)})")
        for args in ("(*t,)", "(t[0], t[1])")
    )
    ex.assert_structural_equal(given, spelled)


@pytest.mark.parametrize("result", ["R.Any()", "R.Tensor()", "R.Tuple()", "R.Callable()"])
def test_tvm_reads_the_bare_result_type_of_a_closure(result):
    text = f"""
@R.function
def main(f: R.Any):
    y = R.invoke_pure_closure(f, (), ty_args={result})
    return y
"""
    assert_same_as_tvm(ex.parse(text), tvm_parse(text))


def test_tvm_reads_a_remainder_of_floats_as_it_was_written():
    text = "@T.prim_func(s_tir=True)\ndef f(A: T.Buffer((2,))):\n    A[0] = T.truncmod(A[0], A[1])"
    assert_same_as_tvm(ex.parse(text), tvm_parse(text))


def test_python_numbers_are_arguments():
    builder = ex.BlockBuilder()
    pair = builder.add_func(graph("n: T.int64, v: T.float64", "return n, v")["main"], "pair")
    with builder.function("main", []):
        builder.emit_func_output(pair(3, 0.1))
    assert ex.interpret(builder.get()) == (3, 0.1)


def test_a_definition_must_fit_its_declaration():
    four, five = (graph(f"x: {tensor(size)}", "return x")["main"] for size in (4, 5))
    with pytest.raises(ex.ParseError, match="is declared as"), IRBuilder(), I.ir_module():
        I.decl_function("f", four)
        I.def_function("f", five)


@pytest.mark.parametrize("size", ["n", "n + 1", "n * 2", 1, 0])
@pytest.mark.parametrize("tensors", ["x", "x, x", "x, x, x"])
def test_equal_sizes_are_joined_as_tvm_spells_it(size, tensors):
    params = f"s: R.Shape(['n']), x: {tensor(size)}"
    text = f"@R.function\ndef main({params}):\n    return R.concat([{tensors}])"
    assert_same_as_tvm(ex.parse(text), tvm_parse(text))
