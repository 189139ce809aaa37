"""From text to Python's syntax tree, and from the tree back to places in the text."""

import ast
import inspect
import linecache
import re
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType
from typing import Any, cast

from explorer.diagnostics import ParseError, ShapeError, Source, Span
from explorer.script import limits

_FIRST_CODE = re.compile(r"^([ \t]*)[^#\s]", re.MULTILINE)
_NOTEBOOK_LINE = re.compile(r"^(!|%%?)(?=[A-Za-z])", re.MULTILINE)  # `!pip`, `%timeit`
_WEIGHTS = re.compile(r'b64="[A-Za-z0-9+/=]{256,}+')
_TYPE_PARAMETERS = '`def f[n]` needs Python 3.12. Write `n = TypeVar("n")` above the module.'
_SAFE_RECURSION = 5000


class ParsedShapeError(ParseError, ShapeError):
    """Shapes that cannot fit together, found while parsing. Either `except` catches it."""


class Script:
    """A text and its statements."""

    def __init__(self, text: str, name: str = "<script>") -> None:
        if len(text) > limits.SOURCE_CHARACTERS and _code_length(text) > limits.SOURCE_CHARACTERS:
            raise ParseError(f"The text is longer than {limits.SOURCE_CHARACTERS:,} characters.")
        text = text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
        self.source = Source(name, text)
        self._is_ascii = text.isascii()

        # An indented paste is read as the body of an `if`, which leaves its columns as they are.
        first = _FIRST_CODE.search(text)
        self._added_lines = 1 if first and first[1] else 0
        self.statements = self._parse("if 1:\n" * self._added_lines + text).body
        if self._added_lines:
            self.statements[:1] = self.statements[0].body  # type: ignore[attr-defined]

    def _parse(self, text: str) -> ast.Module:
        try:
            with warnings.catch_warnings(action="ignore"), _within_the_stack():
                return ast.parse(text)
        except SyntaxError as error:
            if _NOTEBOOK_LINE.match(error.text or "") and _NOTEBOOK_LINE.search(text):
                return self._parse(_NOTEBOOK_LINE.sub("#", text))
            line, column = (error.lineno or 1) - self._added_lines, max((error.offset or 1) - 1, 0)
            same_line = error.end_lineno == error.lineno
            end = (error.end_offset or 0) - 1 if same_line else column
            span = Span(self.source, max(line, 1), column, max(line, 1), max(end, column + 1))
            hint = _TYPE_PARAMETERS if re.search(r"def \w+\[", error.text or "") else None
            raise ParseError(f"This is not valid Python: {error.msg}.", span, hint=hint) from None
        except ValueError as error:
            raise ParseError(f"This is not valid Python: {error}.") from None
        except (RecursionError, MemoryError) as error:  # its parser says the second of depth too
            hint = "Split the longest expression or chain of `elif`s."
            message = "The text nests too deeply for Python to read"
            if isinstance(error, MemoryError):
                message += ", or is too long for the free memory"
            raise ParseError(f"{message}.", hint=hint) from None

    def span(self, node: Any) -> Span:
        line, end_line = node.lineno - self._added_lines, node.end_lineno - self._added_lines
        if self._is_ascii:
            return Span(self.source, line, node.col_offset, end_line, node.end_col_offset)
        return _span(self.source, line, node.col_offset, end_line, node.end_col_offset)


@contextmanager
def _within_the_stack() -> Iterator[None]:
    """Python builds its tree by recursion in C, and crashes if a user has lifted the limit."""
    if (limit := sys.getrecursionlimit()) <= _SAFE_RECURSION:
        yield
        return
    sys.setrecursionlimit(_SAFE_RECURSION)
    try:
        yield
    finally:
        sys.setrecursionlimit(limit)


def _code_length(text: str) -> int:
    weights = sum(found.end() - found.start() for found in _WEIGHTS.finditer(text))
    return len(text) - min(weights, limits.WEIGHT_CHARACTERS)


def span_of_call(frame: FrameType) -> Span | None:
    """The call that a frame of the user's Python is making, if its source can be found."""
    filename, at = frame.f_code.co_filename, inspect.getframeinfo(frame, 0).positions
    lines = linecache.getlines(filename)
    if at is None or None in at or frame.f_globals.get("__package__") == __package__:
        return None
    line, end_line, column, end_column = cast(tuple[int, int, int, int], at)
    if end_line > len(lines):
        return None
    return _span(Source(filename, "".join(lines)), line, column, end_line, end_column)


def _span(source: Source, line: int, offset: int, end_line: int, end_offset: int) -> Span:
    first, last = source.lines[line - 1], source.lines[end_line - 1]
    return Span(source, line, _column(first, offset), end_line, _column(last, end_offset))


def _column(line: str, offset: int) -> int:
    """Python counts UTF-8 bytes, and spans count characters."""
    return offset if line.isascii() else len(line.encode()[:offset].decode(errors="ignore"))
