"""Finding calls that have effects, and the functions that may hold them."""

from collections.abc import Iterator
from dataclasses import replace

from explorer.analysis.variables import checked
from explorer.diagnostics import ExplorerError
from explorer.ir.graph import Binding, Body, Call, ExternFunc, Function, GlobalVar, If, Value, Var
from explorer.ir.types import FuncType

FORCE_PURE = "relax.force_pure"  # the attribute of a function that is pure by decree


def forbids_effects(function: Function) -> bool:
    """Whether an impure call in this function would make it ill-formed."""
    return function.pure and not function.attrs.get(FORCE_PURE)


def allowing_effects(function: Function) -> Function:
    """The function, free to hold impure calls. If it was pure, its callers still take it to be."""
    if not forbids_effects(function):
        return function
    return replace(function, attrs={**function.attrs, FORCE_PURE: True})


def is_impure_call(value: Value) -> bool:
    if not isinstance(value, Call):
        return False
    callee = value.callee
    if isinstance(callee, Var | GlobalVar):
        return not (isinstance(callee.type, FuncType) and callee.type.pure)
    return isinstance(callee, ExternFunc) or not callee.is_pure


def executed_bindings(body: Body) -> Iterator[Binding]:
    """The bindings that running `body` may run. Defining a function does not run it."""
    for binding in body.bindings:
        yield binding
        if isinstance(binding.value, If):
            yield from executed_bindings(binding.value.then)
            yield from executed_bindings(binding.value.otherwise)


def executed_values(value: Value) -> Iterator[Value]:
    """`value`, and for an `if` all that its branches may run."""
    yield value
    if isinstance(value, If):
        for body in (value.then, value.otherwise):
            yield from (binding.value for binding in executed_bindings(body))


def find_impure_call(
    expr: Value | Body | Binding, own_name: Var | GlobalVar | None = None
) -> Call | None:
    """The first impure call in `expr`, or None.

    Local functions that are only defined are skipped. So are calls to `own_name`, which lets a
    recursive function be judged by the rest of its body.
    """
    if own_name is not None and not isinstance(own_name, Var | GlobalVar):
        found = type(own_name).__name__
        raise ExplorerError(f"`own_name` must be a variable or a global, but is a {found}.")
    checked(expr)
    if isinstance(expr, Function | Body):
        body = expr.body if isinstance(expr, Function) else expr
        values = (binding.value for binding in executed_bindings(body))
    else:
        values = (v for v in executed_values(expr.value if isinstance(expr, Binding) else expr))
    calls = (value for value in values if isinstance(value, Call) and is_impure_call(value))
    return next((call for call in calls if call.callee != own_name), None)


def contains_impure_call(
    expr: Value | Body | Binding, own_name: Var | GlobalVar | None = None
) -> bool:
    """Whether `find_impure_call` finds one."""
    return find_impure_call(expr, own_name) is not None
