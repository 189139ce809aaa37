"""The Python around a program in a text: imports and constants are read, and nothing is run."""

import ast
import typing
from collections.abc import Iterator, Sequence
from functools import cache
from types import SimpleNamespace
from typing import Any

import numpy as np

from explorer.diagnostics import ExplorerError, ParseError, Span
from explorer.script import ir, relax, tir
from explorer.script.evaluator import SIGNS
from explorer.script.namespaces import MISSING, member
from explorer.script.parser import Parser, Unavailable
from explorer.script.python_values import BUILTINS, MATH, NUMPY

_USE_DECORATORS = "Write the value out, or run the file with the decorators of explorer.script."


def _size_variable(name: str, bound: object = None) -> Any:
    if not isinstance(name, str):
        raise ParseError("TypeVar takes the name of a size, in quotes.")
    return typing.TypeVar(name)


@cache
def _packages() -> dict[str, Any]:
    dialects = {"relax": relax, "tir": tir, "tirx": tir}
    script = SimpleNamespace(ir=ir, ir_module=ir.ir_module, **dialects)
    script.parser = SimpleNamespace(**vars(script))
    compiler = SimpleNamespace(script=script, ir=ir, **dialects)
    return {
        **{"tvm": compiler, "explorer": compiler, "math": MATH, "numpy": NUMPY},
        "typing": SimpleNamespace(TypeVar=_size_variable),
    }


def known_names() -> dict[str, Any]:
    """What needs no import. Printed programs have theirs commented out."""
    return {
        **BUILTINS,
        **{"I": ir, "R": relax, "T": tir, "relax": relax, "tir": tir, "tvm": _packages()["tvm"]},
        **{"Tensor": relax.Tensor, "Tuple": relax.Tuple, "Shape": relax.Shape, "Object": relax.Any},
        "TypeVar": _size_variable,
        "metadata": Unavailable(
            "The data of this constant is not in the text: TVM left it out when printing.",
            "Write it as R.const([...], dtype), or make it a parameter of the function.",
        ),
    }


def read_statement(parser: Parser, names: dict[str, Any], node: ast.stmt) -> None:
    """Record in `names` what `node` would bind, or else that this cannot be known."""
    try:
        if isinstance(getattr(node, "value", None), ast.BinOp | ast.Call | ast.ListComp):
            parser.budget.spend(0)  # a failure here is passed over, so the work must not start
        match node:
            case ast.Import(aliases):
                for alias in aliases:
                    path = alias.name if alias.asname else alias.name.partition(".")[0]
                    _import(parser, names, alias.asname or path, path, node)
            case ast.ImportFrom(package, aliases):
                for alias in aliases:
                    path = f"{package}.{alias.name}"
                    _import(parser, names, alias.asname or alias.name, path, node)
            case ast.Assign(targets, value):
                _assign(parser, names, targets, parser.evaluate(value))
            case ast.AnnAssign(target, _, ast.expr() as value):
                _assign(parser, names, [target], parser.evaluate(value))
            case ast.AugAssign(ast.Name(name), op, value) if isinstance(names.get(name), int):
                names[name] = parser.binary(SIGNS[type(op)], names[name], parser.evaluate(value))
            case _:
                forget(parser, names, node, parser.span(node))
    except (ExplorerError, ArithmeticError, TypeError, ValueError):
        forget(parser, names, node, parser.span(node))


def _import(parser: Parser, names: dict[str, Any], name: str, path: str, node: ast.stmt) -> None:
    package, *parts = path.split(".")
    value = _packages().get(package, MISSING)
    for part in parts:
        value = value if value is MISSING else member(value, part)
    if value is MISSING:
        message = f"`{name}` comes from `{path}`, and parsing imports nothing."
        value = Unavailable(message, _USE_DECORATORS, parser.span(node))
    names[name] = value


def _assign(parser: Parser, names: dict[str, Any], targets: Sequence[ast.expr], value: Any) -> None:
    parser.budget.name(value)
    for target in targets:
        names.update((name.id, part) for name, part in parser.unpack(target, value))


def forget(parser: Parser, names: dict[str, Any], node: ast.AST, place: Span) -> None:
    """Mark whatever `node` may change as unknown."""
    changed = set(_rebound_by(node))
    for name in _altered_by(node):
        if isinstance(value := names.get(name), list | dict | np.ndarray):
            parser.budget.spend(len(names) // 8)
            changed.update(alias for alias, other in names.items() if other is value)
    for name in changed:
        message = f"The value of `{name}` cannot be known without running the file."
        names[name] = Unavailable(message, _USE_DECORATORS, place)


def _rebound_by(node: ast.AST) -> Iterator[str]:
    if isinstance(node, ast.FunctionDef | ast.ClassDef):
        yield node.name
        yield from (name for p in ast.walk(node) if isinstance(p, ast.Global) for name in p.names)
        return
    for part in ast.walk(node):
        match part:
            case ast.Name(name, ast.Store() | ast.Del()) | ast.arg(name):
                yield name


def _altered_by(node: ast.AST) -> Iterator[str]:
    """The names of the lists that `node` may change in place."""
    for part in ast.walk(node):
        match part:
            case ast.Subscript(ast.Name(name), _, ast.Store() | ast.Del()):
                yield name
            case ast.AugAssign(ast.Name(name)) | ast.Call(ast.Attribute(ast.Name(name))):
                yield name
            case ast.Expr(ast.Call(ast.Name(callee), args)) if callee != "print":
                yield from (arg.id for arg in args if isinstance(arg, ast.Name))
