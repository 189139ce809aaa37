"""Lesson 3: common subexpression elimination."""

from collections.abc import Mapping

from explorer.analysis import contains_impure_call
from explorer.api import explore
from explorer.exercises import Exercise, Programs, as_good_as, break_pass, predict, write_pass
from explorer.ir.graph import Body, Call, If, Value, Var
from explorer.ir.module import Module, Program
from explorer.passes import EliminateCommonSubexpr
from explorer.rewrite import Rewriter, graph_pass


def merged(program: Program) -> Exercise:
    def names() -> set[str]:
        remarks = explore(program, [EliminateCommonSubexpr()])[0].remarks
        return {remark.subject for remark in remarks if remark.kind == "replaced"}

    return predict(
        "The bindings that CSE replaces",
        names,
        hint="Name the later one of each pair. Once a variable is replaced, so are its uses.",
    )


@graph_pass
def cse_by_name(rw: Rewriter) -> None:
    """Wrong on purpose. Its key is the operator's name and the operands."""
    table = rw.scoped_table()
    for binding in rw.bindings():
        if isinstance(call := binding.value, Call) and not rw.effects.of(binding):
            if earlier := table.visible(key := (call.callee.name, call.args)):
                rw.alias(binding, earlier.var, "It has the same operator and operands.")
            else:
                table.add(key, binding)


break_the_key = break_pass(
    "Break `cse_by_name`",
    cse_by_name,
    hint="What else can two calls of `R.sum` differ in?",
    explain="A key must hold everything that the result depends on.",
)


@graph_pass
def _with_a_dict(rw: Rewriter) -> None:
    seen: dict[Value, Var] = {}
    for binding in rw.bindings():
        if isinstance(binding.value, Call):
            if binding.value in seen:
                rw.alias(binding, seen[binding.value], "It was computed before.")
            else:
                seen[binding.value] = binding.var


# Look-alikes that must stay apart: calls that differ in an attribute, and a function's effects.
_TWO_AXES = "R.add(R.nn.softmax({a}, axis=0), R.nn.softmax({a}, axis=1))"
_LOGS_TWICE = """
@I.ir_module
class Module:
    @R.function(private=True, pure=False)
    def log(x: R.Tensor((3,), "float32")) -> R.Tensor((3,), "float32"):
        R.print(x)
        return x

    @R.function(pure=False)
    def main(x: R.Tensor((3,), "float32")):
        a = Module.log(x)
        b = Module.log(x)
        return R.add(a, b)
"""

mend_the_table = write_pass(
    "Mend CSE",
    as_good_as(EliminateCommonSubexpr(call_only=True)),
    Programs("duplicates", "branches", "prints", plant=[_TWO_AXES], size=8, count=16),
    examples=[_LOGS_TWICE],
    starter=_with_a_dict,
    hint="Use `rw.scoped_table()` in place of the dict, and skip if `rw.effects.of(binding)`.",
    explain="That is the heart of the built-in pass, which also allows for writes in place.",
)


def _repeats_nothing(before: Module, after: Module) -> str | None:
    return _first_repeat(after.graphs["main"].body, {})


def _first_repeat(body: Body, outer: Mapping[Call, Var]) -> str | None:
    earlier = dict(outer)
    for binding in body.bindings:
        match binding.value:
            case If(_, then, otherwise):
                if found := _first_repeat(then, earlier) or _first_repeat(otherwise, earlier):
                    return found
            case Call(op, args) as call if not contains_impure_call(call):
                if call in earlier:
                    return f"`{binding.var}` is the same value as `{earlier[call]}`."
                earlier[call] = binding.var
                if op.name in ("add", "multiply"):
                    earlier[Call(op, args[::-1])] = binding.var
    return None


_BOTH_ORDERS = [
    f"R.add(R.{op}({{a}}, {{b}}), R.tanh(R.{op}({{b}}, {{a}})))"
    for op in ("add", "subtract", "multiply", "divide")
]
commutative = write_pass(
    "CSE that knows `a + b` is `b + a`",
    _repeats_nothing,
    Programs("duplicates", "branches", "prints", plant=[*_BOTH_ORDERS, _TWO_AXES], count=16),
    examples=[_LOGS_TWICE],
    hint="Give both orders one key: `(call.callee, frozenset(call.args))`. But not for every call.",
    explain="You changed only the key. Giving equal values one spelling is called canonicalizing.",
)
