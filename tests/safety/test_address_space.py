"""Code loads wherever the system finds room for it, however far apart those places are."""

import ctypes
import mmap
import sys
from concurrent.futures import wait

import numpy as np
import pytest

import explorer as ex
from explorer.pipeline.build import build
from tests.safety.test_threads_and_forks import in_a_fork
from tests.support.faults import check_all_works
from tests.support.schedules import program

APART, HOLES = 3 << 30, 24  # a relative address reaches 2 GiB


def leave_only_distant_holes(pages):
    """Linux fills the highest hole that fits, so the next mappings land in these."""
    libc = ctypes.CDLL(None)
    libc.mmap.restype = ctypes.c_size_t

    def reserve(size):
        flags = mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS
        return libc.mmap(None, ctypes.c_size_t(size), 0, flags, -1, ctypes.c_long(0))

    start = reserve(HOLES * APART)
    for size in (1 << 22, 1 << 17, mmap.PAGESIZE):
        while reserve(size) > start:
            pass
    for hole in range(1, HOLES):
        libc.munmap(ctypes.c_size_t(start + hole * APART), ctypes.c_size_t(pages * mmap.PAGESIZE))


@pytest.mark.skipif(sys.platform != "linux", reason="relies on where Linux maps memory")
@pytest.mark.parametrize("pages", [1, 2, 5])
def test_a_kernel_with_constants_and_several_modules(pages):
    def work():
        module = program("y = R.nn.attention(q, q, q)", q=(1, 50 + pages, 2, 32))
        executable = build(module, ex.passes.default_pipeline())
        (name,) = executable.library
        wait(executable.library.launcher(name)._code._objects)  # LLVM frees memory as it ends
        q = np.random.default_rng(0).standard_normal((1, 50 + pages, 2, 32), "float32")
        leave_only_distant_holes(pages)
        executable.compile_kernels()
        np.testing.assert_allclose(executable(q), ex.interpret(module, q), atol=1e-5)

    check_all_works(1)
    in_a_fork(work)
