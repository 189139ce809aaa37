"""The story of one value: where it was born, and what each pass did to it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import overload

from explorer.diagnostics import ExplorerError, did_you_mean
from explorer.diagnostics.surrogates import escaping
from explorer.ir.loops import For, Store
from explorer.pipeline.lineage.census import Census, Ref
from explorer.pipeline.lineage.links import Links
from explorer.pipeline.lineage.threads import Lineage, Refs, Thread
from explorer.rewrite import Remark

_SHOWN = 60
_NO_RECORD = "This pass kept no record"


class UnknownValueError(ExplorerError, KeyError):
    """No step of the trace has such a value."""


@dataclass(frozen=True)
class Event:
    """What happened to `subject` at the step called `step`: "born", "replaced", "fused", ...

    `position` is the step's place on the rail. `is_recorded` is false for what was worked out
    from names and structure, because the pass did not say.
    """

    position: int
    step: str
    kind: str
    subject: str
    reason: str
    replacement: str | None = None
    is_recorded: bool = field(default=True, repr=False)

    @property
    def headline(self) -> str:
        return f"{self.subject} {self.kind}" + f" by {self.replacement}" * bool(self.replacement)


@dataclass(frozen=True, repr=False)
class History(Sequence[Event]):
    """The events of one value, in order. `now` names what holds it after the last step."""

    name: str
    line: int | None
    events: tuple[Event, ...]
    now: tuple[str, ...]

    def __len__(self) -> int:
        return len(self.events)

    @overload
    def __getitem__(self, index: int) -> Event: ...
    @overload
    def __getitem__(self, index: slice) -> tuple[Event, ...]: ...
    def __getitem__(self, index: int | slice) -> Event | tuple[Event, ...]:
        return self.events[index]

    @escaping
    def __repr__(self) -> str:
        shown = self.events[:_SHOWN]
        width = max(len(event.step) for event in shown)
        lines = [f"  {event.step:{width}}  {event.headline}. {event.reason}" for event in shown]
        lines += [f"  and {len(self) - _SHOWN:,} more"] * (len(self) > _SHOWN)
        end = f"It ends in {', '.join(self.now[:8])}." if self.now else "Nothing is left of it."
        return "\n".join([f"History of {self.name}", *lines, end])


def history_of(lineage: Lineage, what: str | int, first_stop: int = 0) -> History:
    """`what` is a variable, such as "lv2" or "main.lv2", or the number of a source line."""
    stop, ref = _find(lineage, what, first_stop)
    thread, last = lineage.thread(stop, ref), lineage.censuses[-1].items
    item = thread.item
    now = tuple(f"{last[ref].function}.{last[ref].name}" for ref in thread.own[-1])
    line = item.span.line if item.span else None
    return History(f"{item.function}.{item.name}", line, tuple(events_of(lineage, thread)), now)


def events_of(lineage: Lineage, thread: Thread) -> Iterator[Event]:
    watched = [own | others for own, others in zip(thread.own, thread.others, strict=True)]
    for census, refs in zip(lineage.censuses, watched, strict=True):
        # What is done to a loop is done to all that it holds.
        statements = [ref for ref in refs if census.items[ref].kind == "statement"]
        refs |= {holder: None for ref in statements for holder in census.around(ref)}

    first = next(stop for stop, refs in enumerate(watched) if refs)
    item = lineage.censuses[first].items[next(iter(watched[first]))]
    if first:
        name, reason = lineage.steps[first - 1].name, "This pass made it."
    elif item.node is None:
        name, reason = "Source", f"It is a parameter of `{item.function}`."
    else:
        where = item.span.place if item.span else f"`{item.function}`"
        name, reason = "Source", f"It comes from {where} of the source."
    yield Event(first, name, "born", item.name, reason)

    for stop in range(max(first, 1), len(watched)):
        said = [*_remarks(lineage, stop, watched[stop - 1], watched[stop])]
        if thread.own[stop - 1] and not said:
            said += _unexplained(lineage, stop, next(iter(thread.own[stop - 1])))
        if not said and not lineage.links[stop].remarks:
            said += islice(_edits(lineage, stop, watched[stop - 1]), 1)
        yield from said


def _remarks(lineage: Lineage, stop: int, before: Refs, after: Refs) -> Iterator[Event]:
    """What the pass said about these nodes, and then about the duplicates that they absorbed."""
    links, name = lineage.links[stop], lineage.steps[stop - 1].name
    made = [ref for ref in after if ref not in links.before.items]
    duplicates = {old: None for ref in before for old in links.absorbed.get(ref, ())}
    duplicates.pop(next(iter(before), 0), None)  # the nearest relative is no mere duplicate
    for ref in (ref for ref in (*before, *made) if ref not in duplicates):
        for position in links.remarks_on.get(ref, ()):
            remark = links.remarks[position]
            event = Event(
                stop, name, remark.kind, remark.subject, remark.reason, remark.replacement
            )
            if remark.kind == "removed" and (cause := _takeover(links, ref)):
                event = replace(
                    event, kind="replaced", reason=cause.reason, replacement=cause.subject
                )
            yield event
    for old in duplicates:
        for position in links.remarks_on.get(old, ()):
            if (remark := links.remarks[position]).replacement:
                reason = f"`{remark.subject}` was {remark.kind}. {remark.reason}"
                yield Event(stop, name, "gained uses", remark.replacement, reason)


def _takeover(links: Links, ref: Ref) -> Remark | None:
    """A value may be removed as dead because another was rewritten to do its work."""
    is_value = ref in links.children and links.before.items[ref].kind == "value"
    heirs = links.children[ref][:1] if is_value else []
    remarks = (links.remarks[i] for heir in heirs for i in links.remarks_on.get(heir, ()))
    return next((remark for remark in remarks if remark.kind != "kept"), None)


def _unexplained(lineage: Lineage, stop: int, ref: Ref) -> Iterator[Event]:
    """What the links show, for a node that went without a remark."""
    links, name = lineage.links[stop], lineage.steps[stop - 1].name
    if ref in links.after.items:
        return
    subject, is_recorded = links.before.items[ref].name, links.recorded is not None
    heirs = [links.merged[ref]] if ref in links.merged else links.children.get(ref, [])
    if not heirs:
        yield Event(stop, name, "removed", subject, _why_gone(links, ref), None, is_recorded)
        return
    heir = links.after.items[heirs[0]]
    kind = "matched" if heir.name == subject else "replaced"
    if is_recorded:
        kind = "copied" if heir.name == subject else kind
        reason = f"It lives on in `{heir.function}`."
    else:
        reason = f"{_NO_RECORD}, so it is matched by {links.matched_by.get(ref, 'structure')}."
    replacement = heir.name if kind == "replaced" else None
    yield Event(stop, name, kind, subject, reason, replacement, is_recorded)


def _edits(lineage: Lineage, stop: int, refs: Refs) -> Iterator[Event]:
    """What a step that makes no remarks, such as a schedule's primitive, changed in place."""
    links, step = lineage.links[stop], lineage.steps[stop - 1]
    if links.before is links.after:
        return

    def loops(census: Census, ref: Ref) -> list[object]:
        holders = (census.items[holder].node for holder in census.around(ref))
        return [(node.id, node.kind) for node in holders if isinstance(node, For)]

    for ref in filter(links.after.items.__contains__, refs):
        old, new = links.before.items[ref], links.after.items[ref]
        if isinstance(old.node, Store) and loops(links.before, ref) != loops(links.after, ref):
            reason = step.purpose or "The loops around it changed."
            yield Event(stop, step.name, "rescheduled", old.name, reason)
        elif links.recorded is None and old.callee != new.callee:
            reason = f"{_NO_RECORD}, but it now calls `{new.callee or 'something else'}`."
            yield Event(stop, step.name, "rewritten", old.name, reason, None, is_recorded=False)


def _why_gone(links: Links, ref: Ref) -> str:
    if links.recorded is None:
        return f"{_NO_RECORD}, and nothing after it has this name or structure."
    function = next(iter(links.before.members[links.before.items[ref].function]))
    for holder in (*links.before.around(ref), function):
        for position in links.remarks_on.get(holder, ()):
            if (remark := links.remarks[position]).kind != "kept":
                return (
                    f"It was part of `{remark.subject}`, which was {remark.kind}. {remark.reason}"
                )
    return "The pass gave no reason."


def _find(lineage: Lineage, what: str | int, first_stop: int) -> tuple[int, Ref]:
    """The first value that fits, at the earliest stop. `main` comes before other functions."""
    names: dict[str, None] = {}
    for stop, census in enumerate(lineage.censuses[first_stop:], first_stop):
        found = []
        for ref, item in census.items.items():
            if item.kind == "value":
                names[item.name] = None
                line = item.span.line if item.span else -1
                if what in (item.name, f"{item.function}.{item.name}", line):
                    found.append((item.function == "main", ref))
        if found:  # of the calls nested on one line, the last is the outermost
            return stop, max(found[::-1] if isinstance(what, int) else found, key=lambda x: x[0])[1]
    if isinstance(what, int):
        raise UnknownValueError(f"No value is defined on line {what}.")
    raise UnknownValueError(f"No value is called `{what}`.", hint=did_you_mean(str(what), names))
