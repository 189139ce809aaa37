"""A kernel under transformation, indexed so that a primitive can find its way about."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, fields, replace
from functools import cache, cached_property, partial
from itertools import chain
from typing import Any, NamedTuple, TypeAlias, TypeVar

from explorer.diagnostics import ScheduleError
from explorer.ir.identity import Names, NodeId, edited
from explorer.ir.loop_walk import (
    all_statements,
    bodies_in,
    buffers_read,
    map_bodies,
    rebuild,
)
from explorer.ir.loops import (
    Alloc,
    Assert,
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
from explorer.schedule.accesses import Access, Place, accesses_of
from explorer.symbolic import Symbol

Indices: TypeAlias = tuple[Expr, ...]
Kind = TypeVar("Kind", bound=Statement)


class Layout(NamedTuple):
    """A new `buffer` for some scratch. `where` gives a statement's new indices for its old ones."""

    alloc: Alloc
    buffer: Buffer
    where: Callable[[Statement, Indices], Indices]


@dataclass(eq=False)
class Tree:
    """A primitive takes one tree and returns another, so a refusal leaves nothing half done.

    `stages` are the blocks proved to compute what their axes say (see `stages.py`). `caches` are
    the allocations that the schedule made or moved, and so may shrink (see `compact.py`).
    """

    kernel: Kernel
    stages: frozenset[NodeId] = frozenset()
    caches: frozenset[NodeId] = frozenset()
    entry: Place = field(default_factory=Place)  # what is known where the kernel begins

    def __post_init__(self) -> None:
        self.nodes: dict[NodeId, Statement] = {}  # every statement, in source order
        self._parents: dict[NodeId, Statement | None] = {}
        self._by_type: dict[type, list[Any]] = defaultdict(list)
        self._places: dict[NodeId, Place] = {}
        self._accesses: dict[Statement, list[Access]] = {}
        self.carried: dict[Hashable, tuple[For, ...]] = {}  # what `dependence.py` has found
        self._enter(self.kernel.body, None)

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update({each.name: state[each.name] for each in fields(self)})
        self.__post_init__()

    def _enter(self, body: Statements, parent: Statement | None) -> None:
        for node in body:
            self.nodes[node.id], self._parents[node.id] = node, parent
            self._by_type[type(node)].append(node)
            for inner in (node.body,) if isinstance(node, For) else bodies_in(node):
                if inner:
                    self._enter(inner, node)

    # Finding statements

    def every(self, kind: type[Kind]) -> list[Kind]:
        """The statements of this class, in source order."""
        return self._by_type[kind]

    @property
    def blocks(self) -> list[Block]:
        return self._by_type[Block]

    def loop(self, id: NodeId) -> For:
        node = self.nodes[id]
        assert isinstance(node, For)
        return node

    def parent(self, node: Statement) -> Statement | None:
        return self._parents.get(node.id)

    def path(self, node: Statement) -> list[Statement]:
        """The statements that hold `node`, outermost first, and then `node`."""
        path, parents = [node], self._parents
        while parent := parents.get(path[-1].id):
            path.append(parent)
        return path[::-1]

    def is_under(self, node: Statement, outer: Statement) -> bool:
        parents = self._parents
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
        return {node.buffer: node for node in self.every(Alloc)}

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
        for node in self.every(Store):
            found[node.buffer].append(node)
        return found

    def accesses(self, statements: Iterable[Statement], buffer: Buffer) -> Iterator[Access]:
        """How each of these statements itself touches `buffer`."""
        for statement in statements:
            if statement not in self._accesses:
                self._accesses[statement] = [*accesses_of(statement, self.place(statement))]
            for access in self._accesses[statement]:
                if access.buffer is buffer:
                    yield access

    def users(self, buffer: Buffer) -> list[Statement]:
        return list(dict.fromkeys([*self.writers[buffer], *self.readers[buffer]]))

    # What is known where

    def place(self, node: Statement) -> Place:
        """The place just before `node`."""
        if node.id not in self._places:
            parent = self._parents.get(node.id)
            start = self.place(parent).inside(parent) if parent else self.entry
            for body in bodies_in(parent) if parent else (self.kernel.body,):
                place = start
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
        if not edits:
            return self
        wanted = {node.id: tuple(new) for node, new in edits.items()}
        on_the_way = {holder.id for node in edits for holder in self.path(node)}
        return self.with_body(_with_edits(wanted, on_the_way, self.kernel.body))

    def with_body(self, body: Statements) -> Tree:
        return Tree(replace(self.kernel, body=body), self.stages, self.caches, self.entry)

    def with_buffer(self, old: Buffer, new: Buffer) -> Tree:
        others = (s for kind in (Alloc, Block, View, CallKernel) for s in self._by_type[kind])
        holders = [*self.users(old), *(s for s in others if _names(s, old))]
        outermost = [s for s in holders if not set(self.path(s)[:-1]).intersection(holders)]
        return self.edit({node: [rebuild(node, buffers={old: new})] for node in outermost})

    def with_layouts(self, *layouts: Layout) -> Tree:
        by_buffer = {layout.alloc.buffer: layout for layout in layouts}

        def moved(user: Store) -> Store:
            def element(part: Expr) -> Expr:
                if isinstance(part, Load) and (layout := by_buffer.get(part.buffer)):
                    return Load(layout.buffer, layout.where(user, part.indices))
                return part

            store = rebuild(user, change=element)
            if layout := by_buffer.get(user.buffer):
                indices = layout.where(user, store.indices)
                return edited(store, buffer=layout.buffer, indices=indices)
            return store

        edits: dict[Statement, list[Statement]] = {}
        for old, layout in by_buffer.items():
            edits[layout.alloc] = [edited(layout.alloc, buffer=layout.buffer)]
            for user in self.users(old):
                if not isinstance(user, Store):
                    raise ScheduleError(f"`{old.name}` is read outside a store.", user.span)
                edits[user] = edits.get(user) or [moved(user)]
        return self.edit(edits)

    def noting(self, *nodes: Block | Alloc) -> Tree:
        """This tree, with these blocks among its stages and these allocations among its caches."""
        stages = {node.id for node in nodes if isinstance(node, Block)}
        caches = {node.id for node in nodes if isinstance(node, Alloc)}
        new = object.__new__(Tree)  # it has the same statements, and so can share the index
        vars(new).update(vars(self), stages=self.stages | stages, caches=self.caches | caches)
        return new

    def fresh_name(self, wanted: str) -> str:
        """A name that no block or buffer has."""
        buffers = (*self.kernel.params, *self.allocs)
        return Names([x.name for x in (*self.blocks, *buffers)], "_").fresh(wanted)


def _with_edits(
    wanted: Mapping[NodeId, Statements], on_the_way: set[NodeId], body: Statements
) -> Statements:
    visit, result = partial(_with_edits, wanted, on_the_way), list[Statement]()
    for node in body:
        if node.id not in on_the_way or node.id in wanted:
            result += wanted.get(node.id, (node,))
        elif isinstance(node, Block):
            result.append(rewritten(node, init=visit(node.init), body=visit(node.body)))
        elif not isinstance(node, For):
            result.append(map_bodies(node, visit))
        elif inner := visit(node.body):
            result.append(edited(node, body=inner))
    return tuple(result)


def _names(node: Statement, buffer: Buffer) -> bool:
    """Whether `node` may name `buffer` without reading or writing an element."""
    if isinstance(node, Block):
        return any(x.buffer is buffer for x in (*(node.reads or ()), *(node.writes or ())))
    return isinstance(node, View | CallKernel) or (
        isinstance(node, Alloc) and node.buffer is buffer
    )


def rewritten(block: Block, **changes: object) -> Block:
    """`block` with new contents. Any regions that it declared no longer describe it."""
    return edited(block, reads=None, writes=None, **changes)


def nest(loops: Iterable[For], *body: Statement) -> Statement:
    """`body` inside these loops, outermost first, in place of what they held."""
    for loop in reversed(list(loops)):
        body = (edited(loop, body=body),)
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

    def nearby(node: Statement) -> Iterator[Block]:
        return (x for holder in reversed(after.path(node)) for x in old_blocks_in(holder))

    found: dict[NodeId, tuple[NodeId, ...]] = {}
    for id, node in after.nodes.items():
        if id not in before.nodes:
            alike = (x for x in chain(nearby(node), before.blocks) if x.span == node.span)
            found[id] = (next(chain(alike, nearby(node)), before.kernel).id,)
    return found
