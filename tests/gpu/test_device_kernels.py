"""Kernels that are written by hand, compiled to PTX and launched."""

import numpy as np
import pytest

import explorer as ex
from tests.support.cuda.programs import BLOCKS, THREADS, compiled, kernel, normal
from tests.support.gpu_programs import transpose

pytestmark = pytest.mark.usefixtures("gpu")
SYNC = 'T.tvm_storage_sync("shared")'
MATRICES = 'A: T.Buffer(("n", "m")), B: T.Buffer(("n", "m"))'
EACH = f"for i in {BLOCKS('n')}:\n    for j in {THREADS('m')}:"


def agrees(text, *args):
    """Runs on copies of the arguments, and compares them with the interpreter's."""
    ours, theirs = ([x.copy() if isinstance(x, np.ndarray) else x for x in args] for _ in "ab")
    assert compiled(text)(*ours) == ex.interpret(ex.parse(text), *theirs)
    for a, b in zip(ours, theirs, strict=True):
        np.testing.assert_allclose(a, b, rtol=1e-5, atol=1e-6)
    assert any(not np.array_equal(a, b) for a, b in zip(ours, args, strict=True))


def test_a_transpose_through_shared_memory():
    a, b = normal(64, 64), normal(64, 64)
    compiled(transpose(33))(a, b)
    np.testing.assert_array_equal(b, a.T)


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64", "int8", "int64", "bool"])
@pytest.mark.parametrize("shuffle", ["xor", "down"])
def test_shuffles_pass_every_dtype(dtype, shuffle):
    params = f'A: T.Buffer((64,), "{dtype}"), B: T.Buffer((64,), "{dtype}")'
    body = f"for t in {THREADS(64)}:\n    B[t] = T.tvm_warp_shuffle_{shuffle}(-1, A[t], 5, 32, 32)"
    a = (normal(64) * 40).astype("int8" if dtype == "bool" else dtype)
    a = a > 0 if dtype == "bool" else a * np.array(2**33 + 1 if "64" in dtype else 1, dtype)
    agrees(kernel(params, body), a, np.zeros_like(a))


def test_rows_of_any_length_are_moved_in_vectors():
    body = f"""
for i in {BLOCKS("n")}:
    for t in {THREADS("(m + 3) // 4")}:
        for v in T.vectorized(4):
            if t * 4 + v < m:
                B[i, t * 4 + v] = A[i, t * 4 + v] * 2.0"""
    run = compiled(kernel(MATRICES, body))
    for shape in [(3, 8), (3, 7), (5, 1), (2, 130), (0, 4), (4, 0), (3, 8)]:
        a, b = normal(*shape), np.zeros(shape, "float32")
        run(a, b)
        np.testing.assert_array_equal(b, a * 2)


BODIES = {
    "shared scratch of unknown size": f"""
for i in {BLOCKS("n")}:
    S = T.alloc_shared((m,))
    for j in {THREADS("m")}:
        S[j] = A[i, j]
        {SYNC}
        B[i, j] = S[m - 1 - j]""",
    "local scratch that is too large": f"""
{EACH}
        L = T.alloc_local((1000,))
        for k in range(j + 1):
            L[k] = A[i, k]
        B[i, j] = L[j // 2]""",
    "local scratch with a moving index": f"""
{EACH}
        L = T.alloc_local((8,))
        for k in range(8):
            L[k] = A[i, k % m]
        B[i, j] = L[j]""",
    "two launches with scratch between": f"""
C = T.alloc_buffer((n, m))
{EACH}
        C[i, j] = A[i, j] + 1.0
{EACH}
        B[i, j] = C[n - 1 - i, j]""",
    "a loop on the host": f"""
for i in range(1, n):
    for j in {THREADS("m")}:
        B[i, j] = B[i - 1, j] + A[i, j]""",
    "a test that the host reads": f"""
B[0, 0] = A[1, 1] * A[1, 1]
if B[0, 0] > 0.0:
    x = A[0, 2]
    for j in {THREADS("m")}:
        B[1, j] = x""",
    "no threads at all": "for i, j in T.grid(n, m):\n    B[i, 0] = B[i, 0] + A[i, j]",
    "one store outside the threads": f"""
for i in {BLOCKS("n")}:
    for j in {THREADS("m")}:
        B[i, j] = A[i, j]
    {SYNC}
    B[i, 0] = B[i, 0] + B[i, m - 1]""",
    "a view that starts off a boundary": f"""
for i in range(n):
    with T.sblock("row"):
        R = T.match_buffer(B[i, 0:m], (m,))
        for j in {THREADS("m")}:
            R[j] = R[j] + A[i, j]""",
    "a view with gaps, in one thread": """
for j in range(m):
    with T.sblock("column"):
        C = T.match_buffer(B[0:n, j : j + 1], (n, 1))
        C[n - 1, 0] = A[0, j]""",
}


@pytest.mark.parametrize("name", BODIES)
def test_kernels_agree_with_the_interpreter(name):
    agrees(kernel(MATRICES, BODIES[name]), normal(3, 7), normal(3, 7) + 1)


def test_scalars_are_passed_and_returned():
    params = 'B: T.Buffer((4,), "float64"), a: T.float32, b: T.int8, c: T.uint64, d: T.bool'
    total = " + ".join(f'T.Cast("float64", {name})' for name in "abcd")
    text = kernel(params, f"for t in {THREADS(4)}:\n    B[t] = {total}\nreturn B[3]")
    for large in (1, 2**63 + 2**20):
        agrees(text.replace("):\n", ") -> T.float64:\n", 1), np.zeros(4), 0.5, -7, large, True)


def test_kernels_call_kernels():
    text = f"""
@I.ir_module
class Module:
    @T.prim_func(private=True)
    def scale(X: T.Buffer((8,)), by: T.float32):
        for t in {THREADS(8)}:
            X[t] = X[t] * by

    @T.prim_func
    def main(A: T.Buffer((8,))):
        for i in range(3):
            Module.scale(A, T.float32(2))
"""
    agrees(text, normal(8))


def test_arrays_need_not_be_dense():
    run, a = compiled(kernel(MATRICES, f"{EACH}\n        B[i, j] = A[i, j]")), normal(6, 4)
    b = np.zeros((8, 6), "float32")
    run(a.T, b[::2])
    np.testing.assert_array_equal(b[::2], a.T)
    assert not b[1::2].any()


INDEXED = 'A: T.Buffer(("n",)), I: T.Buffer(("m",), "int32"), B: T.Buffer(("m",))'


@pytest.mark.parametrize(
    ("statement", "bad", "message"),
    [
        ("B[t] = A[I[t]]", 9, "Index 9 is out of bounds for axis 0 of `A`, which has size 5"),
        ("B[t] = A[I[t]]", -1, "Index -1 is out of bounds"),
        ("B[t] = T.Cast('float32', 7 // I[t])", 0, "Integer division by zero"),
        ("assert I[t] < 3, 'Too large'", 3, "Too large"),
    ],
)
def test_a_fault_is_reported_at_its_line_and_leaves_the_device_usable(statement, bad, message):
    text = kernel(INDEXED, f"for t in {THREADS('m')}:\n    {statement}\n    {SYNC}\n    B[t] = 1.0")
    run, indices, b = compiled(text), np.ones(70, "int32"), np.zeros(70, "float32")
    with pytest.raises(ex.RunError, match=message) as caught:
        run(normal(5), np.where(np.arange(70) == 40, bad, indices), b)
    assert statement in text.splitlines()[caught.value.line - 1]
    run(normal(5), indices, b)
    assert b.all()


@pytest.mark.parametrize(
    ("tag", "size", "message"),
    [
        ("threadIdx.x", 1025, "1,025 along threadIdx.x are too many"),
        ("threadIdx.y", 513, "A block has 1,026 threads"),
        ("blockIdx.y", 65536, "the limit is 65,535"),
    ],
)
def test_launch_limits(tag, size, message):
    loop = f'for i in T.thread_binding(n, thread="{tag}"):'
    inner = 'for j in T.thread_binding(2, thread="threadIdx.z"):'
    text = kernel('A: T.Buffer(("n", 2))', f"{loop}\n    {inner}\n        A[i, j] = 1.0")
    run = compiled(text)
    with pytest.raises(ex.RunError, match=message) as caught:
        run(np.zeros((size, 2), "float32"))
    assert loop in text.splitlines()[caught.value.line - 1]
    run(a := np.zeros((512, 2), "float32"))
    assert a.all()


def test_running_out_of_memory_leaves_the_device_usable():
    body = f"C = T.alloc_buffer((k,))\nfor t in {THREADS(1)}:\n    C[t] = 2.0\n    A[t] = C[t]"
    run, a = compiled(kernel("A: T.Buffer((1,)), k: T.int64", body)), np.zeros(1, "float32")
    with pytest.raises(ex.RunError, match="fit in the GPU's memory") as caught:
        run(a, 2**42)
    assert caught.value.line == 3
    run(a, 1)
    assert a == 2


def test_arguments_are_checked():
    run, a = compiled(kernel(MATRICES, f"{EACH}\n        B[i, j] = A[i, j]")), normal(2, 2)
    for args, message in [
        ((a, a), "overlaps"),
        ((a,), "takes 2 arguments"),
        ((a, normal(2, 3)), "`B`"),
        ((a, a.astype("complex64")), "complex64"),
        ((a, np.broadcast_to(a, (2, 2))), "read-only"),
        ((a, "text"), "`B`"),
    ]:
        with pytest.raises(ex.RunError, match=message):
            run(*args)


def test_an_output_may_not_overlap_another_of_numpys_arguments():
    a = normal(65, 64)
    with pytest.raises(ex.RunError, match="the output `B` overlaps `A`"):
        compiled(transpose(33))(a[:-1], a[1:])
