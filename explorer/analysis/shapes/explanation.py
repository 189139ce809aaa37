"""Why a claim about sizes holds or fails, and where a dimension came from."""

import html
import itertools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Literal

from explorer.analysis.shapes.ledger import Ledger
from explorer.analysis.shapes.records import Record, TensorRecord, dims_of, paired_dims
from explorer.diagnostics import ShapeError, Span
from explorer.diagnostics.surrogates import escaping
from explorer.ir.graph import Binding, Call, If, MatchCast, Var
from explorer.ir.types import shape_text
from explorer.ir.walk import leaves
from explorer.symbolic import Dim, Fact, Facts, Relation, symbols_in
from explorer.symbolic.search import find_values

_MAX_STEPS = 40  # of where a dimension came from; the nearest are kept
_MAX_SEARCHED = 200  # facts that a counterexample must satisfy


@dataclass(frozen=True)
class Step:
    """One reason: `fact` holds by `rule`, which `operator` applies at `span`."""

    fact: str
    rule: str
    operator: str | None = None
    span: Span | None = field(default=None, repr=False)

    @staticmethod
    def of(fact: Fact) -> "Step":
        return Step(str(fact.statement), fact.cause.rule, fact.cause.operator, fact.cause.span)

    @property
    def line(self) -> int | None:
        return self.span.line if self.span else None

    @property
    def reason(self) -> str:
        words = f"{self.operator}: {self.rule}" if self.operator else self.rule
        return f"{words} ({self.span.place})" if self.span else words


class Sizes(dict[str, int]):
    """Values by name. A symbol may stand for its name."""

    def __missing__(self, key: object) -> int:
        if isinstance(key, str):
            raise KeyError(key)
        return self[str(key)]


@dataclass(frozen=True, repr=False)
class Explanation:
    """`steps` has premises first. A `counterexample` satisfies the facts but breaks the claim."""

    verdict: Literal["proved", "refuted", "unknown"]
    claim: str
    steps: tuple[Step, ...] = ()
    counterexample: Sizes | None = None

    @escaping
    def __repr__(self) -> str:
        width = max((len(step.fact) for step in self.steps), default=0)
        lines = [f"{self.verdict}: {self.claim}"]
        lines += (f"{i}. {x.fact:{width}}   {x.reason}" for i, x in enumerate(self.steps, 1))
        return "\n".join([*lines, self._example()] if self.counterexample else lines)

    @escaping
    def _repr_html_(self) -> str:
        items = "".join(
            f"<li><code>{html.escape(step.fact)}</code> &emsp;{html.escape(step.reason)}</li>"
            for step in self.steps
        )
        example = f"<p>{html.escape(self._example())}</p>" if self.counterexample else ""
        claim = f"<b>{self.verdict}</b>: <code>{html.escape(self.claim)}</code>"
        return f"<div><p>{claim}</p><ol>{items}</ol>{example}</div>"

    def _example(self) -> str:
        values = (f"{name} = {value}" for name, value in (self.counterexample or {}).items())
        return f"counterexample: {', '.join(values)}"


def explain_claim(facts: Facts, parts: Sequence[Relation], claim: str | None = None) -> Explanation:
    """The claim is that all of `parts` hold."""
    claim = claim or " and ".join(map(str, parts))
    if all(map(facts.proves, parts)):
        used = {fact for part in parts for fact in facts.reasons(part)}
        steps = [Step.of(fact) for fact in sorted(used, key=lambda fact: fact.since)]
        if [step.fact for step in steps] != [claim]:
            steps.append(Step(claim, _from_steps(len(steps))))
        return Explanation("proved", claim, tuple(steps))

    symbols = [symbol for part in parts for symbol in part.symbols()]
    known = [*itertools.islice(facts.related(symbols), _MAX_SEARCHED + 1)]
    if len(known) > _MAX_SEARCHED:
        return Explanation("unknown", claim)
    found = find_values(
        [fact.statement for fact in known],
        dict.fromkeys(symbols, 1),
        accept=lambda values: any(part.is_false(values) for part in parts),
        width=8,
    )
    if found is None:
        return Explanation("unknown", claim)
    return Explanation("refuted", claim, (), Sizes({x.name: found[x] for x in found}))


def _from_steps(count: int) -> str:
    if count > 3:
        return f"from 1 to {count}"
    return ("by arithmetic", "from 1", "from 1 and 2", "from 1, 2 and 3")[count]


def checked_axes(record: Record, name: object, axes: Iterable[int] | None) -> list[Dim]:
    """The sizes on these axes, or on all."""
    if not isinstance(record, TensorRecord) or record.shape is None:
        raise ShapeError(f"`{name}` is not a tensor of known rank.")
    if not isinstance(axes, Iterable | None):
        raise ShapeError(f"Expected a list or range of axes, but got {axes!r}.")
    shape = record.shape
    sizes = []
    for axis in range(len(shape)) if axes is None else axes:
        if not isinstance(axis, int) or not -len(shape) <= axis < len(shape):
            raise ShapeError(f"`{name}` has no axis {axis}: its shape is {shape_text(shape)}.")
        sizes.append(shape[axis])
    return sizes


def explain_origin(ledger: Ledger, var: Var, axis: int | None) -> Explanation:
    """Follow sizes back to the parameters, past every binding that merely hands them on."""
    record = ledger.records[var]
    is_tensor = isinstance(record, TensorRecord) and record.shape is not None
    if axis is None and not is_tensor:
        sizes, claim = [*dims_of(record)], f"{var} has {ledger.simplified(record)}"
    else:
        sizes = checked_axes(record, var, None if axis is None else [axis])
        now = tuple(map(ledger.simplify, sizes))
        claim = (
            f"{var}.shape == {shape_text(now)}"
            if axis is None
            else f"{var}.shape[{axis}] == {now[0]}"
        )

    used: set[Fact] = set()
    steps: dict[Step, int] = {}
    for size in sizes:
        used.update(ledger.facts.reasons(Relation(size, "==", ledger.simplify(size))))
    pending, seen = [(var, size) for size in sizes], set()
    while pending and len(steps) < _MAX_STEPS:
        holder, size = item = pending.pop(0)
        if item in seen:
            continue
        seen.add(item)
        place = _place(holder, ledger.records[holder], size)
        if (origin := ledger.origins.get(holder)) is None:
            steps[Step(f"{place} == {size}", f"the parameter `{holder}` has this size")] = -1
            continue
        raw = next(
            (b for a, b in paired_dims(ledger.records[holder], origin.raw) if a == size), size
        )
        if raw != size:
            used.update(ledger.facts.reasons(Relation(raw, "==", size), origin.when))
        operands = [x for x in leaves(origin.binding.value) if x in ledger.records]
        offered = [
            (x, dim) for x in operands if isinstance(x, Var) for dim in dims_of(ledger.records[x])
        ]
        if source := next((pair for pair in offered if pair[1] == raw), None):
            pending.insert(0, source)
            continue
        rule, operator = _rule(origin.binding, is_new=raw in origin.minted)
        steps[Step(f"{place} == {raw}", rule, operator, origin.binding.span)] = origin.order
        wanted = set(symbols_in(raw))
        pending += (pair for pair in offered if not wanted.isdisjoint(symbols_in(pair[1])))

    ordered = sorted(steps, key=steps.__getitem__)
    ordered += map(Step.of, sorted(used, key=lambda fact: fact.since))
    if ordered and ordered[-1].fact != claim:
        ordered.append(Step(claim, _from_steps(len(ordered))))
    return Explanation("proved", claim, tuple(ordered))


def _place(var: Var, record: Record, size: Dim) -> str:
    if isinstance(record, TensorRecord) and size in (record.shape or ()):
        return f"{var}.shape[{(record.shape or ()).index(size)}]"
    if isinstance(record, TensorRecord) and record.data and size in record.data:
        return f"{var}[{record.data.index(size)}]" if record.shape else f"{var}"
    return f"a size in {var}"


def _rule(binding: Binding, is_new: bool) -> tuple[str, str | None]:
    value = binding.value
    if isinstance(value, MatchCast):
        return "the cast states this size", "match_cast"
    if isinstance(value, If):
        return "the branches differ here" if is_new else "both branches give this size", "if"
    name = value.callee.name if isinstance(value, Call) else None
    return "only a run can tell this size" if is_new else "the result has this size", name
