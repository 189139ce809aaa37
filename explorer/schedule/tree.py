"""A kernel under transformation, indexed so that a primitive can find its way about."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import TypeAlias

from explorer.diagnostics import ScheduleError
from explorer.ir.identity import Names, NodeId
from explorer.ir.loop_walk import all_statements, bodies_in, expressions_in, rebuild, subexpressions
from explorer.ir.loops import (
    Alloc,
    Assert,
    Attribute,
    Block,
    For,
    IfElse,
    Kernel,
    Let,
    Statement,
    Statements,
    Store,
)
from explorer.ir.scalar import Buffer, Expr, Literal, Load
from explorer.schedule.accesses import Access, Place, accesses_of
from explorer.schedule.ranges import Ranges
from explorer.symbolic import Symbol, bounds

Indices: TypeAlias = tuple[Expr, ...]


@dataclass(frozen=True, eq=False)
class Tree:
    """A primitive takes one tree and returns another, so a refusal leaves nothing half done.

    `stages` are the blocks proved to compute what their axes say (see `stages.py`). `caches` are
    the allocations that the schedule made or moved, and so may shrink (see `compact.py`).
    """

    kernel: Kernel
    stages: frozenset[NodeId] = frozenset()
    caches: frozenset[NodeId] = frozenset()

    # Finding statements

    @cached_property
    def nodes(self) -> dict[NodeId, Statement]:
        """Every statement, in source order."""
        return {node.id: node for node in all_statements(self.kernel.body)}

    @cached_property
    def _parents(self) -> dict[NodeId, Statement]:
        return {c.id: s for s in self.nodes.values() for body in bodies_in(s) for c in body}

    @cached_property
    def blocks(self) -> list[Block]:
        return [node for node in self.nodes.values() if isinstance(node, Block)]

    def loop(self, id: NodeId) -> For:
        node = self.nodes[id]
        assert isinstance(node, For)
        return node

    def parent(self, node: Statement) -> Statement | None:
        return self._parents.get(node.id)

    def path(self, node: Statement) -> list[Statement]:
        """The statements that hold `node`, outermost first, and then `node`."""
        path = [node]
        while parent := self.parent(path[-1]):
            path.append(parent)
        return path[::-1]

    def is_under(self, node: Statement, outer: Statement) -> bool:
        return any(holder.id == outer.id for holder in self.path(node)[:-1])

    def position(self, node: Statement) -> int:
        """Which of the kernel's outermost statements holds `node`."""
        return self.kernel.body.index(self.path(node)[0])

    def loops_around(self, node: Statement) -> list[For]:
        """The loops between `node` and the block or kernel that holds it, outermost first."""
        loops: list[For] = []
        for holder in self.path(node)[:-1]:
            if isinstance(holder, For):
                loops.append(holder)
            elif isinstance(holder, Block):
                loops = []
        return loops

    def own_loops(self, node: Statement) -> list[For]:
        """The loops around `node` that hold nothing else, outermost first."""
        loops: list[For] = []
        while isinstance(parent := self.parent(node), For) and len(parent.body) == 1:
            loops.insert(0, node := parent)
        return loops

    def block_of(self, node: Statement) -> Block | None:
        return next((s for s in reversed(self.path(node)) if isinstance(s, Block)), None)

    def name_of(self, node: Statement) -> str:
        """What an error calls the block that holds `node`."""
        block = self.block_of(node)
        return f"`{block.name}`" if block else "a statement"

    # Buffers

    @cached_property
    def allocs(self) -> dict[Buffer, Alloc]:
        return {node.buffer: node for node in self.nodes.values() if isinstance(node, Alloc)}

    @cached_property
    def readers(self) -> Mapping[Buffer, list[Statement]]:
        found: dict[Buffer, list[Statement]] = defaultdict(list)
        for node in self.nodes.values():
            for buffer in buffers_read(node):
                found[buffer].append(node)
        return found

    @cached_property
    def writers(self) -> Mapping[Buffer, list[Store]]:
        found: dict[Buffer, list[Store]] = defaultdict(list)
        for node in self.nodes.values():
            if isinstance(node, Store):
                found[node.buffer].append(node)
        return found

    def accesses(self, statements: Iterable[Statement], buffer: Buffer) -> Iterator[Access]:
        """How each of these statements itself touches `buffer`."""
        for statement in statements:
            for access in accesses_of(statement, self.place(statement)):
                if access.buffer is buffer:
                    yield access

    def users(self, buffer: Buffer) -> list[Statement]:
        return list(dict.fromkeys([*self.writers[buffer], *self.readers[buffer]]))

    # What is known where

    @cached_property
    def _places(self) -> dict[NodeId, Place]:
        return {}

    @cached_property
    def _entry(self) -> Place:
        """No size of a parameter is negative, though it be written `n - 2`."""
        sizes = (n for p in self.kernel.params if isinstance(p, Buffer) for n in p.shape)
        facts = dict.fromkeys(n for n in sizes if not isinstance(n, int) and bounds(n).low < 0)
        return Place(ranges=Ranges(facts=tuple(facts)))

    def place(self, node: Statement) -> Place:
        """The place just before `node`."""
        if node.id not in self._places:
            parent = self.parent(node)
            for body in bodies_in(parent) if parent else (self.kernel.body,):
                place = self.inside(parent) if parent else self._entry
                if isinstance(parent, IfElse) and body is parent.then:
                    place = place.assuming(parent.condition)
                for statement in body:
                    self._places[statement.id] = place
                    if isinstance(statement, Let):
                        place = place.inside(statement)
                    elif isinstance(statement, Assert):
                        place = place.assuming(statement.condition)
        return self._places[node.id]

    def inside(self, node: Statement) -> Place:
        return self.place(node).inside(node)

    # Editing

    def edit(self, edits: Mapping[Statement, Iterable[Statement]]) -> Tree:
        """Put each key's statements in its place. A loop that is left empty goes too."""
        wanted = {node.id: tuple(new) for node, new in edits.items()}
        on_the_way = {holder.id for node in edits for holder in self.path(node)}

        def visit(body: Statements) -> Statements:
            return tuple(new for statement in body for new in edited(statement))

        def edited(node: Statement) -> Statements:
            if node.id not in on_the_way or node.id in wanted:
                return wanted.get(node.id, (node,))
            match node:
                case For():
                    body = visit(node.body)
                    return (replace(node, body=body),) if body else ()
                case Block():
                    return (rewritten(node, init=visit(node.init), body=visit(node.body)),)
                case IfElse():
                    return (replace(node, then=visit(node.then), otherwise=visit(node.otherwise)),)
            assert isinstance(node, Attribute)
            return (replace(node, body=visit(node.body)),)

        return self.with_body(visit(self.kernel.body))

    def with_body(self, body: Statements) -> Tree:
        return replace(self, kernel=replace(self.kernel, body=body))

    def with_buffer(self, old: Buffer, new: Buffer) -> Tree:
        return self.with_body(rebuild(self.kernel.body, buffers={old: new}))

    def with_layout(
        self, alloc: Alloc, new: Buffer, where: Callable[[Statement, Indices], Indices]
    ) -> Tree:
        """Replaces a scratch buffer. `where` gives a statement's new indices for its old ones."""
        old = alloc.buffer

        def moved(user: Statement) -> Statement:
            def element(part: Expr) -> Expr:
                if isinstance(part, Load) and part.buffer is old:
                    return Load(new, where(user, part.indices))
                return part

            if not isinstance(user, Store):
                raise ScheduleError(f"`{old.name}` is read outside a store.", user.span)
            store = rebuild(user, change=element)
            if user.buffer is old:
                return replace(store, buffer=new, indices=where(user, store.indices))
            return store

        edits: dict[Statement, list[Statement]] = {user: [moved(user)] for user in self.users(old)}
        return self.edit({**edits, alloc: [replace(alloc, buffer=new)]})

    def noting(self, *nodes: Block | Alloc) -> Tree:
        """This tree, with these blocks among its stages and these allocations among its caches."""
        stages = {node.id for node in nodes if isinstance(node, Block)}
        caches = {node.id for node in nodes if isinstance(node, Alloc)}
        return Tree(self.kernel, self.stages | stages, self.caches | caches)

    def fresh_name(self, wanted: str) -> str:
        """A name that no block or buffer has."""
        buffers = (*self.kernel.params, *self.allocs)
        return Names([x.name for x in (*self.blocks, *buffers)], "_").fresh(wanted)


@lru_cache(maxsize=2048)
def buffers_read(statement: Statement) -> tuple[Buffer, ...]:
    """The buffers that `statement` itself reads, in order of appearance."""
    return tuple(dict.fromkeys(load.buffer for load in loads_in(*expressions_in(statement))))


def loads_in(*exprs: Expr) -> list[Load]:
    return [part for expr in exprs for part in subexpressions(expr) if isinstance(part, Load)]


def symbols_of(*exprs: Expr) -> set[Symbol]:
    return {part for expr in exprs for part in subexpressions(expr) if isinstance(part, Symbol)}


def rewritten(block: Block, **fields: object) -> Block:
    """`block` with new contents. Any regions that it declared no longer describe it."""
    return replace(block, reads=None, writes=None, **fields)  # type: ignore[arg-type]


def nest(loops: Iterable[For], *body: Statement) -> Statement:
    """`body` inside these loops, outermost first, in place of what they held."""
    for loop in reversed(list(loops)):
        body = (replace(loop, body=body),)
    (whole,) = body
    return whole


def new_loop(name: str, extent: Expr, like: Statement, start: Expr | None = None) -> For:
    """An empty serial loop, whose source line is that of `like`."""
    var = Symbol(name, extent.dtype, signed=True)
    return For(var, start or Literal(0, extent.dtype), extent, (), span=like.span)


def origins(before: Tree, after: Tree) -> dict[NodeId, tuple[NodeId, ...]]:
    """Each new statement comes from the old block in or around it, or else from the kernel."""
    found: dict[NodeId, tuple[NodeId, ...]] = {}
    for id, node in after.nodes.items():
        if id not in before.nodes:
            nearby = (s for holder in reversed(after.path(node)) for s in all_statements((holder,)))
            old = (s.id for s in nearby if isinstance(s, Block) and s.id in before.nodes)
            found[id] = (next(old, before.kernel.id),)
    return found
