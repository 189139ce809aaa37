"""Decorators in cells and scripts: find the decorated source, and read it in its Python scope."""

import ast
import builtins
import linecache
import sys
from collections import ChainMap
from collections.abc import Iterator
from functools import lru_cache
from types import FrameType, FunctionType
from typing import Any

from explorer.diagnostics import ParseError
from explorer.script.dialects import FunctionDecorator
from explorer.script.ir import ModuleDecorator
from explorer.script.parser import Parser
from explorer.script.program import read_functions, read_module, reading
from explorer.script.source import Script
from explorer.script.surroundings import known_names


def parse_decorated(
    target: Any, decorator: FunctionDecorator | ModuleDecorator, caller: FrameType
) -> Any:
    """What `@decorator` makes of a class or a function. `caller` is the frame that applies it."""
    names = ChainMap(caller.f_locals, caller.f_globals, known_names(), vars(builtins))
    if isinstance(decorator, ModuleDecorator):
        if not isinstance(target, type):
            raise ParseError(f"@I.ir_module takes a class, but got {type(target).__name__}.")
        script, node, _ = _find(caller.f_code.co_filename, target.__name__, caller.f_lineno)
        if not isinstance(node, ast.ClassDef):
            raise _no_source(target.__name__)
        with reading(parser := Parser(script, names, live=True)):
            return read_module(parser, node, decorator)

    if not isinstance(target, FunctionType):
        raise ParseError(f"The decorator takes a function, but got {type(target).__name__}.")
    code = target.__code__
    script, node, owner = _find(code.co_filename, code.co_name, code.co_firstlineno)
    if isinstance(owner, ast.ClassDef) and owner.decorator_list:
        return target  # the module's decorator reads it, together with its siblings
    if not isinstance(node, ast.FunctionDef):
        raise _no_source(code.co_name)
    names.maps[1:1] = [dict(_captured(target)), target.__globals__]
    with reading(parser := Parser(script, names, live=True)):
        (function,) = read_functions(parser, [(node, names, decorator)]).functions.values()
    return function


def _captured(function: FunctionType) -> Iterator[tuple[str, Any]]:
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        try:
            yield name, cell.cell_contents
        except ValueError:  # not assigned yet, as the function's own name is not
            continue


def _find(filename: str, name: str, line: int) -> tuple[Script, ast.stmt, ast.AST | None]:
    """The last definition of `name` that starts by `line`, and the statement that holds it.

    `inspect.getsource` cannot do this: for a class it fails in notebooks, or finds a namesake.
    """
    linecache.checkcache(filename)
    text = "".join(linecache.getlines(filename))
    if not text and filename == "<string>" and "-c" in sys.orig_argv[:-1]:
        text = sys.orig_argv[sys.orig_argv.index("-c") + 1]
    script, definitions = _read(filename, text)
    for first_line, node, owner in reversed(definitions.get(name, [])):
        if first_line <= line:
            return script, node, owner
    raise _no_source(name)


@lru_cache(maxsize=4)  # every function of a module comes here before the module does
def _read(filename: str, text: str) -> tuple[Script, dict[str, list[Any]]]:
    script = Script(text, filename)
    definitions: dict[str, list[Any]] = {}
    pending: list[tuple[ast.AST, ast.AST | None]] = [(s, None) for s in reversed(script.statements)]
    while pending:
        node, owner = pending.pop()
        if isinstance(node, ast.ClassDef | ast.FunctionDef):
            first_line = min(part.lineno for part in (node, *node.decorator_list))
            definitions.setdefault(node.name, []).append((first_line, node, owner))
        inner = [part for part in ast.iter_child_nodes(node) if not isinstance(part, ast.expr)]
        pending += ((part, node) for part in reversed(inner))
    return script, definitions


def _no_source(name: str) -> ParseError:
    return ParseError(
        f"Python has not kept the source of `{name}`, so the decorator cannot read it.",
        hint="Pass the program as a string to explorer.parse(text).",
    )
