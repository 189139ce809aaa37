"""Tails: a loop that was split with a guard runs its whole pieces first, and tests none of them.

for i in range(ceil(n / 8)):              for i in range(n // 8):
    for j in vectorized(8):         =>        for j in vectorized(8): ...
        if i * 8 + j < n: ...             if n % 8 > 0, with i = n // 8:
                                              for j in vectorized(n % 8): ...
"""

from dataclasses import dataclass, replace

from explorer.codegen.emitter import Emitter
from explorer.codegen.expressions import evaluate
from explorer.ir import dtypes
from explorer.ir.arithmetic import binary, literal
from explorer.ir.empty_reductions import conjunction, conjuncts
from explorer.ir.loop_walk import subexpressions, substitute_expr
from explorer.ir.loops import Block, For, IfElse, Let, Statement, Statements
from explorer.ir.scalar import Binary, Expr, Literal
from explorer.symbolic import Symbol

_MOST_GUARDS = 3  # each may double the code


@dataclass(frozen=True)
class _Split:
    """`guard` says `outer * width + inner < length`, and is on the only block in these loops."""

    guard: Expr
    inner: For
    width: int
    length: Expr


def whole_pieces_then_tail(e: Emitter, loop: For) -> Statements | None:
    """What to run in place of `loop`, if it is the outer part of such a split."""
    split = _split_at(loop) if loop.kind == "serial" and not (e.lanes or e.code.is_gpu) else None
    if not split or not _covers_just_the_length(e, loop, split):
        return None
    whole, left = (binary(op, split.length, split.width) for op in ("//", "%"))
    pieces = replace(loop, extent=whole, body=_unguarded(loop.body, split, split.inner.extent))
    last = replace(
        loop, start=whole, extent=literal(1, whole.dtype), body=_unguarded(loop.body, split, left)
    )
    return pieces, IfElse(binary(">", left, 0), (last,), id=loop.id, span=loop.span)


def _split_at(outer: For) -> _Split | None:
    nest: list[For] = []
    lets: list[Let] = []
    node: Statement | None = outer
    while isinstance(node, For) and node.body:
        nest.append(node)
        *before, node = node.body
        for statement in before:
            if not isinstance(statement, Let):
                return None
            lets.append(statement)

    guards = conjuncts(node.where) if isinstance(node, Block) else []
    if not 0 < len(guards) <= _MOST_GUARDS:
        return None
    named: dict[Symbol, Expr] = {}
    for let in lets:
        named[let.var] = substitute_expr(let.value, named)
    inside = {loop.var for loop in nest}
    spread = {x.var: x for x in nest if x.kind in ("unroll", "vectorized") and _is_from_zero(x)}
    for guard in guards:
        match substitute_expr(guard, named):
            case Binary("<", Binary("+", Binary("*", i, Literal(int(width))), Symbol() as j), n):
                is_steady = all(_is_harmless(x) and x not in inside for x in subexpressions(n))
                is_piece = j in spread and spread[j].extent == Literal(width, j.dtype)
                if i is outer.var and _is_from_zero(outer) and is_piece and is_steady and width > 1:
                    return _Split(guard, spread[j], width, n)
    return None


def _is_harmless(part: Expr) -> bool:
    """Whether it can be evaluated ahead of the loop: it reads no memory, and cannot fail."""
    if isinstance(part, Binary):
        return part.op in ("+", "-", "*", "min", "max")
    return isinstance(part, Symbol | Literal)


def _is_from_zero(loop: For) -> bool:
    return loop.start == Literal(0, loop.var.dtype)


def _covers_just_the_length(e: Emitter, outer: For, split: _Split) -> bool:
    """Whether `outer` has as many iterations as the length needs, and no index wraps around."""
    trips, length = (e.integers.exact(evaluate(e, x)) for x in (outer.extent, split.length))
    room = dtypes.integer_range(outer.var.dtype)[1] - split.width
    is_exact = trips == (length + split.width - 1) // split.width
    return is_exact and e.prover.proves(length) and e.prover.proves(room - length)


def _unguarded(body: Statements, split: _Split, extent: Expr) -> Statements:
    *before, last = body
    if isinstance(last, Block):
        others = [guard for guard in conjuncts(last.where) if guard != split.guard]
        return (*before, replace(last, where=conjunction(others)))
    assert isinstance(last, For)
    own = extent if last is split.inner else last.extent
    return (*before, replace(last, extent=own, body=_unguarded(last.body, split, extent)))
