"""The stand-in's memory. Allocations lie far apart, so that no stray address finds another."""

import itertools
from dataclasses import dataclass

import numpy as np

SPACING = 36  # bits
POISON = 0xFF  # NaN in every float type


class Violation(AssertionError):
    """What a real GPU would crash on, hang on or leave undefined."""


@dataclass
class Allocation:
    """`data` has a row for each block if it is shared, and for each thread if it is local."""

    space: str
    data: np.ndarray
    size: int


class Memory:
    def __init__(self):
        self.allocations, self._numbers = {}, itertools.count(1)

    def allocate(self, size, space="global", copies=1):
        number, data = next(self._numbers), np.full((copies, -(-size // 16) * 16), POISON, "uint8")
        self.allocations[number] = Allocation(space, data, size)
        return number << SPACING

    def free(self, address):
        if address % 2**SPACING or not self.allocations.pop(address >> SPACING, None):
            raise Violation(f"{address:#x} is freed, but is not allocated")

    def find(self, first, last, size):
        """The allocation that holds `size` bytes at both addresses."""
        allocation = self.allocations.get(first >> SPACING)
        if not allocation or last + size > (first >> SPACING << SPACING) + allocation.size:
            raise Violation(f"{size} bytes at {first:#x} or {last:#x} are in no live allocation")
        return allocation

    def bytes_at(self, address, size):
        start = address % 2**SPACING
        return self.find(address, address, size).data[0, start : start + size]

    def locate(self, space, addresses, dtype, count, rows):
        """An array, and the index in it of `count` elements at each address."""
        size = count * dtype.itemsize
        if (addresses % size).any():
            raise Violation(f"an access of {size} bytes is misaligned")
        allocation = self.find(int(addresses.min()), int(addresses.max()), size)
        if space not in (None, allocation.space):
            raise Violation(f"a {space} access reaches {allocation.space} memory")
        columns = (addresses % 2**SPACING // size).astype("int64")
        elements = allocation.data.view(dtype).reshape(len(allocation.data), -1, count)
        return elements, (rows(allocation.space), columns)
