"""Where a function's parameters and result stand in its source. The IR records only the whole."""

import ast
from collections.abc import Mapping
from functools import lru_cache

from explorer.diagnostics.span import Span


def parameter_spans(function: Span | None) -> Mapping[str, Span]:
    """By name. A kernel's buffer stands where it is matched to its handle, if it has one."""
    return {name: span for name, span in _places(function).items() if name != "return"}


def result_span(function: Span | None) -> Span | None:
    """The function's `return` if it can be found, and otherwise the function."""
    return _places(function).get("return", function)


@lru_cache(maxsize=64)
def _places(function: Span | None) -> Mapping[str, Span]:
    if function is None:
        return {}
    lines = function.source.lines[function.line - 1 : function.end_line]
    if not lines or not lines[0].startswith("def ", function.column):
        return {}  # a pass or a builder made the function
    try:
        tree = ast.parse("\n".join(["if True:" if function.column else "", *lines]))
    except (SyntaxError, RecursionError, MemoryError):
        return {}
    definition = next(node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef))

    def span_of(node: ast.arg | ast.stmt) -> Span:
        def place(line: int, offset: int) -> tuple[int, int]:  # Python counts columns in bytes
            return function.line + line - 2, len(lines[line - 2].encode()[:offset].decode())

        end = place(node.end_lineno or node.lineno, node.end_col_offset or 0)
        return Span(function.source, *place(node.lineno, node.col_offset), *end)

    spans = {arg.arg: span_of(arg) for arg in definition.args.posonlyargs + definition.args.args}
    for statement in definition.body:
        match statement:
            case ast.Assign([ast.Name(name)], ast.Call(ast.Attribute(attr="match_buffer"))):
                spans[name] = span_of(statement)
            case ast.Return():
                spans["return"] = span_of(statement)
    return spans


def parameter_span(function: Span | None, name: str) -> Span | None:
    """The parameter's own place if it can be found, and otherwise the function's."""
    return parameter_spans(function).get(name, function)
