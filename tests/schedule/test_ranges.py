"""Bounds, proofs and the dependence test, checked against every concrete iteration."""

import itertools
import random

import pytest

import explorer as ex
from explorer.schedule.ranges import Ranges
from explorer.symbolic import Symbol, evaluate, maximum, minimum


def random_dim(rng, symbols, depth):
    if depth == 0:
        return rng.choice([*symbols, rng.randint(-3, 6)])
    a, b = (random_dim(rng, symbols, rng.randrange(depth)) for _ in range(2))
    k = rng.randint(1, 4)
    return rng.choice([a + b, a - b, a * k + b, a * b, a // k, a % k, minimum(a, b), maximum(a, b)])


@pytest.mark.parametrize("seed", range(8))
def test_bounds_and_proofs_hold_at_every_point(seed):
    rng = random.Random(seed)
    n, i, j = Symbol("n"), Symbol("i", signed=True), Symbol("j", signed=True)
    proved = bounded = 0
    for _ in range(60):
        last = rng.choice([3, i, minimum(3, n - i * 4 - 1)])
        fact = rng.choice([n - 1 - i * 4 - j, 5 - i * 4 - j, j - 1, 0])
        ranges = Ranges({i: (0, (n + 3) // 4 - 1), j: (0, last)}, (fact,))
        dim = random_dim(rng, [n, i, j], 3)
        holds, simple = ranges.proves(dim), ranges.simplify(dim)
        all_ends = [ends for varying in ([j], [i, j]) if (ends := ranges.ends(dim, varying))]
        proved, bounded = proved + holds, bounded + len(all_ends)
        for size in range(10):
            for a, b in itertools.product(range((size + 3) // 4), range(4)):
                at = {n: size, i: a, j: b}
                if b <= evaluate(last, at) and evaluate(fact, at) >= 0:
                    value = evaluate(dim, at)
                    assert value >= 0 or not holds, dim
                    assert evaluate(simple, at) == value, dim
                    for low, high in all_ends:
                        assert evaluate(low, at) <= value <= evaluate(high, at), dim
    assert proved > 5 and bounded > 30


INDICES = [
    *("i", "j", "i + j", "i * 4 + j", "i * 3 + j", "j * 5 + i", "i // 2", "i % 2", "4 - i", "0"),
    *("i + 1", "(i * 4 + j) // 3", "(i * 4 + j) % 3", "i * j", "T.min(i, 3)", "i * 2", "i * 2 + 1"),
]


def test_a_loop_is_parallel_only_if_no_two_iterations_meet():
    rng, accepted = random.Random(0), 0
    for _ in range(150):
        written = rng.choices(INDICES, k=2)
        read = [index if rng.random() < 0.8 else rng.choice(INDICES) for index in written]
        sch = ex.Schedule(
            ex.parse(f"""
@T.prim_func
def main(A: T.Buffer((32, 32), "float32")):
    for i, j in T.grid(5, 4):
        with T.sblock("A"):
            A[{", ".join(written)}] = A[{", ".join(read)}] * 2
""")
        )
        try:
            sch.parallel(sch.get_loops("A")[0])
        except ex.ScheduleError:
            continue
        accepted += 1

        def touched(indices, i):
            text = ", ".join(indices).replace("T.", "")
            return {eval(text, {"i": i, "j": j}) for j in range(4)}

        for a, b in itertools.permutations(range(5), 2):
            assert not touched(written, a) & (touched(written, b) | touched(read, b)), written
    assert accepted > 30
