"""A `concat` or `stack` of many tensors is lowered to kernels of a few buffers each."""

import numpy as np
import pytest

import explorer as ex
from benchmarks.growth import fan
from tests.support.programs import floats, graph, tensor


def widest(module):
    return max(len(kernel.params) for kernel in module.kernels.values())


def joined(call, count, y=("n", 2)):
    """Each operand has values of its own, so one that is out of place shows."""
    lines = [f"a{i} = R.add({'xy'[i % 3 == 1]}, R.const({i}.0))" for i in range(count)]
    operands = f"[{', '.join(f'a{i}' for i in range(count))}]"
    params = f"x: {tensor('n', 2)}, y: {tensor(*y)}"
    return graph(params, *lines, f"t = {operands}", f"return {call.format(operands)}")


@pytest.mark.parametrize(
    ("call", "count", "y", "rows"),
    [
        ("R.stack({})", 65, ("n", 2), 3),
        ("R.stack({}, axis=-1)", 257, ("n", 2), 3),
        ("R.stack(t, axis=1)", 70, ("m", 2), 3),
        ("R.concat({})", 81, ("m", 2), 0),
        ("R.concat(t, axis=-1)", 65, ("m", 5), 3),
    ],
)
def test_the_tree_gives_what_the_one_call_does(call, count, y, rows):
    source, arrays = joined(call, count, y), (floats(3, 2), floats(rows, y[1], seed=1))
    trace = ex.explore(source, [ex.passes.InferShapes(), ex.passes.LegalizeOps()])
    lowered = trace.last.after
    assert widest(lowered) <= 16 + 3 and "too many tensors" in str(trace.last.remarks[-1])
    assert lowered["main"].return_type == trace[0].after["main"].return_type
    assert ex.analysis.well_formed(lowered)
    np.testing.assert_array_equal(ex.interpret(lowered, *arrays), ex.interpret(source, *arrays))


def test_sizes_that_do_not_match_are_refused_at_the_call():
    source = joined("R.stack({})", 65, ("m", 2))
    with pytest.raises(ex.RunError, match="axis 0 must match") as failure:
        ex.interpret(ex.passes.LegalizeOps()(source), floats(3, 2), floats(4, 2))
    assert failure.value.line == source["main"].bindings[-1].span.line


def test_few_tensors_are_joined_by_one_kernel():
    assert widest(ex.passes.LegalizeOps()(joined("R.stack({})", 64))) == 65


def test_fusion_does_not_put_the_tree_together_again():
    text, factor = fan(3 * 80)
    exe, x = ex.compile(ex.parse(text)), np.arange(3, dtype="float32")
    assert widest(exe.module) < 32 and len(exe.module.kernels) < 10
    np.testing.assert_array_equal(exe(x, np.array(True)), x * factor)
