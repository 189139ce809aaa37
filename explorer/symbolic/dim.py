"""Dimensions in normal form: `(n + 1) * m - m` and `m * n` are the same value.

A dimension is a polynomial: a sum of integer multiples of products of *atoms*. An atom is a
symbol, or an operation that a polynomial cannot express (`//`, `%`, `min`, `max`, `bcast`).
Arithmetic keeps that form, so `==` needs no search. It means "equal for all values of the
symbols"; `!=` therefore means only "not known to be equal".
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeAlias, TypeGuard

from explorer.diagnostics import ShapeError

_serials = itertools.count()


class _Arithmetic:
    """The operators that symbols and compound dimensions share with `int`."""

    def __add__(self: Any, other: Dim) -> Dim:
        return _add(self, other, 1) if is_dim(other) else NotImplemented

    def __radd__(self: Any, other: Dim) -> Dim:
        return _add(other, self, 1) if is_dim(other) else NotImplemented

    def __sub__(self: Any, other: Dim) -> Dim:
        return _add(self, other, -1) if is_dim(other) else NotImplemented

    def __rsub__(self: Any, other: Dim) -> Dim:
        return _add(other, self, -1) if is_dim(other) else NotImplemented

    def __mul__(self: Any, other: Dim) -> Dim:
        return _multiply(self, other) if is_dim(other) else NotImplemented

    def __rmul__(self: Any, other: Dim) -> Dim:
        return _multiply(other, self) if is_dim(other) else NotImplemented

    def __floordiv__(self: Any, other: Dim) -> Dim:
        return floor_divide(self, other) if is_dim(other) else NotImplemented

    def __rfloordiv__(self: Any, other: Dim) -> Dim:
        return floor_divide(other, self) if is_dim(other) else NotImplemented

    def __mod__(self: Any, other: Dim) -> Dim:
        return floor_modulo(self, other) if is_dim(other) else NotImplemented

    def __rmod__(self: Any, other: Dim) -> Dim:
        return floor_modulo(other, self) if is_dim(other) else NotImplemented

    def __neg__(self: Any) -> Dim:
        return _multiply(self, -1)

    def __bool__(self) -> bool:
        raise TypeError(f"`{self}` is not known until the program runs, so it has no truth value")


class Symbol(_Arithmetic):
    """A named scalar: a size, a loop index, or a kernel's scalar variable.

    Two symbols are the same only if they are one object. Sizes are never negative;
    anything else is created with `signed=True`.
    """

    def __init__(self, name: str, dtype: str = "int64", *, signed: bool = False) -> None:
        self.name = name
        self.dtype = dtype
        self.signed = signed
        self.serial = next(_serials)

    @property
    def order(self) -> tuple[Any, ...]:
        return (0, self.name, self.serial)

    def __repr__(self) -> str:
        return self.name


@dataclass(frozen=True)
class Apply:
    """An atom that is not a symbol. `op` is `//`, `%`, `min`, `max` or `bcast`."""

    op: str
    operands: tuple[Dim, ...]

    @cached_property
    def order(self) -> tuple[Any, ...]:
        return (1, self.op, tuple(order_of(operand) for operand in self.operands))


Atom: TypeAlias = Symbol | Apply
Product: TypeAlias = tuple[Atom, ...]  # sorted; the empty product is the constant 1


@dataclass(frozen=True, repr=False)
class Compound(_Arithmetic):
    """A dimension that is neither an integer nor a lone symbol.

    `spelling` is the outermost operation as the user wrote it. Only printing looks at it.
    """

    terms: tuple[tuple[Product, int], ...]
    spelling: tuple[str, Dim, Dim] | None = field(default=None, compare=False)

    @cached_property
    def _hash(self) -> int:
        return hash(self.terms)

    def __hash__(self) -> int:
        return self._hash

    def __reduce__(self) -> tuple[Any, ...]:
        return Compound, (self.terms, self.spelling)  # a cached hash would outlive its symbols

    def __repr__(self) -> str:
        from explorer.symbolic.spelling import to_text

        return to_text(self)


Dim: TypeAlias = int | Symbol | Compound


def is_dim(value: object) -> TypeGuard[Dim]:
    return isinstance(value, int | Symbol | Compound)


def terms_of(dim: Dim) -> dict[Product, int]:
    """The weight of each product in `dim`."""
    if isinstance(dim, Compound):
        return dict(dim.terms)
    if isinstance(dim, Symbol):
        return {(dim,): 1}
    return {(): dim} if dim else {}


def from_terms(weights: Mapping[Product, int]) -> Dim:
    """The simplest dimension with these terms."""
    terms = sorted(((p, w) for p, w in weights.items() if w), key=lambda t: _rank(t[0]))
    match terms:
        case []:
            return 0
        case [((), constant)]:
            return constant
        case [((Symbol() as symbol,), 1)]:
            return symbol
    return Compound(tuple(terms))


def from_atom(atom: Atom) -> Dim:
    return from_terms({(atom,): 1})


def lone_apply(dim: Dim) -> Apply | None:
    """The operation that makes up all of `dim`, if there is one."""
    match dim:
        case Compound(terms=(((Apply() as atom,), 1),)):
            return atom
    return None


def symbols_in(dim: Dim) -> Iterator[Symbol]:
    """Each occurrence of a symbol, in the order of printing."""
    if isinstance(dim, Symbol):
        yield dim
    elif isinstance(dim, Compound) and dim.spelling:
        yield from symbols_in(dim.spelling[1])
        yield from symbols_in(dim.spelling[2])
    elif isinstance(dim, Compound):
        for atom in (atom for product, _ in dim.terms for atom in product):
            for operand in atom.operands if isinstance(atom, Apply) else (atom,):
                yield from symbols_in(operand)


def order_of(dim: Dim) -> tuple[Any, ...]:
    """A sort key: symbols by name, constants last."""
    if isinstance(dim, int):
        return (1, dim)
    return (0, tuple((_rank(product), weight) for product, weight in terms_of(dim).items()))


def _rank(product: Product) -> tuple[Any, ...]:
    # Higher degrees first. Multiplication respects this order, which long division relies on.
    return (-len(product), tuple(atom.order for atom in product))


def _add(a: Dim, b: Dim, sign: int) -> Dim:
    if b == 0:
        return a
    total = terms_of(a)
    for product, weight in terms_of(b).items():
        total[product] = total.get(product, 0) + sign * weight
    return from_terms(total)


def _multiply(a: Dim, b: Dim) -> Dim:
    if a == 1 or b == 1:
        return b if a == 1 else a
    total: dict[Product, int] = {}
    for (p, v), (q, w) in itertools.product(terms_of(a).items(), terms_of(b).items()):
        product = tuple(sorted(p + q, key=lambda atom: atom.order))
        total[product] = total.get(product, 0) + v * w
    return from_terms(total)


def exact_quotient(a: Dim, b: Dim) -> Dim | None:
    """The polynomial `q` with `a == q * b`, found by long division, or None."""
    if b == 0:
        return None
    divisor, divisor_weight = next(iter(terms_of(b).items()))
    quotient: Dim = 0
    while a != 0:
        leading, weight = next(iter(terms_of(a).items()))
        remaining = list(leading)
        for atom in divisor:
            if atom not in remaining:
                return None
            remaining.remove(atom)
        if weight % divisor_weight:
            return None
        term = from_terms({tuple(remaining): weight // divisor_weight})
        quotient, a = quotient + term, a - term * b
    return quotient


def _split_multiples(a: Dim, divisor: int) -> tuple[Dim, Dim]:
    """`(q, r)` with `a == q * divisor + r`, where no term of `r` is a multiple of `divisor`."""
    terms = terms_of(a)
    quotient = from_terms({p: w // divisor for p, w in terms.items() if w % divisor == 0 or not p})
    return quotient, a - quotient * divisor


def _refuse_zero(a: Dim, b: Dim) -> None:
    if b == 0:
        raise ShapeError(f"The size `{a}` is divided by zero.")


def floor_divide(a: Dim, b: Dim) -> Dim:
    _refuse_zero(a, b)
    if (exact := exact_quotient(a, b)) is not None:
        return exact
    if not isinstance(b, int):
        return from_atom(Apply("//", (a, b)))
    if b < 0:
        return floor_divide(-a, -b)

    quotient, rest = _split_multiples(a, b)  # (8*n + 5) // 4 is 2*n + 1 + 1 // 4
    if isinstance(rest, int):
        return quotient
    terms = terms_of(rest)
    common = math.gcd(b, *(weight for product, weight in terms.items() if product))
    if common > 1:  # (6*n + 1) // 4 is (3*n) // 2
        reduced = from_terms({product: weight // common for product, weight in terms.items()})
        return quotient + floor_divide(reduced, b // common)
    match lone_apply(rest - terms.get((), 0)):
        case Apply("//", (inner, int(first))):  # (n // 2 + 1) // 3 is (n + 2) // 6
            return quotient + floor_divide(inner + terms.get((), 0) * first, first * b)
    return quotient + from_atom(Apply("//", (rest, b)))


def floor_modulo(a: Dim, b: Dim) -> Dim:
    _refuse_zero(a, b)
    if exact_quotient(a, b) is not None:
        return 0
    if not isinstance(b, int):
        return from_atom(Apply("%", (a, b)))
    _, rest = _split_multiples(a, b)
    return rest if isinstance(rest, int) else from_atom(Apply("%", (rest, b)))
