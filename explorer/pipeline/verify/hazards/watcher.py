"""Following the accesses of a short run in the interpreter, to name the very element at fault."""

from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from explorer.diagnostics import RunError, Span
from explorer.interpreter.extents import count_stores, typical_extents
from explorer.interpreter.fuel import Fuel, MeteredFrame, TooCostlyError
from explorer.interpreter.kernels import bound_arguments
from explorer.interpreter.races import RaceError
from explorer.interpreter.scalars import evaluate
from explorer.ir import loops
from explorer.ir.loop_walk import all_statements, parts_in, rebuild
from explorer.ir.scalar import Buffer, Expr, Load, Select
from explorer.ir.threads import has_launch
from explorer.pipeline.verify.hazards.hazard import HazardError, element_name
from explorer.pipeline.verify.hazards.plain import plain_body, steering
from explorer.pipeline.verify.observe import copied
from explorer.symbolic import Symbol

_STORES = 300  # a kernel with more runs only the first two iterations of each loop


def watched_call(
    kernels: Mapping[str, loops.Kernel], name: str, args: Sequence[Any], unwritten: Collection[int]
) -> HazardError | None:
    """Watch one call, on copies. The arguments at `unwritten` are fresh from the allocator."""
    kernel = kernels[name]
    if has_launch(kernel.body):
        return _race_in(kernels, name, args)
    if not is_exposed(kernel, unwritten):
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


def is_exposed(kernel: loops.Kernel, unwritten: Collection[int]) -> bool:
    """Whether the kernel has a parallel loop, or might read memory that nothing wrote."""
    statements = list(all_statements(kernel.body))
    loaded = {part.buffer for part in parts_in(*statements) if isinstance(part, Load)}
    return (
        any(isinstance(s, loops.Alloc | loops.View) for s in statements)
        or any(isinstance(s, loops.For) and s.is_concurrent for s in statements)
        or any(param in loaded for i, param in enumerate(kernel.params) if i in unwritten)
    )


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


@dataclass
class _Concurrent:
    """A running parallel loop, and by address, an iteration that wrote or read there."""

    loop: loops.For
    iteration: int = 0
    writers: dict[int, int] = field(default_factory=dict)
    readers: dict[int, int] = field(default_factory=dict)


class _Noticed(dict[Symbol, Any]):
    """Stands in for the values of variables, and tells which of them are really looked up."""

    def __init__(self, look_up: Callable[[Symbol], Any]) -> None:
        self._look_up = look_up

    def __missing__(self, var: Symbol) -> Any:
        return self._look_up(var)


class _Watcher(MeteredFrame):
    """Follows every access. A value from unwritten memory is *junk*, and has that read as origin.

    Junk is a fault once it reaches an output, or steers the kernel: as the bounds of a loop or a
    view, in an assertion, or as the index of a store. Until then it may be a tile's padding.
    """

    def __init__(self, kernels: Mapping[str, loops.Kernel], name: str, in_full: bool) -> None:
        super().__init__(kernels, Fuel((20 if in_full else 8) * _STORES))
        self.blank: list[Any] = []
        self.outputs: list[Any] = []
        self._name, self._in_full = name, in_full
        self._running: list[_Concurrent] = []
        self._origins: dict[int | Symbol, HazardError | None] = {}  # of what has been written
        self._origin: HazardError | None = None  # of what the statement has evaluated so far
        self._doubt: HazardError | None = None  # of the junk that decides whether it runs at all
        self._span: Span | None = None

    def body_of(self, kernel: loops.Kernel) -> loops.Statements:
        def lazy(expr: Expr) -> Expr:  # the side not chosen may be anything
            return replace(expr, lazy=True) if isinstance(expr, Select) else expr

        body = super().body_of(kernel)
        return rebuild(plain_body(body) if self._in_full else body, change=lazy)

    def run_in_lanes(self, loop: loops.For) -> bool:
        return False

    def range(self, loop: loops.For) -> range:
        return super().range(loop)[: None if self._in_full else 2]

    def value(self, expr: Expr) -> Any:
        try:
            return evaluate(expr, _Noticed(self._on_variable), self.arrays, True, self._on_load)
        except RunError:
            if self._origin and not self._doubt:  # junk as an index, or as a divisor
                raise self._origin from None
            raise

    def execute(self, statement: loops.Statement) -> None:
        self._origin, self._span = None, statement.span
        if origin := self._origin_of(*steering(statement)):
            raise origin
        match statement:
            case loops.For(is_concurrent=True):
                self._in_parallel(statement)
            case loops.IfElse():
                self._branch(statement)
            case loops.Store():
                self._store(statement)
            case loops.Return() if self._doubt:
                raise self._doubt
            case loops.Assert(condition) if self._doubt and not self.value(condition):
                raise self._doubt
            case loops.CallKernel(callee, args):
                for param, arg in zip(self.kernels[callee].params, args, strict=False):
                    if isinstance(param, Symbol) and not isinstance(arg, Buffer):
                        self._origins[param] = self._origin_of(arg)
                super().execute(statement)
            case loops.Alloc(buffer):
                super().execute(statement)
                self.blank.append(self.arrays[buffer])  # kept, so that no address is used twice
            case loops.Let(var):
                super().execute(statement)
                self._origins[var] = self._origin
            case _:
                super().execute(statement)

    def _in_parallel(self, loop: loops.For) -> None:
        self._running.append(running := _Concurrent(loop))
        try:
            for index in self.iterations(loop):
                self.values[loop.var], running.iteration = index, int(index)
                self.run(loop.body)
        finally:
            self._running.pop()

    def _branch(self, branch: loops.IfElse) -> None:
        """Junk could choose either side. So both run, and all that they store is junk too."""
        self.fuel.burn(1)
        holds = self.value(branch.condition)
        if not self._origin:
            self.run(branch.then if holds else branch.otherwise)
            return
        outer, self._doubt = self._doubt, self._origin
        for side in (branch.then, branch.otherwise):
            with suppress(RunError):  # which the condition may be there to prevent
                self.run(side)
        self._doubt = outer

    def _store(self, store: loops.Store) -> None:
        array = self.arrays[store.buffer]
        is_output = _among(array, self.outputs)
        if self._doubt and is_output:
            raise self._doubt
        super().execute(store)
        origin = self._origin or self._doubt
        address = self._access(store.buffer, tuple(map(self.value, store.indices)), writes=True)
        self._origins[address] = origin
        if origin and is_output:
            raise origin

    def _origin_of(self, *exprs: Expr) -> HazardError | None:
        self._origin = None
        for expr in exprs if self._in_full else ():
            self.value(expr)
        return self._origin

    def _on_variable(self, var: Symbol) -> Any:
        self._origin = self._origin or self._origins.get(var)
        return self.values[var]

    def _on_load(self, load: Load, index: tuple[Any, ...], active: Any) -> None:
        address = self._access(load.buffer, index, writes=False)
        if address in self._origins:
            self._origin = self._origin or self._origins[address]
        elif self._in_full and not self._origin and _among(self.arrays[load.buffer], self.blank):
            element = element_name(load.buffer, index)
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
                element = element_name(buffer, index)
                words = (
                    f"In `{self._name}`, the parallel loop `{var}` races: iterations {other} and "
                    f"{now} both use `{element}`, and at least one writes it."
                )
                raise HazardError(words, var.name, running.loop.span or self._span)
            (running.writers if writes else running.readers).setdefault(address, now)
        return address


def _among(array: Any, owners: Sequence[Any]) -> bool:
    return any(array is owner or array.base is owner for owner in reversed(owners))
