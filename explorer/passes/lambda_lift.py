"""Lambda lifting: leave no function inside another.

    def main(x, w):                      def main_shift(a, x): return R.add(a, x)
        def shift(a):                    def main(x, w):
            return R.add(a, x)     =>        shift = R.make_closure(cls.main_shift, (x,))
        y = shift(w)                         y = R.invoke_pure_closure(shift, (w,))

Functions that capture nothing are simply hoisted. Each of the others takes its captures as last
parameters, and a closure pairs it with their values. A closure has the type `R.Any`, so its calls
state their result. The cost is linear, times the depth to which functions nest.
"""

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
    Tuple,
    Var,
    prim_value,
)
from explorer.ir.inference import result_type, signature_of, type_of
from explorer.ir.normal_form import make_body
from explorer.ir.types import AnyType, FuncType, PrimType, TupleType, Type
from explorer.ir.walk import Name, Substitution, definable_symbols, names_in_type
from explorer.ops.calls import InvokeClosure, InvokePureClosure, MakeClosure
from explorer.passes.hoist_inner_functions import hoist_closed_functions
from explorer.passes.local_functions import as_private, captures_of, global_names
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
    inside = Substitution()
    for size in captures:  # a size becomes a scalar parameter, and the other types may mention it
        if not isinstance(size, Var):
            inside.symbols[size] = Var(size.name, PrimType(size.dtype))  # type: ignore[assignment]
    for var in sorted((c for c in captures if isinstance(c, Var)), key=depends_on_variables):
        inside.bind(var, Var(var.name, inside.type(var.type)))
    params = [inside.variables[c] if isinstance(c, Var) else inside.symbols[c] for c in captures]

    closed = rw.substituted(replace(local, params=(*local.params, *params)), inside)  # type: ignore[arg-type]
    lifted = rw.add_function(as_private(returning_closures(closed)), name)
    if binding.var in undefined_names(closed):
        recursive[name] = (binding.var, len(params))
    closure = Call(MakeClosure(), (lifted, Tuple(tuple(map(as_operand, captures)))))
    why = LIFTED(name=name, captures="`, `".join(map(str, captures)))
    rw.replace(binding, closure, why, kind="lifted")
    rw.annotate(binding, AnyType(), None)


def passed_captures(binding: Binding, local: Function) -> list[Name]:
    """The captures and what their types mention, less the sizes that a parameter shows anyway."""
    captures = captures_of(binding)
    for name in captures:  # the list grows as we go
        if isinstance(name, Var):
            captures += dict.fromkeys(n for n in names_in_type(name.type) if n not in captures)
    variables = [name for name in captures if isinstance(name, Var)]
    shown = set(definable_symbols(var.type for var in (*local.params, *variables)))
    return [name for name in captures if name not in shown]


def depends_on_variables(var: Var) -> int:
    """How many variables deep the type goes: `R.Tensor(s)` needs `s`, which may need a scalar."""
    inner = (name for name in names_in_type(var.type) if isinstance(name, Var))
    return max((1 + depends_on_variables(name) for name in inner), default=0)


def as_operand(name: Name) -> Operand:
    return name if isinstance(name, Var) else prim_value(name)


def adapt_call(binding: Binding, call: Call, rw: Rewriter) -> None:
    """Mend a call whose callee, arguments or result used to be functions and are now closures."""
    before = rw.original(binding).value
    assert isinstance(before, Call)
    if not isinstance(call.callee, Var | GlobalVar) or not isinstance(
        before.callee, Var | GlobalVar
    ):
        return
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
            rw.replace(
                binding, Call(itself, (*binding.value.args, *captures)), SELF_CALL(name=name)
            )

    function = rw.graph(name)
    if own in undefined_names(function):  # it is also used as a value, so it rebuilds its closure
        again = Binding(own, Call(MakeClosure(), (itself, Tuple(captures))), span=function.span)
        rw.made(again, function.id)
        body = make_body([BindingBlock((again,)), *function.body.blocks], function.body.result)
        rw.replace_function(name, replace(function, body=body), None)
