"""A compiled kernel as a Python function. `entry.ll` does the calling; this sets it up."""

import ctypes
import struct
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from explorer.codegen.unit import ENTRY, Unit
from explorer.diagnostics import RunError
from explorer.ir import dtypes
from explorer.ir.loops import Kernel
from explorer.ir.scalar import Buffer
from explorer.runtime import loader
from explorer.runtime.arguments import Bits, adapt

_METH_FASTCALL = 0x80
_CONTIGUOUS, _ALIGNED, _WRITEABLE = 0x1, 0x100, 0x400  # NumPy's flags


class Launcher:
    def __init__(self, name: str, kernel: Kernel, unit: Unit, threads: int) -> None:
        self._name, self._kernel = name, kernel
        self._faults, self._written = unit.faults, unit.written
        self._code = loader.load(unit.runnable())

        params = kernel.params
        ranks = (len(param.shape) for param in params if isinstance(param, Buffer))
        table = [self._code[ENTRY], threads, len(params), 1 + len(params) + sum(ranks)]
        table += [kernel.return_dtype is not None, id(np.ndarray), id(Bits)]
        for position, param in enumerate(params):
            if isinstance(param, Buffer):
                dtype = np.dtype(param.dtype)
                flags = _CONTIGUOUS | _ALIGNED | (_WRITEABLE if position in unit.written else 0)
                table += [id(dtype), len(param.shape), flags, dtype.itemsize]
            elif dtypes.is_float(param.dtype):
                table += [id(float), -1, 0, 0]
            else:
                low, high = dtypes.integer_range(param.dtype)
                table += [id(bool if param.dtype == "bool" else int), -1, low, min(high, 2**63 - 1)]
        self._table = struct.pack(f"{len(table)}q", *table)

    def function(self) -> Callable[..., Any]:
        """A built-in function, which keeps this launcher and so its code alive."""
        create = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.c_void_p, *[ctypes.py_object] * 2)
        state = (self._table, self._with_copies, self._finish)
        function: Callable[..., Any] = create(("PyCFunction_NewEx", ctypes.pythonapi))(
            ctypes.addressof(_method()), state, __name__
        )
        return function

    def _with_copies(self, *args: Any) -> Any:
        adapted = adapt(self._name, self._kernel, self._written, args)
        result = self.function()(*adapted)
        for position in self._written:
            if not np.may_share_memory(args[position], adapted[position]):
                np.asarray(args[position])[...] = adapted[position]
        return result

    def _finish(self, status: int, slots: bytes) -> Any:
        if status == 0:
            assert self._kernel.return_dtype
            return _from_slot(slots, 0, self._kernel.return_dtype)
        fault = self._faults[status - 1]
        values = [_from_slot(slots, at, dtype) for at, dtype in enumerate(fault.dtypes)]
        numbers = (x if isinstance(x, np.floating) else x.item() for x in values)
        raise RunError(fault.message(*numbers), fault.span, hint=fault.hint)


def _from_slot(slots: bytes, position: int, dtype: str) -> Any:
    return np.frombuffer(slots, "float64" if dtypes.is_float(dtype) else "int64")[position].astype(
        dtype
    )


class _MethodDef(ctypes.Structure):
    _fields_ = (
        ("name", ctypes.c_char_p),
        ("function", ctypes.c_void_p),
        ("flags", ctypes.c_int),
        ("doc", ctypes.c_char_p),
    )


@cache
def _method() -> _MethodDef:
    method = _MethodDef(b"kernel", loader.support()["explorer.enter"], _METH_FASTCALL, None)
    loader.keep_for_ever(method)  # functions point at it without owning it
    return method
