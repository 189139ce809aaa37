"""Software pipelining: fetch the next tile into registers while this one is in use.

    for k in range(n):                  next = A[tile 0]
        S = A[tile k]           =>      for k in range(n):
        use(S)                              S = next
                                            if k + 1 < n: next = A[tile k + 1]
                                            use(S)

A load from global memory takes hundreds of cycles, but a thread waits only when it needs the value.
The cost is linear in the kernel, for each marked loop.
"""

import math
from dataclasses import replace

from explorer.ir.arithmetic import as_expr, binary
from explorer.ir.loop_walk import all_statements, loads_in, parts_in, rebuild, symbols_of
from explorer.ir.loops import Alloc, Block, For, IfElse, Statement, Store
from explorer.ir.scalar import Buffer, Expr, Load
from explorer.ir.threads import tag_of
from explorer.rewrite import Reason, Rewriter, builtin_pass
from explorer.schedule.accesses import written_dim
from explorer.schedule.for_gpus import PIPELINED
from explorer.schedule.launches import bound_loops
from explorer.schedule.tree import Tree, nest, origins
from explorer.symbolic import Symbol

AHEAD = Reason("fetched ahead", "Its next tile is on its way while `{loop}` works on this one.")
NOTHING = Reason("no copies", "It does not begin with a small copy from global to shared memory.")

MOST_REGISTERS = 32  # for one copy


@builtin_pass("Software pipelining", label="Prefetch", level="loops")
def InjectSoftwarePipeline(rw: Rewriter) -> None:
    """In loops that a schedule has marked, loads each shared tile one iteration early."""
    for name, kernel in rw.module.kernels.items():
        loops = [s for s in all_statements(kernel.body) if isinstance(s, For)]
        tree = before = Tree(kernel)
        for marked in [loop for loop in loops if PIPELINED in loop.attrs]:
            loop = tree.loop(marked.id)
            copies = _leading_copies(tree, loop)
            for copy in copies:
                why = AHEAD(loop=loop.var.name)
                rw.remark("moved", name, why, subject=copy.store.buffer.name, node=copy.block)
            if copies:
                tree = tree.edit({loop: _pipelined(loop, copies)})
            else:
                rw.remark("kept", name, NOTHING, subject=loop.var.name, node=marked)
        if tree is not before:
            rw.replace_function(name, tree.kernel, why=None)
            rw.parents.update(origins(before, tree))


class _Copy:
    """A nest of loops around one store. Each thread holds what its unbound loops visit."""

    def __init__(self, tree: Tree, loops: list[For], block: Block, store: Store) -> None:
        self.loops, self.block, self.store = loops, block, store
        own = [loop for loop in loops if not tag_of(loop)]
        sizes = [written_dim(x.extent) if written_dim(x.start) == 0 else None for x in own]
        shape = tuple(n if isinstance(n, int) else MOST_REGISTERS + 1 for n in sizes)
        self.fits = math.prod(shape) <= MOST_REGISTERS
        name = tree.fresh_name(f"{store.buffer.name}_next")
        held = Buffer(name, shape or (1,), store.buffer.dtype, "local")
        self.held = Load(held, tuple(loop.var for loop in own) or (as_expr(0),))

    def fetch(self, loop: For, iteration: Expr) -> Statement:
        values = {axis.var: axis.value for axis in self.block.axes}
        store = replace(self.store, buffer=self.held.buffer, indices=self.held.indices)
        block = Block(self.held.buffer.name, (), (rebuild(store, values),), where=self.block.where)
        loops = [replace(x, kind="unroll") if x.kind == "serial" else x for x in self.loops]
        fresh: dict[Symbol, Expr] = {
            x.var: Symbol(x.var.name, x.var.dtype, signed=True) for x in loops
        }
        whole = nest(loops, replace(block, span=self.block.span))
        return rebuild(whole, fresh | {loop.var: iteration}, copy=True)

    def deliver(self) -> Statement:
        values = {axis.var: axis.value for axis in self.block.axes}
        store = rebuild(replace(self.store, value=self.held), values)
        along = symbols_of(*store.indices[-1:])

        def marked(loop: For) -> For:
            is_kept = tag_of(loop) or (loop.kind == "vectorized" and loop.var in along)
            return loop if is_kept else replace(loop, kind="unroll")

        block = replace(self.block, axes=(), body=(store,), reads=None, writes=None)
        return nest(map(marked, self.loops), block)


def _leading_copies(tree: Tree, loop: For) -> list[_Copy]:
    """The copies that `loop` begins with, of memory that stays as it is during the launch."""
    launch = bound_loops(tree, loop)[:1]
    if not launch or loop.kind != "serial" or loads_in(loop.start, loop.extent):
        return []
    written = {s.buffer for s in all_statements((*launch,)) if isinstance(s, Store)}
    copies: list[_Copy] = []
    for statement in loop.body:
        if isinstance(statement, Alloc):
            continue
        nested = [*all_statements((statement,))]
        if len(nested) < 3:
            break
        *loops, block, store = nested
        is_nest = all(isinstance(x, For) and len(x.body) == 1 for x in loops)
        if not (is_nest and isinstance(block, Block) and isinstance(store, Store)) or block.init:
            break
        loads = (part for part in parts_in(*loops, block, store) if isinstance(part, Load))
        copy = _Copy(tree, [x for x in loops if isinstance(x, For)], block, store)
        is_steady = not any(load.buffer in written for load in loads)
        if not (is_steady and copy.fits and store.buffer.scope == "shared"):
            break
        copies.append(copy)
    return copies


def _pipelined(loop: For, copies: list[_Copy]) -> list[Statement]:
    def fetching(iteration: Expr) -> IfElse:
        exists = binary("<", binary("-", iteration, loop.start), loop.extent)
        return IfElse(exists, tuple(x.fetch(loop, iteration) for x in copies), span=loop.span)

    moved = {copy.loops[0]: copy.deliver() for copy in copies}
    body = [moved.get(s, s) if isinstance(s, For) else s for s in loop.body]
    body.insert(loop.body.index(copies[-1].loops[0]) + 1, fetching(binary("+", loop.var, 1)))
    attrs = {key: value for key, value in loop.attrs.items() if key != PIPELINED}
    held = [Alloc(copy.held.buffer, span=loop.span) for copy in copies]
    return [*held, fetching(loop.start), replace(loop, body=tuple(body), attrs=attrs)]
