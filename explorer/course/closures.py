"""Lesson 5: closures and lambda lifting."""

from explorer.analysis import free_vars
from explorer.exercises import (
    Exercise,
    Programs,
    bindings,
    calls,
    predict,
    write_pass,
    write_program,
)
from explorer.interpreter import interpret
from explorer.ir.graph import Function
from explorer.ir.module import Module, Program, as_module
from explorer.rewrite import Rewriter, graph_pass

_PROGRAMS = Programs("closures", shape=(2, 3), size=5, count=10)


def _local_functions(program: Program) -> dict[str, Function]:
    return {b.var.name: b.value for b in bindings(program) if isinstance(b.value, Function)}


def captures(program: Program) -> Exercise:
    def names() -> dict[str, set[str]]:
        functions = _local_functions(program).items()
        return {name: {var.name for var in free_vars(function)} for name, function in functions}

    return predict(
        "What each function captures",
        names,
        hint="A function's captures are its free variables. A local function is a variable too.",
    )


def result(program: Program, *inputs: float) -> Exercise:
    return predict(
        "The result",
        lambda: interpret(as_module(program), *inputs),
        hint="Assigning a name again makes a new variable. Which one does the function read?",
    )


_NESTED = """
@I.ir_module
class Module:
    @R.function
    def main(x: R.Tensor((4,), "float32"), scale: R.Tensor((4,), "float32")):
        shift = R.tanh(x)

        @R.function
        def affine(a: R.Tensor((4,), "float32")):
            return a * scale + shift

        return affine(affine(x))
"""


def _is_lifted(module: Module) -> str | None:
    if local := [*_local_functions(module)]:
        return f"`{local[0]}` is still a local function."
    return None if len(module.graphs) > 1 else "Keep `affine`, as a function of the module."


lift_by_hand = write_program(
    "Lift a function by hand",
    _is_lifted,
    like=_NESTED,
    starter=_NESTED,
    hint="Make `affine` a second function of the class, with a parameter for each capture.",
    explain="This works because you can see every call of `affine`, and add the arguments there.",
)


@graph_pass
def _hoist_everything(rw: Rewriter) -> None:
    for binding in rw.bindings():
        if isinstance(binding.value, Function):
            hoisted = rw.add_function(binding.value, binding.var.name)
            rw.forward(binding, hoisted, "It is now a function of the module.")


def _only_capturers_stay(before: Module, after: Module) -> str | None:
    closed = [name for name, function in _local_functions(after).items() if not free_vars(function)]
    return f"`{closed[0]}` captures nothing, but is still local." if closed else None


mend_hoisting = write_pass(
    "Mend hoisting",
    _only_capturers_stay,
    _PROGRAMS,
    starter=_hoist_everything,
    hint="Ask `ex.analysis.free_vars(binding.value)` first.",
    explain="`HoistInnerFunctions` does this, and allows for functions that call themselves.",
)


def _calls_directly(before: Module, after: Module) -> str | None:
    if local := [*_local_functions(after)]:
        return f"`{local[0]}` is still a local function: run `LambdaLift` first."
    made = {binding.var for binding in calls(after, "make_closure")}
    for binding in calls(after, "invoke_pure_closure"):
        if (closure := free_vars(binding.value)[0]) in made:
            return f"`{binding.var}` invokes `{closure}`, though we can see how that was made."
    return None


# Once lifted, `twice` gets the closure `shift` as a parameter.
_CAPTURES_A_CLOSURE = """
@R.function
def main(x: R.Tensor((3,), "float32")):
    @R.function
    def shift(a: R.Tensor((3,), "float32")):
        return R.add(a, x)

    @R.function
    def twice(b: R.Tensor((3,), "float32")):
        return shift(shift(b))

    return twice(x)
"""
call_directly = write_pass(
    "Call a known closure directly",
    _calls_directly,
    _PROGRAMS,
    examples=[_CAPTURES_A_CLOSURE],
    hint="`function(*arguments.fields, *captured.fields)` builds the call. Captures come last.",
    explain="A direct call can be inlined, and DCE removes a closure that nothing invokes.",
)
