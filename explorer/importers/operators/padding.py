"""Padding. Amounts that are negative, symbolic or known only to a run become a gather."""

from collections.abc import Sequence

from explorer.diagnostics import ParseError, ShapeError
from explorer.importers.graph import Graph
from explorer.importers.table import converts
from explorer.importers.tensor import Tensor
from explorer.ir.graph import ShapeValue
from explorer.ops import whole
from explorer.ops.check import ShapeCheck

_MODES = {"constant": "constant", "reflect": "reflect", "edge": "replicate", "wrap": "circular"}


@converts("Pad", 11, 13, 18, 19, 21, 23, 24, 25)
def pad(
    g: Graph,
    x: Tensor,
    pads: Tensor,
    fill: Tensor | None = None,
    axes: Tensor | None = None,
    *,
    mode: str,
) -> Tensor:
    """`pads` lists what goes before each of `axes`, and then what goes after each."""
    if mode not in _MODES:
        raise ParseError(f"`mode` must be one of {', '.join(_MODES)}, but is {mode!r}.")
    listed = ShapeCheck().axes(g.integers(axes, "axes") if axes else range(x.ndim), x.ndim)
    if g.length(pads, "pads") != 2 * len(listed):
        raise ShapeError(f"`pads` must have two numbers for each of {len(listed)} axes.")
    is_given = fill and fill.shape != (0,) and mode == "constant"
    return padded(g, x, listed, pads, fill.reshape() if fill and is_given else x.like(0), mode)


def padded(
    g: Graph, x: Tensor, axes: Sequence[int], pads: Tensor, fill: Tensor, mode: str = "constant"
) -> Tensor:
    if pads.numbers is not None and fill.numbers is not None and (pads.numbers >= 0).all():
        amounts = dict(zip(axes, pads.numbers.reshape(2, -1).T.tolist(), strict=True))
        is_short = all(g.proves(x.shape[d], ">=", max(n) + 1) for d, n in amounts.items() if any(n))
        value = fill.numbers.item()
        if (mode != "reflect" or is_short) and float(value) == value:
            widths = [n for axis in range(x.ndim) for n in amounts.get(axis, (0, 0))]
            return x.apply("nn.pad", widths, _MODES[mode], float(value)) if any(widths) else x
    for position, axis in enumerate(axes):
        before, after = pads.entry(position), pads.entry(position + len(axes))
        if any(n.numbers is None or n.numbers for n in (before, after)):
            x = _gathered(g, x, axis, before, after, fill, mode)
    return x


def _gathered(
    g: Graph, x: Tensor, axis: int, before: Tensor, after: Tensor, fill: Tensor, mode: str
) -> Tensor:
    """Each element along `axis` is read from the position that the mode gives it."""
    size = x.shape[axis]
    [length] = g.sizes(before + after + size, "length")
    if isinstance(length, int) and length < 0:
        raise ShapeError(f"`pads` removes more than the {size} elements of axis {axis}.")
    position = g.call("arange", length) - before
    if mode == "constant":
        border = g.call("full", ShapeValue(whole.replaced(x.shape, axis, 1)), fill)
        source = position.where((position >= 0) & (position < size), size)
        return g.call("concat", [x, border], axis=axis).apply("take", source, axis=axis)

    first = (-before).at_least(0)  # negative amounts crop, and the padding repeats what is left
    kept, position = size - first - (-after).at_least(0), position - first
    if mode == "edge":
        source = position.at_least(0).at_most(kept - 1)
    elif mode == "wrap":
        source = position % kept
    else:
        period = (2 * kept - 2).at_least(1)
        source = (position % period).at_most(-position % period)
    return x.apply("take", (first + source).where(kept > 0, -1), axis=axis)
