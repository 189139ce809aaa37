"""Reduction axes that are marked spatial. They show in the text of a kernel.

A block *updates* an element if it reads what was there when it began, and stores there too. If
the element is the same for every value of an axis, those values cannot run in any order.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import TypeAlias

import numpy as np

from explorer.diagnostics import RunError
from explorer.interpreter.scalars import evaluate, numpy_type
from explorer.ir import loops
from explorer.ir.empty_reductions import conjuncts
from explorer.ir.loop_walk import (
    all_statements,
    buffers_read,
    expressions_in,
    loads_in,
    operands_of,
    rebuild,
    subexpressions,
    symbols_of,
)
from explorer.ir.scalar import Buffer, Expr, Literal, Load, Not
from explorer.pipeline.verify.hazards.hazard import HazardError
from explorer.symbolic import Symbol

_LONGEST_LET = 200  # nodes; written out, a chain of lets can double in size at each link
_SOME_SIZE, _MOST_VALUES = 8, 1 << 16  # for trying out a guard

_Written: TypeAlias = frozenset[Load | Buffer]  # a buffer stands for any of its elements


@dataclass(frozen=True)
class _Update:
    element: Load
    guards: tuple[Expr, ...]


def mislabelled_axes(name: str, kernel: loops.Kernel) -> Iterator[HazardError]:
    """A block updates the same element whatever the value of a spatial axis."""
    statements = list(all_statements(kernel.body))
    nests = {s.var: s for s in statements if isinstance(s, loops.For)}
    for block in (s for s in statements if isinstance(s, loops.Block)):
        for update in _Updates(block).found:
            buffer, symbols = update.element.buffer, symbols_of(*update.element.indices)
            used = symbols_of(*(axis.value for axis in block.axes if axis.var in symbols))
            for axis in (axis for axis in block.axes if axis.kind == "spatial"):
                around = [nests[var] for var in symbols_of(axis.value) - used if var in nests]
                repeats = any(_only_accumulates(loop, block, buffer) for loop in around)
                if repeats and _several_values_pass(update.guards, axis, block):
                    words = (
                        f"In `{name}`, the axis `{axis.var}` of block `{block.name}` is marked "
                        f"spatial, but all its values update one element of `{buffer.name}`. "
                        "It is a reduction axis."
                    )
                    yield HazardError(words, axis.var.name, block.span or kernel.span)


class _Updates:
    """Reads through one block, in order. Blocks inside it answer for their own axes."""

    def __init__(self, block: loops.Block) -> None:
        self.found: list[_Update] = []
        self._axes = {axis.var for axis in block.axes}
        self._counters: set[Symbol] = set()  # of inner loops that are the same on every run
        self._lets: dict[Symbol, Expr] = {}
        self._read: set[Load] = set()  # before the block wrote them
        self._changing = _stored_in(block)
        self._visit(block.body, (), frozenset())

    def _visit(
        self, body: loops.Statements, guards: tuple[Expr, ...], written: _Written
    ) -> _Written:
        """Returns what is surely written by the end of `body`."""
        for statement in body:
            loads = (rebuild(load, self._lets) for load in loads_in(*expressions_in(statement)))
            self._read.update(x for x in loads if x not in written and x.buffer not in written)
            match statement:
                case loops.Let(var, value):
                    value = rebuild(value, self._lets)
                    if not any(True for _ in islice(subexpressions(value), _LONGEST_LET, None)):
                        self._lets[var] = value
                case loops.Store(buffer, indices):
                    element = rebuild(Load(buffer, indices), self._lets)
                    if element in self._read and self._is_plain(element):
                        self.found.append(_Update(element, guards))
                    written |= {element if symbols_of(element) <= self._axes else buffer}
                case loops.IfElse(condition, then, otherwise):
                    test = rebuild(condition, self._lets)
                    after_then = self._visit(then, (*guards, *conjuncts(test)), written)
                    written = after_then & self._visit(otherwise, (*guards, Not(test)), written)
                case loops.For(var, start, extent, inner):
                    if isinstance(start, Literal) and isinstance(extent, Literal):
                        self._counters.add(var)
                    written = self._visit(inner, guards, written)
                case loops.Attribute(body=inner):
                    written = self._visit(inner, guards, written)
                case loops.Alloc(buffer):
                    written |= {buffer}
                case loops.View(buffer, region):
                    written |= {buffer, region.buffer}
                case loops.CallKernel(_, args):
                    written |= {arg for arg in args if isinstance(arg, Buffer)}
                case loops.Block():
                    written |= _stored_in(statement)
        return written

    def _is_plain(self, element: Load) -> bool:
        """Whether the axes alone say which elements these are."""
        moves = any(load.buffer in self._changing for load in loads_in(*element.indices))
        return not moves and symbols_of(element) <= self._axes | self._counters


def _stored_in(block: loops.Block) -> set[Buffer]:
    return {s.buffer for s in all_statements((block,)) if isinstance(s, loops.Store)}


def _only_accumulates(loop: loops.For, block: loops.Block, buffer: Buffer) -> bool:
    """If anything else in the loop uses the buffer, it may be scratch for one iteration."""
    if isinstance(loop.extent, Literal) and loop.extent.value == 1:
        return False
    inside = set(all_statements((block,)))
    others = (s for s in all_statements(loop.body) if s not in inside)
    return not any(buffer in (getattr(s, "buffer", None), *buffers_read(s)) for s in others)


def _several_values_pass(guards: tuple[Expr, ...], axis: loops.Axis, block: loops.Block) -> bool:
    """An update under `if vk == 0` happens once, and is no reduction. If in doubt, say no."""
    tests = [guard for guard in guards if _compares(guard, axis.var)]
    if not tests:
        return True
    bounds = [bound for other in block.axes for bound in (other.start, other.extent)]
    sizes = {x: numpy_type(x.dtype)(_SOME_SIZE) for x in symbols_of(*tests, *bounds)}

    def values_of(other: loops.Axis) -> np.ndarray:
        start, extent = (int(evaluate(x, sizes, {})) for x in (other.start, other.extent))
        return np.arange(start, start + min(extent, _MOST_VALUES)).astype(other.var.dtype)

    def passing(end: int) -> int:
        values = sizes | {other.var: values_of(other)[end] for other in block.axes}
        values[axis.var] = values_of(axis)
        holds = np.broadcast_arrays(*(evaluate(test, values, {}) for test in tests))
        return int(np.all(holds, axis=0).sum())

    try:
        with np.errstate(all="ignore"):
            return passing(0) > 1 or passing(-1) > 1
    except (LookupError, RunError):  # the answer hangs on data, or an axis is empty
        return False


def _compares(guard: Expr, var: Symbol) -> bool:
    """Whether the guard looks at `var` itself, and not only at elements that it indexes."""
    operands = () if isinstance(guard, Load) else operands_of(guard)
    return guard is var or any(_compares(operand, var) for operand in operands)
