"""What all dialects share: scopes, places, errors, and the switch from one dialect to another."""

import ast
import typing
from collections import ChainMap
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Any

from explorer.diagnostics import ExplorerError, ParseError, ShapeError, Span, did_you_mean
from explorer.ir.graph import Var
from explorer.ir.limits import NESTING
from explorer.ir.module import Member
from explorer.script.budget import Budget
from explorer.script.dialects import DIALECTS, Dialect, FunctionDecorator
from explorer.script.evaluator import Evaluator
from explorer.script.ir_builder.base import IRBuilder
from explorer.script.ir_builder.ir import ModuleFrame
from explorer.script.namespaces import MISSING, is_namespace
from explorer.script.python_values import SEQUENCES
from explorer.script.source import ParsedShapeError, Script
from explorer.symbolic import Compound, Symbol

_OFTEN_MISSING = {
    "cls": "Begin the function with `cls = ` and the name of its module.",
    "print": "A graph function prints with R.print, and must be marked pure=False.",
    **dict.fromkeys(("np", "math"), "A program computes with R and T, as in R.exp and T.exp."),
}


@dataclass(frozen=True)
class Unavailable:
    """Bound to a name that exists, but cannot be used. Using it gives this error."""

    message: str
    hint: str | None = None
    place: Span | None = None


class Parser:
    """`outside` holds the names around the program.

    If they come from a running Python program (`live`), their attributes may be read and called.
    """

    def __init__(
        self,
        script: Script,
        outside: Mapping[str, Any],
        *,
        live: bool = False,
        budget: Budget | None = None,
    ) -> None:
        self.script = script
        self.outside = outside
        self.budget = budget or Budget(len(script.source.text))
        self.builder = IRBuilder()
        self.dialect = Dialect()
        self.symbols = ChainMap[str, Symbol]()
        self._outer_symbols = ChainMap[str, Symbol]()
        self._live = live
        self._scopes: list[dict[str, Any]] = []
        self._nesting = 0
        self._in_quotes = False
        self._evaluator = Evaluator(self)
        self.evaluate = self._evaluator.evaluate
        self.binary = self._evaluator.binary

    # Places and errors

    def span(self, node: ast.AST) -> Span:
        return self.script.span(node)

    def error(self, node: ast.AST, message: str, hint: str | None = None) -> ParseError:
        return ParseError(message, None if self._in_quotes else self.span(node), hint=hint)

    def placed(self, error: ExplorerError, node: ast.AST) -> ExplorerError:
        """`error` as a ParseError that points at `node`, unless it knows a closer place."""
        if not isinstance(error, ParseError):
            kind = ParsedShapeError if isinstance(error, ShapeError) else ParseError
            error = kind(error.message, error.span, hint=error.hint, notes=error.notes)
        if error.span is None and not self._in_quotes:
            error.span = self.span(node)
        return error

    @contextmanager
    def at(self, node: ast.AST) -> Iterator[None]:
        """What is built inside, and any error raised inside, comes from `node`."""
        around, self.builder.span = self.builder.span, self.script.span(node)
        nests = hasattr(node, "body")
        self._nesting += nests
        try:
            if self._nesting > NESTING:
                raise ParseError(f"Statements are nested more than {NESTING} deep.")
            yield
        except ExplorerError as error:
            raise self.placed(error, node) from error.__cause__
        finally:
            self._nesting -= nests
            self.builder.span = around

    # Names

    @contextmanager
    def scope(self) -> Iterator[dict[str, Any]]:
        self._scopes.append({})
        try:
            yield self._scopes[-1]
        finally:
            self._scopes.pop()

    def bind(self, name: str, value: Any) -> None:
        if type(value) is not Var:
            self.budget.name(value)
        self._scopes[-1][name] = value

    def lookup(self, name: str, default: Any = None) -> Any:
        """What `name` means here, or `default`."""
        for scope in reversed(self._scopes):
            if name in scope:
                value = scope[name]
                return self.symbol(value.__name__) if type(value) is typing.TypeVar else value
        value = self.outside.get(name, default)
        if is_namespace(value):
            return value
        # A size declared above the module is a different symbol in each function.
        if isinstance(value, typing.TypeVar):
            return self.symbol(value.__name__)
        if type(value) is Symbol and value is not default:
            return self.symbol(value.name or name, value.dtype)
        if self.builder.frames and isinstance(module := self.builder.frames[0], ModuleFrame):
            return module.globals.get(name, value)
        return value

    def resolve(self, name: str) -> Any:
        """What `name` means here. It is an error if it means nothing."""
        value = self.lookup(name, MISSING)
        if self._in_quotes and not isinstance(value, int | Symbol | Compound) and name != "T":
            return self.symbol(name)
        if value is MISSING:
            if name in self.symbols:  # it was quoted earlier
                return self.symbols[name]
            # Around the program this is routine, and the search for a hint would be wasted.
            hint = self._hint_for(name[:100]) if self.builder.frames else None
            raise ParseError(f"`{name}` is not defined.", hint=hint)
        if type(value) is Unavailable:
            notes = [("It is set here:", value.place)] if value.place else []
            raise ParseError(value.message, hint=value.hint, notes=notes)
        return value

    def _hint_for(self, name: str) -> str | None:
        members = getattr(self.builder.frames[0], "globals", {})
        known = [known for scope in (*self._scopes, self.outside, members) for known in scope]
        alike = get_close_matches(name, known)
        return _OFTEN_MISSING.get(name) or did_you_mean(name, alike)

    def symbol(self, name: str, dtype: str = "int64") -> Symbol:
        """The size of that name in the global function that is being read."""
        if name not in self.symbols:
            self.symbols[name] = Symbol(name, dtype)
        return self.symbols[name]

    def own_symbol(self, name: str) -> Symbol:
        """The size of that name in this function, as opposed to a function around it."""
        if self.symbols.get(name) is self._outer_symbols.get(name) and name not in self._scopes[-1]:
            self.symbols[name] = Symbol(name)
        return self.symbol(name)

    def quoted(self, text: str) -> Any:
        """The value of a size in quotes, in which each new name is a symbol."""
        was_in_quotes, self._in_quotes = self._in_quotes, True
        try:
            if text.isidentifier():
                known = self.lookup(text)
                return known if isinstance(known, Symbol) else self.symbol(text)
            match Script(text.strip()).statements:
                case [ast.Expr(expression)]:
                    return self.evaluate(expression)
            raise ParseError("It must be one expression.")
        except ParseError as error:
            message = f'Cannot read the size "{text[:40]}". {error.message}'
            raise ParseError(message, hint=error.hint) from None
        finally:
            self._in_quotes = was_in_quotes

    def is_users_object(self, value: object) -> bool:
        """Whether `value` belongs to the running program around a decorator."""
        return self._live and not type(value).__module__.startswith("explorer.")

    # Statements

    def fields(self, value: Any) -> Sequence[Any]:
        """What unpacking `value` gives."""
        if isinstance(value, SEQUENCES):
            return value
        if isinstance(value, dict) or self.is_users_object(value):
            return list(value)
        return list(self.dialect.fields(value))

    def unpack(self, target: ast.expr, value: Any) -> list[tuple[ast.Name, Any]]:
        """Pairs the names on the left of an assignment with their parts of `value`."""
        if isinstance(target, ast.Name):
            return [(target, value)]
        if not isinstance(target, ast.Tuple | ast.List):
            raise self.error(target, "Only names can be assigned to here.")
        targets, values = list(target.elts), list(self.fields(value))
        for position, part in enumerate(targets):
            if isinstance(part, ast.Starred) and len(values) >= len(targets) - 1:
                rest = slice(position, len(values) - (len(targets) - position - 1))
                targets[position], values[rest] = part.value, [tuple(values[rest])]
                break
        if len(targets) != len(values):
            raise self.error(target, f"{len(values)} values are assigned to {len(targets)} names.")
        return [pair for both in zip(targets, values, strict=True) for pair in self.unpack(*both)]

    def statements(self, body: Sequence[ast.stmt]) -> list[ast.stmt]:
        """`body` without its docstrings and `pass`."""
        kept = []
        for statement in body:
            match statement:
                case ast.Assign() | ast.AnnAssign():
                    pass
                case ast.Expr(ast.Constant(value)) if value is Ellipsis:
                    hint = "Write the statements that belong here."
                    raise self.error(statement, "This is a stub: `...` stands for its body.", hint)
                case ast.Expr(ast.Constant(str())) | ast.Pass():
                    continue
            kept.append(statement)
        return kept

    # Functions

    def decorator_of(self, node: ast.FunctionDef) -> FunctionDecorator:
        if not node.decorator_list:
            hint = "Put @R.function or @T.prim_func above it."
            raise self.error(node, f"The function `{node.name}` has no decorator.", hint)
        written = node.decorator_list[-1]
        decorator = self.evaluate(written)
        token = getattr(decorator, "dispatch_token", None)
        if not isinstance(token, str):
            message = f"`@{ast.unparse(written)}` is not the decorator of any dialect."
            raise self.error(written, message, "Use @R.function or @T.prim_func.")
        if token not in DIALECTS:
            message = f"No dialect is registered for the dispatch token `{token}`."
            raise self.error(written, message, did_you_mean(token, DIALECTS))
        return FunctionDecorator(token, getattr(decorator, "options", {}))

    def declare(self, node: ast.FunctionDef, decorator: FunctionDecorator) -> Member:
        with self._function(node, decorator) as dialect:
            return dialect.declare(self, node, decorator.options)

    def define(self, node: ast.FunctionDef, decorator: FunctionDecorator | None = None) -> Member:
        """Reads a function, global or local, in the dialect that its decorator picks."""
        decorator = decorator or self.decorator_of(node)
        around = self.dialect
        around.before_switch(self, node)
        with self._function(node, decorator) as dialect:
            dialect.enter(self, node)
            function = dialect.define(self, node, decorator.options)
            dialect.leave(self, node)
        around.after_switch(self, node)
        return function

    @contextmanager
    def _function(self, node: ast.FunctionDef, decorator: FunctionDecorator) -> Iterator[Dialect]:
        around = self.dialect, self.symbols, self._outer_symbols
        # A local function sees the sizes around it, and its own end with it.
        self.symbols, self._outer_symbols = self.symbols.new_child(), self.symbols
        self.dialect = DIALECTS[decorator.dispatch_token]
        try:
            with self.at(node), self.scope():
                for parameter in getattr(node, "type_params", ()):
                    self.bind(parameter.name, self.own_symbol(parameter.name))
                yield self.dialect
        finally:
            self.dialect, self.symbols, self._outer_symbols = around
