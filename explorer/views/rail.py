"""The stops on the rail: the source, each pass, and then the native code."""

from explorer.ir.module import Module
from explorer.pipeline.step import Step
from explorer.pipeline.trace import Trace
from explorer.views import Json
from explorer.views.diff import size_of
from explorer.views.remarks import prose
from explorer.views.wording import counted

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


def rail_view(trace: Trace) -> Json:
    from explorer.codegen.host import host

    module, machine = trace.source.after, host().name
    source = _stop(trace.source) | {"kind": "source", "summary": size_of(module).split(" · ")[0]}
    stops = [source, *map(_stop, trace.steps)]
    for kind, label, title, purpose in _NATIVE:
        stop = {"kind": kind, "name": label, "label": label, "title": title, "level": "native"}
        summary = "IR" if kind == "llvm" else machine.split()[-1]
        stops.append(stop | {"purpose": prose(purpose), "summary": summary, "changed": True})
    about = f"{counted(len(trace), 'step')} · {machine}"
    large = sum(len(function.bindings) for function in module.graphs.values()) > LARGE
    return {
        "title": _title(module),
        "about": about,
        "stops": stops,
        "large": large,
        "timed": trace.is_schedule,
    }


def _title(module: Module) -> str:
    """A lone function is held in a module with no name of its own, so it lends it one."""
    is_lone = module.name == Module.name and len(module.functions) == 1
    return next(iter(module)) if is_lone else module.name


def _stop(step: Step) -> Json:
    return {
        "kind": "pass",
        "name": step.name,
        "label": step.label,
        "title": step.title,
        "purpose": prose(step.purpose),
        "level": step.level if step.after.graphs else "loops",
        "summary": step.summary,
        "changed": step.changed,
        "kernels": bool(step.after.kernels),
        "plans_memory": step.name == "StaticPlanBlockMemory",
    }
