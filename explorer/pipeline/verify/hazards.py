"""Faults in a kernel that a lucky run would hide: races, unwritten memory and mislabelled axes."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from explorer.diagnostics import RunError, Span
from explorer.interpreter.extents import count_stores, typical_extents
from explorer.interpreter.kernels import bound_arguments
from explorer.interpreter.races import RaceError
from explorer.interpreter.scalars import evaluate
from explorer.ir import loops
from explorer.ir.loop_walk import all_statements, expressions_in, rebuild, subexpressions
from explorer.ir.scalar import Buffer, Expr, Literal, Load, Select
from explorer.ir.threads import has_launch
from explorer.pipeline.verify.fuel import Fuel, MeteredFrame, TooCostlyError
from explorer.pipeline.verify.observe import copied
from explorer.symbolic import Symbol

_STORES = 300  # a kernel with more runs only the first two iterations of each loop


@dataclass
class HazardError(Exception):
    """`subject` is the loop, axis or buffer at fault."""

    words: str
    subject: str
    span: Span | None


def hazard_in(
    kernels: Mapping[str, loops.Kernel], name: str, args: Sequence[Any], unwritten: Collection[int]
) -> HazardError | None:
    """Watch one call, on copies. The arguments at `unwritten` are fresh from the allocator."""
    kernel = kernels[name]
    if found := next(_mislabelled_axes(name, kernel), None):
        return found
    statements = list(all_statements(kernel.body))
    if has_launch(kernel.body):
        return _race_in(kernels, name, args)
    loaded = {x.buffer for s in statements if isinstance(s, loops.Store) for x in _loads(s.value)}
    has_scratch = any(isinstance(s, loops.Alloc | loops.View | loops.Let) for s in statements)
    reads_output = any(param in loaded for i, param in enumerate(kernel.params) if i in unwritten)
    if not (has_scratch or reads_output or any(map(_is_concurrent, statements))):
        return None
    try:
        with suppress(RunError, TooCostlyError):  # the ordinary runs report errors
            sizes = {x.name: n for x, n in bound_arguments(name, kernel, args)[0].items()}
            is_short = count_stores(kernel.body, typical_extents(kernel, sizes)) <= _STORES
            frame, own = _Watcher(kernels, name, is_short), copied(tuple(args))
            frame.blank = [own[i] for i in unwritten]
            frame.outputs = [arg for arg in own if isinstance(arg, np.ndarray)]
            frame.call(name, own)
    except HazardError as hazard:
        return hazard
    return None


def _race_in(
    kernels: Mapping[str, loops.Kernel], name: str, args: Sequence[Any]
) -> HazardError | None:
    """The interpreter watches a GPU's threads by itself."""
    try:
        MeteredFrame(kernels, Fuel(8 * _STORES)).call(name, copied(tuple(args)))
    except RaceError as race:
        return HazardError(f"{race.message} {race.hint}", name, race.span)
    except (RunError, TooCostlyError):
        pass  # the ordinary runs report errors
    return None


def _mislabelled_axes(name: str, kernel: loops.Kernel) -> Iterator[HazardError]:
    """A block adds to the same element whatever the value of a spatial axis."""
    statements = list(all_statements(kernel.body))
    nests = {s.var: s for s in statements if isinstance(s, loops.For)}
    for block in (s for s in statements if isinstance(s, loops.Block)):
        for store in (s for s in block.body if isinstance(s, loops.Store)):
            symbols = _symbols(*store.indices)
            is_plain = symbols <= {axis.var for axis in block.axes}
            if not is_plain or Load(store.buffer, store.indices) not in _loads(store.value):
                continue
            used = _symbols(*(axis.value for axis in block.axes if axis.var in symbols))
            for axis in (axis for axis in block.axes if axis.kind == "spatial"):
                around = [nests[var] for var in _symbols(axis.value) - used if var in nests]
                if any(_only_accumulates(loop, block, store.buffer) for loop in around):
                    words = (
                        f"In `{name}`, the axis `{axis.var}` of block `{block.name}` is marked "
                        f"spatial, but all its values update one element of `{store.buffer.name}`. "
                        "It is a reduction axis."
                    )
                    yield HazardError(words, axis.var.name, block.span or store.span)


def _only_accumulates(loop: loops.For, block: loops.Block, buffer: Buffer) -> bool:
    """If anything else in the loop uses the buffer, it may be scratch for one iteration."""
    if isinstance(loop.extent, Literal) and loop.extent.value == 1:
        return False
    inside = set(all_statements((block,)))
    for other in (s for s in all_statements(loop.body) if s not in inside):
        loads = (load for expr in expressions_in(other) for load in _loads(expr))
        if buffer in (getattr(other, "buffer", None), *(load.buffer for load in loads)):
            return False
    return True


def _symbols(*exprs: Expr) -> set[Symbol]:
    return {part for expr in exprs for part in subexpressions(expr) if isinstance(part, Symbol)}


@dataclass
class _Concurrent:
    """A running parallel loop, and by address, an iteration that wrote or read there."""

    loop: loops.For
    iteration: int = 0
    writers: dict[int, int] = field(default_factory=dict)
    readers: dict[int, int] = field(default_factory=dict)


class _Watcher(MeteredFrame):
    """Follows every access. A value from unwritten memory is a fault once it reaches an output."""

    def __init__(self, kernels: Mapping[str, loops.Kernel], name: str, in_full: bool) -> None:
        super().__init__(kernels, Fuel(8 * _STORES))
        self.blank: list[Any] = []
        self.outputs: list[Any] = []
        self._name, self._in_full = name, in_full
        self._running: list[_Concurrent] = []
        self._origins: dict[int | Symbol, HazardError | None] = {}  # of what has been written
        self._origin: HazardError | None = None
        self._span: Span | None = None

    def body_of(self, kernel: loops.Kernel) -> loops.Statements:
        def lazy(expr: Expr) -> Expr:  # the side not chosen may be anything
            return replace(expr, lazy=True) if isinstance(expr, Select) else expr

        return rebuild(super().body_of(kernel), change=lazy)

    def run_in_lanes(self, loop: loops.For) -> bool:
        return False

    def range(self, loop: loops.For) -> range:
        return super().range(loop)[: None if self._in_full else 2]

    def value(self, expr: Expr) -> Any:
        for part in subexpressions(expr):
            if isinstance(part, Symbol):
                self._origin = self._origin or self._origins.get(part)
        return evaluate(expr, self.values, self.arrays, True, self._on_load)

    def execute(self, statement: loops.Statement) -> None:
        self._origin, self._span = None, statement.span
        if isinstance(statement, loops.For) and _is_concurrent(statement):
            self._running.append(running := _Concurrent(statement))
            for index in self.iterations(statement):
                self.values[statement.var], running.iteration = index, int(index)
                self.run(statement.body)
            self._running.pop()
            return
        super().execute(statement)
        match statement:
            case loops.Alloc(buffer):
                self.blank.append(self.arrays[buffer])  # kept, so that no address is used twice
            case loops.Let(var):
                self._origins[var] = self._origin
            case loops.Store(buffer, indices):
                origin, array = self._origin, self.arrays[buffer]
                address = self._access(buffer, tuple(map(self.value, indices)), writes=True)
                self._origins[address] = origin
                if origin and _among(array, self.outputs):
                    raise origin

    def _on_load(self, load: Load, index: tuple[Any, ...], active: Any) -> None:
        address = self._access(load.buffer, index, writes=False)
        if address in self._origins:
            self._origin = self._origin or self._origins[address]
        elif self._in_full and not self._origin and _among(self.arrays[load.buffer], self.blank):
            element = f"{load.buffer.name}[{', '.join(map(str, index)) or '()'}]"
            words = f"`{self._name}` reads `{element}` before anything is written there."
            self._origin = HazardError(words, load.buffer.name, self._span)

    def _access(self, buffer: Buffer, index: tuple[Any, ...], writes: bool) -> int:
        array = self.arrays[buffer]
        offset = sum(int(i) * stride for i, stride in zip(index, array.strides, strict=True))
        address: int = array.ctypes.data + offset
        for running in self._running:
            now, var = running.iteration, running.loop.var
            other = running.writers.get(address, now)
            other = running.readers.get(address, now) if writes and other == now else other
            if other != now:
                element = f"{buffer.name}[{', '.join(map(str, index)) or '()'}]"
                words = (
                    f"In `{self._name}`, the parallel loop `{var}` races: iterations {other} and "
                    f"{now} both use `{element}`, and at least one writes it."
                )
                raise HazardError(words, var.name, running.loop.span or self._span)
            (running.writers if writes else running.readers).setdefault(address, now)
        return address


def _is_concurrent(statement: loops.Statement) -> bool:
    return isinstance(statement, loops.For) and statement.kind == "parallel"


def _loads(expr: Expr) -> list[Load]:
    return [part for part in subexpressions(expr) if isinstance(part, Load)]


def _among(array: Any, owners: Sequence[Any]) -> bool:
    return any(array is owner or array.base is owner for owner in reversed(owners))
