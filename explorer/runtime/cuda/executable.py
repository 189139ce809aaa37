"""A module compiled for a GPU. Python follows the graph, while its tensors stay on the device."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property, partial
from typing import Any, Self

import numpy as np

from explorer.analysis.kernel_access import written_params
from explorer.diagnostics import ExplorerError, RunError
from explorer.interpreter.machine import Closure, Frame, Run, refuse_keywords
from explorer.interpreter.values import Sizes, to_python
from explorer.ir.graph import Binding, Constant, ExternFunc, Function, Operand
from explorer.ir.loops import Kernel
from explorer.ir.module import Module
from explorer.ir.types import AnyType, Type
from explorer.runtime.cuda import driver
from explorer.runtime.cuda.arrays import Borrowed, DeviceArray, Space, space_of
from explorer.runtime.cuda.kernels import DeviceFault, DeviceLibrary, HostFrame, Session
from explorer.runtime.executable import Compiler, Executable, NativeMachine


class CudaExecutable(Executable):
    """NumPy's arrays are copied in and out. PyTorch's and CuPy's are used where they are."""

    def __init__(self, module: Module, compile_late: Compiler | None) -> None:
        super().__init__(module, None, compile_late)
        self.on_device = DeviceLibrary(module.kernels)
        self.weights: dict[tuple[int, Constant], DeviceArray] = {}  # by device; sent once

    @property
    def place(self) -> str:
        return f"the {driver.device().name}"

    def compile_kernels(self) -> Self:
        for piece in self.on_device.pieces.values():
            self.on_device.compiled(piece, has_even_rows=True)
        return self

    @property
    def llvm(self) -> str:
        return self.on_device.llvm

    @property
    def assembly(self) -> str:
        """The kernels as one module of PTX."""
        return self.on_device.assembly

    @cached_property
    def written(self) -> Any:
        return written_params(self.module)

    def _entry(self, name: str) -> Callable[..., Any]:
        self.module[name]
        return partial(self._call, name)

    def _call(self, name: str, /, *args: Any, **keywords: Any) -> Any:
        refuse_keywords(name, keywords)
        spaces = [space for arg in _leaves(args) if (space := space_of(arg))]
        if len(set(map(type, spaces))) > 1:
            raise RunError("The arguments on the GPU must be all PyTorch's, or all CuPy's.")
        machine = _CudaMachine(self, Session(next(iter(spaces), Space())))
        with machine.session.device.current():
            return machine.run(name, args)


class _CudaMachine(NativeMachine):
    """One call. A tensor is a `DeviceArray`, or else NumPy's until a kernel needs it."""

    def __init__(self, executable: CudaExecutable, session: Session) -> None:
        vars(self).update(vars(executable._machine))  # with what it has compiled and analysed
        self.executable, self.session, self.space = executable, session, session.space
        self._sent: dict[int, tuple[Any, DeviceArray]] = {}
        self._weights: dict[int, Constant] = {}

    def run(self, name: str, args: Sequence[Any]) -> Any:
        def adopt(arg: Any) -> Any:
            return (
                self.space.adopt(arg) if isinstance(self.space, Borrowed) and space_of(arg) else arg
            )

        seen: set[int] = set()

        def result(value: Any) -> Any:
            if isinstance(value, np.ndarray) and isinstance(self.space, Borrowed):
                value = self.space.send(value)
            if not isinstance(value, DeviceArray):
                return value
            is_repeat = id(value) in seen and isinstance(self.space, Borrowed)
            seen.add(id(value))
            return self.space.result(self.space.copy(value) if is_repeat else value)

        try:
            returned = self.member(name)(*_mapped(adopt, tuple(args)))
            self.session.check()
        except DeviceFault as fault:
            if self.session.binding:
                super().blame(fault, self.session.binding)
            raise
        return to_python(_mapped(result, returned))

    def blame(self, error: ExplorerError, binding: Binding) -> None:
        if not isinstance(error, DeviceFault):  # which may come from an earlier binding
            super().blame(error, binding)

    def value(self, binding: Binding, frame: Frame) -> Run:
        self.session.binding = binding
        return super().value(binding, frame)

    def operand(self, operand: Operand, frame: Frame) -> Any:
        if isinstance(operand, Constant):
            self._weights[id(operand.array)] = operand
        return super().operand(operand, frame)

    def allocate(self, shape: Sequence[int], dtype: str) -> Any:
        return self.space.allocate(tuple(shape), dtype)

    def view(self, storage: Any, offset: int, shape: Sequence[int], dtype: str) -> Any:
        if isinstance(storage, DeviceArray):
            return storage.part(offset, tuple(shape), dtype)
        return super().view(storage, offset, shape, dtype)

    def fetched(self, value: Any) -> Any:
        self.session.check()  # a fault must come before any effect that follows it
        return _mapped(lambda x: self.space.fetch(x) if isinstance(x, DeviceArray) else x, value)

    def run_kernel(self, name: str, args: Sequence[Any]) -> Any:
        written = [arg for at, arg in enumerate(args) if at in self.executable.written[name]]
        if any(isinstance(arg, np.ndarray) and not arg.flags.writeable for arg in written):
            raise RunError(f"`{name}` writes to an array that is read-only.")
        sent = [self._on_device(arg) if isinstance(arg, np.ndarray) else arg for arg in args]
        returned = HostFrame(self.executable.on_device, self.session).call(name, sent)
        for position in self.executable.written[name]:
            if isinstance(arg := args[position], np.ndarray):
                arg[...] = self.session.fetch(sent[position])
                self._sent.clear()  # another array may be a view of this one
            elif isinstance(self.space, Borrowed) and arg.given is not None:
                self.space.write_back(arg)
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
        function = callee.function if isinstance(callee, Closure) else callee
        is_kernel = isinstance(function, ExternFunc) and function.name in self.kernels
        if is_kernel or isinstance(function, Function | Kernel):
            return (yield from super().apply(callee, args, result, sizes, writable))
        copies, writable = self.fetched(tuple(args)), [*writable]
        returned = yield from super().apply(callee, copies, result, sizes, writable)
        self._sent.clear()
        for arg, copy, may_write in zip(args, copies, writable, strict=False):
            for old, new in zip(_leaves(arg), _leaves(copy), strict=True):
                if may_write and isinstance(old, DeviceArray):
                    driver.copy_in(old.address, new, self.space.stream)
                    if isinstance(self.space, Borrowed) and old.given is not None:
                        self.space.write_back(old)
        return returned

    def _on_device(self, array: Any) -> DeviceArray:
        if constant := self._weights.get(id(array)):
            weights, key = self.executable.weights, (self.space.number, constant)
            if key not in weights:
                weights[key] = self.space.send(array)
            return weights[key]
        if id(array) not in self._sent:
            self._sent[id(array)] = array, self.space.send(array)
        return self._sent[id(array)][1]


def _mapped(change: Callable[[Any], Any], value: Any) -> Any:
    is_group = type(value) is tuple or (type(value) is list and any(map(space_of, value)))
    return tuple(_mapped(change, field) for field in value) if is_group else change(value)


def _leaves(value: Any) -> Iterator[Any]:
    if type(value) is tuple or (type(value) is list and any(map(space_of, value))):
        for field in value:
            yield from _leaves(field)
    else:
        yield value
