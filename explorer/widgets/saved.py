"""Which answers a saved page holds. To save those of a new view, add a line to `SAVED`.

Each function is given `ask`, the trace and a stop on the rail, and asks for whatever the browser
may ask for there. `ask(op, **arguments)` keeps the answer and returns it, or None if it failed.
An argument that is None, False or empty matches a request that leaves it out. Requests for one
view with equal `depends_on` are known to have the same answer, which is worked out once.
"""

from collections.abc import Callable, Hashable, Iterable
from functools import partial
from typing import Any, TypeAlias

from explorer.codegen.machines import FOREIGN
from explorer.ir.module import Module
from explorer.pipeline.running.timing import work_of
from explorer.pipeline.running.trial import source_of
from explorer.pipeline.step import Step
from explorer.pipeline.trace import Trace
from explorer.pipeline.verify.signatures import effectful_functions
from explorer.views import Json
from explorer.views.graph import graph_functions, whole_graph
from explorer.views.graph.groups import ancestors, is_foldable
from explorer.views.keys import keys_of
from explorer.views.loops import busiest_kernel
from explorer.views.rail import plans_memory, step_at

Ask: TypeAlias = Callable[..., Any]
Saver: TypeAlias = Callable[[Ask, Trace, int], object]


def _of_passes(save: Callable[[Ask, Step], object]) -> Saver:
    """For the source and the passes, where we can read them; not for the native code."""

    def at_stop(ask: Ask, trace: Trace, stop: int) -> None:
        if stop <= len(trace) and step_at(trace, stop).readable:
            save(ask, step_at(trace, stop))

    return at_stop


def _later_pages(ask: Ask, op: str, first: Json | None, **arguments: Any) -> list[Json]:
    """The pages that follow `first`, each of which is as long as it."""
    size = len(first["rows"]) if first else 0
    starts = range(size, first["total"], size) if first and size else ()
    return [page for start in starts if (page := ask(op, start=start, **arguments))]


def _first_picture(ask: Ask, trace: Trace, stop: int) -> None:
    if stop <= len(trace):
        for op in ("diff", "remarks", "graph") if step_at(trace, stop).readable else ("printed",):
            ask(op)


def _listings(ask: Ask, types: bool) -> None:
    for heading in (ask("diff", types=types) or {}).get("sections", ()):
        section = ask("rows", name=heading["name"], types=types)
        if section and len(section["rows"]) < section["total"]:
            for start in range(0, section["total"], section["page"]):
                ask("rows", name=heading["name"], types=types, start=start)


def _printed(ask: Ask, trace: Trace, stop: int) -> None:
    if stop <= len(trace) and not step_at(trace, stop).readable:
        _later_pages(ask, "printed", ask("printed"))


def _graphs(ask: Ask, step: Step) -> None:
    ask("graph_styles")
    for function in (ask("graph") or {}).get("functions", ()):
        ask("graph", around=function, depends_on=(_drawn_from(step, function), function))


def _groups(ask: Ask, step: Step, depth: int | None) -> None:
    """The graph with each group open, and closed again; those within `depth` others, or all."""
    for function in graph_functions(step):
        graph, source = whole_graph(step, function), _drawn_from(step, function)
        for key, group in graph.groups.items() if is_foldable(graph) else ():
            if not group.is_fusion and (depth is None or len([*ancestors(graph, key)]) <= depth):
                for opened, innermost in (([key], key), ([], group.parent)):
                    state = source, function, innermost
                    ask("graph", around=key, opened=[function, *opened], depends_on=state)


def _drawn_from(step: Step, function: str) -> Hashable:
    """Steps that leave a function and all that it calls alone have the same graph of it."""
    nodes = whole_graph(step, function).nodes.values()
    if any(pair.status != "same" or pair.badge for pair in nodes):
        return step
    before, after = (module.functions.get(function) for module in (step.before, step.after))
    return before, after, *graph_functions(step)


def _shape_tables(ask: Ask) -> Iterable[Json]:
    first = ask("shapes")
    if first:
        named = (ask("shapes", function=name) for name in first["functions"])
        yield from filter(None, [*named] or [first])


def _shapes(ask: Ask, trace: Trace, stop: int) -> None:
    for table in _shape_tables(ask):
        rows, function = 0, table["function"]
        for page in (table, *_later_pages(ask, "shapes", table, function=function)):
            rows += len(page["rows"])
            ask("sizes", chosen={}, function=function, rows=rows)


def _explanations(ask: Ask, trace: Trace, stop: int) -> None:
    for table in _shape_tables(ask):
        for row in table["rows"]:
            for axis in range(len(row["dims"] or ())):
                ask("explanation", function=table["function"], key=row["key"], axis=axis)


def _runs(ask: Ask, trace: Trace, stop: int) -> None:
    """A run that would call the user's functions is not made unasked."""
    steps = (trace.source, *trace.steps)
    if stop == 0:
        ask("verdicts")
    if stop > len(trace) or not steps[stop].readable:
        return
    source = source_of(trace, steps[stop])[0]
    is_large = sum(len(graph.bindings) for graph in source.graphs.values()) > 200
    is_wanted = stop in (0, len(trace)) or (steps[stop].changed and not is_large)
    if is_wanted and _is_quick_and_quiet(source) and (run := ask("run", seed=0)) and run["keys"]:
        small = [value for value in run["values"] if value["role"] != "weight"]
        detailed = [v["index"] for v in small if ("block" in v or v["moved"]) and not stop]
        for index in {run["result"], *detailed}:
            ask("tensor", index=index, seed=0)


def _is_quick_and_quiet(source: Module) -> bool:
    return not effectful_functions([source]) and work_of(source, {}) <= 1 << 30


def _memory(ask: Ask, step: Step) -> None:
    if plans_memory(step):
        for function in (ask("memory") or {}).get("functions", ()):
            ask("memory", function=function)


def _loops(ask: Ask, step: Step) -> None:
    kernels = step.after.kernels
    for name in (None, *kernels) if kernels else ():
        ask("loops", kernel=name, depends_on=(kernels[name or busiest_kernel(step)], *kernels))


def _threads(ask: Ask, step: Step) -> None:
    for name in (ask("threads") or {}).get("kernels", ()):
        ask("threads", kernel=name)


def _scopes(ask: Ask, step: Step) -> None:
    for module in (step.after, step.before):
        for function in module.graphs:
            for key in keys_of(module, function).parts:
                ask("scope", key=key)


def _remarks(ask: Ask, step: Step) -> None:
    first = ask("remarks")
    if first and first["total"] > first["page"]:
        ask("remark_index")
        for start in range(first["page"], first["total"], first["page"]):
            ask("remarks", start=start)


def _decisions(ask: Ask, step: Step) -> None:
    first = ask("play")
    for start in range(first["page"], first["total"], first["page"]) if first else ():
        ask("play", start=start)


def _search(ask: Ask, trace: Trace, stop: int) -> None:
    if stop == 0:
        ask("functions")
    ask("search")
    ask("search", types=True)


def _lineage(ask: Ask, trace: Trace, stop: int) -> None:
    if stop == 0:
        ask("lineage")


def _code(ask: Ask, trace: Trace, stop: int, machines: Iterable[str | None] = (None,)) -> None:
    """The code is the same at both native stops, so the page asks for it at the first of all."""
    if stop == 0 and (source := ask("source")):
        for page in range(1, -(-source["total"] // source["page"])):
            ask("source", page=page)
        firsts = [(machine, ask("code", machine=machine) or {}) for machine in machines]
        for machine, first in firsts:
            for kernel in first.get("kernels", ()):
                ask("code", kernel=kernel, machine=machine)


# In order of importance, under the words that the page uses if it has to leave some out.
SAVED: dict[str, Saver] = {
    "changes": _first_picture,
    "whole listings": _of_passes(lambda ask, step: _listings(ask, types=False)),
    "TVM's whole text": _printed,
    "native code": _code,
    "histories": _lineage,
    "later remarks": _of_passes(_remarks),
    "shapes": _shapes,
    "runs": _runs,
    "search": _search,
    "passes played by decision": _of_passes(_decisions),
    "buffer lifetimes": _of_passes(_memory),
    "layers": _of_passes(partial(_groups, depth=1)),
    "inner layers": _of_passes(partial(_groups, depth=None)),
    "graphs of other functions": _of_passes(_graphs),
    "listings with types": _of_passes(lambda ask, step: _listings(ask, types=True)),
    "free and bound variables": _of_passes(_scopes),
    "reasons for dimensions": _explanations,
    "the accesses of threads": _of_passes(_threads),
    "the loop player": _of_passes(_loops),
    "code for other processors": partial(_code, machines=FOREIGN),
}
