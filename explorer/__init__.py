"""A tensor compiler that you watch at work.

    trace = explorer.explore(program)   # as the last line of a notebook cell

Names are loaded on first use, so importing explorer brings in neither LLVM nor Jupyter.
"""

import importlib
from typing import Any

from explorer import diagnostics as _diagnostics

# Each public name, and the module that defines it.
_HOMES = {
    "ExplorerError": "diagnostics",
    "ParseError": "diagnostics",
    "PassError": "diagnostics",
    "RunError": "diagnostics",
    "ScheduleError": "diagnostics",
    "ShapeError": "diagnostics",
    "Module": "ir.module",
    "BlockBuilder": "rewrite.builder",
    "Var": "ir.graph",
    "load_ipython_extension": "magic",
    "from_onnx": "importers",
    "from_torch": "importers",
    "load": "importers",
    "parse": "script",
    "structural_equal": "ir.fingerprint",
    "assert_structural_equal": "script.printer.difference",
    "Reason": "rewrite",
    "Rewriter": "rewrite",
    "graph_pass": "rewrite",
    "Schedule": "schedule",
    "Step": "pipeline.step",
    "Trace": "pipeline.trace",
    "compare": "pipeline.comparison",
    "compile": "api",
    "explore": "api",
    "watch_tvm": "api",
    "interpret": "interpreter",
    "register_func": "interpreter",
}
_SUBMODULES = (
    "analysis",
    "exercises",
    "ir",
    "passes",
    "patterns",
    "schedule",
    "script",
    "shapes",
    "te",
)

__all__ = sorted([*_HOMES, *_SUBMODULES])


def __getattr__(name: str) -> Any:
    if name in _SUBMODULES:
        return importlib.import_module(f"explorer.{name}")
    if name in _HOMES:
        value = globals()[name] = getattr(importlib.import_module(f"explorer.{_HOMES[name]}"), name)
        return value
    hint = _diagnostics.did_you_mean(name, __all__)
    raise _diagnostics.UnknownNameError(f"explorer has no `{name}`.", hint=hint)


def __dir__() -> list[str]:
    return __all__
