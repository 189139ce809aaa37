"""The interpreter runs bound loops as a GPU's threads, and reports their races."""

import numpy as np
import pytest

import explorer as ex
from tests.support.oracle import tvm_parse

X = np.random.default_rng(0).normal(size=(3, 64)).astype("float32")
SYNC = 'T.tvm_storage_sync("shared")'


def kernel(*lines, before=(), inner='T.thread_binding(64, thread="threadIdx.x")'):
    """Line 5 is the first of `lines`, if nothing comes before them."""
    return "\n".join(
        [
            "@T.prim_func(s_tir=True)",
            "def main(A: T.Buffer((3, 64)), B: T.Buffer((3, 64))):",
            *(f"    {line}" for line in before),
            '    for b in T.thread_binding(3, thread="blockIdx.x"):',
            f"        for t in {inner}:",
            *(f"            {line}" for line in lines),
        ]
    )


def run(text):
    result = np.zeros_like(X)
    ex.interpret(ex.parse(text), X, result)
    return result


REVERSE = ["S = T.alloc_shared((64,))", "S[t] = A[b, t]", SYNC, "B[b, t] = S[63 - t]"]
TWICE = [
    "S = T.alloc_shared((64,))",
    "for k in range(2):",
    "    S[t] = A[b, t] * T.Cast('float32', k + 1)",
    f"    {SYNC}",
    "    B[b, t] = B[b, t] + S[63 - t]",
    f"    {SYNC}",
]
WARP_SUM = [
    "v = T.alloc_local((1,))",
    "v[0] = A[b, t]",
    *(
        f"v[0] = v[0] + T.tvm_warp_shuffle_xor(T.uint32(0xFFFFFFFF), v[0], {d}, 32, 32)"
        for d in (16, 8, 4, 2, 1)
    ),
    "B[b, t] = v[0]",
]


def test_threads_meet_at_barriers():
    np.testing.assert_array_equal(run(kernel(*REVERSE)), X[:, ::-1])
    np.testing.assert_allclose(run(kernel(*TWICE)), 3 * X[:, ::-1], rtol=1e-6)


def test_scopes_count_wherever_the_buffer_is_allocated():
    before = [REVERSE[0], "v = T.alloc_local((1,))"]
    text = kernel("v[0] = A[b, t]", "S[t] = v[0]", *REVERSE[2:], before=before)
    np.testing.assert_array_equal(run(text), X[:, ::-1])


def test_shuffles_stay_within_a_warp():
    sums = X.reshape(3, 2, 32).sum(axis=2)
    np.testing.assert_allclose(run(kernel(*WARP_SUM)), sums.repeat(32, axis=1), atol=1e-5)
    down = run(kernel("B[b, t] = T.tvm_warp_shuffle_down(-1, A[b, t], 30, 32, 32)"))
    np.testing.assert_array_equal(down[0, :33], X[0, [30, 31, *range(2, 32), 62]])


def test_an_inner_loop_with_the_same_tag_shares_its_work():
    text = kernel(
        REVERSE[0],
        "for i in range(2):",
        '    for u in T.thread_binding(32, thread="threadIdx.x"):',
        "        S[i * 32 + u] = A[b, i * 32 + u]",
        *REVERSE[2:],
    )
    np.testing.assert_array_equal(run(text), X[:, ::-1])


def test_one_thread_stores_outside_the_thread_loops():
    text = kernel("B[b, t] = A[b, t]") + f"\n        {SYNC}\n        B[b, 5] = B[b, 5] + 1.0"
    np.testing.assert_array_equal(run(text), X + (np.arange(64) == 5))


def test_loops_may_differ_in_length_between_threads():
    text = kernel("for k in range(t + 1):", "    B[b, t] = B[b, t] + A[b, k]")
    np.testing.assert_allclose(run(text), X.cumsum(axis=1), atol=1e-5)


def test_blocks_get_the_barriers_that_lowering_will_place():
    blocks = ['with T.sblock("in"):', "    S[t] = A[b, t]", 'with T.sblock("out"):']
    text = kernel(REVERSE[0], *blocks, "    B[b, t] = S[63 - t]")
    np.testing.assert_array_equal(run(text), X[:, ::-1])
    with pytest.raises(ex.RunError, match="no barrier"):
        run(text.replace("    for b", '    T.func_attr({"barriers_placed": True})\n    for b'))


def test_threads_take_turns_at_a_reduction_that_is_bound_to_them():
    text = kernel(
        'with T.sblock("sum"):',
        '    i, k = T.axis.remap("SR", [b, t])',
        "    with T.init():",
        "        B[i, 0] = 0.0",
        "    B[i, 0] = B[i, 0] + A[i, k]",
    )
    np.testing.assert_allclose(run(text)[:, 0], X.sum(axis=1), atol=1e-5)


def test_threads_may_all_write_one_value():
    assert run(kernel("B[0, 0] = 7.0"))[0, 0] == 7


@pytest.mark.parametrize(
    ("lines", "line", "message"),
    [
        ([x for x in REVERSE if x != SYNC], 7, r"thread 0 reads `S\[63\]`, which thread 63 writes"),
        (TWICE[:-1], 7, r"thread 0 writes `S\[0\]`, which thread 63 reads, with no barrier"),
        (["B[b, 0] = B[b, 0] + A[b, t]"], 5, r"writes `B\[0, 0\]`, which thread 63 reads"),
        (["B[b, t // 2] = A[b, t]"], 5, r"thread 0 writes `B\[0, 0\]`, which thread 1 writes"),
        (["B[0, t] = A[b, t]"], 5, r"thread 0 of block 0 writes .* thread 0 of block 2 writes"),
        (["B[b, t] = A[b, t]", SYNC, "B[b, t] = B[2 - b, t]"], 7, "Blocks cannot wait"),
        (["if t < 40:", f"    {SYNC}"], 6, "barrier is reached by only 40 of the 64 threads"),
        ([WARP_SUM[0], "if t < 40:", f"    {WARP_SUM[2]}"], 7, "only 8 of the 32 threads"),
        (["B[b, t] = A[b, t + 1]"], 5, "Index 64 is out of bounds"),
    ],
)
def test_faults_are_reported_at_their_line(lines, line, message):
    with pytest.raises(ex.RunError, match=message) as caught:
        run(kernel(*lines))
    assert caught.value.line == line


@pytest.mark.parametrize("lines", [REVERSE, WARP_SUM])
def test_barriers_and_shuffles_print_as_tvm_has_them(lines):
    module = ex.parse(kernel(*lines))
    ex.assert_structural_equal(ex.parse(module.script()), module)
    ex.assert_structural_equal(ex.parse(tvm_parse(module.script()).script()), module)


def test_a_barrier_needs_threads():
    with pytest.raises(ex.ParseError, match="inside a loop that is bound"):
        ex.parse(kernel("B[b, t] = 0.0", before=[SYNC]))


@pytest.mark.parametrize("other", ["(t + 1) % 64", "(t + 63) % 64"])
def test_a_race_points_at_the_rivals_own_access_though_a_later_line_read_the_element(other):
    lines = f"next: T.let = B[b, {other}]", "own: T.let = B[b, t]", "B[b, t] = own + next"
    with pytest.raises(ex.RunError, match=r"reads it here:\n.*line 5,"):
        run(kernel(*lines))
