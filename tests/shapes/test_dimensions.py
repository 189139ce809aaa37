"""Dimension expressions, and the facts about them."""

import itertools

import numpy as np
import pytest

import explorer as ex
from explorer.ir.arithmetic import as_dim, as_expr, binary, select
from explorer.shapes import Analysis, bcast, maximum, minimum, simplify, symbols
from explorer.symbolic import Symbol, TooComplexError, bounds, constant_difference, spelled

n, m, k, j = symbols("n m k j")


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        (2 + (n + 3), "n + 5"),
        (n * 1 + 0, "n"),
        (-(0 - n), "n"),
        (n // 1, "n"),
        (n * 0, "0"),
        ((n + 1) * m - m, "m * n"),
        ((8 * n + 5) // 4, "n * 2 + 1"),
        ((6 * n) // 4, "n * 3 // 2"),
        (n // 2 // 3, "n // 6"),
        ((n * m) // m, "n"),
        ((n * m) // (2 * m), "n // 2"),
        ((16 * n) % 32, "n % 2 * 16"),
        (n // 2 * 2, "n // 2 * 2"),
        (maximum(n, 2, 5, n), "max(n, 5)"),
        (minimum(n, n + 1), "n"),
        (maximum(n - minimum(n, 3), 0), "n - min(n, 3)"),
        (bcast(n, 1, bcast(m, n)), "bcast(m, n)"),
        (bcast(n, 8), "8"),
        (bcast(n, 0), "0"),
        (bcast(0, 1), "0"),
        (bcast(n, n * m), "m * n"),
        (bcast(n, n + m), "bcast(m + n, n)"),
        (bcast(n, minimum(n, 512)), "n"),
        (-n, "-n"),
    ],
)
def test_simplification(given, expected):
    assert str(given) == expected
    assert simplify(given) == given


def test_sizes_are_immutable_values():
    assert {n + m: 1}[m + n] == 1
    assert symbols("n") is n
    with pytest.raises(TypeError, match="no truth value"):
        bool(n + 1)


@pytest.mark.parametrize(
    "make", [lambda: n // 0, lambda: n % 0, lambda: bcast(3, 4), lambda: bcast(n, -1), minimum]
)
def test_undefined_sizes_raise(make):
    with pytest.raises(ex.ShapeError):
        make()


@pytest.mark.parametrize(
    "grow",
    [
        lambda dim, i: dim * (Symbol("a") + Symbol("b")),
        lambda dim, i: dim + Symbol("a"),
        lambda dim, i: dim * dim,
        lambda dim, i: dim * 1000,
        lambda dim, i: dim // Symbol("a"),
        lambda dim, i: minimum(dim, m) + maximum(dim, k),
        lambda dim, i: bcast(dim, Symbol("a")),
    ],
)
def test_growth_is_refused_while_everything_still_works(grow):
    dim = n
    with pytest.raises(TooComplexError):
        for i in range(300):
            dim = grow(dim, i)
    assert str(dim) and bounds(dim).low >= 0


def test_a_long_spelling_gives_way_to_the_normal_form():
    dim = n
    for _ in range(3000):
        dim = spelled("+", dim, 1)
    assert dim == n + 3000
    assert len(str(dim)) < 60


def test_a_constant_difference_is_found_however_complex_the_sizes():
    a, b = (sum(Symbol(f"n{i}") for i in range(150)) for _ in range(2))
    assert constant_difference(a + 5, a + 2) == 3 and constant_difference(a, a) == 0
    assert constant_difference(a, b) is None and constant_difference(a, 0) is None


def test_a_broadcast_becomes_a_selection_and_back():
    size = bcast(*(Symbol(f"n{i}") for i in range(20)))
    assert as_dim(as_expr(size)) == size


def test_a_selection_on_an_index_is_not_a_broadcast():
    i = Symbol("i", signed=True)
    assert as_dim(select(binary("==", i, 1), n, i)) is None
    assert as_dim(select(binary("==", n, 1), 8, n)) is None


def given(*facts):
    sa = Analysis()
    for method, *args in facts:
        getattr(sa, f"add_{method}")(*args)
    return sa


def in_any_order(*facts):
    return [given(*order) for order in itertools.permutations(facts)]


def test_equality_is_symmetric_and_transitive():
    sa = given(("equal", n, m), ("equal", m, k))
    assert sa.is_equal(k, n) and sa.is_equal([n, m], [k, k])
    assert not sa.is_equal(n, j)
    with pytest.raises(ex.ShapeError):
        sa.is_equal([n], [n, m])
    with pytest.raises(ex.ShapeError):
        sa.add_equal([n], [n, m])


def test_linear_equations_are_solved():
    assert given(("equal", n + k, m + k)).is_equal(n, m)
    assert given(("equal", 2 * n, 10)).simplify(n) == 5
    for sa in in_any_order(("equal", n + m, 10), ("equal", n - m, 2)):
        assert (sa.simplify(n), sa.simplify(m)) == (6, 4)
    for fact in (("equal", 2 * n, 7), ("equal", 3, 4), ("equal", n + 1, 0)):
        with pytest.raises(ex.ShapeError):
            given(fact)


def test_the_representative_is_a_constant_then_a_named_symbol_then_the_earlier():
    sa = Analysis()
    s = [sa.fresh() for _ in range(11)]
    sa["v"] = (s[1], 2 * s[1])
    sa.add_equal(s[1], s[0])
    assert sa.shape("v") == (s[0], 2 * s[0])
    sa.add_equal(s[0], 4)
    assert sa.shape("v") == (4, 8)
    sa.add_equal(s[10], s[2])
    assert str(sa.simplify(s[10])) == "S2"
    sa.add_equal(s[2], symbols("late"))
    assert str(sa.simplify(s[10])) == "late"


def test_a_constant_replaces_anything_and_a_symbol_a_broadcast():
    assert given(("equal", n * m, 12)).simplify(2 * m * n + k) == k + 24
    assert given(("equal", n + m, 8)).simplify(n + m + 1) == 9
    assert given(("equal", bcast(n, m), k)).simplify(bcast(m, n) + 1) == k + 1


def test_other_equalities_answer_queries_without_rewriting():
    sa = given(("equal", k, n + m))
    assert sa.simplify(k) == k and sa.simplify(n + m) == n + m
    assert sa.is_equal(4 * k, 4 * n + 4 * m) and sa.is_equal(k - m, n)
    sa.add_equal(j, n + m)
    assert sa.simplify(j) == k


def test_greater_than_one_comes_from_bounds():
    sa = given(("greater_than_one", n))
    assert sa.is_greater_than_one(n + m) and not sa.is_greater_than_one(n * m)
    empty = Analysis()
    assert empty.is_greater_than_one(n + 2)
    assert not any(map(empty.is_greater_than_one, (n + 1, 2 * n, bcast(n, m) * k)))


def test_a_factor_cancels_only_if_it_is_not_zero():
    assert not given(("equal", n * m, n * k)).is_equal(m, k)
    for sa in in_any_order(("equal", n * m, n * k), ("range", n, 1, 99)):
        assert sa.is_equal(m, k)
        assert sa.simplify(bcast(n, n + j)) == n + j


def test_a_division_cancels_only_if_it_is_exact():
    assert not Analysis().is_equal(n // 2 * 2, n)
    assert Analysis().is_equal(n // 4 * 4 + n % 4, n)
    for fact in (("equal", n % 2, 0), ("equal", n // 2 * 8, n * 4)):
        assert given(fact).simplify(n // 2 * 6) == 3 * n


def test_broadcast_facts_in_any_order():
    pair, big_n, big_m = ("broadcastable", n, m), ("greater_than_one", n), ("greater_than_one", m)
    for sa in in_any_order(pair, big_n):
        assert sa.simplify(bcast(n, m)) == n and not sa.is_equal(n, m)
        sa.add_equal(m, 1)
    for sa in in_any_order(pair, big_n, big_m):
        assert sa.is_equal(n, m)
    for sa in in_any_order(pair, ("equal", m, n + k + 1), big_m):
        assert sa.simplify(n) == 1
    for sa in in_any_order(pair, ("range", n, 0, 3), ("range", m, 4, 9)):
        assert sa.simplify(n) == 1
    assert given(("broadcastable", n, minimum(n, 512))).range(n) == (0, 512)
    assert given(("equal", bcast(n, m), k)).is_equal(bcast(n, k), k)


def test_traps_of_broadcasting():
    sa = given(("broadcastable", n, m), ("broadcastable", m, k), ("equal", bcast(j, 8), 8))
    assert sa.is_broadcastable(m, n) and sa.is_broadcastable(n, 1) and sa.is_broadcastable(n, n)
    assert not sa.is_broadcastable(n, k) and not sa.is_equal(j, 8)
    sa.add_equal(k, j)
    assert sa.is_broadcastable(m, j)


def test_ranges_intersect_and_are_declared_once():
    sa = given(("range", n, 1, 8), ("range", m, 4, 32), ("equal", n, m))
    assert sa.range(n) == sa.range(m) == (4, 8)
    assert sa.has_range(n) and not sa.has_range(k)
    with pytest.raises(ex.ShapeError, match="already declared"):
        sa.add_range(n, 1, 8)


def test_a_contradiction_names_both_reasons_and_changes_nothing():
    sa = given(("range", n, 1, 8), ("equal", n, m))
    before = sa.dump()
    with pytest.raises(ex.ShapeError) as caught:
        sa.add_equal([k, m], [3, 9])
    assert [str(fact.statement) for fact in caught.value.reasons] == ["n <= 8", "n == m", "m == 9"]
    assert sa.dump() == before and sa.simplify(k) == k


def test_verdicts():
    sa = given(("greater_than_one", n), ("equal", k, j))
    proved = sa.explain("is_greater_than_one", n + m)
    assert proved.verdict == "proved"
    assert [step.fact for step in proved.steps] == ["n >= 2", "m + n >= 2"]
    refuted = sa.explain("is_greater_than_one", n * m)
    values = refuted.counterexample
    assert refuted.verdict == "refuted" and values[n] >= 2 and values["n"] * values["m"] < 2
    assert sa.explain("is_equal", (m * m + m) % 2, 0).verdict == "unknown"


@pytest.mark.parametrize(
    "facts",
    [
        [("equal", bcast(n, m), k), ("equal", n, 3), ("equal", m, 4)],
        [("greater_than_one", bcast(n, m) + j), ("equal", n, 0), ("equal", m, 2)],
        [("equal", n // m, k), ("equal", n, 0), ("equal", m, 0)],
    ],
)
def test_a_fact_says_that_its_sizes_are_defined_in_any_order(facts):
    for order in itertools.permutations(facts):
        with pytest.raises(ex.ShapeError):
            given(*order)


def test_generated_names_go_by_number_however_they_were_made():
    later, earlier, named = symbols("S110 S92 zeta")
    assert given(("equal", later, earlier)).simplify(later) == earlier
    assert given(("equal", earlier, named)).simplify(earlier) == named


@pytest.mark.parametrize("pick", [minimum, maximum, bcast])
def test_operands_must_be_sizes(pick):
    assert pick(n, np.int64(3)) == pick(n, 3)
    for bad in (2.5, "m", None, [m]):
        with pytest.raises(ex.ShapeError, match="Expected a size"):
            pick(n, bad)


def test_numpy_integers_are_sizes():
    sa = given(("equal", n, np.int64(3)), ("range", m, np.int32(1), np.int64(8)))
    assert sa.simplify(n) == 3 and sa.range(m) == (1, 8)
