"""Making an input that shows a fault small enough to read."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from explorer.analysis.shapes import satisfying_sizes
from explorer.diagnostics import ExplorerError
from explorer.pipeline.verify.observe import Case
from explorer.pipeline.verify.suite import Suite


def shrink(suite: Suite, case: Case, shows: Callable[[Case], bool], attempts: int) -> Case:
    """Sizes first, then values. Each change is kept only if the fault still `shows`."""

    def improve(candidates: Iterator[Case]) -> bool:
        nonlocal case, attempts
        for candidate in candidates:
            if (attempts := attempts - 1) < 0:
                break
            if shows(candidate):
                case = candidate
                return True
        return False

    for name in case.sizes:
        while improve(_smaller(suite, case, name)):
            pass
    arrays = suite.for_step(case).inputs
    names = [name for name, x in arrays.items() if isinstance(x, np.ndarray) and x.size]
    for name in names:
        improve(_with(case, name, _plainer(case.inputs[name])))
    for name in names:
        while improve(_with(case, name, _sparser(case.inputs[name]))):
            pass
    return case


def _smaller(suite: Suite, case: Case, name: str) -> Iterator[Case]:
    size = case.sizes[name]
    for wish in sorted({n for n in (1, 2, size // 2 + 1, size - 1) if 0 < n < size}):
        with suppress(ExplorerError):
            sizes = satisfying_sizes(suite.narrowed, suite.entry, {**case.sizes, name: wish})
            if sum(sizes.get(x, n) for x, n in case.sizes.items()) < sum(case.sizes.values()):
                outline = suite.plain_inputs(sizes, 0)
                # The fault may need an odd element, which could be anywhere.
                for corner in (0.0, 1.0, 0.5):
                    inputs = {n: _cropped(case.inputs[n], x, corner) for n, x in outline.items()}
                    kept: Mapping[str, int] = {x: sizes.get(x, n) for x, n in case.sizes.items()}
                    yield suite.case(inputs, kept, case.story)


def _cropped(value: Any, like: Any, corner: float) -> Any:
    if not isinstance(value, np.ndarray) or value.ndim != like.ndim:
        return value if isinstance(value, np.floating | np.bool_ | np.ndarray) else like
    if any(new > old for old, new in zip(value.shape, like.shape, strict=True)):
        return like
    starts = [round((old - new) * corner) for old, new in zip(value.shape, like.shape, strict=True)]
    box = tuple(slice(a, a + n) for a, n in zip(starts, like.shape, strict=True))
    return np.array(value[box])


def _with(case: Case, name: str, arrays: Iterator[Any]) -> Iterator[Case]:
    for array in arrays:
        if array.tobytes() != case.inputs[name].tobytes():
            yield replace(case, inputs={**case.inputs, name: np.asarray(array)})


def _plainer(x: Any) -> Iterator[Any]:
    yield np.ones_like(x)
    yield np.asarray(np.arange(x.size) % 9 + 1).reshape(x.shape).astype(x.dtype)
    if x.dtype.kind == "f":
        with np.errstate(all="ignore"):
            unit = 10.0 ** np.floor(np.log10(np.abs(x, dtype="float64")))
            rounded = (np.round(x / unit) * unit).astype(x.dtype)  # to one digit
        yield np.where(np.isfinite(rounded), rounded, x)


def _sparser(x: Any) -> Iterator[Any]:
    """Some of the elements that are not yet 1 become 1: all but a few, if that will do."""
    others = np.flatnonzero(x != 1)
    if len(others) > 1:
        halves = np.array_split(others, 2)
        for changed in (others[1:], others[:-1], *halves) if len(others) > 8 else halves:
            plainer = x.copy()
            plainer.flat[changed] = 1
            yield plainer
