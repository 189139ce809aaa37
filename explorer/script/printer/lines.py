"""Printed text together with its structure, so that no view ever has to parse it again."""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple, TypeAlias

from explorer.diagnostics import Span
from explorer.ir.identity import NodeId

Role: TypeAlias = Literal[
    "text",
    "keyword",
    "operator",
    "type",
    "attribute",
    "string",
    "number",
    "definition",
    "use",
    "global",
    "comment",
]

# What a reader can do without: a type that is inferred, an attribute at its default,
# a `T.reads` or `T.writes` that the body implies, and the numbers of a long constant.
Fold: TypeAlias = Literal["type", "default", "regions", "data"]


class Token(NamedTuple):
    """`target` is the variable, symbol, buffer or operator named, or a global function's name."""

    text: str
    role: Role = "text"
    target: object = None
    fold: Fold | None = None


class Line(NamedTuple):
    """`key` is `(node, part)`: unique in its listing, and the same from one step to the next.

    A node's main line has the part "". `merged` are the other nodes that the line stands for:
    the inner loops of a `T.grid`, or the function that a binding defines.
    """

    indent: int
    tokens: tuple[Token, ...]
    node: NodeId | None
    key: Hashable
    span: Span | None = None
    function: str | None = None
    merged: tuple[NodeId, ...] = ()

    @property
    def text(self) -> str:
        return "    " * self.indent + "".join([token.text for token in self.tokens])


@dataclass(frozen=True)
class Listing:
    lines: tuple[Line, ...]

    @cached_property
    def text(self) -> str:
        return "\n".join(line.text for line in self.lines)

    def lines_of(self, node: NodeId) -> list[int]:
        """The indices of a node's own lines, the main one first."""
        return self._lines_by_node.get(node, [])

    @cached_property
    def _lines_by_node(self) -> dict[NodeId, list[int]]:
        found: dict[NodeId, list[int]] = {}
        for index, line in enumerate(self.lines):
            for node in () if line.node is None else (line.node, *line.merged):
                indices = found.setdefault(node, [])
                indices.insert(0 if line.key == (node, "") else len(indices), index)
        return found
