"""The right values for the faults that the hunt has found, and for others of their kinds."""

import numpy as np
import pytest

import explorer as ex
from tests.support.native import kernel_text


def sums(module, columns):
    """The row sums of a matrix of ones, interpreted and compiled."""
    results = np.full((2, 2), -1, "int32")
    ex.interpret(module, np.ones((2, columns), "int32"), results[0])
    ex.compile(module, passes=[])(np.ones((2, columns), "int32"), results[1])
    return results.tolist()


def reduction(loops, row="i", column="k", where="True", start="0"):
    block = f"""with T.sblock("S"):
    vi, vk = T.axis.spatial(2, {row}), T.axis.reduce(n, {column})
    T.where({where})
    with T.init():
        S[vi] = {start}
    S[vi] += A[vi, vk]"""
    lines, indent = [], ""
    for line in loops.split("; "):
        lines.append(indent + line)
        indent += "    " * line.endswith(":")
    lines += [indent + line for line in block.splitlines()]
    return ex.parse(kernel_text("A:int32[2,n] S:int32[2]", "\n".join(lines)))


NAMES_BETWEEN_LOOPS = {
    "in an extent": (
        "for i, a in T.grid(2, (n + 1) // 2):; t: T.let = T.min(n - a * 2, 2); for b in range(t):",
        {"column": "a * 2 + b"},
    ),
    "in a spatial axis": ("for k, i in T.grid(n, 2):; t: T.let = 1 - i", {"row": "t"}),
    "in a reduction axis": ("for i, k in T.grid(2, n):; t: T.let = k", {"column": "t"}),
    "in a guard": ("for k, i in T.grid(n, 2):; t: T.let = i * 2", {"where": "t < 5"}),
    "ahead of an inner loop that may be empty": (
        "for i, a in T.grid(2, n * 2):; t: T.let = a // 2; for b in range(1 - a % 2):",
        {"column": "t + b"},
    ),
}


@pytest.mark.parametrize("columns", [0, 3])
@pytest.mark.parametrize("place", NAMES_BETWEEN_LOOPS)
def test_a_reduction_starts_once_whatever_is_named_between_its_loops(place, columns):
    loops, options = NAMES_BETWEEN_LOOPS[place]
    assert sums(reduction(loops, **options), columns) == [[columns] * 2] * 2


@pytest.mark.parametrize("columns", [0, 7])
def test_hoisting_from_a_reduction_that_is_split_twice(columns):
    sch = ex.Schedule(reduction("for i, k in T.grid(2, n):"))
    outer, _ = sch.split(sch.get_loops("S")[1], [None, 2], tail="shorten")
    sch.split(outer, [None, 3], tail="shorten")
    assert sums(ex.passes.HoistLoopInvariants()(sch.mod), columns) == [[columns] * 2] * 2


@pytest.mark.parametrize("columns", [0, 3])
@pytest.mark.parametrize("position", [0, 1])
def test_a_guard_that_cannot_sink_past_a_name(position, columns):
    sch = ex.Schedule(reduction("for k, i in T.grid(n, 2):; t: T.let = 1 - i", row="t"))
    sch.split(sch.get_loops("S")[position], [None, 4])
    assert "if " in sch.mod.script()
    assert sums(sch.mod, columns) == [[columns] * 2] * 2


@pytest.mark.parametrize("columns", [0, 3])
def test_a_row_that_a_branch_skips_is_not_started(columns):
    module = reduction("for k, i in T.grid(n, 2):; if i > 0:")
    assert sums(module, columns) == [[-1, columns]] * 2


def test_a_start_that_reads_memory_of_the_loop_itself():
    loops = 'for i, k in T.grid(2, n):; X = T.alloc_buffer((1,), "int32"); X[0] = 10'
    assert sums(reduction(loops, start="X[0]"), 3) == [[13, 13]] * 2


def test_verify_lets_integers_cancel_in_a_sum_of_floats():
    program = """
@R.function
def main(a: R.Tensor((9, 9), "int32"), b: R.Tensor((2, 9, 9), "int32")):
    return R.matmul(a, b, out_dtype="float64")
"""
    numbers = np.random.default_rng(0).integers(-(2**31), 2**31, (3, 9, 9), "int32")
    report = ex.explore(program, [ex.passes.LegalizeOps()]).verify(numbers[0], numbers[1:])
    assert report.ok, str(report)


@pytest.mark.parametrize(
    "choice", ["t = (x, y); z = t[1]", "z = R.match_cast((x, y)[1], V)", "z = cls.second(x, y)"]
)
def test_a_write_in_place_to_what_only_might_be_an_input(choice):
    ex.register_func("found.double", lambda a: np.add(a, a, out=a), override=True)
    module = ex.parse(f"""
V = R.Tensor((2,), "float32")
@I.ir_module
class Module:
    @R.function(private=True)
    def second(a: V, b: V):
        t = (a, b)
        return t[1]

    @R.function(pure=False)
    def main(x: V):
        cls = Module
        y = x + x
        {choice}
        return R.call_inplace_packed("found.double", z, inplace_indices=[0], ty_args=V)
""")
    steps = ("RemovePurityChecking", "InlinePrivateFunctions", "CanonicalizeBindings")
    for name in steps:
        module = getattr(ex.passes, name)()(module)
        assert ex.interpret(module, np.float32([1, 2])).tolist() == [4, 8]


def test_a_narrowing_cast_in_an_index_wraps():
    body = 'for i in range(n): B[i] = A[T.max(T.Cast("int8", n * 37), 0)]'
    b = np.zeros(4, "int64")
    ex.compile(ex.parse(kernel_text("A:int64[m] B:int64[n]", body)))(np.arange(1, 200), b)
    assert b.tolist() == [1] * 4  # 148 is -108 in eight bits


@pytest.mark.parametrize("name", ["HoistInnerFunctions", "LambdaLift"])
@pytest.mark.parametrize("ending", ["return f", "g = f\n    return g(x)", "return (f, x)"])
def test_a_hoisted_function_has_sizes_of_its_own(name, ending):
    module = ex.parse(f"""
@R.function
def main(x: R.Tensor(("n", 2), "float32")):
    @R.function
    def f(a: R.Tensor((n, 2), "float32")):
        return R.reshape(a, (2, n))
    {ending}
""")
    after = getattr(ex.passes, name)()(module)
    ex.assert_structural_equal(ex.parse(after.script()), after)
    x = np.arange(6, dtype="float32").reshape(3, 2)
    result = ex.interpret(after, x)
    f = result[0] if isinstance(result, tuple) else result
    np.testing.assert_array_equal(f(x) if callable(f) else f, x.reshape(2, 3))


def test_verify_lets_integers_cancel_in_a_transposed_convolution():
    program = """
@R.function
def main(a: R.Tensor((4, 24, 40), "int64"), w: R.Tensor((24, 8, 5), "int64")):
    return R.nn.conv1d_transpose(a, w, out_dtype="float64")
"""
    numbers = np.random.default_rng(0)
    a, w = (numbers.integers(-(2**63), 2**63, shape) for shape in ((4, 24, 40), (24, 8, 5)))
    report = ex.explore(program, [ex.passes.LegalizeOps()]).verify(a, w)
    assert report.ok, str(report)


@pytest.mark.parametrize(
    "call", ["R.tril(x)", "R.triu(x)", 'R.gather_nd(x, R.const([[2], [0]], "int64"))']
)
def test_verify_holds_every_operator_that_moves_data_to_the_last_bit(call):
    program = '@R.function\ndef main(x: R.Tensor((3, 3), "float32")):\n    return {}'
    right = ex.parse(program.format(call))
    slightly_off = ex.parse(program.format(f'{call} * R.const(1.0000001, "float32")'))
    assert not ex.explore(right, [lambda _: slightly_off]).verify().ok


def test_a_function_that_no_longer_captures_a_size_states_its_result_in_it():
    program = """
@R.function
def main(x: R.Tensor(("n",), "float32"), y: R.Tensor(("m",), "float32")):
    @R.function
    def join(a: R.Tensor(("n",), "float32")):
        return R.concat((a, y))
    return join(x)
"""
    after = ex.passes.HoistClosureVariablesToParams()(ex.parse(program))
    ex.assert_structural_equal(ex.parse(after.script()), after)
    assert ex.interpret(after, np.ones(1, "float32"), np.zeros(2, "float32")).tolist() == [1, 0, 0]
