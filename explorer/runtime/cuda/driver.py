"""The calls that we make of NVIDIA's driver, through `cuda-bindings`. Each fails as a RunError."""

import importlib
import struct
from array import array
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
    "CUDA_ERROR_UNSUPPORTED_PTX_VERSION": "Install a driver for CUDA 11.8 or later.",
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
        self._api = _bindings()
        try:
            status, *_ = self._api.cuInit(0)
        except RuntimeError:  # the bindings load the driver's library on their first call
            raise NoDeviceError("no NVIDIA driver is installed") from None
        if int(status):
            raise NoDeviceError(f"the driver finds no device ({status.name})")
        handle, kinds = call("cuDeviceGet", number), self._api.CUdevice_attribute
        self.name = call("cuDeviceGetName", 256, handle).split(b"\0")[0].decode()
        prefix = "CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_"
        parts = (getattr(kinds, prefix + part) for part in ("MAJOR", "MINOR"))
        capability = tuple(call("cuDeviceGetAttribute", part, handle) for part in parts)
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

    def free(self, address: int, stream: int) -> None:
        """The garbage collector calls this, on any thread, where nobody could catch an error."""
        if not int(self._api.cuCtxPushCurrent(self._context)[0]):
            self._api.cuMemFreeAsync(address, stream)
            self._api.cuCtxPopCurrent()

    def function(self, ptx: str, name: str) -> Any:
        """The driver compiles the PTX, once."""
        if ptx not in self._functions:
            module = call("cuModuleLoadData", ptx.encode() + b"\0")
            self._functions[ptx] = call("cuModuleGetFunction", module, name.encode())
        return self._functions[ptx]


def word(number: float) -> int:
    """The eight bytes in which a scalar is passed: a double's, or an int64's."""
    if isinstance(number, float):
        return int.from_bytes(struct.pack("<d", number), "little")
    return number % 2**64


def launch(function: Any, sizes: Sequence[int], words: list[int], stream: int) -> None:
    """The driver wants an array of pointers to the arguments."""
    values = array("Q", words)
    first, count = values.buffer_info()
    pointers = array("Q", range(first, first + 8 * count, 8))
    call("cuLaunchKernel", function, *sizes, 0, stream, pointers.buffer_info()[0], 0)


def copy_in(address: int, source: Array, stream: int) -> None:
    if source.size:
        dense = np.ascontiguousarray(source, source.dtype.newbyteorder("="))
        call("cuMemcpyHtoDAsync", address, dense.ctypes.data, dense.nbytes, stream)
        call("cuStreamSynchronize", stream)


def copy_out(address: int, into: Array, stream: int) -> Array:
    if into.size:
        call("cuMemcpyDtoHAsync", into.ctypes.data, address, into.nbytes, stream)
        call("cuStreamSynchronize", stream)
    return into


@cache
def device(number: int) -> Device:
    return Device(number)


def has_device() -> bool:
    try:
        device(0)
    except RunError:
        return False
    return True
