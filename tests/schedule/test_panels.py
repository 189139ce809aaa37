"""Products whose panels are thin or wide, as their number of rows turns out."""

import random

import pytest

from tests.schedule.test_products import check, lowered
from tests.support.schedules import AVX2, AVX512, program
from tests.support.sweeps import seeds


def tiled(target, a=("m", "k"), b=("k", "n")):
    return lowered(program("y = R.matmul(a, b)", a=a, b=b), target)[1]["Tile"]


def has_case(outcome):
    return "thin panels" in {remark.cause for remark in outcome.remarks}


def test_few_rows_take_one_strip_at_a_time_and_many_take_four():
    outcome = tiled(AVX2)
    thin, wide = outcome.after.script().partition("if m <= 128:")[2].split("else:")
    assert has_case(outcome)
    assert "T.alloc_buffer((k, 16)" in thin and "T.alloc_buffer((4, k, 16)" in wide


def test_one_width_serves_a_wide_tile_a_batch_and_a_known_size():
    assert not has_case(tiled(AVX512))
    assert not has_case(tiled(AVX2, a=("p", "m", "k"), b=("p", "k", "n")))
    assert not has_case(tiled(AVX2, a=(100, "k"))) and not has_case(tiled(AVX2, b=("k", 96)))


@pytest.mark.parametrize("seed", seeds(6, 100))
def test_random_products_on_both_sides_of_the_case(seed):
    rng = random.Random(seed)
    flips = [rng.random() < 0.3 for _ in "ab"]
    shapes = {"a": tuple("km" if flips[0] else "mk"), "b": tuple("nk" if flips[1] else "kn")}
    a, b = (f"R.permute_dims({x})" if flip else x for x, flip in zip("ab", flips, strict=True))
    body = f"y = R.matmul({a}, {b})"
    if rng.random() < 0.5:
        shapes["c"], body = ("n",), f"y = R.nn.relu({body[4:]} + c)"

    def draw():
        rows, columns = rng.choice([5, 33, 128, 129, 131, 200]), rng.choice([0, 3, 64, 67, 97, 200])
        return {"m": rows, "k": rng.choice([0, 1, 16, 17, 67, 263]), "n": columns}

    check(rng, body, shapes, draw)
