"""`flatten`, `merge`, `peel` and `specialize`: what each makes, and what each refuses."""

import pytest

import explorer as ex
from explorer.ir.loop_walk import all_statements
from explorer.ir.loops import Block, IfElse
from tests.schedule.test_primitives import SIZES, scheduled, scratch
from tests.support.schedules import (
    assert_same_results,
    awkward,
    blur,
    loop_kinds,
    matmul_relu,
    rows,
    shuffles,
)

CACHES = "[sch.set_scope(x, 0, 'local') for x in (M, E, S)]\n"
FLAT_TILES = """
tile, _ = sch.split(sch.flatten(*L(Y)[:2]), [None, 4], tail='pad')
sch.reverse_compute_at(C, tile)
sch.set_scope(Y, 0, 'local')
"""


@pytest.mark.parametrize(
    ("make", "code", "buffers"),
    [
        (matmul_relu, "sch.flatten(*L(Y)[:2])", {"Y": "m * n"}),
        (matmul_relu, FLAT_TILES, {"Y": "4"}),
        (rows, CACHES + "sch.merge(*(L(x)[0] for x in (M, E, S, C)))", {"E": "n", "S": "1"}),
        (rows, CACHES + "sch.merge(L(M)[0], L(E)[0])", {"M": "1", "E": "m×n"}),
    ],
)
def test_buffers_take_the_shape_that_is_in_use(make, code, buffers):
    sch, _ = scheduled(make(), code)
    assert scratch(sch.mod).items() >= buffers.items()
    assert_same_results(make(), sch.mod, SIZES)


@pytest.mark.parametrize(
    ("make", "code", "words"),
    [
        (matmul_relu, "sch.flatten(*L(C))", "all of which the caller receives"),
        (matmul_relu, "sch.flatten(*L(Y)[1:])", "not a serial loop over dimension"),
        (matmul_relu, "sch.flatten(L(Y)[1], L(Y)[0])", "directly nested"),
        (matmul_relu, "sch.merge(L(Y)[0])", "two or more loops"),
        (matmul_relu, "sch.merge(L(C)[0], L(Y)[0])", "order in which they run"),
        (matmul_relu, "sch.merge(L(Y)[1], L(C)[1])", "of one body"),
        (blur, "sch.merge(L(Y)[0], L(C)[0])", "same range"),
        (rows, "sch.merge(L(M)[0], L(S)[0])", "cannot be moved ahead"),
        (shuffles, "sch.reorder(*L(X)[::-1]); sch.merge(L(X)[0], L(Y)[0])", "different iterations"),
        (awkward, "sch.merge(L(X)[0], L(A)[0], L(B)[0]); sch.parallel(L(X)[0])", "at once"),
        (matmul_relu, "sch.peel(L(Y)[2])", "plain blocks"),
        (matmul_relu, "sch.peel(L(C)[0]); sch.cache_write(C, 0, 'local')", "not a plain"),
        (matmul_relu, "sch.specialize(L(Y)[0], at_most=-1)", "number of iterations"),
        (matmul_relu, "sch.specialize(L(Y)[0], at_most=4, multiple_of=8)", "from 2 to"),
        (matmul_relu, "sch.specialize(L(Y)[0], at_most=4, multiple_of=0)", "from 2 to"),
        (matmul_relu, "sch.specialize(sch.split(L(Y)[0], [None, 4])[1], at_most=2)", "always"),
        (
            matmul_relu,
            "sch.specialize(sch.split(L(Y)[0], [None, 4], tail='shorten')[1], at_most=2)",
            "not known when the kernel starts",
        ),
    ],
)
def test_refusals(make, code, words):
    with pytest.raises(ex.ScheduleError, match=words):
        scheduled(make(), code)


def test_a_loop_that_never_runs_takes_no_index_when_it_is_fused():
    module = shuffles(sizes={"m": 1, "n": 1, "p": 0})
    sch, _ = scheduled(module, "i, k, l = L(D); sch.reorder(k, i); sch.fuse(k, i, l)")
    assert_same_results(module, sch.mod, [{}])

    code = "sch.reorder(*L(C)[::-1]); inner = sch.split(sch.fuse(*L(C)), [None, 2])[1]\n"
    with pytest.raises(ex.ScheduleError, match="also moves with the loop"):
        scheduled(
            rows(sizes={"m": 0, "n": 1, "p": 1}),
            code + "sch.cache_read(C, 1, 'local', pack=[inner])",
        )


def test_only_the_peeled_iteration_keeps_its_guard():
    sch, _ = scheduled(matmul_relu(), "sch.peel(sch.split(L(C)[1], [None, 4])[0])")
    blocks = [s for s in all_statements(sch.mod["main"].body) if isinstance(s, Block)]
    assert [block.name for block in blocks if block.where is not None] == ["C_last"]
    assert_same_results(matmul_relu(), sch.mod, SIZES)


def test_each_case_has_its_own_schedule_and_knows_its_origin():
    code = """
few = sch.specialize(*L(Y)[:2], at_most=3)
sch.parallel(L(Y)[0])
sch.work_on(few)
sch.vectorize(L("C")[1])
"""
    module = matmul_relu()
    sch, _ = scheduled(module, code)
    (choice,) = sch.mod["main"].body
    assert isinstance(choice, IfElse) and "if m * n <= 3:" in sch.mod.script()
    assert [kind for kind in loop_kinds(sch.mod) if kind != "serial"] == ["vectorized", "parallel"]
    assert_same_results(module, sch.mod, SIZES)

    old = {s.id: s for s in all_statements(module["main"].body)}
    for copy in all_statements(choice.then):
        (parent,) = sch.origins[copy.id]
        assert type(old[parent]) is type(copy)
    replayed = ex.Schedule(module)
    exec(str(sch.trace), {"sch": replayed})
    ex.assert_structural_equal(replayed.mod, sch.mod)


@pytest.mark.parametrize(("factor", "has_guard"), [(2, False), (4, False), (3, True), (8, True)])
def test_a_case_for_multiples_splits_by_their_divisors_without_a_guard(factor, has_guard):
    code = f"""
sch.work_on(sch.specialize(L(Y)[1], at_most=12, multiple_of=4))
sch.vectorize(sch.split(L("C")[1], [None, {factor}])[1])
"""
    sch, _ = scheduled(matmul_relu(), code)
    text = sch.mod.script()
    assert "if n >= 4 and n <= 12 and n % 4 == 0:" in text and ("T.where" in text) == has_guard
    assert_same_results(matmul_relu(), sch.mod, [{"m": 2, "n": n, "p": 3} for n in range(18)])


@pytest.mark.parametrize("test", ["n % 4 != 0", "n % 4 <= 1", "n % -4 <= 0", "(n + 1) % 4 == 0"])
def test_no_other_test_of_a_remainder_removes_a_guard(test):
    module = ex.parse(f"""
@T.prim_func
def main(a: T.Buffer(("n",), "float32")):
    if {test}:
        for i in range(n):
            with T.sblock("A"):
                vi = T.axis.spatial(n, i)
                a[vi] = a[vi] + T.float32(1)
""")
    sch, _ = scheduled(module, "sch.split(L(A)[0], [None, 4])")
    assert_same_results(module, sch.mod, [{"n": n} for n in range(9)])
