"""Loops of every kind give the interpreter's results, and the code that they promise."""

import re

import numpy as np
import pytest

from explorer.codegen import host
from explorer.ir.loop_walk import all_statements
from explorer.ir.loops import Store
from explorer.runtime.library import KernelLibrary
from tests.support.native import agree, kernel_text, kernels_in, library_of
from tests.support.random_kernels import RandomKernel

SQUARE = "A:float32[n,n] B:float32[n,n]"


def squares():
    for n in (0, 1, 7, 8, 9, 33):
        a = np.arange(n * n, dtype="float32").reshape(n, n) % 13
        yield a, a[::-1] + 1


def rows(statement, loop="T.vectorized(n)"):
    return f"for i in T.parallel(n):\n  for j in {loop}:\n    {statement}"


def faults_in(params, body, **options):
    return library_of(params, body, **options).llvm.count("call void @explorer.fail")


VECTORIZED = {
    "contiguous and broadcast": rows("B[i, j] = A[i, j] + A[i, 0]"),
    "strided": rows("B[j, i] = A[j, i] - B[j, i]"),
    "reversed": rows("B[i, n - 1 - j] = A[i, j]"),
    "gathered": rows('B[i, j] = A[i, T.Cast("int64", A[i, j]) % n]'),
    "clamped": rows("B[i, j] = A[i, T.min(j + 3, n - 1)] + A[T.max(j - 2, 0), i]"),
    "padded": rows(
        "B[i, j] = T.if_then_else(1 <= j and j < n - 1, A[i, j - 1] * A[i, j + 1], 0.0)"
    ),
    "shortened": rows("B[i, j] = A[i, j]", "T.vectorized(T.min(n, 16))"),
    "offset": rows("B[i, j] = A[i, j - 2]", "T.vectorized(2, n)"),
    "odd and guarded": rows("if j < n: B[i, j] = A[i, j]", "T.vectorized(10)"),
    "long and guarded": rows("if j < n: B[i, j] = A[i, j]", "T.vectorized(131)"),
    "guarded by data": rows("if A[i, j] > 5.0: B[i, j] = 0.0\n    else: B[i, j] = A[j, j]"),
    "with a loop inside": rows("for k in range(n): B[i, j] = B[i, j] + A[k, j]"),
    "fused": "for f in T.vectorized(n * n): B[f // n, f % n] = A[f // n, f % n] * 2.0",
}
SERIAL = {
    "reduction": rows("B[i, 0] = B[i, 0] + A[i, j]"),
    "recurrence": rows("B[i, j + 1] = B[i, j] + 1.0", "T.vectorized(n - 1)"),
    "scatter": rows('B[i, T.Cast("int64", A[i, j]) % n] += 1.0'),
    "triangle": rows("for k in range(j): B[i, j] = B[i, j] + A[i, k]"),
    "skewed": rows(
        "for k in range(n - 3): B[i, j + k] = B[i, j + k] * 0.5 + 1.0", "T.vectorized(4)"
    ),
    "in place transpose": "for i in range(n):\n  for j in T.vectorized(n): B[i, j] = B[j, i] + 1.0",
}


@pytest.mark.parametrize("name", [*VECTORIZED, *SERIAL])
def test_vectorized_loops(name):
    body = (VECTORIZED | SERIAL)[name]
    assert agree(kernel_text(SQUARE, body), *squares()) == 6
    assert ("x float>" in library_of(SQUARE, body).llvm) == (name in VECTORIZED)
    assert faults_in(SQUARE, body) == 0 or name == "fused"


def test_a_fused_loop_reads_memory_straight_through():
    assert "gather" not in library_of(SQUARE, VECTORIZED["fused"]).llvm


@pytest.mark.parametrize("size_dtype", ["int32", "int64"])
@pytest.mark.parametrize(
    "body",
    [
        "for o, i in T.grid(n // 8, 8): B[0, o * 8 + i] = A[o, i]",
        "for o in range(n // 4):\n  for i in range(T.min(4, n - o * 4)): B[o, o * 4 + i] = 1.0",
        "for i, j in T.grid(n, n):\n  if j <= i: B[i - j, j] = A[(i + j) % n, i // 2]",
        "for i in range(n):\n  for j in range(i, n): B[j, j - i] = 1.0",
    ],
)
def test_ordinary_indices_need_no_checks(body, size_dtype):
    assert faults_in(SQUARE, body, size_dtype=size_dtype) == 0
    assert agree(kernel_text(SQUARE, body, size_dtype=size_dtype), *squares()) == 6


def test_a_check_that_is_needed_comes_before_the_loop():
    text = library_of("A:int32[n] B:int32[m]", "for i in range(n): A[i] = B[2 * i + 1]").llvm
    assert text.count("call void @explorer.fail") == 1
    assert text.index("@explorer.fail") < text.index("for.i:")


MATMUL = """
for f in T.parallel((n + 5) // 6 * ((n + 15) // 16)):
    io: T.let[T.int64] = f // ((n + 15) // 16)
    jo: T.let[T.int64] = f % ((n + 15) // 16)
    packed = T.alloc_buffer((n, 16), "float32")
    acc = T.alloc_buffer((6, 16), "float32", scope="local")
    for k in range(n):
        for j in T.vectorized(16):
            packed[k, j] = A[k, T.min(jo * 16 + j, n - 1)]
    for i, j in T.grid(6, 16):
        acc[i, j] = 0.0
    for k in range(n):
        for i in T.unroll(6):
            for j in T.vectorized(16):
                acc[i, j] += A[T.min(io * 6 + i, n - 1), k] * packed[k, j]
    for i in range(T.min(6, n - io * 6)):
        for j in T.vectorized(T.min(16, n - jo * 16)):
            B[io * 6 + i, jo * 16 + j] = acc[i, j]
"""
UNROLLED = MATMUL.replace(
    "i, j in T.grid(6, 16):", "i in T.unroll(6):\n      for j in T.vectorized(16):"
).replace("range(T.min(6, n - io * 6)):", "T.unroll(6):\n      if io * 6 + i < n:")


def test_a_tiled_matmul_is_right_and_can_only_fail_to_allocate():
    library = library_of(SQUARE, MATMUL)
    for a, b in squares():
        library["f"](a, b)
        np.testing.assert_array_equal(b, a @ a)
    assert faults_in(SQUARE, MATMUL) == 1


@pytest.mark.parametrize(
    ("machine", "multiply_add", "count"),
    [
        (host.AVX2, r"vfmadd\w+\s+ymm", 12),
        (host.AVX512, r"vfmadd\w+\s+zmm", 6),
        (host.NEON, r"fmla\s+v\d+\.4s", 24),
    ],
)
@pytest.mark.parametrize("body", [MATMUL, UNROLLED], ids=["looped copy", "unrolled copy"])
def test_accumulators_stay_in_registers(body, machine, multiply_add, count):
    blocks = re.split(r"(?m)^\.LBB.*", library_of(SQUARE, body).assembly_of("f", machine))
    (hot,) = (block for block in blocks if re.search(multiply_add, block))
    loop = re.split(r"(?m)^\s+(?:j[a-z]+|b\.\w+|cbnz)\s", hot)[0]
    assert len(re.findall(multiply_add, loop)) == count
    assert not re.search(r"vmov\w+\s+\w+ ptr|\b(str|stp)\s", loop)


@pytest.mark.parametrize("machine", [host.AVX2, host.AVX512, host.NEON])
def test_masks_gathers_and_halves_compile_for_every_machine(machine):
    body = rows("if j % 3 == 0: B[j, i] = T.exp(A[i, j * j % n]) + T.tanh(A[i, j])")
    for dtype in ("float16", "float32"):
        text = library_of(SQUARE.replace("float32", dtype), body).assembly_of("f", machine)
        assert "kernel.f.task1:" in text and "__" not in text and "expf" not in text


def test_lines_lead_back_to_statements():
    kernels = kernels_in(kernel_text(SQUARE, rows("B[i, j] = A[i, j] * 3.0")))
    (store,) = (s for s in all_statements(kernels["f"].body) if isinstance(s, Store))
    library = KernelLibrary(kernels)
    node = re.search(r"= fmul .*!dbg (!\d+)", library.llvm)[1]
    assert f"{node} = !DILocation(line: {store.id}," in library.llvm
    assert f".loc 1 {store.id}\n" in library.assembly
    assert "ptr %A, ptr %B, i64 %n" in library.llvm and "%slots" not in library.llvm


def test_blocks_with_init_and_where():
    body = """
    for i, o, l in T.grid(n, (m + 3) // 4, 4):
        with T.sblock("sum"):
            vi = T.axis.spatial(n, i)
            vk = T.axis.reduce(m, o * 4 + l)
            T.where(o * 4 + l < m)
            with T.init():
                S[vi] = 0
            S[vi] += X[vi, vk]
    """
    function = library_of("X:int32[n,m] S:int32[n]", body)["f"]
    for m in (0, 1, 6):
        x, sums = np.arange(3 * m, dtype="int32").reshape(3, m), np.full(3, 99, "int32")
        function(x, sums)
        np.testing.assert_array_equal(sums, x.sum(1))


def test_rank_zero_booleans_and_thread_bindings():
    body = """
    for i in T.thread_binding(n, thread="threadIdx.x"):
        if i == 1:
            Any[()] = Any[()] or X[i]
    """
    calls = [(np.array(x, "bool"), np.array(False)) for x in ([], [0, 1, 0], [0])]
    assert agree(kernel_text("X:bool[n] Any:bool[]", body), *calls) == 3


def test_sizes_too_complex_to_reason_about():
    shape, index = ",".join(["n+m+k+1"] * 9), ", ".join(["i"] * 9)
    body = f"for i in T.vectorized(3): A[{index}] = 1"
    text = kernel_text(f"A:int8[{shape}] n:int64 m:int64 k:int64", body)
    assert agree(text, *([np.zeros((n + 2,) * 9, "int8"), n, 0, 1] for n in (0, 1))) == 1


def test_views():
    body = """
    for i in range(n - 1):
        with T.sblock("corner"):
            V = T.match_buffer(B[i : i + 2, 1:n], (2, n - 1))
            row = T.match_buffer(A[i, 0:n], (n,))
            for j in T.vectorized(n - 1):
                V[1, j] = V[0, j] + row[j]
    """
    assert agree(kernel_text(SQUARE, body), *squares()) == 6


def test_return_leaves_all_loops():
    body = """
    for i in T.parallel(n + 5):
        if X[i] < 0:
            return i
    return T.int64(-1)
    """
    text = kernel_text("X:int32[n]", body, result="int64")
    assert agree(text, [np.int32([3, 4, -1, -1])], [np.int32([1])]) == 1


CALLS = """
@I.ir_module
class Module:
    @T.prim_func
    def shift(a: T.handle, b: T.handle, by: T.float32):
        n = T.int64()
        A, B = T.match_buffer(a, (n,)), T.match_buffer(b, (n,))
        for i in T.vectorized(n - 1):
            B[i + 1] = A[i] + by

    @T.prim_func
    def f(A: T.Buffer((20,)), B: T.Buffer((20,)), times: T.int32):
        if times > 0:
            Module.shift(A, B, T.float32(0.5))
            Module.shift(B, B, T.float32(2))
            Module.f(B, A, times - 1)
"""


def test_kernels_call_each_other_even_with_one_buffer_twice():
    a = np.arange(20, dtype="float32")
    assert agree(CALLS, *((a, -a, times) for times in (0, 3, 10**6))) == 2


@pytest.mark.parametrize(
    "seeds", [range(25), pytest.param(range(25, 1500), marks=pytest.mark.full)], ids=str
)
def test_random_kernels(seeds):
    kernels = map(RandomKernel, seeds)
    finished = sum(agree(k.text, *(k.arguments() for _ in range(3))) for k in kernels)
    assert len(seeds) < finished < 3 * len(seeds)


@pytest.mark.parametrize(
    "lanes", [3, pytest.param(7, marks=pytest.mark.full), pytest.param(20, marks=pytest.mark.full)]
)
@pytest.mark.parametrize("dtype", ["bool", "int8", "float16", "float64"])
def test_masked_vectors_of_odd_widths(dtype, lanes):
    body = f"""
    for i in range(n):
        S = T.alloc_buffer(({lanes},), "{dtype}")
        for j in T.vectorized({lanes}):
            S[j] = A[i, 0]
            if j < n:
                S[j] = T.max(A[i, j], A[j * j % n, i])
                B[j, i] = T.if_then_else(A[j, j] != A[i, j], S[j], B[j, i])
    """
    params = SQUARE.replace("float32", dtype)
    calls = [(a.astype(dtype), b.astype(dtype)) for a, b in squares()]
    assert agree(kernel_text(params, body), *calls) == 6
    for machine in (host.AVX512, host.NEON):
        assert "kernel.f:" in library_of(params, body).assembly_of("f", machine)
