"""The calls that open a block, and give it axes, regions and attributes."""

from collections.abc import Mapping
from functools import partial
from types import SimpleNamespace
from typing import Any

from explorer.diagnostics import ParseError
from explorer.ir.loops import Axis, Region
from explorer.ir.scalar import Expr
from explorer.script.attributes import add_attributes, to_text
from explorer.script.ir_builder.tir_buffers import region_parts, to_region
from explorer.script.ir_builder.tir_frames import (
    BlockFrame,
    InitFrame,
    LoopFrame,
    current_block,
    current_body,
)
from explorer.script.ir_builder.tir_loops import domain, variable
from explorer.script.tir_scalars import (
    ScalarType,
    promote,
    to_condition,
    to_integer,
    without_operators,
)
from explorer.symbolic import Symbol


def sblock(name: str = "") -> BlockFrame:
    """Opens a block."""
    return BlockFrame(to_text(name, "A block's name"))


def init() -> InitFrame:
    """Opens the statements that run when every reduction axis is at its start."""
    return InitFrame()


def _add_axis(kind: Any, start: Expr, extent: Expr, value: Expr) -> Symbol:
    block = current_block("T.axis")
    current_body().require((start, extent, value), before=block)
    start, extent, value = promote(start, extent, value)
    var = variable(value.dtype)
    block.axes.append(Axis(var, kind, start, extent, value))
    block.define(var)
    return var


def _axis(kind: str, dom: Any, binding: Any, dtype: Any = None) -> Symbol:
    if not isinstance(dtype, str | ScalarType | None):
        hint = "Write a range as a pair, as in T.axis.spatial((start, stop), value)."
        raise ParseError("An axis takes an extent and a value.", hint=hint)
    return _add_axis(kind, *domain(dom), to_integer(binding, "The value of an axis"))


def _remap(kinds: str, bindings: Any, dtype: Any = None) -> Symbol | tuple[Symbol, ...]:
    """An axis for each loop variable, with the loop's range. S is spatial and R is a reduction."""
    if not isinstance(dtype, str | ScalarType | None):
        raise ParseError('The loop variables go in one list, as in T.axis.remap("SS", [i, j]).')
    listed = bindings if isinstance(bindings, tuple | list) else (bindings,)
    variables = without_operators(listed)
    if not isinstance(kinds, str) or set(kinds) - set("SR"):
        raise ParseError('The kinds of axes are written with S and R, as in "SSR".')
    if len(kinds) != len(variables):
        raise ParseError(f'"{kinds}" names {len(kinds)} axes, for {len(variables)} loops.')
    definers, axes = current_body().kernel.definers, []
    for letter, var in zip(kinds, variables, strict=True):
        frame = definers.get(var) if isinstance(var, Symbol) else None
        found = [x for x in frame.loops if x.var is var] if isinstance(frame, LoopFrame) else []
        if not found:
            hint = "Bind any other value with T.axis.spatial(extent, value)."
            raise ParseError(
                "T.axis.remap takes the variables of loops that count by one.", hint=hint
            )
        kind = "spatial" if letter == "S" else "reduce"
        axes.append(_add_axis(kind, found[0].start, found[0].extent, var))
    return axes[0] if len(axes) == 1 else tuple(axes)


axis = SimpleNamespace(
    spatial=partial(_axis, "spatial"),
    reduce=partial(_axis, "reduce"),
    opaque=partial(_axis, "opaque"),
    S=partial(_axis, "spatial"),
    R=partial(_axis, "reduce"),
    remap=_remap,
)


def where(predicate: Any) -> None:
    """The block runs only where `predicate` holds."""
    block, condition = current_block("T.where"), to_condition(predicate)
    current_body().require((condition,), before=block)
    block.set_once("where", condition)


def _declare_regions(part: str, *regions: Any) -> None:
    block = current_block(f"T.{part}")
    listed = regions[0] if len(regions) == 1 and isinstance(regions[0], tuple | list) else regions
    declared: tuple[Region, ...] = tuple(map(to_region, listed))
    axes = [axis.var for axis in block.axes]
    parts = (part for region in declared for part in region_parts(region))
    current_body().require(parts, before=block, besides=axes)
    block.set_once(part, declared)


reads = partial(_declare_regions, "reads")
writes = partial(_declare_regions, "writes")


def sblock_attr(attrs: Mapping[str, Any]) -> None:
    """Attaches attributes to the block."""
    if isinstance(attrs, Mapping):  # this one lists buffers, as a hint to TVM's tuner
        attrs = {key: value for key, value in attrs.items() if key != "layout_free_placeholders"}
    add_attributes(current_block("T.sblock_attr").attrs, attrs)
