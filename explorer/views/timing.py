"""The measured time of each step of a schedule."""

from collections.abc import Mapping

from explorer.pipeline.running.timing import best_time, timing_sizes, work_of
from explorer.pipeline.step import Step
from explorer.pipeline.trace import Trace
from explorer.views import Json
from explorer.views.threads import has_threads

UNASKED = 1 << 28  # stores; native code cannot be interrupted, so more than this waits for a click


def timing_plan_view(trace: Trace, step: Step, sizes: Mapping[str, int]) -> Json:
    """The sizes to time every step at, and the reason, if any, not to start unasked."""
    source = trace.source.after
    used, wait = timing_sizes(source, sizes), None
    if not all(function.pure for function in source.graphs.values()):
        wait = "This program has effects, and timing runs it many times."
    elif any(map(has_threads, trace.last.after.kernels.values())):
        wait = "This schedule is for a GPU, and these times would be a CPU's."
    elif work_of(source, used) > UNASKED:
        wait = "At this size, the first steps may take seconds each."
    return {"sizes": used, "wait": wait}


def time_view(trace: Trace, step: Step, sizes: Mapping[str, int], seed: int = 0) -> Json:
    return {"seconds": best_time(step, sizes, seed), "threads": step.executable.library.threads}
