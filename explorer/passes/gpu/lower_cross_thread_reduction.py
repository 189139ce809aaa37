"""Reductions that threads share: each keeps a total of its own, and then they combine them.

    for t in threads(64):                   partial = 0
        for c in range(n):           =>     for t in threads(64):
            S += X[c * 64 + t]                  for c in range(n): partial += X[c * 64 + t]
                                            for d in 16, 8, 4, 2, 1: partial += shuffle(partial, d)
                                            totals[warp] = partial
                                            S = totals[0] + totals[1]

A shuffle reads a register of another thread in the warp. Between warps, and in blocks that are not
made of whole warps, the totals pass through shared memory. Every thread ends with the result.
The cost is linear in the kernel, for each reduction.
"""

import math
from dataclasses import replace

from explorer.diagnostics import ScheduleError, Span
from explorer.ir.arithmetic import as_expr, binary
from explorer.ir.empty_reductions import conjunction, conjuncts
from explorer.ir.loop_walk import all_statements, expressions_in, loads_in, rebuild, symbols_of
from explorer.ir.loops import Alloc, Barrier, Block, For, Let, Statement, Store
from explorer.ir.scalar import Binary, Buffer, Expr, Intrinsic, Literal, Load
from explorer.ir.threads import THREAD_TAGS, WARP, awaits_barriers, tag_of
from explorer.rewrite import Reason, Rewriter, Why, builtin_pass
from explorer.schedule.accesses import written_dim
from explorer.schedule.launches import bound_loops, reduction_threads, thread_loops
from explorer.schedule.ownership import in_registers
from explorer.schedule.primitives.reductions import neutral_of
from explorer.schedule.stages import as_update
from explorer.schedule.tree import Tree, nest, new_loop, origins, rewritten

SHUFFLED = Reason(
    "shuffles", "{threads} threads of a warp combine their totals in {steps} shuffles."
)
ACROSS_WARPS = Reason(
    "shuffles and shared memory",
    "Each warp combines its totals by shuffles, and {count} warps then meet in shared memory.",
)
IN_SHARED = Reason(
    "shared memory", "Shuffles do not fit these threads, so {count} totals meet in shared memory."
)

SHUFFLED_DTYPES = ("float32", "int32", "uint32")
ZERO = (as_expr(0),)


@builtin_pass("Cross-thread reduction", label="Shuffles", level="loops")
def LowerCrossThreadReduction(rw: Rewriter) -> None:
    """Gives each thread of a bound reduction its own total, and combines those by shuffles."""
    for name, kernel in rw.module.kernels.items():
        if not any(tag_of(statement) in THREAD_TAGS for statement in all_statements(kernel.body)):
            continue
        tree = before = Tree(kernel)
        for original in before.blocks:
            block = tree.nodes[original.id]
            if isinstance(block, Block) and (loops := reduction_threads(tree, block)):
                tree, why = _lowered(tree, block, loops, awaits_barriers(kernel))
                rw.remark("lowered", name, why, subject=block.name, node=original)
        if tree is not before:
            rw.replace_function(name, tree.kernel, why=None)
            rw.parents.update(origins(before, tree))


def _lowered(tree: Tree, block: Block, loops: list[For], is_synced_later: bool) -> tuple[Tree, Why]:
    match block.body, block.init:
        case (Store() as store,), () | (Store(),) if (update := as_update(store)) and all(
            isinstance(s, Store) and (s.buffer, s.indices) == (store.buffer, store.indices)
            for s in block.init
        ):
            op, element = update
        case _:
            message = (
                f"Threads share `{block.name}`, but it is not `B[i] = B[i] + value` or the like."
            )
            raise ScheduleError(message, block.span)
    span, target = store.span, Load(store.buffer, store.indices)
    partial = Buffer(tree.fresh_name(f"{block.name}_partial"), (1,), target.dtype, "local")
    own, neutral = Load(partial, ZERO), neutral_of(op, target.dtype)
    team = _Team(tree, block, loops, own, op)
    combining, why = team.combined(is_synced_later)

    # Here the reduction's loops are over, and those that run only once stand at their start.
    stepping = symbols_of(*(axis.value for axis in block.axes if axis.kind == "reduce"))
    values = {a.var: a.start if a.kind == "reduce" else a.value for a in block.axes}
    first = next((s.value for s in block.init if isinstance(s, Store)), target)
    total = own if first == neutral else Binary(op, first, own)
    guards = [test for test in conjuncts(block.where) if not symbols_of(test) & stepping]
    result = rebuild(Store(store.buffer, store.indices, total, span=span), values)
    name = tree.fresh_name(f"{block.name}_result")
    finish = Block(name, (), (result,), where=conjunction(guards), span=span)
    finish = rebuild(finish, {loop.var: loop.start for loop in loops})

    adding = replace(store, buffer=partial, indices=ZERO, value=Binary(op, own, element))
    axes = tuple(replace(a, kind="opaque") if a.kind == "reduce" else a for a in block.axes)
    tree = tree.edit({block: [rewritten(block, axes=axes, init=(), body=(adding,))]})
    outermost = tree.loop(loops[0].id)
    start: list[Statement] = [Alloc(partial, span=span), Store(partial, ZERO, neutral, span=span)]
    steps: list[Statement] = [*start, outermost, *combining, finish]
    if not bound_loops(tree, outermost):  # it all has to be one launch
        steps = [nest([_bound("block", 1, "blockIdx.x", block)], *steps)]
    tree = tree.edit({outermost: steps})

    # Every thread has the result, so it need not pass through memory.
    alloc = tree.allocs.get(store.buffer)
    is_alone = len(tree.writers[store.buffer]) == 1 and isinstance(first, Literal)
    if alloc and store.buffer.scope == "shared" and is_alone and bound_loops(tree, alloc):
        tree = in_registers(tree, alloc, ignored=[]) or tree
    return tree, why


class _Team:
    """The threads that share one total."""

    def __init__(self, tree: Tree, block: Block, loops: list[For], own: Load, op: str) -> None:
        self.tree, self.block, self.own, self.op = tree, block, own, op
        self.span: Span | None = block.span
        self.counts = _block_shape(bound_loops(tree, block)[0])
        self.tags = [tag for tag in THREAD_TAGS[::-1] if tag in map(tag_of, loops)]
        self.others = {x.thread: x for x in thread_loops(tree, loops[0])}
        _require_whole_block(tree, block, loops[0], self.counts)

    def combined(self, is_synced_later: bool) -> tuple[list[Statement], Why]:
        width, counts = self._shuffle_width(), dict(self.counts)
        distances = [width >> step for step in range(1, width.bit_length())]
        theirs = (Intrinsic("shuffle_xor", (self.own, Literal(d, "int32"))) for d in distances)
        shuffles: list[Statement] = [self._adding(value) for value in theirs]
        counts["threadIdx.x"] //= width
        if (count := math.prod(counts[tag] for tag in self.tags)) == 1:
            return shuffles, SHUFFLED(threads=width, steps=len(distances))
        alloc, write, read = self._through_memory(counts, width)
        barriers = [] if is_synced_later else [Barrier(span=self.span), Barrier(span=self.span)]
        steps = [*shuffles, alloc, write, *barriers[:1], read, *barriers[1:]]
        return steps, (ACROSS_WARPS if shuffles else IN_SHARED)(count=count)

    def _shuffle_width(self) -> int:
        """How many neighbours along x are sure to be in one warp."""
        is_whole = math.prod(self.counts.values()) % WARP == 0
        if "threadIdx.x" in self.tags and is_whole and self.own.dtype in SHUFFLED_DTYPES:
            return math.gcd(self.counts["threadIdx.x"], WARP)
        return 1

    def _through_memory(self, counts: dict[str, int], width: int) -> tuple[Alloc, Statement, Block]:
        block, span, tree = self.block, self.span, self.tree
        team: list[Expr] = [binary("-", x.var, x.start) for x in self.others.values()]
        shape = tuple(self.counts[tag or ""] for tag in self.others)
        shape += tuple(counts[tag] for tag in self.tags)
        totals = Buffer(tree.fresh_name(f"{block.name}_totals"), shape, self.own.dtype, "shared")

        writers = [_bound(f"t{tag[-1]}", self.counts[tag], tag, block) for tag in self.tags]
        slot: list[Expr] = [loop.var for loop in writers]
        is_first = binary("==", binary("%", slot[-1], width), 0) if width > 1 else None
        slot[-1] = binary("//", slot[-1], width)
        store = Store(totals, (*team, *slot), self.own, span=span)
        write = Block(f"{totals.name}_write", (), (store,), where=is_first, span=span)

        readers = [new_loop(f"u{tag[-1]}", as_expr(counts[tag]), block) for tag in self.tags]
        adding = self._adding(Load(totals, (*team, *(loop.var for loop in readers))))
        start = Store(self.own.buffer, ZERO, neutral_of(self.op, self.own.dtype), span=span)
        read = Block(f"{totals.name}_read", (), (start, nest(readers, adding)), span=span)
        return Alloc(totals, span=span), nest(writers, write), read

    def _adding(self, value: Expr) -> Store:
        return Store(self.own.buffer, ZERO, Binary(self.op, self.own, value), span=self.span)


def _require_whole_block(tree: Tree, block: Block, outermost: For, counts: dict[str, int]) -> None:
    """All the threads combine, and then store the result, just after the `outermost` loop."""
    launch = bound_loops(tree, block)[0]
    varying = {s.var for s in all_statements((launch,)) if isinstance(s, Let)}
    varying |= {loop.var for loop in thread_loops(tree, outermost)}
    for holder in tree.path(block)[len(tree.path(launch)) - 1 : -1]:
        exprs = list(expressions_in(holder))
        if holder.id == outermost.id or tree.is_under(holder, outermost):
            is_partial = not isinstance(holder, For)
        elif isinstance(holder, For) and holder.thread in counts:
            is_partial = written_dim(holder.extent) != counts[holder.thread]
        else:
            is_partial = bool(symbols_of(*exprs) & varying or loads_in(*exprs))
        if is_partial:
            message = f"Only some of a block's threads reach the reduction of `{block.name}`."
            raise ScheduleError(message, holder.span, hint="Use T.where, and equal extents.")


def _block_shape(launch: For) -> dict[str, int]:
    counts = dict.fromkeys(THREAD_TAGS, 1)
    for loop in all_statements((launch,)):
        if isinstance(loop, For) and (tag := tag_of(loop)) and tag in counts:
            if not isinstance(extent := written_dim(loop.extent), int):
                message = f"A block has a fixed size, but the extent of `{loop.var}` is not fixed."
                raise ScheduleError(message, loop.span)
            counts[tag] = max(counts[tag], extent)
    return counts


def _bound(name: str, extent: int, tag: str, like: Statement) -> For:
    return replace(new_loop(name, as_expr(extent), like), kind="thread_binding", thread=tag)
