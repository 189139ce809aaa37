"""Finding one's way about the bound loops of a kernel. `ir/threads.py` says what they mean."""

from explorer.diagnostics import ScheduleError
from explorer.ir.loop_walk import all_statements, buffers_read, expressions_in, symbols_of
from explorer.ir.loops import Alloc, Block, For, Let, Statement
from explorer.ir.threads import THREAD_TAGS, tag_of
from explorer.schedule.accesses import written_dim
from explorer.schedule.tree import Tree


def launches(tree: Tree) -> list[For]:
    """The outermost bound loops."""
    bound = [loop for loop in tree.every(For) if loop.thread and tag_of(loop)]
    return [loop for loop in bound if not bound_loops(tree, loop)]


def bound_loops(tree: Tree, node: Statement) -> list[For]:
    """The bound loops around `node`, outermost first."""
    return [x for x in tree.path(node)[:-1] if isinstance(x, For) and tag_of(x)]


def thread_loops(tree: Tree, node: Statement) -> list[For]:
    return [loop for loop in bound_loops(tree, node) if loop.thread in THREAD_TAGS]


def is_common(tree: Tree, alloc: Alloc, threads: For) -> bool:
    """Whether the iterations of `threads` fill this shared cache alike, so one copy serves all."""
    buffer = alloc.buffer
    if buffer.scope != "shared" or alloc.id not in tree.caches or not tree.is_under(alloc, threads):
        return False
    lets = [s for s in all_statements(threads.body) if isinstance(s, Let)]
    is_updated = any(buffer in buffers_read(writer) for writer in tree.writers[buffer])
    for writer in tree.writers[buffer]:
        holders, block = tree.path(writer)[len(tree.path(threads)) :], tree.block_of(writer)
        used = symbols_of(*(expr for s in (*lets, *holders) for expr in expressions_in(s)))
        is_shared_out = any(tag_of(holder) == threads.thread for holder in holders)
        is_stage = block is not None and block.id in tree.stages
        if threads.var in used or not is_stage or (is_updated and not is_shared_out):
            return False
    return True


def reduction_threads(tree: Tree, block: Block) -> list[For]:
    """If threads share the block's reduction, its loops from the outermost reducing one."""
    stepping = symbols_of(*(axis.value for axis in block.axes if axis.kind == "reduce"))
    around = tree.loops_around(block) if stepping else []
    shared = [loop for loop in around if loop.var in stepping and tag_of(loop) in THREAD_TAGS]
    if not shared:
        return []
    loops = around[next(i for i, loop in enumerate(around) if loop.var in stepping) :]
    spatial = symbols_of(*(axis.value for axis in block.axes if axis.kind != "reduce"))
    problem = f"Threads share the reduction of `{block.name}` along `{shared[0].var}`"
    for loop in loops:
        if (loop.var in spatial or loop.var not in stepping) and written_dim(loop.extent) != 1:
            message = f"{problem}, so `{loop.var}` must be outside all the reduction's loops."
            raise ScheduleError(message, loop.span, hint="Reorder the loops first.")
    tags = [loop.thread for loop in thread_loops(tree, block)]
    for loop in shared:
        if tags.count(loop.thread) > 1:
            raise ScheduleError(f"{problem}, but {loop.thread} has another loop here.", loop.span)
    return loops
