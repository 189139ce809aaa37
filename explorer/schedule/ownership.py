"""Which memory of a GPU a cache lives in: each thread's registers, or the block's shared memory.

    Y = alloc(256, "local")                         Y = alloc(8, "local")
    for c, t, v in grid(2, threads(32), 4):   =>    for c, t, v in grid(2, threads(32), 4):
        Y[c * 128 + t * 4 + v] = ...                    Y[c * 4 + v] = ...

If every access has the thread's index as the same digit, each thread keeps only its own elements.
A "local" cache whose values do pass between threads becomes a shared one.
"""

from dataclasses import replace

from explorer.ir.arithmetic import binary
from explorer.ir.identity import NodeId
from explorer.ir.loop_walk import all_statements, expressions_in, rebuild, symbols_of
from explorer.ir.loops import Alloc, Axis, Block, For, Statement, Store
from explorer.ir.scalar import Expr, Load
from explorer.ir.threads import THREAD_TAGS
from explorer.schedule.accesses import Access, index_expr, written_dim
from explorer.schedule.launches import bound_loops, is_common, thread_loops
from explorer.schedule.primitives.alignment import with_padded_rows
from explorer.schedule.ranges import mentions
from explorer.schedule.stages import extent_of
from explorer.schedule.tree import Indices, Layout, Tree, rewritten
from explorer.symbolic import Dim, Symbol, terms_of
from explorer.symbolic.dim import from_terms


def sharing_threads(tree: Tree, alloc: Alloc) -> list[For]:
    """The loops around a cache whose threads all use one copy of it."""
    return [loop for loop in thread_loops(tree, alloc) if is_common(tree, alloc, loop)]


def with_owner(tree: Tree, id: NodeId, sharing: list[For]) -> Tree:
    """Lays out a cache, which has shrunk to its tile, for the threads that use it."""
    alloc = tree.nodes[id]
    assert isinstance(alloc, Alloc)
    buffer, around = alloc.buffer, thread_loops(tree, alloc)
    if not bound_loops(tree, alloc):
        users = [bound_loops(tree, user)[:1] for user in tree.users(buffer)]
        is_launched = all(users) and len({loop for found in users for loop in found}) == 1
        return tree.with_buffer(buffer, replace(buffer, scope="global")) if is_launched else tree
    if buffer.scope == "local" or (around and buffer.scope == "global"):
        if private := in_registers(tree, alloc, ignored=around):
            return private
    elif buffer.scope == "global":
        return tree
    return _shared(tree, alloc, [x for x in around if x.id not in {y.id for y in sharing}])


def in_registers(tree: Tree, alloc: Alloc, ignored: list[For]) -> Tree | None:
    """The buffer as a local one, if no value passes between threads of loops not `ignored`."""
    for tag in THREAD_TAGS:
        users = tree.users(alloc.buffer)
        loops = {
            user: [x for x in thread_loops(tree, user) if x.thread == tag and x not in ignored]
            for user in users
        }
        if not any(loops[writer] for writer in tree.writers[alloc.buffer]):
            continue  # each thread computes all of it
        if not all(len(found) == 1 and isinstance(user, Store) for user, found in loops.items()):
            return None
        smaller = _without_digit(tree, alloc, {user: found[0] for user, found in loops.items()})
        if smaller is None:
            return None
        tree, ignored = smaller, [smaller.loop(loop.id) for loop in ignored]
        alloc = next(x for x in tree.allocs.values() if x.id == alloc.id)
    if alloc.buffer.scope == "shared":
        return tree.with_buffer(alloc.buffer, replace(alloc.buffer, scope="local"))
    return tree


def _without_digit(tree: Tree, alloc: Alloc, loops: dict[Statement, For]) -> Tree | None:
    accesses = list(tree.accesses(loops, alloc.buffer))
    counts = [written_dim(loop.extent) for loop in loops.values() if written_dim(loop.start) == 0]
    constants = [count for count in counts if isinstance(count, int)]
    if len(constants) < len(loops) or not accesses:
        return None
    first, count = accesses[0], max(1, *constants)
    for d, index in enumerate(first.indices):
        stride = 0 if index is None else terms_of(index).get((loops[first.statement].var,), 0)
        if stride <= 0:
            continue
        rests = [_other_digits(x, d, loops[x.statement].var, stride, count) for x in accesses]
        found = {a: rest for a, rest in zip(accesses, rests, strict=True) if rest is not None}
        if len(found) == len(accesses):
            whole = (alloc.buffer.shape[d] + stride * count - 1) // (stride * count) * stride
            return _with_indices(tree, alloc, d, found, whole)
    return None


def _other_digits(access: Access, d: int, thread: Symbol, stride: int, count: int) -> Dim | None:
    """`high * stride + low`, if the index is `(high * count + thread) * stride + low`."""
    if (index := access.indices[d]) is None or mentions(index - thread * stride, [thread]):
        return None
    terms = terms_of(index - thread * stride)
    high = from_terms({p: w // count for p, w in terms.items() if w % (stride * count) == 0})
    low = from_terms({p: w for p, w in terms.items() if w % (stride * count)})
    ranges = access.place.ranges
    return high + low if ranges.proves(low) and ranges.proves(stride - 1 - low) else None


def _with_indices(tree: Tree, alloc: Alloc, d: int, found: dict[Access, Dim], whole: Dim) -> Tree:
    reach = [access.place.ranges.ceiling(index) for access, index in found.items()]
    size = whole if None in reach else max(n or 0 for n in reach) + 1
    new = {(x.statement.id, x.element.indices): index for x, index in found.items()}

    def where(user: Statement, indices: Indices) -> Indices:
        index = index_expr(new[user.id, indices], indices[d].dtype)
        return (*indices[:d], index, *indices[d + 1 :])

    shape = (*alloc.buffer.shape[:d], size, *alloc.buffer.shape[d + 1 :])
    return tree.with_layouts(Layout(alloc, replace(alloc.buffer, shape=shape), where))


def _shared(tree: Tree, alloc: Alloc, apart: list[For]) -> Tree:
    """The buffer in shared memory, with a copy for each iteration of the loops `apart`."""
    old = alloc.buffer
    shape = with_padded_rows(tree, old, (*map(extent_of, apart), *old.shape))
    if (shape, "shared") == (old.shape, old.scope):
        return tree
    new = replace(old, shape=shape, scope="shared")
    copy = tuple(binary("-", loop.var, loop.start) for loop in apart)

    def load(part: Expr) -> Expr:
        is_old = isinstance(part, Load) and part.buffer is old
        return Load(new, (*copy, *part.indices)) if is_old and isinstance(part, Load) else part

    for id in [user.id for user in tree.users(old)]:
        user = rebuild(tree.nodes[id], change=load)
        if isinstance(user, Store) and user.buffer is old:
            user = replace(user, buffer=new, indices=(*copy, *user.indices))
        tree = tree.edit({user: [user]})
    return tree.edit({alloc: [replace(alloc, buffer=new)]})


def with_loop_axes(tree: Tree, block: Block) -> Block:
    """A reduction among threads must keep its axes, so the loops that it names become axes too."""
    inside = all_statements(block.init + block.body)
    named = symbols_of(*(expr for statement in inside for expr in expressions_in(statement)))
    stepping = symbols_of(*(axis.value for axis in block.axes if axis.kind == "reduce"))
    axes = [
        Axis(
            Symbol(f"v{loop.var.name}", loop.var.dtype, signed=True),
            "reduce" if loop.var in stepping else "spatial",
            loop.start,
            loop.extent,
            loop.var,
        )
        for loop in tree.loops_around(block)
        if loop.var in named
    ]
    names: dict[Symbol, Expr] = {x.value: x.var for x in axes if isinstance(x.value, Symbol)}
    init, body = rebuild((block.init, block.body), names)
    return rewritten(block, axes=(*block.axes, *axes), init=init, body=body)
