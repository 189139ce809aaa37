"""Tensors in a GPU's memory, and whose memory that is.

If the caller passes PyTorch's or CuPy's arrays, we allocate through that library and launch on its
current stream. So nothing is copied, our work is in order with theirs, and results are theirs.
"""

import math
import sys
from dataclasses import dataclass
from typing import Any

import numpy as np

from explorer.diagnostics import RunError
from explorer.interpreter.scalars import numpy_type
from explorer.interpreter.values import RemoteTensor, allocate
from explorer.ir import dtypes
from explorer.ops.values import Array
from explorer.runtime.cuda import driver

ALIGNMENT = 16


@dataclass(frozen=True, eq=False)
class DeviceArray(RemoteTensor):
    """Dense, and `offset` bytes into `storage`, which keeps it alive. `given` is the caller's."""

    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    storage: Any
    start: int
    offset: int = 0
    given: Any = None

    @property
    def address(self) -> int:
        return self.start + self.offset

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize

    def overlaps(self, other: "DeviceArray") -> bool:
        end = min(self.address + self.nbytes, other.address + other.nbytes)
        return max(self.address, other.address) < end

    def part(self, offset: int, shape: tuple[int, ...], dtype: str) -> "DeviceArray":
        element = np.dtype(numpy_type(dtype))
        part = DeviceArray(shape, element, self.storage, self.start, self.offset + offset)
        if offset < 0 or offset + part.nbytes > self.nbytes:
            tensor = f"A {dtype} tensor of shape {shape} at offset {offset}"
            raise RunError(f"{tensor} does not fit in a storage of {self.nbytes} bytes.")
        return part


class Space:
    """Where one call allocates and launches. This one is for NumPy: results are copied out."""

    number, stream = 0, 0

    def reserve(self, size: int) -> tuple[Any, int]:
        """Something that owns `size` bytes, and their address."""
        return (block := _Block(size)), block.address

    def result(self, array: DeviceArray) -> Any:
        return self.fetch(array)

    def allocate(self, shape: tuple[int, ...], dtype: str) -> DeviceArray:
        element = np.dtype(numpy_type(dtype))
        if min(shape, default=0) < 0:
            raise RunError(f"A tensor cannot have the shape {shape}: a size is negative.")
        if (size := math.prod(shape) * element.itemsize) > 2**48:
            raise RunError(f"A {dtype} tensor of shape {shape} does not fit in the GPU's memory.")
        return DeviceArray(shape, element, *self.reserve(max(size, ALIGNMENT)))

    def send(self, array: Array) -> DeviceArray:
        sent = self.allocate(array.shape, array.dtype.name)
        driver.copy_in(sent.address, array, self.stream)
        return sent

    def fetch(self, array: DeviceArray) -> Array:
        return driver.copy_out(array.address, allocate(array.shape, array.dtype.name), self.stream)

    def copy(self, source: DeviceArray, target: DeviceArray | None = None) -> DeviceArray:
        target = target or self.allocate(source.shape, source.dtype.name)
        if source.nbytes:
            driver.call(
                "cuMemcpyDtoDAsync", target.address, source.address, source.nbytes, self.stream
            )
        return target


class _Block:
    """Freed in stream order, so the kernels that are still queued may use it."""

    address = 0

    def __init__(self, size: int) -> None:
        self._device = driver.device()
        self.address = int(driver.call("cuMemAllocAsync", size, 0))

    def __del__(self) -> None:
        if self.address and not sys.is_finalizing():
            with self._device.current():
                driver.call("cuMemFreeAsync", self.address, 0)


class Borrowed(Space):
    """The memory and the stream of the library whose arrays the caller passed."""

    def __init__(self, library: Any, example: Any) -> None:
        self.library, self.place = library, example.device

    def adopt(self, given: Any) -> DeviceArray:
        """The array as it is, unless it has gaps or its elements are out of order."""
        raise NotImplementedError

    def empty(self, size: int) -> Any:
        raise NotImplementedError

    def reserve(self, size: int) -> tuple[Any, int]:
        try:
            storage = self.empty(size)
        except (MemoryError, RuntimeError):
            raise RunError(f"The GPU has no room for another {size:,} bytes.") from None
        return storage, storage.__cuda_array_interface__["data"][0]

    def described(self, dense: Any, given: Any) -> DeviceArray:
        if given.device != self.place:
            raise RunError(f"The arguments are on two devices: {self.place} and {given.device}.")
        if (dtype := str(given.dtype).removeprefix("torch.")) not in dtypes.DTYPES:
            raise RunError(f"Tensors of {dtype} are not supported.", hint="Use float32.")
        element, address = np.dtype(numpy_type(dtype)), dense.__cuda_array_interface__["data"][0]
        return DeviceArray(tuple(given.shape), element, dense, address, given=given)

    def result(self, array: DeviceArray) -> Any:
        if array.given is not None:
            return array.given
        part = array.storage[array.offset : array.offset + array.nbytes]
        return part.view(self.dtype(array.dtype.name)).reshape(array.shape)

    def dtype(self, name: str) -> Any:
        return name

    def write_back(self, array: DeviceArray) -> None:
        """After a write to an argument, which may have been copied to make it dense."""
        if array.storage is not array.given:
            array.given[...] = array.storage


class _Torch(Borrowed):
    def __init__(self, library: Any, example: Any) -> None:
        super().__init__(library, example)
        self.number, self.stream = (
            self.place.index,
            library.cuda.current_stream(self.place).cuda_stream,
        )

    def adopt(self, given: Any) -> DeviceArray:
        plain = given.detach()
        return self.described(plain.contiguous(), plain)

    def dtype(self, name: str) -> Any:
        return getattr(self.library, name)

    def empty(self, size: int) -> Any:
        return self.library.empty(size, dtype=self.library.uint8, device=self.place)


class _CuPy(Borrowed):
    def __init__(self, library: Any, example: Any) -> None:
        super().__init__(library, example)
        with self.place:
            self.number, self.stream = self.place.id, library.cuda.get_current_stream().ptr

    def adopt(self, given: Any) -> DeviceArray:
        with self.place:
            return self.described(given if given.flags.c_contiguous else given.copy("C"), given)

    def empty(self, size: int) -> Any:
        with self.place:
            return self.library.empty(size, "uint8")


def space_of(value: Any) -> Borrowed | None:
    """The space of an array that is on a GPU; None for anything else."""
    torch, cupy = sys.modules.get("torch"), sys.modules.get("cupy")
    if torch and isinstance(value, torch.Tensor):
        return _Torch(torch, value) if value.is_cuda else None
    if cupy and isinstance(value, cupy.ndarray):
        return _CuPy(cupy, value)
    if hasattr(value, "__cuda_array_interface__"):
        hint = "Wrap it with torch.as_tensor or cupy.asarray, which copy nothing."
        raise RunError("Arrays on a GPU must be PyTorch's or CuPy's.", hint=hint)
    return None
