"""The variables of a function, and their shapes in a few characters."""

from collections.abc import Iterator

from explorer.analysis.shapes import summarize
from explorer.ir.graph import Var
from explorer.ir.module import Module
from explorer.ir.types import FuncType
from explorer.views.keys import keys_of


def variables_of(module: Module, name: str) -> Iterator[Var]:
    """Parameters and bindings in source order, nested ones too."""
    return iter(keys_of(module, name).variables)


def shape_labels(module: Module, name: str) -> dict[Var, str]:
    """Each variable's shape. What is not a tensor shows its type, and a function nothing."""
    summary = summarize(module, name)
    return {
        var: "" if isinstance(var.type, FuncType) else summary.text(var) or str(var.type)
        for var in variables_of(module, name)
    }
