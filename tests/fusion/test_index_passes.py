"""CommonSubexprElim and HoistLoopInvariants, on the index arithmetic of kernels."""

import random

import numpy as np
import pytest

import explorer as ex
from explorer.ir.loop_walk import all_statements
from explorer.ir.loops import Let
from explorer.passes import CommonSubexprElim, HoistLoopInvariants


def kernel(*lines):
    body = "".join(f"\n    {line}" for line in lines)
    params = 'A: T.Buffer((64,), "int32"), B: T.Buffer((64,), "int32"), n: T.int32'
    return ex.parse(f"@T.prim_func(s_tir=True)\ndef main({params}):{body}")


def check(transform, before, after):
    step = ex.explore(kernel(*before), [transform])[0]
    ex.assert_structural_equal(step.after, kernel(*after))
    lets = [s for s in all_statements(step.after["main"].body) if isinstance(s, Let)]
    assert [remark.subject for remark in step.remarks] == [let.var.name for let in lets]


def test_a_repeated_index_is_named_once_and_its_parts_are_not():
    check(
        CommonSubexprElim(),
        ["for i, j in T.grid(4, 4):", "    B[i * 4 + j] = A[i * 4 + j] + A[j]"],
        ["for i, j in T.grid(4, 4):", "    t = i * 4 + j", "    B[t] = A[t] + A[j]"],
    )


def test_an_index_shared_by_two_loops_is_named_before_both():
    loops = ["for i in range(4):", "    B[{0} + i] = 1", "for j in range(4):", "    A[{0} + j] = 2"]
    check(
        CommonSubexprElim(),
        [line.format("n * 2") for line in loops],
        ["t = n * 2", *(line.format("t") for line in loops)],
    )


def test_each_part_moves_as_far_as_it_can():
    check(
        HoistLoopInvariants(),
        ["for i, j in T.grid(4, 4):", "    B[n * 2 + i * 4 + j] = A[j]"],
        [
            "t = n * 2",
            "for i in range(4):",
            "    t1 = t + i * 4",
            "    for j in range(4):",
            "        B[t1 + j] = A[j]",
        ],
    )


@pytest.mark.parametrize("transform", [CommonSubexprElim(), HoistLoopInvariants()])
@pytest.mark.parametrize("index", ["8 // n", "A[0] * 2"])
def test_what_may_fail_or_change_stays(transform, index):
    module = kernel("for i in range(n):", f"    A[{index}] = B[{index}]")
    assert transform(module) is module


@pytest.mark.parametrize("seed", range(20))
def test_random_kernels_keep_their_result(seed):
    rng = random.Random(seed)

    def index(*names):
        terms = [f"{rng.choice(['n', *names])} {rng.choice(['* 2', '// 2', '+ 1'])}" for _ in "ab"]
        return f"({' + '.join(terms)}) % 64"

    def store(*names):
        return f"B[{index(*names)}] = A[{index(*names)}] + B[{index(*names)}]"

    module = kernel(
        store(),
        "for i in range(3):",
        f"    k = {index('i')}",
        f"    for j in range({index('i')}):",
        f"        {store('i', 'j', 'k')}",
        f"        if {index('j')} > 3:",
        f"            {store('i', 'j')}",
        f"    {store('i', 'k')}",
    )
    trace = ex.explore(module, rng.sample([CommonSubexprElim(), HoistLoopInvariants()], 2))
    assert any(step.changed for step in trace)
    a, expected = np.arange(64, dtype="int32"), np.zeros(64, "int32")
    ex.interpret(module, a, expected, 5)
    for step in trace:
        step.run(a, b := np.zeros(64, "int32"), 5)
        np.testing.assert_array_equal(b, expected)
