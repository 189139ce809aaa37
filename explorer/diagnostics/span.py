"""A stretch of the user's source text."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from explorer.diagnostics.cells import cell_name

_EXCERPT_WIDTH = 100


class ModelNode(NamedTuple):
    """A node of an imported model. `layer` is the path to it, as in `("encoder", "layer.0")`."""

    name: str
    layer: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class Source:
    """A file, a notebook cell or a string, with `\\n` between its lines.

    The text of an imported model is a listing, and `nodes` says which node each line stands for.
    """

    name: str
    text: str = field(repr=False)
    nodes: Mapping[int, ModelNode] = field(default_factory=dict, repr=False)

    @cached_property
    def lines(self) -> list[str]:
        return self.text.split("\n")


@dataclass(frozen=True, slots=True)
class Span:
    """Lines count from 1. Columns count characters from 0, and the end is excluded."""

    source: Source
    line: int
    column: int
    end_line: int
    end_column: int

    @property
    def node(self) -> ModelNode | None:
        return self.source.nodes.get(self.line)

    @property
    def place(self) -> str:
        """`line 4`, or in an imported model `node /embeddings/Add`."""
        return f"node {self.node.name}" if self.node else f"line {self.line}"

    def __str__(self) -> str:
        if self.node:
            return f"{self.source.name}, {self.place}"
        name = cell_name(self.source.name) or self.source.name
        return f"{name}, line {self.line}, column {self.column + 1}"

    def excerpt(self) -> str:
        """The span's first line, with the span underlined."""
        lines = self.source.lines
        text = lines[self.line - 1] if 0 < self.line <= len(lines) else ""
        end = self.end_column if self.end_line == self.line else len(text)
        before = text[: self.column].expandtabs(4)
        marked, after = text[self.column : end], text[end:]

        # Printed TVMScript has lines of several hundred characters; a wrapped underline misleads.
        if len(before) > _EXCERPT_WIDTH // 2 and len(text) > _EXCERPT_WIDTH:
            before = "..." + before[-_EXCERPT_WIDTH // 2 :]
        shown = before + marked + after
        if len(shown) > _EXCERPT_WIDTH + 20:
            shown = shown[:_EXCERPT_WIDTH] + "..."
        underline = "^" * max(1, min(len(marked), len(shown) - len(before)))
        gutter = " " * len(str(self.line))
        return f" {self.line} | {shown}\n {gutter} | {' ' * len(before)}{underline}"
