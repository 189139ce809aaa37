"""What `verify` says to arguments of the wrong kind."""

import math

import numpy as np
import pytest

import explorer as ex
from tests.verify.editing import editing

PROGRAM = """
@R.function
def main(x: R.Tensor(("n",), "float32")):
    return R.exp(x)
"""


@pytest.mark.parametrize("sizes", [8, 0, "n", [8], [("n", 8)], np.array([8, 8])])
def test_sizes_are_a_dict(sizes):
    with pytest.raises(ex.ExplorerError, match="`sizes` must be a dict"):
        ex.explore(PROGRAM, []).verify(sizes=sizes)


@pytest.mark.parametrize("entry", [0, ["main"], np.ones(2)])
def test_the_entry_is_a_name(entry):
    with pytest.raises(ex.ExplorerError, match="`entry` must be the name"):
        ex.explore(PROGRAM, []).verify(entry=entry)


@pytest.mark.parametrize("options", [{"effort": math.inf}, {"seed": np.int8(3)}])
def test_unusual_numbers_serve(options):
    trace = ex.explore(PROGRAM, [editing("R.exp", "R.abs")])
    assert trace.verify(**options).first_wrong is trace[0]
