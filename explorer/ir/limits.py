"""How large a piece of a program may be, however it is made. docs/limits.md has all the limits.

Parts can be shared, so sixty rounds of `t = (t, t)` are cheap to make and endless to walk.
"""

from collections.abc import Callable, Iterable
from itertools import chain, islice
from typing import Any

from explorer.diagnostics import ParseError, ShapeError
from explorer.ir.graph import Tuple
from explorer.ir.loop_walk import operands_of
from explorer.ir.scalar import Expr
from explorer.ir.types import FuncType, TupleType
from explorer.symbolic.dim import Apply, Dim, terms_of

NESTING = 64  # of statements, and of tuples
RANK = 64  # NumPy's
TUPLE_FIELDS = 100_000
FORMULA_PARTS = 50_000
FORMULA_DEPTH = 256


def check_rank(rank: int) -> None:
    if rank > RANK:
        raise ShapeError(f"A shape has at most {RANK} dimensions, but this one has {rank:,}.")


def check_size(size: Dim) -> None:
    """No number in it may be beyond int64, or it could be neither printed nor computed."""
    for product, factor in terms_of(size).items():
        if abs(factor) >= 2**63:
            raise ShapeError("A size of the result does not fit in 64 bits.")
        for operand in (x for atom in product if isinstance(atom, Apply) for x in atom.operands):
            check_size(operand)


def check_tuple(value: object) -> None:
    """For a tuple of Python or of a graph, and for any type."""
    _check_tree("tuple", value, _fields_of, TUPLE_FIELDS, NESTING)


def check_formula(expr: Expr) -> None:
    _check_tree("expression", expr, operands_of, FORMULA_PARTS, FORMULA_DEPTH)


def _check_tree(
    noun: str, root: Any, parts_of: Callable[[Any], Iterable[Any]], most: int, deepest: int
) -> None:
    hint = "Give a part of it a name, or build it in smaller pieces."
    level, left = [root], most
    for _ in range(deepest + 1):
        if not (level := [*islice(chain.from_iterable(map(parts_of, level)), left + 1)]):
            return
        if (left := left - len(level)) < 0:
            raise ParseError(f"Written out, this {noun} has more than {most:,} parts.", hint=hint)
    raise ParseError(f"This {noun} is nested more than {deepest} deep.", hint=hint)


def _fields_of(item: Any) -> Iterable[Any]:
    if (kind := type(item)) is tuple or kind is list:
        return item  # type: ignore[no-any-return]
    if kind is Tuple or kind is TupleType:
        return item.fields  # type: ignore[no-any-return]
    return (*(item.params or ()), item.result) if kind is FuncType else ()
