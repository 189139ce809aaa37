"""A `concat` or `stack` of very many tensors, as a tree of small ones.

    R.stack([a, b, c, d])    =>    R.concat([R.stack([a, b]), R.stack([c, d])])

LLVM's time and memory are quadratic in the buffers of one kernel: a thousand take half a minute.
"""

from collections.abc import Callable
from typing import Any

from explorer.ir.graph import Call, GetItem, Operand, Tuple, Value, Var
from explorer.ir.inference import type_of
from explorer.ops.join import Concat, Stack
from explorer.ops.lower import is_exact

MOST_JOINED = 64
BRANCHES = 16


def is_wide_join(call: Call) -> bool:
    if not isinstance(call.callee, Concat | Stack):
        return False
    tensors: Any = type_of(call.args[0])
    return len(tensors.fields) > MOST_JOINED and is_exact(tensors)


def as_tree(call: Call, emit: Callable[[Value], Var]) -> Call:
    """The root. `emit` binds each of the values below it."""
    join, [given] = call.callee, call.args
    assert isinstance(join, Concat | Stack)
    tensors: Any = type_of(given)
    parts: tuple[Operand, ...] = (
        given.fields
        if isinstance(given, Tuple)
        else tuple(emit(GetItem(given, i)) for i in range(len(tensors.fields)))
    )
    while len(parts) > BRANCHES:
        groups = (Tuple(parts[at : at + BRANCHES]) for at in range(0, len(parts), BRANCHES))
        parts = tuple(emit(Call(join, (group,))) for group in groups)
        join = Concat(join.axis)
    return Call(join, (Tuple(parts),))
