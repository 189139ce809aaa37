"""What the rules share: the processor they aim at, and the form of their decisions."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from typing import TypeAlias

from explorer.codegen.host import host
from explorer.diagnostics import ScheduleError
from explorer.ir.dtypes import bits
from explorer.ir.loop_walk import symbols_of
from explorer.ir.loops import Axis, Block, For
from explorer.ir.scalar import Buffer, Literal
from explorer.rewrite.remarks import Why
from explorer.schedule.accesses import written_dim
from explorer.schedule.schedule import Schedule
from explorer.schedule.stages import Stage
from explorer.schedule.trace import BlockHandle, LoopHandle
from explorer.schedule.tree import Tree
from explorer.symbolic import bounds

CONSTANTS = "layout_free_buffers"  # TVM's attribute for the positions of a kernel's weights


@dataclass(frozen=True)
class Target:
    """All that the rules know of a processor."""

    name: str
    vector_bits: int
    vector_registers: int
    cache_bytes: int = 256 * 1024  # what one core can count on keeping in its second-level cache

    @staticmethod
    @cache
    def host() -> "Target":
        """The processor that this process runs on."""
        machine = host()
        return Target(machine.name, machine.vector_bits, machine.vector_registers)

    def lanes(self, dtype: str) -> int:
        """How many elements fill a register. Narrow types are mostly computed in 32 bits."""
        return max(self.vector_bits // max(bits(dtype), 32), 1)


@dataclass(frozen=True)
class Decision:
    """`node` was `kind` ("tiled", "kept", ...), and why. `summary` is two or three words."""

    kind: str
    node: Block | For
    why: Why
    summary: str | None = None


Rule: TypeAlias = Callable[[Schedule, Target], Iterator[Decision]]


def constants_of(sch: Schedule) -> list[Buffer]:
    """The parameters that are the same in every run, so that their layout is ours to choose."""
    kernel = sch.tree.kernel
    listed = kernel.attrs.get(CONSTANTS)
    positions = [getattr(x, "value", x) for x in listed] if isinstance(listed, tuple | list) else []
    return [x for at, x in enumerate(kernel.params) if at in positions and isinstance(x, Buffer)]


def power_of_two_from(size: float) -> int:
    """The smallest one that is not below `size`."""
    return 1 << (int(size) - 1).bit_length()


def stage_of(sch: Schedule, block: BlockHandle) -> Stage:
    return Stage.of(sch.get(block))


def is_untouched(tree: Tree, block: Block) -> bool:
    """Whether `block` is a stage in its naive loops: one for each axis, reductions innermost."""
    if block.id not in tree.stages:
        return False
    stage, loops = Stage.of(block), tree.own_loops(block)
    return (
        len(loops) + 1 == len(tree.path(block))
        and [axis.value for axis in (*stage.spatial, *stage.reduced)] == [x.var for x in loops]
        and all(loop.kind == "serial" for loop in loops)
    )


def own_loops(sch: Schedule, block: BlockHandle) -> tuple[list[LoopHandle], list[LoopHandle]]:
    """The spatial and the reduction loops that hold nothing but this stage."""
    stage = stage_of(sch, block)
    own, reducing = sch.tree.own_loops(stage.block), symbols_of(*(a.value for a in stage.reduced))
    loops = [loop for loop in sch.get_loops(block) if sch.get(loop) in own]
    reduced = [loop for loop in loops if sch.get(loop).var in reducing]
    return [loop for loop in loops if loop not in reduced], reduced


def size_of(part: Axis | For) -> float:
    """The most that an extent can be. A size that is not known yet is taken to be large."""
    if isinstance(part.extent, Literal):
        return int(part.extent)
    extent = written_dim(part.extent)
    return math.inf if extent is None else bounds(extent).high


def refusal(primitive: Callable[..., object], *args: object) -> str | None:
    """Applies a primitive that may not be legal here. Returns the reason if it was not."""
    try:
        primitive(*args)
    except ScheduleError as error:
        return error.message.partition(": ")[2]
    return None
