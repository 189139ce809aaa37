"""Where an element came from, if its operator only moves data.

The operator is run again, on tensors that hold their elements' numbers in place of their values.
"""

from collections.abc import Mapping, Sequence
from itertools import accumulate
from typing import Any

import numpy as np

from explorer.diagnostics import ExplorerError
from explorer.interpreter.machine import Frame, Machine
from explorer.interpreter.values import Sizes
from explorer.ir.graph import Binding, Call, Var
from explorer.ir.module import Module
from explorer.ir.walk import leaves
from explorer.ops.base import TensorOperator

# Each takes its elements from its first operand.
_MOVERS = {
    *("reshape", "flatten", "nn.batch_flatten", "expand_dims", "squeeze"),
    *("permute_dims", "broadcast_to", "flip", "repeat", "tile"),
    *("concat", "stack", "strided_slice", "take", "gather_elements"),
}
_MOST_ELEMENTS = 1 << 24


def moving_call(binding: object) -> Call | None:
    match binding:
        case Binding(value=Call(TensorOperator() as op) as call) if op.name in _MOVERS:
            return call if getattr(op, "mode", None) != "nan" else None  # which makes elements up
    return None


def origins_of(
    call: Call,
    values: Mapping[Var, Any],
    sizes: Sizes,
    result: Any,
    places: Sequence[tuple[int, ...]],
) -> list[str | None]:
    """For each place in `result`, an element such as "x[3, 11]"; None unless that is its value."""
    data = [*dict.fromkeys(leaves(call.args[0]))]
    tensors = [x for x in data if isinstance(x, Var) and isinstance(values.get(x), np.ndarray)]
    starts = [0, *accumulate(values[x].size for x in tensors)]
    if tensors != data or max(starts[-1], result.size) > _MOST_ELEMENTS:
        return []
    numbered = {
        x: np.arange(start, start + values[x].size).reshape(values[x].shape)
        for x, start in zip(tensors, starts, strict=False)
    }
    assert isinstance(call.callee, TensorOperator)
    machine, frame = Machine(Module({})), Frame({**values}, dict(sizes))
    try:
        first = machine.operand(call.args[0], Frame(numbered))
        others = [machine.operand(arg, frame) for arg in call.args[1:]]
        numbers = machine.run_operator(call.callee, [first, *others])
    except (KeyError, ExplorerError):  # an operand was fused away, or a pass got it wrong
        return []

    def origin(place: tuple[int, ...]) -> str | None:
        which = int(np.searchsorted(starts, numbers[place], "right")) - 1
        name, tensor = tensors[which].name, values[tensors[which]]
        index = np.unravel_index(numbers[place] - starts[which], tensor.shape)
        if tensor[index].tobytes() != result[place].tobytes():
            return None
        return f"{name}[{', '.join(map(str, index))}]" if index else name

    return [*map(origin, places)] if numbers.shape == result.shape else []
