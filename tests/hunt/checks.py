"""Taking one trial through its steps, and comparing every form of it with the reference."""

import contextlib
import io
import traceback
from collections import Counter
from dataclasses import dataclass, replace

import numpy as np

import explorer as ex
from explorer.interpreter.fuel import TooCostlyError
from explorer.ir.threads import has_launch
from explorer.pipeline.verify.observe import Case, Effect, Observation, Observer, copied, labelled
from explorer.pipeline.verify.reference import Reference
from explorer.pipeline.verify.suite import accepted, param_names
from tests.hunt import peer
from tests.hunt.steps import scheduled

_FUEL = 2000  # statements of kernels that the interpreter may run for one step
_WORK = 2e8  # multiply-adds for a run of the reference
_EFFECTFUL = {"hunt.tick"}
_effects = []  # of the run in progress


@ex.register_func("hunt.tick")
def tick(x):
    """Its result tells how often it has been called."""
    _effects.append(Effect("hunt.tick", None, (x.copy(),)))
    return np.array(sum(effect.name == "hunt.tick" for effect in _effects), "int32")


for _name, _function in peer.PURE_FUNCTIONS.items():
    ex.register_func(_name, _function)


@dataclass(frozen=True)
class Finding:
    """`stage` names a step, or is "compiled" or "TVM". `log` has the calls that led there."""

    stage: str
    kind: str
    words: str
    log: tuple = ()


class Wrong(Exception):
    """Carries the kind of a difference, and its description."""


def check(trial):
    """The first finding or None, and a count of the checks made."""
    checker = Checker(trial)
    try:
        checker.run()
    except Wrong as wrong:
        kind, words = wrong.args
    except ex.ExplorerError as error:
        kind, words = "refusal", str(error)
    except Exception as error:
        kind, words = type(error).__name__, "".join(traceback.format_exception(error, limit=-4))
    else:
        return None, checker.counts
    return Finding(checker.stage, kind, words, tuple(checker.log)), checker.counts


class Checker:
    def __init__(self, trial):
        self.trial, self.stage, self.log, self.counts = trial, "source", [], Counter()

    def run(self):
        self.module = source = ex.parse(self.trial.text)
        self.kept = param_names(source, "main")  # the source's names for the present parameters
        self.references = [*filter(None, map(self.reference, self.trial.inputs))]
        first = self.references[:1]
        if all(reference.seen.error for reference in self.references):
            self.counts["programs that fail on every input"] += 1
        try:
            self.transform_and_compile()
        except ex.ShapeError:  # a pass may prove that the sizes cannot fit
            if not all(reference.seen.error for reference in self.references):
                raise
        if self.trial.asks_tvm and first and first[0].case.story in peer.FLAVOURS:
            self.stage = "TVM"
            self.ask_tvm(source, first[0])

    def reference(self, inputs):
        arguments = inputs.arguments(self.module)
        sizes = {"n": inputs.n, "m": inputs.m}
        case = Case("main", arguments, sizes, inputs.flavour, written=set(arguments))
        _effects.clear()
        try:
            return Reference(self.module, case, _EFFECTFUL, None, _WORK)
        except TooCostlyError:
            self.counts["inputs too long to interpret"] += 1
            return None

    def transform_and_compile(self):
        for number, step in enumerate(self.trial.steps):
            self.stage, before = step.name, self.module
            self.module = self.apply(step)
            if self.module is not before:
                self.counts[f"changed by {step.name}"] += 1
                self.interpret(number)
        self.stage = "compiled"
        if not self.trial.threads:
            return
        if any(has_launch(kernel.body) for kernel in self.module.kernels.values()):
            return  # a GPU's threads run only in the interpreter
        self.log.append(f"compile(passes=[], threads={self.trial.threads})")
        function = ex.compile(self.module, passes=[], threads=self.trial.threads)["main"]
        self.counts["compiled"] += 1
        # All run before any is checked, so a result that shares memory with a later call shows.
        runs = [_observed(function, self.case(r), r.seen) for r in self.references]
        for reference, seen in zip(self.references, runs, strict=True):
            self.compare(reference, seen, "compiled runs")

    def apply(self, step):
        self.log.append(str(step))
        match step.name:
            case "Reread":
                return self.reread()
            case "Schedule":
                sch = scheduled(self.module, step)
                self.log[-1] = _without_unused_lookups(sch.trace)
                calls = [x.name for x in sch.trace if not x.name.startswith(("get", "work_on"))]
                self.counts.update(f"sch.{name}" for name in calls)
                if calls and not (report := ex.analysis.well_formed(sch.mod)):
                    raise Wrong("ill-formed", report.reasons[0])
                return sch.mod if calls else self.module
            case "BindParams":
                return self.bind_param(step.options["position"])
            case "BindSymbolicVars":
                return self.bind_size(step.options["size"])
        return getattr(ex.passes, step.name)(**step.options)(self.module)

    def reread(self):
        again = ex.parse(self.module.script())
        self.counts["round trips"] += 1
        try:
            ex.assert_structural_equal(again, self.module)
        except (AssertionError, ex.ExplorerError) as error:
            raise Wrong("text", str(error)) from None
        return again

    def bind_param(self, position):
        """From here on, only the first input applies."""
        if not self.references or position >= len(self.kept):
            return self.module
        array = self.references[0].case.inputs[self.kept[position]]
        if not isinstance(array, np.ndarray):
            return self.module
        name = param_names(self.module, "main")[position]
        self.log[-1] = f'BindParams("main", {{"{name}": ...}})'
        every, self.references = self.references, self.references[:1]
        try:
            bound = ex.passes.BindParams("main", {name: array.copy()})(self.module)
        except ex.PassError as error:
            if "is overwritten in place" in error.message:
                self.references = every
                return self.module
            raise
        del self.kept[position]
        return bound

    def bind_size(self, name):
        if not self.references:
            return self.module
        arguments = [*self.case(self.references[0]).inputs.values()]
        if (size := accepted(self.module, "main", arguments)[1].get(name)) is None:
            return self.module
        self.log[-1] = f'BindSymbolicVars({{"{name}": {size}}}, "main")'
        self.references = [r for r in self.references if r.case.sizes[name] == size]
        return ex.passes.BindSymbolicVars({name: size}, "main")(self.module)

    def case(self, reference):
        inputs = reference.case.inputs
        return replace(reference.case, inputs={name: inputs[name] for name in self.kept})

    def interpret(self, number):
        """The steps take turns at the inputs, except that a schedule gets them all."""
        usable = [r for r in self.references if not r.is_undefined]
        if usable and self.stage != "Schedule" and not self.trial.is_thorough:
            usable = [usable[number % len(usable[:2])]]
        for reference in usable:
            machine = Observer(self.module, _EFFECTFUL, reference.script, fuel=_FUEL)
            try:
                self.compare(reference, machine.observe(self.case(reference)), "interpreted runs")
            except TooCostlyError:
                self.counts["steps too long to interpret"] += 1
                break

    def compare(self, reference, seen, label):
        is_kernel = "main" in self.module.kernels
        if reference.is_undefined and not is_kernel:
            self.counts["runs on which the source fails"] += 1  # its failure may be dead code
            return
        if difference := reference.difference(seen):
            case = reference.case
            raise Wrong(difference.kind, f"{difference.words} ({case.story}, {case.sizes})")
        if reference.seen.error:
            self.counts[f"{label}: both fail"] += 1
        elif reference.error(seen) is None:
            self.counts[f"{label}: identical"] += 1
        else:
            self.counts[f"{label}: {'within rounding' if reference.is_telling else 'open'}"] += 1

    def ask_tvm(self, source, reference):
        if reference.seen.error or not peer.applies(self.trial.text):
            return
        seen = peer.run(source.script(), reference.case.inputs)
        if isinstance(seen, str):
            self.counts[f"TVM {seen}"] += 1
        else:
            self.compare(reference, peer.aligned(seen, reference.seen), "TVM's runs")


class _Prints(io.StringIO):
    """Notes each `R.print` by its label. Its operands are taken from the expected run."""

    def __init__(self, expected):
        super().__init__()
        self.expected = expected.effects

    def write(self, text):
        if text.strip():
            due = [effect.args for effect in self.expected[len(_effects) :][:1]]
            format = f"{text.split()[0]} {{}}"
            args = (
                due[0] if due and isinstance(due[0][0], str) and due[0][0] == format else (format,)
            )
            _effects.append(Effect("R.print", None, args))
        return len(text)


def _observed(function, case, expected):
    """What an `Observer` would write down, of a function that is called as users call it."""
    seen, inputs = Observation(), {name: copied(x) for name, x in case.inputs.items()}
    _effects.clear()
    try:
        with contextlib.redirect_stdout(_Prints(expected)):
            result = function(*inputs.values())
    except ex.RunError as error:
        seen.error = error
    else:
        seen.values.update(labelled("result", result) if result is not None else ())
        arrays = {name: x for name, x in inputs.items() if isinstance(x, np.ndarray)}
        seen.values.update((f"`{name}` after the call", x) for name, x in arrays.items())
    seen.effects = [*_effects]
    for number, effect in enumerate(seen.effects, 1):
        seen.values.update(labelled(f"the operands of effect {number}", effect.args))
    return seen


def _without_unused_lookups(trace):
    lines, needed = [], set()
    for instruction in reversed([*trace]):
        result = instruction.result
        handles = {*map(repr, result if isinstance(result, list) else [result])}
        if not instruction.name.startswith("get") or handles & needed:
            lines.append(repr(instruction))
            needed -= handles
            needed |= {*lines[-1].partition("sch.")[2].translate(_PUNCTUATION).split()}
    return "\n".join(reversed(lines))


_PUNCTUATION = str.maketrans("()[],=", "      ")
