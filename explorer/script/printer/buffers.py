"""Printing buffers, and boxes within them."""

from explorer.ir.folding import stop_of
from explorer.ir.loops import Region
from explorer.ir.scalar import Buffer, Expr, Literal
from explorer.script.printer.scalars import write_dim, write_expr, write_literal
from explorer.script.printer.types import DimWriter
from explorer.script.printer.writer import Writer
from explorer.symbolic import Dim


def write_layout(out: Writer, buffer: Buffer, dim: DimWriter = write_dim) -> None:
    """The arguments that describe a buffer, and the closing bracket."""

    def write_size(out: Writer, entry: tuple[int, Dim]) -> None:
        axis, size = entry
        if axis in buffer.int64_axes and isinstance(size, int):
            write_literal(out, Literal(size, "int64"))
        else:
            dim(out, size)

    out.as_tuple(enumerate(buffer.shape), write_size)
    out.text(", ")
    out.string(buffer.dtype)
    if buffer.scope != "global":
        out.key("scope")
        out.string(buffer.scope)
    for name, value in buffer.promises:
        out.key(name)
        out.text(str(value), "number")
    out.text(")")


def write_region(out: Writer, region: Region) -> None:
    out.use(region.buffer)
    if region.buffer in out.scalar_buffers:
        return
    out.text("[" if region.ranges else "[()")
    out.each(region.ranges, _write_range)
    out.text("]")


def _write_range(out: Writer, bounds: tuple[Expr, Expr]) -> None:
    start, extent = bounds
    write_expr(out, start)
    if not (isinstance(extent, Literal) and extent.value == 1):
        out.text(":")
        write_expr(out, stop_of(start, extent))
