"""Tiling: choosing a rule for each stage of a kernel.

Products go first, and take their epilogues with them. `rows.py` has the other stages.
"""

from collections.abc import Iterator

from explorer.rewrite.remarks import Reason
from explorer.schedule.rules.base import (
    Decision,
    Target,
    constants_of,
    is_untouched,
    stage_of,
)
from explorer.schedule.rules.chains import chain_from, tile_chain
from explorer.schedule.rules.contraction import Contraction, runs_along
from explorer.schedule.rules.few_rows import specialize_for_few_rows
from explorer.schedule.rules.last_columns import split_off_last_columns
from explorer.schedule.rules.panels import tile_for_any_height
from explorer.schedule.rules.rows import tile_rows
from explorer.schedule.rules.streaming import is_better_streamed, stream_product
from explorer.schedule.rules.tile_sizes import plan
from explorer.schedule.schedule import Schedule
from explorer.schedule.stages import why_not_stage
from explorer.schedule.trace import BlockHandle

BY_HAND = Reason("already scheduled", "Its loops have been arranged already.")
NOT_A_STAGE = Reason("not a stage", "It runs as written: {reason}.")


def tile(sch: Schedule, target: Target) -> Iterator[Decision]:
    tree, blocks = sch.tree, sch.get_blocks()
    waiting = [block for block in blocks if is_untouched(tree, sch.get(block))]
    for node in (sch.get(block) for block in blocks if block not in waiting):
        reason = why_not_stage(tree, node)
        arranged = reason is None or any(x.kind != "serial" for x in tree.loops_around(node))
        yield Decision("kept", node, BY_HAND() if arranged else NOT_A_STAGE(reason=reason))

    for block in waiting:
        if _is_waiting(sch, block) and (shape := Contraction.of(stage_of(sch, block))):
            yield from _tile_contraction(sch, block, shape, target)
    waiting = [block for block in waiting if _is_waiting(sch, block)]
    if waiting:
        yield from tile_rows(sch, waiting, target)


def _is_waiting(sch: Schedule, block: BlockHandle) -> bool:
    return block.id in sch.tree.nodes and is_untouched(sch.tree, sch.get(block))


def _tile_contraction(
    sch: Schedule, block: BlockHandle, shape: Contraction, target: Target
) -> Iterator[Decision]:
    """A vector times a small matrix reads each element once, and is left as a sum down columns."""
    constants = constants_of(sch)
    if chain := chain_from(sch, block):
        yield from tile_chain(sch, chain, target)
    elif is_better_streamed(sch, shape):
        yield from stream_product(sch, block, shape, target)
    elif shape.rows or shape.b.buffer in constants or not runs_along(shape.b, shape.columns[-1]):
        chosen = plan(shape, target, constants)
        yield from specialize_for_few_rows(sch, block, chosen, target)
        if for_last_columns := list(split_off_last_columns(sch, block, chosen, target)):
            chosen = plan(shape.reread(stage_of(sch, block)), target, constants)
        yield from tile_for_any_height(sch, block, chosen, target)
        yield from for_last_columns
