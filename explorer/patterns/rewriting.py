"""Passes that are one pattern and one function."""

from collections.abc import Callable
from dataclasses import replace
from typing import TypeAlias, TypeVar, cast

from explorer.diagnostics import ExplorerError, PassError
from explorer.ir.fingerprint import structural_equal
from explorer.ir.graph import Binding, Call, Function, Operand, Value, Var
from explorer.ir.module import Module, as_module
from explorer.ir.normal_form import flatten, map_operands
from explorer.ir.walk import all_bindings, names_in
from explorer.passes.simplify.canonicalize_bindings import canonicalize
from explorer.passes.simplify.dead_code_elimination import remove_unused_bindings
from explorer.patterns.matching import Matches, Pattern, as_pattern
from explorer.rewrite import Pass, Reason, Rewriter, Why, graph_pass
from explorer.rewrite.passes import purpose_of

Replacer: TypeAlias = Callable[[Value, Matches], Value | None]
P = TypeVar("P", bound=Module | Function)

MOST_ROUNDS = 100  # over a program of the original size

MATCHED = Reason("matched", "It matches the pattern of `{rule}`.")
DECLINED = Reason("declined", "It matches the pattern, but `{rule}` left it as it is.")
HAS_EFFECT = Reason("has effect", "It matches the pattern, but `{culprit}` has an effect.")
OVERWRITTEN = Reason(
    "overwritten", "It matches the pattern, but `{culprit}` touches a tensor that is overwritten."
)


def pattern_pass(pattern: Pattern) -> Callable[[Replacer], Pass]:
    """Make a pass from a function `(value, matches) -> new value`, or None to decline.

    It is tried once on each binding, in order. If that changed anything, aliases and unused
    bindings are then removed.
    """
    as_pattern(pattern)

    def decorate(replacer: Replacer) -> Pass:
        if not callable(replacer):
            raise ExplorerError("A pattern needs a function from (value, matches) to a new value.")
        name = getattr(replacer, "__name__", "rewrite").strip("<>")
        made = graph_pass(lambda rw: _rewrite(rw, pattern, replacer, name))
        return replace(made, name=name, label=name, title=name, purpose=purpose_of(replacer))

    return decorate


def rewrite_call(pattern: Pattern, rewriter: Replacer, func: P) -> P:
    """The function or module with each match replaced by `rewriter(value, matches)`.

    As in TVM, this is repeated until nothing changes.
    """
    rewrite = pattern_pass(pattern)(rewriter)
    result = as_module(func)
    work_left = MOST_ROUNDS * (1 + _size(result))
    while not structural_equal(again := rewrite(result), result):
        result = again
        if (work_left := work_left - _size(result)) < 0:
            hint = "Return None once a value has the form that you want, or use pattern_pass."
            raise PassError(f"`{rewrite.name}` keeps matching what it has written.", hint=hint)
    return cast(P, result if isinstance(func, Module) else next(iter(result.graphs.values())))


def _size(module: Module) -> int:
    return sum(1 + len([*all_bindings(function.body)]) for function in module.graphs.values())


def _rewrite(rw: Rewriter, pattern: Pattern, replacer: Replacer, rule: str) -> None:
    visible = rw.scoped_table("Definitions")
    opened: dict[int, Binding] = {}  # the bindings that this match looked into, by their value
    changed = False

    def look(value: Value) -> Value:
        # A definition is of no use if its operands are out of scope, or would have to be captured.
        while isinstance(value, Var) and (binding := visible.visible(value)):
            if not all(name in rw.scope for name in names_in(binding.value)):
                break
            value = binding.value
            opened[id(value)] = binding
        return value

    def reusing(value: Value) -> Value:
        """A matched call that the new value mentions is already computed: use its variable."""
        if isinstance(value, Call) and id(value) in opened:
            return opened[id(value)].var
        return map_operands(value, lambda part: cast(Operand, reusing(part)))

    for binding in rw.bindings():
        opened.clear()
        is_alias = isinstance(binding.value, Var)  # it would match again what its source matched
        matches = None if is_alias else next(pattern.ways(binding.value, look, {}), None)
        if matches is not None:
            parts = [opened[id(value)] for value in matches.values() if id(value) in opened]
            if why := _obstacle([binding, *parts], rw):
                rw.keep(binding, why)
            elif (new := replacer(binding.value, matches)) is None or new is binding.value:
                rw.keep(binding, DECLINED(rule=rule))
            else:
                with rw.derived_from(binding, *parts):
                    new = flatten(reusing(new), rw.emit)
                    var = rw.replace(binding, new, MATCHED(rule=rule))
                binding, changed = replace(binding, var=var, value=new), True
        visible.add(binding.var, binding)
    if changed:
        canonicalize(rw)
        remove_unused_bindings(rw)


def _obstacle(bindings: list[Binding], rw: Rewriter) -> Why | None:
    for binding in bindings:
        if rw.effects.of(binding):
            return HAS_EFFECT(culprit=binding.var)
        if rw.effects.touches_changing_storage(binding):
            return OVERWRITTEN(culprit=binding.var)
    return None
