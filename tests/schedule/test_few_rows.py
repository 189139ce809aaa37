"""Products with few rows, and the other schedules that depend on a size, around their limits."""

import random
from itertools import pairwise

import numpy as np
import pytest

import explorer as ex
from explorer.passes import BindParams
from explorer.pipeline.build import build
from tests.schedule.test_products import lowered, whole_numbers
from tests.support.programs import constants_in
from tests.support.schedules import AVX2, AVX512, NEON, program
from tests.support.sweeps import seeds

TARGETS = [AVX2, AVX512, NEON]


def compiled(module, target):
    scheduled, outcomes = lowered(module, target)
    causes = {remark.cause for remark in outcomes["Tile"].remarks}
    return scheduled, causes, build(scheduled, passes=[], threads=2)["main"]


def test_streamed_rows_and_paired_steps_have_their_tails():
    rng = random.Random(0)
    _, causes, run = compiled(program("y = R.matmul(a, b)", a=("m", "k"), b=("k", "n")), AVX2)
    assert "streamed" in causes
    for m in (0, 1, 4, 5, 7):
        for k in (0, 1, 2, 3, 4, 5, 67):
            for n in (0, 1, 15, 16, 17, 31, 33, 1023, 1024, 1031):
                a, b = whole_numbers(rng, (m, k)), whole_numbers(rng, (k, n))
                np.testing.assert_array_equal(run(a, b), a @ b, f"{m} {k} {n}")


@pytest.mark.parametrize("seed", seeds(2, 12))
def test_bands_of_a_depth_that_is_not_known(seed):
    rng = random.Random(seed)
    rows, columns = [("m",), (1,), (), (2, 2)][seed % 4], ["n", 81, 96][seed % 3]
    shapes = {"a": (*rows, "k"), "b": ("k", columns), "c": (columns,)}
    module = program("y = R.nn.relu(R.matmul(a, b) + c)", **shapes)
    _, causes, run = compiled(module, TARGETS[seed % 3])
    assert {"bands", "shallow"} <= causes
    for k in (0, 511, 512, 513, 639, 640, 641, 643):
        sizes = {"k": k, "m": rng.choice([0, 1, 4, 5]), "n": rng.choice([1, 16, 47])}
        a, b, c = (whole_numbers(rng, [sizes.get(x, x) for x in s]) for s in shapes.values())
        np.testing.assert_array_equal(run(a, b, c), np.maximum(a @ b + c, 0), str(sizes))


@pytest.mark.parametrize("seed", seeds(3, 36))
def test_bands_of_the_depth(seed):
    rng = random.Random(seed)
    k, n = [256, 257, 272, 255][seed % 4], rng.choice([79, 80, 81, 331])
    rows, dtype = [(1,), (3,), (), ("m",), (2, 2)][seed % 5], ["float32", "int32"][seed % 7 == 6]
    module = program("y = R.nn.relu(R.matmul(a, b) + c)", dtype, a=(*rows, k), b=(k, n), c=(n,))
    _, causes, run = compiled(module, TARGETS[seed % 3])
    assert "streamed" in causes and ("bands" in causes) == (k % 16 == 0)
    for shape in [(0,), (1,), (4,), (5,)] if "m" in rows else [rows]:
        a, b, c = (whole_numbers(rng, x, dtype) for x in [(*shape, k), (k, n), (n,)])
        np.testing.assert_array_equal(run(a, b, c), np.maximum(a @ b + c, 0))


@pytest.mark.parametrize("seed", seeds(2, 24))
def test_one_row_shares_the_packed_weight_with_many(seed):
    rng = random.Random(seed)
    k, n = [(257, 97), (700, 300), (256, 128), (255, 81), (3, 5501)][seed % 5]
    rows = [("m",), ("p", "m")][seed % 4 == 1]
    w, c = whole_numbers(rng, (k, n)), whole_numbers(rng, (n,))
    module = program("y = R.nn.relu(R.matmul(a, w) + c)", a=(*rows, k), w=(k, n), c=(n,))
    scheduled, causes, run = compiled(BindParams("main", {"w": w})(module), TARGETS[seed % 3])
    assert "one row" in causes
    (packed,) = constants_in(scheduled)
    assert packed.array.shape[1:-1] == (k,)
    kernels = ex.Module(scheduled.kernels)
    ex.assert_structural_equal(ex.parse(kernels.script()), kernels)
    for m in (0, 1, 2, 5, 7):
        for batch in (0, 1, 2) if len(rows) == 2 else (1,):
            a = whole_numbers(rng, (batch, m, k)[-1 - len(rows) :])
            np.testing.assert_array_equal(run(a, c), np.maximum(a @ w + c, 0))


def test_cases_that_copy_a_weight_differently_keep_their_copies():
    def case(name, indices):
        return f"""
            {name} = T.alloc_buffer((2, 2), "float32")
            for i, j in T.grid(2, 2):
                with T.sblock("{name}"):
                    vi, vj = T.axis.remap("SS", [i, j])
                    {name}[vi, vj] = W[{indices}]
            for i in range(n):
                Y[i] = {name}[0, 1]"""

    for indices, is_packed, many in [("vi, vj", False, 1), ("vj, vi", True, 2)]:
        module = ex.parse(f"""
@I.ir_module
class Module:
    @T.prim_func(private=True)
    def pick(W: T.Buffer((2, 2), "float32"), y: T.handle):
        n = T.int64()
        Y = T.match_buffer(y, (n,), "float32")
        if n <= 1:{case("one", "vj, vi")}
        else:{case("many", indices)}

    @R.function
    def main(x: R.Tensor(("n",), "float32")):
        n = T.int64()
        w = R.const([[0, 1], [2, 3]], "float32")
        return R.call_tir(Module.pick, (w,), R.Tensor((n,), "float32"))
""")
        module = ex.passes.CanonicalizeBindings()(module)
        after = ex.passes.PackWeights()(module)
        assert (after is not module) == is_packed
        run = build(after, passes=[])["main"]
        assert [run(np.zeros(n, "float32")).tolist() for n in (1, 2)] == [[2], [many, many]]


@pytest.mark.parametrize("target", TARGETS, ids=lambda target: target.name)
def test_short_and_long_rows_each_have_a_case(target):
    module = program("y = R.nn.softmax(a)", a=("m", "n"))
    scheduled, causes, run = compiled(module, target)
    assert {"short rows", "no tails"} <= causes
    without_tails, with_tails, *_ = scheduled.script().split("else:")[0].split("elif")
    for sign in ("T.where", "storage_align"):
        assert sign in with_tails and sign not in without_tails
    numbers = np.random.default_rng(0)
    for m in (0, 1, 3, 4, 5):
        for n in (0, 1, 7, 9, 16, 31, 32, 33, 61, 64, 96, 192, 511, 512, 513, 541, 576):
            a = numbers.standard_normal((m, n), "float32")
            np.testing.assert_allclose(run(a), ex.interpret(module, a), rtol=1e-5)


def test_rows_of_two_axes_have_no_case_without_tails():
    row = ("p", "n")
    module = program("y = R.nn.layer_norm(a, g, b, axes=[1, 2])", a=("m", *row), g=row, b=row)
    causes = {remark.cause for remark in lowered(module, AVX512)[1]["Tile"].remarks}
    assert "short rows" in causes and "no tails" not in causes


@pytest.mark.full
def test_the_cases_leave_a_long_kernel_small_enough_to_vectorize():
    names = ["a", *(f"v{i}" for i in range(14)), "y"]
    lines = (f"{new} = R.nn.softmax({old})" for old, new in pairwise(names))
    scheduled, _ = lowered(program("; ".join(lines), a=("m", "n")), AVX512)
    assert "T.vectorized" in scheduled.script()
