"""Checking every access of a run that is too long for the interpreter.

The kernel is rewritten to check itself, and compiled. Each buffer gets *shadows*: buffers of the
same shape that say where an element's value came from, and which iteration of a parallel loop
first used it. The new kernel runs serially, and returns the number of the first hazard, or 0.
"""

from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any

from explorer.diagnostics import RunError, Span
from explorer.interpreter.extents import count_stores, typical_extents
from explorer.interpreter.kernels import bound_arguments
from explorer.ir import loops
from explorer.ir.arithmetic import as_expr, binary, cast
from explorer.ir.empty_reductions import with_empty_reductions
from explorer.ir.loop_walk import all_statements, expressions_in, map_bodies, operands_of
from explorer.ir.loops import Alloc, For, IfElse, Kernel, Let, Return, Statement, Statements, Store
from explorer.ir.scalar import Binary, Buffer, Expr, Literal, Load, Not, Select
from explorer.ir.threads import has_launch
from explorer.pipeline.verify.hazards.hazard import HazardError
from explorer.pipeline.verify.hazards.plain import ALWAYS, plain_body, steering
from explorer.pipeline.verify.hazards.watcher import is_exposed
from explorer.pipeline.verify.observe import copied
from explorer.symbolic import Symbol

_STORES = 3e8  # for an effort of 1
_ZERO, _ONE, _UNWRITTEN = (Literal(n, "int64") for n in (0, 1, -1))


def shadowed_call(
    kernel: Kernel, name: str, args: Sequence[Any], unwritten: Collection[int], effort: float
) -> HazardError | None:
    """Check one call, on copies. Memory that views or other kernels reach is not followed."""
    from explorer.runtime.library import KernelLibrary  # LLVM is loaded only if needed

    shares = any(isinstance(s, loops.View | loops.CallKernel) for s in all_statements(kernel.body))
    if shares or has_launch(kernel.body) or not is_exposed(kernel, unwritten):
        return None
    with suppress(RunError):  # the ordinary runs report errors
        sizes = {x.name: n for x, n in bound_arguments(name, kernel, args)[0].items()}
        if count_stores(kernel.body, typical_extents(kernel, sizes)) <= _STORES * effort:
            shadows = _Shadows(name)
            checking = KernelLibrary({name: shadows.kernel(kernel, unwritten)}, 1)[name]
            return shadows.hazards[int(checking(*copied(tuple(args))))]
    return None


@dataclass
class _Parallel:
    """Iterations are numbered by one clock, so those of this run of the loop are after `start`."""

    loop: For
    start: Symbol
    now: Symbol
    shared: set[Buffer]  # defined outside the loop, and written inside


class _Shadows:
    def __init__(self, name: str) -> None:
        self.hazards: list[HazardError | None] = [None]
        self._name, self._clock = name, Buffer("clock", (), "int64")
        self._origins: dict[Buffer, Buffer] = {}  # hold a hazard's number, 0 or _UNWRITTEN
        self._tainted: dict[Symbol, Symbol] = {}  # the same, for variables
        self._first_users: dict[tuple[Buffer, Statement, bool], Buffer] = {}  # writers, or readers
        self._running: list[_Parallel] = []
        self._doubt: Expr = _ZERO  # the origin of junk that decides whether this statement runs

    def kernel(self, kernel: Kernel, unwritten: Collection[int]) -> Kernel:
        self._params = [param for param in kernel.params if isinstance(param, Buffer)]
        body = plain_body(with_empty_reductions(kernel).body)
        loops = (s for s in all_statements(body) if isinstance(s, For))
        self._shared = {loop: _shared_by(loop) for loop in loops if loop.is_concurrent}
        start = [*_filled(self._clock, _ZERO)]
        for at, param in enumerate(kernel.params):
            start += self._shadow(param, at in unwritten) if isinstance(param, Buffer) else ()
        return Kernel(kernel.params, (*start, *self._body(body), Return(_ZERO)), {}, "int64")

    def _shadow(self, buffer: Buffer, is_blank: bool) -> Iterator[Statement]:
        if is_blank:
            self._origins[buffer] = replace(buffer, dtype="int64")
            yield from _filled(self._origins[buffer], _UNWRITTEN)
            yield _fill(buffer, cast(_ONE, buffer.dtype))  # harmless as an index or a divisor
        for loop in (loop for loop, shared in self._shared.items() if buffer in shared):
            for writes in (False, True):
                users = self._first_users[buffer, loop, writes] = replace(buffer, dtype="int64")
                yield from _filled(users, _ZERO)

    def _body(self, body: Statements) -> Statements:
        return tuple(checked for statement in body for checked in self._checked(statement))

    def _checked(self, statement: Statement) -> Iterator[Statement]:
        for load, condition in (x for e in expressions_in(statement) for x in _loads(e, ALWAYS)):
            if checks := tuple(self._races(load, writes=False)):
                yield IfElse(condition, checks)
        for expr in steering(statement):
            if (origin := self._origin(expr, statement.span)) != _ZERO:
                yield Let(found := Symbol("origin", signed=True), origin)
                yield IfElse(binary(">", found, 0), (Return(found),))
        match statement:
            case For(is_concurrent=True):
                yield from self._parallel(statement)
            case Alloc(buffer):
                yield from (statement, *self._shadow(buffer, is_blank=True))
            case Let(var, value):
                if (origin := self._origin(value, statement.span)) != _ZERO:
                    self._tainted[var] = Symbol("origin", signed=True)
                    yield Let(self._tainted[var], origin)
                yield statement
            case IfElse():
                yield from self._branch(statement)
            case Store(buffer, indices, value):
                yield from self._races(Load(buffer, indices), writes=True)
                origin = _any_of(self._origin(value, statement.span), self._doubt)
                yield Let(found := Symbol("origin", signed=True), origin)
                if buffer in self._params:
                    yield IfElse(binary(">", found, 0), (Return(found),))
                if buffer in self._origins:  # the store may change its own indices, so it is last
                    yield Store(self._origins[buffer], indices, found)
                yield statement
            case loops.Assert(condition) if self._doubt != _ZERO:
                yield IfElse(Not(condition), (Return(self._doubt),))
            case Return():
                yield Return(self._doubt)
            case For():
                yield replace(statement, body=self._body(statement.body), kind="serial", attrs={})
            case _:
                yield map_bodies(statement, self._body)

    def _branch(self, branch: IfElse) -> Iterator[Statement]:
        """Junk could choose either side. So both run, and all that they store is junk too."""
        if (origin := self._origin(branch.condition, branch.span)) == _ZERO:
            yield map_bodies(branch, self._body)
            return
        found, holds = Symbol("origin", signed=True), Symbol("holds", "bool")
        yield from (Let(found, origin), Let(holds, branch.condition))
        outer, self._doubt = self._doubt, _any_of(self._doubt, found)
        for test, side in ((holds, branch.then), (Not(holds), branch.otherwise)):
            yield IfElse(Binary("or", binary(">", found, 0), test), self._body(side))
        self._doubt = outer

    def _parallel(self, loop: For) -> Iterator[Statement]:
        start, now, clock = Symbol("start"), Symbol("now"), Load(self._clock, ())
        self._running.append(_Parallel(loop, start, now, self._shared[loop]))
        tick = (Let(now, Binary("+", clock, _ONE)), Store(self._clock, (), now))
        yield Let(start, clock)
        yield replace(loop, body=(*tick, *self._body(loop.body)), kind="serial")
        self._running.pop()

    def _races(self, access: Load, writes: bool) -> Iterator[Statement]:
        buffer = access.buffer
        for running in (running for running in self._running if buffer in running.shared):
            loop = running.loop
            words = (
                f"In `{self._name}`, the parallel loop `{loop.var}` races: two iterations use one "
                f"element of `{buffer.name}`, and at least one writes it."
            )
            number = self._number(HazardError(words, loop.var.name, loop.span))
            for rival_writes in (True, False) if writes else (True,):
                rival = Load(self._first_users[buffer, loop, rival_writes], access.indices)
                is_other = Binary("!=", rival, running.now)
                clashes = Binary("and", Binary(">", rival, running.start), is_other)
                yield IfElse(clashes, (Return(number),))
            first = Load(self._first_users[buffer, loop, writes], access.indices)
            note = Store(first.buffer, first.indices, running.now)
            yield IfElse(Binary("<=", first, running.start), (note,))

    def _origin(self, expr: Expr, span: Span | None) -> Expr:
        """The number of a read of unwritten memory that the value depends on, or 0."""
        parts = [self._origin(operand, span) for operand in operands_of(expr)]
        match expr:
            case Symbol():
                return self._tainted.get(expr, _ZERO)
            case Select(condition) if parts[1:] != [_ZERO, _ZERO]:
                parts[1:] = [Select(condition, parts[1], parts[2])]
            case Binary("and" | "or" as op, left) if parts[1] != _ZERO:
                parts[1] = Select(left if op == "and" else Not(left), parts[1], _ZERO)
            case Load(buffer, indices) if buffer in self._origins:
                words = f"reads an element of `{buffer.name}` before anything is written there."
                number = self._number(HazardError(f"`{self._name}` {words}", buffer.name, span))
                held = Load(self._origins[buffer], indices)
                parts.append(Select(Binary("<", held, _ZERO), number, held, lazy=False))
        return _any_of(*parts)

    def _number(self, hazard: HazardError) -> Literal:
        self.hazards.append(hazard)
        return Literal(len(self.hazards) - 1, "int64")


def _any_of(*origins: Expr) -> Expr:
    possible = [origin for origin in origins if origin != _ZERO]
    return reduce(lambda a, b: Binary("max", a, b), possible) if possible else _ZERO


def _shared_by(loop: Statement) -> set[Buffer]:
    inside = list(all_statements((loop,)))
    own = {s.buffer for s in inside if isinstance(s, Alloc)}
    return {s.buffer for s in inside if isinstance(s, Store)} - own


def _loads(expr: Expr, condition: Expr) -> Iterator[tuple[Load, Expr]]:
    """Each load that counts, with the condition under which it does."""
    guards: list[Expr | None] = [None] * len(operands_of(expr))
    match expr:
        case Select(test):
            guards[1:] = test, Not(test)
        case Binary("and" | "or" as op, left):
            guards[1] = left if op == "and" else Not(left)
    for operand, guard in zip(operands_of(expr), guards, strict=True):
        yield from _loads(operand, condition if guard is None else Binary("and", condition, guard))
    if isinstance(expr, Load):
        yield expr, condition


def _filled(buffer: Buffer, value: Expr) -> Statements:
    return Alloc(buffer), _fill(buffer, value)


def _fill(buffer: Buffer, value: Expr) -> Statement:
    indices = tuple(Symbol("i") for _ in buffer.shape)
    nest: Statement = Store(buffer, indices, value)
    for index, size in reversed([*zip(indices, buffer.shape, strict=True)]):
        nest = For(index, _ZERO, cast(as_expr(size), "int64"), (nest,))
    return nest
