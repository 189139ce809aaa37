"""Giving each iteration its own scratch, where a procedure reuses one buffer for all of them.

total = alloc(())                   for i in range(m):
for i in range(m):            =>        total = alloc(())
    total[()] = 0                       total[()] = 0
    ...                                 ...
"""

from dataclasses import replace

from explorer.diagnostics import ScheduleError
from explorer.ir.loop_walk import buffers_read
from explorer.ir.loops import Alloc, CallKernel, For, Statement, Store, View
from explorer.schedule.accesses import written_dim
from explorer.schedule.tree import Tree


def privatize(tree: Tree, loop: For, name: str) -> Tree:
    alloc = next((x for x in tree.allocs.values() if x.buffer.name == name), None)
    if alloc is None or tree.is_under(alloc, loop):
        raise ScheduleError(f"No scratch buffer {name!r} is allocated outside `{loop.var}`.")
    if not starts_afresh(tree, loop, alloc):
        message = f"A value may pass through `{name}` into or out of an iteration of `{loop.var}`."
        raise ScheduleError(message, loop.span)
    tree = tree.edit({alloc: []})
    loop = tree.loop(loop.id)
    return tree.edit({loop: [replace(loop, body=(alloc, *loop.body))]})


def starts_afresh(tree: Tree, loop: For, alloc: Alloc) -> bool:
    """Whether only `loop` uses the buffer, and always overwrites all of it first."""
    users = tree.users(alloc.buffer)
    is_opaque = any(isinstance(node, View | CallKernel) for node in tree.nodes.values())
    if is_opaque or not users or not all(tree.is_under(user, loop) for user in users):
        return False
    first = next(node for node in tree.nodes.values() if node in users)
    if not isinstance(first, Store) or alloc.buffer in buffers_read(first):
        return False
    own = tree.own_loops(first)
    filling = own[len(own) - min(len(own), len(first.indices)) :]
    start: Statement = filling[0] if filling else first
    holder = tree.parent(start)
    if not isinstance(holder, For) or not all(tree.is_under(user, holder) for user in users):
        return False
    whole = {(x.var, written_dim(x.extent)) for x in filling if written_dim(x.start) == 0}
    wanted = [pair for pair in zip(first.indices, alloc.buffer.shape, strict=True) if pair[1] != 1]
    return loop in tree.path(holder) and len(wanted) == len(filling) and set(wanted) == whole
