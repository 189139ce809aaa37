"""From text to Python's syntax tree, and from the tree back to places in the text."""

import ast
import re
import warnings

from explorer.diagnostics import ParseError, Source, Span
from explorer.script import limits

_FIRST_CODE = re.compile(r"^([ \t]*)[^#\s]", re.MULTILINE)


class Script:
    """A text and its statements."""

    def __init__(self, text: str, name: str = "<script>") -> None:
        if len(text) > limits.SOURCE_CHARACTERS:
            raise ParseError(f"The text is longer than {limits.SOURCE_CHARACTERS:,} characters.")
        text = text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
        self.source = Source(name, text)

        # An indented paste is read as the body of an `if`, which leaves its columns as they are.
        first = _FIRST_CODE.search(text)
        self._added_lines = 1 if first and first[1] else 0
        self.statements = self._parse("if 1:\n" * self._added_lines + text).body
        if self._added_lines:
            self.statements[:1] = self.statements[0].body  # type: ignore[attr-defined]

    def _parse(self, text: str) -> ast.Module:
        try:
            with warnings.catch_warnings(action="ignore"):
                return ast.parse(text)
        except SyntaxError as error:
            line, column = (error.lineno or 1) - self._added_lines, max((error.offset or 1) - 1, 0)
            same_line = error.end_lineno == error.lineno
            end = (error.end_offset or 0) - 1 if same_line else column
            span = Span(self.source, max(line, 1), column, max(line, 1), max(end, column + 1))
            raise ParseError(f"This is not valid Python: {error.msg}.", span) from None
        except ValueError as error:
            raise ParseError(f"This is not valid Python: {error}.") from None
        except (RecursionError, MemoryError):
            hint = "Split the longest expression or chain of `elif`s."
            raise ParseError("The text nests too deeply for Python to read.", hint=hint) from None

    def span(self, node: ast.AST) -> Span:
        line = node.lineno - self._added_lines  # type: ignore[attr-defined]
        end_line = node.end_lineno - self._added_lines  # type: ignore[attr-defined]
        column = self._column(line, node.col_offset)  # type: ignore[attr-defined]
        end_column = self._column(end_line, node.end_col_offset)  # type: ignore[attr-defined]
        return Span(self.source, line, column, end_line, end_column)

    def _column(self, line: int, offset: int) -> int:
        """`ast` counts UTF-8 bytes, and spans count characters."""
        text = self.source.lines[line - 1]
        return offset if text.isascii() else len(text.encode()[:offset].decode())
