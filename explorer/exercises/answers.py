"""Exercises whose answer is a value or a program."""

import re
from collections.abc import Callable, Iterable, Mapping, Set
from dataclasses import replace
from functools import partial
from itertools import cycle
from typing import Any

import numpy as np

from explorer import te
from explorer.analysis import well_formed
from explorer.analysis.kernel_access import written_params
from explorer.analysis.shapes import satisfying_sizes
from explorer.api import explore
from explorer.diagnostics import ExplorerError
from explorer.exercises.exercise import Exercise, accident, read, require_goal, shortfall, untouched
from explorer.exercises.meaning import objection
from explorer.exercises.patience import patiently
from explorer.exercises.verdict import Verdict
from explorer.interpreter import interpret
from explorer.ir.module import Module, named
from explorer.pipeline.inputs import default_sizes
from explorer.pipeline.running.one_call import arguments_for
from explorer.pipeline.verify import Finding
from explorer.pipeline.verify.observe import copied, labelled

_SIZES = ((2, 3, 4), (1, 1, 1), (5, 2, 3), (3, 7, 2))


def question(
    title: str, goal: Callable[[Any], Any], *, hint: str = "", explain: str = ""
) -> Exercise:
    """Any answer for which `goal(answer)` is met."""
    require_goal(goal)

    def judge(answer: Any) -> Verdict:
        words = shortfall(goal, answer)
        return Verdict("wrong", words) if words else Verdict("correct", "")

    return Exercise(title, judge, hint, explain)


def predict(
    title: str,
    expected: Any,
    *,
    mistakes: Iterable[tuple[Any, str]] = (),
    hint: str = "",
    explain: str = "",
) -> Exercise:
    """Say what something will be. A wrong answer is not told the right one.

    `expected` is a value, or a function of no arguments that works it out. A set may be answered
    with any collection, or as "x, y". `mistakes` pairs likely wrong answers with what to say.
    """
    likely = [*(mistakes.items() if isinstance(mistakes, Mapping) else mistakes)]

    def goal(answer: Any) -> str | None:
        truth = expected() if callable(expected) else expected
        given, right = _plain(answer, truth), _plain(truth, truth)
        if given == right:
            return None
        said = (words for wrong, words in likely if _plain(wrong, truth) == given)
        return next(said, None) or _difference(given, right)

    return question(title, goal, hint=hint, explain=explain)


def _plain(value: Any, like: Any = None) -> Any:
    """In a form where equal answers are equal: variables by name, and text without its spaces."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(like, Set) and isinstance(value, str):
        value = re.findall(r"[^\s,{}]+", value)
    if isinstance(value, Mapping) and (value or not isinstance(like, Set)):  # {} is no set
        parts = like if isinstance(like, Mapping) else {}
        return {_plain(key): _plain(item, parts.get(key)) for key, item in value.items()}
    if isinstance(value, Set | Mapping | list | tuple):
        is_set = isinstance(like, Set) or isinstance(value, Set)
        return (frozenset if is_set else tuple)(_plain(item) for item in value)
    if isinstance(value, bool | int | float | None):
        return value
    return "".join(str(getattr(value, "name", value)).split())


def _difference(given: Any, right: Any) -> str:
    if _kind(given) != _kind(right):
        return f"The answer is {_kind(right)}, but this is {_kind(given)}."
    if isinstance(right, frozenset):
        extra, missing = sorted(map(str, given - right)), len(right - given)
        words = [f"`{extra[0]}` does not belong."] if extra else []
        words += [f"{missing} {'is' if missing == 1 else 'are'} missing."] if missing else []
        return " ".join(words)
    if isinstance(right, dict):
        key = next(k for k in (*right, *given) if given.get(k, ...) != right.get(k, ...))
        return f"Look again at `{key}`."
    if isinstance(right, tuple):
        if len(given) != len(right):
            return f"It has too {'many' if len(given) > len(right) else 'few'} items."
        first = next(i for i in range(len(right)) if given[i] != right[i])
        return f"Look again at item {first + 1}."
    return f"It is not `{given}`."


def _kind(value: Any) -> str:
    kinds = {bool: "True or False", int: "a number", float: "a number", str: "text"}
    kinds |= {frozenset: "a set", tuple: "a list", dict: "a dict"}
    return kinds.get(type(value), "None")


def write_program(
    title: str,
    goal: Callable[[Module], Any] | None = None,
    *,
    like: Any = None,
    starter: str | None = None,
    hint: str = "",
    explain: str = "",
) -> Exercise:
    """Write a program that computes what `like` does, and meets `goal(module)`.

    The answer is TVMScript, a module, a function, or a list of tensors for `te.create_prim_func`.
    `like` is a program, or a NumPy function of the inputs that returns the outputs.
    `starter` is the text that was handed out to be mended.
    """
    if goal is not None or like is None:
        require_goal(goal)

    def judge(answer: Any) -> Verdict:
        try:
            verdict = examined(answer)
        except ExplorerError as error:  # the starter may not even parse
            verdict = accident(error)
        is_given = starter and isinstance(answer, str) and answer.strip() == starter.strip()
        return untouched(verdict, "program") if is_given and not verdict.ok else verdict

    def examined(answer: Any) -> Verdict:
        module = read(te.create_prim_func(answer) if isinstance(answer, list | tuple) else answer)
        if not (form := well_formed(module)):
            return Verdict("wrong", f"Your program is not well formed. {form.problems[0].message}")
        if like is not None:
            found = (_against_numpy if callable(like) else _against_program)(module, like)
            if found is not None:
                return found
        if goal and (words := shortfall(goal, module)):
            return Verdict("wrong", words, trace=explore(module, []))
        return Verdict("correct", "" if like is None else "It gives the right results.")

    return Exercise(title, judge, hint, explain)


def _against_program(module: Module, like: Any) -> Verdict | None:
    """The reference is a solution, so the verdict shows the student's program alone."""
    reference = read(like)
    own, wanted = module.entry(), reference.entry()
    functions = {**module.functions, wanted: named(module[own], wanted)}

    def your_program(_: Module) -> Module:
        return module.with_functions(functions)

    trace = explore(reference, [your_program])
    report = trace.verify(effort=0.2)
    if (found := objection(trace, report, "")) is None:
        return None
    finding, shown = report.finding, explore(module, [])
    if finding is None:
        return replace(found, trace=shown)
    words = finding.message.replace("the source", "a right one")
    if finding.kind == "signature":
        takes = re.sub(r".* from (\(.*\)) to \(.*", r"\1", words)
        words = f"It should take {takes}."
    detail = "\n".join(["With these inputs:", *finding.input_lines]) if finding.inputs else ""
    return Verdict("wrong", f"Your program does something else. {words}", detail, shown)


def _against_numpy(module: Module, like: Callable[..., Any]) -> Verdict | None:
    entry = module.entry()

    def arguments(wishes: tuple[int, ...], seed: int) -> dict[str, Any]:
        sizes = dict(zip(default_sizes(module, entry), cycle(wishes)))
        return arguments_for(module, entry, satisfying_sizes(module, entry, sizes), {}, seed)

    for seed, wishes in enumerate(_SIZES):
        given = arguments(wishes, seed)
        if (found := _on_arguments(module, like, given)) is not None:
            for plainer in map(_whole, (arguments((1, 2, 2), seed), given)):
                if (clearer := _on_arguments(module, like, plainer)) is not None:
                    return clearer
            return found
    return None


def _whole(given: dict[str, Any]) -> dict[str, Any]:
    """With small whole numbers for floats, which a student can follow by hand."""
    floats = {n: x for n, x in given.items() if isinstance(x, np.ndarray) and x.dtype.kind == "f"}
    return given | {name: np.asarray(np.round(x * 10) + 0.0, x.dtype) for name, x in floats.items()}


def _on_arguments(
    module: Module, like: Callable[..., Any], given: dict[str, Any]
) -> Verdict | None:
    entry, shown = module.entry(), explore(module, [])
    written = sorted(written_params(module).get(entry, ())) if entry in module.kernels else []
    args = [*map(copied, given.values())]
    inputs = {name: x for i, (name, x) in enumerate(given.items()) if i not in written}
    try:
        expected = like(*map(copied, inputs.values()))
    except (TypeError, ValueError, IndexError) as error:
        takes = ", ".join(f"`{name}` of shape {np.shape(x)}" for name, x in inputs.items())
        words = f"Its inputs are {takes or 'none'}, which are not those that were asked for."
        return Verdict("wrong", words, f"{type(error).__name__}: {error}", shown)
    returned = patiently(partial(interpret, module, *args))
    got = [args[i] for i in written] or [x for _, x in labelled("", returned)]
    due = [np.asarray(x) for _, x in labelled("", expected)]
    if mismatch := _mismatch([*map(np.asarray, got)], due):
        values = {**inputs, "yours": got[0] if len(got) == 1 else tuple(got), "right": expected}
        detail = "\n".join(Finding("value", "", entry, inputs=values).input_lines)
        return Verdict("wrong", mismatch, detail, shown, given)
    return None


def _mismatch(got: list[Any], due: list[Any]) -> str | None:
    if len(got) != len(due):
        return f"It has {len(got)} outputs, and should have {len(due)}."
    for ours, right in zip(got, due, strict=True):
        if ours.shape != right.shape:
            return f"Its result has the shape {ours.shape}, and should have {right.shape}."
        slack = 100 * float(np.finfo(ours.dtype).eps) if ours.dtype.kind == "f" else 0
        differs = ~np.isclose(ours, right, rtol=slack, atol=slack, equal_nan=True)
        for at in map(tuple, np.argwhere(differs).tolist()):
            return f"Its result at {list(at)} is {ours[at]!s}, and should be {right[at]!s}."
    return None
