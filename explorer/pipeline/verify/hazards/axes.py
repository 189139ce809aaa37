"""Reduction axes that are marked spatial. They show in the text of a kernel."""

from collections.abc import Iterator

from explorer.ir import loops
from explorer.ir.loop_walk import all_statements, parts_in, subexpressions
from explorer.ir.scalar import Buffer, Expr, Literal, Load
from explorer.pipeline.verify.hazards.hazard import HazardError
from explorer.symbolic import Symbol


def mislabelled_axes(name: str, kernel: loops.Kernel) -> Iterator[HazardError]:
    """A block adds to the same element whatever the value of a spatial axis."""
    statements = list(all_statements(kernel.body))
    nests = {s.var: s for s in statements if isinstance(s, loops.For)}
    for block in (s for s in statements if isinstance(s, loops.Block)):
        for store in (s for s in block.body if isinstance(s, loops.Store)):
            symbols = _symbols(*store.indices)
            is_plain = symbols <= {axis.var for axis in block.axes}
            if not is_plain or Load(store.buffer, store.indices) not in subexpressions(store.value):
                continue
            used = _symbols(*(axis.value for axis in block.axes if axis.var in symbols))
            for axis in (axis for axis in block.axes if axis.kind == "spatial"):
                around = [nests[var] for var in _symbols(axis.value) - used if var in nests]
                if any(_only_accumulates(loop, block, store.buffer) for loop in around):
                    words = (
                        f"In `{name}`, the axis `{axis.var}` of block `{block.name}` is marked "
                        f"spatial, but all its values update one element of `{store.buffer.name}`. "
                        "It is a reduction axis."
                    )
                    yield HazardError(words, axis.var.name, block.span or store.span)


def _only_accumulates(loop: loops.For, block: loops.Block, buffer: Buffer) -> bool:
    """If anything else in the loop uses the buffer, it may be scratch for one iteration."""
    if isinstance(loop.extent, Literal) and loop.extent.value == 1:
        return False
    inside = set(all_statements((block,)))
    for other in (s for s in all_statements(loop.body) if s not in inside):
        loads = (part for part in parts_in(other) if isinstance(part, Load))
        if buffer in (getattr(other, "buffer", None), *(load.buffer for load in loads)):
            return False
    return True


def _symbols(*exprs: Expr) -> set[Symbol]:
    return {part for expr in exprs for part in subexpressions(expr) if isinstance(part, Symbol)}
