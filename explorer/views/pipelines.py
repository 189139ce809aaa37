"""Two pipelines: where they part, and the measures of a step of each."""

from collections.abc import Mapping
from contextlib import suppress
from itertools import zip_longest

from explorer.analysis.call_graph import call_graph
from explorer.diagnostics import ExplorerError
from explorer.ir.walk import all_bindings
from explorer.passes.default import required_passes
from explorer.pipeline.comparison import Comparison, are_alike, between
from explorer.pipeline.inputs import default_sizes
from explorer.pipeline.running.timing import best_time, timing_sizes
from explorer.pipeline.step import Step, source_step
from explorer.pipeline.trace import Trace, record
from explorer.views import Json
from explorer.views.memory import memory_view
from explorer.views.rail import failure_view, step_at, stops_of, title_of
from explorer.views.remarks import prose
from explorer.views.text import diff_text

_DIFF_LINES = 60  # in the text form


def pipelines_view(comparison: Comparison) -> Json:
    traces, parting = (comparison.a, comparison.b), comparison.parting or (None, None)
    rails = [
        {"stops": stops_of(trace), "failure": failure_view(trace)}
        | {"parts": _position(trace, step) if step else None}
        for trace, step in zip(traces, parting, strict=True)
    ]
    titles = (title_of(trace.source.after) for trace in traces if trace.source.readable)
    return {
        "step": rails[0],
        "step_b": rails[1],
        "title": " and ".join(dict.fromkeys(titles)),
        "story": prose(story_of(comparison)),
        "parting": opening_of(comparison) if comparison.parting else None,
        "ends": [len(trace) for trace in traces],
    }


def opening_of(comparison: Comparison) -> list[int]:
    """The stops at which the two part, or else their last."""
    sides = zip((comparison.a, comparison.b), comparison.parting or (None, None), strict=True)
    return [_position(trace, step or trace.last) for trace, step in sides]


def story_of(comparison: Comparison) -> str:
    if comparison.parting is None:
        return "They make the same programs, in the same order."
    a, b = comparison.parting
    if a is comparison.a.source:
        start = "They start from different programs"
    elif a and b and a.name == b.name:
        start = f"They part at `{a.name}`, which makes another program in each"
    else:
        deeds = [f"runs `{step.name}`" if step else "changes nothing more" for step in (a, b)]
        start = f"They part where A {deeds[0]} and B {deeds[1]}"
    ending = "but end in the same program" if comparison.same_result else "and end differently"
    return f"{start}, {ending}."


def measures_view(comparison: Comparison, stops: list[int]) -> Json:
    """Memory is what the entry function allocates itself, at the default sizes."""
    a, b = steps_at(comparison, stops)
    modules = a.after, b.after
    sizes: dict[str, int] = {}
    with suppress(ExplorerError):
        sizes = dict(default_sizes(comparison.a.source.after))
    bindings = [sum(1 for f in m.graphs.values() for _ in all_bindings(f.body)) for m in modules]
    counts = {"bindings": bindings, "kernels": [len(module.kernels) for module in modules]}
    memory = [_memory(step, sizes) for step in (a, b)]
    measures = [
        {"label": label, "values": values, "texts": [f"{value:,}" for value in values]}
        for label, values in counts.items()
    ]
    texts = ["unknown" if size is None else f"{size:,} B" for size in memory]
    return {
        "names": [a.label, b.label],
        "same": are_alike(a, b),
        "measures": [*measures, {"label": "memory", "values": memory, "texts": texts}],
        "sizes": _sizes_text(sizes),
    }


def times_view(comparison: Comparison, stops: list[int]) -> Json:
    """Both are timed at the sizes that suit A, as far as B has sizes of those names."""
    steps = steps_at(comparison, stops)
    # How much work a program is can be told only from its loops.
    a, b = (record(step.after, required_passes()).last.after for step in steps)
    sizes = timing_sizes(a, {})
    both = sizes, timing_sizes(b, sizes)
    seconds = [best_time(step, at) for step, at in zip(steps, both, strict=True)]
    return {"seconds": seconds, "sizes": _sizes_text({**both[1], **sizes})}


def steps_at(comparison: Comparison, stops: list[int]) -> tuple[Step, Step]:
    return step_at(comparison.a, stops[0]), step_at(comparison.b, stops[1])


def comparison_text(comparison: Comparison) -> str:
    """Both lists of steps, the measures of their results, and the diff where they part."""

    def column(trace: Trace, parts: Step | None) -> list[str]:
        steps = (trace.source, *trace.steps)
        lines = [f"{step.label}: {step.summary}" if i else "Source" for i, step in enumerate(steps)]
        marked = [f"{' >'[step is parts]} {line}" for step, line in zip(steps, lines, strict=True)]
        return marked + (["  (a pass failed)"] if trace.failure else [])

    traces, parting = (comparison.a, comparison.b), comparison.parting or (None, None)
    rows = [("  A", "  B"), *zip_longest(*map(column, traces, parting), fillvalue="")]
    diff = ""
    with suppress(ExplorerError):  # one of the programs cannot be read
        view = measures_view(comparison, [len(trace) for trace in traces])
        rows.append(("", ""))
        rows += [(*(f"  {m['label']}: {text}" for text in m["texts"]),) for m in view["measures"]]
        diff = diff_text(between(*steps_at(comparison, opening_of(comparison))))
    width = max(len(left) for left, _ in rows) + 2
    table = "\n".join(f"{left:{width}}{right}".rstrip() for left, right in rows)
    lines = diff.split("\n")
    shown = "\n".join(lines[:_DIFF_LINES] + ["  ..."] * (len(lines) > _DIFF_LINES))
    return "\n\n".join(filter(None, (story_of(comparison), table, shown)))


def _position(trace: Trace, step: Step) -> int:
    return (trace.source, *trace.steps).index(step)


def _memory(step: Step, sizes: Mapping[str, int]) -> int | None:
    """None if other graph functions allocate for the entry, or a size depends on the data."""
    with suppress(ExplorerError):
        module, entry = step.after, step.after.entry()
        if entry not in module.graphs or module.graphs.keys() & set(call_graph(module)[entry]):
            return None
        still = source_step(module)
        side = memory_view(Trace(still, ()), still, sizes, entry)["after"]
        is_known = all(lane["bytes"] is not None for lane in side["lanes"])
        return int(side["peak"]) if is_known else None
    return None


def _sizes_text(sizes: Mapping[str, int]) -> str:
    return ", ".join(f"{name} = {size:,}" for name, size in sizes.items())
