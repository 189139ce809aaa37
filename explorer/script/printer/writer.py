"""Collects tokens into lines."""

import json
import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, TypeVar

from explorer.ir.graph import Binding
from explorer.ir.identity import Node, NodeId
from explorer.script.printer.lines import Fold, Line, Role, Token
from explorer.script.printer.names import Named, NameTable

T = TypeVar("T")


@dataclass
class Options:
    """What all the functions of one listing share. A lone function has no `class_name`."""

    annotate: Callable[[Binding], str | None] | None = None
    full_constants: bool = False
    spell_constant: Callable[[Any], str] | None = None
    class_name: str | None = None
    global_names: Mapping[str, str] = field(default_factory=dict)
    type_vars: dict[str, None] = field(default_factory=dict)
    keys: set[object] = field(default_factory=set)
    written: Counter[str] = field(default_factory=Counter)


@lru_cache(maxsize=4096)
def _plain_token(text: str, role: Role, fold: Fold | None) -> Token:
    return Token(text, role, None, fold)


def quoted(text: str) -> str:
    """`text` as a Python string, between double quotes where that is simple."""
    return json.dumps(text, ensure_ascii=False) if text.isprintable() else repr(text)


def float_text(value: float) -> str:
    if math.isfinite(value):
        return repr(value)
    return f'{"-" if math.copysign(1, value) < 0 else ""}float("{abs(value)}")'


class Writer:
    """Writes one function of a module, or the lines around the functions."""

    def __init__(self, options: Options, names: NameTable, function: str | None = None) -> None:
        self.options = options
        self.names = names
        self.function = function
        self.lines: list[Line] = []
        self.tokens: list[Token] = []
        self.indent = 0
        self.fold: Fold | None = None
        self.uses_cls = False
        self.unnamed: set[object] = set()  # the empty results of bare calls
        self.scalar_buffers: set[object] = set()  # read and written by their bare names
        self.printed_types: dict[object, list[Token]] = {}

    def text(self, text: str, role: Role = "text") -> None:
        self.tokens.append(_plain_token(text, role, self.fold))

    def token(self, text: str, role: Role, target: object = None) -> None:
        self.tokens.append(Token(text, role, target, self.fold))

    def keyword(self, word: str) -> None:
        self.text(word, "keyword")
        self.text(" ")

    def string(self, text: str) -> None:
        self.token(quoted(text), "string")

    def define(self, named: Named) -> None:
        self.token(self.names.define(named), "definition", named)

    def use(self, named: Named) -> None:
        self.token(self.names.use(named), "use", named)

    def global_name(self, name: str, owner: str = "cls") -> None:
        if self.options.class_name:
            self.uses_cls = True
            self.text(f"{owner}.")
        self.token(self.options.global_names.get(name, name), "global", name)

    def open(self, callee: str, role: Role = "operator") -> None:
        self.text(callee, role)
        self.text("(")

    def key(self, name: str, *, first: bool = False) -> None:
        """The start of a keyword argument."""
        if not first:
            self.text(", ")
        self.text(name, "attribute")
        self.text("=")

    def each(self, items: Iterable[T], write: Callable[["Writer", T], Any]) -> None:
        for position, item in enumerate(items):
            if position:
                self.text(", ")
            write(self, item)

    def as_tuple(self, items: Iterable[T], write: Callable[["Writer", T], Any]) -> None:
        listed = [*items]
        self.text("(")
        self.each(listed, write)
        self.text(",)" if len(listed) == 1 else ")")

    def as_list(self, items: Iterable[T], write: Callable[["Writer", T], Any]) -> None:
        self.text("[")
        self.each(items, write)
        self.text("]")

    @contextmanager
    def folded(self, fold: Fold | None) -> Iterator[None]:
        outer, self.fold = self.fold, self.fold or fold
        yield
        self.fold = outer

    @contextmanager
    def indented(self) -> Iterator[None]:
        self.indent += 1
        yield
        self.indent -= 1

    @contextmanager
    def in_quotes(self) -> Iterator[None]:
        """Makes a string of what is written inside. Its names stay names to a view."""
        start = len(self.tokens)
        yield
        mark = "'" if any('"' in token.text for token in self.tokens[start:]) else '"'
        self.tokens.insert(start, Token(mark, "string", None, self.fold))
        self.text(mark, "string")

    def end_line(
        self,
        node: Node | None,
        part: str = "",
        *,
        merged: Iterable[NodeId] = (),
        at: int | None = None,
    ) -> None:
        """Finish the line, as `part` of `node`. It goes last, or else before line `at`."""
        node_id, span = (node.id, node.span) if node else (None, None)
        key: Any = (node_id, part)
        if key in self.options.keys:  # a pass copied a node and kept its id
            key = (*key, self.function, len(self.lines))
        self.options.keys.add(key)
        indent = self.indent if self.tokens else 0
        line = Line(indent, (*self.tokens,), node_id, key, span, self.function, (*merged,))
        self.lines.insert(len(self.lines) if at is None else at, line)
        self.tokens = []
