"""Running a kernel in the interpreter, and noting each element that it touches."""

import math
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from explorer.diagnostics import RunError
from explorer.interpreter.extents import size_values
from explorer.interpreter.kernels import Frame, Returned
from explorer.interpreter.scalars import checked_index, evaluate, numpy_type
from explorer.ir import loops
from explorer.ir.empty_reductions import with_empty_reductions
from explorer.ir.loop_walk import all_statements, subexpressions
from explorer.ir.loops import For, Kernel, Statement
from explorer.ir.scalar import Buffer, Expr, Load
from explorer.pipeline.inputs import MAX_ELEMENTS, random_array

MOST_MOMENTS, MOST_STATEMENTS, MOST_LANES = 3000, 30_000, 128
_SEEDED = 1 << 16  # the elements of an input that are random; the rest are zero


@dataclass(frozen=True, eq=False)
class Turn:
    """One iteration of a loop, whose variable has `value` out of `values`."""

    loop: For
    value: int
    values: range


class Access(NamedTuple):
    """`cells` are row-major positions in `buffer`: one for each of `lanes`, or one for them all."""

    buffer: Buffer
    cells: tuple[int, ...]
    lanes: tuple[int, ...]
    reads: bool
    writes: bool


class Moment(NamedTuple):
    """One run of a statement, for all the lanes of `vector` at once if there is one.

    A key of `accesses` stands for one spelling, such as `C[i, j]`, at every run of the statement.
    """

    statement: Statement
    turns: tuple[Turn, ...]
    vector: Turn | None
    accesses: dict[int, Access]


@dataclass
class Recording:
    """`births` says at which moments a scratch buffer was allocated afresh."""

    moments: list[Moment] = field(default_factory=list)
    shapes: dict[Buffer, tuple[int, ...]] = field(default_factory=dict)
    births: dict[Buffer, list[int]] = field(default_factory=dict)
    shortened: dict[For, int] = field(default_factory=dict)  # the iterations that were played
    unfollowed: set[str] = field(default_factory=set)  # the kernels that it calls
    is_cut_off: bool = False
    fault: str | None = None


class _Full(Exception):
    """The recording has reached its limit."""


def record(kernel: Kernel, sizes: Mapping[str, int], limits: Mapping[For, int]) -> Recording:
    """Run `kernel` on seeded inputs. A loop in `limits` stops after that many iterations."""
    recorder = _Recorder(kernel, sizes, {loop.id: limit for loop, limit in limits.items()})
    try:
        with np.errstate(all="ignore"):
            recorder.run(with_empty_reductions(kernel).body)
    except Returned:
        pass
    except _Full:
        recorder.recording.is_cut_off = True
    except RunError as error:
        recorder.recording.fault = error.message
    return recorder.recording


class _Recorder(Frame):
    def __init__(self, kernel: Kernel, sizes: Mapping[str, int], limits: Mapping[int, int]) -> None:
        super().__init__({}, size_values(kernel, sizes), {}, 0)
        self.recording, self.limits, self.executed = Recording(), limits, 0
        self.statement: Statement
        self.turns: tuple[Turn, ...] = ()
        self.vector: Turn | None = None
        self.active: Any = True  # or, inside a vector, which of its lanes run
        self.roots: dict[Buffer, tuple[Buffer, int]] = {}  # whose memory it is, and from where
        self.touched: dict[int, tuple[Buffer, Any, Any, bool, bool]] = {}
        self.spellings: dict[Load, int] = {}
        self.sites: dict[int, int] = {}  # by identity, since hashing an expression is slow
        self.in_lanes: dict[For, bool] = {}

        rng = np.random.default_rng(0)
        for buffer in (param for param in kernel.params if isinstance(param, Buffer)):
            start = self.allocate(buffer).reshape(-1)[:_SEEDED]
            start[:] = random_array(rng, buffer.name, [start.size], buffer.dtype)

    def allocate(self, buffer: Buffer) -> Any:
        shape = self.shape(buffer)
        if min(shape, default=0) < 0 or math.prod(max(n, 1) for n in shape) > MAX_ELEMENTS:
            hint = f"Choose sizes that give between 0 and {MAX_ELEMENTS:,} elements."
            raise RunError(f"`{buffer.name}` would have the shape {shape}.", hint=hint)
        self.arrays[buffer] = np.zeros(shape, numpy_type(buffer.dtype))
        self.roots[buffer] = buffer, 0
        self.recording.shapes.setdefault(buffer, shape)
        return self.arrays[buffer]

    def value(self, expr: Expr) -> Any:
        result = evaluate(expr, self.values, self.arrays, self.active, self.touch)
        if self.touched and not isinstance(self.statement, loops.Store):
            self.end_moment()
        return result

    def execute(self, statement: Statement) -> None:
        self.statement, self.executed = statement, self.executed + 1
        if self.executed > MOST_STATEMENTS:
            raise _Full
        match statement:
            case loops.Store():
                self.store(statement)
            case For():
                self.loop(statement)
            case loops.IfElse(condition, then, otherwise):
                test = self.value(condition)
                self.run_where(test, then)
                self.run_where(~test, otherwise)
            case loops.Alloc(buffer):
                self.allocate(buffer)
                self.recording.births.setdefault(buffer, []).append(len(self.recording.moments))
            case loops.View(buffer, region):
                view = self.arrays[buffer] = self.view(buffer, region)
                root = self.roots[region.buffer][0]
                offset = view.ctypes.data - self.arrays[root].ctypes.data
                self.roots[buffer] = root, offset // view.itemsize
            case loops.CallKernel(callee):
                self.recording.unfollowed.add(callee)
            case _:
                super().execute(statement)

    def loop(self, loop: For) -> None:
        values, outer, make = self.range(loop), self.turns, numpy_type(loop.var.dtype)
        if loop not in self.in_lanes:
            self.in_lanes[loop] = runs_in_lanes(loop)
        is_vector = self.in_lanes[loop] and self.vector is None
        played = values[: MOST_LANES if is_vector else self.limits.get(loop.id)]
        if len(played) < len(values):
            self.recording.shortened[loop] = len(played)
        if is_vector and played:
            self.values[loop.var] = np.array(played, make)
            self.vector, self.active = Turn(loop, played[0], played), np.ones(len(played), bool)
            self.run(loop.body)
            self.vector, self.active = None, True
            return
        for value in played if loop.body else ():
            self.values[loop.var], self.turns = make(value), (*outer, Turn(loop, value, values))
            self.run(loop.body)
        self.turns = outer

    def block(self, block: loops.Block) -> None:
        with self.only(True if block.where is None else self.value(block.where)) as any_run:
            if any_run:
                self.values.update([(axis.var, self.value(axis.value)) for axis in block.axes])
                at_start: Any = True
                for axis in block.axes if block.init else ():
                    if axis.kind == "reduce":
                        at_start = at_start & (self.values[axis.var] == self.value(axis.start))
                self.run_where(at_start, block.init)
                self.run(block.body)

    def run_where(self, test: Any, body: loops.Statements) -> None:
        if body:
            with self.only(test) as any_run:
                self.run(body if any_run else ())

    @contextmanager
    def only(self, test: Any) -> Iterator[bool]:
        """Switch off the lanes where `test` fails, and say whether any is left."""
        outer = self.active
        if isinstance(test, np.ndarray) and test.ndim:
            test = (active := outer & test).any()
            self.active = active
        yield bool(test)
        self.active = outer

    def store(self, store: loops.Store) -> None:
        array, element = self.arrays[store.buffer], self.value(store.value)
        index = checked_index(store.buffer, array, [*map(self.value, store.indices)], self.active)
        self.touch(store, index, self.active)
        if self.vector:
            *index_of_lanes, element, on = np.broadcast_arrays(*index, element, self.active)
            index = tuple(i[on] for i in index_of_lanes)
            element = element[on] if index else element[on][-1]
        array[index] = element
        self.end_moment()

    def touch(self, node: Load | loops.Store, index: tuple[Any, ...], active: Any) -> None:
        if id(node) not in self.sites:
            spelling = Load(node.buffer, node.indices)
            self.sites[id(node)] = self.spellings.setdefault(spelling, len(self.spellings))
        site, array, writes = self.sites[id(node)], self.arrays[node.buffer], type(node) is not Load
        if site in self.touched:
            root, cell, before, reads, _ = self.touched[site]
            self.touched[site] = root, cell, before | active, reads or not writes, writes
            return
        root, cell = self.roots[node.buffer]
        for i, stride in zip(index, array.strides, strict=True):
            cell = cell + (i.astype(int) if i.ndim else int(i)) * (stride // array.itemsize)
        self.touched[site] = root, cell, active, not writes, writes

    def end_moment(self) -> None:
        accesses = {}
        for site, (buffer, cell, active, reads, writes) in self.touched.items():
            lanes = tuple(active.nonzero()[0].tolist()) if self.vector else (0,) * bool(active)
            if lanes:
                cells = (cell,) if isinstance(cell, int) else tuple(cell[active].tolist())
                accesses[site] = Access(buffer, cells, lanes, reads, writes)
        self.touched = {}
        if len(self.recording.moments) == MOST_MOMENTS:
            raise _Full
        if accesses:
            self.recording.moments.append(Moment(self.statement, self.turns, self.vector, accesses))


def runs_in_lanes(loop: For) -> bool:
    """Whether `loop` is vectorized, and all its lanes go through the same statements together."""
    if loop.kind != "vectorized":
        return False
    varying = {loop.var}
    for statement in all_statements(loop.body):
        match statement:
            case loops.Let(var):
                varying.add(var)
            case loops.Block(_, axes):
                varying.update(axis.var for axis in axes)
            case For(_, start, extent):
                if varying.intersection((*subexpressions(start), *subexpressions(extent))):
                    return False
            case _ if not isinstance(statement, loops.Store | loops.IfElse):
                return False
    return True
