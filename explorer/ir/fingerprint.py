"""Equality up to renaming.

A fingerprint is a program with each name that it defines replaced by a number, in order of
definition. Two programs differ only in their names exactly when their fingerprints are equal.
Names from outside stay themselves, so two closures over different variables differ.
"""

from collections import Counter
from collections.abc import Container, Hashable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import fields, is_dataclass, replace
from functools import cache
from typing import Any, cast

import numpy as np

from explorer.ir.allocation import building_nodes
from explorer.ir.graph import (
    Binding,
    BindingBlock,
    Call,
    Constant,
    Function,
    GlobalVar,
    MatchCast,
    Var,
    is_operator,
)
from explorer.ir.identity import Node, NodeId
from explorer.ir.loop_walk import owned_allocs
from explorer.ir.loops import Alloc, Axis, Block, For, Kernel, Let, Statements, View
from explorer.ir.module import Module
from explorer.ir.regions import without_implied_regions
from explorer.ir.scalar import Binary, Buffer, Cast, Literal, Load
from explorer.ir.types import FuncType, TensorType
from explorer.ir.walk import definable_symbols
from explorer.symbolic import Apply, Compound, Symbol

_NAMES = {Var, Symbol, Buffer}
_ATOMS = {type(None), str, int, Constant, Literal, GlobalVar}
_RECORDS = {Call, TensorType, Binary, Load, Cast}  # nothing but their fields


@building_nodes()
def fingerprint(node: object, in_scope: Container[object] = ()) -> Hashable:
    """`in_scope` are the symbols defined around `node`, which it can only refer to."""
    return _Numbering(in_scope).visit(node)


def structural_equal(a: object, b: object) -> bool:
    """Whether two modules or functions are the same but for the names of variables and blocks.

    Function names, attributes, types, block boundaries and the order of operands all count.
    A lone function equals the module that holds only it.
    """
    if isinstance(a, Module) != isinstance(b, Module):
        a, b = only_member(a), only_member(b)
    if a is b:
        return True
    if isinstance(a, Module) and isinstance(b, Module):  # most members are one and the same
        if a.functions.keys() != b.functions.keys() or fingerprint(a.attrs) != fingerprint(b.attrs):
            return False
        return all(structural_equal(a[name], b[name]) for name in a)
    if isinstance(a, Function) and isinstance(b, Function) and _outline(a) != _outline(b):
        return False
    return fingerprint(a) == fingerprint(b)


def _outline(function: Function) -> list[object]:
    """Quick to find, and enough to tell most functions apart."""
    values = (binding.value for binding in function.bindings)
    return [isinstance(v, Call) and is_operator(v.callee) and v.callee for v in values]


def only_member(program: object) -> object:
    """The function of a module that holds nothing else. Anything else comes back as it is."""
    if isinstance(program, Module) and len(program.functions) == 1 and not program.attrs:
        return next(iter(program.functions.values()))
    return program


def first_difference(a: object, b: object) -> tuple[NodeId, NodeId] | None:
    """Where two functions first differ: in a signature, or else in the innermost node."""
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
                self._numbers[name] = (Symbol, self._count, getattr(name, "dtype", None))

    def _redefine(self, name: Buffer | Symbol) -> None:
        self._numbers.pop(name, None)  # sibling loops may share a variable
        self._define(name)

    @contextmanager
    def _scope(self, names: Iterable[object]) -> Iterator[None]:
        new = [name for name in names if name not in self._numbers]
        self._define(*new)
        yield
        for name in new:
            self._numbers.pop(name, None)

    def visit(self, node: Any) -> Hashable:
        kind = type(node)  # the commonest kinds come first, and are told apart without a `match`
        if kind in _NAMES:
            return self._numbers.get(node, node)
        if kind in _ATOMS:
            return cast(Hashable, node)
        if kind is tuple:
            return tuple(map(self.visit, node))
        if kind in _RECORDS:
            return self._parts(node)
        match node:
            case Var() | Symbol() | Buffer():
                return self._numbers.get(node, node)
            case bool() | float():  # Python holds that True == 1 == 1.0 and 0.0 == -0.0
                return float, repr(node)
            case _ if isinstance(node, str | int) or is_operator(node):
                return cast(Hashable, node)
            case tuple() | list():
                return tuple([self.visit(item) for item in node])
            case Node():
                result = self._visit_node(node)
                self.finished.append((node.id, result))
                return result
            case Compound(terms):  # terms are sorted by name, so their order must not count
                return frozenset((self._unordered(product), weight) for product, weight in terms)
            case Apply(op, operands):
                return op, self.visit(operands) if op in ("//", "%") else self._unordered(operands)
            case FuncType(params):
                with self._scope(definable_symbols(params or ())):
                    return self._parts(node)
            case BindingBlock(bindings, is_dataflow, outputs):
                return self.visit(bindings), is_dataflow, self._unordered(outputs)
            case Axis(var):
                self._redefine(var)
            case MatchCast(source, target):
                read = self.visit(source)
                self._define(*definable_symbols([target]))
                return MatchCast, read, self.visit(target)
            case Module():
                members = {(name, fingerprint(f)) for name, f in node.functions.items()}
                return frozenset(members), self.visit(node.attrs)
            case Mapping():
                return frozenset((key, self.visit(value)) for key, value in node.items())
            case np.ndarray():
                return Constant(node)
        return self._parts(node) if is_dataclass(node) else cast(Hashable, node)

    def _visit_node(self, node: Node) -> Hashable:
        match node:
            case Binding(var, value):
                self._define(var)
                return self.visit(value), self.visit(var.type)
            case Function(params):
                types = [param.type for param in params]
                with self._scope([*params, *definable_symbols(types)]):
                    signature = self.visit((types, node.pure, node.attrs))
                    self.finished.append((node.id, signature))
                    return signature, self.visit(node.body), self.visit(node.return_type)
            case Kernel(params):
                shapes = [param.shape for param in params if isinstance(param, Buffer)]
                self._define(*params, *(d for s in shapes for d in s if isinstance(d, Symbol)))
                signature = (*map(self._describe, params), self.visit(node.attrs))
                self.finished.append((node.id, signature))
                return signature, self.visit(_allocs_first(node.body)), node.return_dtype
            case Block():
                block = without_implied_regions(node)
                return self._parts(replace(block, name="", body=_allocs_first(block.body)))
            case For(name) | Let(name) | Alloc(name) | View(name):
                self._redefine(name)
                return self._describe(name), self._parts(node)
        return self._parts(node)

    def _describe(self, name: Buffer | Symbol) -> Hashable:
        if isinstance(name, Buffer):
            return self.visit(name.shape), name.dtype, name.scope
        return name.dtype

    def _parts(self, node: Any) -> Hashable:
        return type(node), *[self.visit(getattr(node, name)) for name in _compared(node.__class__)]

    def _unordered(self, items: Iterable[object]) -> Hashable:
        return frozenset(Counter(map(self.visit, items)).items())


@cache
def _compared(cls: Any) -> tuple[str, ...]:
    return tuple(f.name for f in fields(cls) if f.compare and f.name not in ("id", "span"))


def _allocs_first(body: Statements) -> Statements:
    """A block's scratch buffers are its own wherever they are written."""
    allocs = dict.fromkeys(owned_allocs(body))
    return (*allocs, *(statement for statement in body if statement not in allocs))
