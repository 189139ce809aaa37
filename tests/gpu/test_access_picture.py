"""Coalescing and bank conflicts, on the textbook case of a transpose."""

import pytest

import explorer as ex
from explorer.views.loops.warps import bank_conflict, sectors
from explorer.views.threads import threads_view
from tests.support.gpu_programs import transpose


def verdicts(text, **options):
    view = threads_view(ex.explore(text, []).source, **options)
    assert view["fault"] is None
    (launch,) = view["launches"]
    return [(site["buffer"], site["verb"], site["worst"]["verdict"]) for site in launch["sites"]]


def test_padding_a_tile_removes_its_bank_conflict():
    fine = [("A", "reads", "coalesced"), ("S", "writes", "no conflict")]
    last = ("B", "writes", "coalesced")
    assert verdicts(transpose(32)) == [*fine, ("S", "reads", "32-way bank conflict"), last]
    assert verdicts(transpose(33)) == [*fine, ("S", "reads", "no conflict"), last]


def test_a_block_shows_the_elements_of_each_thread():
    view = threads_view(ex.explore(transpose(32), []).source, block=3)
    instants = view["launches"][0]["sites"][0]["instants"]
    assert [instant["turns"] for instant in instants] == ["i = 0", "i = 1", "i = 2"]
    assert instants[1]["elements"][33] == (32 + 8 + 1) * 64 + 32 + 1


def test_vectors_count_as_one_wide_access_and_columns_as_many():
    text = """
@T.prim_func
def main(A: T.Buffer((128, 128)), B: T.Buffer((128,))):
    for t in T.thread_binding(32, thread="threadIdx.x"):
        for v in T.vectorized(4):
            B[t * 4 + v] = A[t, 0] + A[0, 0]
"""
    assert verdicts(text) == [
        ("A", "reads", "8× the traffic"),
        ("A", "reads", "broadcast"),
        ("B", "writes", "coalesced"),
    ]


def test_a_missing_barrier_is_shown_with_what_was_recorded():
    text = transpose(32).replace('T.tvm_storage_sync("shared")', "pass")
    view = threads_view(ex.explore(text, []).source)
    assert "no barrier" in view["fault"] and view["launches"][0]["sites"]


@pytest.mark.parametrize(
    ("stride", "width", "moved", "ways"),
    [
        (4, 4, 4, 1),
        (8, 4, 8, 2),
        (12, 4, 12, 1),
        (0, 4, 1, 1),
        (16, 16, 16, 1),
        (32, 16, 32, 2),
        (2, 2, 2, 1),
    ],
)
def test_the_costs_of_strided_accesses(stride, width, moved, ways):
    addresses = [thread * stride for thread in range(32)]
    assert (sectors(addresses, width)[0], bank_conflict(addresses, width)) == (moved, ways)
