"""Running a planned function, with one crossing from Python however many kernels it calls.

New sizes are put into the plan, which gives a table of calls for `sequence.ll`. That is arithmetic
on a few numbers, and nothing is compiled again. If anything is amiss the machine takes the call,
and says what.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from explorer.diagnostics import ExplorerError
from explorer.interpreter.machine import Frame, Machine, refuse_keywords
from explorer.interpreter.memory import secured
from explorer.interpreter.values import to_python
from explorer.ir.graph import Constant, PrimValue, Var
from explorer.ops.values import Array, Shape
from explorer.runtime import loader
from explorer.runtime.arguments import Unfit, scalar_bits
from explorer.runtime.door import array_param, door
from explorer.runtime.launcher import Launcher
from explorer.runtime.library import KernelLibrary
from explorer.runtime.plan import Plan, Sizes, Storage, Tensor
from explorer.symbolic import Symbol, evaluate

_MOST_TABLES = 256
_ALIGNMENT = 64
_LARGE = 2**22  # bytes; fewer are allocated without asking whether they are free
_STEP_SHIFT = 32  # a failure's status has the number of the call above that of the fault
_TABLE, _ARENA = 1, 3  # the slots with their addresses; slot 0 holds zero

# The tensors between kernels share one block of memory. The process keeps the last such block,
# because fresh pages cost about as much as the elementwise work that fills them.
_LARGEST_KEPT = 2**29
_NO_ARENA = np.empty(0, "uint8")
_spare_arenas: list[Array] = []


@dataclass(frozen=True, slots=True)
class _Sized:
    """A plan, for one combination of argument shapes."""

    table: Array
    arena_bytes: int
    is_large: bool  # in its outputs
    outputs: list[tuple[tuple[int, ...], np.dtype[Any]]]
    sizes: dict[Symbol, Any]


class PlannedFunction:
    def __init__(self, name: str, plan: Plan, machine: Machine, library: KernelLibrary) -> None:
        self._name, self._plan, self._machine = name, plan, machine
        self._sized: dict[tuple[Any, ...], _Sized] = {}
        self._launchers = [library.launcher(call.name) for call in plan.calls]
        self._outputs = list(dict.fromkeys(_allocated_in(plan.result)))
        self._returns_output = self._outputs == [plan.result]

        arrays = [*plan.params, *self._outputs]
        params = [array_param("int64", 1, False), array_param("uint8", 1, True)]
        params += (array_param(x.dtype, len(x.shape), x.home in plan.written) for x in arrays)
        self._slots: dict[object, int] = {}
        slot = _ARENA + 2
        for tensor in arrays:
            self._slots[tensor.home], slot = slot, slot + 1 + len(tensor.shape)
        self._write_template(library)
        # The door must not lead back to `self`: the collector is slow to free a cycle's code.
        finish = partial(_raise_fault, plan, self._launchers, machine)
        sequence = loader.support()["explorer.sequence"]
        self._run = door(sequence, library.threads, params, False, _decline, finish)

    def __call__(self, *args: Any, **keywords: Any) -> Any:
        if keywords:
            refuse_keywords(self._name, keywords)
        shapes = tuple([arg.shape if type(arg) is np.ndarray else None for arg in args])
        sized = self._sized.get(shapes) or self._put_in(shapes)
        if sized is None:
            return self._machine.member(self._name)(*args)
        try:
            outputs = [np.empty(shape, dtype) for shape, dtype in sized.outputs]
            if sized.is_large:
                outputs = [*map(secured, outputs)]
            arena = _take_arena(sized.arena_bytes) if sized.arena_bytes else _NO_ARENA
        except (MemoryError, ValueError):
            return self._machine.member(self._name)(*args)
        is_declined = self._run(sized.table, arena, *args, *outputs)
        if 0 < len(arena) <= _LARGEST_KEPT and not _spare_arenas:
            _spare_arenas.append(arena)
        if is_declined:
            return self._machine.member(self._name)(*args)
        if self._returns_output:
            return outputs[0]
        homes = (tensor.home for tensor in (*self._plan.params, *self._outputs))
        arrays = dict(zip(homes, (*args, *outputs), strict=True))
        return to_python(self._concrete(self._plan.result, arrays, sized.sizes))

    def _write_template(self, library: KernelLibrary) -> None:
        """The table, as positions in a list of the distinct things that its numbers stand for."""
        calls: list[Any] = []
        shapes: list[Any] = []  # the elements of tensors that hold sizes; they come first
        for call, launcher in zip(self._plan.calls, self._launchers, strict=True):
            slots: list[Any] = []
            for param, arg in zip(library.kernels[call.name].params, call.args, strict=True):
                if isinstance(arg, PrimValue):
                    slots += (0, (param.dtype, arg))
                    continue
                if isinstance(arg.home, Constant):
                    slots += (0, arg.home.array.ctypes.data)
                elif isinstance(arg.home, Sizes):
                    slots += (_TABLE, 8 * (1 + len(shapes)))
                    shapes += arg.home.dims
                elif arg.home in self._slots:
                    slots += (self._slots[arg.home], arg.offset or 0)
                else:
                    slots += (_ARENA, (arg.home, arg.offset or 0))
                slots += (part for size in arg.shape for part in (0, size))
            calls += (launcher.address, len(slots) // 2, *slots)
        entries = [1 + len(shapes), *shapes, *calls, 0]
        self._numbers = {entry: at for at, entry in enumerate(dict.fromkeys(entries))}
        self._template = np.array([self._numbers[entry] for entry in entries])

    def _put_in(self, shapes: tuple[Any, ...]) -> _Sized | None:
        plan = self._plan
        if None in shapes or [*map(len, shapes)] != [len(param.shape) for param in plan.params]:
            return None
        sizes: dict[Any, Any] = {}
        for param, shape in zip(plan.params, shapes, strict=True):
            sizes.update(zip(param.shape, shape, strict=True))
        try:
            sized = self._evaluate(sizes)
        except (ExplorerError, Unfit, OverflowError):
            return None
        if sized:
            if len(self._sized) >= _MOST_TABLES:
                self._sized.clear()
            self._sized[shapes] = sized
        return sized

    def _evaluate(self, sizes: dict[Symbol, Any]) -> _Sized | None:
        plan = self._plan
        for symbol, value in plan.definitions.items():
            if isinstance(value, PrimValue):
                sizes[symbol] = self._scalar(value, sizes).item()
            else:
                sizes[symbol] = evaluate(value, sizes)
        if not (
            all(self._scalar(condition, sizes) for condition in plan.conditions)
            and all(0 <= evaluate(size, sizes) < 2**63 for size in plan.sizes)
            and all(evaluate(a, sizes) == evaluate(b, sizes) for a, b in plan.equal)
        ):
            return None

        starts, end = {}, 0
        for storage in plan.storages:
            if storage not in self._slots:
                starts[storage] = end
                end += (evaluate(storage.bytes, sizes) // _ALIGNMENT + 1) * _ALIGNMENT

        def number(entry: Any) -> int:
            match entry:
                case Storage() as storage, int(offset):
                    return starts[storage] + offset
                case str(dtype), PrimValue() as scalar:
                    return scalar_bits(dtype, self._scalar(scalar, sizes))
            return evaluate(entry, sizes)

        table = np.array([number(entry) for entry in self._numbers], "int64")[self._template]
        outputs = [
            (tuple(evaluate(size, sizes) for size in output.shape), np.dtype(output.dtype))
            for output in self._outputs
        ]
        is_large = sum(math.prod(shape) * dtype.itemsize for shape, dtype in outputs) >= _LARGE
        return _Sized(table, end, is_large, outputs, sizes)

    def _scalar(self, scalar: PrimValue, sizes: dict[Symbol, Any]) -> Any:
        return self._machine.operand(scalar, Frame(sizes=sizes))

    def _concrete(self, value: Any, arrays: dict[Any, Array], sizes: dict[Symbol, Any]) -> Any:
        match value:
            case Tensor(Var() | Storage() as home):
                return arrays[home]
            case Tensor(Constant() as constant):
                return constant.array
            case Tensor(Sizes() as shape):
                return np.array(self._concrete(shape, arrays, sizes), "int64")
            case Sizes(dims):
                return Shape(evaluate(dim, sizes) for dim in dims)
            case PrimValue():
                return self._scalar(value, sizes)
        return tuple(self._concrete(field, arrays, sizes) for field in value)

    def __repr__(self) -> str:
        return f"<function {self._name}>"


def _allocated_in(value: Any) -> Iterator[Tensor]:
    if isinstance(value, tuple):
        for field in value:
            yield from _allocated_in(field)
    elif isinstance(value, Tensor) and isinstance(value.home, Storage):
        yield value


def _take_arena(size: int) -> Array:
    try:
        if len(arena := _spare_arenas.pop()) >= size:
            return arena
    except IndexError:  # there is none yet, or another thread has it
        pass
    arena = secured(np.empty(size + _ALIGNMENT, "uint8"))
    return arena[-arena.ctypes.data % _ALIGNMENT :]


def _decline(*_: Any) -> bool:
    return True


def _raise_fault(
    plan: Plan, launchers: list[Launcher], machine: Machine, status: int, values: bytes
) -> None:
    step, fault = divmod(status, 2**_STEP_SHIFT)
    error = launchers[step].error(fault, values)
    machine.blame(error, plan.calls[step].binding)
    raise error
