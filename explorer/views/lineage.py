"""What a selection is at every stop, and its history, as a table that the browser follows alone.

One answer serves the whole rail. A key may have several threads: once a pass has merged other
values into it, it stands for those too.
"""

from collections.abc import Hashable, Iterator
from itertools import groupby, islice

from explorer.ir.loops import Store
from explorer.pipeline.lineage.census import Census, Ref
from explorer.pipeline.lineage.history import events_of
from explorer.pipeline.lineage.threads import Lineage, Place, Refs, Thread, lineage_of
from explorer.pipeline.native import has_operators, native_code
from explorer.pipeline.trace import Trace
from explorer.views import Json
from explorer.views.keys import function_of, key_of_item
from explorer.views.source import lines_of_origins

MOST_KEYS = 1500  # in a table of all of them; values come first
MOST_RELATIVES = 400  # at one stop
MOST_EVENTS = 8  # at one stop


def lineage_view(trace: Trace, _step: object, key: str | None = None, native: bool = False) -> Json:
    """`threads[key]` lists the threads of one key, or of all. `keys` and `events` are indexed.

    If the trace ends with operators, the threads of one key go on into kernels only for `native`.
    """
    is_short = key is not None and not native and has_operators(trace.last)
    lineage = lineage_of(trace) if is_short else native_code(trace).lineage
    table = _Table(lineage)
    starts = _starts(lineage, key)
    wanted = sorted(starts, key=lambda name: "#" in name)[:MOST_KEYS]
    threads = {name: [table.thread(*place) for place in starts[name]] for name in wanted}
    return {"threads": threads, "keys": [*table.keys], "events": [*table.events], "short": is_short}


def _starts(lineage: Lineage, wanted: str | None) -> dict[str, list[Place]]:
    """For each key, the stops at which it comes to stand for something new."""
    found: dict[str, list[Place]] = {}
    for stop, (census, links) in enumerate(zip(lineage.censuses, lineage.links, strict=True)):
        for name in census.members if wanted is None else [function_of(wanted, census.module)]:
            if name is None or (stop and census.members[name] is links.before.members.get(name)):
                continue
            for ref, item in census.members[name].items():
                key = key_of_item(census.module, item)
                if wanted in (None, key):
                    is_new = key not in found or found[key][-1][1] != ref
                    if is_new or ref in links.parents or ref in links.absorbed:
                        found.setdefault(key, []).append((stop, ref))
    return found


class _Table:
    def __init__(self, lineage: Lineage) -> None:
        self.lineage = lineage
        self.keys: dict[Hashable, int] = {}
        self.events: dict[Hashable, int] = {}

    def thread(self, start: int, ref: Ref) -> Json:
        """`at` has `[stop, selected, relatives]` wherever those change."""
        lineage, thread = self.lineage, self.lineage.thread(start, ref)
        stops = range(len(lineage.censuses))
        places = [(self._selected(thread, start, s), self._relatives(thread, s)) for s in stops]
        by_stop = groupby(events_of(lineage, thread), lambda event: event.position)
        events = [
            (e.position, e.kind, e.subject, e.replacement, e.reason, e.is_recorded)
            for _, some in by_stop
            for e in islice(some, MOST_EVENTS)
        ]
        call = next(iter(lineage.censuses[start].callers.get(thread.item.function, ())), None)
        origins = lineage.origins(start, ref, call if thread.item.kind == "statement" else None)
        span = thread.item.span if thread.item.kind == "value" else None
        return {
            **({"node": span.node.name} if span and span.node else {}),
            "from": start,
            "name": thread.item.name,
            "lines": lines_of_origins(lineage, origins)[:MOST_RELATIVES],
            "at": [[s, *places[s]] for s in stops if not s or places[s] != places[s - 1]],
            "events": [self.events.setdefault(event, len(self.events)) for event in events],
            "code": self._code(thread),
        }

    def _key(self, census: Census, ref: Ref) -> int:
        return self.keys.setdefault(key_of_item(census.module, census.items[ref]), len(self.keys))

    def _relatives(self, thread: Thread, stop: int) -> list[int]:
        """On both sides of the step that leads to `stop`."""
        links = self.lineage.links[stop]
        now = [(links.after, ref) for ref in (*thread.own[stop], *thread.others[stop])]
        was = (*thread.own[stop - 1], *thread.others[stop - 1]) if stop else ()
        gone = [(links.before, ref) for ref in was if ref not in links.after.items]
        return [self._key(*node) for node in (*now[:MOST_RELATIVES], *gone[:MOST_RELATIVES])]

    def _selected(self, thread: Thread, start: int, stop: int) -> int | None:
        links = self.lineage.links[stop]
        before, after = links.before, links.after
        last = next(iter(thread.own[stop - 1]), None) if stop > start else None
        if last and last not in after.items and thread.item.kind != "statement":
            return self._key(before, last)  # the step that ends it shows it one last time
        main = next(iter(thread.own[stop] or thread.others[stop]), None)
        if main is None:
            return None

        # A step that works on a value's loops, and leaves its call alone, is followed into them.
        function = after.items[main].function
        is_untouched = after.members[function] is before.members.get(function)
        if is_untouched and thread.item.kind == "value" and thread.others[stop]:
            inner = _innermost(after, thread.others[stop])
            kernel = after.items[inner].function
            if after.members[kernel] is not before.members.get(kernel):
                return self._key(after, inner)
        return self._key(after, main)

    def _code(self, thread: Thread) -> Json | None:
        """Where it is in the native code: a kernel, a call of it, a statement and lines."""
        lineage, census = self.lineage, self.lineage.censuses[-1]
        if thread.item.kind == "function":
            kernels = (census.items[ref].name for ref in thread.own[-1])
            return next(({"kernel": k} for k in kernels if k in census.module.kernels), None)
        is_statement = thread.item.kind == "statement"
        statements = thread.own[-1] if is_statement else thread.others[-1]
        if not statements:
            return None
        inner = next(iter(statements)) if is_statement else _innermost(census, statements)
        kernel = census.items[inner].function
        found = {"kernel": kernel, "statement": key_of_item(census.module, census.items[inner])}
        if is_statement:
            return found
        call = next(ref for ref in thread.own[-1] if census.items[ref].callee == kernel)
        origins = [x for value in lineage.work_of(call, thread) for x in lineage.origins(*value)]
        return found | {
            "call": key_of_item(census.module, census.items[call]),
            "lines": lines_of_origins(lineage, origins),
        }


def _innermost(census: Census, statements: Refs) -> Ref:
    """The store among these that is nested deepest, where most of their work is."""

    def depths() -> Iterator[tuple[tuple[bool, int], Ref]]:
        for ref in statements:
            yield (isinstance(census.items[ref].node, Store), len([*census.around(ref)])), ref

    return max(depths(), key=lambda pair: pair[0])[1]
