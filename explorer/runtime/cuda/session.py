"""One call from Python. Launches are queued, and their faults are read when we next wait."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from explorer.codegen.cuda.support import STATUS_SLOTS
from explorer.codegen.emitter import Fault
from explorer.diagnostics import RunError
from explorer.ir import dtypes
from explorer.ir.graph import Binding
from explorer.runtime.cuda import driver
from explorer.runtime.cuda.arrays import DeviceArray, Space


@dataclass(frozen=True)
class Queued:
    """All of a launch but its tensors. `sizes` are the grid's and then the block's."""

    function: Any
    sizes: tuple[int, ...]
    scalars: list[int]
    faults: list[Fault]
    binding: Binding | None  # to be blamed for a fault in a generated kernel


class DeviceFault(RunError):
    """A check failed on the GPU, perhaps some launches ago."""

    binding: Binding | None = None


class Session:
    def __init__(self, space: Space) -> None:
        self.space, self.device = space, driver.device(space.number)
        self.binding: Binding | None = None  # the one that is being run
        self._status: DeviceArray | None = None
        self._checked: list[Queued] = []  # the launches that can fail

    def allocate(self, shape: tuple[int, ...], dtype: str) -> DeviceArray:
        return self.space.allocate(shape, dtype)

    def copy(self, source: DeviceArray, target: DeviceArray | None = None) -> DeviceArray:
        return self.space.copy(source, target)

    def fetch(self, array: DeviceArray) -> Any:
        self.check()
        return self.space.fetch(array)

    def launch(self, queued: Queued, arrays: Sequence[DeviceArray]) -> None:
        self.launch_at(queued, [array.address for array in arrays])

    def launch_at(self, queued: Queued, addresses: list[int]) -> None:
        status, number, stream = 0, len(self._checked), self.space.stream
        if queued.faults:
            if self._status is None:
                self._status = self.space.allocate((STATUS_SLOTS,), "int64")
                driver.call("cuMemsetD8Async", self._status.address, 0, self._status.nbytes, stream)
            status = self._status.address
            self._checked.append(queued)
        words = [status, number, *addresses, *queued.scalars]
        driver.launch(queued.function, queued.sizes, words, stream)

    def check(self) -> None:
        """Raise the first fault, if a launch could have had one. Only then must we wait."""
        status, checked = self._status, self._checked
        self._status, self._checked = None, []
        if status and (slots := self.space.fetch(status))[0]:
            queued = checked[slots[1]]
            fault = queued.faults[slots[0] - 1]
            values = (
                slots.view("float64" if dtypes.is_float(dtype) else "int64")[at].astype(dtype)
                for at, dtype in enumerate(fault.dtypes, start=2)
            )
            message = fault.message(*(value.item() for value in values))
            error = DeviceFault(message, fault.span, hint=fault.hint)
            error.binding = queued.binding
            raise error
