"""A pass as it ran, a page of moments at a time, with the lines and entries that they show."""

from collections.abc import Iterator
from functools import lru_cache

from explorer.ir.graph import Function, If, Value, Var
from explorer.ir.identity import NodeId
from explorer.ir.module import Module
from explorer.pipeline.playback import Entry, Moment, Playback
from explorer.pipeline.step import Step
from explorer.rewrite.journal import Access, Growth, Sweep
from explorer.script.printer import Line, text_of
from explorer.views import Json
from explorer.views.diff import cell_of
from explorer.views.keys import keys_of
from explorer.views.listing import is_detail, lines_of, without_weights
from explorer.views.remarks import prose, remark_view
from explorer.views.wording import one_line

PAGE = 200  # moments
CONTEXT = 12  # lines on each side of a moment's own
OLDER = 42  # entries from before the page, in each table
_NAMES = 6  # in a sentence

playback_of = lru_cache(maxsize=8)(Playback)


def play_view(step: Step, start: int = 0) -> Json:
    playback = playback_of(step)
    page = playback.moments[start : start + PAGE]
    listings: dict[str, Json] = {}
    moments: list[Json] = []
    for now, moment in enumerate(page, start):
        side, at = _place(step, playback, now)
        module, name = getattr(step, side), f"{side} {moment.function}"
        lines = _lines(module, moment.function)
        cells = listings.setdefault(name, {"total": len(lines), "lines": {}})["lines"]
        for index in range(max(at - CONTEXT, 0), min(at + CONTEXT + 1, len(lines))):
            if str(index) not in cells:
                cells[str(index)] = cell_of(module, moment.function, lines[index])
        moments.append(
            {"function": moment.function, "side": side, "listing": name, "line": at}
            | {
                "key": cells[str(at)]["key"] if lines else None,
                "story": prose(" ".join(_story(moment))),
                "remark": None if moment.remark is None else remark_view(step, moment.remark),
                "found": [entry.number for entry in moment.found],
                "sizes": [playback.sizes[table][now] for table in playback.tables],
            }
        )

    entries = [entry for moment in page for entry in (*moment.found, *moment.added)]
    for table in playback.tables:
        entries += playback.held_at(start - 1, table)[-OLDER:]
    return {
        "total": len(playback.moments),
        "page": PAGE,
        "start": start,
        "tables": playback.tables,
        "remarked": [i for i, m in enumerate(playback.moments) if m.remark is not None],
        "moments": moments,
        "listings": listings,
        "entries": {str(entry.number): _entry(step, playback, entry) for entry in entries},
    }


@lru_cache(maxsize=64)
def _lines(module: Module, function: str) -> list[Line]:
    return [line for line in lines_of(module, function) if not is_detail(line)]


@lru_cache(maxsize=64)
def _line_numbers(module: Module, function: str) -> dict[NodeId | None, int]:
    """For each node its main line, or else its first."""
    numbered = [*enumerate(_lines(module, function))]
    any_line = {node: i for i, line in reversed(numbered) for node in (line.node, *line.merged)}
    return any_line | {line.node: i for i, line in numbered if line.key == (line.node, "")}


def _place(step: Step, playback: Playback, now: int) -> tuple[str, int]:
    """The listing that has the moment's node, and the line. The pass's input is preferred."""
    moment = playback.moments[now]
    side = "before" if moment.function in step.before else "after"
    while moment.node is None and (sweep := _sweep_of(moment)):
        # A sweep starts at the function's result. That of a branch comes just after its `if`.
        if now == 0 or _sweep_of(playback.moments[now - 1]) is not sweep:
            return side, max(len(_lines(getattr(step, side), moment.function)) - 1, 0)
        moment = playback.moments[now := now - 1]
    for candidate in ("before", "after"):
        numbers = _line_numbers(getattr(step, candidate), moment.function)
        if moment.node in numbers:
            return candidate, numbers[moment.node]
    return side, 0


def _sweep_of(moment: Moment) -> Sweep | None:
    return next((event.sweep for event in moment.events if isinstance(event, Growth)), None)


def _story(moment: Moment) -> Iterator[str]:
    """What the pass did with its tables."""
    for event in moment.events[:_NAMES]:
        match event:
            case Access("find", holder=None):
                yield f"Looks up `{_key_text(event.key, event)}`: it is not there."
            case Access("find", holder=holder) if holder:
                yield f"Looks up `{_key_text(event.key, event)}`, and finds `{holder.var}`."
            case Access("add", holder=holder) if holder:
                yield f"Adds `{holder.var}`."
            case Access("drop"):
                yield "Drops the earlier holders."
            case Growth(at=None):
                yield f"A result is always live. {_joined(moment)}"
            case Growth(at=at) if at and moment.found:
                yield f"`{at.var}` is live, so all that it reads is too. {_joined(moment)}"
            case Growth(at=at, names=names) if at:
                but = f", but it must run. {_joined(moment)}" if names else "."
                yield f"`{at.var}` is not live{but}"


def _joined(moment: Moment) -> str:
    names = ", ".join(f"`{entry.name}`" for entry in moment.added[:_NAMES])
    more = len(moment.added) - _NAMES
    return f"Adds {names}{f' and {more:,} more' * (more > 0)}." if names else "Nothing is new."


def _key_text(key: object, event: Access | Entry) -> str:
    """A branch or a function is held under its fingerprint, which means nothing to a reader."""
    binding = event.at if isinstance(event, Access) else event.holder
    if binding and isinstance(binding.value, If | Function) and isinstance(key, tuple):
        key = binding.value
    return one_line(_spelled(key), 80).replace("`", "'")


def _spelled(key: object) -> str:
    if isinstance(key, tuple):
        return f"({', '.join(map(_spelled, key[:20]))})"
    return without_weights(text_of(key, defaults=False)) if isinstance(key, Value) else str(key)


def _entry(step: Step, playback: Playback, entry: Entry) -> Json:
    keys = (keys_of(module, entry.function) for module in (step.before, step.after))
    found = (
        side.nodes.get(entry.holder.id) if entry.holder else side.variables.get(entry.name)
        for side in keys
        if isinstance(entry.name, Var)
    )
    return {
        "table": playback.tables.index(entry.table),
        "function": entry.function,
        "name": str(entry.name),
        "key": next(filter(None, found), None),
        "value": _key_text(entry.key, entry) if entry.holder else None,
        "born": entry.born,
        "died": entry.died,
    }
