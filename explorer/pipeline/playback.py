"""A step's journal, cut into the moments that a user steps through. Linear in the journal."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field
from itertools import accumulate

from explorer.ir.graph import Binding
from explorer.ir.identity import NodeId
from explorer.ir.walk import Name
from explorer.pipeline.step import Step
from explorer.rewrite.journal import Access, Expiry, Growth, Sweep
from explorer.rewrite.remarks import Remark


@dataclass(eq=False)
class Entry:
    """One row of a table. It is there from the moment `born` until just before `died`."""

    number: int
    table: str
    function: str
    name: Name
    born: int
    key: Hashable = None
    holder: Binding | None = None  # None in a set of names
    died: int | None = None


@dataclass(eq=False)
class Moment:
    """All that a pass did at one node. `remark` is a position in the step's remarks."""

    function: str
    node: NodeId | None
    remark: int | None = None
    events: list[Access | Growth] = field(default_factory=list)
    found: list[Entry] = field(default_factory=list)
    added: list[Entry] = field(default_factory=list)


class Playback:
    """Without a working table, there is one moment for each remark."""

    def __init__(self, step: Step) -> None:
        self.moments: list[Moment] = []
        self.entries: list[Entry] = []
        self._by_name: dict[Name, list[Entry]] = {}
        self._by_key: dict[Hashable, list[Entry]] = {}
        self._members: dict[Name, Entry] = {}  # of the latest sweep's set
        self._swept: dict[NodeId | None, Moment] = {}

        unplayed = {remark: position for position, remark in enumerate(step.remarks)}
        for event in (*step.journal, *step.remarks):
            match event:
                case Remark() if event in unplayed:
                    self._decide(event, unplayed.pop(event))
                case Access():
                    self._access(event)
                case Sweep():
                    self._replay(event)
                case Expiry(names):
                    for name in names:
                        self._end(self._by_name.pop(name, []), len(self.moments))

        uses = (event for event in step.journal if isinstance(event, Access | Sweep))
        self.tables = [*dict.fromkeys(use.table for use in uses)]
        self.sizes = {table: [*self._sizes(table)] for table in self.tables}

    def held_at(self, moment: int, table: str) -> list[Entry]:
        """What the table held once the pass was done with this moment, oldest first."""
        born = (entry for entry in self.entries if entry.table == table and entry.born <= moment)
        return [entry for entry in born if entry.died is None or entry.died > moment]

    def _begin(self, function: str, node: NodeId | None) -> Moment:
        if self.moments and self.moments[-1].function != function:
            for entries in (*self._by_name.values(), [*self._members.values()]):
                self._end(entries, len(self.moments))
            self._by_name, self._by_key, self._members = {}, {}, {}
        self.moments.append(Moment(function, node))
        return self.moments[-1]

    def _latest_at(self, function: str, node: NodeId | None) -> Moment | None:
        last = self.moments[-1] if self.moments else None
        return last if last and (last.function, last.node) == (function, node) else None

    def _decide(self, remark: Remark, position: int) -> None:
        # A sweep decides, and a later walk only carries that out.
        moment = self._swept.pop(remark.node, None) if remark.node else None
        moment = moment or self._latest_at(remark.function, remark.node)
        if moment is None or moment.remark is not None:
            moment = self._begin(remark.function, remark.node)
        moment.remark = position

    def _access(self, event: Access) -> None:
        place = event.function, event.at.id if event.at else None
        moment = self._latest_at(*place) or self._begin(*place)
        moment.events.append(event)
        slot = event.table, event.frame, event.key
        if event.verb == "drop":
            self._end(self._by_key.pop(slot, []), len(self.moments) - 1)
        elif event.holder and event.verb == "find":
            held = self._by_name.get(event.holder.var, [])
            moment.found += (e for e in held if (e.table, e.key) == (event.table, event.key))
        elif event.holder:
            entry = self._add(event.table, event.holder.var, event.key, event.holder)
            self._by_key.setdefault(slot, []).append(entry)
            self._by_name.setdefault(entry.name, []).append(entry)

    def _replay(self, sweep: Sweep) -> None:
        self._end([*self._members.values()], len(self.moments))
        self._members, self._swept = {}, {}
        for growth in sweep.growths():
            self._grow(growth)

    def _grow(self, event: Growth) -> None:
        moment = self._begin(event.sweep.function, event.at.id if event.at else None)
        moment.events.append(event)
        self._swept[moment.node] = moment
        if event.at and event.at.var in self._members:
            moment.found.append(self._members[event.at.var])
        for name in event.names:
            if name not in self._members:
                self._members[name] = self._add(event.sweep.table, name)

    def _add(
        self, table: str, name: Name, key: Hashable = None, holder: Binding | None = None
    ) -> Entry:
        moment, now = self.moments[-1], len(self.moments) - 1
        entry = Entry(len(self.entries), table, moment.function, name, now, key, holder)
        self.entries.append(entry)
        moment.added.append(entry)
        return entry

    def _end(self, entries: list[Entry], moment: int) -> None:
        for entry in entries:
            entry.died = moment if entry.died is None else entry.died

    def _sizes(self, table: str) -> Iterator[int]:
        changes = [0] * (len(self.moments) + 1)
        for entry in self.entries:
            if entry.table == table:
                changes[entry.born] += 1
                changes[-1 if entry.died is None else entry.died] -= 1
        return accumulate(changes[:-1])
