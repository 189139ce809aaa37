"""One run of a step: its values as heat maps, its time, and how it compares with the reference."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from explorer.pipeline.step import Step
from explorer.pipeline.trace import Trace
from explorer.pipeline.trial import run_trial
from explorer.views import Json
from explorer.views.shapes.sizes import run_sizes
from explorer.views.wording import one_line

ROWS, COLUMNS = 16, 32  # the corner of a tensor that is drawn
VALUES = 12  # inputs, and outputs


def run_view(trace: Trace, step: Step, sizes: Mapping[str, int], seed: int = 0) -> Json:
    trial = run_trial(trace, step, run_sizes(trace, step, sizes), seed)
    return {
        "inputs": [value_view(*item) for item in [*trial.inputs.items()][:VALUES]],
        "outputs": [value_view(*item) for item in [*trial.outputs.items()][:VALUES]],
        "omitted": sum(max(len(values) - VALUES, 0) for values in (trial.inputs, trial.outputs)),
        "printed": trial.printed[:10_000],
        "seconds": trial.seconds,
        "verdict": trial.verdict,
        "error": f"{trial.max_error:.1e}".replace("e-0", "e-") if trial.max_error else "0",
    }


def value_view(name: str, value: Any) -> Json:
    """A cell is its value as text, and as a share of `scale`; None for NaN and the infinities."""
    if not isinstance(value, np.ndarray) or value.dtype.kind not in "biuf":
        return {"name": name, "text": one_line(str(value), 200)}
    view = {"name": name, "dtype": value.dtype.name, "shape": [*value.shape]}
    if value.size == 0:
        return view | {"text": "no elements"}

    plane = np.atleast_2d(value[(0,) * max(value.ndim - 2, 0)])
    corner = plane[:ROWS, :COLUMNS].tolist()
    scale = max((abs(x) for row in corner for x in row if math.isfinite(x)), default=0)

    def cell(x: float) -> tuple[str, float | None]:
        text = f"{x:.4g}" if isinstance(x, float) else str(x)
        return text, round(x / (scale or 1), 3) if math.isfinite(x) else None

    return view | {
        "cells": [[cell(x) for x in row] for row in corner],
        "scale": f"{scale:.3g}",
        "cropped": len(corner) * len(corner[0]) < value.size,
        "not_finite": int(value.size - np.isfinite(value).sum()),
    }
