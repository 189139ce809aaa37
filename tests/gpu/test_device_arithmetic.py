"""Every operation on every dtype, as scalars and under a vector's mask, against the interpreter."""

import math

import numpy as np
import pytest

import explorer as ex
from explorer.codegen.cuda import maths
from tests.support.cuda.assembler import assemble
from tests.support.cuda.programs import BLOCKS, THREADS, compiled, kernel
from tests.support.operator_cases import extreme

pytestmark = pytest.mark.usefixtures("gpu")
FLOATS = ["float16", "float32", "float64"]
INTEGERS = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
DTYPES = ["bool", *INTEGERS, *FLOATS]
TWO_OPERANDS = ("pow", "atan2", "fmod")
FUNCTIONS = [function.__name__ for function in maths._FUNCTIONS]


def table(dtype, formulas, lanes, result=None):
    """A row of C for each formula of `a` and `b`."""
    inputs = ", ".join(f'{name}: T.Buffer(("n",), "{dtype}")' for name in "AB")
    output = f'C: T.Buffer(({len(formulas)}, "n"), "{result or dtype}")'
    lines = [
        f"for block in {BLOCKS(f'(n + {32 * lanes - 1}) // {32 * lanes}')}:",
        f"  for t in {THREADS(32)}:",
        f"    for v in T.vectorized({lanes}):",
        f"      i = (block * 32 + t) * {lanes} + v",
        "      if i < n:",
        "        a = A[i]",
        "        b = B[i]",
        *(f'        C[{n}, i] = T.Cast("{result or dtype}", {x})' for n, x in enumerate(formulas)),
    ]
    return kernel(f"{inputs}, {output}", "\n".join(lines))


def formulas_for(dtype):
    common = ["T.min(a, b)", "T.max(a, b)", "a < b", "a != b", "T.if_then_else(a > b, a, B[0])"]
    common += ["A[T.Cast('int64', a < b)]", "A[n - 1 - i]", "A[i // 2]"]
    common += [f'T.Cast("{other}", a)' for other in DTYPES if other != dtype]
    if dtype == "bool":
        return [*common, "a and b", "not a"]
    common += ["a + b", "a - b", "a * b", "T.abs(a)"]
    if dtype in FLOATS:
        own = "sqrt rsqrt floor ceil trunc round exp log tanh erf sigmoid isnan isinf isfinite"
        return [*common, "a / b", "T.copysign(a, b)", *(f"T.{name}(a)" for name in own.split())]
    bits = ["a & b", "a | b", "a ^ b", "~a", "a << b", "a >> b", "T.popcount(a)", "T.clz(a)"]
    return [*common, *bits, "a // b", "a % b", "T.truncmod(a, b)", "a // 3", "a % 7"]


def sample(cases, chosen):
    return [pytest.param(*x, marks=() if x in chosen else pytest.mark.full) for x in cases]


@pytest.mark.parametrize(
    ("dtype", "lanes"),
    sample(
        [(dtype, lanes) for dtype in DTYPES for lanes in (1, 4)],
        [("float16", 4), ("int8", 1), ("float32", 1)],
    ),
)
def test_operations(dtype, lanes):
    formulas, draw = formulas_for(dtype), extreme(0)
    text, a, b = table(dtype, formulas, lanes), draw((62,), dtype), draw((62,), dtype)
    run = compiled(text)
    assemble(run.assembly)
    ours, theirs = np.zeros((2, len(formulas), 62), dtype)
    run(a, b, ours)
    ex.interpret(ex.parse(text), a, b, theirs)
    for formula, actual, expected in zip(formulas, ours, theirs, strict=True):
        tolerance = 4 * np.finfo(dtype).eps if dtype in FLOATS else 0
        if not np.array_equal(actual, expected):
            assert tolerance, formula
            np.testing.assert_allclose(actual, expected, tolerance, err_msg=formula)


def arguments_for(dtype, count):
    """Special values in all pairs, then numbers of every magnitude."""
    rng, limits = np.random.default_rng(0), np.finfo(dtype)
    special = [0, 0.5, 1, 2, 3, limits.smallest_subnormal, limits.max, np.inf, np.nan]
    special = np.array([*special, *np.negative(special)], dtype)
    spans = (0.01, 1, 3, 10, limits.maxexp - 1)
    return [
        np.concatenate([edge.ravel(), sizes * rng.choice([1, 1, -1], sizes.size)]).astype(dtype)
        for edge in np.meshgrid(special, special)
        for sizes in [np.concatenate([2 ** rng.uniform(-x, x, count) for x in spans])]
    ]


def reference(name, *operands):
    if name == "erf":
        return np.array([*map(math.erf, operands[0].tolist())])
    return getattr(np, name)(*(x.astype("longdouble") for x in operands))


@pytest.mark.parametrize(
    ("name", "dtype"),
    sample(
        [(name, dtype) for name in FUNCTIONS for dtype in FLOATS],
        [(name, "float64") for name in FUNCTIONS if name != "fmod"] + [("fmod", "float16")],
    ),
)
def test_maths_is_within_a_few_units_in_the_last_place(name, dtype, request):
    a, b = arguments_for(dtype, 2000 if request.config.getoption("--full") else 100)
    operands = [a, b] if name in TWO_OPERANDS else [a]
    run = compiled(table(dtype, [f"T.{name}({', '.join('ab'[: len(operands)])})"], 1))
    assemble(run.assembly)
    run(a, b, result := np.zeros((1, len(a)), dtype))
    with np.errstate(all="ignore"):
        exact = reference(name, *operands)
        actual, expected = result[0], exact.astype(dtype)
        errors = np.abs(actual - exact) / np.spacing(np.abs(expected))
    is_special = ~np.isfinite(expected) | (exact == 0)
    np.testing.assert_array_equal(actual[is_special], expected[is_special])
    assert (np.signbit(actual) == np.signbit(expected))[~np.isnan(expected)].all()
    errors[is_special] = 0
    worst = errors.argmax()
    assert errors[worst] <= (0 if name == "fmod" else 5), (a[worst], b[worst])
