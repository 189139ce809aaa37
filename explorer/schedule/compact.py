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
from explorer.ir.loop_walk import all_statements, expressions_in, map_expr, rebuild
from explorer.ir.loops import Alloc, Block, For, IfElse, Kernel, Statement, Store
from explorer.ir.scalar import Expr, Load
from explorer.schedule.accesses import hull, index_expr
from explorer.schedule.dependence import carried
from explorer.schedule.tree import Tree, rewritten, symbols_of
from explorer.symbolic import Dim, maximum, substitute


def compact(tree: Tree) -> Kernel:
    caches = [alloc for alloc in tree.allocs.values() if alloc.id in tree.caches]
    for alloc in caches:
        tree = _sink(tree, alloc)
    for alloc in caches:
        if tree.parent(alloc):
            tree = _shrink(tree, alloc)
    for block in [block for block in tree.blocks if _uses_loops(tree, block) and block.init]:
        tree = Tree(with_empty_reductions(tree.kernel, only=block))
    blocks = [block for block in tree.blocks if _uses_loops(tree, block)]
    return tree.edit({block: [_without_axes(block)] for block in blocks}).kernel


def _sink(tree: Tree, alloc: Alloc) -> Tree:
    """Moves `alloc` into each loop that holds all its uses and passes no value on to the next."""
    paths = [tree.path(user) for user in tree.users(alloc.buffer)]
    home = None
    for holders in list(zip(*paths, strict=False))[len(tree.path(alloc)) - 1 :]:
        loop = holders[0]
        if len(set(holders)) > 1 or not isinstance(loop, For) or loop.kind == "vectorized":
            break
        if carried(tree, [loop], alloc.buffer):
            break
        home = loop
    if home is None:
        return tree
    return tree.edit({alloc: [], home: [replace(home, body=(alloc, *home.body))]})


def _shrink(tree: Tree, alloc: Alloc) -> Tree:
    old, ranges = alloc.buffer, tree.place(alloc).ranges
    users = tree.users(old)
    if not all(isinstance(user, Store) for user in users):
        return tree
    accesses = list(tree.accesses(users, old))
    once = {v: ends[0] for v, ends in ranges.loops.items() if ends and ends[0] == ends[1]}
    kept: dict[int, tuple[Dim, Dim]] = {}  # a dimension's offset and new size
    for d, whole in enumerate(old.shape):
        kept[d] = 0, whole
        if ends := hull(accesses, d, ranges.loops):
            low = ranges.simplify(substitute(ends[0], once))
            extent = ranges.simplify(substitute(ends[1], once) - low + 1)
            size = ranges.ceiling(extent) or ranges.extreme(extent, ranges.loops, upper=True)
            if size == 1:
                del kept[d]
            elif size is not None and not (low == 0 and ranges.proves(size - whole)):
                kept[d] = low, maximum(size, 0)
    new = replace(old, shape=tuple(size for _, size in kept.values()) or (1,))

    def moved(store: Store) -> Store:
        place = tree.place(store)

        def shifted(index: Expr, offset: Dim) -> Expr:
            dim = place.dim(index)
            return index if dim is None or offset == 0 else index_expr(dim - offset, index.dtype)

        def element(part: Expr) -> Expr:
            if not isinstance(part, Load) or part.buffer is not old:
                return part
            indices = tuple(shifted(part.indices[d], offset) for d, (offset, _) in kept.items())
            return Load(new, indices or (index_expr(0, "int64"),))

        target = map_expr(Load(store.buffer, store.indices), element)
        assert isinstance(target, Load)
        value = map_expr(store.value, element)
        return replace(store, buffer=target.buffer, indices=target.indices, value=value)

    edits: dict[Statement, list[Statement]] = {alloc: [replace(alloc, buffer=new)]}
    return tree.edit(edits | {user: [moved(user)] for user in users if isinstance(user, Store)})


def _uses_loops(tree: Tree, block: Block) -> bool:
    if not block.axes:
        return False
    exprs = [x for s in all_statements(block.init + block.body) for x in expressions_in(s)]
    return bool(symbols_of(*exprs) & {loop.var for loop in tree.loops_around(block)})


def _without_axes(block: Block) -> Block:
    """A block that indexes a tile speaks of loops, and then TVMScript allows it no axes."""
    values = {axis.var: axis.value for axis in block.axes}
    body = rebuild(block.body, values)
    starting = [binary("==", a.value, a.start) for a in block.axes if a.kind == "reduce"]
    if (first := conjunction(starting)) is not None and block.init:
        body = (IfElse(first, rebuild(block.init, values), span=block.span), *body)
    return rewritten(block, axes=(), init=(), body=body)
