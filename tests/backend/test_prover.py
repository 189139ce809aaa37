"""Whatever the prover proves must hold for actual integers."""

import itertools
import random

from explorer.codegen.prover import Prover
from explorer.symbolic import OPERATIONS


def random_term(r, symbols, depth=0):
    """A polynomial, and a function that computes it without any simplifying."""
    if depth > 1 or r.random() < 0.25:
        at, number = r.randrange(len(symbols) + 1), r.randint(-3, 6)
        return (symbols[at], lambda p: p[at]) if at < len(symbols) else (number, lambda _: number)
    op = r.choice(("+", "+", "-", "*", "//", "%", "min", "max"))
    (a, first), (b, second) = (random_term(r, symbols, depth + 1) for _ in range(2))
    if op in ("//", "%"):
        number = r.randint(2, 4)
        b, second = r.choice(((number, lambda _: number), (symbols[0], lambda p: p[0])))
    plain = {"//": int.__floordiv__, "%": int.__mod__, "min": min, "max": max}.get(op)
    return OPERATIONS[op](a, b), lambda p: (plain or OPERATIONS[op])(first(p), second(p))


def test_proofs_are_sound():
    r, ranges = random.Random(0), [(1, 4), (0, 6), (-3, 4)]
    everywhere = list(itertools.product(*(range(low, high + 1) for low, high in ranges)))
    beyond_intervals = 0
    for _ in range(400):
        prover, points = Prover(), everywhere
        symbols = [prover.symbol(*limits) for limits in ranges]
        for _ in range(3):
            fact, value = random_term(r, symbols)
            if kept := [point for point in points if value(point) >= 0]:
                prover.learn(fact)
                points = kept
        for _ in range(4):
            goal, value = random_term(r, symbols)
            least = min(map(value, points))
            assert not prover.proves(goal - least - 1), goal
            beyond_intervals += prover.proves(goal - least) and prover.bounds(goal).low < least
    assert beyond_intervals > 100


def test_facts_end_with_their_scope():
    prover = Prover()
    n, i = prover.symbol(0, 100), prover.symbol(0, 100)
    with prover.scope():
        prover.learn(n // 8 - 1 - i)
        assert prover.proves(n - 8 * i - 8) and not prover.proves(n - 8 * i - 9)
    assert not prover.proves(n - 8 * i - 8)


def test_a_quotient_and_its_remainder_make_up_the_whole():
    prover = Prover()
    n, i = prover.symbol(0, 1000), prover.symbol(0, 1000)
    prover.learn(n % 32 // 8 - 1 - i)
    end = n // 32 * 32 + 8 * i + 8  # of a vector in the tail of a split
    assert prover.proves(n - end) and not prover.proves(n - end - 1)
