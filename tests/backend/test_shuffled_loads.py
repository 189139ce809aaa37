"""Vector loads whose lanes repeat, swap or stop at the end of a row."""

import numpy as np
import pytest

from tests.support.native import agree, kernel_text, library_of

PARAMS = "X:float32[n] Y:float32[m]"
INDICES = ["j % 4", "j // 4", "j % 4 * 4 + j // 4", "j // 2 % 4", "T.min(i * 16 + j, n - 1)"]


def loop(value):
    return f"for i in range(m // 16):\n  for j in T.vectorized(16): Y[i * 16 + j] = {value}"


def calls(lengths):
    return [[np.arange(1, n + 1, dtype="float32"), np.zeros(32, "float32")] for n in lengths]


@pytest.mark.parametrize("index", INDICES)
def test_one_load_serves_all_lanes(index):
    body = loop(f"X[{index}]")
    assert agree(kernel_text(PARAMS, body), *calls([0, 1, 3, 4, 15, 16, 17, 31, 32])) >= 4
    llvm = library_of(PARAMS, body).llvm_of("f")
    assert "gather" not in llvm and llvm.count("load float") <= 2


@pytest.mark.parametrize("index", [*INDICES[:4], "j // 3", "j % 3 * 2", "3 - j % 4"])
def test_lanes_that_are_masked_off_read_nothing(index):
    body = loop(f"T.if_then_else(i * 4 + {index} < n, X[i * 4 + {index}], -1.0)")
    assert agree(kernel_text(PARAMS, body), *calls(range(22))) == 22
