"""ONNX's own node tests, compiled."""

import random

import pytest

import explorer as ex
from tests.support import onnx_cases

# The generators of ONNX's cases are grouped by operator. These few are quick to run.
FAMILIES = [
    *("cumsum", "expand", "gathernd", "gemm", "logsoftmax", "pad", "pow", "rangeop"),
    *("reshape", "slice", "split", "trilu"),
]


def refused(cases):
    """The names of those that are refused. Any that gives a wrong result fails the test."""
    names = []
    for case in cases:
        try:
            onnx_cases.check(case)
        except ex.ParseError:
            names.append(case.name)
        except Exception as error:
            error.add_note(f"in {case.name}")
            raise
    return names


def test_a_sample():
    cases = sorted(onnx_cases.generated(FAMILIES), key=lambda case: case.name)
    assert refused(random.Random(0).sample(cases, 50)) == []


def test_only_axes_have_to_be_fixed():
    cases = {case.name: case for case in onnx_cases.generated(FAMILIES)}
    assert onnx_cases.check(cases["test_reshape_zero_and_negative_dim"]) == []
    assert onnx_cases.check(cases["test_slice_neg_steps"]) == ["axes"]
    assert onnx_cases.check(cases["test_logsoftmax_small_log_probability_float32_axis_1"]) == []


@pytest.mark.full
def test_all():
    cases = onnx_cases.generated()
    assert sum(map(onnx_cases.is_direct, cases)) >= 566 and len(cases) >= 823
    assert refused(cases) == [
        "test_averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True"
    ]
