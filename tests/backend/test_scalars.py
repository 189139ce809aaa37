"""Every operator, cast and intrinsic at its awkward values, as scalars and as vectors."""

import itertools
import math

import numpy as np
import pytest

import explorer as ex
from explorer.interpreter.kernels import run_kernel
from explorer.ir import dtypes, scalar
from explorer.ir.loops import For, Kernel, Store
from explorer.ir.scalar import Binary, Buffer, Cast, Intrinsic, Literal, Load
from explorer.runtime.library import KernelLibrary
from explorer.symbolic import Symbol
from tests.support.native import library_of, native

FLOATS = ("float16", "float32", "float64")
RUNNABLE = ("bool", *dtypes.SIGNED, *dtypes.UNSIGNED, *FLOATS)
KINDS = pytest.mark.parametrize("kind", ["serial", "vectorized"])


def awkward(dtype):
    if dtype in FLOATS:
        info = np.finfo(dtype)
        sizes = [0, 0.3, 0.5, 1, 1.5, 2.5, 7, 127.9, 256, 2.0**31, 2.0**63, 2.0**64, math.inf]
        sizes += [info.max, info.smallest_subnormal, 1 + 2.0**-11 + 2.0**-40]
        with np.errstate(over="ignore"):
            return np.array([math.nan, *sizes, *(-float(x) for x in sizes)]).astype(dtype)
    low, high = dtypes.integer_range(dtype)
    width = dtypes.bits(dtype)
    numbers = {low, low + 1, -7, -2, -1, 0, 1, 2, 3, width - 1, width, 2049, high - 1, high}
    return np.array(sorted(x for x in numbers if low <= x <= high), dtype)


def both(build, columns, kind):
    """For each expression that `build` makes of the columns: it, our values and the right ones."""
    n, i = Symbol("n"), Symbol("i", signed=True)
    inputs = [Buffer("x", (n,), column.dtype.name) for column in columns]
    exprs = build(*(Load(buffer, (i,)) for buffer in inputs))
    outputs = [Buffer("y", (n,), expr.dtype) for expr in exprs]
    stores = tuple(Store(y, (i,), expr) for y, expr in zip(outputs, exprs, strict=True))
    kernels = {"f": Kernel((*inputs, *outputs), (For(i, Literal(0, "int64"), n, stores, kind),))}
    ours, theirs = ([np.empty(len(columns[0]), y.dtype) for y in outputs] for _ in range(2))
    KernelLibrary(kernels)["f"](*columns, *ours)
    run_kernel(kernels, "f", [*columns, *theirs])
    return zip(exprs, ours, theirs, strict=True)


def assert_identical(results):
    for expr, got, wanted in results:
        assert list(map(str, got)) == list(map(str, wanted)), expr


def pairs(dtype):
    columns = zip(*itertools.product(awkward(dtype), repeat=2), strict=True)
    return [np.array(column, dtype) for column in columns]


@KINDS
@pytest.mark.parametrize("dtype", RUNNABLE)
def test_operators(dtype, kind):
    divisions = ("/", "//", "%", "truncmod")
    ops = scalar.ARITHMETIC + scalar.COMPARISONS + (() if dtype in FLOATS else scalar.BITWISE)
    ops += scalar.LOGICAL if dtype == "bool" else ()
    a, b = pairs(dtype)
    others = [op for op in ops if op not in divisions]
    assert_identical(both(lambda x, y: [Binary(op, x, y) for op in others], (a, b), kind))
    allowed = (b != 0) | (dtype in FLOATS)
    columns = a[allowed], b[allowed]
    assert_identical(both(lambda x, y: [Binary(op, x, y) for op in divisions], columns, kind))


@pytest.mark.parametrize("dtype", ["int8", "int64", "uint32"])
def test_constant_divisors_and_shifts(dtype):
    numbers = [Literal(int(number), dtype) for number in awkward(dtype) if number]
    ops = ("/", "//", "%", "truncmod", "<<", ">>", "min", "<")

    def build(x):
        return [Binary(op, x, number) for op in ops for number in numbers]

    assert_identical(both(build, [awkward(dtype)], "serial"))


@KINDS
@pytest.mark.parametrize("dtype", RUNNABLE)
def test_casts(dtype, kind):
    assert_identical(both(lambda x: [Cast(to, x) for to in RUNNABLE], [awkward(dtype)], kind))


@pytest.mark.parametrize("dtype", FLOATS)
def test_float_literals_keep_their_bits(dtype):
    literals = [Literal(float(x), dtype) for x in awkward("float64")]
    assert_identical(both(lambda _: literals, [awkward(dtype)], "vectorized"))


@pytest.mark.parametrize(
    ("dtype", "kind"), [("float16", "serial"), ("float32", "vectorized"), ("float64", "serial")]
)
def test_float_intrinsics(dtype, kind):
    def build(x, y):
        operands = (x, y, Literal(1.0, dtype))
        names = scalar.INTRINSIC_ARITY.keys() - scalar.INTEGER_FUNCTIONS - {"fma"}
        return [Intrinsic(name, operands[: scalar.INTRINSIC_ARITY[name]]) for name in sorted(names)]

    info = np.finfo(dtype)
    a, b = pairs(dtype)
    b[np.signbit(a) & (b == 0.5)] = 0.25  # NumPy takes this power as a square root, unlike C
    for expr, got, wanted in both(build, (a, b), kind):
        np.testing.assert_allclose(
            got, wanted, rtol=5 * info.eps, atol=info.smallest_subnormal, err_msg=expr.name
        )
        assert (np.signbit(got) == np.signbit(wanted))[wanted == 0].all(), expr.name


@KINDS
@pytest.mark.parametrize("dtype", ["int8", "uint16", "int32", "uint64"])
def test_integer_intrinsics(dtype, kind):
    def build(x):
        return [Intrinsic(name, (x,)) for name in scalar.INTEGER_FUNCTIONS]

    assert_identical(both(build, [awkward(dtype)], kind))


REFERENCES = {
    "exp": np.exp,
    "log": np.log,
    "tanh": np.tanh,
    "erf": np.vectorize(math.erf),
    "sigmoid": lambda x: 1 / (1 + np.exp(-x)),
}


@pytest.mark.parametrize("spacing", [20011, pytest.param(251, marks=pytest.mark.full)])
@pytest.mark.parametrize("name", REFERENCES)
def test_own_functions_are_within_five_ulp_and_alike_in_vectors(name, spacing):
    x = np.arange(0, 2**32, spacing, dtype="uint32").view("float32")
    results = [np.empty_like(x), np.empty_like(x)]
    for kind, y in zip(("serial", "vectorized"), results, strict=True):
        native("X:float32[n] Y:float32[n]", f"for i in T.{kind}(n): Y[i] = T.{name}(X[i])")(x, y)
    np.testing.assert_array_equal(*results)

    with np.errstate(all="ignore"):
        exact = REFERENCES[name](x.astype("float64"))
        rounded = exact.astype("float32")
        errors = abs(results[0] - exact) / np.spacing(abs(rounded))
    finite = np.isfinite(rounded)
    np.testing.assert_array_equal(results[0][~finite], rounded[~finite])
    assert errors[finite].max() < 5
    assert name in ("exp", "log") or np.nanmax(abs(results[0])) == 1


@pytest.mark.parametrize(
    ("header", "contracts"),
    [
        ("for i in range(8):", False),
        ("for i in T.vectorized(8):", True),
        ('for i in range(8):\n with T.sblock("b"):\n  T.sblock_attr({"contract": True})', True),
    ],
)
def test_a_multiply_add_rounds_once_only_where_asked(header, contracts):
    library = library_of("X:float32[8]", f"{header}\n  X[i] = X[i] * X[i] - X[i]")
    assert ("llvm.fmuladd" in library.llvm) == contracts
    library["f"](x := np.full(8, 3, "float32"))
    assert (x == 6).all()


def test_bfloat16_is_refused_by_name():
    with pytest.raises(ex.RunError, match="bfloat16"):
        native("X:bfloat16[4]", "X[0] = X[1]")
