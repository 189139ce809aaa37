"""A compiled kernel as a Python function. `entry.ll` does the calling; this sets it up."""

import ctypes
import struct
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import numpy as np

from explorer.codegen.unit import ENTRY, Unit
from explorer.diagnostics import RunError
from explorer.interpreter.background import keep_for_ever
from explorer.ir import dtypes
from explorer.ir.loops import Kernel
from explorer.ir.scalar import Buffer
from explorer.runtime import loader
from explorer.runtime.arguments import Bits, adapt

_METH_FASTCALL = 0x80
_CONTIGUOUS, _ALIGNED, _WRITEABLE = 0x1, 0x100, 0x400  # NumPy's flags


Param = tuple[int, int, int, int]  # see %Param in `entry.ll`


def array_param(dtype: str, rank: int, is_written: bool) -> Param:
    flags = _CONTIGUOUS | _ALIGNED | (_WRITEABLE if is_written else 0)
    return id(np.dtype(dtype)), rank, flags, np.dtype(dtype).itemsize


def _scalar_param(dtype: str) -> Param:
    if dtypes.is_float(dtype):
        return id(float), -1, 0, 0
    low, high = dtypes.integer_range(dtype)
    return id(bool if dtype == "bool" else int), -1, low, min(high, 2**63 - 1)


def door(
    address: int,
    threads: int,
    params: Sequence[Param],
    has_result: bool,
    decline: Callable[..., Any],
    finish: Callable[[int, bytes], Any],
) -> Callable[..., Any]:
    """A built-in function that runs the code at `address`.

    Arguments that are not exactly right go to `decline`. A fault or a result goes to `finish`.
    """
    slots = 1 + sum(1 + max(rank, 0) for _, rank, _, _ in params)
    table = [address, threads, len(params), slots, has_result, id(np.ndarray), id(Bits)]
    table += (number for param in params for number in param)
    state = (struct.pack(f"{len(table)}q", *table), decline, finish)
    create = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.c_void_p, *[ctypes.py_object] * 2)
    function: Callable[..., Any] = create(("PyCFunction_NewEx", ctypes.pythonapi))(
        ctypes.addressof(_method()), state, __name__
    )
    return function


class Launcher:
    """Keeps a kernel's code loaded, and words its faults."""

    def __init__(self, name: str, kernel: Kernel, unit: Unit, threads: int) -> None:
        self._name, self._kernel, self._threads = name, kernel, threads
        self._faults, self._written = unit.faults, unit.written
        self._code = loader.load(unit.runnable())
        self._params = [
            array_param(param.dtype, len(param.shape), position in unit.written)
            if isinstance(param, Buffer)
            else _scalar_param(param.dtype)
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
        return RunError(fault.message(*numbers), fault.span, hint=fault.hint)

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
    keep_for_ever(method)  # functions point at it without owning it
    return method
