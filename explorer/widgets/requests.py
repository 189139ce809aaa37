"""What the browser may ask for. To give it a new view, add a line to `ANSWERS`."""

import traceback
from collections.abc import Callable
from functools import partial
from typing import Any

from explorer.diagnostics import ExplorerError
from explorer.pipeline.step import Step
from explorer.pipeline.trace import Trace
from explorer.views import Json
from explorer.views.code import code_view
from explorer.views.decisions import play_view
from explorer.views.diff import diff_view, rows_view
from explorer.views.graph import graph_view
from explorer.views.lineage import lineage_view
from explorer.views.llvm_passes import llvm_pass_view, llvm_passes_view
from explorer.views.loops import loops_view
from explorer.views.memory import memory_view
from explorer.views.printed import printed_view
from explorer.views.rail import step_at
from explorer.views.remarks import remark_index_view, remarks_view
from explorer.views.run import run_view, tensor_view, values_view
from explorer.views.scope import scope_view
from explorer.views.search import functions_view, search_view
from explorer.views.shapes.sizes import sizes_view
from explorer.views.shapes.table import explanation_view, shapes_view
from explorer.views.source import source_view
from explorer.views.threads import threads_view
from explorer.views.timing import time_view, timing_plan_view
from explorer.views.verdicts import verdicts_view, verify_view
from explorer.widgets.assets import graph_styles


def _of_step(view: Callable[..., Any]) -> Callable[..., Any]:
    return lambda trace, step, **arguments: view(step, **arguments)


def _page(trace: Trace, step: object) -> str:
    from explorer.widgets.page import page_html  # which is made of the other answers

    return page_html(trace)


def _several(trace: Trace, step: Step, requests: list[tuple[str, Json]]) -> list[Json]:
    """A reply to each. Every message costs the notebook more than a small answer does."""
    return [reply_from(partial(ANSWERS[op], trace, step, **given)) for op, given in requests]


# Each is called with the trace, the step, and the arguments of the request.
ANSWERS: dict[str, Callable[..., Any]] = {
    "code": code_view,
    "diff": _of_step(diff_view),
    "explanation": _of_step(explanation_view),
    "functions": functions_view,
    "graph": _of_step(graph_view),
    "graph_styles": lambda trace, step: graph_styles(),
    "lineage": lineage_view,
    "llvm_pass": llvm_pass_view,
    "llvm_passes": llvm_passes_view,
    "loops": _of_step(loops_view),
    "memory": memory_view,
    "page": _page,
    "play": _of_step(play_view),
    "printed": _of_step(printed_view),
    "remark_index": _of_step(remark_index_view),
    "remarks": _of_step(remarks_view),
    "rows": _of_step(rows_view),
    "run": run_view,
    "scope": _of_step(scope_view),
    "search": _of_step(search_view),
    "several": _several,
    "shapes": _of_step(shapes_view),
    "sizes": sizes_view,
    "source": source_view,
    "tensor": tensor_view,
    "threads": _of_step(threads_view),
    "time": time_view,
    "timing_plan": timing_plan_view,
    "values": values_view,
    "verdicts": verdicts_view,
    "verify": verify_view,
}


def answer(trace: Trace, op: str, stop: int, arguments: Json) -> Json:
    return reply_from(lambda: ANSWERS[op](trace, step_at(trace, stop), **arguments))


def reply_from(work: Callable[[], Any]) -> Json:
    """A `result`, or an `error` to show in its place. A request is never left unanswered."""
    try:
        return {"result": work()}
    except ExplorerError as error:
        return {"error": f"{type(error).__name__}: {error}"}
    except KeyboardInterrupt:
        return {"error": "Interrupted."}
    except Exception:
        return {"error": traceback.format_exc()}
