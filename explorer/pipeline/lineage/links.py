"""The edges of one step: which nodes before it became which nodes after it.

A node that keeps its id needs no edge. For the others, the pass's own record comes first. What
that leaves open is settled by names, and then by structure.
"""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import chain
from typing import TypeVar

from explorer.ir.graph import Binding, Call, GetItem, Operand, PrimValue, ShapeValue, Var
from explorer.ir.identity import NodeId
from explorer.ir.loop_walk import buffers_read
from explorer.ir.loops import Block, For, Store
from explorer.ir.walk import leaves
from explorer.pipeline.lineage.census import Census, Item, Ref
from explorer.rewrite import Remark

K = TypeVar("K")
V = TypeVar("V")


class Links:
    """`parents` is what a node was made from. `merged` is where the uses of a duplicate went.

    Both join nodes of one kind. `recorded` is None for a pass that bypassed the rewriter.
    """

    def __init__(
        self,
        before: Census,
        after: Census,
        recorded: Mapping[NodeId, tuple[NodeId, ...]] | None,
        remarks: Sequence[Remark],
    ) -> None:
        self.before, self.after, self.recorded, self.remarks = before, after, recorded, remarks
        self.parents: dict[Ref, list[Ref]] = {}
        self.merged: dict[Ref, Ref] = {}
        self.matched_by: dict[Ref, str] = {}  # "name" or "structure", for nodes before the step
        self.groups: dict[Ref, list[Ref]] = {}  # a call whose function became a kernel: its work
        if before.module is after.module:
            return
        self._new = {ref: item for ref, item in after.items.items() if ref not in before.items}
        self._gone = {ref: item for ref, item in before.items.items() if ref not in after.items}
        self._read_record()
        self._match_names()
        if recorded is None:
            self._match_structure()
        self._follow_groups()
        for name in dict.fromkeys(item.function for item in self._gone.values()):
            if name in after.members and isinstance(after.module[name], type(before.module[name])):
                self._follow_inlining(before.members[name], after.members[name])
        self._place_statements()

    @cached_property
    def children(self) -> dict[Ref, list[Ref]]:
        """A node that took over the work comes before the new ones that help it."""
        heirs = sorted(self.parents, key=lambda child: child not in self.before.items)
        return _inverted((child, old) for child in heirs for old in self.parents[child])

    @cached_property
    def absorbed(self) -> dict[Ref, list[Ref]]:
        return _inverted(self.merged.items())

    @cached_property
    def remarks_on(self) -> dict[Ref, list[int]]:
        """The positions of the remarks about each node."""
        return _inverted((i, r.node) for i, r in enumerate(self.remarks) if r.node is not None)

    def sources(self, ref: Ref) -> list[Ref]:
        """What a node was before the step, and what it was made from. The main one is first."""
        olds, was = self.parents.get(ref, []), self.before.items.get(ref)
        if was is None:
            return olds
        if olds and (span := self.after.items[ref].span) != was.span:  # it took a parent's line
            return sorted([ref, *olds], key=lambda old: self.before.items[old].span != span)
        return [ref, *olds]

    def _add(self, new: Ref, olds: Iterable[Ref]) -> None:
        kind = self.after.items[new].kind
        if olds := [old for old in olds if old != new and self.before.items[old].kind == kind]:
            self.parents[new] = [*dict.fromkeys([*self.parents.get(new, ()), *olds])]

    def _read_record(self) -> None:
        # A parent may have been made, and dropped again, within the step. It was recorded first.
        roots: dict[Ref, list[Ref]] = {}
        for new, olds in (self.recorded or {}).items():
            found = ([old] if old in self.before.items else roots.get(old, []) for old in olds)
            roots[new] = [*dict.fromkeys(root for some in found for root in some)]
            if new in self.after.items:
                self._add(new, roots[new])

        for remark in self.remarks:
            survivor = self.after.named.get((remark.function, remark.replacement or ""))
            if survivor and remark.node in self.before.items and survivor != remark.node:
                self.merged[remark.node] = survivor

        # The bindings of an outlined function are copies of those that it was made from.
        for ref, item in self._new.items():
            if item.kind == "function":
                olds_by_name = {self.before.items[old].name: old for old in roots.get(ref, ())}
                for part, copy in self.after.members[item.name].items():
                    if part not in self.parents and copy.node and copy.name in olds_by_name:
                        self._add(part, [olds_by_name[copy.name]])

    def _match_names(self) -> None:
        def numbered(items: Iterable[tuple[Ref, Item]]) -> Iterator[tuple[Hashable, Ref]]:
            seen: Counter[Hashable] = Counter()
            for ref, item in items:
                seen[name := (item.kind, item.function, item.name)] += 1
                yield (name, seen[name]), ref

        explained = {old for olds in self.parents.values() for old in olds} | self.merged.keys()
        olds = dict(numbered(pair for pair in self._gone.items() if pair[0] not in explained))
        for name, new in numbered(p for p in self._new.items() if p[0] not in self.parents):
            if name in olds:
                self._add(new, [olds[name]])
                self.matched_by[olds[name]] = "name"

    def _match_structure(self) -> None:
        """Number the values of both modules, so that equal numbers mean the same computation."""
        table: dict[Hashable, int] = {}
        old_numbers, new_numbers = (_numbered(side, table) for side in (self.before, self.after))
        holders = _inverted(reversed(new_numbers.items()))
        for old, number in old_numbers.items():
            if old in self._gone and old not in self.matched_by and number in holders:
                self.matched_by[old], candidates = "structure", holders[number]
                while len(candidates) > 1 and not self._is_unexplained(candidates[-1]):
                    candidates.pop()
                if self._is_unexplained(candidates[-1]):
                    self._add(candidates[-1], [old])
                else:
                    self.merged[old] = candidates[-1]

    def _is_unexplained(self, new: Ref) -> bool:
        return new in self._new and new not in self.parents

    def _follow_groups(self) -> None:
        """When a call's function becomes a kernel, the call takes over that function's values."""
        graphs, kernels = self.before.module.graphs, self.after.module.kernels
        for name in graphs.keys() - self.after.module.graphs.keys():
            for call in self.before.callers.get(name, ()):
                if call in self.after.items and self.after.items[call].callee in kernels:
                    self.groups[call] = [binding.id for binding in graphs[name].bindings]
                    self._add(call, self.groups[call])

    def _follow_inlining(self, old: dict[Ref, Item], new: dict[Ref, Item]) -> None:
        """A store whose buffer is gone lives on in the stores that read that buffer."""
        names = {item.name for item in new.values()}
        readers: dict[str, dict[Ref, None]] = defaultdict(dict)
        for ref, item in reversed(old.items()):  # readers follow writers
            if not isinstance(store := item.node, Store):
                continue
            heirs = [ref] if ref in new else []
            if not heirs and item.name not in names:
                heirs = [*readers[store.buffer.name]]
                for heir in heirs:
                    self._add(heir, [ref])
                for holder in self.before.around(ref) if heirs else ():
                    if holder in self._gone:
                        self.merged[holder] = heirs[0]
            for buffer in buffers_read(store):
                readers[buffer.name] |= dict.fromkeys(heirs)

    def _place_statements(self) -> None:
        """Tie new loops to those that they were split from, and orphans to their neighbours."""
        new = [(ref, item) for ref, item in self._new.items() if item.kind == "statement"]
        inside: dict[Ref, list[Ref]] = {}  # the old blocks in each statement
        for name in dict.fromkeys(item.function for _, item in new):
            for ref, item in self.after.members[name].items():
                if isinstance(item.node, Block) and ref in self.before.items:
                    for holder in self.after.around(ref):
                        inside.setdefault(holder, []).append(ref)

        for ref, item in new:
            if isinstance(item.node, For):
                olds = (old for block in inside.get(ref, ()) for old in self.before.around(block))
                if split := [old for old in olds if self._is_source_of(old, item.node)]:
                    self.parents[ref] = [*dict.fromkeys([*split, *self.parents.get(ref, ())])]
            if ref not in self.parents:
                self._add(ref, self._neighbours(ref, inside))

    def _is_source_of(self, ref: Ref, new: For) -> bool:
        """Loops are named after those that they replace: `i_0`, or `i_j_fused`."""
        old = self._gone[ref].node if ref in self._gone else None
        is_namesake = isinstance(old, For) and f"_{old.var.name}_" in f"_{new.var.name}_"
        return is_namesake and old is not None and old.span == new.span

    def _neighbours(self, ref: Ref, inside: dict[Ref, list[Ref]]) -> list[Ref]:
        """The old block in or around a statement, or else an old one from the same source text."""
        item = self.after.items[ref]
        olds = self.before.members.get(item.function, {})
        near = [old for place in (ref, *self.after.around(ref)) for old in inside.get(place, ())]
        blocks = (old for old, other in olds.items() if isinstance(other.node, Block))
        alike = (old for old in chain(near, blocks) if self.before.items[old].span == item.span)
        return [old] if (old := next(alike, None)) else near[:1]


def _numbered(census: Census, table: dict[Hashable, int]) -> dict[Ref, int]:
    numbers: dict[Ref, int] = {}
    for name, function in census.module.graphs.items():
        of_var = {p: table.setdefault((name, i), len(table)) for i, p in enumerate(function.params)}
        numbers |= {(name, param.name): number for param, number in of_var.items()}

        def operand(leaf: Operand, known: dict[Var, int] = of_var) -> Hashable:
            if isinstance(leaf, ShapeValue | PrimValue):
                return str(leaf)  # each module has symbols of its own, with the same names
            return known.get(leaf, leaf) if isinstance(leaf, Var) else leaf

        for ref, item in census.members[name].items():
            if not isinstance(binding := item.node, Binding):
                continue
            match value := binding.value:
                case Var() if value in of_var:
                    numbers[ref] = of_var[binding.var] = of_var[value]
                    continue
                case Call(callee):
                    operation: Hashable = None if isinstance(callee, Operand) else callee
                case GetItem(_, index):
                    operation = index
                case _:
                    operation = type(value).__name__
            work = (name, operation, *map(operand, leaves(value)))
            numbers[ref] = of_var[binding.var] = table.setdefault(work, len(table))
    return numbers


def _inverted(pairs: Iterable[tuple[K, V]]) -> dict[V, list[K]]:
    found = defaultdict(list)
    for key, value in pairs:
        found[value].append(key)
    return dict(found)
