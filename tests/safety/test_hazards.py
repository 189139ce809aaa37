"""Faults of a kernel that its results need not show."""

from unittest.mock import patch

import numpy as np
import pytest

import explorer as ex
from explorer.interpreter.fuel import TooCostlyError
from explorer.pipeline.verify.observe import Observer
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
        "before anything is written",
        "total",
        10,
    ),
    "axis": (("T.axis.reduce", "T.axis.spatial"), "It is a reduction axis", "vk", 8),
}


@pytest.mark.parametrize(("fault", "size"), [(fault, n) for fault in FAULTS for n in (3, 500)])
def test_in_the_source(fault, size):
    edit, words, subject, line = FAULTS[fault]
    trace = ex.explore(ROWS.replace(*edit).replace("SIZE", str(size)), [])
    given = [np.ones((size, 4), "float32"), np.ones(size, "float32")] if size > 3 else []
    report = trace.verify(*given)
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


SQUARES = np.ones((2, 128, 128), "int32")
PADDED = """
@T.prim_func(s_tir=True)
def main(A: T.Buffer((128, 128), "int32"), B: T.Buffer((128, 128), "int32")):
    P = T.alloc_buffer((128, 129), "int32")
    for i in T.parallel(128):
        for j in range(129):
            P[i, j] = T.if_then_else(j < 128, A[i, j], 0)
    for i in T.parallel(128):
        for j in range(128):
            both: T.let = P[i, j] + P[i, j + 1]
            B[i, j] = both
"""


@pytest.mark.parametrize(
    ("edit", "subject", "line"),
    [
        (("range(129)", "range(128)"), "P", 10),
        (("B[i, j] =", "B[i % 100, j] ="), "i", 8),
        (("= both", "= both + T.if_then_else(i == 90, B[i + 9, j], 0)"), "i", 8),
    ],
)
def test_far_into_a_large_kernel(edit, subject, line):
    finding = ex.explore(PADDED.replace(*edit), []).verify(*SQUARES).finding
    assert (finding.kind, finding.binding, finding.line) == ("hazard", subject, line)


def test_a_large_kernel_is_blamed_on_the_pass_that_broke_it():
    trace = ex.explore(PADDED, [editing("B[i, j] =", "B[i % 100, j] =")])
    report = trace.verify(*SQUARES)
    assert report.source.ok and report.first_wrong is trace[0] and report.finding.kind == "hazard"


def test_junk_that_a_large_kernel_does_not_choose_is_no_fault():
    text = PADDED.replace("range(129)", "range(128)")
    text = text.replace("P[i, j + 1]", "T.Select(j < 127, P[i, j + 1], 0)")
    assert ex.explore(text, []).verify(*SQUARES).ok


def test_the_interpreter_gives_up_only_once_on_inputs_of_one_shape():
    given_up, observe = [], Observer.observe

    def noting(self, case):
        try:
            return observe(self, case)
        except TooCostlyError:
            given_up.append(self.fuel.used)
            raise

    with patch.object(Observer, "observe", noting):
        assert ex.explore(ROWS.replace("SIZE", "4096"), passes=[]).verify().ok
    assert len(given_up) > 2 and sum(used > 1000 for used in given_up) == 1
