"""A tensor as a heat map of bounded size."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from explorer.views import Json
from explorer.views.wording import one_line

SMALL, LARGE = (12, 16), (16, 64)  # the most rows and columns


def heat_view(
    value: Any,
    most: tuple[int, int] = LARGE,
    plane: Sequence[int] = (),
    zoom: Sequence[int] | None = None,
) -> Json:
    """The last two axes, at `plane` along the others. `cells` are the values as text.

    Where there are too many, a cell stands for a block and shows its most striking element, whose
    place is in `places`. So one NaN or one spike is never lost. `zoom` asks for the elements around
    one place instead; they start at `corner`.
    """
    if not isinstance(value, np.ndarray) or value.dtype.kind not in "biuf":
        return {"text": one_line(str(value), 200)}
    view = {"dtype": value.dtype.name, "shape": [*value.shape]}
    if value.size == 0:
        return view | {"text": "no elements"}

    wishes = [*plane, *[0] * value.ndim]
    index = [min(max(i, 0), n - 1) for i, n in zip(wishes, value.shape[:-2], strict=False)]
    matrix = np.atleast_2d(value[tuple(index)])
    finite = np.isfinite(value)
    ends = (float(pick(value, where=finite, initial=0)) for pick in (np.min, np.max))
    view |= {
        "plane": index,
        "scale": max(map(abs, ends)),
        "nans": int(np.isnan(value).sum()),
        "infinities": int(np.isinf(value).sum()),
    }
    if zoom:
        spans = zip(zoom, most, matrix.shape, strict=True)
        top, left = (max(min(at - count // 2, size - count), 0) for at, count, size in spans)
        view["corner"] = [top, left]
        matrix = matrix[top : top + most[0], left : left + most[1]]
    block = [-(-size // count) for size, count in zip(matrix.shape, most, strict=True)]
    if block != [1, 1]:
        rows, columns = _most_striking(matrix, *block)
        view |= {"block": block, "places": np.stack([rows, columns], -1).tolist()}
        matrix = matrix[rows, columns]
    return view | {"cells": [[str(x) for x in row] for row in matrix]}


def places_of(view: Json) -> list[tuple[int, ...]]:
    """The index of the element in each of a view's cells, row by row."""
    top, left = view.get("corner", (0, 0))
    grid = np.ndindex(len(view["cells"]), len(view["cells"][0]))
    spots = (view["places"][i][j] if "places" in view else (top + i, left + j) for i, j in grid)
    unused = max(2 - len(view["shape"]), 0)
    return [(*view["plane"], *spot)[unused:] for spot in spots]


def _most_striking(matrix: Any, height: int, width: int) -> tuple[Any, Any]:
    """For each block, the row and column of its first NaN, or else of its largest magnitude."""
    padding = (0, -matrix.shape[0] % height), (0, -matrix.shape[1] % width)
    sizes = np.pad(np.abs(matrix, dtype="float64"), padding, constant_values=-1)
    rows, columns = sizes.shape[0] // height, sizes.shape[1] // width
    blocks = sizes.reshape(rows, height, columns, width).swapaxes(1, 2).reshape(rows, columns, -1)
    down, across = np.divmod(blocks.argmax(-1), width)
    return down + np.arange(rows)[:, None] * height, across + np.arange(columns) * width
