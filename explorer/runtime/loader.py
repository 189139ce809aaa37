"""Compiling LLVM IR into this process."""

import ctypes
import os
import threading
import time
from collections.abc import Iterable, Mapping
from functools import cache, lru_cache
from importlib import resources
from typing import Any

from explorer.codegen import abi, toolchain
from explorer.codegen.host import host
from explorer.codegen.unit import ENTRY

MOST_THREADS = 256

_SUPPORT_FILES = ("threads", "entry", "sequence")
_CACHED_KERNELS = 128
_POOL_BYTES = 24 + 16 * MOST_THREADS
_starting, _linking = threading.Lock(), threading.Lock()


class Code:
    """Machine code, which stays loaded for as long as this object lives.

    It is compiled in the background until an address is first asked for.
    """

    def __init__(self, text: str, exports: Iterable[str], imports: Mapping[str, int]) -> None:
        self._object = toolchain.object_code(text, host())
        self._exports, self._imports = exports, imports
        self._library: Any = None

    def __getitem__(self, name: str) -> int:
        with _linking:  # a second library would unload the first
            if self._library is None:
                self._library = self._link()
        return int(self._library[name])

    def _link(self) -> Any:
        llvm = toolchain.llvm()
        builder = llvm.JITLibraryBuilder().add_object_img(self._object.result())
        builder.add_current_process()
        for name in self._exports:
            builder.export_symbol(name)
        for name, address in self._imports.items():
            builder.import_symbol(name, address)
        # A JIT of its own, because a shared one never gives all of a library's memory back.
        jit = llvm.create_lljit_compiler(toolchain.target_machine(host()), suppress_errors=True)
        return builder.link(jit, "explorer")


def keep_for_ever(item: object) -> None:
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(item))


def support() -> Code:
    """The `.ll` files of this folder, compiled once."""
    with _starting:
        return _support()


@cache
def _support() -> Code:
    files = resources.files("explorer.runtime")
    text = "".join((files / f"{name}.ll").read_text("utf-8") for name in _SUPPORT_FILES)
    exports = (*abi.SUPPORT, "enter", "sequence", "pool", "clock")
    code = Code(text, [f"explorer.{name}" for name in exports], {})
    keep_for_ever(code)  # workers may still be inside it when Python shuts down
    ctypes.c_int32.from_address(code["explorer.clock"]).value = time.CLOCK_MONOTONIC
    # A forked child has none of the workers, and starts its own.
    pool = code["explorer.pool"]
    os.register_at_fork(after_in_child=lambda: ctypes.memset(pool, 0, _POOL_BYTES))
    return code


@lru_cache(maxsize=_CACHED_KERNELS)
def load(text: str) -> Code:
    names = (f"explorer.{name}" for name in abi.SUPPORT)
    return Code(text, [ENTRY], {name: support()[name] for name in names})
