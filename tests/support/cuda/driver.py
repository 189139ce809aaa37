"""The functions of `cuda.bindings.driver` that explorer calls, with the same results.

Handles and enumerations are the real package's. What the driver would refuse gets its status;
what it would not notice is a `Violation`. Work is done at once, whatever its stream.
"""

import ctypes
import math
import threading
from collections import Counter

import numpy as np
from cuda.bindings import driver as real

from tests.support.cuda.memory import Memory, Violation
from tests.support.cuda.ptx import Function, Grid

Status = real.CUresult
_CONTEXT = 0xC0
_MOST_BYTES = 2**32
_NEED_NO_CONTEXT = ("cuInit", "cuDevice", "cuCtxPush")


def _host(address, size):
    assert type(address) is int and address
    return np.frombuffer((ctypes.c_char * size).from_address(address), "uint8")


class Driver:
    """`calls` logs each call with its arguments. `failures` makes a function fail, once."""

    def __init__(self, devices=1, capability=(9, 0)):
        self.devices, self.capability = devices, capability
        self.memory, self.functions, self._modules = Memory(), [None], [None]
        self.calls, self.failures, self.executed = [], {}, Counter()
        self._thread, self._is_ready = threading.local(), False

    def __getattr__(self, name):
        original = getattr(real, name)
        if not name.startswith("cu") or isinstance(original, type):
            return original

        def call(*args):
            self.calls.append((name, *args))
            if name in self.failures:
                return self.failures.pop(name), None
            if not self._is_ready and name != "cuInit":
                return Status.CUDA_ERROR_NOT_INITIALIZED, None
            if not self.contexts and not name.startswith(_NEED_NO_CONTEXT):
                return Status.CUDA_ERROR_INVALID_CONTEXT, None
            result = getattr(Driver, f"_{name}")(self, *args)
            if isinstance(result, Status):
                return result, None
            return (Status.CUDA_SUCCESS,) if result is None else (Status.CUDA_SUCCESS, result)

        return call

    @property
    def contexts(self):
        return vars(self._thread).setdefault("contexts", [])

    def _cuInit(self, flags):
        self._is_ready = self.devices > 0
        return None if self._is_ready else Status.CUDA_ERROR_NO_DEVICE

    def _cuDeviceGet(self, number):
        return real.CUdevice(number) if number < self.devices else Status.CUDA_ERROR_INVALID_DEVICE

    def _cuDeviceGetName(self, length, device):
        return b"stand-in GPU\0".ljust(length)

    def _cuDeviceGetAttribute(self, attribute, device):
        prefix = "CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_"
        return self.capability[["MAJOR", "MINOR"].index(attribute.name.removeprefix(prefix))]

    def _cuDevicePrimaryCtxRetain(self, device):
        return real.CUcontext(_CONTEXT + int(device))

    def _cuCtxPushCurrent(self, context):
        assert 0 <= int(context) - _CONTEXT < self.devices
        self.contexts.append(int(context))

    def _cuCtxPopCurrent(self):
        return real.CUcontext(self.contexts.pop())

    def _cuModuleLoadData(self, image):
        self._modules.append(image[: image.index(b"\0")].decode("ascii"))
        return real.CUmodule(len(self._modules) - 1)

    def _cuModuleGetFunction(self, module, name):
        self.functions.append(Function(self._modules[int(module)], name.decode()))
        return real.CUfunction(len(self.functions) - 1)

    def _cuMemAllocAsync(self, size, stream):
        if size > _MOST_BYTES:
            return Status.CUDA_ERROR_OUT_OF_MEMORY
        return real.CUdeviceptr(self.memory.allocate(size))

    def _cuMemFreeAsync(self, address, stream):
        self.memory.free(int(address))

    def _cuMemsetD8Async(self, address, byte, size, stream):
        self.memory.bytes_at(address, size)[:] = byte

    def _cuMemcpyHtoDAsync(self, target, source, size, stream):
        self.memory.bytes_at(target, size)[:] = _host(source, size)

    def _cuMemcpyDtoHAsync(self, target, source, size, stream):
        _host(target, size)[:] = self.memory.bytes_at(source, size)

    def _cuMemcpyDtoDAsync(self, target, source, size, stream):
        if abs(target - source) < size:
            raise Violation("a copy overlaps itself")
        self.memory.bytes_at(target, size)[:] = self.memory.bytes_at(source, size)

    def _cuStreamSynchronize(self, stream):
        pass

    def _cuLaunchKernel(self, handle, *args):
        grid, block, (shared, _, params, extra) = args[:3], args[3:6], args[6:]
        function, limits = self.functions[int(handle)], (2**31 - 1, 65535, 65535, 1024, 1024, 64)
        assert all(type(n) is int for n in args) and shared == extra == 0
        is_within = all(1 <= n <= limit for n, limit in zip(args, limits, strict=False))
        if not is_within or math.prod(block) > function.most_threads:
            return Status.CUDA_ERROR_INVALID_VALUE
        pointers = _host(params, 8 * len(function.params)).view("uint64")
        values = [int(_host(int(pointer), 8).view("uint64")[0]) for pointer in pointers]
        launched = Grid(function, self.memory, grid, block, values)
        launched.run()
        self.executed += launched.executed
