"""Following a graph in Python, while its tensors stay on a GPU."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from explorer.diagnostics import ExplorerError, RunError
from explorer.interpreter.arguments import refuse_overlaps
from explorer.interpreter.machine import Closure, Frame, Run
from explorer.interpreter.values import Sizes, to_value
from explorer.ir.graph import Binding, Call, Constant, ExternFunc, Function, Operand
from explorer.ir.loops import Kernel
from explorer.ir.scalar import Buffer
from explorer.ir.types import AnyType, TensorType, Type
from explorer.ops import Operator
from explorer.runtime.cuda import driver
from explorer.runtime.cuda.arrays import Borrowed, DeviceArray, lender_of
from explorer.runtime.cuda.kernels import HostFrame
from explorer.runtime.cuda.replay import Recorder
from explorer.runtime.cuda.session import DeviceFault
from explorer.runtime.executable import NativeMachine

if TYPE_CHECKING:
    from explorer.runtime.cuda.executable import CudaExecutable


class CudaMachine(NativeMachine):
    """One call. A tensor is a `DeviceArray`, or else NumPy's until a kernel needs it."""

    def __init__(self, executable: "CudaExecutable", session: Recorder) -> None:
        vars(self).update(vars(executable._machine))  # with what it has compiled
        self.executable, self.session, self.space = executable, session, session.space
        self._sent: dict[int, tuple[Any, DeviceArray]] = {}
        self._weights: dict[int, Constant] = {}

    def start(self, closure: Closure, args: Sequence[Any]) -> Any:
        return super().call_from_python(self._own(closure), args)

    def call_from_python(self, closure: Closure, args: Sequence[Any]) -> Any:
        """A closure that has escaped to Python starts a call of its own."""
        return self.executable.call(closure, args)

    def _own(self, closure: Closure) -> Closure:
        return Closure(self, closure.name, closure.function, closure.frame, closure.captured)

    def blame(self, error: ExplorerError, binding: Binding) -> None:
        if not isinstance(error, DeviceFault):  # which may come from an earlier binding
            super().blame(error, binding)

    def value(self, binding: Binding, frame: Frame) -> Run:
        self.session.binding = binding
        match binding.value:
            case Call(Operator(name="print")):
                self.session.is_repeatable = False
                self.session.check()  # a fault must come before any effect that follows it
        return super().value(binding, frame)

    def operand(self, operand: Operand, frame: Frame) -> Any:
        if isinstance(operand, Constant):
            self._weights[id(operand.array)] = operand
        return super().operand(operand, frame)

    def allocate(self, shape: Sequence[int], dtype: str) -> Any:
        return self.session.allocate(tuple(shape), dtype)

    def view(self, storage: Any, offset: int, shape: Sequence[int], dtype: str) -> Any:
        if isinstance(storage, DeviceArray):
            return storage.part(offset, tuple(shape), dtype)
        return super().view(self.fetched(storage), offset, shape, dtype)

    def fetched(self, value: Any) -> Any:
        def fetch(leaf: Any) -> Any:
            self.session.is_repeatable &= not isinstance(leaf, np.ndarray)
            return self.session.fetch(leaf) if isinstance(leaf, DeviceArray) else leaf

        return mapped(fetch, value)

    def run_kernel(self, name: str, args: Sequence[Any]) -> Any:
        positions = self.executable.written[name]
        params = zip(args, self.kernels[name].params, strict=False)
        tensors = (
            to_value(x, TensorType(None, p.dtype), f"`{p.name}`") if isinstance(p, Buffer) else x
            for x, p in params
        )
        args = [*tensors, *args[len(self.kernels[name].params) :]]
        written = [arg for at, arg in enumerate(args) if at in positions]
        if any(isinstance(arg, np.ndarray) and not arg.flags.writeable for arg in written):
            raise RunError(f"`{name}` writes to an array that is read-only.")
        refuse_overlaps(name, self.kernels[name], positions, args)  # copies would hide them
        sent = [self._on_device(arg) if isinstance(arg, np.ndarray) else arg for arg in args]
        returned = HostFrame(self.executable.on_device, self.session).call(name, sent)
        for position in positions:
            if isinstance(arg := args[position], np.ndarray):
                arg[...] = self.session.fetch(sent[position])
                self._sent.clear()  # another array may be a view of this one
            else:
                self._written(arg)
        return returned

    def apply(
        self,
        callee: Any,
        args: Sequence[Any],
        result: Type = AnyType(),  # noqa: B008  (immutable)
        sizes: Sizes | None = None,
        writable: Iterable[bool] = (),
    ) -> Run:
        """A Python function gets copies in NumPy, and what it may write is copied back."""
        if isinstance(callee, Closure) and isinstance(callee.machine, CudaMachine):
            callee = self._own(callee) if callee.machine.executable is self.executable else callee
        function = callee.function if isinstance(callee, Closure) else callee
        is_kernel = isinstance(function, ExternFunc) and function.name in self.kernels
        if (is_kernel or isinstance(function, Function | Kernel)) and callee.machine is self:
            return (yield from super().apply(callee, args, result, sizes, writable))
        if isinstance(function, Function | Kernel):  # of another module, wherever that runs
            callee = callee.__call__

        self.session.is_repeatable = False
        self.session.check()
        copies, writable = self.fetched(tuple(args)), [*writable]
        returned = yield from super().apply(callee, copies, result, sizes, writable)
        self._sent.clear()
        for arg, copy, may_write in zip(args, copies, writable, strict=False):
            for old, new in zip(leaves(arg), leaves(copy), strict=True):
                if may_write and isinstance(old, DeviceArray):
                    driver.copy_in(old.address, new, self.space.stream)
                    self._written(old)
        return returned

    def _written(self, array: DeviceArray) -> None:
        if isinstance(self.space, Borrowed) and (whole := array.whole or array).given is not None:
            self.session.is_repeatable = False  # the next call's arguments might overlap
            self.space.write_back(whole)

    def _on_device(self, array: Any) -> DeviceArray:
        if constant := self._weights.get(id(array)):
            # Memory belongs to a stream, which is free to reuse it without waiting for others.
            weights, key = self.executable.weights, (self.space.number, self.space.stream, constant)
            if key not in weights:
                weights[key] = self.space.send(array)
            return weights[key]
        if id(array) not in self._sent:
            self._sent[id(array)] = array, self.session.send(array)
        return self._sent[id(array)][1]


def _is_group(value: Any) -> bool:
    return type(value) is tuple or (type(value) is list and any(map(lender_of, value)))


def mapped(change: Callable[[Any], Any], value: Any) -> Any:
    return tuple([mapped(change, field) for field in value]) if _is_group(value) else change(value)


def leaves(value: Any) -> Iterator[Any]:
    if _is_group(value):
        for field in value:
            yield from leaves(field)
    else:
        yield value
