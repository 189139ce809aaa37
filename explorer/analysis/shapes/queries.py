"""The facts that a user can add, and the questions that facts answer."""

import inspect
import math
from collections.abc import Callable, Iterable, Sequence
from numbers import Integral
from typing import Any

from explorer.analysis.shapes.constraints import Constraint
from explorer.analysis.shapes.explanation import (
    Explanation,
    checked_axes,
    explain_claim,
    explain_origin,
)
from explorer.analysis.shapes.inference import Inference
from explorer.analysis.shapes.naming import Translation
from explorer.analysis.shapes.records import Record, TensorRecord
from explorer.diagnostics import ShapeError
from explorer.ir.graph import Var
from explorer.symbolic import Cause, Dim, Relation, Symbol

Sizes = Dim | Sequence[Dim]
Claim = list[Relation] | None  # all of these hold; None for what cannot even be stated


class Queries:
    """A predicate gives True only when it is proved. False means "not proved"."""

    _found: Inference
    _names: Translation
    _ranged: list[Symbol]
    _cause: Cause | None = None  # while a user's rule runs

    def _variable(self, value: object) -> Var:
        raise NotImplementedError

    def _stored(self, value: object) -> Record:
        raise NotImplementedError

    def _infer_rest(self) -> None:
        raise NotImplementedError

    # Facts

    def fresh(self) -> Dim:
        """The next unused one of `S0`, `S1`, ..."""
        return self._names.outward(self._found.fresh())

    def add_equal(self, a: Sizes, b: Sizes) -> None:
        """Two lists are equated pairwise."""
        self._add(self._is_equal(a, b), "add_equal")

    def add_greater_than_one(self, a: Dim) -> None:
        self._add(self._is_greater_than_one(a), "add_greater_than_one")

    def add_broadcastable(self, a: Dim, b: Dim) -> None:
        self._add(self._is_broadcastable(a, b), "add_broadcastable")

    def add_range(self, symbol: Dim, min: int, max: int) -> None:
        """Both ends are included. A symbol's range can be declared only once."""
        own = self._names.inward(symbol)
        if not isinstance(own, Symbol) or not all(isinstance(end, Integral) for end in (min, max)):
            raise ShapeError(f"A range needs a symbol and two integers, not {(symbol, min, max)}.")
        if own in self._ranged:
            raise ShapeError(f"The range of `{symbol}` is already declared.")
        self._add([Relation(own, ">=", int(min)), Relation(int(max), ">=", own)], "add_range")
        self._ranged.append(own)

    def has_range(self, symbol: Dim) -> bool:
        """Whether a range was declared for it, or for a symbol that it equals."""
        own = self._found.simplify(self._names.inward(symbol))
        return any(self._found.simplify(other) == own for other in self._ranged)

    def range(self, dim: Dim) -> tuple[float, float]:
        """The tightest bounds known, declared or derived. A missing end is an infinity."""
        low, high = self._found.facts.interval(self._names.inward(dim))
        return low, high

    @property
    def constraints(self) -> tuple[Constraint, ...]:
        """What has been required so far, less what followed from the rest at the time."""
        return tuple(self._found.constraints)

    def _add(self, statements: list[Relation], method: str) -> None:
        with self._found.all_or_nothing():
            for statement in statements:
                # Once `n` is 3, `bcast(n, m)` is 3 too, and no longer says anything of `m`.
                for relation in (*statement.presupposed(), statement):
                    self._found.require(relation, self._cause or Cause(f"given by {method}"))

    # Questions

    def simplify(self, dim: Dim) -> Dim:
        """The representative of `dim` under all facts."""
        return self._names.outward(self._found.facts.simplify(self._names.inward(dim)))

    def product(self, value: object, axes: Iterable[int]) -> Dim:
        size = math.prod(checked_axes(self._stored(value), value, axes))
        return self._names.outward(self._found.simplify(size))

    def is_equal(self, a: Sizes, b: Sizes) -> bool:
        return self._holds(self._is_equal(a, b))

    def is_greater_than_one(self, a: Dim) -> bool:
        return self._holds(self._is_greater_than_one(a))

    def is_at_most(self, a: Dim, b: Dim) -> bool:
        return self._holds(self._is_at_most(a, b))

    def is_broadcastable(self, a: Dim, b: Dim) -> bool:
        return self._holds(self._is_broadcastable(a, b))

    def is_shape_equal(self, a: object, b: object) -> bool:
        return self._holds(self._is_shape_equal(a, b))

    def is_product_equal(
        self, a: object, a_axes: Iterable[int], b: object, b_axes: Iterable[int]
    ) -> bool:
        return self._holds(self._is_product_equal(a, a_axes, b, b_axes))

    def is_same_numel(self, a: object, b: object) -> bool:
        return self._holds(self._is_same_numel(a, b))

    def explain(self, subject: object, /, *args: Any, axis: int | None = None) -> Explanation:
        """`explain(value, axis)` traces a size. `explain("is_equal", a, b)` justifies a query."""
        claim: Callable[..., Claim] | None = None
        if isinstance(subject, str) and subject.startswith("is_"):
            claim = getattr(self, f"_{subject}", None)
        if not callable(claim):
            self._stored(subject)
            return explain_origin(self._found, self._variable(subject), args[0] if args else axis)
        if len(args) != len(wanted := inspect.signature(claim).parameters):
            raise ShapeError(f"`{subject}` takes {', '.join(wanted)}, but got {len(args)} values.")
        parts, call = claim(*args), f"{subject}({', '.join(map(str, args))})"
        if not self._holds(parts):  # a counterexample must respect all that the program requires
            self._infer_rest()
        if parts is None:
            return Explanation("unknown", call)
        return explain_claim(self._found.facts, parts, None if parts else call)

    def _holds(self, claim: Claim) -> bool:
        return claim is not None and all(map(self._found.facts.proves, claim))

    # What each question claims

    def _is_equal(self, a: Sizes, b: Sizes) -> list[Relation]:
        xs, ys = ([*x] if isinstance(x, list | tuple) else [x] for x in (a, b))
        if len(xs) != len(ys):
            raise ShapeError(f"{len(xs)} sizes cannot be compared with {len(ys)}: {a} and {b}.")
        inward = self._names.inward
        return [Relation(inward(x), "==", inward(y)) for x, y in zip(xs, ys, strict=True)]

    def _is_greater_than_one(self, a: Dim) -> list[Relation]:
        return [Relation(self._names.inward(a), ">=", 2)]

    def _is_at_most(self, a: Dim, b: Dim) -> list[Relation]:
        return [Relation(self._names.inward(b), ">=", self._names.inward(a))]

    def _is_broadcastable(self, a: Dim, b: Dim) -> list[Relation]:
        return [Relation(self._names.inward(a), "broadcasts with", self._names.inward(b))]

    def _is_shape_equal(self, a: object, b: object) -> Claim:
        match self._stored(a), self._stored(b):
            case TensorRecord(tuple(xs)), TensorRecord(tuple(ys)) if len(xs) != len(ys):
                return [Relation(len(xs), "==", len(ys))]
            case TensorRecord(tuple(xs)), TensorRecord(tuple(ys)):
                return [Relation(x, "==", y) for x, y in zip(xs, ys, strict=True)]
        return [] if self._variable(a) is self._variable(b) else None

    def _is_product_equal(
        self, a: object, a_axes: Iterable[int] | None, b: object, b_axes: Iterable[int] | None
    ) -> Claim:
        match self._stored(a), self._stored(b):
            case TensorRecord(tuple()) as x, TensorRecord(tuple()) as y:
                left, right = checked_axes(x, a, a_axes), checked_axes(y, b, b_axes)
                return [Relation(math.prod(left), "==", math.prod(right))]
        return [] if self._variable(a) is self._variable(b) and a_axes == b_axes else None

    def _is_same_numel(self, a: object, b: object) -> Claim:
        return self._is_product_equal(a, None, b, None)
