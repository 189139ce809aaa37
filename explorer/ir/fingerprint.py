"""Equality up to renaming.

A fingerprint is a program with each name that it defines replaced by a number, in order of
definition. Two programs differ only in their names exactly when their fingerprints are equal.
Names from outside stay themselves, so two closures over different variables differ.
"""

from collections import Counter
from collections.abc import Container, Hashable, Iterable, Mapping
from dataclasses import fields, is_dataclass
from typing import Any

from explorer.ir.graph import Binding, Constant, Function, GlobalVar, MatchCast, Var
from explorer.ir.identity import Node, NodeId
from explorer.ir.loops import Alloc, Axis, For, Kernel, Let, View
from explorer.ir.module import Module
from explorer.ir.scalar import Buffer, Literal
from explorer.ir.types import FuncType
from explorer.ir.walk import definable_symbols
from explorer.symbolic import Apply, Compound, Symbol


def fingerprint(node: object, in_scope: Container[object] = ()) -> Hashable:
    """`in_scope` are the symbols defined around `node`, which it can only refer to."""
    return _Numbering(in_scope).visit(node)


def structural_equal(a: object, b: object) -> bool:
    """Whether two modules or functions are the same but for the names of their variables.

    Function names, attributes, types, block boundaries and the order of operands all count.
    A lone function equals the module that holds only it.
    """
    if isinstance(a, Module) != isinstance(b, Module):
        module, lone = (a, b) if isinstance(a, Module) else (b, a)
        assert isinstance(module, Module)
        return [fingerprint(f) for f in module.functions.values()] == [fingerprint(lone)]
    return a is b or fingerprint(a) == fingerprint(b)


def first_difference(a: object, b: object) -> tuple[NodeId, NodeId] | None:
    """The first pair of bindings, statements or functions that differ, innermost first."""
    left, right = _Numbering(()), _Numbering(())
    left.visit(a)
    right.visit(b)
    for (x, x_print), (y, y_print) in zip(left.finished, right.finished, strict=False):
        if x_print != y_print:
            return x, y
    return None


class _Numbering:
    def __init__(self, in_scope: Container[object]) -> None:
        self._in_scope = in_scope
        self._numbers: dict[object, Hashable] = {}
        self._count = 0
        self.finished: list[tuple[NodeId, Hashable]] = []

    def _define(self, *names: object) -> None:
        for name in names:
            if name not in self._numbers and name not in self._in_scope:
                self._count += 1
                self._numbers[name] = ("name", self._count)

    def visit(self, node: Any) -> Hashable:
        match node:
            case Var() | Symbol() | Buffer():
                return self._numbers.get(node, node)
            case None | str() | int() | Constant() | Literal() | GlobalVar():
                return node
            case float():
                return repr(node)
            case tuple() | list():
                return tuple(map(self.visit, node))
            case Mapping():
                return tuple((key, self.visit(node[key])) for key in sorted(node))
            case Compound(terms):  # terms are sorted by name, so their order must not count
                return frozenset((self._unordered(product), weight) for product, weight in terms)
            case Apply(op, operands):
                return op, self.visit(operands) if op in ("//", "%") else self._unordered(operands)
            case Module():
                members = {(name, fingerprint(f)) for name, f in node.functions.items()}
                return frozenset(members), self.visit(node.attrs)
            case FuncType(params):
                return self._scoped(node, definable_symbols(params or ()))
            case Node():
                result = self._visit_node(node)
                self.finished.append((node.id, result))
                return result
            case Axis(var):
                self._numbers.pop(var, None)
                self._define(var)
            case MatchCast(_, target):
                self._define(*definable_symbols([target]))
        if is_dataclass(node) and not hasattr(node, "result_type"):
            return self._parts(node)
        return node  # type: ignore[no-any-return]  # an operator, which compares by value

    def _visit_node(self, node: Node) -> Hashable:
        match node:
            case Binding(var, value):
                self._define(var)
                return self.visit(value), self.visit(var.type)
            case Function(params):
                symbols = definable_symbols(param.type for param in params)
                return self._scoped(node, [*params, *symbols], [param.type for param in params])
            case Kernel(params):
                self._define(*params)
                shapes = [param.shape for param in params if isinstance(param, Buffer)]
                self._define(*(dim for shape in shapes for dim in shape if isinstance(dim, Symbol)))
                return tuple(map(self._describe, params)), self._parts(node)
            case For(name) | Let(name) | Alloc(name) | View(name):
                self._numbers.pop(name, None)  # sibling loops may share a variable
                self._define(name)
                return self._describe(name), self._parts(node)
        return self._parts(node)

    def _scoped(self, node: Any, names: list[Any], extra: object = None) -> Hashable:
        new = [name for name in names if name not in self._numbers]
        self._define(*new)
        result = self.visit(extra), self._parts(node)
        for name in new:
            self._numbers.pop(name, None)
        return result

    def _describe(self, name: Buffer | Symbol) -> Hashable:
        if isinstance(name, Buffer):
            return self.visit(name.shape), name.dtype, name.scope
        return name.dtype

    def _parts(self, node: Any) -> Hashable:
        ignored = ("id", "span", "name") if isinstance(node, Function | Kernel) else ("id", "span")
        compared = (f.name for f in fields(node) if f.compare and f.name not in ignored)
        return type(node), *(self.visit(getattr(node, name)) for name in compared)

    def _unordered(self, items: Iterable[object]) -> Hashable:
        return frozenset(Counter(map(self.visit, items)).items())
