"""Finding the modules and functions in a text that may hold other Python too."""

import ast
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from explorer.diagnostics import ParseError, did_you_mean
from explorer.script.dialects import FunctionDecorator
from explorer.script.ir import ModuleDecorator
from explorer.script.parser import Parser
from explorer.script.surroundings import forget, read_statement

_DECORATOR_NAMES = ("ir_module", "function", "prim_func")


class Definition(NamedTuple):
    node: ast.ClassDef | ast.FunctionDef
    outside: dict[str, Any]  # the names as they are when Python would reach it


def find_program(parser: Parser, names: dict[str, Any], wanted: str | None) -> list[Definition]:
    """The one module of the text, or else its functions."""
    found = list(_definitions(parser, parser.script.statements, names))
    if wanted is not None:
        named = [definition for definition in found if definition.node.name == wanted]
        if not named:
            hint = did_you_mean(str(wanted), [node.name for node, _ in found])
            raise ParseError(f"The text defines no module or function `{wanted}`.", hint=hint)
        return named[-1:]
    if not found:
        parser.outside = names
        for node in parser.script.statements:
            if isinstance(node, ast.FunctionDef):
                parser.decorator_of(node)  # says what is wrong with its decorator
        hint = "A program is a class under @I.ir_module, or a function under @R.function."
        raise ParseError("The text defines no program.", hint=hint)
    modules = [definition for definition in found if isinstance(definition.node, ast.ClassDef)]
    if len(modules) > 1:
        listed = ", ".join(f"`{node.name}`" for node, _ in modules[:10])
        hint = f'Pick one, as in parse(text, name="{modules[0].node.name}").'
        raise parser.error(modules[1].node, f"The text defines several modules: {listed}.", hint)
    return modules or found


def _definitions(
    parser: Parser, body: Sequence[ast.stmt], names: dict[str, Any]
) -> Iterator[Definition]:
    def snapshot() -> dict[str, Any]:
        parser.budget.spend(len(names) // 8)
        return dict(names)

    found = False
    inner: list[tuple[Any, dict[str, Any]]] = []
    for node in body:
        parser.outside = names
        if isinstance(node, ast.ClassDef | ast.FunctionDef) and _is_definition(parser, node):
            found = True
            yield Definition(node, snapshot())
            continue
        if isinstance(node, ast.If | ast.With | ast.Try):
            inner.append((node, snapshot()))
        elif isinstance(node, ast.FunctionDef):
            inner.append((node, names))  # it runs later, and sees the names as they are by then
        elif isinstance(node, ast.ClassDef):
            _check_is_no_module(parser, node)
        read_statement(parser, names, node)
    if found:
        return

    # A program may also sit in a driver function, or under `if __name__ == "__main__":`.
    for owner, around in inner:
        if any(getattr(part, "decorator_list", None) for s in owner.body for part in ast.walk(s)):
            parser.budget.spend(len(around) // 8)
            local = dict(around)
            for header in (getattr(owner, "args", None), *getattr(owner, "items", ())):
                if header is not None:
                    forget(parser, local, header, parser.span(owner))
            yield from _definitions(parser, owner.body, local)


def _is_definition(parser: Parser, node: ast.ClassDef | ast.FunctionDef) -> bool:
    if not node.decorator_list:
        return False
    written = node.decorator_list[-1]
    written = written.func if isinstance(written, ast.Call) else written
    try:
        return isinstance(parser.evaluate(written), ModuleDecorator | FunctionDecorator)
    except ParseError:
        # A misspelt decorator of ours is an error to report, not some other Python to pass over.
        match written:
            case ast.Attribute(ast.Name("I" | "R" | "T")):
                raise
            case ast.Attribute(attr=name) | ast.Name(name) if name in _DECORATOR_NAMES:
                raise
        return False


def _check_is_no_module(parser: Parser, node: ast.ClassDef) -> None:
    if any(isinstance(f, ast.FunctionDef) and _is_definition(parser, f) for f in node.body):
        message = f"The class `{node.name}` holds TVMScript, but is not marked as a module."
        place = node.decorator_list[-1] if node.decorator_list else node
        raise parser.error(place, message, "Put @I.ir_module above it.")
