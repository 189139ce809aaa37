"""What is legal must never be blamed, however far it moves the numbers."""

import numpy as np
import pytest

import explorer as ex
from explorer import passes as p
from tests.support.operator_cases import examples
from tests.support.programs import ROOT, floats, graph, tensor
from tests.support.random_graphs import RandomGraph
from tests.support.random_programs import random_program
from tests.support.sweeps import sampled
from tests.verify.editing import editing

TRAPS = sorted((ROOT / "tests/programs/traps").glob("*.py"))
GRAPH_PASSES = (p.LambdaLift, p.InlinePrivateFunctions, p.FoldConstant, p.RemoveUnusedParameters)


def at_once(module):
    return ex.explore(module).last.after


@pytest.mark.parametrize("seed", sampled(range(200), quick=(0, 7, 17)))
def test_none_of_our_passes_is_blamed_on_a_random_program(seed):
    text = (RandomGraph if seed % 2 else random_program)(seed // 2).text
    passes = [*GRAPH_PASSES[: seed % 5], *p.default_pipeline()]
    report = ex.explore(text, passes).verify()
    assert report.ok, str(report)


@pytest.mark.parametrize("path", TRAPS, ids=lambda path: path.stem)
def test_the_traps(path):
    early = [p.LambdaLift(), p.FoldConstant(), p.EliminateCommonSubexpr(), p.DeadCodeElimination()]
    late = [p.CallTIRRewrite(), p.EliminateCommonSubexpr()] if "allocations" in path.stem else []
    report = ex.explore(path, [*early, *late, at_once]).verify()
    assert report.ok, str(report)


def test_a_dense_layer_is_checked_at_every_step():
    lines = "a = R.matmul(x, w)", "b = R.matmul(x, w)", "return R.nn.softmax(R.add(a, b))"
    program = graph(f"x: {tensor('n', 784)}, w: {tensor(784, 128)}", *lines)
    report = ex.explore(program, [p.EliminateCommonSubexpr(), at_once]).verify()
    assert report.ok, str(report)


@pytest.mark.parametrize("part", sampled(range(40), quick=(11,)))
def test_each_operator_passes_for_its_own_kernel(part):
    for case in [*{case.name: case for case in examples()[::-1]}.values()][part::40]:
        report = ex.explore(case.function(), [p.LegalizeOps(), at_once]).verify(effort=0.3)
        assert report.ok, f"{case}\n{report}"


def test_products_that_overflow_may_be_contracted_in_a_chain_of_sums():
    lines = ["y = R.subtract(x, R.sum(x))", "z = R.subtract(y, R.mean(y))"]
    lines += ["a = R.subtract(z, R.sum(z))", "b = R.matmul(a, w)", "c = R.subtract(a, b)"]
    program = graph(f"x: {tensor(2)}, w: {tensor(2, 2)}", *lines, "return R.matmul(c, w)")
    wide = "R.astype(R.matmul(R.astype(a, 'float64'), R.astype(w, 'float64')), 'float32')"
    trace = ex.explore(program, [editing("R.matmul(a, w, out_dtype=None)", wide)])
    report = trace.verify(np.float32([3e38, -3e38]), np.float32([[1, 2], [3, 4]]))
    assert report.first_wrong is None, str(report)


@pytest.mark.parametrize(
    "call",
    [
        "R.nn.softmax(R.multiply(x, y))",
        "R.nn.log_softmax(R.add(R.multiply(x, y), y))",
        "R.nn.attention(x, y, y, scale=0.3)",
    ],
)
def test_huge_scores_stay_finite_through_every_pass(call):
    shape = 1, 19, 2, 16
    program = graph(f"x: {tensor(*shape)}, y: {tensor(*shape)}", f"return {call}")
    x, y = np.random.default_rng(0).uniform(1e5, 1e6, (2, *shape)).astype("float32")
    assert np.isfinite(ex.compile(program)["main"](x, y)).all()


BACKWARDS = "R.sum(x, ", "R.sum(R.flip(x, 1), "
LONG = np.full((1, 300_000), 0.1, "float32")
HARD_SUMS = {
    "long": LONG,
    "cancelling": np.array([[1e8, 1, -1e8, 1, 3e-3]], "float32"),
    "sorted": np.sort(floats(2, 20_000)),
    "overflowing": np.array([[3e38, 3e38, -3e38, -2e38], [1, 2, 3, 4]], "float32"),
    "of negative zeros": np.full((2, 9), -0.0, "float32"),
    "half": np.full((2, 3000), 0.1, "float16"),
}


@pytest.mark.parametrize("kind", HARD_SUMS)
def test_a_sum_in_any_order(kind):
    x = HARD_SUMS[kind]
    program = graph(f"x: {tensor('n', 'm', dtype=x.dtype.name)}", "return R.sum(x, axis=[1])")
    report = ex.explore(program, [editing(*BACKWARDS), p.LegalizeOps(), at_once]).verify(x)
    assert report.ok, str(report)


@pytest.mark.parametrize("after", ["R.argmax(s)", "R.greater(s, R.flip(s, 0))", "R.floor(s)"])
def test_a_choice_that_hangs_on_a_sum(after):
    rng = np.random.default_rng(0)
    terms = floats(200)
    x = np.stack([rng.permutation([*terms, *-terms]) for _ in range(40)])  # every sum is 0
    program = graph(f"x: {tensor('n', 'm')}", "s = R.sum(x, axis=[1])", f"return ({after}, s)")
    trace = ex.explore(program, [editing(*BACKWARDS), p.LegalizeOps()])
    results = [np.asarray(step.run(x)[0]).tobytes() for step in trace]
    assert ex.interpret(program, x)[0].tobytes() not in results
    assert trace.verify(x).ok


def test_a_product_that_overflows_in_one_order_only():
    program = graph(f"x: {tensor('n', 'm')}", "return R.prod(x, axis=[1])")
    trace = ex.explore(program, [editing("R.prod(x, ", "R.prod(R.flip(x, 1), ")])
    x = np.float32([[1e15] * 3 + [1e-5] * 3, [1, 2, 3, 4, 5, 6]])
    assert np.isinf(trace.source.run(x)[0]) != np.isinf(trace[0].run(x)[0])
    assert trace.verify(x).ok


def test_the_variance_of_many_values_far_from_zero():
    program = graph(f"x: {tensor('n')}", "return R.variance(x)")
    report = ex.explore(program, [p.LegalizeOps()]).verify(floats(8192) / 10 - 2000.3)
    assert report[0].status == "matches", str(report)


def test_a_regrouped_chain_of_additions():
    params = ", ".join(f"{name}: {tensor('n')}" for name in "abc")

    def regroup(module):
        return graph(params, "return R.add(a, R.add(b, c))")

    trace = ex.explore(graph(params, "return R.add(R.add(a, b), c)"), [regroup])
    assert trace.verify(*np.float32([[1e8, 0.1], [-1e8, 0.2], [1.1, 0.3]]))[0].status == "matches"


DOT = """
@T.prim_func(s_tir=True)
def main(a: T.handle, b: T.handle, C: T.Buffer((2,), "float32")):
    n = T.int64()
    A = T.match_buffer(a, (2, n), "float32")
    B = T.match_buffer(b, (n,), "float32")
    for i, k in T.grid(2, n):
        with T.sblock("C"):
            vi, vk = T.axis.remap("SR", [i, k])
            with T.init():
                C[vi] = T.float32(0)
            C[vi] = C[vi] + A[vi, vk] * B[vk]
"""


@pytest.mark.parametrize("length", [None, 50_000])
def test_a_kernel_with_its_sum_reversed_and_contracted(length):
    def edit(module):
        backwards = "T.fma(A[vi, n - 1 - vk], B[n - 1 - vk], C[vi])"
        return ex.parse(DOT.replace("C[vi] + A[vi, vk] * B[vk]", backwards))

    arrays = (np.abs(floats(2, length)), floats(length), floats(2)) if length else ()
    report = ex.explore(DOT, [edit]).verify(*arrays)
    assert report[0].status == "matches", str(report)
    assert any("too long for the interpreter" in note for note in report.notes) == bool(length)
    wrong = editing("A[vi, vk] * B[vk]", "A[vi, vk] * B[vk] * T.float32(1.5)")
    assert ex.explore(DOT, [wrong]).verify(*arrays).finding.binding == "C"


def test_dead_code_may_take_its_failure_with_it():
    lines = "dead = R.divide(x, x)", "y = R.abs(x)", "return y"
    program = graph(f"x: {tensor('n', dtype='int32')}", *lines)
    assert ex.explore(program, [p.DeadCodeElimination()]).verify().ok


def test_effects_are_replayed_rather_than_repeated(capsys):
    calls = []

    @ex.register_func("verify.stamp")
    def stamp(x):
        calls.append(x.copy())
        x += len(calls)
        return np.float32(len(calls)) * np.ones(2, "float32")

    lines = (
        f'a = R.call_packed("verify.stamp", x, ty_args={tensor(2)})',
        "R.print(a)",
        f'b = R.call_packed("verify.stamp", x, ty_args={tensor(2)})',
        "return R.add(R.multiply(a, b), x)",
    )
    x = np.zeros(2, "float32")
    report = ex.explore(graph(f"x: {tensor(2)}", *lines, pure=False)).verify(x)
    assert report.ok and report["LegalizeOps"].engines == ("interpreted", "compiled")
    assert [call.tolist() for call in calls] == [[0, 0], [1, 1]]
    assert not x.any() and capsys.readouterr().out == ""


def test_fixed_parameters_and_sizes_are_given_to_both_sides():
    program = graph(f"x: {tensor('n', 'k')}, w: {tensor('k', 3)}", "return R.matmul(x, w)")
    passes = [p.BindParams("main", {"w": floats(4, 3)}), p.BindSymbolicVars({"n": 2}), at_once]
    trace = ex.explore(program, passes)
    assert trace.verify().ok and trace.verify(floats(2, 4), floats(4, 3)).ok
    report = trace.verify(floats(5, 4), floats(4, 3))
    assert [verdict.status for verdict in report][1:] == ["not checked"] * 2
    assert report.first_wrong is None and "sizes now fixed" in report[1].reason
