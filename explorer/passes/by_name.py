"""The built-in passes by name, as the widget, a command line or a cell magic lists them."""

from typing import Any

from explorer import passes
from explorer.diagnostics import ExplorerError, did_you_mean

# What makes each built-in pass from its options.
PASSES = {name: getattr(passes, name) for name in passes.__all__ if name != "default_pipeline"}


def passes_named(names: str) -> list[Any]:
    """The passes in a text such as `"EliminateCommonSubexpr,DCE"`, by name or by label."""
    known = {make.label: make for make in PASSES.values()} | PASSES
    wanted = [name.strip() for name in names.split(",") if name.strip()]
    for name in wanted:
        if name not in known:
            raise ExplorerError(f"There is no pass `{name}`.", hint=did_you_mean(name, known))
    return [known[name] for name in wanted]
