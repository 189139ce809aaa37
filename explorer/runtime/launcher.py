"""A compiled kernel as a Python function."""

from collections.abc import Callable
from typing import Any

import numpy as np

from explorer.codegen.toolchain import SEATS
from explorer.codegen.unit import ENTRY, Unit
from explorer.diagnostics import RunError
from explorer.diagnostics.parameters import parameter_span
from explorer.ir import dtypes
from explorer.ir.loops import Kernel
from explorer.ir.scalar import Buffer
from explorer.runtime import loader
from explorer.runtime.arguments import adapt
from explorer.runtime.door import array_param, door, scalar_param


class Launcher:
    """Keeps a kernel's code loaded, and words its faults."""

    def __init__(self, name: str, kernel: Kernel, unit: Unit, threads: int) -> None:
        self._name, self._kernel, self._threads = name, kernel, threads
        self._faults, self._written = unit.faults, unit.written
        self._code = loader.load(unit.runnable(SEATS))
        self._params = [
            array_param(param.dtype, len(param.shape), position in unit.written)
            if isinstance(param, Buffer)
            else scalar_param(param.dtype)
            for position, param in enumerate(kernel.params)
        ]

    @property
    def address(self) -> int:
        return self._code[ENTRY]

    def function(self) -> Callable[..., Any]:
        """A built-in function, which keeps this launcher and so its code alive."""
        has_result = self._kernel.return_dtype is not None
        return door(
            self.address, self._threads, self._params, has_result, self._with_copies, self._finish
        )

    def error(self, status: int, slots: bytes) -> RunError:
        fault = self._faults[status - 1]
        values = [_from_slot(slots, at, dtype) for at, dtype in enumerate(fault.dtypes)]
        numbers = (x if isinstance(x, np.floating) else x.item() for x in values)
        span = parameter_span(fault.span, fault.param) if fault.param else fault.span
        return RunError(fault.message(*numbers), span, hint=fault.hint)

    def _with_copies(self, *args: Any) -> Any:
        adapted = adapt(self._name, self._kernel, self._written, args)
        result = self.function()(*adapted)
        for position in self._written:
            if not np.may_share_memory(args[position], adapted[position]):
                np.asarray(args[position])[...] = adapted[position]
        return result

    def _finish(self, status: int, slots: bytes) -> Any:
        if status:
            raise self.error(status, slots)
        assert self._kernel.return_dtype
        return _from_slot(slots, 0, self._kernel.return_dtype)


def _from_slot(slots: bytes, position: int, dtype: str) -> Any:
    return np.frombuffer(slots, "float64" if dtypes.is_float(dtype) else "int64")[position].astype(
        dtype
    )
