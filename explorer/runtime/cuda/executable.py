"""A module compiled for a GPU."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, Self

import numpy as np

from explorer.analysis.kernel_access import written_params
from explorer.diagnostics import RunError
from explorer.interpreter.machine import Closure, refuse_keywords
from explorer.interpreter.values import to_python
from explorer.ir.graph import Constant
from explorer.ir.module import Module
from explorer.runtime.cuda import driver
from explorer.runtime.cuda.arrays import ALIGNMENT, Borrowed, DeviceArray, Space, lender_of
from explorer.runtime.cuda.kernels import DeviceLibrary
from explorer.runtime.cuda.machine import CudaMachine, leaves, mapped
from explorer.runtime.cuda.replay import Recorder, Replay
from explorer.runtime.cuda.session import DeviceFault, Session
from explorer.runtime.executable import Compiler, Executable

_MOST_REPLAYS = 256


class CudaExecutable(Executable):
    """NumPy's arrays are copied in and out. PyTorch's and CuPy's are used where they are."""

    def __init__(self, module: Module, compile_late: Compiler | None) -> None:
        super().__init__(module, None, compile_late)
        self.on_device = DeviceLibrary(module.kernels)
        self.weights: dict[tuple[int, int, Constant], DeviceArray] = {}  # by device and stream
        self._replays: dict[tuple[Any, ...], Replay] = {}

    @property
    def place(self) -> str:
        return f"the {driver.device(0).name}"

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
        closure = self._machine.member(name)

        def call(*args: Any, **keywords: Any) -> Any:
            refuse_keywords(name, keywords)
            return self.call(closure, args)

        return call

    def call(self, closure: Closure, args: Sequence[Any]) -> Any:
        space = _space_for(args)
        with driver.device(space.number).current():
            if isinstance(space, Borrowed):
                args = mapped(lambda x: space.adopt(x) if lender_of(x) else x, tuple(args))
            try:
                return _results(space, self._run(closure, args, space))
            except DeviceFault as fault:
                if fault.binding:
                    self._machine.blame(fault, fault.binding)
                raise

    def _run(self, closure: Closure, args: Sequence[Any], space: Space) -> Any:
        outlines = [*map(_outline, args)]
        key = closure.name, space.number, space.stream, *outlines
        is_plain = closure.machine is self._machine and all(outlines)
        if is_plain and (replay := self._replays.get(key)):
            session = Session(space)
            try:
                return replay.run(session, args)
            except RunError as error:
                if session.binding:
                    self._machine.blame(error, session.binding)
                raise
            finally:
                session.check()

        recorder = Recorder(space, args)
        recorder.is_repeatable &= is_plain
        try:
            returned = CudaMachine(self, recorder).start(closure, args)
        except RunError:
            recorder.check()  # an earlier fault may be the cause
            raise
        recorder.check()
        if replay := recorder.replay(returned):
            if len(self._replays) >= _MOST_REPLAYS:
                self._replays.clear()
            self._replays[key] = replay
        return returned


def _space_for(args: Sequence[Any]) -> Space:
    lenders = {lender: arg for arg in leaves(tuple(args)) if (lender := lender_of(arg))}
    if len(lenders) > 1:
        raise RunError("The arguments on the GPU must be all PyTorch's, or all CuPy's.")
    return next((lender(example) for lender, example in lenders.items()), None) or Space()


def _outline(arg: Any) -> tuple[Any, ...] | None:
    """All that a replay assumes of an argument. None if it could depend on more."""
    if type(arg) is np.ndarray or (type(arg) is DeviceArray and not arg.address % ALIGNMENT):
        return type(arg), arg.shape, arg.dtype
    return None


def _results(space: Space, returned: Any) -> Any:
    seen: set[int] = set()

    def result(value: Any) -> Any:
        if isinstance(value, np.ndarray) and isinstance(space, Borrowed):
            value = space.send(value)
        if not isinstance(value, DeviceArray):
            return value
        is_repeat = value.address in seen and isinstance(space, Borrowed)
        seen.add(value.address)
        return space.result(space.copy(value) if is_repeat else value)

    return to_python(mapped(result, returned))
