"""Dimensions in normal form: `(n + 1) * m - m` and `m * n` are the same value.

A dimension is a polynomial: a sum of integer multiples of products of *atoms*. An atom is a
symbol, or an operation that a polynomial cannot express (`//`, `%`, `min`, `max`, `bcast`).
Arithmetic keeps that form, so `==` needs no search. It means "equal for all values of the
symbols"; `!=` therefore means only "not known to be equal".
"""

from __future__ import annotations

import functools
import itertools
import math
import operator
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeAlias, TypeGuard

from explorer.diagnostics import ShapeError
from explorer.diagnostics.surrogates import escaping

_serials = itertools.count()
_order = operator.attrgetter("order")
_weight = operator.itemgetter(1)

# Expanding `(a + b) * (c + d) * ...` doubles it each time, and printing recurses once an atom.
MAX_ATOMS = 200
MAX_DEPTH = 24
MAX_WEIGHT = 2**128


class TooComplexError(ShapeError):
    """An expression is past the limits within which arithmetic on it stays quick."""

    def __init__(self) -> None:
        super().__init__(
            f"A size is too complex: expanded, it has more than {MAX_ATOMS} parts, "
            f"{MAX_DEPTH} levels of nesting, or a factor beyond 2**128.",
            hint="Give a part of it a name with R.match_cast.",
        )


class _Arithmetic:
    """The operators that symbols and compound dimensions share with `int`."""

    def __add__(self: Any, other: Dim) -> Dim:
        return _add(self, other, 1) if isinstance(other, _DIMS) else NotImplemented

    def __radd__(self: Any, other: Dim) -> Dim:
        return _add(other, self, 1) if isinstance(other, _DIMS) else NotImplemented

    def __sub__(self: Any, other: Dim) -> Dim:
        return _add(self, other, -1) if isinstance(other, _DIMS) else NotImplemented

    def __rsub__(self: Any, other: Dim) -> Dim:
        return _add(other, self, -1) if isinstance(other, _DIMS) else NotImplemented

    def __mul__(self: Any, other: Dim) -> Dim:
        return _multiply(self, other) if isinstance(other, _DIMS) else NotImplemented

    def __rmul__(self: Any, other: Dim) -> Dim:
        return _multiply(other, self) if isinstance(other, _DIMS) else NotImplemented

    def __floordiv__(self: Any, other: Dim) -> Dim:
        return floor_divide(self, other) if isinstance(other, _DIMS) else NotImplemented

    def __rfloordiv__(self: Any, other: Dim) -> Dim:
        return floor_divide(other, self) if isinstance(other, _DIMS) else NotImplemented

    def __mod__(self: Any, other: Dim) -> Dim:
        return floor_modulo(self, other) if isinstance(other, _DIMS) else NotImplemented

    def __rmod__(self: Any, other: Dim) -> Dim:
        return floor_modulo(other, self) if isinstance(other, _DIMS) else NotImplemented

    def __neg__(self: Any) -> Dim:
        return _multiply(self, -1)

    def __bool__(self) -> bool:
        raise TypeError(f"`{self}` is not known until the program runs, so it has no truth value")


class Symbol(_Arithmetic):
    """A named scalar: a size, a loop index, or a kernel's scalar variable.

    Two symbols are the same only if they are one object. Sizes are never negative;
    anything else is created with `signed=True`.
    """

    atom_count, depth = 1, 0  # as for `Apply`

    def __init__(self, name: str, dtype: str = "int64", *, signed: bool = False) -> None:
        self.name = name
        self.dtype = dtype
        self.signed = signed
        self.serial = next(_serials)
        self.order: tuple[Any, ...] = (0, name, self.serial)  # it outlasts a change of name

    @escaping
    def __repr__(self) -> str:
        return self.name


class FreshSymbol(Symbol):
    """A name that an analysis made up for a size. Where there is a choice, the user's wins."""


@dataclass  # never changed; but a frozen class takes three times as long to make
class Apply:
    """An atom that is not a symbol. `op` is `//`, `%`, `min`, `max` or `bcast`."""

    op: str
    operands: tuple[Dim, ...]

    def __post_init__(self) -> None:
        inner = [atom for operand in self.operands for atom in atoms_of(operand)]
        self.atom_count: int = 1 + sum([atom.atom_count for atom in inner])
        self.depth: int = 1 + max([atom.depth for atom in inner], default=0)
        self.order: tuple[Any, ...] = (1, self.op, tuple(map(order_of, self.operands)))
        self.symbols: frozenset[Symbol] = frozenset().union(
            *[atom.symbols if isinstance(atom, Apply) else (atom,) for atom in inner]
        )
        self._hash = hash(self.operands)

    def __hash__(self) -> int:
        return self._hash

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.op, self.operands = state["op"], state["operands"]
        self.__post_init__()  # the hash of a copy is that of its own symbols


Atom: TypeAlias = Symbol | Apply
Product: TypeAlias = tuple[Atom, ...]  # sorted; the empty product is the constant 1
Term: TypeAlias = tuple[Product, int]


@dataclass(repr=False)  # likewise never changed
class Compound(_Arithmetic):
    """A dimension that is neither an integer nor a lone symbol.

    `spelling` is the outermost operation as the user wrote it. Only printing looks at it.
    """

    terms: tuple[Term, ...]
    spelling: tuple[str, Dim, Dim] | None = field(default=None, compare=False)

    def __hash__(self) -> int:
        return hash(self.terms)

    @cached_property
    def written_length(self) -> int:
        """How many operations printing it takes, roughly."""
        if not self.spelling:
            return complexity(self)
        return 1 + sum(x.written_length for x in self.spelling if isinstance(x, Compound))

    def __repr__(self) -> str:
        from explorer.symbolic.spelling import to_text

        return to_text(self)


Dim: TypeAlias = int | Symbol | Compound
_DIMS = (int, Symbol, Compound)


def is_dim(value: object) -> TypeGuard[Dim]:
    return isinstance(value, _DIMS)


def terms_of(dim: Dim) -> dict[Product, int]:
    """The weight of each product in `dim`."""
    if isinstance(dim, Compound):
        return dict(dim.terms)
    if isinstance(dim, Symbol):
        return {(dim,): 1}
    return {(): dim} if dim else {}


def from_terms(weights: Mapping[Product, int]) -> Dim:
    """The simplest dimension with these terms."""
    terms = [*filter(_weight, weights.items())]
    if len(terms) > 1:
        terms.sort(key=_rank)
    return _from_sorted(terms)


def _from_sorted(terms: list[Term]) -> Dim:
    if len(terms) < 2:
        product, weight = terms[0] if terms else ((), 0)
        if not product:
            return weight
        if weight == len(product) == 1 and isinstance(product[0], Symbol):
            return product[0]
    atoms = 0
    for product, weight in terms:
        for atom in product:
            atoms += atom.atom_count
        if atoms > MAX_ATOMS or abs(weight) > MAX_WEIGHT:
            raise TooComplexError
    return Compound(tuple(terms))


def complexity(dim: Dim) -> int:
    """How many atoms `dim` has when written out, those inside others included."""
    if not isinstance(dim, Compound):
        return int(isinstance(dim, Symbol))
    return sum(atom.atom_count for product, _ in dim.terms for atom in product)


def atoms_of(dim: Dim) -> list[Atom]:
    """Each factor of each term, without looking inside it."""
    if isinstance(dim, Compound):
        return [atom for product, _ in dim.terms for atom in product]
    return [dim] if isinstance(dim, Symbol) else []


def from_atom(atom: Atom) -> Dim:
    if atom.depth > MAX_DEPTH:
        raise TooComplexError
    return _from_sorted([((atom,), 1)])


def lone_apply(dim: Dim) -> Apply | None:
    """The operation that makes up all of `dim`, if there is one."""
    product, weight = dim.terms[0] if isinstance(dim, Compound) and len(dim.terms) == 1 else ((), 0)
    return product[0] if weight == len(product) == 1 and isinstance(product[0], Apply) else None


def symbols_in(dim: Dim) -> Iterator[Symbol]:
    """Each occurrence of a symbol, in the order of printing."""
    if isinstance(dim, Symbol):
        yield dim
    elif isinstance(dim, Compound) and dim.spelling:
        yield from symbols_in(dim.spelling[1])
        yield from symbols_in(dim.spelling[2])
    elif isinstance(dim, Compound):
        for atom in atoms_of(dim):
            if isinstance(atom, Symbol):
                yield atom
            else:
                for operand in atom.operands:
                    yield from symbols_in(operand)


def order_of(dim: Dim) -> tuple[Any, ...]:
    """A sort key: symbols by name, constants last."""
    if isinstance(dim, int):
        return (1, dim)
    return (0, tuple([(_rank(term), term[1]) for term in terms_of(dim).items()]))


def _rank(term: Term) -> tuple[Any, ...]:
    # Higher degrees first. Multiplication respects this order, which long division relies on.
    product = term[0]
    return (-len(product), *map(_order, product))


def _add(a: Dim, b: Dim, sign: int) -> Dim:
    """`a + sign * b`."""
    if isinstance(b, int):
        return _plus_constant(terms_of(a), sign * b) if b else a
    if isinstance(a, int):
        return _plus_constant(terms_of(b if sign == 1 else _multiply(b, sign)), a)
    total = terms_of(a)
    for product, weight in terms_of(b).items():
        total[product] = total.get(product, 0) + sign * weight
    return from_terms(total)


def _plus_constant(terms: dict[Product, int], constant: int) -> Dim:
    if constant := terms.pop((), 0) + constant:
        terms[()] = constant  # it comes last, so the terms stay in order
    return _from_sorted([*terms.items()])


def _multiply(a: Dim, b: Dim) -> Dim:
    if isinstance(a, int):
        a, b = b, a
    if isinstance(b, int):  # the terms stay in order
        return a if b == 1 else _from_sorted([(p, w * b) for p, w in terms_of(a).items() if b])
    left, right = terms_of(a), terms_of(b)
    if len(left) * len(right) > 4 * MAX_ATOMS:
        raise TooComplexError
    total: dict[Product, int] = {}
    for (p, v), (q, w) in itertools.product(left.items(), right.items()):
        product = tuple(sorted(p + q, key=_order))
        total[product] = total.get(product, 0) + v * w
    return from_terms(total)


def exact_quotient(a: Dim, b: Dim) -> Dim | None:
    """The polynomial `q` with `a == q * b`, found by long division, or None."""
    try:
        return None if b == 0 else _long_division(a, b)
    except TooComplexError:  # the remainder of a division that does not come out can grow
        return None


def _long_division(a: Dim, b: Dim) -> Dim | None:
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


def common_factor(*dims: Dim) -> Dim:
    """The greatest single term that divides every term: `2 * m` for `4 * m * n` and `6 * m`."""
    terms = [term for dim in dims for term in terms_of(dim).items()]
    if not terms:
        return 1
    shared = functools.reduce(operator.and_, (Counter(product) for product, _ in terms))
    return from_terms({tuple(shared.elements()): math.gcd(*(weight for _, weight in terms))})


def in_lowest_terms(goal: Dim) -> Dim:
    """For the claim `goal >= 0`, the same in smaller numbers: `8 * x + 7` becomes `x`."""
    terms = terms_of(goal)
    common = math.gcd(*(weight for product, weight in terms.items() if product))
    return from_terms({p: weight // common for p, weight in terms.items()}) if common > 1 else goal


def divide_exactly(a: Dim, factor: Dim) -> Dim:
    """`a` without a factor that it is known to have."""
    quotient = exact_quotient(a, factor)
    assert quotient is not None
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
    if isinstance(a, int) and isinstance(b, int):
        return a // b
    if (exact := exact_quotient(a, b)) is not None:
        return exact
    if not isinstance(b, int):
        if (factor := common_factor(a, b)) != 1:  # a factor of a divisor is not zero
            return floor_divide(divide_exactly(a, factor), divide_exactly(b, factor))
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
    if isinstance(a, int) and isinstance(b, int):
        return a % b
    if exact_quotient(a, b) is not None:
        return 0
    if (factor := common_factor(a, b)) != 1:  # (16 * n) % 32 is 16 * (n % 2)
        return factor * floor_modulo(divide_exactly(a, factor), divide_exactly(b, factor))
    if not isinstance(b, int):
        return from_atom(Apply("%", (a, b)))
    _, rest = _split_multiples(a, b)
    return from_atom(Apply("%", (a, b))) if rest == a else floor_modulo(rest, b)
