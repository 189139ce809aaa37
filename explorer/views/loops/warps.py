"""What one access costs a warp of 32 threads, from the bytes that each asks for.

These are the rules of NVIDIA's CUDA C++ Programming Guide. Buffers are taken to start on a
128-byte boundary.
"""

from collections import defaultdict
from collections.abc import Sequence

SECTOR = 32  # bytes: global memory moves in whole sectors
BANKS, WORD = 32, 4  # shared memory serves one word from each bank at a time


def sectors(addresses: Sequence[int | None], width: int) -> tuple[int, int]:
    """How many sectors the warp moves, and the fewest that could hold what it wants."""
    wanted = {start + byte for start in addresses if start is not None for byte in range(width)}
    return len({byte // SECTOR for byte in wanted}), -(-len(wanted) // SECTOR)


def bank_conflict(addresses: Sequence[int | None], width: int) -> int:
    """The most words that one bank must serve in turn. Threads that want one word share it.

    Wide accesses are served a half or a quarter of the warp at a time.
    """
    together = BANKS * WORD // max(width, WORD)
    worst = 0
    for first in range(0, len(addresses), together):
        words: dict[int, set[int]] = defaultdict(set)
        for start in (a for a in addresses[first : first + together] if a is not None):
            for word in range(start // WORD, (start + width - 1) // WORD + 1):
                words[word % BANKS].add(word)
        worst = max(worst, 0, *map(len, words.values()))
    return worst
