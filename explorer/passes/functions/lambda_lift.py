"""Lambda lifting: leave no function inside another.

    def main(x, w):                      def main_shift(a, x): return R.add(a, x)
        def shift(a):                    def main(x, w):
            return R.add(a, x)     =>        shift = R.make_closure(cls.main_shift, (x,))
        y = shift(w)                         y = R.invoke_pure_closure(shift, (w,))

Functions that capture nothing are simply hoisted. Each of the others takes its captures as last
parameters, and a closure pairs it with their values. A closure has the type `R.Any`, so its calls
state their result. The cost is linear, times the depth to which functions nest.
"""

from collections.abc import Iterator
from dataclasses import replace

from explorer.analysis.call_graph import call_graph, callees_first
from explorer.analysis.captures import undefined_names
from explorer.ir.graph import (
    Binding,
    BindingBlock,
    Call,
    Function,
    GlobalVar,
    MatchCast,
    Operand,
    PrimValue,
    ScalarVar,
    ShapeValue,
    Tuple,
    Var,
)
from explorer.ir.inference import result_type, signature_of, type_of
from explorer.ir.module import as_private
from explorer.ir.normal_form import make_body
from explorer.ir.types import AnyType, FuncType, PrimType, ShapeType, TupleType, Type
from explorer.ir.walk import Name, Substitution, definable_symbols, names_in_type
from explorer.ops.calls import InvokeClosure, InvokePureClosure, MakeClosure
from explorer.passes.functions.hoist_inner_functions import hoist_closed_functions
from explorer.passes.functions.local_functions import captures_of, global_names, listed
from explorer.rewrite import Reason, Rewriter, builtin_pass

LIFTED = Reason("lifted", "It is now `{name}`, and a closure supplies `{captures}`.")
INVOKES = Reason("invokes closure", "`{closure}` is now a closure, which has to be invoked.")
SELF_CALL = Reason("self call", "It now calls `{name}` directly, and passes the captures along.")
PASSES_CLOSURE = Reason(
    "passes closure", "It passes a closure where a function is expected, which takes a cast."
)


@builtin_pass("Lambda lifting", label="LambdaLift")
def LambdaLift(rw: Rewriter) -> None:
    """Turns each local function into a private global one, and its captures into a closure."""
    names = global_names(rw.module)
    hoist_closed_functions(rw, names, explain_kept=False)

    # A function that returns a closure changes its type, which its callers need to know.
    for name in callees_first(call_graph(rw.module)):
        recursive: dict[str, tuple[Var, int]] = {}
        for binding in rw.bindings(name):
            if isinstance(binding.value, Function):
                lift(binding, binding.value, names[binding.id], recursive, rw)
            elif isinstance(binding.value, Call):
                adapt_call(binding, binding.value, rw)
        if isinstance(function := rw.function(name), Function):
            rw.replace_function(name, returning_closures(function), None)
            rw.announce_signature(name)
        for lifted, (own, count) in recursive.items():
            redirect_self_calls(lifted, own, count, rw)


def lift(
    binding: Binding,
    local: Function,
    name: str,
    recursive: dict[str, tuple[Var, int]],
    rw: Rewriter,
) -> None:
    captures = passed_captures(binding, local)
    params, args, inside = parameters_for(captures, local, rw)
    closed = rw.substituted(replace(local, params=(*local.params, *params)), inside)
    lifted = rw.add_function(as_private(returning_closures(closed)), name)
    if binding.var in undefined_names(closed):
        recursive[name] = (binding.var, len(params))
    why = LIFTED(name=name, captures=listed(captures))
    rw.replace(binding, Call(MakeClosure(), (lifted, Tuple(tuple(args)))), why, kind="lifted")
    rw.annotate(binding, AnyType(), None)


def passed_captures(binding: Binding, local: Function) -> list[Name]:
    """The captures, each after what its type mentions, less the sizes that a parameter shows."""

    def with_type(name: Name) -> Iterator[Name]:
        for inner in names_in_type(name.type) if isinstance(name, Var) else ():
            yield from with_type(inner)
        yield name

    captures = dict.fromkeys(name for found in captures_of(binding) for name in with_type(found))
    variables = [name for name in captures if isinstance(name, Var)]
    shown = set(definable_symbols(var.type for var in (*local.params, *variables)))
    return [name for name in captures if name not in shown]


def parameters_for(
    captures: list[Name], local: Function, rw: Rewriter
) -> tuple[list[Var], list[Operand], Substitution]:
    """The new parameters, what the closure passes for them, and how the body must change."""
    variables = [*local.params, *(name for name in captures if isinstance(name, Var))]
    in_signature = {name for var in variables for name in names_in_type(var.type)}
    params: list[Var] = []
    args: list[Operand] = []
    inside = Substitution()
    for name in captures:
        if isinstance(name, Var):
            inside.bind(name, param := Var(name.name, inside.type(name.type)))
            args.append(name)
        elif name in in_signature:  # only a shape can define a size for the parameters before it
            param = Var(rw.fresh_name(f"param_{name}"), ShapeType((name,)))
            args.append(ShapeValue((name,)))
        else:
            inside.symbols[name] = param = ScalarVar(name.name, PrimType(name.dtype))
            args.append(PrimValue(name))
        params.append(param)
    return params, args, inside


def adapt_call(binding: Binding, call: Call, rw: Rewriter) -> None:
    """Mend a call whose callee, arguments or result used to be functions and are now closures."""
    before = rw.original(binding).value
    assert isinstance(before, Call)
    if not isinstance(call.callee, Var | GlobalVar):
        return
    assert isinstance(before.callee, Var | GlobalVar)
    signature = before.callee.type
    assert isinstance(signature, FuncType)
    if isinstance(call.callee.type, AnyType):
        op = InvokePureClosure() if signature.pure else InvokeClosure()
        invoke = Call(op, (call.callee, Tuple(call.args)), (binding.var.type,))
        rw.replace(binding, invoke, INVOKES(closure=call.callee))
        return

    wanted = [rw.known_type(type_of(arg)) for arg in before.args]
    args = tuple(
        rw.emit(MatchCast(arg, type), "callable") if has_closure(type_of(arg), type) else arg
        for arg, type in zip(call.args, wanted, strict=True)
    )
    if args != call.args:
        rw.replace(binding, call := replace(call, args=args), PASSES_CLOSURE)
    if call is not before and has_closure(result := type_of(call), binding.var.type):
        rw.annotate(binding, result, None)


def has_closure(now: Type, before: Type) -> bool:
    """Whether a part of the type that was a function has become a closure."""
    if isinstance(now, TupleType) and isinstance(before, TupleType):
        return any(map(has_closure, now.fields, before.fields))
    return isinstance(now, AnyType) and isinstance(before, FuncType)


def returning_closures(function: Function) -> Function:
    result = result_type(function.params, function.body)
    changed = has_closure(result, function.return_type)
    return replace(function, return_type=result) if changed else function


def redirect_self_calls(name: str, own: Var, count: int, rw: Rewriter) -> None:
    """Inside the lifted function, `own` has no definition any more."""
    function = rw.graph(name)
    itself, captures = GlobalVar(name, signature_of(function)), function.params[-count:]
    for binding in rw.bindings(name):
        if isinstance(binding.value, Call) and binding.value.callee is own:
            direct = Call(itself, (*binding.value.args, *captures))
            rw.replace(binding, direct, SELF_CALL(name=name))

    function = rw.graph(name)
    if own in undefined_names(function):  # it is also used as a value, so it rebuilds its closure
        again = Binding(own, Call(MakeClosure(), (itself, Tuple(captures))), span=function.span)
        rw.made(again, function.id)
        body = make_body([BindingBlock((again,)), *function.body.blocks], function.body.result)
        rw.replace_function(name, replace(function, body=body), None)
