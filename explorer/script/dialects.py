"""A dialect reads one kind of function. The last decorator of a function picks it."""

from __future__ import annotations

import ast
import sys
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from explorer.diagnostics import ParseError, did_you_mean
from explorer.ir.module import Member

if TYPE_CHECKING:
    from explorer.script.parser import Parser

DIALECTS: dict[str, Dialect] = {}


class Dialect:
    """Override `define`, and whichever of the other methods the dialect needs.

    The methods for expressions are called only when Python itself has no meaning for one.
    """

    def declare(self, parser: Parser, node: ast.FunctionDef, options: Mapping[str, Any]) -> Member:
        """A function with the right signature, so that others can call it before it is defined."""
        return self.define(parser, node, options)

    def define(self, parser: Parser, node: ast.FunctionDef, options: Mapping[str, Any]) -> Member:
        raise ParseError(f"{type(self).__name__} does not say how to define a function.")

    def before_switch(self, parser: Parser, node: ast.FunctionDef) -> None:
        """Called before a function inside this dialect's is handed to the dialect that reads it."""

    def after_switch(self, parser: Parser, node: ast.FunctionDef) -> None:
        """Called when that function has been read."""

    def enter(self, parser: Parser, node: ast.FunctionDef) -> None:
        """Called when this dialect takes over, to define `node`."""

    def leave(self, parser: Parser, node: ast.FunctionDef) -> None:
        """Called when this dialect has defined `node`."""

    def binary(self, op: str, a: Any, b: Any) -> Any:
        raise ParseError(f"`{op}` does not apply to {describe(a)} and {describe(b)}.")

    def unary(self, op: str, a: Any) -> Any:
        raise ParseError(f"`{op}` does not apply to {describe(a)}.")

    def choose(self, condition: Any, a: Any, b: Any) -> Any:
        raise ParseError("The condition of `a if c else b` must be known when parsing.")

    def subscript(self, value: Any, index: Any) -> Any:
        if callable(value) and hasattr(type(value), "__getitem__"):
            return value[index]
        raise ParseError(f"Cannot index {describe(value)}.")

    def attribute(self, value: Any, name: str) -> Any:
        raise ParseError(f"`.{name}` cannot be read from {describe(value)}.")

    def call_python(self, callee: Any, args: Any, keywords: Mapping[str, Any]) -> Any:
        """Calls something that Python can call: one of the language's names, or a user's helper."""
        return callee(*args, **keywords)

    def call(self, callee: Any, args: Any, keywords: Mapping[str, Any]) -> Any:
        raise ParseError(f"Cannot call {describe(callee)}.")

    def fields(self, value: Any) -> Any:
        """What `a, b = value` unpacks."""
        raise ParseError(f"Cannot unpack {describe(value)}.")

    def evaluated(self, parser: Parser, node: ast.expr, value: Any) -> None:
        """Told of the result of each call, operator and subscript."""


@dataclass(frozen=True)
class FunctionDecorator:
    """`@R.function` and its like, bare or with options."""

    dispatch_token: str
    options: Mapping[str, Any]

    def __call__(self, function: Any = None, /, **options: Any) -> Any:
        for name, value in options.items():
            if name not in self.options:
                hint = did_you_mean(name, self.options)
                raise ParseError(f"The decorator has no option `{name}`.", hint=hint)
            if isinstance(self.options[name], bool) and not isinstance(value, bool):
                raise ParseError(f"The option `{name}` must be True or False.")
        chosen = replace(self, options={**self.options, **options})
        if function is None:
            return chosen
        from explorer.script.decorators import parse_decorated

        return parse_decorated(function, chosen, sys._getframe(1))


def register_dialect(
    token: str, dialect: Dialect, options: Mapping[str, Any] | None = None
) -> FunctionDecorator:
    """Adds a dialect to the parser, and returns the decorator that picks it.

    `options` are the decorator's keywords, with their defaults. Registering a token again replaces
    its dialect, so a notebook cell can be run twice.
    """
    if not isinstance(dialect, Dialect):
        raise ParseError("register_dialect takes a token and an instance of a Dialect subclass.")
    DIALECTS[token] = dialect
    return FunctionDecorator(token, dict(options or {}))


def describe(value: object) -> str:
    """A few words on what kind of thing a value is, for messages."""
    if value is None:
        return "None"
    if (graph_type := getattr(value, "type", None)) is not None and hasattr(value, "name"):
        return f"`{value.name}`, which is {graph_type}"
    name = type(value).__name__
    return f"{'an' if name[0] in 'aeiouAEIOU' else 'a'} {name}"
