"""Longer rows for a cache: to align vectors on a CPU, or to spread a GPU's columns over its banks.

The primitive only marks the block that fills the cache. The rows are padded once the cache has
shrunk to its tile, since only then is their length known.
"""

from dataclasses import replace

from explorer.diagnostics import ScheduleError
from explorer.ir.loops import Block
from explorer.ir.scalar import Buffer
from explorer.schedule.tree import Tree
from explorer.symbolic import Dim

_MARK = "storage_align"


def storage_align(
    tree: Tree, block: Block, buffer_index: int, axis: int, factor: int, offset: int
) -> Tree:
    if (buffer_index, axis) != (0, -2) or not _is_alignment(factor, offset):
        message = "It takes buffer_index=0, axis=-2, and 0 <= offset < factor <= 1024."
        raise ScheduleError(message, block.span)
    return tree.edit({block: [replace(block, attrs={**block.attrs, _MARK: (factor, offset)})]})


def with_padded_rows(tree: Tree, buffer: Buffer, shape: tuple[Dim, ...]) -> tuple[Dim, ...]:
    """`shape`, padded as the buffer's writers ask. A mark typed by hand may be nonsense."""
    for block in filter(None, map(tree.block_of, tree.writers[buffer])):
        match block.attrs.get(_MARK):
            case (factor, offset) if shape and _is_alignment(factor, offset):
                shape = (*shape[:-1], (shape[-1] - offset + factor - 1) // factor * factor + offset)
    return shape


def _is_alignment(factor: object, offset: object) -> bool:
    return type(factor) is int and type(offset) is int and 0 <= offset < factor <= 1024
