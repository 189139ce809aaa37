"""The shape of each variable, the constraints between sizes, and the reason for any dimension."""

import re
from collections import defaultdict
from string import ascii_uppercase

from explorer.analysis.shapes import summarize
from explorer.diagnostics import ExplorerError
from explorer.ir.graph import Var
from explorer.ir.module import Module
from explorer.ir.scalar import Buffer
from explorer.ir.types import TensorType
from explorer.pipeline.step import Step
from explorer.script.printer import text_of
from explorer.views import Json
from explorer.views.diff import cell_of
from explorer.views.keys import keys_of
from explorer.views.listing import Token, is_main, lines_of
from explorer.views.remarks import prose
from explorer.views.shapes.records import shape_labels, variables_of

PAGE = 200
CONSTRAINT_LIMIT = 100

_NOT_SYMBOLS = {"and", "broadcasts", "or", "with"}


def shown_function(module: Module, name: str | None) -> str | None:
    """`name` if it is a graph function, else the entry; None if the entry is a kernel."""
    if name not in module.graphs:
        try:
            name = module.entry()
        except ExplorerError:
            name = next(iter(module.graphs), None)
    return name if name in module.graphs else None


def letter(index: int) -> str:
    """A to Z, and then A2 to Z2, and so on."""
    lap, place = divmod(index, 26)
    return ascii_uppercase[place] + (str(lap + 1) if lap else "")


def formula(text: str) -> list[Token]:
    """A size or a relation between sizes, with its symbols picked out."""
    pieces = enumerate(re.split(r"(?<![\w.])([^\W\d]\w*+)(?![.\[(])", text))
    return [
        Token(p, "symbol" if i % 2 and p not in _NOT_SYMBOLS else "text") for i, p in pieces if p
    ]


def shapes_view(step: Step, function: str | None = None, start: int = 0) -> Json:
    module = step.after
    name = shown_function(module, function)
    if name is None:
        return _kernel_view(module)
    summary, keys, labels = (
        summarize(module, name),
        keys_of(module, name),
        shape_labels(module, name),
    )
    main_lines = (line for line in lines_of(module, name) if is_main(line))
    lines = {keys.of_node(line.node): line for line in main_lines}

    constraints, letters = [], defaultdict(list)
    for index, constraint in enumerate(summary.constraints[:CONSTRAINT_LIMIT]):
        key = keys.of_node(constraint.binding)
        letters[key].append(letter(index))
        cause = f"`{constraint.operator}`: " * bool(constraint.operator) + constraint.rule
        cause += ", if this line runs" * constraint.conditional
        constraints.append(
            {
                "letter": letter(index),
                "key": key,
                "claim": formula(constraint.text),
                "cause": prose(f"{cause}."),
                "line": constraint.line,
                "place": constraint.span and constraint.span.place,
            }
        )

    def row(var: Var) -> Json:
        key, shape = keys.variables[var], summary.shape(var)
        parameter = {
            "key": key,
            "line": None,
            "indent": 1,
            "tokens": [Token(var.name, "definition"), Token("  # parameter", "comment")],
        }
        cell = cell_of(module, name, lines[key]) if key in lines else parameter
        return cell | {
            "name": var.name,
            "dims": None if shape is None else [formula(str(dim)) for dim in shape],
            "text": labels[var],
            "dtype": _dtype(var),
            "letters": letters[key],
        }

    variables = [*variables_of(module, name)]
    return {
        "function": name,
        "functions": [*module.graphs],
        "dtypes": sorted(set(filter(None, map(_dtype, variables)))),
        "total": len(variables),
        "rows": [*map(row, variables[start : start + PAGE])],
        "constraints": constraints,
        "needed": len(summary.constraints),
        "error": summary.error and str(summary.error),
    }


def explanation_view(step: Step, function: str, key: str, axis: int) -> Json:
    """Where one dimension came from, premises first."""
    variables = keys_of(step.after, function).variables
    var = next(var for var in variables if variables[var] == key)
    explanation = summarize(step.after, function).explain(var, axis)
    steps = [
        {
            "fact": formula(str(reason.fact)),
            "rule": prose(f"`{reason.operator}`: " * bool(reason.operator) + reason.rule),
            "line": reason.line,
            "place": reason.span and reason.span.place,
        }
        for reason in explanation.steps[-PAGE:]
    ]
    return {"claim": formula(str(explanation.claim)), "steps": steps}


def _kernel_view(module: Module) -> Json:
    """A program that is all loops has no bindings, but its buffers have shapes."""
    rows = [
        {
            "key": f"{name}.{param.name}",
            "name": param.name,
            "line": None,
            "indent": 1,
            "tokens": [Token(f"{name}: ", "comment"), Token(param.name, "definition")],
            "dims": None,
            "text": f"({', '.join(map(text_of, param.shape))}{',' * (len(param.shape) == 1)})",
            "dtype": param.dtype,
            "letters": [],
        }
        for name, kernel in module.kernels.items()
        for param in kernel.params
        if isinstance(param, Buffer)
    ][:PAGE]
    dtypes = sorted({str(row["dtype"]) for row in rows})
    nothing: Json = {
        "function": None,
        "functions": [],
        "constraints": [],
        "needed": 0,
        "error": None,
    }
    return nothing | {"dtypes": dtypes, "total": len(rows), "rows": rows}


def _dtype(var: Var) -> str | None:
    return var.type.dtype if isinstance(var.type, TensorType) else None
