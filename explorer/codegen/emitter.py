"""Everything that is known at one point of a kernel, while its code is being written."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from explorer.codegen.host import Machine
from explorer.codegen.integers import Integers
from explorer.codegen.prover import Prover
from explorer.codegen.scopes import Changes, Scoped
from explorer.codegen.values import Value
from explorer.codegen.writer import Function, Writer
from explorer.diagnostics import RunError, Span
from explorer.ir.loops import Block, For, Kernel, Statements
from explorer.ir.scalar import Buffer
from explorer.symbolic import Dim, Symbol, symbols_in


@dataclass(frozen=True)
class Fault:
    """A way to fail. Native code reports its number and some values; `message` words them."""

    message: Callable[..., str]
    dtypes: tuple[str, ...]
    span: Span | None
    hint: str | None
    param: str | None = None  # narrows the span, which takes too long to do ahead of need


@dataclass
class Program:
    """What a kernel shares with the kernels that it calls."""

    kernels: Mapping[str, Kernel]
    functions: Mapping[str, str]  # the LLVM name of each kernel
    machine: Machine
    may_alias: bool  # whether some call passes one buffer twice
    reasons: bool  # if not, arithmetic has no polynomials, and nearly every index is checked
    is_named: bool = True  # if not, values and labels are only numbered
    faults: list[Fault] = field(default_factory=list)
    declarations: dict[str, None] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Memory:
    """Where a buffer is. Element `i` is `offset + sum(i * strides)` elements from `pointer`."""

    pointer: str
    shape: tuple[Dim, ...]
    strides: tuple[Dim, ...]
    offset: Dim = 0
    is_constant: bool = False  # nothing writes to it while the kernel runs
    private_to: Function | None = None  # for scratch small enough to live in registers
    offsets: dict[tuple[Dim, ...], Dim] = field(default_factory=dict)  # of the elements met so far


@dataclass
class Lanes:
    """The iterations of a vectorized loop that run together."""

    count: int
    symbol: Symbol  # counts the lanes from 0
    # By pointer: the indices that all its accesses have in common, each with where it stands.
    indices: dict[str, set[tuple[object, Dim]]] = field(default_factory=dict)
    written: set[str] = field(default_factory=set)
    prefetched: set[tuple[Buffer, Dim]] = field(default_factory=set)
    # A block that is the whole loop, and what to do instead where its guard fails in some lane.
    ragged: tuple[Block, Callable[[], None]] | None = None


@dataclass(frozen=True)
class Sweep:
    """A loop that runs all of its iterations, unless the kernel fails."""

    counter: Symbol
    trips: Dim
    nesting: int  # the writer's, for what happens in every iteration
    label: str  # the block in which an iteration starts; any check or branch ends that


@dataclass(frozen=True)
class Parts:
    """The parts of a loop that this thread has claimed; see `parts.py`."""

    loop: For
    first: Value
    end: Value
    out_of: Value


def stated_count(attrs: Mapping[str, Any], name: str) -> int:
    """An attribute that is a small count, written plainly or as `T.int32(4)`; otherwise 0."""
    count = getattr(attrs.get(name), "value", attrs.get(name))
    return count if type(count) is int and 0 <= count <= 128 else 0


class NotVectorizable(Exception):
    """The loop being vectorized must run serially after all."""


class Emitter:
    def __init__(
        self, program: Program, name: str, statements: Callable[[Emitter, Statements], None]
    ) -> None:
        self.program = program
        self.code = Writer(name, program.declarations, program.machine.is_gpu, program.is_named)
        self._changes = Changes()
        self.prover = Prover(self._changes)
        self.integers = Integers(self.code, self.prover, program.reasons)
        self._statements = statements

        self.symbols = Scoped[Symbol, Value](self._changes)
        self.buffers = Scoped[Buffer, Memory](self._changes)
        self.pinned: set[Buffer] = set()  # scratch that must not be copied: viewed, or a copy
        self.span: Span | None = None
        self.result: tuple[str, str] | None = None  # where `return` stores, and as what dtype
        self.sweep: Sweep | None = None
        self.lanes: Lanes | None = None
        self.mask: Value | None = None  # the lanes that run, of which there is at least one
        self.contracts = False  # whether `a * b + c` may round just once
        self.in_place_of_store: Callable[[], None] | None = None  # for a reduction's one store
        self.apart: set[For] = set()  # loop nests that get a function each
        self.parts: Parts | None = None
        self.outputs: list[Buffer] = []  # the parameters that are written
        self.prefetch = 0, 0  # how many rows, or cache lines, ahead the current block fetches
        self.contracts_updates = False  # whether `total = total + a * b` may
        self.unpaid = 0  # the work of short loops, which the loop around them is to pay for
        self.copies = 1  # how often unrolling repeats the current statement

    def scope(self, **changes: Any) -> Changes:
        """Names and facts from inside are dropped after, and the changed attributes restored."""
        return self._changes.scope(self, changes)

    def run(self, body: Statements) -> None:
        with self.scope():
            self._statements(self, body)

    def value_of(self, symbol: Symbol) -> Value:
        if symbol not in self.symbols:
            hint = "Pass it as a scalar, or let it stand alone in the shape of a parameter."
            raise RunError(f"Nothing gives `{symbol.name}` a value.", self.span, hint=hint)
        return self.symbols[symbol]

    def memory_of(self, buffer: Buffer) -> Memory:
        if buffer not in self.buffers:
            raise RunError(f"The buffer `{buffer.name}` is not defined here.", self.span)
        return self.buffers[buffer]

    def is_steady(self, *dims: Dim) -> bool:
        """Whether each iteration of the innermost loop comes here with these values, or fails."""
        if not (sweep := self.sweep) or sweep.nesting != self.code.nesting or self.lanes:
            return False
        return all(x.serial < sweep.counter.serial for dim in dims for x in symbols_in(dim))

    def as_ramp(self, dim: Dim) -> tuple[Dim, Dim] | None:
        """`(first, step)`, the same in all lanes, such that `dim` is `first + step * lane`."""
        if self.lanes is None or isinstance(dim, int):
            return dim, 0
        return self.integers.as_ramp(dim, self.lanes.symbol)
