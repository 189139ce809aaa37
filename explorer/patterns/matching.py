"""Patterns, and how they match.

A pattern yields every way in which it fits a value, so trying alternatives is a plain loop.
Recursion follows the pattern, never the program.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, TypeAlias

from explorer.diagnostics import ExplorerError, did_you_mean
from explorer.ir.graph import Call, Constant, Function, GetItem, GlobalVar, Tuple, Value, Var
from explorer.ir.inference import type_of
from explorer.ir.types import TensorType
from explorer.ir.walk import all_bindings
from explorer.ops import OPERATORS, Operator

Matches: TypeAlias = dict["Pattern", Value]
Definitions: TypeAlias = Callable[[Value], Value]  # what a variable is bound to; else the value
Matcher: TypeAlias = Callable[[Value, Definitions, Matches], Iterator[Matches]]

COMMUTATIVE = ("add", "multiply")


class Pattern:
    """A description of a value. `a | b`, `a & b` and `~a` combine two."""

    def __init__(self, text: str, matcher: Matcher, *, opens_variables: bool = False) -> None:
        self._text, self._matcher, self._opens_variables = text, matcher, opens_variables

    def ways(self, value: Value, look: Definitions, found: Matches) -> Iterator[Matches]:
        """Each way to extend `found`. A pattern that occurs twice must meet one value twice."""
        seen = look(value) if self._opens_variables else value
        if self not in found:
            yield from ({**way, self: seen} for way in self._matcher(seen, look, found))
        elif found[self] is seen or (not self._opens_variables and found[self] == seen):
            yield found

    def match(self, value: Value, function: Function | None = None) -> bool:
        """Whether the pattern fits. Given the `function`, it looks through its variables."""
        return self.extract(value, function) is not None

    def extract(self, value: Value, function: Function | None = None) -> Matches | None:
        """What each part of the pattern stands for, if it fits."""
        bound = {b.var: b.value for b in all_bindings(function.body)} if function else {}

        def look(value: Value) -> Value:
            while isinstance(value, Var) and value in bound:
                value = bound[value]
            return value

        return next(self.ways(value, look, {}), None)

    def where(self, test: Callable[[Value], object]) -> Pattern:
        """This pattern, but only if `test` accepts what it matched."""
        return self._narrowed(f"{self}.where(...)", lambda value, look, way: test(way[self]))

    def has_dtype(self, dtype: str) -> Pattern:
        return self._typed(f"has_dtype({dtype!r})", lambda type: type.dtype == dtype)

    def has_shape(self, shape: Sequence[int | str]) -> Pattern:
        """A string stands for the symbolic size that prints so."""
        wanted = list(map(str, shape))
        return self._typed(
            f"has_shape({shape!r})",
            lambda type: type.shape is not None and list(map(str, type.shape)) == wanted,
        )

    def has_attr(self, attrs: Mapping[str, Any]) -> Pattern:
        """A call whose operator has these attributes, as the printer spells them."""
        wanted = {key: tuple(v) if isinstance(v, list) else v for key, v in attrs.items()}

        def fits(value: Value, look: Definitions, way: Matches) -> bool:
            op = call.callee if isinstance(call := look(value), Call) else None
            actual = op.attributes() if isinstance(op, Operator) else {}
            # One axis is kept as a list of one, however it was written.
            return all(k in actual and actual[k] in (v, (v,)) for k, v in wanted.items())

        return self._narrowed(f"{self}.has_attr({attrs!r})", fits)

    def __add__(self, other: Pattern) -> Pattern:
        return is_op("add")(self, other)

    def __sub__(self, other: Pattern) -> Pattern:
        return is_op("subtract")(self, other)

    def __mul__(self, other: Pattern) -> Pattern:
        return is_op("multiply")(self, other)

    def __truediv__(self, other: Pattern) -> Pattern:
        return is_op("divide")(self, other)

    def __getitem__(self, index: int) -> Pattern:
        return is_tuple_get_item(self, index)

    __iter__ = None  # or Python would unpack a pattern by indexing it for ever

    def __or__(self, other: Pattern) -> Pattern:
        both = self, as_pattern(other)
        return Pattern(f"({self} | {other})", lambda *at: (w for p in both for w in p.ways(*at)))

    def __and__(self, other: Pattern) -> Pattern:
        both = self, as_pattern(other)
        return Pattern(f"({self} & {other})", lambda v, *rest: _all(both, (v, v), *rest))

    def __invert__(self) -> Pattern:
        def matcher(value: Value, look: Definitions, found: Matches) -> Iterator[Matches]:
            if next(self.ways(value, look, found), None) is None:
                yield found

        return Pattern(f"~{self}", matcher)

    def __repr__(self) -> str:
        return self._text

    def _narrowed(
        self, text: str, test: Callable[[Value, Definitions, Matches], object]
    ) -> Pattern:
        def matcher(value: Value, look: Definitions, found: Matches) -> Iterator[Matches]:
            return (way for way in self.ways(value, look, found) if test(value, look, way))

        return Pattern(text, matcher, opens_variables=self._opens_variables)

    def _typed(self, text: str, test: Callable[[TensorType], bool]) -> Pattern:
        return self._narrowed(
            f"{self}.{text}", lambda v, *_: isinstance(t := type_of(v), TensorType) and test(t)
        )


def wildcard() -> Pattern:
    """Any operand."""
    return _simple("wildcard()", lambda value: True)


def is_var(name: str = "") -> Pattern:
    """A variable, of this name if one is given."""
    return _simple(f"is_var({name!r})", lambda v: isinstance(v, Var) and name in ("", v.name))


def is_const() -> Pattern:
    """A constant, or a variable that is bound to one."""
    return _simple("is_const()", lambda value: isinstance(value, Constant), opens_variables=True)


def is_op(name: str) -> Callable[..., Pattern]:
    """`is_op("add")(a, b)` is a call of `R.add`. Sums and products match in either order."""
    short = str(name).removeprefix("relax.").removeprefix("R.")
    if short not in OPERATORS:
        raise ExplorerError(f"There is no operator `{name}`.", hint=did_you_mean(short, OPERATORS))

    def called_with(*operands: Pattern) -> Pattern:
        parts = tuple(map(as_pattern, operands))

        def matcher(value: Value, look: Definitions, found: Matches) -> Iterator[Matches]:
            match value:
                case Call(Operator() as op, args) if op.name == short:
                    yield from _all(parts, args, look, found)
                    if short in COMMUTATIVE:
                        yield from _all(parts, args[::-1], look, found)

        text = f"is_op({short!r})({', '.join(map(repr, parts))})"
        return Pattern(text, matcher, opens_variables=True)

    return called_with


def is_call_tir(func_name: str, args: Sequence[Pattern] | None = None) -> Pattern:
    """A `call_tir` of this kernel, on these arguments or on any."""
    kernel = _simple(func_name, lambda v: isinstance(v, GlobalVar) and v.name == func_name)
    return is_op("call_tir")(kernel, wildcard() if args is None else is_tuple(args))


def is_tuple(fields: Sequence[Pattern]) -> Pattern:
    """A tuple with exactly these fields."""
    parts = tuple(map(as_pattern, fields))

    def matcher(value: Value, look: Definitions, found: Matches) -> Iterator[Matches]:
        if isinstance(value, Tuple):
            yield from _all(parts, value.fields, look, found)

    return Pattern(f"is_tuple({list(parts)})", matcher, opens_variables=True)


def is_tuple_get_item(tuple: Pattern, index: int | None = None) -> Pattern:
    """A field of `tuple`: this one, or any."""
    as_pattern(tuple)

    def matcher(value: Value, look: Definitions, found: Matches) -> Iterator[Matches]:
        if isinstance(value, GetItem) and index in (None, value.index):
            yield from tuple.ways(value.source, look, found)

    return Pattern(f"is_tuple_get_item({tuple}, {index})", matcher, opens_variables=True)


def _simple(text: str, test: Callable[[Value], bool], opens_variables: bool = False) -> Pattern:
    def matcher(value: Value, look: Definitions, found: Matches) -> Iterator[Matches]:
        if test(value):
            yield found

    return Pattern(text, matcher, opens_variables=opens_variables)


def _all(
    patterns: Sequence[Pattern], values: Sequence[Value], look: Definitions, found: Matches
) -> Iterator[Matches]:
    """The ways in which each pattern fits the value at its position."""
    if len(patterns) != len(values):
        return
    if not patterns:
        yield found
        return
    for way in patterns[0].ways(values[0], look, found):
        yield from _all(patterns[1:], values[1:], look, way)


def as_pattern(pattern: Pattern) -> Pattern:
    if not isinstance(pattern, Pattern):
        raise ExplorerError(
            f"Expected a pattern, but got {type(pattern).__name__}.",
            hint='Patterns are calls, such as wildcard() or is_op("exp")(wildcard()).',
        )
    return pattern
