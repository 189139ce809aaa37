"""From a scheduled tree to the kernel that runs: each cache shrinks to the tile that is in use.

    Y = alloc(128, 128)                     for i in range(128):
    for i in range(128):              =>        Y = alloc(128)
        for j ...: Y[i, j] = ...                for j ...: Y[j] = ...
        for j ...: C[i, j] = f(Y[i, j])         for j ...: C[i, j] = f(Y[j])

Primitives work on the left form, where an element has one name everywhere.
"""

from dataclasses import replace

from explorer.ir.arithmetic import binary
from explorer.ir.empty_reductions import conjunction, with_empty_reductions
from explorer.ir.identity import edited
from explorer.ir.loop_walk import all_statements, expressions_in, rebuild, symbols_of
from explorer.ir.loops import Alloc, Block, For, IfElse, Kernel, Statement, Store
from explorer.ir.scalar import Expr
from explorer.schedule.accesses import hull, index_expr
from explorer.schedule.dependence import carried
from explorer.schedule.launches import launches, reduction_threads
from explorer.schedule.ownership import sharing_threads, with_loop_axes, with_owner
from explorer.schedule.primitives.alignment import with_padded_rows
from explorer.schedule.ranges import mentions
from explorer.schedule.tree import Indices, Layout, Tree, rewritten
from explorer.symbolic import Dim, maximum, substitute


def compact(tree: Tree) -> Kernel:
    caches = [alloc for alloc in tree.allocs.values() if alloc.id in tree.caches]
    tree = _moved(tree, {alloc: home for alloc in caches if (home := _home_of(tree, alloc))})
    sharing = {alloc: sharing_threads(tree, alloc) for alloc in caches}
    smaller = (_shrunk(tree, alloc, sharing[alloc]) for alloc in caches if tree.parent(alloc))
    tree = tree.with_layouts(*filter(None, smaller))
    if launches(tree):
        for alloc in caches:
            tree = with_owner(tree, alloc.id, sharing[alloc])
        shared = [x for x in tree.blocks if _uses_loops(tree, x) and reduction_threads(tree, x)]
        tree = tree.edit({block: [with_loop_axes(tree, block)] for block in shared})
    for block in [block for block in tree.blocks if block.init and _uses_loops(tree, block)]:
        tree = replace(tree, kernel=with_empty_reductions(tree.kernel, only=block))
    blocks = [block for block in tree.blocks if _uses_loops(tree, block)]
    return tree.edit({block: [_without_axes(block)] for block in blocks}).kernel


def _home_of(tree: Tree, alloc: Alloc) -> For | None:
    """`alloc` can move into each loop that holds all its uses and passes no value to the next."""
    paths = [tree.path(user) for user in tree.users(alloc.buffer)]
    loops: list[For] = []
    for holders in list(zip(*paths, strict=False))[len(tree.path(alloc)) - 1 :]:
        loop = holders[0]
        if len(set(holders)) > 1 or not isinstance(loop, For) or loop.kind == "vectorized":
            break
        loops.append(loop)
    home = None
    # Once the buffer is inside a loop, that loop stands still, and more may be proved of the rest.
    while loops and loops[0] not in (carrying := carried(tree, loops, alloc.buffer)):
        passed = loops.index(carrying[0]) if carrying else len(loops)
        home, loops = loops[passed - 1], loops[passed:]
    return home


def _moved(tree: Tree, homes: dict[Alloc, For]) -> Tree:
    tree = tree.edit(dict.fromkeys(homes, ()))
    for id in dict.fromkeys(home.id for home in homes.values()):
        home, arriving = tree.loop(id), [x for x in reversed(homes) if homes[x].id == id]
        tree = tree.edit({home: [edited(home, body=(*arriving, *home.body))]})
    return tree


def _shrunk(tree: Tree, alloc: Alloc, sharing: list[For]) -> Layout | None:
    old, ranges = alloc.buffer, tree.place(alloc).ranges
    users = tree.users(old)
    if not all(isinstance(user, Store) for user in users):
        return None
    accesses = list(tree.accesses(users, old))
    once = {v: ends[0] for v, ends in ranges.loops.items() if ends and ends[0] == ends[1]}
    resting = [var for var in ranges.loops if all(var is not loop.var for loop in sharing)]
    kept: dict[int, tuple[Dim, Dim]] = {}  # a dimension's offset and new size
    for d, whole in enumerate(old.shape):
        kept[d] = 0, whole
        if ends := hull(accesses, d, resting):
            low = ranges.simplify(substitute(ends[0], once))
            extent = ranges.simplify(substitute(ends[1], once) - low + 1)
            size = ranges.ceiling(extent) or ranges.extreme(extent, ranges.loops, upper=True)
            if size == 1:
                del kept[d]
            elif size is not None and not (low == 0 and ranges.proves(size - whole)):
                kept[d] = low, maximum(size, 0)
    shape = tuple(size for _, size in kept.values()) or (1,)
    if len(shape) > 1 and not launches(tree):  # on a GPU, only shared memory is padded
        shape = with_padded_rows(tree, old, shape)
    new = replace(old, shape=shape)

    def within_tile(user: Statement, indices: Indices) -> Indices:
        def shifted(index: Expr, offset: Dim) -> Expr:
            dim = tree.place(user).dim(index)
            if dim is None or (offset == 0 and not mentions(dim, once)):
                return index
            return index_expr(substitute(dim, once) - offset, index.dtype)

        found = tuple(shifted(indices[d], offset) for d, (offset, _) in kept.items())
        return found or (index_expr(0, "int64"),)

    return Layout(alloc, new, within_tile)


def _uses_loops(tree: Tree, block: Block) -> bool:
    if not block.axes:
        return False
    exprs = [x for s in all_statements(block.init + block.body) for x in expressions_in(s)]
    return not symbols_of(*exprs).isdisjoint(loop.var for loop in tree.loops_around(block))


def _without_axes(block: Block) -> Block:
    """A block that indexes a tile speaks of loops, and then TVMScript allows it no axes."""
    values = {axis.var: axis.value for axis in block.axes}
    body = rebuild(block.body, values)
    starting = [binary("==", a.value, a.start) for a in block.axes if a.kind == "reduce"]
    if (first := conjunction(starting)) is not None and block.init:
        body = (IfElse(first, rebuild(block.init, values), span=block.span), *body)
    return rewritten(block, axes=(), init=(), body=body)
