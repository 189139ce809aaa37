"""`split_off`, and the rules for narrow products and for a product's last columns."""

import pickle
import random

import numpy as np
import pytest

import explorer as ex
from explorer.ir.loop_walk import all_statements
from explorer.pipeline.build import build
from explorer.schedule.rules import last_columns
from tests.schedule.test_primitives import FIXED, extents, scheduled
from tests.schedule.test_products import check, lowered
from tests.support.schedules import (
    AVX2,
    AVX512,
    NEON,
    assert_same_results,
    awkward,
    blur,
    kernel,
    matmul_relu,
    program,
    rows,
    stage,
)
from tests.support.sweeps import seeds

COLUMNS = [{"m": 3, "n": n, "p": 2} for n in range(14)]
SPLIT = "last = sch.split_off(L(Y)[1], multiple_of=4, at_most=2)\n"


def uses_its_column(**options):
    """The column is a value, and an index counted from the end, and `n` is a value too."""
    value = 'A[vi, vj] * T.Cast("float32", vj + n) + B[n - 1 - vj] + B[vj] + D[vj]'
    return kernel(
        {"A": "(m, n)", "B": "(n,)", "D": "(n,)", "C": "(m, n)"},
        {"Y": "(m, n)"},
        stage("Y", "i:m j:n", f"Y[vi, vj] = {value}"),
        stage("C", "i:m j:n", "C[vi, vj] = Y[m - 1 - vi, vj] - A[vi, vj]"),
        **options,
    )


@pytest.mark.parametrize("make", [matmul_relu, uses_its_column])
def test_the_two_parts_do_each_column_once(make):
    code = SPLIT + "sch.split(L(Y)[1], [None, 4], tail='pad'); sch.work_on(last)\n"
    sch, _ = scheduled(make(), code + "sch.vectorize(L('C_last')[1])")
    assert "whole: T.let[T.int64] = T.min(n, (n + 1) // 4 * 4)" in sch.mod.script()
    assert_same_results(make(), sch.mod, COLUMNS)
    ex.assert_structural_equal(ex.parse(sch.mod.script()), sch.mod)
    ex.assert_structural_equal(pickle.loads(pickle.dumps(sch)).mod, sch.mod)
    old = {s.id for s in all_statements(sch.initial["main"].body)}
    assert all(s.id in old or s.id in sch.origins for s in all_statements(sch.mod["main"].body))


def test_fixed_sizes_give_plain_loops():
    module = uses_its_column(sizes=FIXED | {"n": 14})
    sch, names = scheduled(module, SPLIT)
    assert extents(sch, "Y") == [8, 12]
    sch.work_on(names["last"])
    assert extents(sch, "Y_last") == [8, 2] and "if " not in sch.mod.script()
    assert_same_results(module, sch.mod, [{}])


@pytest.mark.parametrize(
    "then",
    [
        "sch.split_off(L(Y)[1], multiple_of=3, at_most=1)",
        "sch.specialize(L(Y)[1], at_most=4)",
        "sch.work_on(last); sch.split_off(L('Y_last')[1], multiple_of=2, at_most=1)",
    ],
)
def test_a_part_can_be_divided_again(then):
    sch, _ = scheduled(uses_its_column(), SPLIT + then)
    assert_same_results(uses_its_column(), sch.mod, COLUMNS)
    ex.assert_structural_equal(ex.parse(sch.mod.script()), sch.mod)


@pytest.mark.parametrize(
    ("module", "code", "words"),
    [
        (matmul_relu(), "L(Y)[1], multiple_of=4, at_most=4", "cannot leave"),
        (matmul_relu(), "L(Y)[1], multiple_of=4.0, at_most=1", "cannot leave"),
        (matmul_relu(), "L(Y)[2], multiple_of=4, at_most=1", "not a whole spatial axis"),
        (matmul_relu(sizes=FIXED), "L(Y)[1], multiple_of=4, at_most=1", "would be empty"),
        (rows(), "L(E)[1], multiple_of=4, at_most=1", "no plain loop of n"),
        (blur(), "L(Y)[0], multiple_of=4, at_most=1", "no plain loop of m"),
        (uses_its_column(), "L(Y)[0], multiple_of=4, at_most=1", "its own column of `Y`"),
        (awkward(), "L(X)[1], multiple_of=4, at_most=1", "not a plain definition"),
    ],
)
def test_refusals(module, code, words):
    with pytest.raises(ex.ScheduleError, match=words):
        scheduled(module, f"sch.split_off({code})")


def test_a_block_that_has_been_moved_is_refused():
    with pytest.raises(ex.ScheduleError, match="loops of their own"):
        scheduled(matmul_relu(), "sch.compute_at(Y, L(C)[0])\n" + SPLIT)


@pytest.mark.parametrize("sizes", [None, FIXED | {"n": 14}])
def test_a_check_that_reads_a_window_is_made_once_on_the_whole(sizes):
    module = kernel(
        {"A": "(m, n)", "C": "(m, n)"},
        {},
        'assert A[0, n - 1] < 9, "too large"',
        stage("Y", "i:m j:n", "C[vi, vj] = A[vi, vj] + 1"),
        sizes=sizes,
    )
    sch, _ = scheduled(module, SPLIT)
    assert ex.analysis.well_formed(sch.mod) and sch.mod.script().count("too large") == 1
    assert_same_results(module, sch.mod, COLUMNS[1:])


def causes(columns, target, rows=400):
    module = program("y = R.matmul(a, b)", a=(rows, 70), b=(70, columns))
    return {remark.cause for remark in lowered(module, target)[1]["Tile"].remarks}


def test_only_a_few_odd_columns_are_split_off():
    assert causes(67, AVX512) >= {"last columns", "folded", "register tile"}
    assert causes("n", AVX2) >= {"last columns", "folded", "register tile"}
    assert causes(3, AVX512) & {"last columns", "folded", "register tile"} == {"folded"}
    assert not (causes(64, AVX512) | causes(69, AVX512)) & {"last columns", "folded"}


def test_a_small_product_gets_no_second_tile():
    assert "last columns" not in causes(67, AVX512, rows=40)


@pytest.mark.parametrize("seed", seeds(6, 120))
def test_random_narrow_products(seed, monkeypatch):
    monkeypatch.setattr(last_columns, "LEAST_WORK", 0)  # so that quick sizes are split too
    rng = random.Random(seed)
    batch, is_transposed = rng.choice([(), ("p",)]), rng.random() < 0.3
    shapes = {"a": (*batch, "m", "k"), "b": ("n", "k") if is_transposed else ("k", "n")}
    body = f"y = R.matmul(a, {'R.permute_dims(b)' if is_transposed else 'b'})"
    if rng.random() < 0.6:
        shapes |= {"c": ("n",), "d": ("m", 1)}
        body = f"y = R.nn.relu({body[4:]} + c) + d"

    def draw():
        sizes = {"p": rng.randint(1, 3), "m": rng.choice([2, 7, 16, 17, 33])}
        columns = rng.choice([0, 16, 32, 48, 96]) + rng.choice([0, 1, 2, 3, 4, 5, 8])
        return sizes | {"k": rng.choice([0, 1, 32, 33, 34, 35, 67]), "n": columns}

    dtype = rng.choice(["float32"] * 3 + ["float64", "int32"])
    check(rng, body, shapes, draw, rng.choice(["", "", "", "b"]), dtype)


@pytest.mark.parametrize("target", [AVX2, AVX512, NEON], ids=lambda target: target.name)
def test_the_last_step_of_a_folded_tile_adds_nothing_from_past_the_end(target):
    module = program("y = R.matmul(a, b)", a=("m", "k"), b=("k", 2))
    run = build(lowered(module, target)[0], passes=[])["main"]
    for depth in range(1, 10):
        a, b = np.ones((9, depth), "float32"), np.ones((depth, 2), "float32")
        a[3, -1], a[6, 0] = np.inf, np.nan  # the row before each must not see it
        np.testing.assert_array_equal(run(a, b), ex.interpret(module, a, b))
