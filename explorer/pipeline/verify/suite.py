"""The cases for one function, each with the reference's run of it."""

import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from explorer.analysis.effects import Effects
from explorer.analysis.kernel_access import written_params
from explorer.diagnostics import ExplorerError, RunError, did_you_mean
from explorer.interpreter.fuel import TooCostlyError
from explorer.interpreter.races import RaceError
from explorer.interpreter.values import Sizes, match_types, to_value
from explorer.ir.graph import Binding, Call, Function, MatchCast, Var
from explorer.ir.inference import signature_of
from explorer.ir.module import Member, Module
from explorer.ir.walk import leaves
from explorer.ops import TensorOperator
from explorer.pipeline.inputs import seeded_inputs
from explorer.pipeline.step import Step
from explorer.pipeline.verify.cases import (
    STORIES,
    Recipe,
    flavoured,
    integer_ranges,
    integers,
    recipes,
)
from explorer.pipeline.verify.observe import BINDING_WORK, GIVEN, Case, Kernels, OnKernel, labelled
from explorer.pipeline.verify.reference import Reference
from explorer.rewrite.record import Fixed

_WORK = 1e9  # for all the cases of one step together: about a second
_FIRST_WORK = 1e11
_INPUT_WORK = 20  # to draw one random number


@dataclass
class Suite:
    """Inputs are made for `narrowed`: the source, or the last step that fixed some of its inputs.

    `fixed` holds what the source must be given in their place.
    """

    source: Module
    narrowed: Module
    entry: str
    effectful: Collection[str]
    native: Kernels
    fixed: Fixed = field(default_factory=Fixed)
    kept: Sequence[str] | None = None  # the source's names for the parameters of `narrowed`
    references: list[Reference] = field(default_factory=list)
    too_costly: int = 0
    obstacle: str | None = None  # why a case could not be run
    failed: list[Reference] = field(default_factory=list)  # the first that failed by accident
    on_kernel: OnKernel | None = None

    def __post_init__(self) -> None:
        function = self.source[self.entry]
        self._names = param_names(self.source, self.entry)
        self._kept = self._names if self.kept is None else self.kept
        if isinstance(function, Function):
            effects = Effects(self.source)
            written = {i for i, param in enumerate(function.params) if effects.overwrites(param)}
        else:
            written = set(written_params(self.source).get(self.entry, ()))
        self._written = {self._names[i] for i in written}
        self._long: set[tuple[Any, ...]] = set()  # outlines that the interpreter gave up on

    def case(self, inputs: Mapping[str, Any], sizes: Mapping[str, int], story: str) -> Case:
        known = {**self.fixed.sizes, **inputs, **self.fixed.params}
        ordered = {name: known[name] for name in self._names}
        return Case(self.entry, ordered, sizes, story, self._written)

    def after(self, step: Step) -> "Suite":
        """This suite, or an empty one for the signature that `step` narrowed."""
        if (new := step.fixed.get(self.entry)) is None:
            return self
        own = dict(zip(param_names(step.before, self.entry), self._kept, strict=True))
        params = {own[name]: array for name, array in new.params.items()}
        fixed = Fixed({**self.fixed.params, **params}, {**self.fixed.sizes, **new.sizes})
        kept = [own[name] for name in param_names(step.after, self.entry)]
        return Suite(self.source, step.after, self.entry, self.effectful, self.native, fixed, kept)

    def for_step(self, case: Case) -> Case:
        return replace(case, inputs={name: case.inputs[name] for name in self._kept})

    def plain_inputs(
        self, sizes: Mapping[str, int], seed: int, without: Collection[str] = ()
    ) -> dict[str, Any]:
        """Seeded inputs for `narrowed`, under the source's names. A pass may have changed those."""
        own = dict(zip(param_names(self.narrowed, self.entry), self._kept, strict=True))
        skipped = [name for name in own if own[name] in without]
        made = seeded_inputs(self.narrowed, sizes, seed, self.entry, skipped)
        return {own[name]: value for name, value in made.items()}

    def reference(self, case: Case, work: float = math.inf, tame: bool = True) -> Reference:
        """Unless the integers are `tame`, native code might loop on them for ever."""
        native, outline = self.native if tame else None, _outline(case)
        is_long = outline in self._long
        reference = Reference(
            self.source,
            case,
            self.effectful,
            native,
            work,
            is_long=is_long,
            on_kernel=self.on_kernel,
        )
        if reference.native:
            self._long.add(outline)
        return reference

    def add_given(self, arrays: Sequence[Any]) -> None:
        inputs, sizes = accepted(self.source, self.entry, arrays)
        case = self.case(inputs, sizes, GIVEN)
        try:
            accepted(self.narrowed, self.entry, [*self.for_step(case).inputs.values()])
        except RunError as error:
            self.obstacle = f"The given inputs do not have the sizes now fixed. {error.message}"
        else:
            self._add(self.reference(case))

    def add_seeded(self, seed: int, sizes: Mapping[str, int], effort: float) -> None:
        left = effort * _WORK
        for recipe in recipes(self.narrowed, self.entry, seed, sizes):
            is_first = not any(reference.is_telling for reference in self.references)
            if not is_first and left < min(reference.work for reference in self.references):
                self.too_costly += 1
                continue
            try:
                reference = self.seeded(recipe, effort * _FIRST_WORK if is_first else left)
            except TooCostlyError:
                self.too_costly += 1
                left *= 0.75
            except ExplorerError as error:
                self.obstacle = self.obstacle or error.message
            else:
                parts = labelled("", tuple(reference.case.inputs.values()))
                reference.work += _INPUT_WORK * sum(np.size(part) for _, part in parts)
                left -= reference.work
                if not recipe.unfit:
                    self._add(reference)
                elif reference.seen.deliberate:
                    self.references.append(reference)
                elif _is_needed(reference.seen.failed_at, self.source[self.entry]):
                    reference.only_failure_counts = True
                    self.references.append(reference)

    def seeded(
        self, recipe: Recipe, work: float = math.inf, given: Mapping[str, Any] | None = None
    ) -> Reference:
        """The boldest integers that the source accepts; if it accepts none, a run that failed."""
        rng = np.random.default_rng(recipe.seed)
        plain = self.plain_inputs(recipe.sizes, recipe.seed, given or ())
        inputs = {name: _flavoured(value, recipe, rng) for name, value in plain.items()}
        flags = [n for n, x in inputs.items() if _is_flag(x)]
        for bit, name in enumerate(flags):
            value = np.full_like(inputs[name], recipe.flags >> (bit % 4) & 1)
            inputs[name] = value if isinstance(inputs[name], np.ndarray) else value[()]
        whole = [n for n, x in inputs.items() if isinstance(x, np.ndarray) and x.dtype.kind in "iu"]
        inputs |= given or {}
        story = "sizes that break a constraint" if recipe.unfit else STORIES[recipe.flavour]
        ladder = integer_ranges(recipe.flavour)

        def attempt(names: Sequence[str], bounds: tuple[int, int] | None) -> Reference | None:
            drawn = {name: integers(inputs[name], bounds, rng) for name in names}
            tame = not names or (bounds is not None and bounds[1] < 10)
            try:
                case = self.case(inputs | drawn, recipe.sizes, story)
                reference = self.reference(case, work if tame else min(work, most), tame)
            except TooCostlyError:
                if tame:
                    raise
                return None
            if suits(reference):
                inputs.update(drawn)
            return reference

        def suits(reference: Reference | None) -> bool:
            """A mask that is not 0 or 1 may run, and yet turn every result into NaN."""
            if reference is None or reference.is_undefined:
                return False
            return not (reference.is_blank and recipe.flavour == "ordinary" and all(sizes))

        sizes = recipe.sizes.values()
        most = 2 * max((r.work for r in self.references), default=0) + 500 * BINDING_WORK
        tried: list[Reference] = []
        for rung, bounds in enumerate(ladder if whole else ladder[-1:]):  # noqa: B007
            if (best := attempt(whole, bounds)) and suits(best):
                break
            tried += [best] if best else []
        else:
            return min(tried, key=lambda reference: reference.is_undefined)
        # One operand may be an index or a divisor, and another free to be anything.
        for name, bounds in _bolder(whole, ladder[:rung]):
            if (bolder := attempt([name], bounds)) and suits(bolder):
                best = bolder
        return best

    def _add(self, reference: Reference) -> None:
        if error := reference.seen.error:
            where = f" at {error.span.place}" if error.span else ""
            self.obstacle = self.obstacle or f"The source itself fails{where}: {error.message}"
        if not reference.is_undefined or isinstance(error, RaceError):  # which is to be reported
            self.references.append(reference)
        elif not self.failed:
            self.failed.append(reference)


def param_names(module: Module, entry: str) -> list[str]:
    return [param.name for param in getattr(module[entry], "params", ())]


def accepted(
    module: Module, entry: str, arrays: Sequence[Any] | Mapping[str, Any]
) -> tuple[dict[str, Any], dict[str, int]]:
    """The user's arguments by name, and the sizes that they imply. Raises if they do not fit.

    A mapping may leave some out.
    """
    function, names = module[entry], param_names(module, entry)
    if not isinstance(arrays, Mapping):
        if len(arrays) != len(names):
            counts = f"{len(names)} arguments ({', '.join(names)}), but got {len(arrays)}"
            raise RunError(f"`{entry}` takes {counts}.", getattr(function, "span", None))
        arrays = dict(zip(names, arrays, strict=True))
    for name in arrays.keys() - names:
        raise RunError(f"`{entry}` has no parameter `{name}`.", hint=did_you_mean(str(name), names))

    every = zip(getattr(function, "params", ()), signature_of(function).params or (), strict=True)
    types = {param: type for param, type in every if param.name in arrays}
    labels = [f"`{param.name}` of `{entry}`" for param in types]
    values = list(map(to_value, (arrays[p.name] for p in types), types.values(), labels))
    pairs = list(zip(types, values, strict=True))
    sizes: Sizes = {param: value.item() for param, value in pairs if isinstance(value, np.integer)}
    with suppress(KeyError) if len(types) < len(names) else nullcontext():
        match_types(values, [*types.values()], labels, sizes)
    return {p.name: value for p, value in pairs}, {x.name: n for x, n in sizes.items()}


def _outline(case: Case) -> tuple[Any, ...]:
    """What usually decides how long loops run: shapes, and single integers and flags."""
    parts = (part for _, part in labelled("", tuple(case.inputs.values())))
    return tuple(x.shape if _is_data(x) else repr(x) for x in parts)


def _is_data(value: Any) -> bool:
    is_numeric = isinstance(value, np.ndarray | np.generic)
    return is_numeric and (value.size != 1 or value.dtype.kind == "f")


def _is_flag(value: Any) -> bool:
    return isinstance(value, np.ndarray | np.generic) and value.dtype == bool and value.size == 1


def _is_needed(binding: Binding | None, function: Member) -> bool:
    """Whether the function's result is computed from this binding, whichever way it branches."""
    if not isinstance(function, Function):
        return False
    needed = set(leaves(function.body.result))
    for other in reversed(function.bindings):
        # A tuple's fields and a call's arguments may go unused.
        is_strict = isinstance(other.value, Call) and isinstance(other.value.callee, TensorOperator)
        if other.var in needed and (is_strict or isinstance(other.value, MatchCast | Var)):
            needed.update(leaves(other.value))
    return binding is not None and binding.var in needed


def _flavoured(value: Any, recipe: Recipe, rng: np.random.Generator) -> Any:
    if type(value) is tuple:
        return tuple(_flavoured(part, recipe, rng) for part in value)
    if isinstance(value, np.ndarray | np.generic) and value.dtype.kind == "f":
        with np.errstate(all="ignore"):
            changed = flavoured(np.asarray(value), recipe.flavour, rng)
        return changed if isinstance(value, np.ndarray) else changed[()]
    return value


def _bolder(names: Sequence[str], ranges: Sequence[Any]) -> Iterator[tuple[str, Any]]:
    if len(names) > 1:
        yield from ((name, bounds) for name in names[:4] for bounds in reversed(ranges[:2]))
