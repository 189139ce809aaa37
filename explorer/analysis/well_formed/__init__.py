"""The rules that every module obeys, before and after each pass.

Functions are immutable, so each is walked once however many modules share it. Only what it expects
of its siblings is checked anew.
"""

from collections.abc import Iterator
from weakref import WeakKeyDictionary

from explorer.analysis.well_formed.graph_rules import GraphRules
from explorer.analysis.well_formed.kernel_rules import KernelRules, argument_kind
from explorer.analysis.well_formed.problems import Problem, Report
from explorer.ir.graph import ExternFunc, Function, GlobalVar
from explorer.ir.inference import signature_of
from explorer.ir.loops import Kernel
from explorer.ir.module import Member, Module, Program, as_module
from explorer.ir.relations import Fit, fit

_checked: WeakKeyDictionary[Function | Kernel, GraphRules | KernelRules] = WeakKeyDictionary()


def well_formed(program: object) -> Report:
    """A report that is true if the module or function obeys every rule. It never raises."""
    if not isinstance(program, Program):
        return Report((Problem(f"A {type(program).__name__} is not a module or a function."),))
    module = as_module(program)
    problems: list[Problem] = []
    for name, member in module.functions.items():
        try:
            problems += _problems(name, member, module if program is module else None)
        except (AttributeError, TypeError, ValueError, IndexError, RecursionError) as error:
            problems.append(Problem(f"`{name}` is not made of IR nodes: {error}."))
    return Report(tuple(dict.fromkeys(problems)))


def _problems(name: str, member: Member, module: Module | None) -> Iterator[Problem]:
    """Without a `module`, the function stands alone and its references are taken on trust."""
    if isinstance(member, ExternFunc):
        return
    rules = _checked.get(member)
    if rules is None:
        rules = GraphRules(member) if isinstance(member, Function) else KernelRules(member)
        _checked[member] = rules
    yield from rules.problems
    if module is None:
        return

    if isinstance(rules, GraphRules):
        if (symbol := member.attrs.get("global_symbol", name)) != name:
            yield Problem(f"`{name}` has the `global_symbol` of another: `{symbol}`.", member.span)
        for reference, span in rules.globals.values():
            if message := _mismatch(reference, module):
                yield Problem(message, span)
    else:
        for call in rules.calls:
            callee = module.functions.get(call.callee)
            if not isinstance(callee, Kernel):
                yield Problem(f"The module has no kernel `{call.callee}`.", call.span)
            elif len(callee.params) != len(call.args):
                counts = f"{len(callee.params)} arguments, but got {len(call.args)}"
                yield Problem(f"`{call.callee}` takes {counts}.", call.span)
            else:
                for param, arg in zip(callee.params, call.args, strict=True):
                    if (kind := argument_kind(param)) != argument_kind(arg):
                        wanted = f"`{call.callee}` takes {kind} as `{param.name}`"
                        yield Problem(f"{wanted}, but is given {argument_kind(arg)}.", call.span)


def _mismatch(reference: GlobalVar, module: Module) -> str | None:
    """Calls are typed by the signature that the reference carries, so it must still hold."""
    if reference.name not in module:
        return f"The module has no function `{reference.name}`."
    actual = signature_of(module[reference.name])
    if fit(actual, reference.type) is not Fit.NEVER:
        return None
    if reference.type.pure and not actual.pure:
        return f"`{reference.name}` is impure, but is used as a pure function."
    return f"`{reference.name}` is {actual}, but is used as {reference.type}."
