"""What the analyses say of the selection: its free and bound variables, and its first effect."""

from collections.abc import Sequence

from explorer.analysis import bound_vars, find_impure_call, free_vars
from explorer.analysis.purity import executed_bindings
from explorer.ir.graph import Binding, BindingBlock, Body, Function, If, Tuple, Var
from explorer.ir.walk import Name, all_bindings, bodies_of
from explorer.pipeline.step import Step
from explorer.views import Json
from explorer.views.keys import Keys, function_of, keys_of
from explorer.views.listing import Token

NAME_LIMIT = 200


def scope_view(step: Step, key: str) -> Json | None:
    """None unless `key` names a binding, a branch or a graph function.

    The selection is looked for after the step, and then before it.
    """
    for side, module in (("after", step.after), ("before", step.before)):
        keys = keys_of(module, function_of(key, module) or "")
        if key in keys.parts:
            return {"side": side, **_analyse(keys, key)}
    return None


def _analyse(keys: Keys, key: str) -> Json:
    part = keys.parts[key]
    value = part.value if isinstance(part, Binding) else part
    bodies = (value,) if isinstance(value, Body) else bodies_of(value)
    inside = [binding for body in bodies for binding in all_bindings(body)]

    # A local function is judged by what calling it does, and a recursive call adds nothing.
    own_name = part.var if isinstance(part, Binding) and isinstance(value, Function) else None
    call = find_impure_call(value, own_name)
    if isinstance(part, Binding) and not isinstance(value, Function):
        bodies = (Body((BindingBlock((part,)),), Tuple()),)
    running = (binding for body in bodies for binding in executed_bindings(body))
    culprit = next((binding for binding in running if binding.value is call), None)

    whole = key.removesuffix("/then").removesuffix("/else")
    branches = {"whole if": whole, "then": f"{whole}/then", "else": f"{whole}/else"}
    lines = [keys.nodes[binding.id] for binding in inside[: 10 * NAME_LIMIT]]
    return {
        "kind": _kind(part),
        "name": whole.removeprefix(f"{keys.function}."),
        "free": _names(free_vars(part), keys),
        "bound": _names(bound_vars(part), keys),
        "impure": culprit and Token(culprit.var.name, "code", keys.nodes[culprit.id]),
        "lines": [key, *lines, *([f"{key}.return"] if part is value else [])],
        "choices": branches if branches["then"] in keys.parts else None,
    }


def _kind(part: Function | Binding | Body) -> str:
    if not isinstance(part, Binding):
        return "function" if isinstance(part, Function) else "branch of"
    return {If: "if", Function: "local function"}.get(type(part.value), "binding")


def _names(names: Sequence[Name], keys: Keys) -> Json:
    shown = [
        Token(name.name, "code", keys.variables.get(name) if isinstance(name, Var) else None)
        for name in names[:NAME_LIMIT]
    ]
    return {"total": len(names), "names": shown}
