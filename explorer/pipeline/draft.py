"""The text in which a program is edited: the user's own if that stands alone, else the printer's."""

import ast
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from explorer.diagnostics import ExplorerError
from explorer.ir.fingerprint import structural_equal
from explorer.ir.graph import Constant
from explorer.ir.module import Module
from explorer.script import parse
from explorer.script.printer import listing, text_of
from explorer.script.source import Script

FILENAME = "<editor>"
CHARACTERS = 2_000_000  # a browser's text area is too slow beyond this
_WRITTEN_OUT = 64  # elements; a larger constant is held by name

_PLAIN = (int, float, str, tuple, list, dict, np.ndarray, np.generic, np.dtype)
_WORD = re.compile(r"[^\W\d]\w*")


@dataclass(frozen=True)
class Draft:
    """`first_line` keeps the line numbers of the cell. `names` are values that the text reads."""

    text: str
    first_line: int = 1
    names: Mapping[str, Any] = field(default_factory=dict)
    is_printed: bool = False

    def read(self, text: str, namespace: Mapping[str, Any]) -> Module:
        """The module of an edited text. Nothing in it is run."""
        padded = "\n" * (self.first_line - 1) + text
        return parse(padded, names=self.names_for(text, namespace), filename=FILENAME)

    def names_for(self, text: str, namespace: Mapping[str, Any]) -> dict[str, Any]:
        """The outside values that `text` mentions: those it began with, or else the notebook's."""
        words = dict.fromkeys(_WORD.findall(text))
        plain = {word: namespace[word] for word in words if isinstance(namespace.get(word), _PLAIN)}
        return plain | {name: value for name, value in self.names.items() if name in words}


def draft_of(module: Module, namespace: Mapping[str, Any]) -> Draft:
    """A text that reads back to `module`. `namespace` holds the notebook's variables."""
    for text, first_line in _own_texts(module):
        draft = Draft(text, first_line)
        # A variable that merely shares a name with something in the program is not an input.
        for names in ({}, draft.names_for(text, namespace)):
            with suppress(ExplorerError):
                draft = Draft(text, first_line, names)
                if structural_equal(draft.read(text, {}), module):
                    return draft
    return _printed(module)


def _own_texts(module: Module) -> Iterator[tuple[str, int]]:
    """The lines that define the module; and then all from the top, for the constants above it."""
    spans = [f.span for f in (*module.graphs.values(), *module.kernels.values()) if f.span]
    if not spans or len(spans[0].source.text) > CHARACTERS:
        return
    source = spans[0].source
    lines = {span.line for span in spans if span.source.text == source.text}
    try:
        script = Script(source.text)
    except ExplorerError:
        return
    places = []
    for node in (node for statement in script.statements for node in _definitions(statement)):
        whole = script.span(node)
        if any(whole.line <= line <= whole.end_line for line in lines):
            places += [script.span(node.decorator_list[0]).line, whole.end_line]
    if places:
        top = next(number for number, line in enumerate(source.lines, 1) if line.strip())
        for first in dict.fromkeys((min(places), top)):
            yield "\n".join(source.lines[first - 1 : max(places)]) + "\n", first


def _definitions(node: ast.AST) -> Iterator[ast.ClassDef | ast.FunctionDef]:
    """The outermost decorated classes and functions."""
    if isinstance(node, ast.ClassDef | ast.FunctionDef) and node.decorator_list:
        yield node
    elif not isinstance(node, ast.expr):
        for child in ast.iter_child_nodes(node):
            yield from _definitions(child)


def _printed(module: Module) -> Draft:
    held: dict[int, tuple[str, Constant]] = {}

    def spell(array: Any) -> str:
        if array.size <= _WRITTEN_OUT:
            return text_of(Constant(array))
        if id(array) not in held:
            held[id(array)] = f"constant_{len(held)}", Constant(array)
        return held[id(array)][0]

    lines = listing(module, spell_constant=spell).text.split("\n")
    text = "\n".join(line for line in lines if not line.startswith("# from ")).lstrip("\n") + "\n"
    if len(text) > CHARACTERS:
        raise ExplorerError(f"Its text is longer than {CHARACTERS:,} characters.")
    draft = Draft(text, 1, dict(held.values()), is_printed=True)
    if not structural_equal(draft.read(text, {}), module):
        raise ExplorerError("Its text does not read back as the same program.")
    return draft
