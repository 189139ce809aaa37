"""Roughly how long a kernel's loops are, without running them."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from explorer.diagnostics import RunError
from explorer.interpreter.scalars import evaluate, numpy_type
from explorer.ir.inference import signature_of
from explorer.ir.loop_walk import all_statements, bodies_in
from explorer.ir.loops import Block, For, Kernel, Let, Statements, Store
from explorer.ir.scalar import Expr
from explorer.ir.walk import names_in_type
from explorer.symbolic import Symbol


def size_values(kernel: Kernel, sizes: Mapping[str, int]) -> dict[Symbol, Any]:
    """The kernel's sizes and scalar parameters, looked up by name. Any that is missing is 1."""
    names = [name for type in signature_of(kernel).params or () for name in names_in_type(type)]
    symbols = (name for name in (*names, *kernel.params) if isinstance(name, Symbol))
    return {x: np.asarray(sizes.get(x.name, 1)).astype(numpy_type(x.dtype))[()] for x in symbols}


def typical_extents(kernel: Kernel, sizes: Mapping[str, int]) -> dict[For, int]:
    """Each loop's extent, half-way through the loops around it; 1 if it depends on data."""
    values, extents = size_values(kernel, sizes), {}

    def guess(expr: Expr) -> Any:
        with suppress(KeyError, RunError), np.errstate(all="ignore"):
            return evaluate(expr, values, {})
        return numpy_type(expr.dtype)(1)

    for statement in all_statements(kernel.body):
        match statement:
            case For(var, start, extent):
                extents[statement] = max(int(guess(extent)), 0)
                values[var] = guess(start) + max(extents[statement] - 1, 0) // 2
            case Let(var, value):
                values[var] = guess(value)
            case Block(_, axes):
                values.update([(axis.var, guess(axis.value)) for axis in axes])
    return extents


def count_stores(body: Statements, extents: Mapping[For, int]) -> int:
    """How many stores `body` makes if every test passes, leaving out the `init` of blocks."""
    total = 0
    for statement in body:
        bodies = (statement.body,) if isinstance(statement, Block) else bodies_in(statement)
        inside = sum(count_stores(inner, extents) for inner in bodies)
        repeats = extents[statement] if isinstance(statement, For) else 1
        total += repeats * inside + isinstance(statement, Store)
    return total
