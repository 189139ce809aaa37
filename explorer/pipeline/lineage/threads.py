"""Following one node through every step, forwards and backwards.

Values are linked to values, and statements to statements. The two meet only at calls, because one
kernel may serve many. A fused kernel does several *parts* of work: each statement knows which
parts it does, and each call knows which values those parts are for it.

A *stop* counts modules: 0 is the source, and `i + 1` is the module after step `i`.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import TypeAlias
from weakref import WeakKeyDictionary

from explorer.diagnostics.progress import progress
from explorer.ir.loops import Alloc, Store
from explorer.ir.module import Module
from explorer.pipeline.lineage.census import Census, Item, Ref
from explorer.pipeline.lineage.links import Links
from explorer.pipeline.step import Step
from explorer.pipeline.trace import Trace

Place: TypeAlias = tuple[int, Ref]  # a node at a stop
Refs: TypeAlias = dict[Ref, None]  # a set that keeps its order: the nearest relative is first


@dataclass(frozen=True)
class Thread:
    """For each stop, the relatives of one node.

    `own` are of its kind. `others` are the statements that compute a value, or the values that
    a statement computes.
    """

    item: Item
    own: list[Refs]
    others: list[Refs]


class Lineage:
    """The links of all the steps. `links[stop]` leads to `censuses[stop]` from the one before."""

    def __init__(self, source: Module, steps: Sequence[Step], start: "Lineage | None" = None):
        """The work for the first steps is taken from `start`, as far as it has the same ones."""
        self.steps = tuple(steps)
        self.censuses: list[Census] = [start.censuses[0] if start else Census(source)]
        self.links: list[Links] = [Links(self.censuses[0], self.censuses[0], {}, ())]
        self._parts: list[dict[Ref, tuple[int, ...]]] = [{}]
        self._work: list[dict[Ref, list[Place]]] = [{}]
        self._origins: dict[Place, list[Ref]] = {}
        for stop, step in enumerate(steps, 1):
            is_known = start and start.steps[:stop] == self.steps[:stop]
            self._extend(start.links[stop] if start and is_known else self._links_of(step))

    def thread(self, stop: int, ref: Ref) -> Thread:
        item, own = self.censuses[stop].items[ref], self.spread([(stop, ref)])
        if item.kind == "statement":
            calls = self.censuses[stop].callers.get(item.function, ())
            served = [value for call in calls for value in self.values_of(stop, ref, call)]
            return Thread(item, own, self.spread(served))
        seen = {ref for refs in own for ref in refs}
        code = [self._statements(at, refs, seen) for at, refs in enumerate(own)]
        return Thread(item, own, code)

    def spread(self, places: Iterable[Place]) -> list[Refs]:
        """For each stop, what these nodes became, or what they were before."""
        places = list(places)
        later: list[Refs] = [{} for _ in self.censuses]
        for stop, ref in places:
            later[stop][ref] = None
        for stop in range(1, len(later)):
            links, olds = self.links[stop], later[stop - 1]
            later[stop] = {
                **{ref: None for ref in olds if ref in links.after.items},
                # Only the nearest relative: a helper's duplicate has nothing to do with us.
                **{links.merged[ref]: None for ref in islice(olds, 1) if ref in links.merged},
                **{child: None for ref in olds for child in links.children.get(ref, ())},
                **later[stop],
            }
        return [new | old for new, old in zip(later, self.ancestors(places, True), strict=True)]

    def ancestors(self, places: Iterable[Place], duplicates: bool = False) -> list[Refs]:
        """For each stop, what these nodes were made from; and if asked, what merged into them."""
        found: list[Refs] = [{} for _ in self.censuses]
        for stop, ref in places:
            found[stop][ref] = None
        for stop in range(len(found) - 1, 0, -1):
            links, olds = self.links[stop], found[stop - 1]
            for ref in found[stop]:
                olds |= dict.fromkeys(links.sources(ref))
            for ref in found[stop] if duplicates else ():
                olds |= dict.fromkeys(links.absorbed.get(ref, ()))
        return found

    def origins(self, stop: int, ref: Ref, call: Ref | None = None) -> list[Ref]:
        """The nodes of the source that a node comes from. For a statement, as `call` runs it."""
        if (stop, ref) not in self._origins:
            self._origins[stop, ref] = [*self.ancestors([(stop, ref)])[0]]
        written, span = self._origins[stop, ref], self.censuses[stop].items[ref].span
        if call is None or (written and self.censuses[0].items[written[0]].span == span):
            return written
        served = [x for value in self.values_of(stop, ref, call) for x in self.origins(*value)]
        return [*dict.fromkeys([*served, *written])]

    def values_of(self, stop: int, statement: Ref, call: Ref) -> list[Place]:
        """The values that a statement computes when `call` runs it. Its main one is first."""
        work, parts = self._work[stop].get(call, []), self._parts[stop].get(statement, ())
        return [work[part] for part in parts if part < len(work)] or [(stop, call)]

    def work_of(self, call: Ref, thread: Thread) -> list[Place]:
        """Of the values that `call` computes after the last step, those on the thread."""
        work = self._work[-1].get(call, ())
        mine = [(stop, value) for stop, value in work if value in thread.own[stop]]
        return mine or [(len(self.steps), call)]

    def _statements(self, stop: int, calls: Refs, values: set[Ref]) -> Refs:
        """Of the kernels that `calls` call, the statements that compute any of `values`."""
        census, found = self.censuses[stop], Refs()
        wanted: dict[str, set[int]] = {}
        for call in calls:
            if (callee := census.items[call].callee) in census.members:
                work = self._work[stop].get(call, ())
                mine = {part for part, (_, value) in enumerate(work) if value in values}
                wanted.setdefault(callee or "", set()).update(mine or [-1])  # -1 is every part
        for kernel, mine in wanted.items():
            for ref, item in census.members[kernel].items():
                if item.kind == "statement" and (
                    -1 in mine or mine.intersection(self._parts[stop].get(ref, ()))
                ):
                    found[ref] = None
        return found

    def _links_of(self, step: Step) -> Links:
        before = self.censuses[-1]
        if not step.readable:
            return Links(before, before, None, ())
        after = before if step.after is before.module else Census(step.after, before)
        return Links(before, after, step.parents, step.remarks)

    def _extend(self, links: Links) -> None:
        """Add a stop, and hand down the parts of statements and the work of calls."""
        stop, parts, work = len(self.links), self._parts[-1], self._work[-1]
        self.links.append(links)
        self.censuses.append(links.after)
        self._parts.append(new_parts := dict(parts))
        self._work.append(new_work := dict(work))

        for ref, olds in links.parents.items():
            if inherited := [part for old in links.sources(ref) for part in parts.get(old, ())]:
                new_parts[ref] = tuple(dict.fromkeys(inherited))
            elif ref not in links.before.items and olds[0] in work:
                new_work[ref] = work[olds[0]]

        positions = {value: i for group in links.groups.values() for i, value in enumerate(group)}
        for call, group in links.groups.items():
            new_work[call] = [(stop - 1, value) for value in group]
        for ref, olds_recorded in (links.recorded or {}).items() if positions else ():
            if found := tuple(positions[old] for old in olds_recorded if old in positions):
                new_parts[ref] = found
        for name, items in links.after.members.items():  # a buffer goes with what fills it
            if items is not links.before.members.get(name):
                stores = {i.node.buffer: r for r, i in items.items() if isinstance(i.node, Store)}
                for ref, item in items.items():
                    if isinstance(item.node, Alloc) and item.node.buffer in stores:
                        filling = new_parts.get(stores[item.node.buffer], ())
                        own = [part for part in new_parts.get(ref, ()) if part in filling]
                        new_parts[ref] = (*own, *filling)[:1]


_KNOWN: WeakKeyDictionary[Trace, Lineage] = WeakKeyDictionary()


def lineage_of(trace: Trace) -> Lineage:
    if trace not in _KNOWN:
        with progress("Following each value through the passes"):
            source = trace.source.after if trace.source.readable else Module({})
            _KNOWN[trace] = Lineage(source, trace.steps)
    return _KNOWN[trace]
