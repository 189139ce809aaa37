"""Sizes that are each within the limit compile, though a sum or product of them would not be."""

import numpy as np
import pytest

import explorer as ex
from explorer.symbolic import dim
from explorer.views.memory import memory_view

TAIL = "y = R.strided_slice(y, [0], [1], [2**63 - 1])"
HALF = "y = R.strided_slice(y, [0], [1], [10**9], [2])"
X = np.arange(5000, dtype="float32")


def chain(*lines):
    body = "".join(f"    {line}\n" for line in lines)
    return f'@R.function\ndef main(y: R.Tensor(("n",), "float32")):\n{body}    return y'


@pytest.mark.parametrize(("line", "count", "kept"), [(TAIL, 7, X[7:]), (HALF, 12, X[4095:4096])])
def test_a_chain_of_slices_compiles(line, count, kept):
    np.testing.assert_array_equal(ex.compile(chain(*[line] * count))(X), kept)


def wide(*lines):
    """`a`, `b` and `c` have sizes of their own, and two together are too complex."""
    count = dim.MAX_ATOMS // 2 + 10
    names = {x: [f"{x}{i}" for i in range(count)] for x in "abc"}
    sizes = [name for own in names.values() for name in own]
    params = ", ".join(f'x{size}: R.Tensor(("{size}",), "float32")' for size in sizes)
    made = (f'{x} = R.ones(({" + ".join(own)},), "float32")' for x, own in names.items())
    body = "".join(f"    {line}\n" for line in (*made, *lines))
    return ex.parse(f"@R.function\ndef main({params}):\n{body}"), [X[:1]] * len(sizes), count


def test_memory_is_planned_and_drawn_without_adding_such_sizes():
    module, args, count = wide("return (R.sum(a), R.sum(b), R.sum(c))")
    passes = [ex.passes.TopologicalSort(), ex.passes.LegalizeOps()]
    trace = ex.explore(module, passes=[*passes, ex.passes.StaticPlanBlockMemory()])
    assert [float(x) for x in ex.interpret(trace.last.after, *args)] == [count] * 3
    view = memory_view(trace, trace.last)
    assert view["before"]["formula"] is None and view["before"]["peak"] > 0


def test_a_tensor_whose_bytes_are_too_complex_is_left_out_of_the_plan():
    module, *_ = wide("t = R.expand_dims(a, 1) * b", "return R.sum(t)")
    trace = ex.explore(module, passes=[ex.passes.StaticPlanBlockMemory()])
    names = [
        x["name"]
        for lane in memory_view(trace, trace.last)["after"]["lanes"]
        for x in lane["tensors"]
    ]
    assert "a" in names and "t" not in names


def test_a_kernel_whose_scratch_is_too_complex_to_place_compiles_as_written(monkeypatch):
    def compact(_):
        raise dim.TooComplexError

    lowered = ex.passes.LegalizeOps()(ex.parse(chain("y = R.nn.softmax(y)")))
    monkeypatch.setattr("explorer.schedule.recorder.compact", compact)
    trace = ex.explore(lowered, passes=[ex.passes.Tile()])
    assert [remark.cause for remark in trace.last.remarks] == ["too complex"]
