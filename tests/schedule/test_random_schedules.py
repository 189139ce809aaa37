"""Whatever primitives are accepted, in whatever order, the result is that of the naive loops."""

import random

import pytest

import explorer as ex
from explorer.schedule import steps_of
from tests.support.schedules import KERNELS, assert_same_results, random_schedule

# Tiles are 2, 3 or 4 wide, so these are empty, single, a tile ± 1, whole tiles, and primes.
SIZES = [0, 1, 2, 3, 4, 5, 7, 8, 11]


def check(seed, compiled):
    rng = random.Random(seed)
    make = KERNELS[seed % len(KERNELS)]
    sizes = [{name: rng.choice(SIZES) for name in "mnp"} for _ in range(3)]
    is_fixed = rng.random() < 0.4
    module = make(sizes=sizes[0]) if is_fixed else make()
    sch = random_schedule(module, rng)
    assert_same_results(module, sch.mod, sizes[:1] if is_fixed else sizes, compiled)
    ex.assert_structural_equal(ex.parse(sch.mod.script()), sch.mod)
    return module, sch


@pytest.mark.parametrize("seed", range(40))
def test_a_random_schedule_keeps_the_result(seed):
    check(seed, compiled=seed < 15)


@pytest.mark.full
@pytest.mark.parametrize("seed", range(40, 1000))
def test_many_more_random_schedules(seed):
    check(seed, compiled=True)


@pytest.mark.parametrize("seed", range(5))
def test_a_trace_replays_as_objects_and_as_python(seed):
    module, sch = check(seed, compiled=False)
    replayed, typed = ex.Schedule(module), ex.Schedule(module)
    sch.trace.apply_to_schedule(replayed)
    exec(str(sch.trace), {"sch": typed})
    for other in (replayed, typed):
        ex.assert_structural_equal(other.mod, sch.mod)
    assert steps_of(sch)[-1].after is sch.mod


def test_the_random_schedules_reach_every_primitive():
    rng = random.Random(0)
    schedules = [random_schedule(make(), rng) for make in KERNELS * 16]
    used = {instruction.name for sch in schedules for instruction in sch.trace}
    assert used >= {
        *("split", "fuse", "reorder", "unroll", "vectorize", "parallel", "compute_inline"),
        *("compute_at", "reverse_compute_at", "cache_read", "cache_write", "set_scope"),
        *("decompose_reduction", "rfactor", "flatten", "merge", "peel", "specialize"),
        "split_off",
    }
