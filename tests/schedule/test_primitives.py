"""What each primitive makes, and what each refuses."""

from itertools import pairwise

import numpy as np
import pytest

import explorer as ex
from explorer.ir.loop_walk import all_statements
from explorer.ir.loops import Alloc, Block, Store
from explorer.schedule import steps_of
from tests.support.schedules import (
    assert_same_results,
    awkward,
    blur,
    kernel,
    loop_kinds,
    matmul_relu,
    rows,
    shuffles,
    stage,
)

SIZES = [dict(zip("mnp", sizes, strict=True)) for sizes in [(7, 9, 5), (1, 3, 0), (0, 4, 8)]]
FIXED = {"m": 8, "n": 12, "p": 6}


def scheduled(module, code):
    """Runs `code`, in which each block is a variable, and `L` is short for `get_loops`."""
    sch = ex.Schedule(module)
    names = {"sch": sch, "L": sch.get_loops} | {block.name: block for block in sch.get_blocks()}
    exec(code, names)
    return sch, names


def scratch(module):
    allocs = [s.buffer for s in all_statements(module["main"].body) if isinstance(s, Alloc)]
    return {buffer.name: "×".join(map(str, buffer.shape)) for buffer in allocs}


def extents(sch, block):
    return [sch.get(loop).extent.value for loop in sch.get_loops(block)]


@pytest.mark.parametrize(
    ("make", "code", "buffers"),
    [
        (matmul_relu, "sch.split(L(Y)[1], [None, 4], tail='pad')", {"Y": "m×(n + 3) // 4 * 4"}),
        (matmul_relu, "sch.compute_at(Y, L(C)[0])", {"Y": "n"}),
        (matmul_relu, "sch.compute_at(Y, sch.split(L(C)[1], [None, 4])[0])", {"Y": "4"}),
        (matmul_relu, "sch.compute_at(Y, sch.fuse(*L(C)))", {"Y": "1"}),
        (matmul_relu, "sch.reverse_compute_at(C, L(Y)[0])", {"Y": "m×n"}),
        (
            matmul_relu,
            "sch.reverse_compute_at(C, L(Y)[0]); sch.set_scope(Y, 0, 'local')",
            {"Y": "n"},
        ),
        (
            matmul_relu,
            "sch.reverse_compute_at(sch.cache_write(Y, 0, 'local'), L(Y)[1])",
            {"Y": "m×n", "Y_local": "1"},
        ),
        (
            matmul_relu,
            "sch.compute_at(sch.cache_read(Y, 'B', 'shared'), L(Y)[1])",
            {"Y": "m×n", "B_shared": "p"},
        ),
        (
            matmul_relu,
            "i, j, k = L(Y); a, b = sch.split(j, [None, 4]); "
            "sch.cache_read(Y, 1, 'local', pack=[a, k, b])",
            {"Y": "m×n", "B_local": "(n + 3) // 4×p×4"},
        ),
        (
            matmul_relu,
            "sch.rfactor(sch.split(L(Y)[2], [None, 4])[1], factor_axis=0)",
            {"Y": "m×n", "Y_rf": "4×m×n"},
        ),
        (matmul_relu, "sch.rfactor(L(Y)[2], -1)", {"Y": "m×n", "Y_rf": "m×n×p"}),
        (matmul_relu, "sch.decompose_reduction(Y, L(Y)[1])", {"Y": "m×n"}),
        (matmul_relu, "sch.split(L(Y)[2], [2, None], tail='shorten')", {"Y": "m×n"}),
        (matmul_relu, "sch.permute_buffer(Y, [1, 0])", {"Y": "n×m"}),
        (blur, "sch.compute_inline(X)", {"Y": "m + 2×n"}),
        (
            blur,
            "i, j = L(C); sch.compute_at(Y, j); sch.compute_at(X, j); sch.parallel(i)",
            {"X": "3×3", "Y": "3"},
        ),
        (
            rows,
            "for block in (E, S, C): sch.reverse_compute_at(block, L(M)[0])",
            {"M": "m", "E": "m×n", "S": "m×1"},
        ),
        (
            rows,
            "for block in (S, E, M): sch.compute_at(block, L(C)[0])",
            {"M": "1", "E": "n", "S": "1"},
        ),
        (shuffles, "sch.reverse_compute_inline(C)", {"X": "m×n"}),
        (shuffles, "sch.compute_inline(X); sch.compute_inline(Y)", {}),
        (shuffles, "i, k, l = L(D); sch.reorder(l, k, i)", {"X": "m×n", "Y": "n×m"}),
        (awkward, "sch.vectorize(L(B)[1]); sch.parallel(L(B)[0])", {"X": "m×n"}),
        (awkward, "sch.vectorize(L(A)[1]); sch.vectorize(L(C)[1])", {"X": "m×n"}),
    ],
)
def test_a_primitive_keeps_the_result_and_sizes_its_buffers(make, code, buffers):
    module = make()
    sch, _ = scheduled(module, code)
    assert not ex.structural_equal(sch.mod, module)
    assert scratch(sch.mod) == buffers
    assert_same_results(module, sch.mod, SIZES)


def test_split_guards_only_what_does_not_divide():
    sch, _ = scheduled(matmul_relu(sizes=FIXED), "sch.split(L(C)[1], [None, 2, 3])")
    assert extents(sch, "C") == [8, 2, 2, 3]
    assert "T.where" not in sch.mod.script()
    sch.split(sch.get_loops("C")[0], factors=[np.int64(3), None])
    assert extents(sch, "C") == [3, 3, 2, 2, 3]
    assert "T.where(i_0 * 3 + i_1 < 8)" in sch.mod.script()


@pytest.mark.parametrize("tail", ["shorten", "pad"])
def test_the_other_tails_need_no_guard(tail):
    sch, _ = scheduled(matmul_relu(), f"sch.split(L(Y)[0], [None, 4], tail='{tail}')")
    assert "T.where" not in sch.mod.script()
    assert "T.min(" in sch.mod.script()


def test_a_loop_that_was_fused_and_split_is_still_seen_to_be_independent():
    code = "a, b = sch.split(sch.fuse(*L(C)), [None, 5]); sch.parallel(a); sch.vectorize(b)"
    sch, _ = scheduled(matmul_relu(), code)
    assert loop_kinds(sch.mod)[-2:] == ["parallel", "vectorized"]


def test_a_region_does_not_divide_by_the_extent_of_an_empty_loop():
    code = "a, b = sch.split(L(C)[0], [None, 2]); sch.fuse(*L(C)[1:]); sch.compute_at(Y, a)"
    sch, _ = scheduled(matmul_relu(), code)
    assert_same_results(matmul_relu(), sch.mod, [{"m": 3, "n": 0, "p": 2}, *SIZES])


def test_loops_that_start_above_zero_and_hold_bare_statements():
    module = kernel(
        {"A": "(n + 2,)", "C": "(n + 2,)", "N": "(n,)"},
        {},
        'for i in range(2, n + 2):\n    C[i] = A[i]\n    with T.sblock("C"):\n        C[i] += 1',
    )
    sch, _ = scheduled(module, "sch.parallel(sch.split(L(C)[0], [None, 4])[0])")
    assert_same_results(module, sch.mod, SIZES)


def test_a_kernel_that_was_split_by_hand_has_stages_too():
    first, _ = scheduled(matmul_relu(), "sch.split(L(Y)[1], [None, 4])")
    module = ex.parse(first.mod.script())
    sch, _ = scheduled(module, "sch.reverse_compute_at(C, L(Y)[1])")
    assert_same_results(matmul_relu(), sch.mod, SIZES)


def pair(producer, consumer, **options):
    return lambda: kernel(
        {"A": "(n + 1,)", "C": "(n,)"}, {"Y": "(n + 1,)"}, producer, consumer, **options
    )


COPY_IN, COPY_OUT = stage("Y", "i:n", "Y[vi] = A[vi]"), stage("C", "i:n", "C[vi] = Y[vi]")
overreads = pair(COPY_IN, stage("C", "i:n", "C[vi] = Y[vi + 1]"))
overwrites = pair(COPY_IN, stage("A", "i:n", "A[n - vi] = Y[vi]"))
skips = pair(COPY_IN.replace("Y[vi] =", "T.where(i % 2 == 0)\n        Y[vi] ="), COPY_OUT)
repeats = pair(COPY_IN.replace("i in range(n)", "i, again in T.grid(n, 2)"), COPY_OUT)
gathers = pair(COPY_IN, stage("C", "i:n", "C[T.Cast('int64', A[vi])] = Y[vi]"))
subtracts = pair(
    stage("Y", "i:n k:+n l:+3", "Y[vi] = A[vk] - Y[vi]", "Y[vi] = 0"),
    COPY_OUT,
)
asserts = pair(COPY_IN, COPY_OUT.replace("C[vi] =", 'assert A[vi] > 0, "no"\n        C[vi] ='))
wraps = pair(COPY_IN, stage("C", "i:n", "C[T.Cast('uint8', vi)] = Y[vi]"))


@pytest.mark.parametrize(
    ("make", "setup", "refused", "words"),
    [
        (matmul_relu, "", "sch.parallel(L(Y)[2])", "update the same total in `Y`"),
        (matmul_relu, "", "sch.vectorize(L(Y)[2])", "rfactor gives"),
        (matmul_relu, "", "sch.unroll(L(Y)[2])", "not a constant"),
        (matmul_relu, "", "sch.split(L(Y)[0], [4, 4])", "cover 16 iterations"),
        (matmul_relu, "", "sch.split(L(Y)[0], [None, 0])", "positive integers"),
        (matmul_relu, "", "sch.split(L(Y)[0], [None, None, 2])", "positive integers"),
        (matmul_relu, "", "sch.split(L(Y)[0], 4)", "positive integers"),
        (matmul_relu, "", "sch.split(L(Y)[0], [None, 2**40])", "too large"),
        (matmul_relu, "", "sch.split(L(Y)[0], [None, 2], tail='peel')", "no tail 'peel'"),
        (matmul_relu, "", "sch.split(L(C)[0], [None, 2], tail='pad')", "caller receives"),
        (matmul_relu, "", "sch.split(L(Y)[2], [None, 2], tail='pad')", "spatial axis"),
        (matmul_relu, "", "sch.split(Y, [None, 2])", "Expected a loop"),
        (matmul_relu, "", "sch.split(L(Y)[0], factor=2)", "It takes loop, factors"),
        (matmul_relu, "i = L(Y)[0]; sch.split(i, [2, None])", "sch.parallel(i)", "replaced"),
        (matmul_relu, "sch.parallel(L(Y)[0])", "sch.split(L(Y)[0], [2, None])", "already marked"),
        (matmul_relu, "", "sch.fuse(L(Y)[0], L(Y)[2])", "not all that the loop `i` holds"),
        (matmul_relu, "", "sch.fuse(*L(Y)[1:])", "may be empty"),
        (matmul_relu, "", "sch.fuse()", "one or more loops"),
        (matmul_relu, "", "sch.reorder(L(Y)[0], L(C)[0])", "not inside one another"),
        (matmul_relu, "", "sch.reorder(L(Y)[0], L(Y)[0])", "twice"),
        (
            matmul_relu,
            "a, b = sch.split(L(Y)[0], [None, 4], tail='shorten')",
            "sch.reorder(b, a)",
            "range of `i_1` depends on `i_0`",
        ),
        (matmul_relu, "", "sch.get_block('Z')", "no block `Z`"),
        (matmul_relu, "", "sch.get_block('Y', func_name='f')", "no kernel `f`"),
        (matmul_relu, "", "sch.compute_inline(Y)", "is a reduction"),
        (matmul_relu, "", "sch.compute_inline(C)", "caller receives"),
        (matmul_relu, "", "sch.reverse_compute_inline(C)", "is a reduction"),
        (matmul_relu, "", "sch.reverse_compute_at(C, L(Y)[2])", "finished reducing over `k`"),
        (matmul_relu, "", "sch.reverse_compute_at(Y, L(C)[0])", "comes before"),
        (matmul_relu, "", "sch.compute_at(Y, L(Y)[0])", "itself"),
        (matmul_relu, "sch.vectorize(L(C)[1])", "sch.compute_at(Y, L(C)[1])", "vectorized"),
        (
            matmul_relu,
            "sch.decompose_reduction(Y, L(Y)[2])",
            "sch.compute_at(Y, L(C)[0])",
            "`Y_init` also writes `Y`",
        ),
        (
            matmul_relu,
            "i, j, k = L(Y); sch.reorder(k, j)",
            "sch.decompose_reduction(Y, j)",
            "start again in each iteration of `k`",
        ),
        (
            matmul_relu,
            "sch.compute_at(Y, L(C)[0])",
            "sch.decompose_reduction(Y, L(C)[0])",
            "computed afresh",
        ),
        (matmul_relu, "", "sch.decompose_reduction(C, L(C)[0])", "not a reduction"),
        (matmul_relu, "", "sch.rfactor(L(Y)[0], 0)", "does not reduce over `i`"),
        (matmul_relu, "", "sch.rfactor(L(Y)[2], 3)", "from -3 to 2"),
        (matmul_relu, "", "sch.cache_read(Y, 2, 'local')", "It reads 0: `A`, 1: `B`"),
        (matmul_relu, "", "sch.cache_write(Y, 0, 'wmma')", "no scope 'wmma'"),
        (matmul_relu, "", "sch.cache_read(Y, 1, 'local', pack=L(Y)[2:])", "with the loop `j`"),
        (blur, "", "sch.reverse_compute_at(C, L(Y)[0])", "other iterations of `i` write"),
        (blur, "", "sch.compute_at(X, L(C)[0])", "`Y` reads `X`, but is not under"),
        (blur, "sch.compute_at(X, L(Y)[0])", "sch.compute_at(Y, L(C)[0])", "not have finished"),
        (rows, "", "sch.reverse_compute_at(C, L(E)[0])", "`S` would not have finished"),
        (shuffles, "", "sch.reverse_compute_inline(Y)", "each element of `X` once"),
        (
            blur,
            "a, b = sch.split(sch.fuse(*L(Y)), [None, 2])",
            "sch.reorder(b, a)",
            "could change the result",
        ),
        (
            shuffles,
            "sch.compute_at(Y, L(C)[0])",
            "sch.reverse_compute_inline(Y)",
            "only the part that it needs",
        ),
        (
            shuffles,
            "copy = sch.cache_read(D, 'B', 'local')",
            "sch.compute_at(copy, L(D)[1])",
            "The `init` of `D` reads it",
        ),
        (matmul_relu, "", "sch.permute_buffer(Y, [0, 0])", "each of [0, 1] once"),
        # Kernels that are not what their axes claim.
        (awkward, "", "sch.parallel(L(A)[0])", "`A` may read in another"),
        (awkward, "", "sch.reorder(*L(A)[::-1])", "writes an element of `A`"),
        (awkward, "", "sch.parallel(L(C)[0])", "may be written again"),
        (awkward, "", "sch.reorder(*L(C)[::-1])", "could change the result"),
        (awkward, "", "sch.cache_write(B, 0, 'local')", "works in place"),
        (awkward, "", "sch.compute_inline(X)", "`B` later overwrites `B`"),
        (overreads, "", "sch.compute_inline(Y)", "may read `Y` outside"),
        (overreads, "", "sch.compute_at(Y, L(C)[0])", "may read `Y` outside"),
        (overwrites, "", "sch.compute_at(Y, L(A)[0])", "later overwrites `A`"),
        (skips, "", "sch.compute_inline(Y)", "skips part of its axes"),
        (repeats, "", "sch.compute_inline(Y)", "`again` repeats it"),
        (gathers, "", "sch.vectorize(L(C)[0])", "may be written again"),
        (wraps, "", "sch.parallel(L(C)[0])", "may be written again"),
        (subtracts, "", "sch.reorder(*L(Y)[:0:-1])", "could change the result"),
        (subtracts, "", "sch.rfactor(L(Y)[1], 0)", "not a reduction of the form"),
        (asserts, "", "sch.parallel(L(C)[0])", "holds an assertion"),
    ],
)
def test_a_refusal_says_why_and_changes_nothing(make, setup, refused, words):
    sch, names = scheduled(make(), setup)
    before, steps = sch.mod, len(steps_of(sch))
    with pytest.raises(ex.ScheduleError) as caught:
        exec(refused, names)
    assert words in str(caught.value)
    assert caught.value.message.startswith(refused[4 : refused.index("(")] + ": ")
    assert sch.mod is before and len(steps_of(sch)) == steps


def test_a_view_hides_what_a_loop_touches():
    view = "V = T.match_buffer(A[0:8], (8,))"
    nest = stage("B", "i:4 j:2", "A[vi + vj] = A[vi + vj] + V[0]").replace("\n", "\n    ")
    outer = f'with T.sblock("outer"):\n    {view}\n    {nest}'
    sch = ex.Schedule(kernel({"A": "(8,)"}, {}, outer))
    with pytest.raises(ex.ScheduleError, match="second name"):
        sch.reorder(*sch.get_loops("B")[::-1])


def test_limits_and_missing_primitives_are_plain_errors():
    sch = ex.Schedule(matmul_relu(sizes=FIXED))
    with pytest.raises(ex.ScheduleError, match="no primitive `tensorize`"):
        sch.tensorize(sch.get_loops("C")[0], "dot")
    with pytest.raises(ex.ScheduleError, match="nested more than"):
        for _ in range(100):
            sch.split(sch.get_loops("C")[0], [None, 1, 1, 1, 1])


def test_a_refusal_points_at_the_source():
    sch = ex.Schedule(awkward())
    with pytest.raises(ex.ScheduleError) as caught:
        sch.parallel(sch.get_loops("A")[0])
    assert "A[vi + 1, vj] = " in caught.value.span.excerpt()


def test_repeated_inlining_stops_before_the_formula_explodes():
    names = ["A", *(f"Y{i}" for i in range(40)), "C"]
    nests = [stage(b, "i:n", f"{b}[vi] = {a}[vi] * {a}[vi]") for a, b in pairwise(names)]
    sch = ex.Schedule(
        kernel({"A": "(n,)", "C": "(n,)"}, dict.fromkeys(names[1:-1], "(n,)"), *nests)
    )
    with pytest.raises(ex.ScheduleError, match="too large"):
        for block in sch.get_blocks():
            sch.compute_inline(block)


def test_statements_that_survive_keep_their_ids_and_spans():
    module = matmul_relu()
    code = "i, j, k = L(Y); a, b = sch.split(j, [None, 4]); sch.reorder(k, b)"
    sch, _ = scheduled(
        module, f"{code}; sch.set_scope(Y, 0, 'local'); sch.reverse_compute_at(C, a)"
    )
    old = {s.id: s for s in all_statements(module["main"].body)}
    new = {s.id: s for s in all_statements(sch.mod["main"].body)}
    kept = {id for id, s in old.items() if isinstance(s, Alloc | Block | Store)}
    assert all(new[id].span == old[id].span for id in kept)
    assert all(statement.span for statement in new.values())
    assert {id for id in new if id not in old} >= sch.origins.keys() > set()
    assert all(parent in old for (parent,) in sch.origins.values())


def test_the_trace_reads_as_python_and_gives_one_step_for_each_primitive():
    sch = ex.Schedule(matmul_relu())
    _, j, k = sch.get_loops(block=sch.get_sblock("Y", func_name="main"))
    outer, inner = sch.split(j, factors=[None, 4])
    sch.reorder(outer, k, inner)
    assert str(sch.trace).splitlines() == [
        'Y = sch.get_block("Y", func_name="main")',
        "i, j, k = sch.get_loops(block=Y)",
        "j_0, j_1 = sch.split(j, factors=[None, 4])",
        "sch.reorder(j_0, k, j_1)",
    ]
    split, reorder = steps_of(sch)
    assert (split.name, reorder.text) == ("split", "sch.reorder(j_0, k, j_1)")
    assert split.before is sch.initial and split.after is reorder.before
    assert [step.name for step in ex.explore(sch)] == ["split", "reorder"]


def test_a_copy_goes_its_own_way_and_foreign_handles_are_refused():
    sch = ex.Schedule(matmul_relu())
    i, *_ = sch.get_loops("Y")
    other = sch.copy()
    outer, _ = other.split(i, [None, 2])
    sch.parallel(i)
    assert "parallel" not in loop_kinds(other.mod)
    with pytest.raises(ex.ScheduleError, match="another schedule"):
        sch.parallel(outer)


def test_producers_consumers_and_sampled_tiles():
    sch = ex.Schedule(rows(sizes=FIXED), seed=1)
    assert [block.name for block in sch.get_consumers("E")] == ["S", "C"]
    assert [block.name for block in sch.get_producers("C")] == ["E", "S"]
    samples = {tuple(sch.sample_perfect_tile(sch.get_loops("E")[1], 3, 4)) for _ in range(30)}
    assert len(samples) > 3 and all(a * b * c == 12 and c <= 4 for a, b, c in samples)
