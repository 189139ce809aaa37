"""What kernels say about a GPU's threads: private memory, barriers and shuffles."""

from functools import partial
from typing import Any

from explorer.diagnostics import ParseError
from explorer.ir.loops import Barrier
from explorer.ir.scalar import Buffer, Expr, Intrinsic, Literal
from explorer.ir.threads import WARP
from explorer.script.ir_builder.tir_buffers import alloc_buffer
from explorer.script.ir_builder.tir_frames import current_body
from explorer.script.tir_scalars import to_expr, to_integer

__all__ = [
    "alloc_local",
    "alloc_shared",
    "tvm_storage_sync",
    "tvm_warp_shuffle_down",
    "tvm_warp_shuffle_xor",
]


def alloc_shared(shape: Any, dtype: Any = "float32") -> Buffer:
    """Scratch memory that the threads of a block have in common."""
    return alloc_buffer(shape, dtype, scope="shared")


def alloc_local(shape: Any, dtype: Any = "float32") -> Buffer:
    """Scratch memory of which each thread has its own."""
    return alloc_buffer(shape, dtype, scope="local")


def tvm_storage_sync(
    storage_scope: Any, is_load: Any = False, num_blocks: Any = -1, *, dtype: Any = None
) -> None:
    """A barrier: the threads of a block wait for each other."""
    if storage_scope not in ("shared", "shared.dyn"):
        hint = 'Write T.tvm_storage_sync("shared").'
        raise ParseError("Only the threads of one block can wait for each other.", hint=hint)
    frame = current_body()
    frame.emit(Barrier(storage_scope, span=frame.builder.span))


def _shuffle(name: str, mask: Any, value: Any, distance: Any, width: Any, warp_size: Any) -> Expr:
    given = [to_integer(x, "A shuffle's mask, distance or width") for x in (mask, distance, width)]
    threads, step, across = (int(x) if isinstance(x, Literal) else -2 for x in given)
    if threads not in (-1, 2**WARP - 1) or across != WARP or not 0 <= step < WARP:
        raise ParseError(
            f"A shuffle is among all {WARP} threads of a warp, over a constant distance.",
            hint=f"Write T.tvm_warp_{name}(T.uint32(0xFFFFFFFF), value, 16, 32, 32).",
        )
    return Intrinsic(name, (to_expr(value), Literal(step, "int32")))


tvm_warp_shuffle_xor = partial(_shuffle, "shuffle_xor")
tvm_warp_shuffle_down = partial(_shuffle, "shuffle_down")
