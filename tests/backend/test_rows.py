"""Partial totals, ragged vectors, spaced loads and the other paths that row kernels take."""

import random
import re

import numpy as np
import pytest

import explorer as ex
from explorer.codegen.host import AVX2, AVX512, NEON
from explorer.passes import Tile, Vectorize
from explorer.schedule import Target
from tests.support.compare import assert_close
from tests.support.native import agree, kernel_text, library_of
from tests.support.programs import floats, graph, tensor

TOTALS = 'T.serial({}, annotations={{"partial_totals": {}}})'
LENGTHS = (0, 1, 7, 8, 9, 31, 32, 33, 63, 100)
MACHINES = pytest.mark.parametrize("machine", [AVX2, AVX512, NEON], ids=lambda x: x.name)


@pytest.mark.parametrize("seed", range(10))
def test_partial_totals_give_the_serial_result(seed):
    rng = random.Random(seed)
    dtype = rng.choice(["float32", "float32", "float64", "int32", "uint8", "int64"])
    update = rng.choice(["Y[i] + {}", "{} + Y[i]", "T.max(Y[i], {})", "T.min({}, Y[i])"])
    element = rng.choice(["X[i, j]", "X[i, j] * X[i, 0]", "X[i, n - 1 - j]"])
    fixed = rng.choice([None] * 6 + [*LENGTHS[2:]])
    loop = TOTALS.format("n", rng.choice([2, 8, 32, 64]))
    body = f"for i in range(3):\n for j in {loop}:\n  Y[i] = {update.format(element)}"
    text = kernel_text(f"X:{dtype}[3,n] Y:{dtype}[3]", body)
    if fixed:
        text = re.sub(r"\bn\b", str(fixed), text.replace("    n = T.int64()\n", ""))
    # Small whole numbers add up exactly in any order.
    numbers, calls = np.random.default_rng(seed), []
    for length in [fixed] if fixed else LENGTHS:
        x = numbers.integers(1, 9, (3, length)).astype(dtype)
        if length and x.dtype.kind == "f":
            x[1, rng.randrange(length)] = np.nan
        calls.append((x, np.full(3, 4, dtype)))
    assert agree(text, *calls) == len(calls)
    assert "%totals" in ex.compile(ex.parse(text), passes=[]).llvm


@pytest.mark.parametrize(
    "store",
    ["Y[j] = Y[j] + X[j]", "Y[0] = Y[0] + X[j] * Y[0]", "Y[0] = X[j] - Y[0]", "Y[0] = Y[0] + Y[j]"],
)
def test_the_annotation_changes_nothing_on_a_loop_that_is_no_reduction(store):
    text = kernel_text("X:int32[n] Y:int32[n]", f"for j in {TOTALS.format('n', 8)}:\n {store}")
    assert agree(text, (np.arange(40, dtype="int32"), np.arange(1, 41, dtype="int32"))) == 1


def test_a_reduction_in_lanes_checks_only_the_lanes_that_run():
    body = f"for j in {TOTALS.format('m', 32)}:\n Y[0] += 60 // X[j]"
    text, x = kernel_text("X:int32[n] Y:int32[1] m:int64", body), np.arange(37, -1, -1, "int32")
    calls = [(x, 37), (x, 38), (x[:36], 37), (x[:36], 36)]
    assert agree(text, *((x, np.zeros(1, "int32"), m) for x, m in calls)) == 2


def test_the_schedule_refuses_totals_for_other_loops():
    sch = ex.Schedule(ex.passes.LegalizeOps()(graph(f"a: {tensor(4, 64)}", "return R.sum(a, 1)")))
    (block,) = sch.get_blocks()
    row, along = sch.get_loops(block)
    with pytest.raises(ex.ScheduleError, match="one total"):
        sch.vectorize_reduction(along, 8)  # it still has its `init`
    sch.decompose_reduction(block, along)
    for loop, count in ((row, 8), (along, 6)):
        with pytest.raises(ex.ScheduleError):
            sch.vectorize_reduction(loop, count)
    sch.vectorize_reduction(along, 8)
    assert_close(ex.compile(sch.mod, passes=[])(floats(4, 64)), floats(4, 64).sum(1))


@pytest.mark.parametrize(
    "index", ["j * 2", "j * 3 + 1", "j * 4", "j // 16 * 40 + j % 16", "(j + 4) // 8 + (j + 4) % 8"]
)
def test_vectors_follow_spaced_and_divided_indices(index):
    text = kernel_text("X:int32[m] Y:int32[n]", f"for j in T.vectorized(n):\n Y[j] = X[{index}]")
    calls = []
    for length in LENGTHS[1:]:
        needed = 1 + max(eval(index, {"j": j}) for j in range(length))
        calls += (
            (np.arange(m, dtype="int32"), np.zeros(length, "int32")) for m in (needed, needed - 1)
        )
    assert agree(text, *calls) == len(calls) // 2


def test_small_powers_are_multiplied_out():
    body = "for j in T.vectorized(n):\n Y[j] = T.pow(X[j], T.float32({}))"
    x = np.float32([0, -0.0, 1.5, -3, np.inf, -np.inf, np.nan, 1e20, -1e-20, 1.1])
    for power in (2, 3, 4, 5):
        params = "X:float32[n] Y:float32[n]"
        assert agree(kernel_text(params, body.format(power)), (x, x), rtol=3e-7) == 1
        assert ("powf" in library_of(params, body.format(power)).llvm) == (power == 5)


def test_each_of_many_loop_nests_gets_a_function_and_still_runs_in_turn():
    nests = [f"for i in range(n):\n Y[i] = Y[i] * 3 + X[i + {k % 2}] + S[0]" for k in range(17)]
    body = "\n".join(['S = T.alloc_buffer((1,), "int32")', "S[0] = 5", *nests])
    params, x = "X:int32[m] Y:int32[n]", np.arange(9, dtype="int32")
    assert agree(kernel_text(params, body), (x, x[:8]), (x, x), (x, x[:0])) == 2
    assert library_of(params, body).llvm.count("define void") == 18


def test_kept_scratch_serves_any_later_size():
    body = """
for i in T.parallel(4):
    A = T.alloc_buffer((n + i,), "int32")
    B = T.alloc_buffer((n,), "int32")
    for j in range(n):
        A[j] = X[j]
        B[j] = i
    for j in range(n):
        Y[i] += A[j] * B[j]
"""
    function, rng = library_of("X:int32[n] Y:int32[4]", body)["f"], random.Random(0)
    for _ in range(100):
        length = max(2 ** rng.randrange(17) + rng.randrange(-20, 3), 0)
        function(np.ones(length, "int32"), y := np.zeros(4, "int32"))
        assert y.tolist() == [length * i for i in range(4)]


ROW_KERNELS = {
    "softmax": "R.nn.softmax(a)",
    "layer norm": "R.nn.layer_norm(a, g, g, axes=[-1])",
    "gelu": 'R.nn.gelu(a) + R.tanh(R.power(a, R.const(3, "float32")))',
}


def aimed_at(machine, module):
    target = Target(machine.name, machine.vector_bits, machine.vector_registers)
    aimed = {"Tile": Tile(target), "Vectorize": Vectorize(target)}
    return ex.compile(module, passes=[aimed.get(x.name, x) for x in ex.passes.default_pipeline()])


@MACHINES
@pytest.mark.parametrize("name", ROW_KERNELS)
def test_row_kernels_are_right_and_use_whole_registers_on_each_target(name, machine):
    module = graph(f"a: {tensor('n', 'd')}, g: {tensor('d')}", f"return {ROW_KERNELS[name]}")
    exe = aimed_at(machine, module)
    for length in (*LENGTHS[1:], 129, 600):
        args = floats(5, length), floats(length, seed=1)
        assert_close(exe(*args), ex.interpret(module, *args))
    (kernel,) = exe.library
    assembly = exe.library.assembly_of(kernel, machine)
    assert {AVX2: "ymm", AVX512: "zmm", NEON: ".4s"}[machine] in assembly
    callees = re.findall(r"^\s+(?:call|bl)\s+([\w.]+)", assembly, re.MULTILINE)
    assert callees and all(callee.startswith("explorer.") for callee in callees)


@pytest.mark.parametrize("shape", [(9, 5), (13, 64), (8, 100), (3, 7, 7), (2, 600)])
def test_softmax_of_masked_and_infinite_scores(shape):
    module = graph(f"a: {tensor(*shape)}", "return R.nn.softmax(a)")
    a = floats(*shape) * 30
    a[..., 1::2], a[..., 2] = -np.inf, np.finfo("float32").min
    a[0, ..., -1], a[1, ..., 0] = np.nan, np.inf
    with np.errstate(all="ignore"):
        assert_close(got := ex.compile(module)(a), ex.interpret(module, a))
    assert np.isnan(got[:2]).all() and (got[2:, ..., 1::2] == 0).all()


@pytest.mark.parametrize("name", ["softmax", "log_softmax"])
def test_a_product_is_rounded_alike_for_its_peak_and_for_its_gap_to_the_peak(name):
    module = graph(f"a: {tensor(3, 40)}, b: {tensor(40)}", f"return R.nn.{name}(a * b)")
    args = floats(3, 40) * 1e6, floats(40, seed=1) * 1e6
    assert_close(ex.compile(module)(*args), ex.interpret(module, *args))


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("op", ["max", "min"])
@pytest.mark.parametrize("totals", [2, 16, 64])
def test_an_extreme_keeps_a_nan_from_any_place_but_none_from_past_the_end(totals, op, dtype):
    body = f"for i in range(n):\n for j in {TOTALS.format('m', totals)}:\n"
    body += f"  Y[i] = T.{op}(Y[i], X[i, j])"
    function = library_of(f"X:{dtype}[n,n] Y:{dtype}[n] m:int64", body)["f"]
    x = floats(150, 150).astype(dtype)
    x[::3, 5], x[::4, 6] = np.inf, -np.inf
    np.fill_diagonal(x, np.nan)
    start = floats(150, seed=1).astype(dtype)
    start[-1] = np.nan
    for length in (0, 1, 15, 16, 17, 64, 83, 128, 149):
        function(x, got := start.copy(), length)
        expected = getattr(np, op)(np.column_stack([start, x[:, :length]]), axis=1)
        np.testing.assert_array_equal(got, expected)
