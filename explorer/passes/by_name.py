"""Passes as a command line or a cell magic lists them."""

from typing import Any

from explorer import passes
from explorer.diagnostics import ExplorerError, did_you_mean


def passes_named(names: str) -> list[Any]:
    """The passes in a text such as `"EliminateCommonSubexpr,DCE"`, by name or by label."""
    members = {name: getattr(passes, name) for name in passes.__all__}
    known = {name: make for name, make in members.items() if hasattr(make, "makes_pass")}
    known = {make.label: make for make in known.values()} | known
    wanted = [name.strip() for name in names.split(",") if name.strip()]
    for name in wanted:
        if name not in known:
            raise ExplorerError(f"There is no pass `{name}`.", hint=did_you_mean(name, known))
    return [known[name] for name in wanted]
