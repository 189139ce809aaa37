"""PyTorch and CuPy behind one face: the real ones on a real GPU, and otherwise stand-ins.

A stand-in has only what explorer uses, under the real names, on the stand-in driver's memory.
"""

import sys
from contextlib import contextmanager
from dataclasses import dataclass
from types import SimpleNamespace

import numpy as np

from explorer.ir.dtypes import DTYPES


class Torch:
    def __init__(self):
        self.module = __import__("torch")

    def send(self, array):
        return self.module.from_numpy(array.copy()).cuda()

    def fetch(self, tensor):
        return tensor.cpu().numpy()

    def new_stream(self):
        return self.module.cuda.stream(self.module.cuda.Stream())


class CuPy:
    def __init__(self):
        cupy = __import__("cupy")
        self.send, self.fetch = cupy.array, cupy.asnumpy
        self.new_stream = lambda: cupy.cuda.Stream(non_blocking=True)


@dataclass(frozen=True)
class _Place:
    index: int

    @property
    def id(self):
        return self.index

    def __enter__(self):
        pass

    def __exit__(self, *error):
        pass


class _Memory:
    def __init__(self, memory, size):
        self.memory, self.address = memory, memory.allocate(size)
        self.bytes = memory.bytes_at(self.address, size)

    def __del__(self):
        self.memory.free(self.address)


class _Array:
    def __init__(self, library, owner, values):
        self._library, self._owner, self.values = library, owner, values
        self.shape, self.device = values.shape, _Place(0)
        offset = values.ctypes.data - owner.bytes.ctypes.data
        self._address = owner.address + offset if values.size else 0

    def __getitem__(self, index):
        return type(self)(self._library, self._owner, self.values[index])


class _Tensor(_Array):
    is_cuda = True

    @property
    def dtype(self):
        return f"torch.{self.values.dtype}"

    def data_ptr(self):
        return self._address

    def contiguous(self):
        return self if self.values.flags.c_contiguous else self._library.send(self.values)

    def detach(self):
        return self[...]

    def copy_(self, source):
        self.values[...] = source.values


class _CuPyArray(_Array):
    def __init__(self, *args):
        super().__init__(*args)
        self.dtype, self.flags = self.values.dtype, self.values.flags
        self.data = SimpleNamespace(ptr=self._address)

    def copy(self, order):
        return self._library.send(self.values)

    def __setitem__(self, index, source):
        self.values[index] = source.values


class StandIn:
    def __init__(self, name, memory, monkeypatch):
        self.memory, self.stream = memory, 0
        if name == "torch":
            self.kind, self.full = _Tensor, RuntimeError("CUDA out of memory.")
            module = SimpleNamespace(
                Tensor=_Tensor,
                empty=lambda shape, *, dtype, device: self.empty(shape, dtype),
                cuda=SimpleNamespace(
                    current_stream=lambda _: SimpleNamespace(cuda_stream=self.stream)
                ),
                **{dtype: dtype for dtype in DTYPES},
            )
        else:
            self.kind, self.full = _CuPyArray, MemoryError()
            cuda = SimpleNamespace(get_current_stream=lambda: SimpleNamespace(ptr=self.stream))
            module = SimpleNamespace(ndarray=_CuPyArray, empty=self.empty, cuda=cuda)
        monkeypatch.setitem(sys.modules, name, module)

    def empty(self, shape, dtype):
        if (size := int(np.prod(shape)) * np.dtype(dtype).itemsize) > 2**32:
            raise self.full
        owner = _Memory(self.memory, size)
        return self.kind(self, owner, owner.bytes.view(dtype).reshape(shape))

    def send(self, array):
        sent = self.empty(array.shape, array.dtype)
        sent.values[...] = array
        return sent

    def fetch(self, array):
        return array.values.copy()

    @contextmanager
    def new_stream(self):
        self.stream = 0x5EA
        yield
        self.stream = 0
