"""The graph language, interpreted and compiled."""

import concurrent.futures

import numpy as np
import pytest

import explorer as ex
from tests.support.compare import assert_close
from tests.support.oracle import tvm_parse
from tests.support.programs import RUNNERS, apply, floats, graph, tensor

pytestmark = pytest.mark.parametrize("run", RUNNERS)

X = f"x: {tensor('n')}"
x = np.array([1, 2, 3], "float32")

COUNT_DOWN = """
@I.ir_module
class Module:
    @R.function
    def main(i: R.Tensor((), "int32"), total: R.Tensor((), "int32")) -> R.Tensor((), "int32"):
        done = R.equal(i, R.const(0))
        if done:
            out = total
        else:
            out = Module.main(i - R.const(1), total + i)
        return out
"""


def test_recursion_goes_deeper_than_pythons(run):
    assert run(ex.parse(COUNT_DOWN), 1500, 0) == 1500 * 1501 // 2


@pytest.mark.parametrize("condition", ['R.Prim("bool")', tensor(dtype="bool")])
def test_branches(run, condition):
    module = graph(
        f"c: {condition}, {X}", "if c:", "    y = x + x", "else:", "    y = x * x", "return y"
    )
    assert run(module, True, x).tolist() == [2, 4, 6]
    assert run(module, False, x).tolist() == [1, 4, 9]


def test_a_size_defined_in_a_branch_ends_with_it(run):
    module = graph(
        f'c: R.Prim("bool"), {X}, z: {tensor("m")}',
        "k = T.int64()",
        "if c:",
        "    y = R.match_cast(x, R.Tensor((k,), 'float32'))",
        "else:",
        "    y = x",
        "u = R.match_cast(z, R.Tensor((k,), 'float32'))",
        "return (y, R.shape([k]))",
    )
    assert run(module, True, x, floats(5))[1] == (5,)


@pytest.mark.parametrize("passes", [(), (ex.passes.LambdaLift(),)])
def test_closures_outlive_the_function_that_made_them(run, passes):
    vector = tensor(3)
    module = graph(
        f"x: {vector}",
        "@R.function",
        f"def adder(a: {vector}) -> R.Callable(({vector},), {vector}):",
        "    @R.function",
        f"    def add(b: {vector}) -> {vector}:",
        "        return a + b + x",
        "    return add",
        "f = adder(x)",
        "g = adder(x * x)",
        "return (f(x), g(x))",
    )
    first, second = run(apply(module, *passes), x)
    assert (first.tolist(), second.tolist()) == ([3, 6, 9], [3, 8, 15])


def test_python_can_call_a_returned_closure(run):
    module = graph(
        X,
        "n = T.int64()",
        "@R.function",
        "def f(y: R.Tensor((n,), 'float32')):",
        "    return x - y",
        "return f",
    )
    closure = run(module, x)
    assert closure(x * 2).tolist() == [-1, -2, -3]
    with pytest.raises(ex.RunError, match="n = 3"):
        closure(floats(4))


def test_tuples_shapes_scalars_and_strings_are_values(run):
    module = graph(
        f't: R.Tuple({tensor("n")}, R.Shape(["m", 2])), p: R.Prim("int64"), f: R.Prim("float32")',
        "n, m = T.int64(), T.int64()",
        'o = R.ones(t[1], "int8")',
        'return (R.shape([n * m]), p + n, f, R.str("a"), (o, ()), R.shape_of(t[0]))',
    )
    shape, scalar, real, text, (ones, empty), of = run(module, (x, (4, 2)), -10, 0.5)
    assert (shape, scalar, real, text, empty, of) == ((12,), -7, 0.5, "a", (), (3,))
    assert_close(ones, np.ones((4, 2), "int8"))


@pytest.mark.parametrize(
    "dtype", ["int8", "uint8", "int32", "int64", "float16", "float32", "float64"]
)
def test_dtypes_with_empty_and_rank_0_tensors(run, dtype):
    module = graph(
        f"a: {tensor('n', 2, dtype=dtype)}, s: {tensor(dtype=dtype)}",
        "return (a * s, R.sum(a), s + s)",
    )
    s = np.array(100, dtype)
    for a in (np.empty((0, 2), dtype), np.array([[1, 2], [3, 4]], dtype)):
        with np.errstate(over="ignore"):
            expected = (a * s, np.asarray(a.sum(dtype=dtype)), np.asarray(s + s))
        assert_close(run(module, a, s), expected)


def test_operators_on_tensors_of_unknown_rank_and_dtype(run):
    module = graph("a: R.Tensor, b: R.Tensor", "return R.add(a, b)")
    assert run(module, x, x[:, None]).tolist() == (x + x[:, None]).tolist()
    with pytest.raises(ex.RunError, match="float32 and int32"):
        run(module, x, x.astype("int32"))


def test_print_and_assert_run_in_order(run, capsys):
    module = graph(
        f"ok: {tensor(dtype='bool')}, {X}",
        'R.print(x, (x,), format="first {} {}")',
        'R.assert_op(ok, [x], format="not {}")',
        'R.print(R.str("second"), R.const(2))',
        "return x",
        pure=False,
    )
    run(module, True, x)
    assert capsys.readouterr().out == "first [1. 2. 3.] ([1. 2. 3.],)\nsecond 2\n"
    with pytest.raises(ex.RunError, match=r"not \[1. 2. 3.\]"):
        run(module, False, x)
    assert "second" not in capsys.readouterr().out


def test_registered_functions(run):
    calls = []
    ex.register_func("test.double", lambda a, k: calls.append(k) or a * 2)
    ex.register_func("test.negate", lambda a, out: np.negative(a, out=out))
    module = graph(
        X,
        "n = T.int64()",
        "a = R.call_packed('test.double', x, n, ty_args=R.Tensor((n,), 'float32'))",
        "b = R.call_pure_packed('test.double', a, 'word', ty_args=R.Tensor((n,), 'float32'))",
        "return R.call_dps_packed('test.negate', (b,), R.Tensor((n,), 'float32'))",
        pure=False,
    )
    assert run(module, x).tolist() == [-4, -8, -12]
    assert calls == [3, "word"]


def test_a_registered_function_may_write_to_an_input(run):
    ex.register_func("test.clear", lambda a: a.fill(0))
    module = graph(
        X,
        "a = x + x",
        "R.call_packed('test.clear', x, ty_args=R.Tuple())",
        "b = x + x",
        "return (a, b)",
        pure=False,
    )
    before, after = run(module, x.copy())
    assert (before.tolist(), after.tolist()) == ([2, 4, 6], [0, 0, 0])


def test_an_unregistered_name_says_how_to_register_it(run):
    with pytest.raises(ex.RunError, match="register_func"):
        run(graph(X, "return R.call_packed('test.absent', x)", pure=False), x)


BUMP = """
    @T.prim_func(private=True)
    def bump(a: T.Buffer((3,), "float32")):
        for i in range(3):
            a[i] = a[i] + T.float32(100)
"""


def test_in_place_calls_reach_strided_arguments(run):
    module = graph(
        f"x: {tensor(3)}",
        f"return R.call_tir_inplace(cls.bump, (x,), [0], {tensor(3)})",
        kernels=BUMP,
    )
    whole = np.zeros(6, "float32")
    assert run(module, whole[::2]).tolist() == [100] * 3
    assert whole.tolist() == [100, 0] * 3
    whole.flags.writeable = False
    with pytest.raises(ex.RunError, match="read-only"):
        run(module, whole[:3])


def test_explicit_storage(run):
    module = graph(
        "",
        "s = R.memory.alloc_storage(R.shape([24]), 0, 'global', 'float32')",
        "t = R.memory.alloc_tensor(s, 16, R.shape([3]), 'float32')",
        "return t",
        pure=False,
    )
    with pytest.raises(ex.RunError, match="does not fit in a storage of 24 bytes"):
        run(module)


@pytest.mark.parametrize(
    ("args", "message"),
    [
        ((x,), r"takes 2 arguments \(a, b\), but got 1"),
        ((x.astype("float64"), x), r"`a` of `main` must be float32\(n,\), but is float64\(3,\)"),
        ((x[None], x), r"but is float32\(1, 3\)"),
        ((x, floats(5)), r"Axis 0 of `b` of `main` has size 5, but must be n \* 2, and n = 3"),
        (("text", x), "a Python str|String"),
        (([1, "a"], x), "cannot be used"),
        ((x.astype("complex64"), x), "complex64"),
    ],
)
def test_arguments_are_checked(run, args, message):
    module = graph(f"a: {tensor('n')}, b: {tensor('n * 2')}", "return (R.exp(a), b)")
    with pytest.raises(ex.RunError, match=message):
        run(module, *args)


def test_any_layout_of_an_array_will_do(run):
    class OnlyDLPack:
        def __init__(self, array):
            self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__

    module = graph(f"a: {tensor('n', 'm')}", "return R.sum(a, axis=1)")
    a = floats(4, 6)
    for view in (a.T, a[::-1, ::2], np.broadcast_to(a[0], (5, 6)), a.astype(">f4")):
        assert_close(run(module, view), np.asarray(view.sum(1), "float32"))
    assert_close(run(module, OnlyDLPack(a)), a.sum(1))


def test_results_are_writable_and_distinct(run):
    module = graph(X, "a = x + x", "b = x + x", "return (a, b, R.const([1.0, 2.0]))")
    a, b, constant = run(module, x)
    a[:] = constant[:] = 0
    assert b.tolist() == [2, 4, 6]


def test_threads_may_run_one_module_at_once(run):
    module = graph(f"a: {tensor('n', 8)}", "return R.matmul(R.permute_dims(a), a)")
    arrays = [floats(n, 8) for n in (1, 50, 50, 300)]
    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        for a, result in zip(arrays, pool.map(lambda a: run(module, a), arrays), strict=True):
            assert_close(result, a.T @ a)


def test_an_annotation_that_claims_too_much_fails_at_its_own_line(run):
    lines = "n = T.int64()", "y: R.Tensor((n,), 'float32') = R.add(x, z)", "return R.sum(y)"
    with pytest.raises(ex.RunError) as caught:
        run(graph(f"{X}, z: {tensor('m')}", *lines), floats(1), floats(0))
    assert caught.value.line == 8


def test_bfloat16_constants_are_read_and_printed_but_not_run(run):
    module = graph("", "return R.astype(R.const([1.1, -0.0], 'bfloat16'), 'float32')")
    assert 'R.const([1.1015625, -0.0], "bfloat16")' in module.script()
    ex.assert_structural_equal(ex.parse(module.script()), module)
    with pytest.raises(ex.RunError, match="bfloat16"):
        run(module)


def test_a_literal_scalar_argument_prints_so_that_tvm_reads_it(run):
    callee = "    @R.function\n    def f(k: R.Prim('int64')):\n        return k"
    module = graph("", "return cls.f(R.prim_value(2))", kernels=callee)
    assert run(ex.parse(tvm_parse(module.script()).script())) == 2
