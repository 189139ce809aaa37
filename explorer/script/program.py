"""Reading whole programs. A module takes two phases: all signatures, then all bodies."""

import ast
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from importlib.util import decode_source
from typing import Any, TypeAlias, cast

from explorer.diagnostics import ParseError
from explorer.ir.allocation import building_nodes
from explorer.ir.module import Member, Module, check_function_name, named
from explorer.script import limits, sizes
from explorer.script.definitions import find_program
from explorer.script.dialects import FunctionDecorator
from explorer.script.ir import MetaVar, ModuleDecorator
from explorer.script.ir_builder.ir import ModuleFrame, checked
from explorer.script.parser import Parser
from explorer.script.relax_expressions import GraphExpressions
from explorer.script.source import Script
from explorer.script.surroundings import known_names

# A function, the names around it, and its decorator if Python has already evaluated that.
Entry: TypeAlias = tuple[ast.FunctionDef, Mapping[str, Any], FunctionDecorator | None]


@building_nodes()
def parse(
    text: str,
    name: str | None = None,
    *,
    names: Mapping[str, Any] | None = None,
    filename: str = "<script>",
) -> Module:
    """The module that a TVMScript text defines. The text is read, and never run.

    Functions outside any class become a module that holds them. If the text defines several
    modules, `name` picks one. `names` are Python values that the text may use.
    """
    if not isinstance(text, str):
        hint = "Read a file with explorer.load(path)."
        raise ParseError(f"Expected TVMScript text, but got {type(text).__name__}.", hint=hint)
    script, outside = Script(text, filename), {**known_names(), **(names or {})}
    with reading(parser := Parser(script, outside)):
        found = find_program(parser, outside, name)
    script.statements.clear()  # so that returning frees the syntax tree, without the collector
    parser.budget.renew()  # other Python in the file may have used it up
    with reading(parser := Parser(script, found[0].outside, budget=parser.budget)):
        if isinstance(node := found[0].node, ast.ClassDef):
            return read_module(parser, node, parser.evaluate(node.decorator_list[-1]))
        return read_functions(parser, [(cast(ast.FunctionDef, f), seen, None) for f, seen in found])


def load(path: str | os.PathLike[str], name: str | None = None) -> Module:
    """The module that a file of TVMScript defines."""
    if not isinstance(path, str | os.PathLike):
        raise ParseError(f"Expected the path of a file, but got {type(path).__name__}.")
    try:
        text = decode_source(_bytes_of(path))
    except OSError as error:
        raise ParseError(f"Cannot read {path}: {error.strerror or error}.") from None
    except (SyntaxError, ValueError, LookupError) as error:
        raise ParseError(f"{path} is not a text file that Python can read: {error}.") from None
    return parse(text, name, filename=os.fspath(path))


def _bytes_of(path: str | os.PathLike[str]) -> bytes:
    """Only weights can make a file longer than any text may be."""
    most = limits.SOURCE_CHARACTERS
    with open(path, "rb") as file:
        if (size := os.fstat(file.fileno()).st_size) <= most + limits.WEIGHT_CHARACTERS:
            start = file.read(min(size or most, most) + 1)  # a pipe has no size
            if len(start) <= most or (size and b'b64="' in start):
                return start + file.read()
    raise ParseError(f"{path} is longer than {most:,} characters.")


@contextmanager
def reading(parser: Parser) -> Iterator[None]:
    """Makes `parser` the one that builds, and that reads quoted sizes."""
    parser.dialect = GraphExpressions()  # between functions, expressions are sizes and types
    token = sizes.quoted_reader.set(parser.quoted)
    try:
        with building_nodes(), parser.builder, parser.scope():
            yield
    except RecursionError:
        raise ParseError("The program is nested too deeply.") from None
    finally:
        sizes.quoted_reader.reset(token)


def read_size(text: str) -> Any:
    """A quoted size that is met with no parser at work."""
    if text.isidentifier():
        return sizes.shared_symbol(text)
    parser = Parser(Script(""), known_names())
    parser.symbol = lambda name, dtype="int64": sizes.shared_symbol(name)  # type: ignore[method-assign]
    with reading(parser):
        return parser.quoted(text)


def read_module(parser: Parser, node: ast.ClassDef, decorator: object) -> Module:
    if not isinstance(decorator, ModuleDecorator):
        raise parser.error(node.decorator_list[-1], "A class is decorated with @I.ir_module.")
    with parser.at(node), ModuleFrame(node.name, decorator.check_well_formed) as frame:
        parser.bind(node.name, frame)
        functions = []
        for statement in parser.statements(node.body):
            if isinstance(statement, ast.FunctionDef):
                functions.append((statement, parser.outside, None))
            else:
                with parser.at(statement):
                    _class_statement(parser, frame, statement)
        _read_members(parser, frame, functions)
    module: Module = parser.builder.get()
    return module


def read_functions(parser: Parser, members: Sequence[Entry]) -> Module:
    """Functions outside any class, as one module."""
    with ModuleFrame(check_well_formed=False) as frame:
        wants_check = _read_members(parser, frame, members)
    module: Module = parser.builder.get()
    if len(module.functions) == 1:  # a lone graph function goes by the name that it exports
        for function in module.graphs.values():
            if (name := function.attrs.get("global_symbol", function.name)) != function.name:
                check_function_name(name)
                module = Module({str(name): named(function, str(name))})
    return checked(module) if wants_check else module


def _class_statement(parser: Parser, frame: ModuleFrame, node: ast.stmt) -> None:
    match node:
        case ast.Expr(value):
            if parser.evaluate(value) is not None:
                raise ParseError("This statement has no effect.")
        case ast.Assign([target], expression):
            value = parser.evaluate(expression)
            for name, part in parser.unpack(target, value):
                if isinstance(part, Member):
                    frame.declare(name.id, part)
                    frame.define(name.id, part)
                else:
                    parser.bind(name.id, part.value if isinstance(part, MetaVar) else part)
        case _:
            raise ParseError("A module holds functions, assignments and I.module_attrs, only.")


def _read_members(parser: Parser, frame: ModuleFrame, members: Sequence[Entry]) -> bool:
    """Returns whether all of them ask to be checked."""
    decorators: list[FunctionDecorator] = []
    for node, names, decorator in members:
        parser.outside = names
        decorators.append(decorator or parser.decorator_of(node))
        with _apart(parser):
            signature = parser.declare(node, decorators[-1])
        with parser.at(node):
            frame.declare(node.name, signature)
    # Kernels go first: only a kernel's body tells whether a call of it is pure.
    pairs = zip(members, decorators, strict=True)
    for (node, names, _), decorator in sorted(pairs, key=lambda p: p[1].dispatch_token != "tir"):
        parser.outside = names
        function = parser.define(node, decorator)
        if node.name not in frame.functions:
            with parser.at(node):
                frame.define(node.name, function)
    return all(decorator.options.get("check_well_formed", True) for decorator in decorators)


@contextmanager
def _apart(parser: Parser) -> Iterator[None]:
    """A dialect may declare a function by building it. That must not define it in the module."""
    module = parser.builder.frames[0]
    assert isinstance(module, ModuleFrame)
    parser.builder.frames[0] = ModuleFrame()
    try:
        yield
    finally:
        parser.builder.frames[0] = module
