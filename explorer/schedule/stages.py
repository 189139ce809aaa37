"""Stages: the blocks that may be moved, inlined or given a cache.

A stage defines a buffer as a formula of its axes, `B[axes] = value` or a reduction, so any loops
that visit those axes compute it. A block merely claims that. `read_kernel` checks the claim once,
on the kernel as written, and every primitive then keeps it true.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from itertools import dropwhile

from explorer.ir.empty_reductions import conjuncts
from explorer.ir.loop_walk import buffers_read, loads_in, symbols_of
from explorer.ir.loops import (
    Alloc,
    Assert,
    Axis,
    Block,
    CallKernel,
    For,
    Kernel,
    Let,
    Return,
    Store,
    View,
)
from explorer.ir.scalar import Binary, Buffer, Expr, Load
from explorer.schedule.accesses import Place, written_dim
from explorer.schedule.ranges import Ranges, mentions
from explorer.schedule.tree import Tree
from explorer.symbolic import Dim, Symbol, bounds

REDUCERS = ("+", "*", "min", "max", "and", "or", "&", "|", "^")


@dataclass(frozen=True, eq=False)
class Stage:
    """A view of a block whose body is one store."""

    block: Block
    store: Store

    @staticmethod
    def of(block: Block) -> Stage:
        (store,) = block.body
        assert isinstance(store, Store)
        return Stage(block, store)

    @property
    def name(self) -> str:
        return self.block.name

    @property
    def buffer(self) -> Buffer:
        return self.store.buffer

    @property
    def target(self) -> Load:
        return Load(self.store.buffer, self.store.indices)

    @property
    def spatial(self) -> list[Axis]:
        return [axis for axis in self.block.axes if axis.kind == "spatial"]

    @property
    def reduced(self) -> list[Axis]:
        return [axis for axis in self.block.axes if axis.kind == "reduce"]

    @property
    def stores(self) -> list[Store]:
        return [s for s in (*self.block.init, self.store) if isinstance(s, Store)]

    @property
    def inputs(self) -> list[Buffer]:
        read = dict.fromkeys(buffer for store in self.stores for buffer in buffers_read(store))
        return [buffer for buffer in read if buffer is not self.buffer]

    @property
    def dimensions(self) -> dict[int, Axis]:
        """The axis that indexes each dimension of the buffer. Others are indexed by 0."""
        axes: dict[Expr, Axis] = {axis.var: axis for axis in self.spatial}
        return {d: axes[index] for d, index in enumerate(self.store.indices) if index in axes}


def as_update(store: Store) -> tuple[str, Expr] | None:
    """`(op, element)` if this is `B[i] = B[i] op element`, where the order does not matter."""
    target, value = Load(store.buffer, store.indices), store.value
    if isinstance(value, Binary) and value.op in REDUCERS and target in (value.left, value.right):
        element = value.right if value.left == target else value.left
        if all(load.buffer is not store.buffer for load in loads_in(element, *store.indices)):
            return value.op, element
    return None


def extent_of(part: Axis | For) -> Dim:
    """The extent of a stage's axis, or of a loop around one."""
    extent = written_dim(part.extent)
    assert extent is not None
    return extent


def read_kernel(kernel: Kernel) -> Tree:
    """The tree that a schedule starts from."""
    match kernel.body:
        case (Block("root", (), body, (), None) as root,) if not root.attrs:
            kernel = replace(kernel, body=body)
    # No size of a parameter is negative, though it be written `n - 2`.
    sizes = (n for param in kernel.params if isinstance(param, Buffer) for n in param.shape)
    facts = tuple(dict.fromkeys(n for n in sizes if bounds(n).low < 0))
    tree = Tree(kernel, entry=Place(ranges=Ranges(facts=facts)))
    return tree.noting(*(block for block in tree.blocks if why_not_stage(tree, block) is None))


def why_not_stage(tree: Tree, block: Block) -> str | None:
    """What stops `block` from being a stage, if anything."""
    if any(tree.every(kind) for kind in (View, CallKernel, Return)):
        return "its kernel has a view, a call or a return, which may touch any buffer"
    nests = dropwhile(lambda s: isinstance(s, (Let, Alloc, Assert)), tree.kernel.body)
    if tree.every(Let) and any(isinstance(statement, Let) for statement in nests):
        return "its kernel defines a variable between its loop nests"
    if len(tree.own_loops(block)) + 1 != len(tree.path(block)):
        return "it shares its loops with other statements, or is not directly inside them"
    if len(block.body) != 1 or not isinstance(block.body[0], Store):
        return "its body is not a single store"
    stage = Stage.of(block)
    return _formula_flaw(tree, stage) or _coverage_flaw(tree, block) or _order_flaw(tree, stage)


def _formula_flaw(tree: Tree, stage: Stage) -> str | None:
    block, store, place = stage.block, stage.store, tree.place(stage.block)
    loops = {loop.var for loop in place.loops}
    domains = [part for axis in block.axes for part in (axis.start, axis.extent)]
    if any(axis.kind == "opaque" for axis in block.axes):
        return "it has an opaque axis"
    if any(place.dim(part) is None for part in domains) or symbols_of(*domains) & loops:
        return "the range of an axis is not a fixed size"
    if symbols_of(*(x for s in stage.stores for x in (s.value, *s.indices))) & loops:
        return "it uses a loop variable rather than an axis"

    dimensions = stage.dimensions
    if sorted(a.var.serial for a in dimensions.values()) != sorted(
        a.var.serial for a in stage.spatial
    ):
        return f"its spatial axes are not the indices at which it writes `{store.buffer.name}`"
    for d, size in enumerate(store.buffer.shape):
        axis = dimensions.get(d)
        first, extent = (axis.start, extent_of(axis)) if axis else (store.indices[d], 1)
        if place.dim(first) != 0 or not place.ranges.proves(size - extent):
            return f"its axes do not start at zero and stay within `{store.buffer.name}`"

    match block.init:
        case () if not stage.reduced:
            if store.buffer in buffers_read(store):
                return f"it works in place: it reads `{store.buffer.name}`, which it writes"
        case (Store() as init,) if stage.reduced and as_update(store):
            own = symbols_of(init.value) & {axis.var for axis in stage.reduced}
            elsewhere = Load(init.buffer, init.indices) != stage.target
            if own or elsewhere or store.buffer in buffers_read(init):
                return "its `init` does not simply start the element that it updates"
        case _:
            return "it is not a reduction of the form `B[i] = B[i] + value`, with an `init`"
    return None


def _coverage_flaw(tree: Tree, block: Block) -> str | None:
    """The loops must visit each point of the axes once: each axis is a number, its loops digits."""
    place = tree.place(block)
    unused = {loop.var: loop for loop in place.loops}
    guards = set(place.assuming(block.where).ranges.facts) - set(place.ranges.facts)
    tests = len(conjuncts(block.where))
    for axis in block.axes:
        moving = symbols_of(axis.value)
        digits = [unused.pop(var) for var in list(unused) if var in moving]
        value, start = place.dim(axis.value), place.dim(axis.start)
        if block.where is None and value is not None and digits and _runs_over(digits[0], axis):
            continue
        flaw = f"its loops do not visit each value of `{axis.var}` exactly once"
        if value is None or start is None:
            return flaw
        rest: Dim = value - start
        step: Dim = 1
        while digits:
            loop = next((x for x in digits if not _has(rest - x.var * step, x.var)), None)
            ends = place.ranges.loops[loop.var] if loop else None
            if not loop or not ends or symbols_of(loop.start, loop.extent) & {*place.ranges.loops}:
                return flaw
            digits.remove(loop)
            rest, step = rest - (loop.var - ends[0]) * step, step * (ends[1] - ends[0] + 1)
        guarded = start + extent_of(axis) - 1 - value in guards
        covers = place.ranges.proves(step - extent_of(axis)) if guarded else step == extent_of(axis)
        if rest != 0 or not covers:
            return flaw
        tests -= guarded
    if tests or any(isinstance(t, Binary) and t.op == "==" for t in conjuncts(block.where)):
        return "its `T.where` skips part of its axes"
    for loop in unused.values():
        if place.dim(loop.extent) != 1:
            return f"the loop `{loop.var}` repeats it without moving an axis"
    return None


def _runs_over(loop: For, axis: Axis) -> bool:
    """The usual case: the axis is the loop's variable, and has the loop's range."""
    return axis.value is loop.var and (axis.start, axis.extent) == (loop.start, loop.extent)


def _has(dim: Dim, var: Symbol) -> bool:
    return mentions(dim, (var,))


def _order_flaw(tree: Tree, stage: Stage) -> str | None:
    here, name = tree.position(stage.block), stage.buffer.name
    for writer in tree.writers[stage.buffer]:
        if writer not in stage.stores:
            return f"{tree.name_of(writer)} also writes `{name}`"
    for reader in tree.readers[stage.buffer]:
        if tree.position(reader) < here:
            return f"{tree.name_of(reader)} reads `{name}` before it is written"
    for buffer in stage.inputs:
        for writer in tree.writers[buffer]:
            if tree.position(writer) > here:
                return f"{tree.name_of(writer)} later overwrites `{buffer.name}`, which it reads"
    return None
