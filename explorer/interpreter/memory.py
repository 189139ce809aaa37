"""Refusing memory that the system would promise, but could not give.

Linux grants nearly any allocation, and kills the process when it then writes more pages than the
machine, or its container, has. So we look at what is free before we take much.
"""

import math
import mmap
import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from explorer.diagnostics import RunError
from explorer.interpreter.scalars import numpy_type
from explorer.ir import dtypes
from explorer.ops.values import Array

ROOT = Path("/")

_RESERVE = 2**26  # left for Python itself
_SMALL_PART = 64  # one such part of what is free may be taken before we look again
_SLICE = 2**25  # written between two looks, and two chances of an interruption
# By the controller that /proc/self/cgroup names: a folder, its limit, and its use.
_CGROUPS = {
    "": ("sys/fs/cgroup", "memory.max", "memory.current"),
    "memory": ("sys/fs/cgroup/memory", "memory.limit_in_bytes", "memory.usage_in_bytes"),
}

_unchecked: float = 2**24


def allocate(shape: Sequence[int], dtype: str, *, poison: bool = False) -> Array:
    """New storage. `poison` fills it with values that stand out if they are read unwritten."""
    if min(shape, default=0) < 0:
        raise RunError(f"A tensor cannot have the shape {tuple(shape)}: a size is negative.")
    array = _empty(shape, np.dtype(numpy_type(dtype)))
    for part in _slices(array) if poison else ():
        part.fill(np.nan if dtypes.is_float(dtype) else dtypes.integer_range(dtype)[1])
    return array


def copy_of(array: Array) -> Array:
    """A dense copy in this machine's byte order. That of a broadcast array can be enormous."""
    copy = _empty(array.shape, array.dtype.newbyteorder("="))
    copy[...] = array
    return copy


def _empty(shape: Sequence[int], dtype: np.dtype[Any]) -> Array:
    try:
        return secured(np.empty(shape, dtype))
    except (MemoryError, ValueError, OverflowError):
        message = f"A {dtype} tensor of shape {tuple(shape)} does not fit in memory."
        raise RunError(message) from None


def secured(fresh: Array, is_wanted: Callable[[], bool] = lambda: True) -> Array:
    """An array that was just allocated, if it can be filled. Otherwise raises `MemoryError`.

    A large one is written to now. Until then the system counts it as free, so that each of ten
    buffers, or each thread's scratch, would seem to fit.
    """
    left = fresh.nbytes
    if not has_room(left):
        raise MemoryError
    if left > max(_unchecked, _SLICE) and left * _SMALL_PART > free_bytes():
        for part in _slices(fresh):
            if left > free_bytes() or not is_wanted():
                raise MemoryError
            part[:: mmap.PAGESIZE // part.itemsize] = 0
            left -= part.nbytes
    return fresh


@contextmanager
def released_on_failure() -> Iterator[None]:
    """A notebook keeps its last traceback, and with it every tensor of the run that failed."""
    try:
        yield
    except (RunError, MemoryError, KeyboardInterrupt) as error:
        traceback.clear_frames(error.__traceback__)
        raise


def has_room(size: int) -> bool:
    """Whether `size` more bytes may be taken. Most calls only count them."""
    global _unchecked
    if (left := _unchecked - size) < 0:
        left = (free_bytes() - size) / _SMALL_PART
    _unchecked = left
    return left >= 0


def free_bytes() -> float:
    """The least that the machine or any control group around us has left. Unknown but on Linux."""
    meminfo = ROOT / "proc/meminfo"
    if not meminfo.exists():
        return math.inf
    machine = _table(meminfo)
    free = [1024 * (machine["MemAvailable:"] + machine["SwapFree:"])]
    for limit, use in _limits(ROOT):
        counts = _table(limit.with_name("memory.stat"))
        # Cached files count as used, but make way.
        cached = (counts.get(f"total_{x}", counts[x]) for x in ("active_file", "inactive_file"))
        free.append(int(limit.read_bytes()) - int(use.read_bytes()) + sum(cached))
    return min(free) - _RESERVE


@cache
def _limits(root: Path) -> list[tuple[Path, Path]]:
    """The files with the limit and the use of each control group that has a limit."""
    found, groups = [], root / "proc/self/cgroup"
    for line in groups.read_text("utf-8").splitlines() if groups.exists() else ():
        _, controller, group = line.split(":", 2)
        if controller in _CGROUPS:
            mount, limit, use = _CGROUPS[controller]
            own = Path(group.lstrip("/"))
            for folder in (root / mount / path for path in (own, *own.parents)):
                stated = (folder / limit).read_bytes().strip() if (folder / limit).exists() else b""
                if stated.isdigit() and int(stated) < 2**62:
                    found.append((folder / limit, folder / use))
    return found


def _table(path: Path) -> dict[str, int]:
    return {name: int(n) for name, n, *_ in map(str.split, path.read_text("utf-8").splitlines())}


def _slices(dense: Array) -> Iterator[Array]:
    flat, step = dense.reshape(-1), _SLICE // dense.itemsize
    return (flat[start : start + step] for start in range(0, flat.size, step))
