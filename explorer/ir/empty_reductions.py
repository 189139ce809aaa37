"""A sum of nothing is zero, though a loop that never runs would never reach the block's `init`.

Programs keep the familiar nest, so that they print and schedule as usual. Whatever runs a kernel
first spells the empty case out:

    for i in range(m):                    for i in range(m):
        for k in range(n):         =>         if n <= 0: S[i] = 0
            init: S[i] = 0                    for k in range(n): ...
            S[i] += X[i, k]
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import reduce

from explorer.ir.arithmetic import binary
from explorer.ir.loop_walk import all_statements, parts_in, rebuild, subexpressions, symbols_of
from explorer.ir.loops import (
    Alloc,
    Attribute,
    Block,
    For,
    IfElse,
    Kernel,
    Let,
    Statement,
    Statements,
    Store,
    View,
)
from explorer.ir.scalar import Binary, Expr, Literal, Load, Not
from explorer.symbolic import Symbol


def with_empty_reductions(kernel: Kernel, only: Block | None = None) -> Kernel:
    """`kernel`, with each reduction that may be empty preceded by its `init` for that case."""
    if not any(isinstance(s, Block) and s.init for s in all_statements(kernel.body)):
        return kernel
    body = _visit(kernel.body, frozenset(), only)
    return kernel if body == kernel.body else replace(kernel, body=body)


def _visit(body: Statements, outer: frozenset[Symbol], only: Block | None) -> Statements:
    result: list[Statement] = []
    for statement in body:
        if isinstance(statement, For):
            for block, loops in _reductions((statement,)):
                stepping = symbols_of(*(a.value for a in block.axes if a.kind == "reduce"))
                is_outermost = statement.var in stepping and not stepping & outer
                if is_outermost and (only is None or only.id == block.id):
                    result += _start(block, loops, stepping)
        if isinstance(statement, Let) and symbols_of(statement.value) & outer:
            outer |= {statement.var}  # it moves with the loops around it
        inside = outer | {statement.var} if isinstance(statement, For) else outer
        fields = ("then", "otherwise") if isinstance(statement, IfElse) else ("body",)
        if isinstance(statement, For | Block | Attribute | IfElse):
            for field in fields:
                if (new := _visit(old := getattr(statement, field), inside, only)) != old:
                    statement = replace(statement, **{field: new})  # type: ignore[arg-type]
        result.append(statement)
    return tuple(result)


def _reductions(body: Statements) -> Iterator[tuple[Block, tuple[For, ...]]]:
    """Each block in `body` that has an `init`, with the loops that lead to it.

    They will be used ahead of those loops. So the names that are given on the way are written
    out, and the conditions on the way join the block's guard.
    """
    values: dict[Symbol, Expr] = {}
    for statement in body:
        found: list[tuple[Block, tuple[For, ...]]] = []
        match statement:
            case Let(var, value):
                values[var] = rebuild(value, values)
            case Block() if statement.init:
                found = [(statement, ())]
            case For():
                found = [(x, (statement, *loops)) for x, loops in _reductions(statement.body)]
            case IfElse(condition, then, otherwise):
                for test, side in ((condition, then), (Not(condition), otherwise)):
                    for block, loops in _reductions(side):
                        where = conjunction([test, *conjuncts(block.where)])
                        found.append((replace(block, where=where), loops))
        for block, loops in found:
            if values:
                block = rebuild(block, values)
                loops = tuple(rebuild(replace(loop, body=()), values) for loop in loops)
            yield block, loops


def _start(block: Block, loops: tuple[For, ...], stepping: set[Symbol]) -> list[Statement]:
    spatial = tuple(axis for axis in block.axes if axis.kind != "reduce")
    kept = [loop for loop in loops if loop.var not in stepping]
    inner = {loop.var for loop in loops}
    extents = [axis.extent for axis in block.axes if axis.kind == "reduce"]
    extents += [loop.extent for loop in loops if loop.var in stepping]
    doubtful = [
        extent
        for extent in dict.fromkeys(extents)
        if not (isinstance(extent, Literal) and extent.value > 0) and not symbols_of(extent) & inner
    ]
    needed = symbols_of(
        *(a.value for a in spatial), *(x for f in kept for x in (f.start, f.extent))
    )
    if not doubtful or needed & stepping & inner:
        return []

    guards = [test for test in conjuncts(block.where) if not symbols_of(test) & stepping & inner]
    starts = {axis.var: axis.start for axis in block.axes if axis.kind == "reduce"}
    init = rebuild(block.init, starts)
    own = {s.buffer for s in all_statements(loops[:1]) if isinstance(s, Alloc | View)}
    own -= {s.buffer for s in all_statements(init) if isinstance(s, Alloc | View)}
    used = [part for s in all_statements(init) for part in (s, *parts_in(s))]
    used += subexpressions(*guards)
    if any(isinstance(x, Load | Store) and x.buffer in own for x in used):
        return []  # that memory exists only while the loop runs
    nest: Statement = Block(
        f"{block.name}_empty", spatial, init, where=conjunction(guards), span=block.span
    )
    for loop in reversed(kept):
        nest = replace(loop, body=(nest,))
    renamed = [*(loop.var for loop in kept), *(axis.var for axis in spatial)]
    fresh = {var: Symbol(var.name, var.dtype, signed=var.signed) for var in renamed}
    empty = reduce(lambda a, b: binary("or", a, b), [binary("<=", n, 0) for n in doubtful])
    return [IfElse(empty, (rebuild(nest, fresh, copy=True),), span=block.span)]


def conjuncts(condition: Expr | None) -> list[Expr]:
    """The tests that `condition` joins with `and`."""
    if isinstance(condition, Binary) and condition.op == "and":
        return conjuncts(condition.left) + conjuncts(condition.right)
    return [] if condition is None else [condition]


def conjunction(tests: list[Expr]) -> Expr | None:
    return reduce(lambda a, b: Binary("and", a, b), tests) if tests else None
