"""The calls that we make of NVIDIA's driver, through `cuda-bindings`. Each fails as a RunError."""

import ctypes
import importlib
import struct
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any

import numpy as np

from explorer.diagnostics import RunError
from explorer.ops.values import Array

_WITHOUT = "Without one, `step.run`, `trace.verify` and `explorer.interpret` run the same threads."
_OLDEST = (8, 0)  # the compute capability that our PTX is written for


class NoDeviceError(RunError):
    """There is no GPU to run on."""

    def __init__(self, why: str) -> None:
        super().__init__(f"This needs an NVIDIA GPU, but {why}.", hint=_WITHOUT)


def call(name: str, *args: Any) -> Any:
    """The driver's function of this name. Its first result is a status, which is checked."""
    status, *results = getattr(_bindings(), name)(*args)
    if int(status):
        raise RunError(
            f"The GPU's driver failed in {name}: {status.name}.", hint=_HINTS.get(status.name)
        )
    return results[0] if results else None


_HINTS = {
    "CUDA_ERROR_OUT_OF_MEMORY": "The tensors do not fit in the GPU's memory. Use smaller ones.",
    "CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES": "Use fewer threads in a block, or smaller local buffers.",
}


@cache
def _bindings() -> Any:
    try:
        return importlib.import_module("cuda.bindings.driver")
    except ImportError:
        raise NoDeviceError("the package `cuda-bindings` is not installed") from None


class Device:
    """One GPU, in the primary context that PyTorch and CuPy use too."""

    def __init__(self, number: int) -> None:
        try:
            status, *_ = _bindings().cuInit(0)
        except RuntimeError:  # the bindings load the driver's library on their first call
            raise NoDeviceError("no NVIDIA driver is installed") from None
        if int(status) or number >= call("cuDeviceGetCount"):
            raise NoDeviceError(f"the driver finds no device ({status.name})")
        handle, kinds = call("cuDeviceGet", number), _bindings().CUdevice_attribute
        self.name = call("cuDeviceGetName", 256, handle).split(b"\0")[0].decode()
        capability = tuple(
            call(
                "cuDeviceGetAttribute",
                kinds[f"CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_{part}"],
                handle,
            )
            for part in ("MAJOR", "MINOR")
        )
        if capability < _OLDEST:
            raise NoDeviceError(f"the {self.name} is older than compute capability 8.0")
        self._context = call("cuDevicePrimaryCtxRetain", handle)
        self._functions: dict[str, Any] = {}

    @contextmanager
    def current(self) -> Iterator[None]:
        """A context is current for one thread, and the caller's own must come back."""
        call("cuCtxPushCurrent", self._context)
        try:
            yield
        finally:
            call("cuCtxPopCurrent")

    def function(self, ptx: str, name: str) -> Any:
        """The driver compiles the PTX, once."""
        if ptx not in self._functions:
            module = call("cuModuleLoadData", ptx.encode() + b"\0")
            self._functions[ptx] = call("cuModuleGetFunction", module, name.encode())
        return self._functions[ptx]


def launch(
    function: Any, grid: Sequence[int], block: Sequence[int], args: Sequence[float], stream: int
) -> None:
    """Each argument takes eight bytes. The driver wants an array of pointers to them."""
    packed = (
        struct.pack("d", x) if isinstance(x, float) else struct.pack("Q", x % 2**64) for x in args
    )
    values = ctypes.create_string_buffer(b"".join(packed))
    first = ctypes.addressof(values)
    pointers = (ctypes.c_void_p * len(args))(*range(first, first + 8 * len(args), 8))
    call("cuLaunchKernel", function, *grid, *block, 0, stream, ctypes.addressof(pointers), 0)


def copy_in(address: int, array: Array, stream: int) -> None:
    if array.size:
        dense = np.ascontiguousarray(array, array.dtype.newbyteorder("="))
        call("cuMemcpyHtoDAsync", address, dense.ctypes.data, dense.nbytes, stream)
        call("cuStreamSynchronize", stream)


def copy_out(address: int, into: Array, stream: int) -> Array:
    if into.size:
        call("cuMemcpyDtoHAsync", into.ctypes.data, address, into.nbytes, stream)
        call("cuStreamSynchronize", stream)
    return into


@cache
def device(number: int = 0) -> Device:
    return Device(number)


def has_device() -> bool:
    try:
        device()
    except RunError:
        return False
    return True
