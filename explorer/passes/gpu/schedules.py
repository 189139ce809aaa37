"""The three passes that map loops onto a GPU. Each applies one rule of `schedule/rules/gpu`."""

from explorer.passes.loops.default_schedules import apply_rule
from explorer.rewrite import Rewriter, builtin_pass
from explorer.schedule.rules import gpu


@builtin_pass("Tiling in shared memory", label="Shared tiles", level="loops")
def TileForThreads(rw: Rewriter) -> None:
    """Gives each block of threads a square of a product, with its operands in shared memory."""
    apply_rule(rw, gpu.tile_products, None)


@builtin_pass("Row mapping", label="Map rows", level="loops")
def MapRows(rw: Rewriter) -> None:
    """Gives each row of a reduction, with the stages around it, to a warp or a block of threads."""
    apply_rule(rw, gpu.map_rows, None)


@builtin_pass("Thread binding", label="Bind", level="loops")
def BindThreads(rw: Rewriter) -> None:
    """Gives each iteration of the remaining outer loops to a thread, if they are independent."""
    apply_rule(rw, gpu.bind_threads, None, needs_blocks=False)
