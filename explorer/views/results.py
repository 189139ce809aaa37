"""A run's outputs as plain text, for the command line."""

from collections.abc import Mapping
from typing import Any

import numpy as np


def results_text(outputs: Mapping[str, Any]) -> str:
    def block(label: str, value: Any) -> str:
        if not isinstance(value, np.ndarray):
            return f"{label}: {value}"
        return f"{label}: {value.dtype.name}{value.shape}\n{value}"

    return "\n".join(block(label, value) for label, value in outputs.items())
