"""Faults of a kernel that its results need not show."""

import pytest

import explorer as ex
from tests.verify.editing import editing

ROWS = """
@T.prim_func(s_tir=True)
def main(A: T.Buffer((SIZE, 4), "float32"), B: T.Buffer((SIZE,), "float32")):
    total = T.alloc_buffer((1,), "float32")
    for i in range(SIZE):
        total[0] = T.float32(0)
        for k in range(4):
            with T.sblock("sum"):
                vi, vk = T.axis.spatial(SIZE, i), T.axis.reduce(4, k)
                total[0] = total[0] + A[vi, vk]
        B[i] = total[0]
"""
FAULTS = {
    "race": (("in range(SIZE)", "in T.parallel(SIZE)"), "parallel loop `i` races", "i", 5),
    "unwritten": (
        ("total[0] = T.float32(0)", "B[i] = T.float32(0)"),
        "reads `total[0]` before",
        "total",
        10,
    ),
    "axis": (("T.axis.reduce", "T.axis.spatial"), "It is a reduction axis", "vk", 8),
}


@pytest.mark.parametrize(("fault", "size"), [*((fault, 3) for fault in FAULTS), ("race", 500)])
def test_in_the_source(fault, size):
    edit, words, subject, line = FAULTS[fault]
    trace = ex.explore(ROWS.replace(*edit).replace("SIZE", str(size)), [])
    report = trace.verify()
    assert not report.ok and report.first_wrong is trace.source and words in str(report)
    assert (report.finding.binding, report.finding.line) == (subject, line)


def test_a_pass_that_brings_in_a_race_is_blamed():
    trace = ex.explore(ROWS.replace("SIZE", "3"), [editing("in range(3)", "in T.parallel(3)")])
    report = trace.verify()
    assert report.source.ok and report.first_wrong is trace[0] and report.finding.kind == "hazard"


def test_scratch_of_each_iteration_is_no_race_and_unused_junk_is_no_fault():
    text = """
@T.prim_func(s_tir=True)
def main(A: T.Buffer((3,), "float32"), B: T.Buffer((3,), "float32")):
    for i in T.parallel(3):
        pair = T.alloc_buffer((2,), "float32")
        pair[0] = A[i]
        for j in range(2):
            pair[j] = pair[j] * T.float32(2)
        B[i] = pair[0]
"""
    assert ex.explore(text, []).verify().ok
    assert not ex.explore(text.replace("= pair[0]", "= pair[1]"), []).verify().ok
