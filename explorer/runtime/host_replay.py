"""Making repeated calls cheap.

For most graph functions, the shapes of the arguments decide everything but the numbers: which
checks pass, what is allocated, and which kernels run. So the first call with given shapes goes
through the machine and is recorded, and later ones replay the recording. Nothing is compiled again.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from explorer.diagnostics import RunError, located
from explorer.interpreter.machine import Frame, Machine, Run
from explorer.interpreter.values import allocate, to_python
from explorer.ir.graph import Binding, Call, ExternFunc, Function, GlobalVar, If, PrimValue, Value
from explorer.ir.module import Module
from explorer.ir.types import TensorType
from explorer.ir.walk import leaves
from explorer.ops import Operator
from explorer.ops.values import Array
from explorer.runtime.library import KernelLibrary

_MAX_RECORDINGS = 64
_SHAPE_DRIVEN = frozenset(
    (
        *("call_tir", "call_tir_inplace", "shape_of", "builtin.alloc_tensor"),
        *("memory.alloc_storage", "memory.alloc_tensor"),
        *("memory.kill_storage", "memory.kill_tensor"),
    )
)


def is_replayable(module: Module, name: str) -> bool:
    """Whether no element of a tensor can steer the function, and it calls only kernels."""
    function, kernels = module[name], module.kernels

    def is_shape_driven(value: Value) -> bool:
        for leaf in leaves(value):
            if isinstance(leaf, ExternFunc):
                return False
            if isinstance(leaf, GlobalVar) and (
                leaf.name not in kernels or kernels[leaf.name].return_dtype
            ):
                return False
        match value:
            case Call(Operator(name="assert_op"), (PrimValue(), *_)) | Call(GlobalVar()):
                return True
            case Call(callee):
                return isinstance(callee, Operator) and callee.name in _SHAPE_DRIVEN
        return not isinstance(value, If | Function)

    return (
        isinstance(function, Function)
        and all(isinstance(param.type, TensorType) for param in function.params)
        and all(is_shape_driven(binding.value) for binding in function.bindings)
        and is_shape_driven(function.body.result)
    )


@dataclass
class Recording:
    """Values live in numbered slots: the arguments, and then those in `slots`.

    A step calls an action on some slots and puts what it returns in another.
    """

    slots: list[Any] = field(default_factory=list)
    steps: list[tuple[Callable[..., Any], list[int], int]] = field(default_factory=list)
    bindings: dict[int, Binding] = field(default_factory=dict)  # by the slot that a step fills
    allocated: set[int] = field(default_factory=set)
    result: Any = None  # a slot, or tuples of them


class _Recorder(Machine):
    """Runs a function once, and writes down all that it does to tensors."""

    def __init__(self, module: Module, library: KernelLibrary, args: Sequence[Array]) -> None:
        super().__init__(module)
        self.recording = Recording()
        self._library = library
        # Arrays are known by identity, so one that is passed twice needs two.
        self._args = [arg.view() for arg in args]
        self._slot_of = {id(arg): slot for slot, arg in enumerate(self._args)}

    def run(self, name: str, args: Sequence[Array]) -> Any:
        with located(getattr(self.module[name], "span", None)):
            result = self.drive(self.apply(self.member(name), self._args))
        self.recording.result = _map_fields(self._slot, result)
        originals = dict(zip(map(id, self._args), args, strict=True))
        return to_python(_map_fields(lambda value: originals.get(id(value), value), result))

    def allocate(self, shape: Sequence[int], dtype: str) -> Array:
        array = allocate(shape, dtype)
        self.recording.allocated.add(self._step(partial(np.empty, shape, array.dtype), [], array))
        return array

    def view(self, storage: Array, offset: int, shape: Sequence[int], dtype: str) -> Array:
        array = super().view(storage, offset, shape, dtype)
        make: Any = np.ndarray
        action = partial(make, shape, array.dtype, offset=offset)
        self.recording.allocated.add(self._step(action, [storage], array))
        return array

    def run_kernel(self, name: str, args: Sequence[Any]) -> None:
        self._library[name](*args)
        self.recording.bindings[self._step(self._library[name], args, None)] = self._binding

    def value(self, binding: Binding, frame: Frame) -> Run:
        self._binding = binding
        return super().value(binding, frame)

    def _step(self, action: Callable[..., Any], args: Sequence[Any], result: Array | None) -> int:
        reads = list(map(self._slot, args))
        target = self._new_slot(None)
        if result is not None:
            self._slot_of[id(result)] = target
        self.recording.steps.append((action, reads, target))
        return target

    def _slot(self, value: Any) -> int:
        known = self._slot_of.get(id(value)) if isinstance(value, np.ndarray) else None
        return self._new_slot(value) if known is None else known

    def _new_slot(self, constant: Any) -> int:
        self.recording.slots.append(constant)
        return len(self._args) + len(self.recording.slots) - 1


def _map_fields(function: Callable[[Any], Any], value: Any) -> Any:
    if type(value) is tuple:
        return tuple(_map_fields(function, field) for field in value)
    return function(value)


class Replayer:
    """A graph function that remembers what it did for each combination of argument shapes."""

    def __init__(self, machine: Machine, library: KernelLibrary, name: str) -> None:
        self._machine, self._library, self._name = machine, library, name
        self._recordings: dict[tuple[Any, ...], Recording] = {}

    def __call__(self, *args: Any) -> Any:
        for arg in args:
            if type(arg) is not np.ndarray:
                return self._machine.member(self._name)(*args)
        key = tuple([(arg.shape, arg.dtype) for arg in args])
        recording = self._recordings.get(key)
        if recording is None:
            return self._record(key, args)

        slots = [*args, *recording.slots]
        read = slots.__getitem__
        try:
            for action, reads, target in recording.steps:
                slots[target] = action(*map(read, reads))
        except RunError as error:
            self._machine.blame(error, recording.bindings[target])
            raise
        except MemoryError:
            raise RunError("The program's tensors do not fit in memory.") from None
        if recording.result in recording.allocated:
            return slots[recording.result]
        return to_python(_map_fields(read, recording.result))

    def _record(self, key: tuple[Any, ...], args: tuple[Array, ...]) -> Any:
        recorder = _Recorder(self._machine.module, self._library, args)
        result = recorder.run(self._name, args)
        if len(self._recordings) >= _MAX_RECORDINGS:
            self._recordings.clear()
        self._recordings[key] = recorder.recording
        return result

    def __repr__(self) -> str:
        return f"<function {self._name}>"
