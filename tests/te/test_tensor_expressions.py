"""`ex.te`: every kernel is printed and read back, interpreted and compiled."""

import numpy as np
import pytest

import explorer as ex
from explorer import te
from explorer.script import relax as R
from explorer.script.ir_builder import IRBuilder
from explorer.script.ir_builder import ir as I
from tests.support.compare import assert_close
from tests.support.oracle import tvm_parse

n = te.var("n")
A = te.placeholder((n, 3), "float32", name="A")
a = np.array([[1, 2, 3]], "float32")


def run(inputs, outputs, *arrays, others=None):
    """The outputs' values when n is 1."""
    module = ex.Module({"main": te.create_prim_func([*inputs, *outputs]), **(others or {})})
    ex.assert_structural_equal(ex.parse(module.script()), module)
    if "T.cbrt" not in module.script():  # which TVM lacks
        tvm_parse(module.script())
    results = []
    for call in (lambda *args: ex.interpret(module, *args), ex.compile(module)["main"]):
        stored = [x for x in outputs if x.buffer]
        fresh = [np.full([1 if d is n else d for d in x.shape], 9).astype(x.dtype) for x in stored]
        call(*arrays, *fresh)
        results.append(fresh)
    assert_close(*results)
    return [result.tolist() for result in results[0]]


def test_a_matrix_product():
    B = te.placeholder((3, 2), "float32", name="B")
    k = te.reduce_axis((0, 3), name="k")
    C = te.compute((n, 2), lambda i, j: te.sum(A[i, k] * B[k, j], axis=k), name="C")
    assert (C.name, C.dtype, C.shape, C.domain) == ("C", "float32", (n, 2), (n, 2))
    assert [i.name for i in C.axis] == ["i", "j"] and C.reduce_axis[0] is k is C.op.reduce_axis[0]
    assert run([A, B], [C], a, np.ones((3, 2), "float32")) == [[[6, 6]]]


def test_arity():
    assert run([], [te.compute((2, 3), lambda: 1.0)]) == [[[1] * 3] * 2]
    assert run([A], [te.compute(A.shape, lambda *i: te.max(A(*i), 2))], a) == [[[2, 2, 3]]]
    assert run([], [te.compute((), lambda: 4)]) == [4]
    with pytest.raises(ex.ShapeError, match="has 1 index for 2 dimensions"):
        te.compute((2, 3), lambda i: 1.0)


def test_the_dtype_is_the_bodys_and_extents_are_simplified():
    positive = te.compute((n + 0, 2 * 3 - 3), lambda i, j: A[i, j] > 1)
    assert (positive.dtype, positive.shape) == ("bool", (n, 3))
    assert run([A], [positive], a) == [[[False, True, True]]]


def test_storage_may_be_larger_than_the_domain():
    padded = te.compute((3,), lambda i: i + 1, buffer_shape=(2 * 2,))
    assert (padded.shape, padded.domain) == ((4,), (3,))
    assert run([], [padded]) == [[1, 2, 3, 0]]
    for storage, message in [((2,), "does not cover"), ((3, 1), "another rank")]:
        with pytest.raises(ex.ShapeError, match=message):
            te.compute((3,), lambda i: i, buffer_shape=storage)


def test_names():
    first, second = (te.compute((1,) * 24, lambda *i: 0) for _ in range(2))
    assert first.name.startswith("tensor") and first.name != second.name
    assert [i.name for i in first.axis] == [*"ijkabcdefghlmnopqrstuv", "ii", "jj"]
    assert [i.name for i in te.compute((1, 1), lambda row, col: 0).axis] == ["row", "col"]


@pytest.mark.parametrize(
    ("name", "reserved"), [("k", 1), ("kk", 1), ("k0", 0), ("rk", 0), ("w", 0)]
)
def test_reserved_names(name, reserved):
    r = te.reduce_axis((0, 3), name)

    def total(**options):
        return te.compute((n, 1, 1), lambda *i: te.sum(A[i[0], r], r), **options)

    assert run([A], [total()], a) == [[[[6]]]]
    if reserved:
        with pytest.raises(ex.ExplorerError, match="reserved name"):
            total(strict_names=True)
    else:
        assert total(strict_names=True).reduce_axis[0] is r


def test_a_tensor_body_is_that_tensor():
    assert te.compute((1,), lambda i: A) is A


def test_kept_dimensions():
    k = te.reduce_axis((0, 3), "k")

    def row_sum(i, j):
        j.keepdim = True
        return te.sum(A[i, k], k)

    sums = te.compute((n, 1), row_sum)
    assert [axis.keepdim for axis in sums.axis] == [False, True]
    assert run([A], [sums], a) == [[[6]]]


@pytest.mark.parametrize(
    ("reducer", "dtype", "whole", "empty"),
    [
        (te.sum, "float32", 6, 0),
        (te.prod, "int32", 6, 1),
        (te.max, "float32", 3, -np.inf),
        (te.min, "float32", 1, np.inf),
        (te.max, "int8", 3, -128),
        (te.min, "uint8", 1, 255),
        (te.all, "bool", True, True),
        (te.any, "bool", True, False),
    ],
)
def test_reductions_and_their_starting_values(reducer, dtype, whole, empty):
    def reduced(end):
        r, k = te.reduce_axis((0, n), "r"), te.reduce_axis((0, end), "k")
        result = te.compute((), lambda: reducer(A[r, k].astype(dtype), axis=[r, k]))
        assert [axis.name for axis in result.reduce_axis] == ["r", "k"] and result.shape == ()
        return result

    assert run([A], [reduced(3), reduced(0)], a) == [whole, empty]


def test_init_replaces_the_starting_value():
    k = te.reduce_axis((0, 3), "k")
    assert run([A], [te.compute((n,), lambda i: te.sum(A[i, k], k, init=10))], a) == [[16]]


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (lambda i, k: te.sum(A[i, k], k) + 1, "two stages"),
        (lambda i, k: A[i, 0] * te.sum(A[i, k], k), "two stages"),
        (lambda i, k: te.exp(te.sum(A[i, k], k)), "two stages"),
        (lambda i, k: A[i, k], "`k` outside its reduction"),
        (lambda i, k: te.sum(A[i, 0], i), "te.reduce_axis"),
        (lambda i, k: A[i], "2 dimensions, but is given 1"),
        (lambda i, k: A[i, 0.5], "not an integer"),
        (lambda i, k: te.exp(A), "Index a tensor"),
        (lambda i, k: 1 if A[i, 0] > 0 else 0, "te.if_then_else"),
        (lambda i, k: None, "Expected an element"),
    ],
)
def test_mistakes_in_a_body(body, message):
    with pytest.raises(ex.ExplorerError, match=message):
        te.compute((n,), lambda i: body(i, te.reduce_axis((0, 3), "k")))


def minmax():
    k = te.reduce_axis((0, 3), "k")
    ends = [te.compute((n,), lambda i, f=f: f(A[i, k], k)) for f in (te.min, te.max)]
    return te.create_prim_func([A, *ends])


def lowered(dtype="float32"):
    returns = [te.ReturnType(dtype, (n,), "lo"), te.ReturnType(dtype, (n,), "hi")]
    return te.call_lowered("minmax", [A], returns)


def test_call_lowered_makes_one_call_for_all_outputs():
    lo, hi = lowered()
    spread = te.compute((n,), lambda i: hi[i] - lo[i])
    assert te.create_prim_func([A, spread]).script().count("minmax(A, lo, hi)") == 1
    callee = ex.parse(minmax().script().replace("def main", "def minmax"))["minmax"]
    assert run([A], [spread, hi], a, others={"minmax": callee}) == [[2], [3]]


@pytest.mark.parametrize(("dtype", "name"), [("float32", "other"), ("int32", "minmax")])
def test_a_missing_or_mismatched_callee_is_found_when_the_module_is_built(dtype, name):
    functions = {"main": te.create_prim_func([A, *lowered(dtype)]), name: minmax()}
    builder = ex.BlockBuilder()
    for key, function in functions.items():
        builder.add_func(function, key)
    with pytest.raises(ex.ExplorerError, match="minmax"):
        builder.get()
    with pytest.raises(ex.ExplorerError, match="minmax"), IRBuilder(), I.ir_module():
        for key, function in functions.items():
            I.decl_function(key, function)
            I.def_function(key, function)
    with pytest.raises(ex.ExplorerError, match="minmax"):
        ex.compile(ex.Module(functions))


def test_an_extern_that_returns_an_element():
    call = te.call_extern("tanh", A[0, 0], mode="exact")
    assert (call.dtype, call.attrs) == ("float32", {"mode": "exact"})
    (result,) = run([A], [te.compute((n, 3), lambda i, j: te.call_extern("tanh", A[i, j]))], a)
    np.testing.assert_allclose(result, np.tanh(a), rtol=1e-6)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_the_float_externs(dtype):
    X = te.placeholder((3,), dtype, "X")
    x = np.array([0.3, 0.5, 1.7], dtype)
    meanings = {
        name: getattr(np, name, None)
        for name, p in te.externs().items()
        if p.args == ("float32",) and p.has_wide_overload
    }
    meanings |= {
        "erf": lambda x: np.array([0.3286267595, 0.5204998778, 0.9837904586]),
        "sigmoid": lambda x: 1 / (1 + np.exp(-x)),
        "rsqrt": lambda x: x**-0.5,
    }
    outputs = [te.compute((3,), lambda i, f=f: te.call_extern(f, X[i]), f) for f in meanings]
    assert len(meanings) >= 28
    with np.errstate(invalid="ignore"):
        for result, meaning in zip(run([X], outputs, x), meanings.values(), strict=True):
            np.testing.assert_allclose(result, meaning(x), rtol=1e-5)


@pytest.mark.parametrize(("dtype", "bits"), [("int32", 32), ("int64", 64)])
def test_the_integer_externs(dtype, bits):
    X = te.placeholder((1,), dtype, "X")
    expected = {
        ("left_shift", 2): -48,
        ("right_shift", 2): -3,
        ("logical_right_shift", 2): 2 ** (bits - 2) - 3,
        ("bitwise_and", 6): 4,
        ("bitwise_or", 6): -10,
        ("bitwise_xor", 6): -14,
        ("bitwise_not",): 11,
        ("clz",): 0,
        ("popc",): bits - 3,
    }
    outputs = [te.compute((), lambda c=c: te.call_extern(c[0], X[0], *c[1:])) for c in expected]
    assert run([X], outputs, np.array([-12], dtype)) == list(expected.values())


def test_externs_that_write_outputs():
    direct = te.call_extern("tanh_v", A)[0]
    call = te.compute((1,), lambda: te.call_extern("tanh_v", A))
    assert (call.shape, call.buffer, direct.shape) == ((), None, (n, 3))
    assert direct.name.startswith("tuple_tanh_v_out0_") and direct.name != call.tuple_get(0).name
    first, second = run([A], [direct, call.tuple_get(0)], a)
    assert first == second and np.allclose(first, np.tanh(a))

    X = te.placeholder((1,), name="X")
    assert run([X], [*te.call_extern("sincos_v", X)], np.zeros(1, "float32")) == [[0], [1]]
    assert run([A], [te.call_extern("gemm", A, A, tb=True, alpha=0.5)[0]], a) == [[[7]]]


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (("tanhh", 1.0), r"No extern is called `tanhh`(.|\n)*tanh_v\(float32\[\]\)"),
        (("tanh",), "takes 1 arguments, but got 0"),
        (("tanh", A), r"cannot be called with \(float32\[\]\)"),
        (("left_shift", A[0, 0], 1), "cannot be called with"),
        (("gemm", A, A), "inner dimensions"),
    ],
)
def test_a_call_is_checked_at_once(args, message):
    with pytest.raises(ex.ExplorerError, match=message):
        te.call_extern(*args)


def test_a_kernel_as_the_implementation_runs_once_even_if_nothing_is_read():
    kernel = ex.parse("""
@T.prim_func
def both(x: T.handle, s: T.handle, c: T.handle):
    m = T.int64()
    X, S, C = T.match_buffer(x, (m,)), T.match_buffer(s, (m,)), T.match_buffer(c, (m,))
    for i in range(m):
        assert X[i] >= 0, "negative"
        S[i] = T.sin(X[i])
        C[i] = T.cos(X[i])
""")["both"]
    prototype = {
        "args": ["float32[]"],
        "outputs": ["float32[]"] * 2,
        "returns": None,
        "impl": kernel,
    }
    te.register_extern("my_sincos", infer_shape=te.same_shape_as(0), replace=True, **prototype)
    X = te.placeholder((n,), name="X")
    outputs = list(te.call_extern("my_sincos", X))
    assert te.create_prim_func([X, *outputs]).script().count("T.sin(") == 1
    assert run([X], outputs, np.zeros(1, "float32")) == [[0], [1]]
    with pytest.raises(ex.RunError, match="negative"):
        run([X], [te.compute((1,), lambda: te.call_extern("my_sincos", X))], -np.ones(1, "float32"))

    with pytest.raises(ex.ExplorerError, match="replace=True"):
        te.register_extern("my_sincos", infer_shape=te.same_shape_as(0), **prototype)
    with pytest.raises(ex.ExplorerError, match="needs a shape function"):
        te.register_extern("shapeless", **prototype)


def test_scalar_implementations():
    twice = "@T.prim_func\ndef f(x: T.float32) -> T.float32:\n    y = x + x\n    return y"
    for impl, expected in [(ex.parse(twice)["f"], 6), ("sqrtf", 3**0.5), (lambda x: x * x, 9)]:
        te.register_extern("mine", ["float32"], returns="float32", impl=impl, replace=True)
        result = te.compute((), lambda: te.call_extern("mine", A[0, 2]))
        assert run([A], [result], a) == [pytest.approx(expected)]
    with pytest.raises(ex.ExplorerError, match="cannot be called safely"):
        te.register_extern("danger", ["int32"], returns="int32", impl="abort")


def test_create_prim_func():
    doubled = te.compute(A.shape, lambda i, j: A[i, j] * 2, "doubled")
    result = te.compute(A.shape, lambda i, j: doubled[i, j] + doubled[i, 0], "result")
    kernel = te.create_prim_func([result, A])
    assert [param.name for param in kernel.params] == ["result", "A"]
    assert kernel.script().count('T.sblock("doubled")') == 1
    with pytest.raises(ex.ExplorerError, match="placeholder `A`"):
        te.create_prim_func([result])
    with pytest.raises(ex.ExplorerError, match="`n` is used"):
        te.create_prim_func([te.compute((n + 1,), lambda i: i)])


def test_emit_te():
    builder, x = ex.BlockBuilder(), ex.Var("x", R.Tensor(("n", 3), "float32"))
    with builder.function("main", [x]):
        y = builder.emit_te(lambda t: te.compute(t.shape, lambda *i: te.sqrt(t(*i))), x)
        builder.emit_func_output(y)
    assert_close(ex.compile(builder.get())(a), np.sqrt(a))


def test_elements_have_all_of_pythons_operators():
    V = te.placeholder((2,), "int32", name="V")
    formulas = [
        (lambda i: A[0, i] ** 2, [1, 4]),
        (lambda i: 3 ** A[0, i], [3, 9]),
        (lambda i: abs(1.5 - A[0, i]) + abs(-V[i]), [1.5, 2.5]),
        (lambda i: (1 << V[i]) + (8 >> V[i]), [6, 6]),
        (lambda i: (1 & V[i]) + (4 | V[i]) + (3 ^ V[i]), [8, 7]),
        (lambda i: te.all(i >= 0, i < 2, i != 5, i != 1), [True, False]),
    ]
    outputs = [te.compute((2,), formula) for formula, _ in formulas]
    results = run([A, V], outputs, a, np.array([1, 2], "int32"))
    assert results == [pytest.approx(expected) for _, expected in formulas]


def test_a_size_is_compared_as_an_element():
    first = te.compute((n,), lambda i: te.if_then_else(te.const(n) == 1, A[i, 2], 0))
    assert run([A], [first], a) == [[3]]


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        (lambda i, k: te.if_then_else(n == 1, A[i, 0], 0), "Python's False"),
        (lambda i, k: te.all(i > 0, n != 1), "Python's True"),
        (lambda i, k: te.sum(A[i, k] > 0, k), "got booleans"),
        (lambda i, k: te.sum(k, k, init=0.5), "`init` is a float"),
        (lambda i, k: te.reduce_axis((0, i + 1), "r"), "depends on the axis `i`"),
    ],
)
def test_what_would_silently_mean_something_else_is_refused(formula, message):
    with pytest.raises(ex.ExplorerError, match=message):
        te.compute((n,), lambda i: formula(i, te.reduce_axis((0, 3))))


def test_the_starting_value_may_be_beyond_int64():
    k = te.reduce_axis((0, 0), "k")
    lowest = te.compute((), lambda: te.min(te.const(1, "uint64"), k))
    ex.compile(te.create_prim_func([lowest]))(result := np.zeros((), "uint64"))
    assert result == 2**64 - 1
