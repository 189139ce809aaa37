"""Native code as a built-in function. `entry.ll` does the calling; this sets it up."""

import ctypes
import struct
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import numpy as np

from explorer.interpreter.background import keep_for_ever
from explorer.ir import dtypes
from explorer.runtime import loader
from explorer.runtime.arguments import Bits

_METH_FASTCALL = 0x80
_CONTIGUOUS, _ALIGNED, _WRITEABLE = 0x1, 0x100, 0x400  # NumPy's flags


Param = tuple[int, int, int, int]  # see %Param in `entry.ll`


def array_param(dtype: str, rank: int, is_written: bool) -> Param:
    flags = _CONTIGUOUS | _ALIGNED | (_WRITEABLE if is_written else 0)
    return id(np.dtype(dtype)), rank, flags, np.dtype(dtype).itemsize


def scalar_param(dtype: str) -> Param:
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
