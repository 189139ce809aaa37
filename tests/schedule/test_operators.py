"""The default rules on every operator's own loops, at sizes that need several tiles."""

import random

import numpy as np
import pytest

import explorer as ex
from explorer.passes import InlineStages, LegalizeOps, Parallelize, Tile, Vectorize
from explorer.pipeline.build import build
from tests.support.compare import assert_close
from tests.support.operator_cases import examples, ordinary
from tests.support.operator_sweeps import SWEEPS, random_cases

CASES = examples()


def check(case, seed):
    rng = random.Random(seed)
    sizes = {name: rng.choice([7, 19, 37]) for name in case.symbols}
    is_static = rng.random() < 0.3
    module = LegalizeOps()(ex.parse(case.function(sizes=sizes if is_static else None)))
    args = case.arguments(sizes, ordinary(seed), static=is_static)
    scheduled = module
    for step in (InlineStages(), Tile(), Vectorize(), Parallelize()):
        outcome = step.run(scheduled)
        assert not [r for r in outcome.remarks if r.cause == "rule refused"], case
        scheduled = outcome.after
    try:
        expected = build(module)["main"](*args)
    except ex.RunError:  # these sizes do not suit the operator, and must not once scheduled
        with pytest.raises(ex.RunError):
            build(scheduled)["main"](*args)
    else:
        with np.errstate(all="ignore"):
            assert_close(build(scheduled)["main"](*args), expected)


@pytest.mark.parametrize("seed", range(12))
def test_a_sample_of_the_examples(seed):
    check(random.Random(seed).choice(CASES), seed)


@pytest.mark.full
@pytest.mark.parametrize("seed", range(len(CASES)))
def test_every_example(seed):
    check(CASES[seed], seed)


@pytest.mark.full
@pytest.mark.parametrize("name", SWEEPS)
def test_random_calls(name):
    for seed, case in enumerate(random_cases(name, 3)):
        check(case, seed)
