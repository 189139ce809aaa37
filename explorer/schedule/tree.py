"""A kernel under transformation, indexed so that a primitive can find its way about."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cache, cached_property, lru_cache
from typing import TypeAlias

from explorer.diagnostics import ScheduleError
from explorer.ir.identity import Names, NodeId
from explorer.ir.loop_walk import all_statements, bodies_in, expressions_in, rebuild, subexpressions
from explorer.ir.loops import (
    Alloc,
    Assert,
    Attribute,
    Block,
    CallKernel,
    For,
    IfElse,
    Kernel,
    Let,
    Statement,
    Statements,
    Store,
    View,
)
from explorer.ir.scalar import Buffer, Expr, Literal, Load
from explorer.schedule.accesses import Access, Place
from explorer.symbolic import Symbol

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
    entry: Place = field(default_factory=Place)  # what is known where the kernel begins

    # Finding statements

    @cached_property
    def nodes(self) -> dict[NodeId, Statement]:
        """Every statement, in source order."""
        return self._index[0]

    @cached_property
    def _index(self) -> tuple[dict[NodeId, Statement], dict[NodeId, Statement]]:
        """The statements, and their parents."""
        nodes: dict[NodeId, Statement] = {}
        parents: dict[NodeId, Statement] = {}

        def visit(node: Statement) -> None:
            nodes[node.id] = node
            for body in bodies_in(node):
                for child in body:
                    parents[child.id] = node
                    visit(child)

        for node in self.kernel.body:
            visit(node)
        return nodes, parents

    @cached_property
    def blocks(self) -> list[Block]:
        return [node for node in self.nodes.values() if isinstance(node, Block)]

    def loop(self, id: NodeId) -> For:
        node = self.nodes[id]
        assert isinstance(node, For)
        return node

    def parent(self, node: Statement) -> Statement | None:
        return self._index[1].get(node.id)

    def path(self, node: Statement) -> list[Statement]:
        """The statements that hold `node`, outermost first, and then `node`."""
        path, parents = [node], self._index[1]
        while parent := parents.get(path[-1].id):
            path.append(parent)
        return path[::-1]

    def is_under(self, node: Statement, outer: Statement) -> bool:
        parents = self._index[1]
        while (holder := parents.get(node.id)) and holder.id != outer.id:
            node = holder
        return holder is not None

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
            for access in self.place(statement).accesses(statement):
                if access.buffer is buffer:
                    yield access

    def users(self, buffer: Buffer) -> list[Statement]:
        return list(dict.fromkeys([*self.writers[buffer], *self.readers[buffer]]))

    # What is known where

    @cached_property
    def _places(self) -> dict[NodeId, Place]:
        return {}

    def place(self, node: Statement) -> Place:
        """The place just before `node`."""
        if node.id not in self._places:
            parent = self.parent(node)
            for body in bodies_in(parent) if parent else (self.kernel.body,):
                place = self.inside(parent) if parent else self.entry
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
        return Tree(replace(self.kernel, body=body), self.stages, self.caches, self.entry)

    def with_buffer(self, old: Buffer, new: Buffer) -> Tree:
        holders = [*self.users(old), *(s for s in self.nodes.values() if _names(s, old))]
        outermost = [s for s in holders if not set(self.path(s)[:-1]).intersection(holders)]
        return self.edit({node: [rebuild(node, buffers={old: new})] for node in outermost})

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
        return replace(self, stages=self.stages | stages, caches=self.caches | caches)

    def fresh_name(self, wanted: str) -> str:
        """A name that no block or buffer has."""
        buffers = (*self.kernel.params, *self.allocs)
        return Names([x.name for x in (*self.blocks, *buffers)], "_").fresh(wanted)


def _names(node: Statement, buffer: Buffer) -> bool:
    """Whether `node` may name `buffer` without reading or writing an element."""
    if isinstance(node, Block):
        return any(x.buffer is buffer for x in (*(node.reads or ()), *(node.writes or ())))
    return isinstance(node, View | CallKernel) or (
        isinstance(node, Alloc) and node.buffer is buffer
    )


@lru_cache(maxsize=2048)
def buffers_read(statement: Statement) -> tuple[Buffer, ...]:
    """The buffers that `statement` itself reads, in order of appearance."""
    return tuple(dict.fromkeys([load.buffer for load in loads_in(*expressions_in(statement))]))


def loads_in(*exprs: Expr) -> list[Load]:
    return [part for part in subexpressions(*exprs) if isinstance(part, Load)]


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
    """Each new statement comes from the nearest old block of its line, or else from the kernel."""

    @cache
    def old_blocks_in(holder: Statement) -> list[Block]:
        return [
            s for s in all_statements((holder,)) if isinstance(s, Block) and s.id in before.nodes
        ]

    found: dict[NodeId, tuple[NodeId, ...]] = {}
    for id, node in after.nodes.items():
        if id not in before.nodes:
            nearby = [x for holder in reversed(after.path(node)) for x in old_blocks_in(holder)]
            alike = (block for block in (*nearby, *before.blocks) if block.span == node.span)
            found[id] = (next(alike, nearby[0] if nearby else before.kernel).id,)
    return found
