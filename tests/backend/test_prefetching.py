"""Prefetches go where the schedule says, once each, and change no result."""

import re

import numpy as np
import pytest

import explorer as ex


def compiled(shape, formula):
    text = f'@R.function\ndef main(x: R.Tensor({shape}, "float32")):\n    return {formula}'
    return ex.compile(ex.parse(text))


def prefetches(llvm):
    """The addresses that are fetched for reading, and for writing."""
    return [re.findall(rf"call void @llvm.prefetch.p0\(ptr (\S+), i32 {x}", llvm) for x in "01"]


@pytest.mark.parametrize("shape", [("n",), ("n", "m"), (600, 500)])
def test_a_long_pass_through_exp_fetches_each_line_once(shape):
    run = compiled(shape, "R.exp(x) * x + x")
    reads, writes = prefetches(run.llvm)
    assert len(reads) == len(set(reads)) == len(writes) > 0
    sizes = [size if isinstance(size, int) else 67 for size in shape]
    x = np.random.default_rng(0).random(sizes, "float32")
    np.testing.assert_allclose(run(x), np.exp(x) * x + x, rtol=1e-6)


@pytest.mark.parametrize(("shape", "formula"), [((4096,), "R.exp(x)"), (("n",), "x * x")])
def test_short_or_light_passes_fetch_nothing(shape, formula):
    assert prefetches(compiled(shape, formula).llvm) == [[], []]


COPY = """
@T.prim_func
def main(A: T.Buffer((50, 100), "float32"), B: T.Buffer((50, 100), "float32")):
    for i in range(50):
        for j in T.vectorized(16):
            with T.sblock("B"):
                vi, vj = T.axis.remap("SS", [i, j])
                B[vi, vj] = A[vi, vj]
"""


@pytest.mark.parametrize(("unit", "elements"), [("row", 100), ("line", 16)])
def test_outputs_are_fetched_half_as_far_ahead(unit, elements):
    sch = ex.Schedule(ex.parse(COPY))
    sch.prefetch("B", 6, unit=unit)
    llvm = ex.compile(sch.mod, passes=[]).llvm
    for (pointer,), count in zip(prefetches(llvm), (6, 3), strict=True):
        assert re.search(
            rf"{re.escape(pointer)} = getelementptr .*, i64 {count * elements}\b", llvm
        )


def test_an_unknown_unit_is_refused():
    with pytest.raises(ex.ScheduleError, match='"row" or "line"'):
        ex.Schedule(ex.parse(COPY)).prefetch("B", 4, unit="page")
