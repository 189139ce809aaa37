"""Reading whole programs. A module takes two phases: all signatures, then all bodies."""

import ast
import os
import tokenize
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, TypeAlias

from explorer.analysis.well_formed import well_formed
from explorer.diagnostics import ParseError, did_you_mean
from explorer.ir.module import Member, Module, named
from explorer.script import limits, sizes
from explorer.script.dialects import FunctionDecorator
from explorer.script.ir import MetaVar, ModuleDecorator
from explorer.script.ir_builder.ir import ModuleFrame
from explorer.script.parser import Parser
from explorer.script.relax_expressions import GraphExpressions
from explorer.script.source import Script
from explorer.script.surroundings import known_names, read_statement

Definition: TypeAlias = ast.ClassDef | ast.FunctionDef
# A function, the names around it, and its decorator if Python has already evaluated that.
Entry: TypeAlias = tuple[ast.FunctionDef, Mapping[str, Any], FunctionDecorator | None]

_DECORATOR_NAMES = ("ir_module", "function", "prim_func")


def parse(text: str, name: str | None = None, *, filename: str = "<script>") -> Module:
    """The module that a TVMScript text defines. The text is read, and never run.

    Functions outside any class become a module that holds them. If the text defines several
    modules, `name` picks one.
    """
    if not isinstance(text, str):
        hint = "Read a file with explorer.load(path)."
        raise ParseError(f"Expected TVMScript text, but got {type(text).__name__}.", hint=hint)
    names = known_names()
    parser = Parser(Script(text, filename), names)
    with reading(parser):
        found = list(_definitions(parser, parser.script.statements, names))
        chosen = _choose(parser, found, name)
        node, parser.outside = chosen[0]
        if isinstance(node, ast.ClassDef):
            return read_module(parser, node, parser.evaluate(node.decorator_list[-1]))
        members = [(node, names, None) for node, names in chosen]
        return read_functions(parser, members)


def load(path: str | os.PathLike[str], name: str | None = None) -> Module:
    """The module that a file of TVMScript defines."""
    if not isinstance(path, str | os.PathLike):
        raise ParseError(f"Expected the path of a file, but got {type(path).__name__}.")
    try:
        with tokenize.open(path) as file:
            text = file.read(limits.SOURCE_CHARACTERS + 1)
    except OSError as error:
        raise ParseError(f"Cannot read {path}: {error.strerror or error}.") from None
    except (SyntaxError, ValueError) as error:
        raise ParseError(f"{path} is not a text file that Python can read: {error}.") from None
    return parse(text, name, filename=os.fspath(path))


@contextmanager
def reading(parser: Parser) -> Iterator[None]:
    """Makes `parser` the one that builds, and that reads quoted sizes."""
    parser.dialect = GraphExpressions()  # between functions, expressions are sizes and types
    token = sizes.quoted_reader.set(parser.quoted)
    try:
        with parser.builder, parser.scope():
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
    with parser.at(node), ModuleFrame(node.name) as frame:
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
    return _check(module) if decorator.check_well_formed else module


def read_functions(parser: Parser, members: Sequence[Entry]) -> Module:
    """Functions outside any class, as one module."""
    with ModuleFrame() as frame:
        checked = _read_members(parser, frame, members)
    module: Module = parser.builder.get()
    if len(module.functions) == 1:  # a lone graph function goes by the name that it exports
        for function in module.graphs.values():
            if (name := function.attrs.get("global_symbol", function.name)) != function.name:
                module = Module({str(name): named(function, str(name))})
    return _check(module) if checked else module


def _check(module: Module) -> Module:
    for problem in well_formed(module).problems:
        raise ParseError(problem.message, problem.span, hint=problem.hint)
    return module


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


def _definitions(
    parser: Parser, body: Sequence[ast.stmt], names: dict[str, Any]
) -> Iterator[tuple[Definition, dict[str, Any]]]:
    """Each definition, with the names as they are when Python would reach it."""
    found = False
    inner: list[tuple[Sequence[ast.stmt], ast.stmt]] = []
    for node in body:
        parser.outside = names
        if isinstance(node, Definition) and _is_definition(parser, node):
            found = True
            yield node, dict(names)
        else:
            read_statement(parser, names, node)
            if isinstance(node, ast.FunctionDef | ast.If | ast.With | ast.Try):
                inner.append((node.body, node))
            elif isinstance(node, ast.ClassDef):
                for member in node.body:
                    if isinstance(member, ast.FunctionDef) and _is_definition(parser, member):
                        message = f"The class `{node.name}` holds TVMScript, but is no module."
                        raise parser.error(node, message, "Put @I.ir_module above it.")
    if not found:  # a program may also sit in a driver function, or under `if __name__ ...`
        for statements, owner in inner:
            local = dict(names)
            if isinstance(owner, ast.FunctionDef):
                for arg in ast.walk(owner.args):
                    if isinstance(arg, ast.arg):
                        local.pop(arg.arg, None)
            yield from _definitions(parser, statements, local)


def _is_definition(parser: Parser, node: Definition) -> bool:
    if not node.decorator_list:
        return False
    written = node.decorator_list[-1]
    written = written.func if isinstance(written, ast.Call) else written
    try:
        value = parser.evaluate(written)
    except ParseError:
        # A misspelt decorator of ours is an error to report, not some other Python to pass over.
        root = written.value if isinstance(written, ast.Attribute) else None
        is_ours = isinstance(root, ast.Name) and root.id in ("I", "R", "T")
        return is_ours or getattr(written, "attr", getattr(written, "id", "")) in _DECORATOR_NAMES
    return isinstance(value, ModuleDecorator | FunctionDecorator)


def _choose(parser: Parser, found: list[tuple[Definition, Any]], name: str | None) -> Any:
    if name is not None:
        named = [entry for entry in found if entry[0].name == name]
        if not named:
            hint = did_you_mean(name, [node.name for node, _ in found])
            raise ParseError(f"The text defines no module or function `{name}`.", hint=hint)
        return named[-1:]
    if not found:
        for node in parser.script.statements:
            if isinstance(node, ast.FunctionDef):
                parser.decorator_of(node)
        hint = "A program is a class under @I.ir_module, or a function under @R.function."
        raise ParseError("The text defines no program.", hint=hint)
    modules = [entry for entry in found if isinstance(entry[0], ast.ClassDef)]
    if len(modules) > 1:
        listed = ", ".join(f"`{node.name}`" for node, _ in modules)
        hint = f'Pick one, as in parse(text, name="{modules[0][0].name}").'
        raise parser.error(modules[1][0], f"The text defines several modules: {listed}.", hint)
    return modules or found
