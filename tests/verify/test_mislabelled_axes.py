"""A reduction axis that is marked spatial, however the update is spelled."""

import textwrap
from unittest.mock import patch

import pytest

import explorer as ex
from explorer.pipeline.verify.engines import Compiler


def kernel(body, kinds="SS"):
    head = f"""
@T.prim_func(s_tir=True)
def main(A: T.Buffer((4, 8), "int32"), C: T.Buffer((8,), "int32"), S: T.Buffer((2,), "int32")):
    for i, k in T.grid(4, 8):
        with T.sblock("C"):
            vi, vk = T.axis.remap("{kinds}", [i, k])
"""
    return head + textwrap.indent(body, " " * 12)


@pytest.mark.parametrize(
    "body",
    [
        "old = C[vi]\nC[vi] = old + A[vi, vk]",
        "total = C[vi]\ntotal = total + A[vi, vk]\nC[vi] = total",
        "row: T.let = vi + 1\nC[row] = C[vi + 1] + A[vi, vk]",
        "if A[vi, vk] > C[vi]:\n    C[vi] = A[vi, vk]",
        "if A[vi, vk] == 1:\n    C[vi] += 1",
        "if vk <= vi:\n    C[vi] += A[vi, vk]",
        "if vk == 0:\n    C[vi] = A[vi, vk]\nelse:\n    C[vi] += A[vi, vk]",
        "for j in range(2):\n    C[vi * 2 + j] += A[vi, vk]",
    ],
)
def test_it_is_reported_until_it_is_relabelled(body):
    finding = ex.explore(kernel(body), []).verify().finding
    assert (finding.binding, finding.line) == ("vk", 5) and "reduction axis" in finding.message
    assert ex.explore(kernel(body, "SR"), []).verify().ok


@pytest.mark.parametrize(
    "body",
    [
        "if vk == 7:\n    C[vi] += A[vi, vk]",
        "if vk < 1:\n    C[vi] += A[vi, vk]",
        "if vi == vk:\n    C[vi] += A[vi, vk]",
        "if A[vi, 0] == vk:\n    C[vi] += 1",
        "x = A[vi, vk]\nx = x * x\nA[vi, vk] = x",
        "S[0] = A[vi, vk]\nS[0] = S[0] * 2\nA[vi, vk] = S[0]",
        "for j in range(2):\n    S[j] = j\nS[0] += A[vi, vk]\nA[vi, vk] = S[0]",
        "at = vi\nat = at * 1\nto = vk\nto = to * 1\nA[at, to] += 1",
    ],
)
def test_a_single_update_or_one_of_scratch_is_no_reduction(body):
    assert ex.explore(kernel(body), []).verify().ok


def test_a_large_kernel_is_reported_without_being_run():
    text = kernel("C[vi] += A[vi, vk]").replace("T.grid(4, 8)", "T.grid(4, 1 << 30)")

    def refuse(name):
        raise AssertionError(f"`{name}` was compiled")

    with patch.object(Compiler, "kernels_of", return_value=refuse):
        assert ex.explore(text.replace("vi, vk]", "vi, vk % 8]")).verify().finding.binding == "vk"
