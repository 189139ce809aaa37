"""Long sweeps: `make test` runs a sample of each, and `make test-full` runs the rest too."""

import pytest


def full(*cases):
    """Cases that only the full run has."""
    return [pytest.param(case, marks=pytest.mark.full) for case in cases]


def sampled(cases, quick):
    """All the cases, of which the quick run has only those in `quick`."""
    return [pytest.param(x, marks=() if x in quick else pytest.mark.full) for x in cases]


def seeds(quick, whole):
    """`whole` seeds, of which the quick run has the first `quick`."""
    return sampled(range(whole), range(quick))
