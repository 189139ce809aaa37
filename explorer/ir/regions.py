"""The parts of its buffers that a block reads and writes, as `T.reads` and `T.writes` list them.

TVM fills these in with the help of its simplifier, and compares them as they are spelled. So an
answer is given only where it is sure to be TVM's. Elsewhere the printer leaves them out.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from explorer.ir.arithmetic import as_expr
from explorer.ir.loop_walk import (
    all_statements,
    bodies_in,
    operands_of,
    owned_allocs,
    parts_in,
    subexpressions,
    substitute_expr,
)
from explorer.ir.loops import (
    Alloc,
    Block,
    CallKernel,
    Evaluate,
    For,
    IfElse,
    Let,
    Region,
    Statements,
    Store,
    View,
)
from explorer.ir.scalar import Binary, Buffer, Cast, Expr, Literal, Load, Select
from explorer.symbolic import OPERATIONS, Symbol

Range = tuple[Expr, Expr]
Varying = dict[Expr, For | None]  # the variables of the block's loops, and of its `Let`s


class Regions(NamedTuple):
    reads: tuple[Region, ...]
    writes: tuple[Region, ...]


class _Unsure(Exception):
    """The region would have to be simplified."""


def implied_regions(block: Block) -> Regions | None:
    """The regions of a block that declares none, in order of first access; None if unsure."""
    if defeats_inference(block):
        return _whole_buffers(block)
    own = {statement.buffer for statement in block.body if isinstance(statement, Alloc)}
    boxes: dict[str, dict[Buffer, tuple[Range, ...]]] = {"reads": {}, "writes": {}}
    try:
        for kind, region in _accesses((*block.init, *block.body), {}):
            if region.buffer not in own:
                earlier = boxes[kind].get(region.buffer)
                ranges = region.ranges if earlier is None else map(_hull, earlier, region.ranges)
                boxes[kind][region.buffer] = tuple(ranges)
    except _Unsure:
        return None
    # A reduction starts its output afresh, so what the output held before is not read.
    started = boxes["writes"] if block.init else {}
    reads = (item for item in boxes["reads"].items() if item[0] not in started)
    return Regions(
        tuple(Region(*item) for item in reads),
        tuple(Region(*item) for item in boxes["writes"].items()),
    )


def defeats_inference(block: Block) -> bool:
    """Whether the block allocates below its top. TVM then reads it only with its regions stated."""
    owned = set(owned_allocs(block.body))
    pending = [*block.init, *block.body]
    while pending:
        if isinstance(statement := pending.pop(), Alloc) and statement not in owned:
            return True
        if not isinstance(statement, Block):
            pending += (inner for body in bodies_in(statement) for inner in body)
    return False


def _whole_buffers(block: Block) -> Regions:
    own: set[Buffer] = set()
    reads: list[Buffer] = []
    writes: list[Buffer] = []
    for statement in all_statements((*block.init, *block.body)):
        reads += (part.buffer for part in parts_in(statement) if isinstance(part, Load))
        shared: list[Buffer] = []
        match statement:
            case Store(buffer):
                writes.append(buffer)
            case Alloc(buffer):
                own.add(buffer)
            case View(buffer, region):
                own.add(buffer)
                shared = [region.buffer]
            case CallKernel(_, args):
                shared = [arg for arg in args if isinstance(arg, Buffer)]
        reads += shared
        writes += shared

    def whole(buffers: list[Buffer]) -> tuple[Region, ...]:
        return tuple(whole_region(buffer) for buffer in dict.fromkeys(buffers) if buffer not in own)

    return Regions(whole(reads), whole(writes))


def whole_region(buffer: Buffer) -> Region:
    sizes = (
        Literal(size, "int32") if isinstance(size, int) and size < 2**31 else as_expr(size)
        for size in buffer.shape
    )
    return Region(buffer, tuple((Literal(0, size.dtype), size) for size in sizes))


def without_implied_regions(block: Block) -> Block:
    """`block`, less any `T.reads` or `T.writes` that only says what its body implies."""
    if (block.reads, block.writes) == (None, None) or not (implied := implied_regions(block)):
        return block
    reads = None if block.reads == implied.reads else block.reads
    return replace(
        block, reads=reads, writes=None if block.writes == implied.writes else block.writes
    )


def _accesses(body: Statements, loops: Varying) -> Iterator[tuple[str, Region]]:
    """What `body` touches while `loops` run through all their values."""
    for statement in body:
        match statement:
            case Store(buffer, indices, value):
                yield "writes", _box(Load(buffer, indices), loops)
                yield from _loads((value, *indices), loops)
            case Evaluate(value):
                yield from _loads((value,), loops)
            case Let(var, value):
                yield from _loads((value,), loops)
                loops[var] = None
            case For(var, start, extent, inner):
                yield from _loads((start, extent), loops)
                yield from _accesses(inner, {**loops, var: statement})
            case IfElse(condition, then, otherwise) if not _varies(condition, loops):
                yield from _loads((condition,), loops)
                yield from _accesses((*then, *otherwise), loops)
            case Block():
                yield from _child_accesses(statement, loops)
            case Alloc():
                pass
            case _:
                raise _Unsure


def _child_accesses(child: Block, loops: Varying) -> Iterator[tuple[str, Region]]:
    implied = implied_regions(child) if None in (child.reads, child.writes) else None
    values = {axis.var: axis.value for axis in child.axes}
    for kind, declared in (("reads", child.reads), ("writes", child.writes)):
        if (regions := getattr(implied, kind, None) if declared is None else declared) is None:
            raise _Unsure
        for region in regions:
            ranges = (
                _sweep(substitute_expr(start, values), extent, loops)
                for start, extent in region.ranges
            )
            yield kind, Region(region.buffer, tuple(ranges))


def _loads(exprs: tuple[Expr, ...], loops: Varying) -> Iterator[tuple[str, Region]]:
    for part in (part for expr in exprs for part in subexpressions(expr)):
        if isinstance(part, Load):
            yield "reads", _box(part, loops)
        elif isinstance(part, Select) and part.lazy and _varies(part.condition, loops):
            raise _Unsure  # the condition narrows the loop


def _box(load: Load, loops: Varying) -> Region:
    ranges = (_sweep(index, Literal(1, index.dtype), loops) for index in load.indices)
    return Region(load.buffer, tuple(ranges))


def _varies(expr: Expr, loops: Varying) -> bool:
    return bool(loops) and any(isinstance(p, Symbol) and p in loops for p in subexpressions(expr))


def _sweep(start: Expr, extent: Expr, loops: Varying) -> Range:
    """What a range covers as the loops run: `vi * 16 + i` covers 16 elements from `vi * 16`."""
    is_point = extent == Literal(1, extent.dtype)
    if not _varies(start, loops):
        if is_point and _is_arithmetic(start):
            return start, extent
        if _is_simple(start) and isinstance(extent, Literal):
            return start, extent
        raise _Unsure
    base, last = None, start
    if isinstance(start, Binary) and start.op == "+":
        base, last = start.left, start.right
    loop = loops.get(last)
    if loop is None or not is_point or loop.start != Literal(0, start.dtype):
        raise _Unsure
    if not isinstance(loop.extent, Literal | Symbol) or _varies(loop.extent, loops):
        raise _Unsure
    if base is None:
        return loop.start, loop.extent
    if _is_simple(base) and not _varies(base, loops) and isinstance(loop.extent, Literal):
        return base, loop.extent
    raise _Unsure


def _hull(a: Range, b: Range) -> Range:
    """The smallest range around two that are a constant distance apart."""
    if not (_is_simple(a[0]) and _is_simple(b[0])):
        raise _Unsure
    if a == b:
        return a
    (base, x), (other_base, y), dtype = _split(a[0]), _split(b[0]), a[0].dtype
    if base != other_base or dtype != b[0].dtype:
        raise _Unsure
    if not (isinstance(a[1], Literal) and isinstance(b[1], Literal)):
        raise _Unsure
    low, high = min(x, y), max(x + int(a[1].value), y + int(b[1].value))
    return a[0] if x == low else b[0], Literal(high - low, dtype)


def _split(index: Expr) -> tuple[Expr | None, int]:
    """`vi - 1` as `(vi, -1)`."""
    match index:
        case Literal(value):
            return None, int(value)
        case Binary("+" | "-" as op, base, Literal(value)) if value > 0:
            return base, int(value if op == "+" else -value)
    return index, 0


def _is_simple(index: Expr) -> bool:
    """Whether it has the form `vi * 4 + 1`, or less, which no simplifier changes."""
    match _split(index)[0]:
        case None | Symbol():
            return True
        case Binary("*", Symbol(), Literal(factor)):
            return factor > 1
    return False


def _is_arithmetic(index: Expr) -> bool:
    if isinstance(index, Binary) and index.op not in (*OPERATIONS, "/", "truncmod"):
        return False
    is_known = isinstance(index, Symbol | Literal | Binary | Load | Cast)
    return is_known and (isinstance(index, Load) or all(map(_is_arithmetic, operands_of(index))))
