"""What the browser searches, and the functions that it can narrow the views to."""

from explorer.pipeline.step import Step
from explorer.pipeline.trace import Trace
from explorer.views import Json
from explorer.views.diff import sections_of
from explorer.views.keys import keys_of
from explorer.views.listing import key_of, tokens_of


def search_view(step: Step, types: bool = False) -> list[Json]:
    """The key and the text of every line of the diff, in its order. Equal sides count once."""
    listings = []
    for section in sections_of(step, types):
        sides = [keys_of(module, section.name) for module in (step.before, step.after)]
        lines = (
            (key_of(line, keys), "".join(token.text for token in tokens_of(line, keys, types)))
            for old, new in section.pairs
            for line, keys in zip((None if old is new else old, new), sides, strict=True)
            if line
        )
        listings.append({"name": section.name, "lines": [*dict.fromkeys(lines)]})
    return listings


def functions_view(trace: Trace, step: Step) -> list[Json]:
    """Each function of the whole trace: its first and last stops, and the stops that change it."""
    functions: dict[str, Json] = {}
    for stop, each in enumerate((trace.source, *trace.steps)):
        before, after = (each.before.functions, each.after.functions) if each.readable else ({}, {})
        for name in {**before, **after}:
            known = functions.setdefault(name, {"name": name, "first": stop, "changed": []})
            known["last"] = stop
            if each.changed and before.get(name) is not after.get(name):
                known["changed"].append(stop)
    return [*functions.values()]
