"""Results that are easy to get wrong, stated outright, in the interpreter and in compiled code."""

import itertools
import random

import numpy as np
import pytest
from numpy import float16 as f16
from numpy import float32 as f32
from numpy import inf, int8, int32, int64, nan

import explorer as ex
from explorer.ops.values import Shape
from explorer.symbolic import evaluate, symbols_in
from tests.support.programs import graph, tensor


def runners(call, *args, symbolic=False):
    """Two ways to run `R.<call>`, on parameters named x, y, z and w."""
    params = []
    for name, x in zip("xyzw", args, strict=False):
        shape = tuple(f"{name}{d}" for d in range(x.ndim)) if symbolic else x.shape
        params.append(f"{name}: R.Tensor({shape!r}, {x.dtype.name!r})")
    module = ex.parse(f"@R.function\ndef main({', '.join(params)}):\n    return R.{call}\n")
    return [lambda: ex.interpret(module, *args), lambda: ex.compile(module)["main"](*args)]


RESULTS = [
    ("sum(x)", [np.ones(4096, f16)], f16(4096)),
    ("mean(x)", [np.full(8, 60000, f16)], f16(60000)),
    ("mean(x)", [int8([100, 100, 101])], int8(100)),
    ("matmul(x, x)", [np.ones(4096, f16)], f16(4096)),
    ("variance(x)", [f32([1e6, 1e6 + 2])], f32(1)),
    ("max(x)", [f32([])], f32(-inf)),
    ("max(x)", [f32([1, nan, 2])], f32(nan)),
    ("argmax(x)", [f32([-inf, -inf])], int64(0)),
    ("argmin(x)", [f32([1, nan, 0, nan])], int64(1)),
    ("median(x)", [f32([4, 1, 3, 2])], f32(2)),
    ("median(x)", [f32([4, nan, 3])], f32(nan)),
    ("nn.softmax(x)", [f32([1e30, 1e30, -inf])], f32([0.5, 0.5, 0])),
    ("nn.log_softmax(x)", [f32([0, -1000])], f32([0, -1000])),
    ("nn.gelu(x)", [f32([-inf, inf, 3e38, nan])], f32([-0.0, inf, 3e38, nan])),
    ("nn.gelu_tanh(x)", [f16([-inf, 60000, -60000])], f16([-0.0, 60000, -0.0])),
    ("nn.silu(x)", [f32([-inf, inf])], f32([-0.0, inf])),
    ("nn.softplus(x, threshold=1000.0)", [f32([500, -inf])], f32([500, 0])),
    ("log_add_exp(x, x)", [f32([1e30, -inf, inf])], f32([1e30, -inf, inf])),
    ("nn.relu(x)", [f32([nan, -0.0])], f32([nan, 0])),
    ("negative(x)", [f32([0, -0.0])], f32([-0.0, 0])),
    ("round(x)", [f32([0.5, 1.5, -0.5, 2.5])], f32([0, 2, -0.0, 2])),
    ("divide(x, y)", [int8([-7, -128]), int8([2, -1])], int8([-3, -128])),
    ("floor_divide(x, y)", [int8([-7, -128]), int8([2, -1])], int8([-4, -128])),
    ("floor_mod(x, y)", [f32([-7, 2**40, 5]), f32([2, 3, inf])], f32([1, 1, 5])),
    ("left_shift(x, y)", [int32([1, 1, 1]), int32([31, 32, -1])], int32([-(2**31), 0, 0])),
    ("right_shift(x, y)", [int32([-8, -8, 8]), int32([1, 99, 99])], int32([-4, -1, 0])),
    ("power(x, y)", [int32([3, -1, 2, 0]), int32([4, -3, -1, 0])], int32([81, -1, 0, 1])),
    ("power(x, 0.5)", [f32([-inf, -0.0, 4])], f32([inf, 0, 2])),
    ('astype(x, "int8")', [f32([nan, 1e9, -inf, -2.9])], int8([0, 127, -128, -2])),
    ("clip(x, -1000, 1000)", [int8([-128, 127])], int8([-128, 127])),
    ("arange(6, -2, -2)", [], int64([6, 4, 2, 0])),
    ("arange(5, 1)", [], int64([])),
    ("strided_slice(x, [0], [3], [1])", [f32([1, 2, 3, 4])], f32([])),
    ("sort(x)", [f32([nan, 1, -inf, 0])], f32([-inf, 0, 1, nan])),
    ("argsort(x, descending=True)", [int32([1, 2, 1, 2])], int32([1, 3, 0, 2])),
    ("unique(x)", [f32([nan, 2, nan, -1, 2])], f32([-1, 2, nan])),
    ("nonzero(x)", [f32([[0, nan], [-0.0, 3]])], int64([[0, 1], [1, 1]])),
    ("nn.max_pool1d(x, 2, padding=1)", [f32([[[-inf]]])], f32([[[-inf, -inf]]])),
    (
        "nn.conv1d_transpose(x, y, strides=2)",
        [f32([[[1, 2]]]), f32([[[inf]]])],
        f32([[[inf, 0, inf]]]),
    ),
    ("nn.layer_norm(x, y, y, 0, 0.0, False, False)", [f32([0, 2]), f32([5, 5])], f32([-1, 1])),
    (
        'nn.attention(x, y, z, causal_mask="TopLeft")',
        [
            np.ones((1, 2, 1, 1), f32),
            f32([-500, -500]).reshape(1, 2, 1, 1),
            f32([2, 4]).reshape(1, 2, 1, 1),
        ],
        f32([2, 3]).reshape(1, 2, 1, 1),
    ),
]


@pytest.mark.parametrize(("call", "args", "expected"), RESULTS, ids=[row[0] for row in RESULTS])
def test_result(call, args, expected):
    expected = np.asarray(expected)
    for run in runners(call, *args):
        np.testing.assert_array_equal(actual := run(), expected, strict=True)
        assert (np.signbit(actual) == np.signbit(expected))[expected == 0].all()


FAILURES = [
    ("take(x, y)", [f32([1, 2]), int64([2])]),
    ("take(x, y)", [f32([1, 2]), int64([-1])]),
    ("take(x, y, axis=1)", [np.ones((3, 2), f32), int64([2])]),
    ('take(x, y, mode="wrap")', [f32([]), int64([0])]),
    ("scatter_elements(x, y, z)", [f32([1, 2]), int64([-3]), f32([0])]),
    ("nn.nll_loss(x, y)", [np.ones((2, 2), f32), int64([2, 0])]),
    ("mod(x, y)", [int32([1]), int32([0])]),
    ("argmax(x)", [f32([])]),
    ("squeeze(x, 0)", [np.ones((2, 2), f32)]),
    ("reshape(x, (2, -1))", [f32([1, 2, 3])]),
    ("broadcast_to(x, (3,))", [f32([1, 2])]),
    ("concat([x, y])", [np.ones((1, 2), f32), np.ones((1, 3), f32)]),
    ("nn.conv1d(x, y)", [np.ones((1, 1, 2), f32), np.ones((1, 1, 3), f32)]),
    ("nn.conv1d(x, y)", [np.ones((1, 1, 3), f32), np.ones((1, 2, 3), f32)]),
    ("nn.layer_norm(x, y, y, 0)", [f32([1, 2]), f32([1, 2, 3])]),
    ("strided_slice(x, [0], [0], [3], assume_inbound=True)", [f32([1, 2])]),
]


@pytest.mark.parametrize(("call", "args"), FAILURES, ids=[row[0] for row in FAILURES])
def test_failure_at_run_time(call, args):
    for run in runners(call, *args, symbolic=True):
        with pytest.raises(ex.RunError):
            run()


@pytest.mark.parametrize("stride", [1, 2, -1, -3])
@pytest.mark.parametrize("count", [8, pytest.param(81, marks=pytest.mark.full)])
def test_slices_of_a_symbolic_size_are_pythons(stride, count):
    positions = [-(2**63), -3, -1, 0, 2, "n", "k", "k - 3", 2**63 - 1]
    spans = random.Random(stride).sample(list(itertools.product(positions, repeat=2)), count)
    slices = ", ".join(f"R.strided_slice(x, [0], [{a}], [{b}], [{stride}])" for a, b in spans)
    module = ex.parse(f"""
@R.function
def main(x: R.Tensor(("n",), "int64"), shape: R.Shape(["k"])):
    n, k = T.int64(), T.int64()
    return ({slices})
""")
    compiled = ex.compile(module)["main"]
    for n, k in itertools.product(range(6), repeat=2):
        named, x = {"n": n, "k": k, "k - 3": k - 3}, np.arange(n)
        expected = [x[named.get(a, a) : named.get(b, b) : stride].tolist() for a, b in spans]
        assert [piece.tolist() for piece in compiled(x, Shape([k]))] == expected


def test_long_sorts_and_wide_concats():
    x = np.random.default_rng(0).integers(0, 5000, 100_003)
    np.testing.assert_array_equal(runners("unique(x)", x)[1](), np.unique(x))
    joined = runners(f"concat([{'x, ' * 33}])", x[:2])[1]()
    np.testing.assert_array_equal(joined, np.tile(x[:2], 33))


@pytest.mark.parametrize("seed", range(30))
def test_symbolic_sizes_through_a_stack_of_windows_are_the_concrete_ones(seed):
    rng, sizes = random.Random(seed), {"n": 200 + seed, "k": 3}
    lines = []
    for _ in range(3):
        padding = [rng.randrange(2), rng.randrange(2)]
        window = f"strides={rng.randint(1, 3)}, padding={padding}, dilation={rng.randint(1, 2)}"
        pool = f"R.nn.max_pool1d(x, pool_size=2, ceil_mode={rng.random() < 0.5}, {window})"
        lines.append(f"x = {rng.choice([pool, f'R.nn.conv1d(x, w, {window})'])}")

    def length(n, k):
        module = graph(f"x: {tensor(1, 1, n)}, w: {tensor(1, 1, k)}", *lines, "return x")
        return module["main"].body.result.type.shape[-1]

    symbolic = length("n", "k")
    assert evaluate(symbolic, {x: sizes[x.name] for x in symbols_in(symbolic)}) == length(**sizes)
