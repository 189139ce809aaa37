"""Random expressions, as a dimension and as plain Python arithmetic to check it against."""

import itertools
import operator

from explorer.diagnostics import ShapeError
from explorer.symbolic import OPERATIONS, spelled


def plain_bcast(a, b):
    if a != b and 1 not in (a, b):
        raise ZeroDivisionError  # undefined, like a division by zero
    return b if a == 1 else a


PLAIN = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "//": operator.floordiv,
    "%": operator.mod,
    "min": min,
    "max": max,
    "bcast": plain_bcast,
}


def random_tree(rng, symbols, depth, constants=(-3, -1, 0, 1, 1, 2, 2, 3, 4, 6)):
    if depth == 0 or rng.random() < 0.2:
        return rng.choice(symbols) if rng.random() < 0.65 else rng.choice(constants)
    op = rng.choice([*PLAIN, "+", "*"])
    left = random_tree(rng, symbols, depth - 1, constants)
    if op in ("//", "%") and rng.random() < 0.7:
        return op, left, rng.choice([c for c in constants if c])
    return op, left, random_tree(rng, symbols, depth - 1, constants)


def to_dim(tree, keep_spelling=False):
    """None if the tree is refused as undefined."""

    def build(tree):
        if not isinstance(tree, tuple):
            return tree
        op, left, right = tree[0], build(tree[1]), build(tree[2])
        return spelled(op, left, right) if keep_spelling else OPERATIONS[op](left, right)

    try:
        return build(tree)
    except (ShapeError, ZeroDivisionError):
        return None


def value_of(tree, values):
    """None where the tree is undefined."""

    def visit(tree):
        if not isinstance(tree, tuple):
            return values.get(tree, tree)
        return PLAIN[tree[0]](visit(tree[1]), visit(tree[2]))

    try:
        return visit(tree)
    except ZeroDivisionError:
        return None


def assignments(symbols, top):
    ranges = [range(-3, 4) if symbol.signed else range(top + 1) for symbol in symbols]
    return [dict(zip(symbols, point, strict=True)) for point in itertools.product(*ranges)]
