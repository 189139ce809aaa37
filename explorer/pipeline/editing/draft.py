"""The text in which a program is edited: the user's own if it reads back, else the printer's."""

import ast
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from explorer.diagnostics import ExplorerError, ParseError
from explorer.ir.fingerprint import structural_equal
from explorer.ir.graph import Constant
from explorer.ir.module import Module
from explorer.script import parse
from explorer.script.printer import listing, text_of
from explorer.script.source import Script
from explorer.script.surroundings import known_names

FILENAME = "<editor>"
CHARACTERS = 2_000_000  # a browser's text area is too slow beyond this
_WRITTEN_OUT = 64  # elements; a larger constant is held by name

_PLAIN = (int, float, str, tuple, list, dict, np.ndarray, np.generic)
_UNDEFINED = re.compile(r"`(\w+)` is not defined")
_WORD = re.compile(r"[^\W\d]\w*")


@dataclass(frozen=True)
class Draft:
    """`first_line` keeps the line numbers of the cell. `names` are values that the text reads."""

    text: str
    first_line: int = 1
    names: Mapping[str, Any] = field(default_factory=dict)
    is_printed: bool = False

    def read(self, text: str, namespace: Mapping[str, Any]) -> tuple[Module, dict[str, Any]]:
        """The module of an edited text, and the outside values that it took. Nothing is run.

        A variable of the notebook is taken only once the parser has missed it, so that one which
        merely shares its name with a size or a parameter changes nothing.
        """
        padded, words = "\n" * (self.first_line - 1) + text, set(_WORD.findall(text))
        names = {name: value for name, value in self.names.items() if name in words}
        while True:
            try:
                return parse(padded, names=names, filename=FILENAME), names
            except ParseError as error:
                missed = _UNDEFINED.search(error.message)
                if not missed or missed[1] in names:
                    raise
                if not isinstance(namespace.get(missed[1]), _PLAIN):
                    raise
                names[missed[1]] = namespace[missed[1]]


def draft_of(module: Module, namespace: Mapping[str, Any]) -> Draft:
    """A text that reads back to `module`. `namespace` holds the notebook's variables."""
    for text, first_line in _own_texts(module):
        # In a quoted size, as in "2 * width", an unknown name is no error: it is a new symbol.
        words = sorted(set(_WORD.findall(text)) - known_names().keys())
        sizes = {word: namespace[word] for word in words if isinstance(namespace.get(word), int)}
        for given in ({}, sizes) if sizes else ({},):
            with suppress(ExplorerError):
                read, names = Draft(text, first_line, given).read(text, namespace)
                if structural_equal(read, module):
                    return Draft(text, first_line, names)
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
    if not structural_equal(draft.read(text, {})[0], module):
        raise ExplorerError("Its text does not read back as the same program.")
    return draft
