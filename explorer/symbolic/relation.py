"""Statements about sizes, and why one is believed."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Literal, TypeAlias

from explorer.diagnostics import ShapeError, Span
from explorer.symbolic.dim import (
    Apply,
    Dim,
    Symbol,
    atoms_of,
    common_factor,
    divide_exactly,
    exact_quotient,
    from_atom,
    from_terms,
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

    def is_true(self, values: Mapping[Symbol, int]) -> bool:
        """False also if a side is undefined for these values."""
        try:
            a, b = evaluate(self.left, values), evaluate(self.right, values)
        except ShapeError:
            return False
        if self.relation == "broadcasts with":
            return a == b or 1 in (a, b)
        return a == b if self.relation == "==" else a >= b

    def plainest(self) -> Relation:
        """The same statement without needless factors: `n % 2 == 0` for `n * 4 == n // 2 * 8`."""
        if self.relation == "broadcasts with" or isinstance(self.left - self.right, int):
            return self
        if self.relation == "==" and (rest := as_remainder(self.left - self.right)) is not None:
            return Relation(rest, "==", 0)
        form, constant = split_constant(self.left - self.right)
        scale = integer_factor(form)
        if self.relation == "==" and constant % scale:
            return self
        terms = terms_of(divide_exactly(form, scale))
        left = from_terms({product: w for product, w in terms.items() if w > 0})
        right = from_terms({product: -w for product, w in terms.items() if w < 0})
        if left == 0 and self.relation == "==":
            return Relation(right, "==", constant // scale)
        if left == 0:
            return Relation(constant // scale, ">=", right)
        return Relation(left, self.relation, right - constant // scale)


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
        return f"{words} (line {self.line})" if self.span else words


def split_constant(dim: Dim) -> tuple[Dim, int]:
    """`(form, c)` with `dim == form + c`."""
    constant = terms_of(dim).get((), 0)
    return dim - constant, constant


def integer_factor(dim: Dim) -> int:
    """The greatest integer that divides every weight."""
    return next(iter(terms_of(common_factor(dim)).values()))


def as_remainder(dim: Dim) -> Dim | None:
    """`a % b`, if `dim` is an integer multiple of `a - b * (a // b)`."""
    for atom in atoms_of(dim):
        if isinstance(atom, Apply) and atom.op == "//":
            a, b = atom.operands
            if isinstance(exact_quotient(dim, a - b * from_atom(atom)), int):
                return a % b
    return None
