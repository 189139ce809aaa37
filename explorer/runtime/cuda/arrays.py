"""Tensors in a GPU's memory, and whose memory that is.

If the caller passes PyTorch's or CuPy's arrays, we allocate through that library and launch on its
current stream. So nothing is copied, our work is in order with theirs, and results are theirs too.
"""

import math
import sys
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from explorer.diagnostics import RunError
from explorer.interpreter.memory import allocate
from explorer.interpreter.scalars import numpy_type
from explorer.interpreter.values import RemoteTensor
from explorer.ir import dtypes
from explorer.ops.values import Array
from explorer.runtime.cuda import driver

ALIGNMENT = 16
_MOST_BYTES = 2**48


@dataclass(eq=False)
class DeviceArray(RemoteTensor):
    """Dense, and kept alive by `storage`. It may be part of a `whole`, or `given` by the caller."""

    shape: tuple[int, ...]
    element: str
    storage: Any
    address: int
    whole: "DeviceArray | None" = None
    given: Any = None

    def __post_init__(self) -> None:
        self.dtype = _dtype(self.element)
        self.nbytes = math.prod(self.shape) * self.dtype.itemsize

    def overlaps(self, other: "DeviceArray") -> bool:
        end = min(self.address + self.nbytes, other.address + other.nbytes)
        return max(self.address, other.address) < end

    def part(self, offset: int, shape: tuple[int, ...], dtype: str) -> "DeviceArray":
        part = DeviceArray(shape, dtype, self.storage, self.address + offset, self.whole or self)
        if offset < 0 or offset + part.nbytes > self.nbytes:
            tensor = f"A {dtype} tensor of shape {shape} at offset {offset}"
            raise RunError(f"{tensor} does not fit in a storage of {self.nbytes} bytes.")
        return part


@cache
def _dtype(name: str) -> np.dtype[Any]:
    if name not in dtypes.DTYPES:
        raise RunError(f"Tensors of {name} are not supported.", hint="Use float32.")
    dtype: np.dtype[Any] = np.dtype(numpy_type(name))
    return dtype


class Space:
    """Where one call allocates and launches. This one is for NumPy: results are copied out."""

    number, stream = 0, 0

    def reserve(self, shape: tuple[int, ...], dtype: str, size: int) -> tuple[Any, int]:
        """Something that owns the tensor's `size` bytes, and their address."""
        return (block := _Block(size)), block.address

    def result(self, array: DeviceArray) -> Any:
        return self.fetch(array)

    def allocate(self, shape: tuple[int, ...], dtype: str) -> DeviceArray:
        if min(shape, default=0) < 0:
            raise RunError(f"A tensor cannot have the shape {shape}: a size is negative.")
        if (size := math.prod(shape) * _dtype(dtype).itemsize) > _MOST_BYTES:
            raise _no_room(shape, dtype)
        return DeviceArray(shape, dtype, *self.reserve(shape, dtype, size))

    def send(self, array: Array) -> DeviceArray:
        sent = self.allocate(array.shape, array.dtype.name)
        driver.copy_in(sent.address, array, self.stream)
        return sent

    def fetch(self, array: DeviceArray) -> Array:
        return driver.copy_out(array.address, allocate(array.shape, array.element), self.stream)

    def copy(self, source: DeviceArray, target: DeviceArray | None = None) -> DeviceArray:
        target = target or self.allocate(source.shape, source.element)
        if size := source.nbytes:
            driver.call("cuMemcpyDtoDAsync", target.address, source.address, size, self.stream)
        return target


def _no_room(shape: tuple[int, ...], dtype: str) -> RunError:
    return RunError(f"A {dtype} tensor of shape {shape} does not fit in the GPU's memory.")


class _Block:
    """Freed in stream order, so the kernels that are still queued may use it."""

    address = 0

    def __init__(self, size: int) -> None:
        self._device = driver.device(Space.number)
        if size:
            self.address = int(driver.call("cuMemAllocAsync", size, Space.stream))

    def __del__(self) -> None:
        if self.address and not sys.is_finalizing():
            self._device.free(self.address, Space.stream)


class Borrowed(Space):
    """The memory and the stream of the library whose arrays the caller passed."""

    def __init__(self, example: Any) -> None:
        self.place = example.device

    def dense(self, given: Any) -> tuple[Any, int]:
        """The array and its address; or a copy's, if it has gaps or is out of order."""
        raise NotImplementedError

    def empty(self, shape: tuple[int, ...], dtype: str) -> tuple[Any, int]:
        raise NotImplementedError

    def adopt(self, given: Any) -> DeviceArray:
        if given.device != self.place:
            raise RunError(f"The arguments are on two devices: {self.place} and {given.device}.")
        shape, dtype = tuple(given.shape), _name_of(given.dtype)
        try:
            return DeviceArray(shape, dtype, *self.dense(given), given=given)
        except (MemoryError, RuntimeError) as error:
            raise RunError(f"An argument cannot be read as a dense array: {error}") from None

    def reserve(self, shape: tuple[int, ...], dtype: str, size: int) -> tuple[Any, int]:
        try:
            return self.empty(shape, dtype)
        except (MemoryError, RuntimeError) as error:  # CuPy's, and PyTorch's
            raise _no_room(shape, dtype) from error

    def result(self, array: DeviceArray) -> Any:
        if array.given is not None:
            return array.given
        return (self.copy(array) if array.whole else array).storage

    def write_back(self, array: DeviceArray) -> None:
        """After a write to an argument, which may have been copied to make it dense."""
        raise NotImplementedError


@cache
def _name_of(dtype: Any) -> str:
    return str(dtype).removeprefix("torch.")


class _Torch(Borrowed):
    def __init__(self, example: Any) -> None:
        super().__init__(example)
        self.torch, self.number = sys.modules["torch"], self.place.index
        self.stream = self.torch.cuda.current_stream(self.number).cuda_stream

    def dense(self, given: Any) -> tuple[Any, int]:
        return (dense := given.contiguous()), dense.data_ptr()

    def empty(self, shape: tuple[int, ...], dtype: str) -> tuple[Any, int]:
        tensor = self.torch.empty(shape, dtype=getattr(self.torch, dtype), device=self.place)
        return tensor, tensor.data_ptr()

    def write_back(self, array: DeviceArray) -> None:
        if array.storage is not array.given:
            try:
                array.given.detach().copy_(array.storage.detach())
            except RuntimeError as error:
                raise RunError(f"An argument cannot be written to: {error}") from None


class _CuPy(Borrowed):
    def __init__(self, example: Any) -> None:
        super().__init__(example)
        self.cupy, self.number = sys.modules["cupy"], self.place.id
        with self.place:
            self.stream = self.cupy.cuda.get_current_stream().ptr

    def dense(self, given: Any) -> tuple[Any, int]:
        with self.place:
            return (dense := given if given.flags.c_contiguous else given.copy("C")), dense.data.ptr

    def empty(self, shape: tuple[int, ...], dtype: str) -> tuple[Any, int]:
        with self.place:
            return (array := self.cupy.empty(shape, dtype)), array.data.ptr

    def write_back(self, array: DeviceArray) -> None:
        if array.storage is not array.given:
            with self.place:
                array.given[...] = array.storage


def lender_of(value: Any) -> type[Borrowed] | None:
    """The kind of space of an array that is on a GPU; None for anything else."""
    torch, cupy = sys.modules.get("torch"), sys.modules.get("cupy")
    if torch and isinstance(value, torch.Tensor):
        return _Torch if value.is_cuda else None
    if cupy and isinstance(value, cupy.ndarray):
        return _CuPy
    if hasattr(value, "__cuda_array_interface__"):
        hint = "Wrap it with torch.as_tensor or cupy.asarray, which copy nothing."
        raise RunError("Arrays on a GPU must be PyTorch's or CuPy's.", hint=hint)
    return None
