"""The stops on the rail: the source, each pass, and then the native code."""

from explorer.diagnostics.wording import counted
from explorer.ir.module import Module
from explorer.pipeline.step import Step, name_of
from explorer.pipeline.trace import Trace
from explorer.rewrite.journal import Access, Sweep
from explorer.views import Json
from explorer.views.diff import size_of
from explorer.views.remarks import prose
from explorer.views.threads import has_threads

LARGE = 500  # bindings; beyond this a step is made only when it is asked for

_NATIVE = (
    ("llvm", "LLVM", "LLVM IR", "What the back end makes of each kernel's loops."),
    ("assembly", "Assembly", "Machine code", "The instructions that this processor runs."),
)


def stop_names(trace: Trace) -> list[tuple[str, ...]]:
    """For each stop, the names that it answers to."""
    steps = [(step.name, step.label) for step in (trace.source, *trace.steps)]
    return [*steps, *((label,) for _, label, *_ in _NATIVE)]


def step_at(trace: Trace, stop: int) -> Step:
    """The step whose program a stop shows. The native code is that of the last."""
    return (trace.source, *trace.steps)[min(stop, len(trace))]


def opening_stop(trace: Trace) -> int:
    """The source; or the only pass; or the last step before a pass that failed."""
    return len(trace) if trace.failure or len(trace) == 1 else 0


def is_large(step: Step) -> bool:
    functions = step.after.graphs.values() if step.readable else ()
    return sum(len(function.bindings) for function in functions) > LARGE


def plans_memory(step: Step) -> bool:
    return step.readable and step.name == "StaticPlanBlockMemory"


def rail_view(trace: Trace) -> Json:
    from explorer.pipeline.native import own_machine

    module, machine = (
        trace.source.after if trace.source.readable else Module({}),
        own_machine(trace).name,
    )
    stops = stops_of(trace)
    for kind, label, title, purpose in _NATIVE:
        stop: Json = {"kind": kind, "name": label, "label": label, "title": title}
        summary = "IR" if kind == "llvm" else machine.split()[-1]
        stop |= {"level": "native", "summary": summary, "changed": True}
        stops.append(stop | {"purpose": prose(purpose), "readable": trace.last.readable})
    about = f"{counted(len(trace), 'step')} · {machine}"
    return {
        "title": title_of(module),
        "about": about,
        "stops": stops,
        "large": is_large(trace.source),
        "timed": trace.is_schedule,
        "editable": trace.passes is not None,
        "failure": failure_view(trace),
    }


def stops_of(trace: Trace) -> list[Json]:
    """The source and each pass. A step that we cannot read stays at the level before it."""
    size = size_of(trace.source.after).split(" · ")[0] if trace.source.readable else "as text"
    stops = [_stop(trace.source, "graph") | {"kind": "source", "summary": size}]
    for step in trace:
        stops.append(_stop(step, stops[-1]["level"]))
    return stops


def failure_view(trace: Trace) -> Json | None:
    """The pass that ended the trace early, and its error with the places that it points at."""
    if trace.failure is None or trace.passes is None:
        return None
    return {
        "name": name_of(trace.passes[len(trace)]),
        "skipped": len(trace.passes) - len(trace) - 1,
        "message": prose(trace.failure.message),
        "places": str(trace.failure).removeprefix(trace.failure.message).strip("\n"),
    }


def title_of(module: Module) -> str:
    """A lone function is held in a module with no name of its own, so it lends it one."""
    is_lone = module.name == Module.name and len(module.functions) == 1
    return next(iter(module)) if is_lone else module.name


def _stop(step: Step, level: str) -> Json:
    if step.readable:
        level = step.level if step.after.graphs else "loops"
    return {
        "kind": "pass",
        "name": step.name,
        "label": step.label,
        "title": step.title,
        "purpose": prose(step.purpose),
        "level": level,
        "summary": step.summary,
        "changed": step.changed,
        "readable": step.readable,
        "playable": bool(step.remarks) or any(isinstance(e, Access | Sweep) for e in step.journal),
        "kernels": step.readable and bool(step.after.kernels),
        "threads": step.readable and any(map(has_threads, step.after.kernels.values())),
        "plans_memory": plans_memory(step),
    }
