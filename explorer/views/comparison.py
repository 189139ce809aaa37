"""Two bindings that look alike, part by part: why they merged, or what kept them apart."""

from collections.abc import Mapping

from explorer.analysis.purity import contains_impure_call
from explorer.ir.graph import Binding, Call, Function, GetItem, If, MatchCast, Op, Tuple, Value, Var
from explorer.ops import Operator
from explorer.script.printer import text_of
from explorer.views import Json
from explorer.views.listing import without_weights
from explorer.views.wording import one_line

COLUMNS = ("operator", "arguments", "attributes", "effects")


def compare(earlier: Binding, later: Binding, replacements: Mapping[str, str]) -> Json | None:
    """A row for each binding, and for each column whether it allows a merge.

    Arguments are compared as the pass saw them: after its earlier `replacements`.
    """
    if isinstance(earlier.value, If | Function) or isinstance(later.value, If | Function):
        return None
    first, second = (_parts(binding.value, replacements) for binding in (earlier, later))
    agrees = [a == b for a, b in zip(first, second, strict=True)]
    agrees[-1] = first[-1] == second[-1] == "pure"
    written = _parts(later.value, {})[1]
    return {
        "columns": COLUMNS,
        "names": [earlier.var.name, later.var.name],
        "rows": [
            [one_line(without_weights(part), 60) for part in parts] for parts in (first, second)
        ],
        "agrees": agrees,
        "written": one_line(without_weights(written), 60) if written != second[1] else None,
    }


def _parts(value: Value, replacements: Mapping[str, str]) -> tuple[str, str, str, str]:
    def spelled(*operands: Value) -> str:
        return ", ".join(map(operand, operands)) or "none"

    def operand(part: Value) -> str:
        if isinstance(part, Tuple):
            return f"({spelled(*part.fields)})"
        return replacements.get(part.name, part.name) if isinstance(part, Var) else text_of(part)

    match value:
        case Call(callee, args, type_args):
            attributes = callee.attributes() if isinstance(callee, Operator) else {}
            stated = [f"{name}={v!r}" for name, v in attributes.items() if v is not None]
            stated += map(str, type_args)
            effects = "allocates" if isinstance(callee, Op) and callee.allocates else "pure"
            effects = "impure" if contains_impure_call(value) else effects
            name = operand(callee) if isinstance(callee, Var) else callee.name
            return name, spelled(*args), ", ".join(stated) or "none", effects
        case MatchCast(source, type):
            return "match_cast", spelled(source), str(type), "pure"
        case GetItem(source, index):
            return "item", spelled(source), f"index={index}", "pure"
    return "none", spelled(value), "none", "pure"
