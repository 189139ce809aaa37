"""Schedules that bind loops to threads, and the passes that lower them."""

import contextlib
import random

import numpy as np
import pytest

import explorer as ex
from explorer.ir.loop_walk import all_statements
from explorer.ir.loops import Alloc, Barrier
from explorer.ir.threads import BLOCK_TAGS, THREAD_TAGS
from explorer.passes import InjectSoftwarePipeline, LowerCrossThreadReduction, ThreadSync
from tests.support import schedules
from tests.support.schedules import assert_same_results, kernel, stage
from tests.support.sweeps import seeds


def lower(module):
    return ThreadSync()(LowerCrossThreadReduction()(InjectSoftwarePipeline()(module)))


def count(module, kind):
    return sum(isinstance(s, kind) for s in all_statements(module["main"].body))


def shapes(module):
    allocs = (s.buffer for s in all_statements(module["main"].body) if isinstance(s, Alloc))
    return {buffer.name: (buffer.scope, buffer.shape) for buffer in allocs}


def assert_right(sch, every_step=False, sizes=({},)):
    steps = [step.after for step in ex.schedule.steps_of(sch)] if every_step else [sch.mod]
    for module in (*steps, lower(sch.mod)):
        assert_same_results(sch.initial, module, sizes, compiled=False)


def window_sum(n):
    body = stage("C", f"i:{n}", "B[vi] = A[vi] + A[vi + 1] + A[vi + 2]")
    return kernel({"A": f"({n + 2},)", "B": f"({n},)"}, {}, body)


def matmul(m, n, p):
    body = stage("C", "i:m j:n k:+p", "C[vi, vj] += A[vi, vk] * B[vk, vj]", "C[vi, vj] = 0.0")
    params = {"A": "(m, p)", "B": "(p, n)", "C": "(m, n)"}
    return kernel(params, {}, body, sizes={"m": m, "n": n, "p": p})


def row_sum(m, n, dtype="float32"):
    body = stage("B", "i:m k:+n", "B[vi] = B[vi] + A[vi, vk]", "B[vi] = 3")
    params, sizes = {"A": "(m, n)", "B": "(m,)"}, {"m": m, "n": n, "p": 0}
    return kernel(params, {}, body, sizes=sizes, dtype=dtype)


@pytest.mark.parametrize("n", [1024, 131])
def test_window_sum_with_a_shared_cache(n):
    sch = ex.Schedule(window_sum(n))
    nthread = 128
    block_c = sch.get_block("C")
    (i,) = sch.get_loops(block=block_c)
    i0, i1 = sch.split(i, [None, nthread])
    sch.bind(i0, "blockIdx.x")
    sch.bind(i1, "threadIdx.x")
    a_shared = sch.cache_read(block_c, read_buffer_index=0, storage_scope="shared")
    sch.compute_at(a_shared, i1)
    ax = sch.get_loops(a_shared)[-1]
    _, ax1 = sch.split(ax, [None, nthread])
    sch.bind(ax1, "threadIdx.x")
    assert_right(sch, every_step=True)
    assert shapes(sch.mod) == {"A_shared": ("shared", (130,))}
    assert count(lower(sch.mod), Barrier) == 1


def blocked(module, local, threads, depth):
    sch = ex.Schedule(module)
    block_c = sch.get_block("C")
    c_local = sch.cache_write(block_c, 0, "local")
    i, j, k = sch.get_loops(block=block_c)
    i0, i1, i2 = sch.split(loop=i, factors=[None, threads, local])
    j0, j1, j2 = sch.split(loop=j, factors=[None, threads, local])
    k0, k1 = sch.split(loop=k, factors=[None, depth])
    sch.unroll(k1)
    sch.reorder(i0, j0, i1, j1, k0, k1, i2, j2)
    sch.reverse_compute_at(c_local, j1)
    sch.bind(i0, "blockIdx.y")
    sch.bind(j0, "blockIdx.x")
    return sch, block_c, i1, j1, k0


@pytest.mark.parametrize("sizes", [(16, 16, 4), (9, 11, 3)])
def test_matmul_with_local_blocking(sizes):
    sch, block_c, i1, j1, k0 = blocked(matmul(*sizes), 2, 4, 2)
    sch.bind(i1, "threadIdx.y")
    sch.bind(j1, "threadIdx.x")
    sch.decompose_reduction(block_c, k0)
    assert_right(sch, every_step=True)
    assert shapes(sch.mod) == {"C_local": ("local", (2, 2))}
    assert count(lower(sch.mod), Barrier) == 0


def with_shared_memory(module, local, threads, depth):
    sch, block_c, i1, j1, k0 = blocked(module, local, threads, depth)
    sch.bind(sch.fuse(i1, j1), "threadIdx.x")
    for read_idx in (0, 1):
        cache = sch.cache_read(block=block_c, read_buffer_index=read_idx, storage_scope="shared")
        sch.compute_at(block=cache, loop=k0)
        inner = sch.fuse(*sch.get_loops(block=cache)[-2:])
        _, tx, vec = sch.split(loop=inner, factors=[None, threads * threads, 4])
        sch.vectorize(vec)
        sch.bind(tx, "threadIdx.x")
    sch.decompose_reduction(block_c, k0)
    return sch


@pytest.mark.parametrize("sizes", [(16, 16, 8), (9, 11, 5)])
def test_matmul_with_shared_memory(sizes):
    sch = with_shared_memory(matmul(*sizes), 2, 4, 4)
    assert_right(sch, every_step=True)
    assert count(lower(sch.mod), Barrier) == 2


def test_matmul_with_shared_memory_at_full_size():
    module = lower(with_shared_memory(matmul(1024, 1024, 1024), 8, 8, 8).mod)
    assert shapes(module) == {
        "C_local": ("local", (8, 8)),
        "A_shared": ("shared", (64, 8)),
        "B_shared": ("shared", (8, 64)),
    }
    assert count(module, Barrier) == 2


@pytest.mark.parametrize("dtype", ["float32", "int64"])
@pytest.mark.parametrize(("x", "y"), [(1, 1), (8, 4), (32, 2), (48, 2), (100, 1), (96, 3)])
def test_threads_share_a_reduction_in_a_block_of_any_size(x, y, dtype):
    for rows_on_y in (True, False):
        sch = ex.Schedule(row_sum(5, 131, dtype))
        i, k = sch.get_loops("B")
        if rows_on_y:
            (i, ty), (_, tx) = sch.split(i, [None, y]), sch.split(k, [None, x])
        else:
            _, ty, tx = sch.split(k, [None, y, x])
        for loop, tag in ((i, "blockIdx.x"), (ty, "threadIdx.y"), (tx, "threadIdx.x")):
            sch.bind(loop, tag)
        assert_same_results(sch.initial, lower(sch.mod), [{}], compiled=False)


def test_what_cannot_be_launched_is_refused():
    def refused(message, call, *args):
        with pytest.raises(ex.ScheduleError, match=message):
            call(*args)

    sch = ex.Schedule(matmul(2048, 8, 8))
    i, j, k = sch.get_loops("C")
    refused("no thread axis 'warp'", sch.bind, i, "warp")
    refused("may update the same total", sch.bind, k, "blockIdx.x")
    refused("2,048 threads", sch.bind, i, "threadIdx.x")
    sch.bind(k, "threadIdx.x")
    refused("must be outside all the reduction's loops", sch.reorder, k, j)
    refused("not a shared cache|has another loop", sch.bind, j, "threadIdx.x")
    sch.bind(i, "blockIdx.x")
    refused("also bound to blockIdx.x", sch.bind, j, "blockIdx.x")

    sch = ex.Schedule(schedules.matmul_relu())
    refused("is not fixed", sch.bind, sch.get_loops("C")[0], "threadIdx.x")


def by_hand(*lines):
    return ex.parse(
        "@T.prim_func\ndef main(A: T.Buffer((64,)), B: T.Buffer((64,))):\n"
        '    for b in T.thread_binding(1, thread="blockIdx.x"):\n'
        "        S = T.alloc_shared((64,))\n"
        '        for t in T.thread_binding(64, thread="threadIdx.x"):\n'
        + "".join(f"            {line}\n" for line in lines)
    )


@pytest.mark.parametrize(
    ("lines", "barriers", "expected"),
    [
        (["S[t] = A[t]", "B[t] = S[t]"], 0, lambda a: a),
        (["S[t] = A[t]", "B[t] = S[63 - t]", "B[t] += S[0]"], 1, lambda a: a[::-1] + a[0]),
        (
            ["for k in range(2):", "    S[t] = A[t]", "    B[t] += S[63 - t]"],
            2,
            lambda a: 2 * a[::-1],
        ),
        (
            ["if t < 40:", "    S[t] = A[t]", "    B[t] = S[39 - t]"],
            1,
            lambda a: np.pad(a[39::-1], (0, 24)),
        ),
        (["S[t] = A[t]", 'T.tvm_storage_sync("shared")', "B[t] = S[t]"], 1, lambda a: a),
    ],
)
def test_barriers_go_only_where_they_are_needed(lines, barriers, expected):
    module = ThreadSync()(by_hand(*lines))
    a, b = np.arange(64, dtype="float32") + 1, np.zeros(64, "float32")
    ex.interpret(module, a, b)
    np.testing.assert_array_equal(b, expected(a))
    assert count(module, Barrier) == barriers


def test_a_barrier_that_not_all_threads_would_reach_is_refused():
    with pytest.raises(ex.PassError, match="not all of a block's threads"):
        ThreadSync()(by_hand("for k in range(t):", "    S[t] = A[t]", "    B[t] = S[63 - t]"))


def random_gpu_step(sch, rng):
    block = rng.choice(sch.get_blocks())
    loops = sch.get_loops(block)
    match rng.randrange(10) if loops else 9:
        case 0:
            sch.bind(loops[0], rng.choice(BLOCK_TAGS[:2]))
        case 1 | 2 | 3:
            sch.bind(rng.choice(loops), rng.choice([*THREAD_TAGS[:2] * 3, *BLOCK_TAGS[:2]]))
        case 4:
            cache = sch.cache_read(block, rng.randrange(2), rng.choice(["shared", "local"]))
            sch.compute_at(cache, loop := rng.choice(loops))
            sch.pipeline(loop)
        case 5:
            sch.set_scope(block, 0, rng.choice(["shared", "local"]))
        case _:
            schedules.random_step(sch, rng)


PROGRAMS = [schedules.matmul_relu, schedules.blur, schedules.rows, schedules.shuffles]


@pytest.mark.parametrize("seed", seeds(12, 400))
def test_whatever_is_accepted_is_right(seed):
    rng, sizes = random.Random(seed), {"m": 5, "n": 6, "p": 4}
    module = PROGRAMS[seed % 4](**({} if seed % 3 == 0 else {"sizes": sizes}))
    sch = ex.Schedule(module)
    for _ in range(50):
        with contextlib.suppress(ex.ScheduleError):
            random_gpu_step(sch, rng)
    cases = [sizes, {"m": 3, "n": 2, "p": 0}][: 1 + (seed % 3 == 0)]
    assert_same_results(module, sch.mod, cases, compiled=False)
    try:
        lowered = lower(sch.mod)
    except ex.PassError as error:
        assert "a block's threads" in error.message
    else:
        assert_same_results(module, lowered, cases, compiled=False)
