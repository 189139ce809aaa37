"""Statements about sizes, and why one is believed."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Literal, TypeAlias

from explorer.diagnostics import ShapeError, Span
from explorer.symbolic.bounds import bounds
from explorer.symbolic.dim import (
    Apply,
    Dim,
    Symbol,
    atoms_of,
    exact_quotient,
    from_atom,
    from_terms,
    lone_apply,
    symbols_in,
    terms_of,
)
from explorer.symbolic.substitute import evaluate

Comparison: TypeAlias = Literal["==", ">=", "broadcasts with"]


@dataclass(frozen=True)
class Relation:
    """`left == right`, `left >= right`, or that `bcast(left, right)` is defined."""

    left: Dim
    relation: Comparison
    right: Dim

    def __str__(self) -> str:
        if self.relation == ">=" and isinstance(self.left, int):
            return f"{self.right} <= {self.left}"
        return f"{self.left} {self.relation} {self.right}"

    def symbols(self) -> Iterator[Symbol]:
        yield from symbols_in(self.left)
        yield from symbols_in(self.right)

    def presupposed(self) -> Iterator[Relation]:
        """What must hold for both sides to have a value, innermost first."""
        yield from _presupposed(self.left)
        yield from _presupposed(self.right)

    def is_true(self, values: Mapping[Symbol, int]) -> bool:
        """False also if a side is undefined for these values."""
        try:
            a, b = evaluate(self.left, values), evaluate(self.right, values)
        except ShapeError:
            return False
        if self.relation == "broadcasts with":
            return a == b or 1 in (a, b)
        return a == b if self.relation == "==" else a >= b

    def is_false(self, values: Mapping[Symbol, int]) -> bool:
        """Raises ShapeError if a side is undefined for these values."""
        a, b = evaluate(self.left, values), evaluate(self.right, values)
        return not Relation(a, self.relation, b).is_true({})

    def plainest(self) -> Relation:
        """The same statement without needless factors: `n % 2 == 0` for `n * 4 == n // 2 * 8`."""
        if self.relation == "broadcasts with":
            return self._as_limit() or self
        if isinstance(self.left - self.right, int):
            return self
        if self.relation == "==" and (rest := as_remainder(self.left - self.right)) is not None:
            return Relation(rest, "==", 0)
        scale, form, constant = linear_parts(self.left - self.right)
        if self.relation == "==" and constant % scale:
            return self
        terms = terms_of(form)
        left = from_terms({product: w for product, w in terms.items() if w > 0})
        right = from_terms({product: -w for product, w in terms.items() if w < 0})
        if left == 0 and self.relation == "==":
            return Relation(right, "==", constant // scale)
        if left == 0:
            return Relation(constant // scale, ">=", right)
        if self.relation == "==" and (left, right) == (self.right, self.left):
            return self
        return Relation(left, self.relation, right - constant // scale)

    def _as_limit(self) -> Relation | None:
        """`n` broadcasts with `min(n, 512)` just if `n <= 512`: beyond that, they differ."""
        for size, clamped in ((self.left, self.right), (self.right, self.left)):
            match lone_apply(clamped):
                case Apply("min", (inner, int(limit))) if inner == size and limit > 1:
                    return Relation(limit, ">=", size)
        return None


@dataclass(frozen=True)
class Cause:
    """`rule` reads like "the inner dimensions must match"."""

    rule: str
    operator: str | None = None
    span: Span | None = None

    @property
    def line(self) -> int | None:
        return self.span.line if self.span else None

    def __str__(self) -> str:
        words = f"{self.operator}: {self.rule}" if self.operator else self.rule
        return f"{words} ({self.span.place})" if self.span else words


def _presupposed(dim: Dim) -> Iterator[Relation]:
    for atom in atoms_of(dim):
        if isinstance(atom, Apply):
            for operand in atom.operands:
                yield from _presupposed(operand)
            if atom.op == "bcast":
                for a, b in itertools.combinations(atom.operands, 2):
                    yield Relation(a, "broadcasts with", b)
            elif atom.op in ("//", "%") and bounds(atom.operands[1]).low == 0:
                yield Relation(atom.operands[1], ">=", 1)


def linear_parts(dim: Dim, positive: bool = False) -> tuple[int, Dim, int]:
    """`(scale, form, constant)` with `dim == scale * form + constant`, and `form` in lowest terms.

    The scale is above zero, unless the leading weight of `form` is asked to be `positive`.
    """
    terms = terms_of(dim)
    constant = terms.pop((), 0)
    scale = math.gcd(*terms.values()) or 1
    if positive and next(iter(terms.values()), 1) < 0:
        scale = -scale
    if (scale, constant) == (1, 0):
        return 1, dim, 0
    return scale, from_terms({product: w // scale for product, w in terms.items()}), constant


def as_remainder(dim: Dim) -> Dim | None:
    """`a % b`, if `dim` is an integer multiple of `a - b * (a // b)`."""
    for atom in atoms_of(dim):
        if isinstance(atom, Apply) and atom.op == "//":
            a, b = atom.operands
            if isinstance(exact_quotient(dim, a - b * from_atom(atom)), int):
                return a % b
    return None


def constant_difference(a: Dim, b: Dim) -> int | None:
    """`a - b`, if that is an integer. Unlike the subtraction, this is never too complex."""
    left, right = terms_of(a), terms_of(b)
    difference = left.pop((), 0) - right.pop((), 0)
    return difference if left == right else None
