"""What kind of work a kernel does, read from how its loops index their buffers."""

from dataclasses import dataclass
from enum import IntEnum

from explorer.ir.loop_walk import subexpressions
from explorer.ir.loops import Alloc, Assert, Block, For, Kernel, Statement, Store
from explorer.ir.scalar import Binary, Expr, Literal, Load
from explorer.symbolic import Symbol


class Pattern(IntEnum):
    """The numbers are those of TVM's `op_pattern` attribute."""

    ELEMENTWISE = 0  # out[i, j] reads x[i, j]
    BROADCAST = 1  # out[i, j] reads x[j]
    INJECTIVE = 2  # out[i, j] reads x[j, i], or any other one element
    REDUCTION = 3  # out[i] combines x[i, :]
    CONTRACTION = 4  # inputs are read many times over: matrix products, convolutions, pooling
    OPAQUE = 8


@dataclass(frozen=True)
class _Stage:
    """One loop nest that stores one element in each iteration."""

    block: Block
    store: Store

    @property
    def loads(self) -> list[Load]:
        parts = subexpressions(self.store.value)
        return [x for x in parts if isinstance(x, Load) and x.buffer is not self.store.buffer]

    def axes(self, kind: str) -> list[Symbol]:
        """The axes of this kind that take more than one value."""
        wanted = (axis for axis in self.block.axes if axis.kind == kind)
        return [axis.var for axis in wanted if not _is_one(axis.extent)]

    def varying(self, indices: tuple[Expr, ...]) -> list[Expr]:
        fixed = {axis.var for axis in self.block.axes if _is_one(axis.extent)}
        return [
            i for i in map(_unclamped, indices) if not isinstance(i, Literal) and i not in fixed
        ]


def pattern_of(kernel: Kernel) -> Pattern:
    stages = _stages(kernel)
    patterns = [_stage_pattern(stage) for stage in stages or ()]
    heavy = [pattern for pattern in patterns if pattern >= Pattern.REDUCTION]
    if Pattern.CONTRACTION in heavy and len(heavy) > 1:
        return Pattern.OPAQUE
    return max(patterns, default=Pattern.OPAQUE)


def row_rank(kernel: Kernel) -> int | None:
    """If the kernel reduces only along the last axes of its input: how many axes come before."""
    ranks = set()
    for stage in _stages(kernel) or ():
        if reduced := stage.axes("reduce"):
            whole = [x for x in stage.loads if not set(reduced).isdisjoint(x.indices)]
            if not whole or stage.varying(whole[0].indices) != stage.axes("spatial") + reduced:
                return None
            ranks.add(whole[0].indices.index(reduced[0]))
    return ranks.pop() if len(ranks) == 1 else None


def _stages(kernel: Kernel) -> list[_Stage] | None:
    nests = (statement for statement in kernel.body if not isinstance(statement, Alloc | Assert))
    stages = list(map(_stage, nests))
    return None if None in stages else list(filter(None, stages))


def _stage(statement: Statement) -> _Stage | None:
    loop_vars = set()
    while isinstance(statement, For) and statement.kind == "serial" and len(statement.body) == 1:
        loop_vars.add(statement.var)
        statement = statement.body[0]
    match statement:
        case Block(axes=axes, body=(Store() as store,), where=None):
            if all(axis.value in loop_vars or isinstance(axis.value, Literal) for axis in axes):
                return _Stage(statement, store)
    return None


def _stage_pattern(stage: _Stage) -> Pattern:
    spatial, reduced = stage.axes("spatial"), stage.axes("reduce")
    if stage.varying(stage.store.indices) != spatial:
        return Pattern.OPAQUE
    reads = [stage.varying(load.indices) for load in stage.loads]
    if any(axis.kind == "reduce" for axis in stage.block.axes):
        # In a plain reduction, each element that is combined is used by one output alone.
        combined = [read for read in reads if not set(read) <= set(spatial)]
        is_plain = all(set(read) == {*spatial, *reduced} for read in combined)
        return Pattern.REDUCTION if is_plain else Pattern.CONTRACTION
    if all(read == spatial for read in reads):
        return Pattern.ELEMENTWISE
    in_order = all(read == [axis for axis in spatial if axis in read] for read in reads)
    return Pattern.BROADCAST if in_order else Pattern.INJECTIVE


def _is_one(expr: Expr) -> bool:
    return isinstance(expr, Literal) and expr.value == 1


def _unclamped(index: Expr) -> Expr:
    """`min(i, n - 1)` is how a size that may turn out to be 1 is broadcast."""
    return index.left if isinstance(index, Binary) and index.op == "min" else index
