"""Padded images: the copy that adds the border can also choose the layout.

A tile of a convolution reads a few pixels of every channel. With the channels first, each of
those is in another cache line. With the channels last, they lie side by side.
"""

from explorer.rewrite.remarks import Reason
from explorer.schedule.rules.base import Decision, Target, is_untouched, size_of, stage_of
from explorer.schedule.rules.contraction import Contraction, is_sliding
from explorer.schedule.schedule import Schedule
from explorer.schedule.trace import BlockHandle

CHANNELS_LAST = Reason(
    "channels last",
    "It is stored with its channels last, so that `{product}` reads each pixel in one run.",
)
BORDER = Reason(
    "border", "It goes {lanes} elements at a time, so that only the ends of each row need a mask."
)


def tile_image(
    sch: Schedule, block: BlockHandle, shape: Contraction, target: Target
) -> Decision | None:
    """Arranges the stage that computes a convolution's image, if it does so for nothing else."""
    image = shape.a if is_sliding(shape.a) else shape.b
    writers = sch.tree.writers[image.buffer] if image.buffer in sch.tree.allocs else []
    made = [x for x in sch.get_producers(block) if sch.get(x).body == tuple(writers)]
    if not (is_sliding(image) and made and is_untouched(sch.tree, sch.get(made[0]))):
        return None
    stage, loops = stage_of(sch, made[0]), sch.get_loops(made[0])
    is_plain = tuple(axis.var for axis in stage.block.axes) == stage.store.indices
    if not is_plain or sch.get_consumers(made[0]) != [block]:
        return None

    lanes = target.lanes(image.dtype)
    channels = [x for x in shape.depth if x.var in image.indices[:-1] and size_of(x) >= 2 * lanes]
    if image is not shape.a or not channels:
        sch.split(loops[-1], [None, lanes])
        return Decision("tiled", stage.block, BORDER(lanes=lanes))
    d = image.indices.index(channels[0].var)
    sch.permute_buffer(made[0], [*range(d), *range(d + 1, len(loops)), d])
    group, lane = sch.split(loops[d], [None, lanes])
    sch.reorder(*loops[d + 1 : -1], group, loops[-1], lane)
    return Decision("reordered", stage.block, CHANNELS_LAST(product=sch.get(block).name))
