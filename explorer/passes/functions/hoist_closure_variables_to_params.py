"""Explicit captures: pass a local function what it used to reach out for.

    def shift(a):                          def shift(a, x1):
        return R.add(a, x)           =>        return R.add(a, x1)
    y = shift(w)                           y = shift(w, x)

Sizes are captures too. One that no parameter's shape shows is passed as a shape of its own. A
function that calls another must in turn supply that one's captures, so we plan from the outside
in, and then rewrite. The cost is linear, times the depth to which functions nest.
"""

from dataclasses import dataclass, replace

from explorer.analysis.variables import values_in
from explorer.ir.graph import Binding, Call, Function, Operand, ShapeValue, Tuple, Var
from explorer.ir.identity import Names
from explorer.ir.inference import result_type, signature_of
from explorer.ir.types import FuncType, ShapeType
from explorer.ir.walk import (
    Name,
    Substitution,
    definable_symbols,
    names_in,
    names_in_type,
    types_in,
)
from explorer.passes.functions.local_functions import (
    captures_of,
    function_of,
    listed,
    local_functions,
)
from explorer.rewrite import Reason, Rewriter, Why, builtin_pass
from explorer.rewrite.walker import names_of
from explorer.symbolic import Symbol

NOW_PARAMS = Reason("now parameters", "It captured `{captures}`, and now takes that as arguments.")
PASSES_CAPTURES = Reason("passes captures", "It now passes what `{function}` used to capture.")
ESCAPES = Reason("escapes", "It is used as a value, so not all of its calls can be seen.")
TYPE_NAMES_VARIABLE = Reason(
    "type names variable", "Its new signature would have to mention the variable `{var}`."
)


@dataclass(frozen=True)
class Plan:
    """How one function changes. `inside` turns each capture into what stands for it in the body."""

    var: Var
    params: tuple[Var, ...]
    args: tuple[Operand, ...]
    inside: Substitution
    captures: list[Name]


@builtin_pass("Captures to parameters", label="Captures")
def HoistClosureVariablesToParams(rw: Rewriter) -> None:
    """Turns what each local function captures into parameters, which its calls then pass."""
    for name, function in rw.module.graphs.items():
        plans, obstacles = make_plans(function)
        for binding in rw.bindings(name):
            before = rw.original(binding)
            match binding.value, before.value:
                case Call(_, args), Call(Var() as callee) if callee in plans:
                    plan = plans[callee]
                    call = Call(plan.var, (*args, *map(rw.known, plan.args)))
                    rw.replace(binding, call, PASSES_CAPTURES(function=plan.var))
                case Function() as local, _ if before.var in plans:
                    close(binding, local, plans[before.var], rw)
                case _ if before.var in obstacles:
                    rw.keep(binding, obstacles[before.var])


def close(binding: Binding, local: Function, plan: Plan, rw: Rewriter) -> None:
    # The walk may have given a captured variable a sharper type, and so a new identity.
    variables = {rw.known(old): new for old, new in plan.inside.variables.items()}
    inside = Substitution(variables, plan.inside.symbols)  # type: ignore[arg-type]
    closed = rw.substituted(replace(local, params=(*local.params, *plan.params)), inside)
    assert isinstance(plan.var.type, FuncType)
    closed = replace(closed, return_type=plan.var.type.result)
    rw.rebind(binding, plan.var, closed, NOW_PARAMS(captures=listed(plan.captures)))


def make_plans(function: Function) -> tuple[dict[Var, Plan], dict[Var, Why]]:
    names, escaping = names_of(function), used_as_values(function)
    plans: dict[Var, Plan] = {}
    obstacles: dict[Var, Why] = {}
    passed_to: dict[Name, list[Name]] = {}  # for each function that will capture nothing

    for binding, _ in local_functions(function.body):
        local = function_of(binding)
        needed = (passed_to.get(name, [name]) for name in captures_of(binding))
        captures = list(dict.fromkeys(name for group in needed for name in group))
        types = [*types_in(local), *(name.type for name in captures if isinstance(name, Var))]
        in_types = [name for type in types for name in names_in_type(type)]
        if not captures:
            passed_to[binding.var] = []
        elif binding.var in escaping:
            obstacles[binding.var] = ESCAPES()
        elif var := next((name for name in in_types if isinstance(name, Var)), None):
            obstacles[binding.var] = TYPE_NAMES_VARIABLE(var=var)
        else:
            passed_to[binding.var] = captures
            plans[binding.var] = make_plan(binding, captures, names)
    return plans, obstacles


def make_plan(binding: Binding, captures: list[Name], names: Names) -> Plan:
    local = function_of(binding)
    variables = [name for name in captures if isinstance(name, Var)]
    in_types = [name for var in variables for name in names_in_type(var.type)]
    sizes = [n for n in dict.fromkeys([*captures, *in_types]) if not isinstance(n, Var)]
    shown = definable_symbols(var.type for var in (*local.params, *variables))
    hidden = [size for size in sizes if size not in shown]

    inside = Substitution(symbols={size: Symbol(names.fresh(size.name)) for size in sizes})
    params = [Var(names.fresh(var.name), inside.type(var.type)) for var in variables]
    for var, param in zip(variables, params, strict=True):
        inside.bind(var, param)
    params += (Var(names.fresh(f"param_{s}"), inside.type(ShapeType((s,)))) for s in hidden)
    args: list[Operand] = [*variables, *(ShapeValue((size,)) for size in hidden)]
    # Its result can now be stated in the sizes that it used to capture.
    captured = Var("captured", ShapeType(tuple(sizes)))
    result = result_type((*local.params, captured), local.body, local.return_type)
    closed = replace(local, params=(*local.params, *params), return_type=result)
    signature = inside.type(signature_of(closed))
    return Plan(Var(binding.var.name, signature), tuple(params), tuple(args), inside, captures)


def used_as_values(function: Function) -> set[Name]:
    """The variables that are read anywhere but as the callee of a call."""
    operands = (Tuple(v.args) if isinstance(v, Call) else v for v in values_in(function))
    return {name for value in operands for name in names_in(value)}
