"""The work that a text may make the parser do.

What is written out is paid for by the length of the text. Only a name, a repeat or a comprehension
can make much out of little, so these pay by the size of what they give.
"""

import ast
import dataclasses
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import Any, TypeVar

import numpy as np

from explorer.diagnostics import ParseError
from explorer.ir.graph import Call, GetItem, MatchCast, PrimValue, ShapeValue, Tuple
from explorer.ir.scalar import Binary, Cast, Intrinsic, Load, Not, Select
from explorer.ir.types import FuncType, TupleType
from explorer.script import limits
from explorer.script.ir import MetaVar
from explorer.script.ir_builder.tir_buffers import BufferType
from explorer.symbolic import Apply, Compound

T = TypeVar("T")

# A step is about what it takes to handle one number in a list.
_NODE = 20  # of the IR
_OPERATION = 3  # in a comprehension
OPERATION_ON_NODES = 70  # there too, and on top of that
_NAME = 2
_PER_CHARACTER = 4
_SLIGHT = 100  # the text that names such a value pays for it

_TREES = (
    *(Binary, Cast, Intrinsic, Load, Not, Select, Apply, Compound, MetaVar, BufferType),
    *(Call, GetItem, MatchCast, PrimValue, ShapeValue, Tuple, TupleType, FuncType),
)
_WORD, _ROWS, _WIDTHS = 2**64, {list, tuple}, {*range(1, 17)}
_CONTAINERS = (list, tuple, dict, slice, *_TREES)


class ScriptArray(np.ndarray[Any, Any]):
    """An array that the text made. Those that the user's own Python made cost nothing to name."""


_WEIGHTY = (*_CONTAINERS, str, range, ScriptArray)


class Budget:
    def __init__(self, characters: int) -> None:
        self._allowance = self._left = limits.STEPS + _PER_CHARACTER * characters
        self._named: dict[int, tuple[object, int]] = {}  # each value is kept, and so is its id

    def renew(self) -> None:
        self._left = self._allowance

    def spend(self, steps: int) -> None:
        self._left -= steps
        if self._left < 0:
            hint = "Work the values out in Python, and use the results in the program."
            raise ParseError("The program computes too much while it is parsed.", hint=hint)

    def rounds(self, values: Sequence[T], cost: int) -> Iterator[T]:
        """The values of a loop, which need not run on once it is plain that it cannot finish."""
        self.spend(cost * (1 + len(values)))
        at_start, telling = self._left, self._allowance // 16
        for done, value in enumerate(values, 1):
            yield value
            if (spent := at_start - self._left) > telling:
                foreseen = spent * len(values) // done
                if foreseen > 2 * self._allowance:
                    self.spend(foreseen)

    def paid_for(self, value: T) -> T:
        """`value`, after counting the work of making it."""
        if isinstance(value, _WEIGHTY):
            self.spend(measure(value))
        return value

    def name(self, value: object) -> None:
        """Notes what each use of a name for `value` will cost."""
        if isinstance(value, _WEIGHTY) and id(value) not in self._named:
            if (size := measure(value)) > max(limits.ELEMENTS, self._allowance // _PER_CHARACTER):
                raise ParseError("Written out in full, this is too large.")
            if size > _SLIGHT:
                self._named[id(value)] = value, size

    def used(self, value: T) -> T:
        """`value`, after counting one more use of its name."""
        if id(value) in self._named:
            self.spend(self._named[id(value)][1])
        return value

    def part_of(self, whole: object, part: T) -> T:
        """`part`, which is all that is paid for when a name is indexed."""
        return self.paid_for(part) if id(whole) in self._named else part


def cost_of_one_round(*nodes: ast.expr) -> int:
    """What a comprehension pays each time that it evaluates these."""
    return sum(
        _own_size(part.value) if isinstance(part, ast.Constant)
        else _NAME if isinstance(part, ast.Name)
        else _OPERATION
        for node in nodes
        for part in ast.walk(node)
        if isinstance(part, ast.expr)
    )  # fmt: skip


def measure(value: object) -> int:
    """The size of `value` written out. Forty lines of `a = (a, a)` make it a trillion."""
    if not isinstance(value, _CONTAINERS):
        return _own_size(value)
    if type(value) in _ROWS and not _besides_numbers(parts := _parts(value)):
        return len(parts) or 1
    level: dict[int, object] = {id(value): value}
    size, repeats = 0, Counter([id(value)])
    for _ in range(limits.EXPRESSION_DEPTH + 1):
        below: dict[int, object] = {}
        repeats_below = Counter[int]()
        for key, item in level.items():
            size += repeats[key] * _own_size(item)
            if not isinstance(item, _CONTAINERS):
                continue
            others = _besides_numbers(parts := _parts(item))
            size += repeats[key] * (len(parts) - len(others))
            below.update(zip(map(id, others), others, strict=True))
            for inner, count in Counter(map(id, others)).items() if others else ():
                repeats_below[inner] += repeats[key] * count
        if not below:
            return size
        level, repeats = below, repeats_below
    message = f"This is nested more than {limits.EXPRESSION_DEPTH} deep."
    raise ParseError(message, hint="Name a part of it.")


def _besides_numbers(parts: list[Any]) -> list[Any]:
    """A small number is one step, and most long lists hold nothing else."""
    kinds = set(map(type, parts))
    if kinds <= {float} or (kinds <= {int, bool} and max(parts) < _WORD > -min(parts)):
        return []
    return [x for x in parts if not (type(x) is float or (type(x) is int and abs(x) < _WORD))]


def _is_table(items: Sequence[Any]) -> bool:
    """Many short rows, as `zip` makes. They cost what their cells do, and are measured as one."""
    if len(items) <= _SLIGHT or type(items[0]) not in _ROWS:
        return False
    return {*map(type, items)} <= _ROWS and {*map(len, items)} <= _WIDTHS


def _own_size(item: object) -> int:
    match item:
        case list() | tuple() | dict():
            return 0 if item else 1
        case str() | bytes():
            return max(len(item) // 8, 1)
        case range():
            return len(item)
        case int():
            return 1 + item.bit_length() // 64
        case ScriptArray():
            return 1 + item.size // 16
        case None | float() | np.generic():
            return 1
    return _NODE


def _parts(item: Any) -> list[Any]:
    parts: Iterable[Any]
    match item:
        case list() | tuple():
            parts = chain.from_iterable(item) if _is_table(item) else item
        case dict():
            parts = (*item, *item.values())
        case slice():
            parts = (item.start, item.stop, item.step)
        case Compound(terms, spelling):
            parts = spelling[1:] if spelling else (atom for product, _ in terms for atom in product)
        case _:
            values = (getattr(item, field.name) for field in dataclasses.fields(item))
            parts = (part for x in values for part in (x if isinstance(x, tuple) else (x,)))
    return list(parts)
