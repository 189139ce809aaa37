"""Which elements a statement reads and writes, in terms of the loops around it."""

from __future__ import annotations

from collections.abc import Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache

from explorer.ir.arithmetic import ExprLike, as_dim, as_expr, binary, cast
from explorer.ir.dtypes import integer_range
from explorer.ir.empty_reductions import conjuncts
from explorer.ir.loop_walk import buffers_read, expressions_in, operands_of
from explorer.ir.loops import Block, For, Let, Statement, Store
from explorer.ir.scalar import Binary, Buffer, Cast, Expr, Literal, Load, Select
from explorer.schedule.ranges import Ends, Ranges, mentions, rejoined
from explorer.symbolic import OPERATIONS, Apply, Dim, Symbol, maximum, minimum, symbols_in, terms_of
from explorer.symbolic.dim import from_terms

_INDEX_TYPES = ("int32", "int64")  # narrower ones wrap too soon to be reasoned about


@dataclass(eq=False)
class Place:
    """A point in a kernel. `values` has the block axes and `Let`s in terms of the loops.

    A primitive leaves most places as they were, so each remembers what was worked out there, and
    the places inside it. Of `loops`, therefore, only the variables and ranges are up to date.
    """

    loops: tuple[For, ...] = ()
    values: Mapping[Symbol, Dim | None] = field(default_factory=dict)
    ranges: Ranges = field(default_factory=Ranges)

    def __post_init__(self) -> None:
        # By identity, since hashing a tree takes about as long as working it out. Each entry keeps
        # its tree alive, so that no other can take its address.
        self._inner: dict[Hashable, tuple[Statement, Place]] = {}
        self._dims: dict[int, tuple[Expr, Dim | None]] = {}

    def __setstate__(self, state: dict[str, object]) -> None:
        vars(self).update(state)
        self.__post_init__()  # in a copy, those addresses mean nothing

    def dim(self, expr: Expr) -> Dim | None:
        """`expr` in normal form; None if it reads memory or is not plain index arithmetic."""
        if expr.dtype not in _INDEX_TYPES:
            return None
        if isinstance(expr, Symbol):
            return self.values.get(expr, expr)
        if isinstance(expr, Literal):
            return int(expr.value)
        if id(expr) not in self._dims:
            self._dims[id(expr)] = expr, self._dim(expr)
        return self._dims[id(expr)][1]

    def _dim(self, expr: Expr) -> Dim | None:
        match expr:
            case Cast():
                return self._unless_wrapped(self.dim(expr.operand), expr.dtype)
            case Binary() if (op := expr.op) in OPERATIONS:
                a, b = self.dim(expr.left), self.dim(expr.right)
                if a is not None and b is not None and not (op in ("//", "%") and b == 0):
                    result = OPERATIONS[op](a, b)
                    if op == "*":
                        return self._unless_wrapped(result, expr.dtype)
                    return rejoined(result) if op == "+" else result
            case Select(lazy=False) if (size := as_dim(expr)) is not None:  # a broadcast size
                return None if any(symbol.signed for symbol in symbols_in(size)) else size
        return None

    def _unless_wrapped(self, dim: Dim | None, dtype: str) -> Dim | None:
        if dim is None or dtype == "int64":
            return dim
        reach = [self.ranges.ceiling(side) or 0 for side in (dim, -dim)]
        return dim if max(reach) <= integer_range(dtype)[1] else None

    def ends(self, start: Expr, extent: Expr) -> Ends | None:
        first, count = self.dim(start), self.dim(extent)
        return None if first is None or count is None else (first, first + count - 1)

    def assuming(self, condition: Expr | None) -> Place:
        facts: list[Dim] = []
        for test in conjuncts(condition):
            if isinstance(test, Binary):
                a, b = self.dim(test.left), self.dim(test.right)
                if a is not None and b is not None:
                    gap = int(test.op in ("<", ">"))
                    facts += [a - b - gap] if test.op in (">", ">=", "==") else []
                    facts += [b - a - gap] if test.op in ("<", "<=", "==") else []
        return replace(self, ranges=self.ranges.with_facts(facts)) if facts else self

    def inside(self, statement: Statement) -> Place:
        """The place in the body of a loop or block, or after a `Let`."""
        if isinstance(statement, For):
            head: Hashable = statement.id, statement.var, id(statement.start), id(statement.extent)
        elif isinstance(statement, Block):
            head = id(statement.axes), id(statement.where)
        else:
            head = statement
        if head not in self._inner:
            self._inner[head] = statement, self._inside(statement)
        return self._inner[head][1]

    def _inside(self, statement: Statement) -> Place:
        match statement:
            case For():
                ends = self.ends(statement.start, statement.extent)
                ranges = self.ranges.with_loop(statement.var, ends)
                return Place((*self.loops, statement), self.values, ranges)
            case Block():
                names = [(axis.var, axis.value) for axis in statement.axes]
                return self._defining(names, statement.where)
            case Let(var, value):
                return self._defining([(var, value)], None)
        return self

    def _defining(self, names: list[tuple[Symbol, Expr]], given: Expr | None) -> Place:
        values = dict(self.values)
        place = Place(self.loops, values, (self if given is None else self.assuming(given)).ranges)
        for var, value in names:
            values[var] = place.dim(value)
        place._dims.clear()  # they date from before all the names had values
        return place


def written_dim(expr: Expr) -> Dim | None:
    """`expr` in normal form, in terms of the symbols that it names."""
    if isinstance(expr, Literal) and expr.dtype in _INDEX_TYPES:
        return int(expr.value)
    return Place().dim(expr)


@dataclass(eq=False)
class Access:
    """One read or write of `element`. An index that cannot be reasoned about is None."""

    element: Load
    writes: bool
    statement: Statement
    place: Place

    def __post_init__(self) -> None:
        self.buffer: Buffer = self.element.buffer

    @cached_property
    def indices(self) -> tuple[Dim | None, ...]:
        return tuple(map(self.place.dim, self.element.indices))


def accesses_of(statement: Statement, place: Place) -> Iterator[Access]:
    """What `statement` itself reads and writes, leaving out the statements inside it."""
    for expr in expressions_in(statement) if buffers_read(statement) else ():
        yield from _reads(expr, statement, place)
    if isinstance(statement, Store):
        yield Access(Load(statement.buffer, statement.indices), True, statement, place)


def _reads(expr: Expr, statement: Statement, place: Place) -> Iterator[Access]:
    if isinstance(expr, Load):
        yield Access(expr, False, statement, place)
    for position, operand in enumerate(operands_of(expr)):
        if isinstance(expr, Select) and expr.lazy and position == 1:
            yield from _reads(operand, statement, place.assuming(expr.condition))
        elif not isinstance(operand, (Symbol, Literal)):
            yield from _reads(operand, statement, place)


def hull(accesses: Iterable[Access], dimension: int, resting: Collection[Symbol]) -> Ends | None:
    """The range of one index over all of `accesses`, while the `resting` loops stand still."""
    found: list[Ends] = []
    for access in accesses:
        index, ranges = access.indices[dimension], access.place.ranges
        varying = [var for var in ranges.loops if var not in resting]
        if index is None or (ends := ranges.ends(index, varying)) is None:
            return None
        # The ends may be computed where the access is not, and there a divisor could be zero.
        safe = {atom for atom in divisions(index) if mentions(atom, resting)}
        if not safe.issuperset(atom for end in ends for atom in divisions(end)):
            return None
        found.append(ends)
    if len(set(found)) < 2:
        return found[0] if found else None
    return minimum(*(low for low, _ in found)), maximum(*(high for _, high in found))


def divisions(dim: Dim) -> Iterator[Apply]:
    """The divisions in `dim` whose divisor is not a constant."""
    for atom in (atom for product in terms_of(dim) for atom in product if isinstance(atom, Apply)):
        if atom.op in ("//", "%") and not isinstance(atom.operands[1], int):
            yield atom
        for operand in atom.operands:
            yield from divisions(operand)


def index_expr(dim: Dim, dtype: str) -> Expr:
    """A computed index as an expression of this dtype, its largest stride first."""
    if isinstance(dim, Symbol) and dim.dtype == dtype:
        return dim
    terms = sorted(terms_of(dim).items(), key=lambda t: (t[1] < 0, not t[0], -len(t[0]), -t[1]))
    if len(terms) < 2:
        return cast(as_expr(dim), dtype)
    total: ExprLike = from_terms(dict(terms[:1]))
    for product, weight in terms[1:]:
        total = binary("+" if weight > 0 else "-", total, from_terms({product: abs(weight)}))
    return cast(total, dtype)


def digits_of(index: Dim, sizes: Sequence[Dim]) -> list[Dim]:
    """The place of the element `index` in a row-major array of this shape."""
    digits: list[Dim] = []
    for size in reversed(sizes[1:]):
        digits.insert(0, index % size)
        index //= size
    return [index, *digits]


@lru_cache(maxsize=512)
def normalised(expr: Expr) -> Expr:
    """An index in normal form, if it has one."""
    dim = None if isinstance(expr, (Symbol, Literal, Load)) else written_dim(expr)
    return expr if dim is None else index_expr(dim, expr.dtype)
