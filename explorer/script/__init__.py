"""TVMScript: reading it and printing it.

from explorer.script import ir as I, relax as R, tir as T
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from explorer.script.dialects import Dialect, register_dialect
    from explorer.script.ir import ir_module
    from explorer.script.program import load, parse

__all__ = ["Dialect", "ir_module", "load", "parse", "register_dialect"]

_HOMES = {
    "Dialect": "dialects",
    "register_dialect": "dialects",
    "ir_module": "ir",
    "load": "program",
    "parse": "program",
}


def __getattr__(name: str) -> Any:
    # Loaded on first use, so that printing does not need the parser.
    if name in _HOMES:
        return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)
    if name in ("ir", "ir_builder", "relax", "tir", "tirx"):
        return importlib.import_module(f"{__name__}.{'tir' if name == 'tirx' else name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
