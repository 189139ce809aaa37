"""Printing the ranges of loops, and of the axes of blocks."""

import itertools

from explorer.ir.folding import axis_extent, stop_of
from explorer.ir.loop_walk import subexpressions
from explorer.ir.loops import Axis, Block, For
from explorer.ir.scalar import Expr, Literal
from explorer.script.printer.scalars import write_expr
from explorer.script.printer.values import write_argument
from explorer.script.printer.writer import Writer


def _is_zero(expr: Expr) -> bool:
    return isinstance(expr, Literal) and expr.value == 0


def grid_from(loop: For) -> list[For]:
    """`loop` and the loops inside it that one `T.grid` can stand for."""

    def is_plain(loop: For) -> bool:
        return loop.kind == "serial" and _is_zero(loop.start) and not loop.attrs

    nest = [loop]
    while is_plain(loop) and len(body := nest[-1].body) == 1 and isinstance(inner := body[0], For):
        outer = {loop.var for loop in nest}
        if not is_plain(inner) or any(part in outer for part in subexpressions(inner.extent)):
            break
        nest.append(inner)
    return nest


def write_range(out: Writer, loop: For) -> None:
    if loop.kind == "serial" and not loop.attrs:
        out.open("range")
    else:
        out.open(f"T.{loop.kind}")
    starts_at_zero = _is_zero(loop.start)
    bounds = [loop.extent] if starts_at_zero else [loop.start, stop_of(loop.start, loop.extent)]
    out.each(bounds, write_expr)
    for name, value in (("thread", loop.thread), ("annotations", loop.attrs)):
        if value:
            out.key(name)
            write_argument(out, value)


def write_axes(out: Writer, block: Block, loops: dict[Expr, For]) -> None:
    def follows_loop(axis: Axis) -> bool:
        loop = loops.get(axis.value)
        if loop is None or axis.kind == "opaque":
            return False
        return (loop.start, loop.extent) == (axis.start, axis.extent)

    number = 0
    for remappable, group in itertools.groupby(block.axes, follows_loop):
        run = list(group)
        for axes in [run] if remappable else [[axis] for axis in run]:
            out.each([axis.var for axis in axes], Writer.define)
            out.text(" = ")
            if len(axes) > 1:
                out.open("T.axis.remap")
                out.string("".join(axis.kind[0].upper() for axis in axes))
                out.text(", ")
                out.as_list([axis.value for axis in axes], write_expr)
            else:
                _write_axis(out, axes[0])
            out.text(")")
            out.end_line(block, f"axis{number}")
            number += len(axes)


def _write_axis(out: Writer, axis: Axis) -> None:
    out.open(f"T.axis.{axis.kind}")
    if _is_zero(axis.start):
        write_expr(out, axis.extent)
    else:
        out.as_tuple((axis.start, stop_of(axis.start, axis.extent, axis_extent)), write_expr)
    out.text(", ")
    write_expr(out, axis.value)
