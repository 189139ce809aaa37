"""Programs kept in text files: a `### title` line, then the program."""

import re
from pathlib import Path

import pytest

_SHORTHAND = {"F": 'R.Tensor((4,), "float32")', "B": 'R.Tensor((), "bool")'}


def expand(text):
    return re.sub(r"\b[FB]\b", lambda match: _SHORTHAND[match[0]], text)


def programs(name):
    """Each title, and its text with the shorthand for types written out."""
    _, *entries = (Path(__file__).parent / name).read_text(encoding="utf-8").split("\n### ")
    parts = (entry.partition("\n") for entry in entries)
    return [(title, expand(text) + "\n") for title, _, text in parts]


def each_program(name):
    entries = programs(name)
    return pytest.mark.parametrize(("title", "text"), entries, ids=[title for title, _ in entries])


def underlined(error):
    span = error.span
    line = span.source.lines[span.line - 1]
    return line[span.column : span.end_column if span.end_line == span.line else None]
