"""The loop interpreter runs independent iterations together, which must never show."""

import random

import numpy as np
import pytest

import explorer as ex


def kernel(*lines):
    body = "".join(f"\n    {line}" for line in lines)
    params = 'A: T.Buffer((6, 6), "int32"), B: T.Buffer((6, 6), "int32")'
    return ex.parse(f"@T.prim_func\ndef main({params}):{body}")


@pytest.mark.parametrize("seed", range(60))
def test_random_nests_mean_what_python_loops_mean(seed):
    rng = random.Random(seed)

    def index():
        return ", ".join(
            rng.choices(["i", "j", "k", "i + j", "5 - i", "0"], [4, 4, 2, 1, 1, 1], k=2)
        )

    target = index()
    other = rng.choice([f"A[{index()}]", f"B[{index()}]", f"B[{target}]"])
    nest = [
        "for i in range(3):",
        f"    for j in range({rng.choice(['3', '1, 3', 'i'])}):",
        "        for k in range(2):",
        f"            B[{target}] = B[{target}] * 2 + {other} - A[{index()}] // 3",
    ]
    a, b = np.random.default_rng(seed).integers(-9, 9, (2, 6, 6), "int32")
    expected = {"A": a, "B": b.copy()}
    with np.errstate(over="ignore"):
        exec("\n".join(nest), expected)
    ex.interpret(kernel(*nest), a, b)
    np.testing.assert_array_equal(b, expected["B"])


def test_the_side_not_chosen_is_not_evaluated():
    a, b = np.arange(36, dtype="int32").reshape(6, 6), np.zeros((6, 6), "int32")
    value = "T.if_then_else(i > 0 and A[i - 1, j] > 0, 100 // A[i - 1, j], -1)"
    ex.interpret(kernel("for i, j in T.grid(6, 6):", f"    B[i, j] = {value}"), a, b)
    assert b[:2].tolist() == [[-1] * 6, [-1, 100, 50, 33, 25, 20]]
