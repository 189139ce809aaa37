"""No simplification, bound or proof may be contradicted by concrete integers."""

import itertools
import random

import pytest

from explorer.diagnostics import ShapeError
from explorer.symbolic import (
    Cause,
    ContradictionError,
    Facts,
    Interval,
    Relation,
    Symbol,
    bounds,
    evaluate,
    minimum,
    substitute,
)
from tests.shapes.expressions import PLAIN, assignments, random_tree, to_dim, value_of
from tests.support.sweeps import seeds

n, m, k, i = Symbol("n"), Symbol("m"), Symbol("k"), Symbol("i", signed=True)
RELATIONS = ("==", ">=", "broadcasts with")


@pytest.mark.parametrize("seed", seeds(3, 30))
def test_the_normal_form_keeps_its_value_and_its_bounds(seed):
    rng = random.Random(seed)
    points = assignments([n, m, i], 4)
    box = {n: Interval(1, 3), m: Interval(0, 2), i: Interval(-2, 1)}
    for _ in range(150):
        tree = random_tree(rng, [n, m, i], 3)
        dim = to_dim(tree, keep_spelling=rng.random() < 0.5)
        defined = [(p, value) for p in points if (value := value_of(tree, p)) is not None]
        if dim is None:
            assert not defined, tree
            continue
        wide, narrow = bounds(dim), bounds(dim, box)
        for point, value in defined:
            assert evaluate(dim, point) == value, (tree, dim, point)
            assert wide.low <= value <= wide.high, (tree, dim, point)
            if all(box[s].low <= point[s] <= box[s].high for s in box):
                assert narrow.low <= value <= narrow.high, (tree, dim, point)
        for point, value in rng.sample(defined, min(3, len(defined))):
            assert substitute(substitute(dim, {n: point[n]}), point) == value, (tree, point)
            names = {**PLAIN, **{symbol.name: point[symbol] for symbol in point}}
            assert eval(str(dim), names) == value, (tree, dim, point)


@pytest.mark.parametrize("seed", seeds(1, 10))
def test_simplification_is_idempotent_and_ignores_operand_order(seed):
    rng = random.Random(seed)

    def swapped(tree):
        if not isinstance(tree, tuple):
            return tree
        op, left, right = tree[0], swapped(tree[1]), swapped(tree[2])
        return (op, left, right) if op in ("-", "//", "%") else (op, right, left)

    for _ in range(400):
        tree = random_tree(rng, [n, m, i], 3)
        if (dim := to_dim(tree)) is not None:
            assert to_dim(swapped(tree)) == dim, tree
            once = Facts().simplify(dim)
            assert Facts().simplify(once) == once, tree


def random_claim(rng, symbols, depth):
    """A relation, and a test of it on plain integers that gives None where it is undefined."""
    while True:
        trees = [random_tree(rng, symbols, rng.randint(0, depth), (0, 1, 2, 3, 4)) for _ in "ab"]
        a, b = map(to_dim, trees)
        if a is not None and b is not None:
            break
    relation = rng.choice(RELATIONS)

    def test(point):
        x, y = (value_of(tree, point) for tree in trees)
        if x is None or y is None:
            return None
        return {"==": x == y, ">=": x >= y}.get(relation, x == y or 1 in (x, y))

    return Relation(a, relation, b), test


@pytest.mark.parametrize("seed", seeds(4, 60))
def test_what_facts_prove_holds_wherever_they_do(seed):
    rng = random.Random(seed)
    symbols = [n, m, i if seed % 4 == 3 else k]
    proved = 0
    for _ in range(25):
        facts, points = Facts(), assignments(symbols, 6)
        for _ in range(rng.randint(1, 4)):
            claim, test = random_claim(rng, symbols, 2)
            left = [point for point in points if test(point)]
            try:
                facts.add(claim, Cause("given"))
                points = left
            except ContradictionError:
                assert not left, (facts.in_force, claim)
        for _ in range(12):
            claim, test = random_claim(rng, symbols, 2)
            try:
                verdict, simple = facts.proves(claim), facts.simplify(claim.left)
                low, high = facts.interval(claim.left)
            except ShapeError:
                assert all(test(point) is None for point in points), (facts.in_force, claim)
                continue
            proved += verdict
            for point in (point for point in points if test(point) is not None):
                context = (facts.in_force, claim, point)
                assert test(point) or not verdict, context
                assert low <= evaluate(simple, point) <= high, context
                assert evaluate(simple, point) == evaluate(claim.left, point), context
                assert claim.plainest().is_true(point) == test(point), context
    assert proved > 25


def test_limits_and_tests_for_zero_keep_their_meaning():
    assert minimum(1, minimum(1, n) + n) == minimum(1, n)
    assert str(Relation(n, "broadcasts with", minimum(n, 3)).plainest()) == "n <= 3"
    sizes = [n, 2 * n, n - 1, n * m, minimum(n, 2), minimum(m - 1, 2), minimum(n - m, 1), -m, 1]
    for a, b in itertools.product(sizes, repeat=2):
        for point in ({n: i, m: j} for i in range(6) for j in range(4)):
            assert evaluate(minimum(a + b, 1), point) == min(evaluate(a + b, point), 1)
            for limit in range(4):
                claim = Relation(a + b, "broadcasts with", minimum(a + b, limit))
                assert claim.plainest().is_true(point) == claim.is_true(point)
