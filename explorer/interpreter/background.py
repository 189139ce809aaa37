"""Long work in NumPy, which can be interrupted and cannot exhaust the memory.

NumPy never looks for Ctrl-C, so the work runs on a thread while the caller waits. That thread has
an allocator of its own (NumPy's NEP 49), which refuses temporaries that would not fit. It refuses
all of them once the caller has left, which ends the work.
"""

import ctypes
import threading
from collections.abc import Callable
from functools import cache
from typing import Any, Generic, TypeVar

from numpy._core import _multiarray_umath  # type: ignore[attr-defined]

from explorer.interpreter.memory import has_room, released_on_failure

T = TypeVar("T")

_SET_HANDLER, _GET_HANDLER = 304, 305  # places in the table of NumPy's C API
_HANDLER, _MEMORY = b"mem_handler", ctypes.c_void_p
_Malloc = ctypes.PYFUNCTYPE(_MEMORY, _MEMORY, ctypes.c_size_t)
_Calloc = ctypes.PYFUNCTYPE(_MEMORY, _MEMORY, ctypes.c_size_t, ctypes.c_size_t)


def in_background(work: Callable[[], T]) -> T:
    """`work()`, which must write to nothing that the caller can see."""
    worker = _Worker(work)
    try:
        worker.start()
        worker.busy.acquire()
    finally:
        worker.is_wanted = False
    if worker.error:
        raise worker.error
    return worker.result


def keep_for_ever(item: object) -> None:
    """For what native code points at, even while Python shuts down."""
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(item))


class _Worker(threading.Thread, Generic[T]):
    result: T

    def __init__(self, work: Callable[[], T]) -> None:
        super().__init__(name="explorer-numpy", daemon=True)
        self.work, self.is_wanted = work, True
        self.error: BaseException | None = None
        self.busy = threading.Lock()
        self.busy.acquire()

    def run(self) -> None:
        try:
            _numpy(_SET_HANDLER, ctypes.py_object)(_careful_handler())
            with released_on_failure():
                self.result = self.work()
        except BaseException as error:
            self.error = error
        finally:
            self.busy.release()


class _Handler(ctypes.Structure):
    _fields_ = (
        *(("name", ctypes.c_char * 127), ("version", ctypes.c_uint8), ("context", _MEMORY)),
        *(("malloc", _Malloc), ("calloc", _Calloc), ("realloc", _MEMORY), ("free", _MEMORY)),
    )


@cache
def _careful_handler() -> object:
    """NumPy's own allocator, but that it asks first."""
    usual = _Handler.from_address(_pointer_in(_numpy(_GET_HANDLER)(), _HANDLER))

    def allows(size: int) -> bool:
        return getattr(threading.current_thread(), "is_wanted", True) and has_room(size)

    handler = _Handler.from_buffer_copy(usual)
    handler.malloc = _Malloc(lambda c, size: usual.malloc(c, size) if allows(size) else None)
    handler.calloc = _Calloc(lambda c, n, size: usual.calloc(c, n, size) if allows(n * size) else 0)
    keep_for_ever((handler, _HANDLER))
    new = ctypes.PYFUNCTYPE(ctypes.py_object, _MEMORY, ctypes.c_char_p, _MEMORY)
    return new(("PyCapsule_New", ctypes.pythonapi))(ctypes.addressof(handler), _HANDLER, None)


def _numpy(place: int, *params: Any) -> Any:
    table = ctypes.cast(_pointer_in(_multiarray_umath._ARRAY_API, None), ctypes.POINTER(_MEMORY))
    return ctypes.PYFUNCTYPE(ctypes.py_object, *params)(table[place])


def _pointer_in(capsule: object, name: bytes | None) -> int:
    get = ctypes.PYFUNCTYPE(_MEMORY, ctypes.py_object, ctypes.c_char_p)
    return int(get(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, name))
