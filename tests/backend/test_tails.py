"""Guarded splits and unrolled sums, which the code generator rearranges, and their look-alikes."""

import random
import re

import numpy as np
import pytest

from explorer.codegen.host import Machine
from tests.support.native import agree, kernel_text, library_of
from tests.support.sweeps import seeds

PARAMS = "X:float32[m,n] Y:float32[n]"
LENGTHS = (0, 1, 2, 3, 4, 5, 7, 8, 9, 15, 16, 17, 31, 32, 33, 67)


def calls(sizes):
    numbers = np.random.default_rng(0)
    return [
        [numbers.integers(-3, 4, shape).astype("float32") for shape in [(m, n), (n,)]]
        for m, n in sizes
    ]


def split(width, kind="vectorized", trips=None, inner=None, limit="n", start=0):
    return f"""
for i in range({start}, {trips or f"(n + {width - 1}) // {width}"}):
 for j in T.{kind}({inner or width}):
  with T.sblock("Y"):
   T.where(i * {width} + j < {limit})
   Y[i * {width} + j] = Y[i * {width} + j] + X[0, i * {width} + j]"""


@pytest.mark.parametrize("seed", seeds(6, 60))
def test_a_tail_runs_just_the_iterations_that_are_left(seed):
    rng = random.Random(seed)
    body = split(rng.choice([2, 3, 4, 8, 16, 24, 32]), rng.choice(["vectorized", "unroll"]))
    text, lengths = kernel_text(PARAMS, body, size_dtype=rng.choice(["int64", "int32"])), LENGTHS
    if seed % 2:
        lengths = [rng.choice(LENGTHS)]
        text = re.sub(r"\bn\b", str(lengths[0]), re.sub(r"    n = T.int..\(\)\n", "", text))
    assert agree(text, *calls((1, n) for n in lengths)) == len(lengths)


@pytest.mark.parametrize(
    "change",
    [
        {"trips": "n // 4"},
        {"trips": "n"},
        {"inner": 3},
        {"inner": 5},
        {"start": 1},
        {"limit": "n - i"},
        {"limit": "n - 6", "trips": "(n - 3) // 4"},
        {"limit": "n + 1", "trips": "(n + 4) // 4"},
    ],
    ids=str,
)
def test_a_loop_that_only_looks_like_a_split_runs_as_written(change):
    agree(kernel_text(PARAMS, split(4, **change)), *calls((1, n) for n in LENGTHS))


def test_a_fixed_tail_needs_no_mask():
    body = split(32, trips=11, limit=333)
    assert "masked" not in library_of("X:float32[1,333] Y:float32[333]", body).llvm


@pytest.mark.parametrize(
    ("stores", "overlaps"),
    [
        (["Y[p] = X[0, p] * 2.0"], True),
        (["Y[p] = X[0, n - 1 - p]", "X[1, 0] = X[1, 0]"], False),
        (["Y[p] = X[0, p]", "Y[p] = Y[p] + 1.0"], False),
        (["Y[p] = Y[p] + X[0, p]"], False),
        (["X[1, p] = X[1, p] + Y[p]"], False),
    ],
    ids=str,
)
@pytest.mark.parametrize("width", [32, 64])
def test_a_tail_steps_back_only_over_what_may_run_twice(width, stores, overlaps, monkeypatch):
    head = split(width, inner=f"T.int64({width})").rpartition("\n")[0]
    body = "\n   ".join([head, *(x.replace("p]", f"(i * {width} + j)]") for x in stores)])
    library, versions = library_of(PARAMS, body), set()
    for has_masks in (True, False):
        monkeypatch.setattr(Machine, "has_masks", has_masks)
        versions.add(library.llvm_of("f"))
    assert len(versions) == 1 + overlaps
    assert agree(kernel_text(PARAMS, body), *calls((2, n) for n in range(100))) == 100


def steps(store, where="True"):
    return f"""
for j in T.vectorized(n):
 for k in T.unroll(3):
  with T.sblock("Y"):
   T.where({where})
   {store}"""


@pytest.mark.parametrize(
    ("store", "where"),
    [
        ("Y[j] = Y[j] + X[k, j] * X[k, 0]", "j % 3 > 0"),
        ("Y[j] = Y[j] + X[k, j]", "k < m - 1"),
        ("Y[j] = Y[j] + X[k, j]", "Y[j] < 1.0"),
        ("Y[j] = Y[j] + X[k, j] * Y[j]", "True"),
        ("Y[j] = X[k, j] + Y[j]", "True"),
        ("X[k, j] = X[k, j] + Y[j]", "True"),
        ("Y[0] = Y[0] + X[k, j]", "True"),
    ],
)
def test_unrolled_steps_give_the_serial_sum(store, where):
    sizes = [(m, n) for m in (3, 4) for n in (0, 1, 7, 8, 9, 19)]
    assert agree(kernel_text(PARAMS, steps(store, where)), *calls(sizes)) == len(sizes)


def test_unrolled_steps_store_their_sum_once():
    body = steps("Y[j] = Y[j] + X[k, j]").replace("(n)", "(4)")
    llvm = library_of("X:float32[3,4] Y:float32[4]", body).llvm
    assert len(re.findall(r"store <4 x float> \S+, ptr %Y", llvm)) == 1
