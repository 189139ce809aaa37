"""Unwritten scratch that steers a kernel, and padding that does no harm."""

import textwrap

import numpy as np
import pytest

import explorer as ex

# The interpreter follows a short kernel, and a long one checks itself in native code.
SHORT_AND_LONG = pytest.mark.parametrize("size", [4, 1000])
FIRST_LINE = 5


def verified(body, size, passes=()):
    text = """
@T.prim_func(s_tir=True)
def main(A: T.Buffer((N,), "int32"), B: T.Buffer((N,), "int32")):
    P = T.alloc_buffer((N + 1,), "int32")
"""
    text += textwrap.indent(textwrap.dedent(body).strip(), "    ")
    trace = ex.explore(text.replace("N", str(size)), passes)
    return trace.verify(*np.ones((2, size), "int32"))


# Each reads `P` on its second line.
FAULTS = {
    "a condition": """
        for i in range(N):
            if A[i] > P[0]:
                P[0] = A[i]
                B[0] = i""",
    "the other side": """
        for i in range(N):
            if P[i] > 0:
                P[i] = 0
            else:
                B[i] = 1""",
    "a condition, by way of scratch": """
        for i in range(N):
            junk: T.let = P[N]
            P[i] = 0
            if junk < 0:
                P[i] = 1
            B[i] = P[i]""",
    "a guard": """
        for i in range(N):
            with T.sblock("B"):
                T.where(P[i] < 0)
                vi = T.axis.spatial(N, i)
                B[vi] = A[vi]""",
    "an extent": """
        for i in range(N):
            for j in range(P[i] % 3):
                B[i] = A[i]""",
    "an assertion": """
        for i in range(N):
            assert P[i] != 12345, "unlucky"
            B[i] = A[i]""",
    "whether to assert": """
        for i in range(N):
            if P[i] == 12345:
                assert A[i] < 0, "unlucky"
            B[i] = A[i]""",
    "the index of a load": """
        for i in range(N):
            B[i] = A[P[i]]""",
    "the index of a store": """
        for i in range(N):
            P[P[N] % 2] = A[i]
            B[i] = A[i]""",
}


@SHORT_AND_LONG
@pytest.mark.parametrize("fault", FAULTS)
def test_junk_that_steers_is_reported(fault, size):
    report = verified(FAULTS[fault], size)
    finding = report.source.finding
    assert (finding.kind, finding.binding, finding.line) == ("hazard", "P", FIRST_LINE + 1)
    assert "before anything is written" in finding.message


def test_no_pass_is_blamed_for_it():
    report = verified(FAULTS["a condition"], 4, passes=None)
    assert report.source.finding and {verdict.status for verdict in report} == {"still wrong"}


FILL = """
        for i in range(N):
            P[i] = A[i]"""
HARMLESS = {
    "a branch in the padding": """
        for i in range(N + 1):
            if P[i] < 0:
                P[i] = 0
        for i in range(N):
            B[i] = P[i]""",
    "an inner guard": """
        for i in range(N + 1):
            if P[i] > 0:
                if i < N:
                    B[i] = P[i]""",
    "a later guard": """
        for i in range(N + 1):
            if P[i] > 0 and i < N:
                B[i] = P[i]""",
    "a guarded look-up": """
        for i in range(N + 1):
            if P[i] >= 0 and P[i] < N:
                P[i] = A[P[i]]
        for i in range(N):
            B[i] = P[i]""",
    "a variable that is not chosen": """
        for i in range(N):
            after: T.let = P[i + 1]
            B[i] = T.if_then_else(i + 1 < N, after, 0)""",
}


@SHORT_AND_LONG
@pytest.mark.parametrize("kind", HARMLESS)
def test_junk_in_padding_is_no_fault(kind, size):
    assert verified(FILL + HARMLESS[kind], size).ok


CALLS = """
@I.ir_module
class Module:
    @T.prim_func(s_tir=True, private=True)
    def put(B: T.Buffer((1,), "int32"), value: T.int32):
        B[0] = value

    @T.prim_func(s_tir=True)
    def main(B: T.Buffer((1,), "int32")):
        P = T.alloc_buffer((2,), "int32")
        P[0] = 1
        Module.put(B, P[1])
"""


def test_junk_is_followed_into_another_kernel():
    assert ex.explore(CALLS, []).verify().finding.binding == "P"
    assert ex.explore(CALLS.replace("P[1])", "P[0])"), []).verify().ok
