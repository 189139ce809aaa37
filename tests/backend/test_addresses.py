"""Addresses and scratch: what a loop does not change is worked out before it."""

import random
import re

import numpy as np
import pytest

import explorer as ex
from tests.support.native import agree, kernel_text, library_of


def loop_over(name, llvm):
    """The lines of the loop whose variable has this name."""
    return re.search(rf"^for\.{name}:.*^end\.{name}:", llvm, re.DOTALL | re.MULTILINE)[0]


def test_a_stride_of_several_terms_costs_one_multiplication():
    params = "A:float32[n,m+2,k+2] B:float32[n,m,k]"
    llvm = library_of(params, "for i in range(n): B[i, 0, 0] = A[i, 0, 0]").llvm
    assert loop_over("i", llvm).count("getelementptr float") == 2


@pytest.mark.parametrize("seed", range(12))
def test_rows_of_a_tile_that_start_apart_read_the_right_elements(seed):
    rng = random.Random(seed)
    pad, rows = rng.randint(1, 3), rng.randint(2, 5)
    loops = ["for c in range(n):", f"for r in range({pad}):", f"for u in T.unroll({rows}):"]
    rng.shuffle(loops)
    pixel = f"T.min(p * {rows} + u, m * k - 1)"
    read = f"A[c, {pixel} // k + r, {pixel} % k + {rng.choice(['r', 0, pad])}]"
    lines = [f"for p in range((m * k + {rows - 1}) // {rows}):", *loops]
    lines.append(f"B[c, {pixel} // k, {pixel} % k] += {read} * (r + 1)")
    body = "\n".join("  " * depth + line for depth, line in enumerate(lines))
    text = kernel_text(f"A:int64[n,m+{pad},k+{pad}] B:int64[n,m,k]", body)

    def arguments(n, m, k):
        image = np.random.default_rng(seed).integers(1000, size=(n, m + pad, k + pad))
        return image, np.zeros((n, m, k), "int64")

    assert agree(text, *(arguments(*sizes) for sizes in [(1, 1, 1), (2, 3, 5), (3, 4, 2)])) == 3


def with_scratch(size, kind="range", test="True"):
    return f"""
        for i in {kind}(n):
          if {test}:
            S = T.alloc_buffer(({size},), "int64")
            for j in range({size}): S[j] = A[i] + j
            for j in range({size}): A[i] = A[i] + S[j]
    """


@pytest.mark.parametrize("kind", ["range", "T.parallel"])
@pytest.mark.parametrize(("size", "is_hoisted"), [("m", True), ("m + i", False)])
def test_scratch_of_one_size_is_reserved_before_its_loop(kind, size, is_hoisted):
    params, body = "A:int64[n] m:int64", with_scratch(size, kind)
    assert ("explorer.reserve" not in loop_over("i", library_of(params, body).llvm)) == is_hoisted
    calls = [(np.arange(n), m) for n in (0, 1, 40) for m in (0, 3, 300)]
    assert agree(kernel_text(params, body), *calls) == len(calls)


@pytest.mark.parametrize(("n", "test"), [(0, "True"), (3, "i > 5"), (3, "m > 0")])
def test_scratch_that_is_never_reached_may_have_an_impossible_size(n, test):
    run = library_of("A:int64[n] m:int64", with_scratch("m", test=test))["f"]
    run(values := np.arange(n), -1)
    np.testing.assert_array_equal(values, np.arange(n))


@pytest.mark.parametrize(
    ("guard", "size", "message"),
    [
        ('assert m > 0, "m must be positive"', "m // 2", "m must be positive"),
        ("A[i] = m // k", "m", "division by zero"),
        ("A[i] = 0", "m // k", "division by zero"),
    ],
)
def test_scratch_stays_behind_the_checks_that_guard_it(guard, size, message):
    body = f"""
        for i in range(n):
          {guard}
          S = T.alloc_buffer(({size},), "int64")
          S[0] = i
          A[i] = S[0]
    """
    with pytest.raises(ex.RunError, match=message):
        library_of("A:int64[n] m:int64 k:int64", body)["f"](np.arange(3), -4, 0)


def test_scratch_of_an_impossible_size_is_an_error():
    run = library_of("A:int64[n] m:int64", with_scratch("m"))["f"]
    with pytest.raises(ex.RunError, match=r"`S` with shape \(-1,\): a size is negative"):
        run(np.arange(3), -1)
