"""Caches: a copy of a buffer, nearer to the processor or in a better order."""

from collections.abc import Sequence
from dataclasses import replace

from explorer.diagnostics import ScheduleError
from explorer.ir.arithmetic import as_expr, binary, literal
from explorer.ir.empty_reductions import conjunction, conjuncts
from explorer.ir.identity import NodeId
from explorer.ir.loop_walk import (
    buffers_read,
    loads_in,
    operands_of,
    rebuild,
    subexpressions,
    substitute_expr,
    symbols_of,
)
from explorer.ir.loops import Alloc, Axis, Block, For, Statement, Store
from explorer.ir.scalar import LOGICAL, Binary, Buffer, Expr, Literal, Load, Select
from explorer.schedule.accesses import written_dim
from explorer.schedule.primitives.placement import hoist_alloc
from explorer.schedule.ranges import Ranges
from explorer.schedule.requirements import (
    consumers,
    require_reads_within,
    require_ready,
    require_scratch,
    require_stage,
    require_whole,
)
from explorer.schedule.stages import Stage, extent_of
from explorer.schedule.tree import Layout, Tree, nest, new_loop, rewritten
from explorer.symbolic import Dim, Symbol

SCOPES = ("global", "shared", "local")


def cache_read(
    tree: Tree, block: Block, which: int | str, scope: str, pack: Sequence[For] | None
) -> tuple[Tree, Block]:
    """Copies an input before the block's loops, and lets the block read the copy.

    A packed copy has one dimension for each loop of `pack`, so those loops read it in order.
    """
    stage = require_stage(tree, block)
    declared = [r.buffer for r in block.reads or () if r.buffer in stage.inputs]
    source = _choose(block, "reads", list(dict.fromkeys(declared + stage.inputs)), which)
    require_ready(tree, stage, [source], block)
    name = tree.fresh_name(f"{source.name}_{_checked(scope)}")

    if pack is None:
        cache = replace(source, name=name, scope=scope)
        loops = [new_loop(f"ax{d}", as_expr(n), block) for d, n in enumerate(source.shape)]
        value: Expr = Load(source, tuple(loop.var for loop in loops))
        reader = rebuild(rewritten(block), buffers={source: cache})
    else:
        read = _packable_read(stage, source, pack)
        value = _in_terms_of(tree, block, read, pack)
        cache = Buffer(name, tuple(map(extent_of, pack)), source.dtype, scope)
        loops = list(pack)
        packed = Load(cache, tuple(loop.var for loop in pack))
        reader = rebuild(rewritten(block), change=lambda part: packed if part == read else part)

    copy, copy_nest = copy_stage(name, cache, loops, value, block)
    tree = tree.edit({block: [reader]})
    top, alloc = tree.path(reader)[0], Alloc(cache, span=block.span)
    tree = tree.edit({top: [alloc, copy_nest, top]})
    return hoist_alloc(tree, alloc).noting(copy, alloc), copy


def share_cache(tree: Tree, copy: Block, reader_id: NodeId) -> Tree:
    """Lets another stage read the plain copy that `cache_read` has just made."""
    reader, cache = tree.nodes.get(reader_id), Stage.of(copy)
    if not isinstance(reader, Block) or tree.position(reader) < tree.position(copy):
        raise ScheduleError(f"A consumer does not come after `{copy.name}` in its kernel.")
    require_stage(tree, reader)
    buffers = {cache.inputs[0]: cache.buffer}
    return tree.edit({reader: [rebuild(rewritten(reader), buffers=buffers)]})


def _packable_read(stage: Stage, source: Buffer, pack: Sequence[For]) -> Expr:
    """The block's one read of `source`, with the conditions that keep it in bounds."""

    def is_read(expr: Expr) -> bool:
        if isinstance(expr, Select) and isinstance(expr.otherwise, Literal):
            return not loads_in(expr.condition) and is_read(expr.then)
        return isinstance(expr, Load) and expr.buffer is source and not loads_in(*expr.indices)

    def reads(expr: Expr, conditional: bool) -> set[Expr | None]:
        if is_read(expr) or (isinstance(expr, Load) and expr.buffer is source):
            return {expr if is_read(expr) and not conditional else None}
        conditional |= isinstance(expr, Select) or (isinstance(expr, Binary) and expr.op in LOGICAL)
        return {read for operand in operands_of(expr) for read in reads(operand, conditional)}

    def moves_with_all(read: Expr | None) -> bool:
        moving = symbols_of(rebuild(read, bindings)) if read is not None else set()
        return all(loop.var in moving for loop in pack)

    bindings = {axis.var: axis.value for axis in stage.block.axes}
    found = reads(stage.store.value, False)
    if len(found) > 1 and None not in found:  # in `x @ x`, the loops say which operand is meant
        found = set(filter(moves_with_all, found))
    started = any(source in buffers_read(init) for init in stage.block.init)
    if started or len(found) != 1 or (read := found.pop()) is None:
        message = f"`{stage.name}` does not read `{source.name}` at one index in every iteration."
        raise ScheduleError(message, stage.block.span)
    return read


def _in_terms_of(tree: Tree, block: Block, read: Expr, pack: Sequence[For]) -> Expr:
    """`read` as a function of the packed loops, and zero where the block's guards skip it."""
    around = tree.loops_around(block)
    loops, listed = {loop.var for loop in around}, {loop.var for loop in pack}
    for loop in pack:
        if loop not in around or len(listed) < len(pack):
            message = f"`{loop.var}` is not a loop of `{block.name}`, or a loop is listed twice."
            raise ScheduleError(message, loop.span)
        if written_dim(loop.start) != 0 or symbols_of(loop.extent) & loops:
            message = f"The loop `{loop.var}` does not run from zero to a fixed size."
            raise ScheduleError(message, loop.span, hint="Pack before shortening it.")
    value = rebuild(read, {axis.var: axis.value for axis in block.axes})
    moving = symbols_of(value) & loops
    guards = [guard for guard in conjuncts(block.where) if symbols_of(guard) & moving]
    for loop in around:
        if loop.var in symbols_of(value, *guards) - listed:
            message = f"The read also moves with the loop `{loop.var}`."
            raise ScheduleError(message, block.span, hint="List that loop in `pack` too.")
    # The copy is made even if a loop that it leaves out is empty, and nothing would have been read.
    idle = [x for x in around if x.var not in listed and not symbols_of(x.extent) & loops]
    doubtful = [x for x in idle if not (isinstance(x.extent, Literal) and x.extent.value > 0)]
    if doubtful and (_may_divide_by_zero(value) or not _is_in_bounds(tree, block, read, pack)):
        guards += (binary(">", loop.extent, 0) for loop in doubtful)
    inside = conjunction(guards)
    return value if inside is None else Select(inside, value, literal(0, value.dtype))


def _may_divide_by_zero(read: Expr) -> bool:
    parts = (part for part in subexpressions(read) if isinstance(part, Binary))
    divisors = (part.right for part in parts if part.op in ("/", "//", "%", "truncmod"))
    return not all(isinstance(divisor, Literal) and divisor.value for divisor in divisors)


def _is_in_bounds(tree: Tree, block: Block, read: Expr, pack: Sequence[For]) -> bool:
    """Whether `read` stays inside its buffer in every iteration of the packed loops."""
    extents = [written_dim(loop.extent) for loop in pack]

    def is_within(index: Dim | None, size: Dim, ranges: Ranges) -> bool:
        # A padded tile is clamped to `size - 1`, but its loop is empty if that is negative.
        if any(extent is not None and ranges.proves(size - extent) for extent in extents):
            ranges = ranges.with_facts([size - 1])
        return index is not None and ranges.proves(index) and ranges.proves(size - 1 - index)

    (load,) = loads_in(read)
    return all(
        is_within(index, size, access.place.ranges)
        for access in tree.accesses([Stage.of(block).store], load.buffer)
        for index, size in zip(access.indices, load.buffer.shape, strict=True)
    )


def cache_write(tree: Tree, block: Block, which: int | str, scope: str) -> tuple[Tree, Block]:
    """Lets the block write a new buffer, which is copied to the old one after its loops."""
    stage = require_whole(tree, block)
    target = _choose(block, "writes", [stage.buffer], which)
    for reader in consumers(tree, stage):
        if tree.position(reader) == tree.position(block):
            message = f"{tree.name_of(reader)} reads `{target.name}` in the same loops."
            raise ScheduleError(message, reader.span, hint="Add the cache before moving blocks.")
    name = tree.fresh_name(f"{target.name}_{_checked(scope)}")
    cache = replace(target, name=name, scope=scope)

    axes = stage.dimensions
    extents = [axes[d].extent if d in axes else as_expr(1) for d in range(len(target.shape))]
    loops = [new_loop(f"ax{d}", extent, block) for d, extent in enumerate(extents)]
    value = Load(cache, tuple(loop.var for loop in loops))
    copy, copy_nest = copy_stage(name, target, loops, value, block)

    writer = rebuild(block, buffers={target: cache})
    tree = tree.edit({block: [writer]})
    top, alloc = tree.path(writer)[0], Alloc(cache, span=block.span)
    tree = tree.edit({top: [alloc, top, copy_nest]})
    return hoist_alloc(tree, alloc).noting(copy, alloc), copy


def set_scope(tree: Tree, block: Block, which: int | str, scope: str) -> Tree:
    """Makes the block's scratch buffer a cache in that scope."""
    stage = require_stage(tree, block)
    buffer = _choose(block, "writes", [stage.buffer], which)
    alloc = require_scratch(tree, stage)
    require_reads_within(tree, stage)
    return tree.with_buffer(buffer, replace(buffer, scope=_checked(scope))).noting(alloc)


def permute_buffer(tree: Tree, block: Block, order: Sequence[int]) -> Tree:
    """Stores the block's scratch buffer with its dimensions in another order."""
    stage = require_stage(tree, block)
    old, alloc = stage.buffer, require_scratch(tree, stage)
    dimensions = list(range(len(old.shape)))
    is_list = isinstance(order, list) and all(type(d) is int for d in order)
    if not is_list or sorted(order) != dimensions:
        raise ScheduleError(f"The order must list each of {dimensions} once, but is {order!r}.")
    new = replace(old, shape=tuple(old.shape[d] for d in order))
    return tree.with_layouts(
        Layout(alloc, new, lambda _, indices: tuple(indices[d] for d in order))
    )


def copy_stage(
    name: str, target: Buffer, like: Sequence[For], value: Expr, origin: Block
) -> tuple[Block, Statement]:
    """A stage `target[loops] = value` and its nest. `value` is written in the loops `like`."""
    loops = [new_loop(f"ax{d}", loop.extent, origin) for d, loop in enumerate(like)]
    axes = [
        Axis(Symbol(f"v{d}", x.var.dtype, signed=True), "spatial", x.start, x.extent, x.var)
        for d, x in enumerate(loops)
    ]
    value = substitute_expr(value, {x.var: axis.var for x, axis in zip(like, axes, strict=True)})
    store = Store(target, tuple(axis.var for axis in axes), value, span=origin.span)
    block = Block(name, tuple(axes), (store,), span=origin.span)
    return block, nest(loops, block)


def _choose(block: Block, verb: str, buffers: list[Buffer], which: int | str) -> Buffer:
    names = [buffer.name for buffer in buffers]
    if which in names or which in range(len(buffers)):
        return buffers[names.index(which) if isinstance(which, str) else which]
    listed = ", ".join(f"{i}: `{name}`" for i, name in enumerate(names)) or "nothing"
    raise ScheduleError(f"`{block.name}` has no buffer {which!r}. It {verb} {listed}.", block.span)


def _checked(scope: str) -> str:
    if scope not in SCOPES:
        raise ScheduleError(
            f"There is no scope {scope!r}.", hint=f"Use one of {', '.join(SCOPES)}."
        )
    return scope
