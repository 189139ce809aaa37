"""Comparing the results of two runs."""

import numpy as np

TOLERANCE = {"float16": 2e-2, "float32": 1e-4, "float64": 1e-9}


def assert_close(actual, expected):
    """Same structure, shapes and dtypes; floats agree relative to the largest magnitude."""
    if isinstance(expected, tuple | list):
        assert isinstance(actual, tuple | list) and len(actual) == len(expected), (actual, expected)
        for a, e in zip(actual, expected, strict=True):
            assert_close(a, e)
    elif isinstance(expected, np.ndarray) and expected.dtype.kind == "f":
        tolerance = TOLERANCE[expected.dtype.name]
        scale = float(np.abs(expected[np.isfinite(expected)]).max(initial=0))
        np.testing.assert_allclose(actual, expected, tolerance, tolerance * scale, strict=True)
    elif isinstance(expected, np.ndarray):
        np.testing.assert_array_equal(actual, expected, strict=True)
    else:
        assert actual == expected
