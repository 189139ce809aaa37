"""How large a program may be. Past a limit the parser refuses at once, instead of hanging."""

import dataclasses
from collections.abc import Iterable

from explorer.diagnostics import ParseError
from explorer.ir.graph import Call, GetItem, MatchCast, PrimValue, ShapeValue, Tuple
from explorer.ir.scalar import Binary, Cast, Intrinsic, Load, Not, Select
from explorer.ir.types import FuncType, TupleType, Type
from explorer.symbolic import Apply, Compound

SOURCE_CHARACTERS = 64_000_000
WEIGHT_CHARACTERS = 1_000_000_000  # of constants in base 64, which the limit above leaves out
NESTING = 64  # of statements, and of tuples
EXPRESSION_DEPTH = 128
EXPRESSION_PARTS = 1_000_000
INTEGER_BITS = 4096
TYPE_PARTS = 100_000
STEPS = 2_000_000  # of work on Python values, beyond what the length of the text accounts for

_NODE_WEIGHT = 20  # a node of the IR costs far more to handle than an element of a list
_TREES = (
    *(Binary, Cast, Intrinsic, Load, Not, Select, Apply, Compound),
    *(Call, GetItem, MatchCast, PrimValue, ShapeValue, Tuple, TupleType, FuncType),
)
COMPOSITES = (list, tuple, dict, *_TREES)


def measure(value: object, parts: int = EXPRESSION_PARTS, depth: int = EXPRESSION_DEPTH) -> int:
    """The size of `value` written out. Forty lines of `a = (a, a)` make it a trillion."""
    count, level = 0, [value]
    for _ in range(depth + 1):
        below: list[object] = []
        for item in level:
            if isinstance(item, COMPOSITES):
                below += _parts(item)
                count += 0 if isinstance(item, list | tuple) else _NODE_WEIGHT
                if count + len(below) > parts:
                    raise ParseError("Written out in full, this is too large.")
        if not below:
            return count + 1
        count, level = count + len(below), below
    raise ParseError(f"This is nested more than {depth} deep.", hint="Name a part of it.")


def check_type(type: Type) -> None:
    if isinstance(type, (TupleType, FuncType)):
        measure(type, TYPE_PARTS, NESTING)


def _parts(item: object) -> Iterable[object]:
    match item:
        case list() | tuple():
            return item
        case dict():
            return item.values()
        case Compound(terms, spelling):
            return spelling[1:] if spelling else [atom for product, _ in terms for atom in product]
    parts: list[object] = []
    for field in dataclasses.fields(item):  # type: ignore[arg-type]
        part = getattr(item, field.name)
        parts += part if isinstance(part, tuple) else (part,)
    return parts
