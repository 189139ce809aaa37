"""Large loop nests get functions of their own, which may be compiled as separate modules."""

import random

import numpy as np
import pytest

import explorer as ex
from explorer.codegen.host import host
from explorer.codegen.unit import generate
from tests.support.native import agree, kernel_text, kernels_in, library_of

PARAMS = "A:int64[n,m] I:int64[m] B:int64[n,m]"


def nest(rng, indent):
    """Two loops around enough arithmetic, which reads and writes what is outside them."""
    terms = ["A[i, j]", "S[j % 4]", "row", "B[i, I[j]]", "k", "A[i, j] // (k + 1)"]
    value = " + ".join(f"{rng.choice(terms)} * {rng.randint(2, 9)}" for _ in range(12))
    target = rng.choice(["B[i, j]", "S[k]", "S[1]"])
    lines = ["for k in range(3):", "    for j in range(m):", f"        {target} = ({value}) % 1009"]
    return "".join(f"{indent}{line}\n" for line in lines)


def body(rng, kind, count):
    head = f"""
for i in {kind}(n):
    S = T.alloc_buffer((4,), "int64")
    for k in range(4): S[k] = i
    row: T.let[T.int64] = i * m + A[i, 0]
"""
    return head + "".join(nest(rng, "    ") for _ in range(count)) + "    B[i, 0] = S[1] + S[2]\n"


@pytest.mark.parametrize("seed", range(6))
def test_nests_in_functions_of_their_own_give_the_interpreter_s_results(seed):
    rng, numbers = random.Random(seed), np.random.default_rng(seed)
    count = rng.randint(2, 5)
    text = kernel_text(PARAMS, body(rng, rng.choice(["range", "T.parallel"]), count))
    unit = generate(kernels_in(text), "f", host(), is_named=False)
    assert sum(".nest" in function.name for function in unit.functions) == count
    calls = [
        (numbers.integers(0, 99, (n, m)), numbers.integers(0, m, m), np.ones((n, m), "int64"))
        for n, m in ((0, 3), (1, 1), (5, 7))
    ]
    assert agree(text, *calls) == len(calls)


def test_a_fault_in_a_nest_stops_the_kernel_at_its_line():
    text = body(random.Random(0), "range", 3)
    function, b = library_of(PARAMS, text)["f"], np.ones((4, 3), "int64")
    with pytest.raises(ex.RunError, match="Index 3 is out of bounds for axis 1 of `B`") as caught:
        function(np.ones((4, 3), "int64"), np.array([0, 1, 3]), b)
    span = caught.value.span
    assert "B[i, I[j]]" in span.source.lines[span.line - 1]
    assert (b[1:] == 1).all()


def test_each_function_is_in_just_one_module():
    kernels = kernels_in(kernel_text(PARAMS, body(random.Random(1), "T.parallel", 12)))
    unit = generate(kernels, "f", host(), is_named=False)
    modules = unit.runnable(3)
    assert len(modules) == 3
    for function in unit.arrivals + unit.functions:
        assert sum(f"define void @{function.name}(" in text for text in modules) == 1
