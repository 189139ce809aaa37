"""Compiling LLVM IR into this process."""

import ctypes
import os
import sys
import time
from collections.abc import Iterable, Mapping, Sequence
from functools import cache, lru_cache
from importlib import resources
from typing import Any, ClassVar

import numpy as np

from explorer.codegen import abi, apart, toolchain
from explorer.codegen.host import host
from explorer.codegen.unit import ENTRY
from explorer.diagnostics import RunError
from explorer.interpreter.background import keep_for_ever
from explorer.interpreter.memory import secured
from explorer.runtime.forks import linking

MOST_THREADS = 256

_SUPPORT_FILES = ("threads", "cores", "entry", "sequence")
_CACHED_KERNELS = 128
_POOL_BYTES = 24 + 16 * MOST_THREADS


class Code:
    """Machine code, which stays loaded for as long as this object lives.

    It is compiled in the background until an address is first asked for.
    """

    _retired: ClassVar[list[Any]] = []

    def __init__(
        self, modules: Sequence[str], exports: Iterable[str], imports: Mapping[str, int]
    ) -> None:
        self._modules, self._exports, self._imports = modules, exports, imports
        self._library: Any = None
        self._start()

    def _start(self) -> None:
        self._objects = [apart.object_code(text, host()) for text in self._modules]
        self._process = os.getpid()

    def __getitem__(self, name: str) -> int:
        if self._library is None:
            if self._process != os.getpid():  # the thread that compiled stayed in the parent
                self._start()
            jit = self._new_jit()  # while LLVM is still at work
            images = [code.result() for code in self._objects]
            with linking, apart.uninterrupted():  # a second library would unload the first
                self._library = self._library or self._link(jit, images)
        return int(self._library[name])

    def _new_jit(self) -> Any:
        """Each library has its own, because a shared one never gives all the memory back."""
        with linking, apart.uninterrupted():
            self._retired.clear()
            # The default linker maps code and constants apart, and aborts if that is over 2 GiB.
            return toolchain.llvm().create_lljit_compiler(
                toolchain.target_machine(host()), use_jit_link=True, suppress_errors=True
            )

    def _link(self, jit: Any, images: list[bytes]) -> Any:
        builder = toolchain.llvm().JITLibraryBuilder().add_current_process()
        for image in images:
            builder.add_object_img(image)
        for name in self._exports:
            builder.export_symbol(name)
        for name, address in self._imports.items():
            builder.import_symbol(name, address)
        try:
            return builder.link(jit, "explorer")
        except RuntimeError as error:
            hint = "The kernel may need a function that this system's C library lacks."
            raise RunError(f"The compiled code cannot be loaded: {error}", hint=hint) from None

    def __del__(self) -> None:
        """Unloading waits for LLVM, and a finaliser swallows Ctrl-C. So the next link unloads."""
        self._retired.append(vars(self).get("_library"))


def support() -> Code:
    """The `.ll` files of this folder, compiled once."""
    with linking:
        return _support()


@cache
def _support() -> Code:
    files = resources.files("explorer.runtime")
    text = "".join((files / f"{name}.ll").read_text("utf-8") for name in _SUPPORT_FILES)
    exports = (*abi.SUPPORT, "enter", "sequence", "pool", "clock", "secure", "placement")
    code = Code([text], [f"explorer.{name}" for name in exports], {})
    keep_for_ever(code)  # workers may still be inside it when Python shuts down
    ctypes.c_int32.from_address(code["explorer.clock"]).value = time.CLOCK_MONOTONIC
    keep_for_ever(_secure)
    ctypes.c_void_p.from_address(code["explorer.secure"]).value = id(_secure)
    if sys.platform == "linux":
        table = (ctypes.c_void_p * 3).from_address(code["explorer.placement"])
        for at, name in enumerate(("sched_getcpu", "sched_getaffinity", "sched_setaffinity")):
            table[at] = ctypes.cast(ctypes.CDLL(None)[name], ctypes.c_void_p).value
    # A forked child has none of the workers, and starts its own.
    pool = code["explorer.pool"]
    os.register_at_fork(after_in_child=lambda: ctypes.memset(pool, 0, _POOL_BYTES))
    return code


def _secure(address: int, size: int, status: int) -> bool:
    """Whether a kernel's thread may fill the scratch that `malloc` has just given it."""
    scratch = np.frombuffer(memoryview((ctypes.c_char * size).from_address(address)), "uint8")
    try:
        secured(scratch, is_wanted=lambda: ctypes.c_int64.from_address(status).value == 0)
    except MemoryError:
        return False
    return True


@lru_cache(maxsize=_CACHED_KERNELS)
def load(modules: tuple[str, ...]) -> Code:
    names = (f"explorer.{name}" for name in abi.SUPPORT)
    return Code(modules, [ENTRY], {name: support()[name] for name in names})
