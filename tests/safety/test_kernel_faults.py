"""What would kill the process, or give junk, is an error at the line that caused it."""

import numpy as np
import pytest

import explorer as ex
from explorer.ir.loops import Kernel, Store
from explorer.ir.scalar import Buffer, Literal
from explorer.runtime.library import KernelLibrary
from tests.support.faults import ENGINES, failure, function_of, kernel_of
from tests.support.native import agree, kernel_text, native

KINDS = pytest.mark.parametrize("kind", ["serial", "vectorized", "parallel"])


@ENGINES
@KINDS
@pytest.mark.parametrize(
    ("index", "bad"), [("i + 1", 50), ("i - 1", -1), ("3 * i", 51), ("40 - 2 * i", -2)]
)
def test_index_out_of_bounds(engine, kind, index, bad):
    body = f"for i in T.{kind}(n):\n  B[i] = A[{index}]"
    function = kernel_of(engine, "A:int32[n] B:int32[n]", body)
    assert failure(function, np.zeros(50, "int32"), np.zeros(50, "int32")) == (
        f"Index {bad} is out of bounds for axis 0 of `A`, which has size 50.",
        f"B[i] = A[{index}]",
    )


@KINDS
@pytest.mark.parametrize(("dtype", "wild"), [("int8", -128), ("int64", 2**62), ("uint64", 2**63)])
def test_wild_index_from_data(kind, dtype, wild):
    function = native(f"At:{dtype}[n] B:int32[4]", f"for i in T.{kind}(n):\n  B[At[i]] = 1")
    at = np.zeros(500_000, dtype)
    at[-3] = wild
    message, line = failure(function, at, np.zeros(4, "int32"))
    assert message.startswith(f"Index {wild} is out") and line == "B[At[i]] = 1"


@pytest.mark.parametrize(
    ("params", "body", "args"),
    [
        ("s:int64", "if s >= 0 and s + 1 < 4: A[s] = 1", [2**63 - 1]),
        ("s:int32", "if s >= 0 and s * 2 < 4: A[s] = 1", [2**30]),
        ("s:int32", 'if s >= 0 and T.Cast("uint8", s) < T.uint8(4): A[s] = 1', [256]),
        ("s:int64", "if s >= 0: A[T.min(s + 1, 3)] = 1", [2**63 - 1]),
        ("s:uint32", "if s < T.uint32(4): A[s - T.uint32(1)] = 1", [0]),
        ("s:int32", "A[T.truncmod(s, 4)] = 1", [-1]),
        ("s:int32", "A[3 % s] = 1", [-2]),
        ("s:int64", "for i in range(s, s + 2):\n  if i >= s: A[i - s + 3] = 1", [2**62]),
    ],
)
def test_wrapping_does_not_fool_the_prover(params, body, args):
    message, _ = failure(native(f"A:int32[4] {params}", body), np.zeros(4, "int32"), *args)
    assert "out of bounds" in message


def test_a_hash_may_wrap():
    body = "for i in range(n): A[(i * T.int64(6364136223846793005) + n * n) % n] += 1"
    assert agree(kernel_text("A:int32[n]", body), [np.zeros(37, "int32")]) == 1


def test_an_index_read_from_unwritten_scratch_is_still_checked():
    body = 'S = T.alloc_buffer((2,), "int64")\nA[S[1] + T.int64(1099511627776)] = 1'
    assert "out of bounds" in failure(native("A:int32[4]", body), np.zeros(4, "int32"))[0]


@ENGINES
@KINDS
def test_division_by_zero_fails_only_where_it_happens(engine, kind):
    params, loop = "A:int32[n] B:int32[n]", f"for i in T.{kind}(n):\n  "
    a, b = np.full((2, 200_001 if engine == "compiled" else 9), [[-(2**31)], [-1]], "int32")
    b[-2] = 0
    kernel_of(engine, params, loop + "if B[i] != 0: A[i] = A[i] // B[i]")(a, b)
    assert (a == -(2**31)).all()  # the lowest integer over -1 wraps
    function = kernel_of(engine, params, loop + "A[i] = A[i] % B[i]")
    assert failure(function, a, b) == ("Integer division by zero.", "A[i] = A[i] % B[i]")


@KINDS
def test_assert_reports_its_symbols(kind):
    body = f'for j in T.{kind}(n):\n  assert j + 2 != k, "{{they}} must differ"\n  A[j] = 1'
    message, line = failure(native("A:int32[n] k:int64", body), np.zeros(20, "int32"), 5)
    assert message == "{they} must differ, but j = 3 and k = 5." and line.startswith("assert")


@pytest.mark.parametrize(
    ("shape", "k", "words"),
    [
        ("k", -1, "shape (-1,): a size is negative"),
        ("k", 2**46, "not enough memory"),
        ("k, k", 2**32, "not enough memory"),
        ("k, k, 0", 2**62, "not enough memory"),
        ("k * k + 4", 2**32, "would overflow with k = 4294967296"),
        ("T.int64(1099511627776), 64", 0, "not enough memory"),
    ],
)
def test_impossible_scratch(shape, k, words):
    body = f'S = T.alloc_buffer(({shape},), "float32")\nA[0] = 1'
    assert words in failure(native("A:int32[1] k:int64", body), np.zeros(1, "int32"), k)[0]


def test_large_scratch_is_not_on_the_stack():
    body = """
    for i in T.parallel(4):
        S = T.alloc_buffer((8000000,), "int32", scope="local")
        S[A[i]] = i
        A[i] = S[A[i]]
    """
    native("A:int32[4]", body)(a := np.full(4, 7_999_999, "int32"))
    assert a.tolist() == [0, 1, 2, 3]


@ENGINES
@pytest.mark.parametrize("loops", [1, 30])
def test_runaway_recursion(engine, loops):
    scratch = "; ".join(f'S{k} = T.alloc_buffer((512,), "int32"); S{k}[A[0]] = 0' for k in range(9))
    text = f"""
@I.ir_module
class Module:
    @T.prim_func
    def f(A: T.Buffer((1,), "int32")):
        {scratch}
        for t in T.parallel(2):
            for {", ".join(f"i{k}" for k in range(loops))} in T.grid({"1, " * loops}):
                Module.f(A)
"""
    message, line = failure(function_of(engine, text), np.zeros(1, "int32"))
    assert "deep" in message and (line == "Module.f(A)" or (engine, loops) == ("interpreted", 30))


@ENGINES
@pytest.mark.parametrize(
    "loop",
    [
        "T.vectorized(1000003)",
        "T.vectorized(T.int64(2**62))",
        "T.unroll(1000000)",
        "T.parallel(T.int64(2**63 - 1))",
        'range(T.Cast("uint64", n) - T.uint64(9))',
    ],
)
def test_wild_extents(engine, loop):
    function = kernel_of(engine, "A:int32[n]", f"for i in {loop}: A[i] = 1")
    message, line = failure(function, np.zeros(8, "int32"))
    assert "out of bounds" in message and line == "A[i] = 1"


def test_a_loop_variable_wraps():
    text = kernel_text("A:int32[1] s:int32", "for i in range(s, s + 3): A[0] = i")
    assert agree(text, [np.zeros(1, "int32"), 2**31 - 2]) == 1


def test_the_deepest_nesting_is_refused_in_words():
    loops = f"for {', '.join(f'i{k}' for k in range(62))} in T.grid({', '.join(['n'] * 62)}):"
    value = "".join(f"T.if_then_else(i0 < {k}, A[i1], " for k in range(120)) + "1" + ")" * 120
    with pytest.raises(ex.RunError, match="too deeply"):
        native("A:int32[n]", f"{loops} A[i0] = {value}")


def test_a_view_must_lie_within_its_buffer():
    body = 'with T.sblock("b"):\n  V = T.match_buffer(A[k : k + 2], (2,), "int32")\n  V[1] = 1'
    function = native("A:int32[4] k:int64", body)
    assert "The range 3:5 is out of bounds" in failure(function, np.zeros(4, "int32"), 3)[0]


@pytest.mark.parametrize("name", ['a"b\n; %c', "exp", "größe", "", "0", "thread", "f.call"])
def test_any_name_stays_a_name(name):
    buffer = Buffer(name, (1,), "int32")
    kernel = Kernel((buffer,), (Store(buffer, (Literal(0, "int32"),), Literal(7, "int32")),))
    library = KernelLibrary({name: kernel})
    library[name](a := np.zeros(1, "int32"))
    assert a[0] == 7 and "ret" in library.assembly
