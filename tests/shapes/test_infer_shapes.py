"""The InferShapes step, and what it lets the rest of the compiler do."""

import numpy as np
import pytest

import explorer as ex
from explorer.analysis.shapes import satisfying_sizes, summarize
from explorer.ir.graph import Call
from explorer.ir.loop_walk import all_statements
from explorer.ir.loops import Assert
from explorer.ir.walk import all_bindings
from explorer.passes import DeadCodeElimination, InferShapes, LegalizeOps
from tests.shapes.programs import program
from tests.support.compare import assert_close
from tests.support.oracle import tvm_parse
from tests.support.programs import graph, tensor

INT = 'R.Tensor((2,), "int64")'


def arrays(*shapes):
    rng = np.random.default_rng(0)
    return [rng.integers(-2, 3, shape).astype("float32") for shape in shapes]


def dataflow(*lines):
    return ["with R.dataflow():", *(f"    {x}" for x in (*lines, "R.output(y)")), "return y"]


def calls(mod):
    values = (binding.value for binding in all_bindings(mod["main"].body))
    return [value.callee.name for value in values if isinstance(value, Call)]


def count_checks(mod):
    statements = (x for kernel in mod.kernels.values() for x in all_statements(kernel.body))
    return calls(mod).count("assert_op") + sum(isinstance(x, Assert) for x in statements)


CASES = {
    "constant broadcast": ({"a": ("p",), "b": (5,)}, ["y = R.add(a, b)"], [(1,), (5,)]),
    "two-way broadcast": (
        {"a": ("q", 7), "b": ("r", 1)},
        ["y = R.exp(R.multiply(a, b))"],
        [(1, 7), (3, 1)],
    ),
    "empty broadcast": ({"a": ("q",), "b": ("r",)}, ["y = R.add(a, b)"], [(0,), (1,)]),
    "ranks only": ({"a": 2, "b": 2}, ["y = R.nn.relu(R.matmul(a, b))"], [(2, 3), (3, 4)]),
    "computed shape": (
        {"a": ("n", "m", 4)},
        [
            "s = R.shape_to_tensor(R.shape_of(a))",
            "rows = R.prod(R.strided_slice(s, [0], [0], [2]), keepdims=True)",
            'new = R.tensor_to_shape(R.concat([rows, R.const([4], "int64")]))',
            "y = R.nn.relu(R.reshape(a, new))",
        ],
        [(2, 3, 4)],
    ),
    "long broadcast": (
        {f"p{i}": (f"n{i}",) for i in range(7)},
        ["y0 = p0", *(f"y{i} = R.add(y{i - 1}, p{i})" for i in range(1, 7)), "y = R.exp(y6)"],
        [(1,), (3,)] * 3 + [(1,)],
    ),
    "renamed result": (
        {"a": (2, "k"), "b": ("j", 2)},
        ["y = (R.matmul(a, b), R.exp(b))"],
        [(2, 3), (3, 2)],
    ),
    "clamped slice": ({"a": 1}, ["y = R.exp(R.strided_slice(a, [0], [1], [512]))"], [(7,)]),
    "unique": ({"a": ("n",), "b": ("m",)}, ["y = R.add(R.unique(a), R.exp(b))"], [(9,), (1,)]),
    "nonzero": ({"a": ("n", 3)}, ["y = R.permute_dims(R.nonzero(a))"], [(4, 3)]),
}


@pytest.mark.parametrize("name", CASES)
def test_everything_becomes_a_kernel_ahead_of_time(name):
    params, lines, shapes = CASES[name]
    mod = program(params, *dataflow(*lines))
    inferred = InferShapes()(mod)
    lowered = LegalizeOps()(DeadCodeElimination()(inferred))
    assert set(calls(lowered)) <= {"call_tir", "assert_op", "tensor_to_shape"}
    assert inferred["main"].pure and InferShapes()(inferred) is inferred
    ex.assert_structural_equal(ex.parse(inferred.script()), inferred)
    assert "main" in tvm_parse(inferred.script())
    inputs = arrays(*shapes)
    assert_close(ex.compile(mod)["main"](*inputs), ex.interpret(mod, *inputs))


def test_a_program_with_nothing_to_add_is_unchanged():
    lines = dataflow("y = R.nn.softmax(R.add(R.matmul(x, w), b))")
    mod = program({"x": ("n", 8), "w": (8, 4), "b": (4,), "unused": 2}, *lines)
    assert InferShapes()(mod) is mod


MATMULS = program(
    {"x": (2, "k"), "w": ("j", 2)},
    *dataflow("a = R.matmul(x, w)", "b = R.matmul(R.exp(x), w)", "y = R.add(a, b)"),
)


def test_an_assumption_is_checked_once_and_a_remark_names_the_fact():
    outcome = InferShapes().run(MATMULS)
    assert count_checks(LegalizeOps()(MATMULS)) == 2
    assert count_checks(LegalizeOps()(outcome.after)) == 1
    remarks = {remark.kind: remark for remark in outcome.remarks}
    assert (remarks["checked"].subject, remarks["checked"].line) == ("a", 4)
    assert remarks["proved"].subject == "b" and "`k == j` (line 4)" in remarks["proved"].reason


@pytest.mark.parametrize("run", [ex.interpret, lambda mod, *args: ex.compile(mod)["main"](*args)])
def test_a_failure_names_the_symbols_their_values_and_the_line(run):
    with pytest.raises(ex.RunError, match=r"k = 3.*j = 5") as caught:
        run(MATMULS, *arrays((2, 3), (5, 2)))
    assert caught.value.line == 4


def test_a_check_outlives_the_operator_that_needed_it():
    lines = ["a = R.matmul(x, w)", 'y = R.ones(R.shape_of(R.add(a, v)), "float32")']
    mod = program({"x": (2, "k"), "w": ("j", 2), "v": ("p",)}, *dataflow(*lines))
    assert "matmul" not in calls(DeadCodeElimination()(InferShapes()(mod)))
    with pytest.raises(ex.RunError, match="inner dimensions"):
        ex.compile(mod)["main"](*arrays((2, 3), (5, 2), (1,)))


def test_a_check_stays_in_its_branch_and_after_effects(capsys):
    mod = program(
        {"c": 'R.Tensor((), "bool")', "a": ("n",), "b": ("m",)},
        "if c:",
        '    R.print(format="before")',
        "    y = R.add(a, b)",
        "else:",
        "    y = a",
        "z = R.exp(y)",
        "return z",
        decorator="@R.function(pure=False)",
    )
    run, (a, b) = ex.compile(mod)["main"], arrays((2,), (3,))
    assert_close(run(np.array(False), a, b), np.exp(a))
    with pytest.raises(ex.RunError):
        run(np.array(True), a, b)
    assert capsys.readouterr().out == "before\n"


def test_equal_sizes_allow_fusion():
    lines = dataflow("a = R.matmul(u, v)", "s = R.add(R.exp(u), R.exp(v))", "y = R.multiply(s, a)")
    trace = ex.explore(mod := program({"u": ("n",), "v": ("m",)}, *lines))
    assert any(
        "`n == m` (line 4)" in r.reason and "fused" in r.reason
        for r in trace["InferShapes"].remarks
    )
    without = [step for step in ex.passes.default_pipeline() if step.name != "InferShapes"]
    fused, unfused = (calls(x["FuseTIR"].after) for x in (trace, ex.explore(mod, without)))
    assert set(fused) == {"assert_op", "call_tir"}
    assert fused.count("call_tir") < unfused.count("call_tir")
    inputs = arrays((5,), (5,))
    assert_close(trace["FuseTIR"].run(*inputs), ex.interpret(mod, *inputs))


def test_a_shape_from_an_argument_may_hold_minus_one():
    lines = ["y = R.exp(R.reshape(x, R.tensor_to_shape(s)))", "return y"]
    run, (x,) = ex.compile(program({"x": ("n",), "s": INT}, *lines))["main"], arrays((6,))
    for shape in ((2, 3), (-1, 2)):
        assert_close(run(x, np.array(shape)), np.exp(x).reshape(shape))


def test_a_contradiction_is_refused_unless_only_a_branch_has_it():
    params = {"c": 'R.Tensor((), "bool")', "x": (2, "k"), "a": (3, 2), "b": (4, 2)}
    with pytest.raises(ex.ExplorerError, match="k == 3") as caught:
        InferShapes()(program(params, "y = R.matmul(x, a)", "z = R.matmul(x, b)", "return z"))
    assert caught.value.line == 4
    branches = ["if c:", "    z = R.matmul(x, b)", "else:", "    z = y"]
    mod = program(params, "y = R.matmul(x, a)", *branches, "return z")
    x, a, b = arrays((2, 3), (3, 2), (4, 2))
    assert_close(ex.compile(mod)["main"](np.array(False), x, a, b), x @ a)


def test_every_step_shows_the_same_constraints():
    lines = ["a = R.concat([p, R.matmul(x, w)])", "y = R.reshape(R.nn.relu(a), (-1, 32))"]
    mod = program({"x": ("n", "d"), "w": ("k", 16), "p": ("m", 16)}, *dataflow(*lines))
    without = [step for step in ex.passes.default_pipeline() if step.name != "InferShapes"]
    for step in (*ex.explore(mod), *ex.explore(mod, without)):
        summary = summarize(step.after, "main")
        found = [(c.text, c.operator, c.line) for c in summary.constraints]
        assert found == [("d == k", "matmul", 4), ("(m + n) % 2 == 0", "reshape", 5)], step.name
        assert [(x.name, str(x.follows)) for x in summary.sizes if x.because] == [("k", "d")]
        assert summary.concrete("y", {"n": 6, "m": 2}) == (4, 32)
        assert [c.line for c in summary.broken({"n": 5, "m": 2})] == [5]
        chosen = satisfying_sizes(step.after, "main", {"n": 5, "m": 2, "d": 8, "k": 7})
        assert chosen == {"n": 5, "m": 3, "d": 8, "k": 8}


@pytest.mark.parametrize("entry_point", [ex.explore, ex.compile])
def test_a_contradiction_is_a_shape_error_that_shows_both_lines(entry_point):
    lines = ["y = R.matmul(x, a)", "z = R.matmul(x, b)", "return (y, z)"]
    with pytest.raises(ex.ShapeError, match=r"(?s)InferShapes.*x, b\).*x, a\)") as caught:
        entry_point(program({"x": (2, "k"), "a": (3, 2), "b": (4, 2)}, *lines))
    assert isinstance(caught.value, ex.PassError) and caught.value.line == 4


@pytest.mark.parametrize(
    ("result", "checks"),
    [('R.ones(R.shape_of(R.exp(joined(a, b))), "float32")', 2), ("R.exp(joined(a, b))", 1)],
)
def test_a_check_outlives_the_call_that_needed_it(result, checks):
    mod = program(
        {"a": ("n",), "b": ("m",)},
        "@R.function",
        'def joined(u: R.Tensor(("p",), "float32"), v: R.Tensor(("q",), "float32")):',
        "    return R.multiply(R.concat([u, v]), R.matmul(u, v))",
        f"return {result}",
    )
    inferred = InferShapes()(mod)
    assert count_checks(inferred) == checks and InferShapes()(inferred) is inferred
    run, inputs = ex.compile(mod)["main"], arrays((2,), (2,))
    assert_close(run(*inputs), ex.interpret(mod, *inputs))
    with pytest.raises(ex.RunError, match=r"= 1.*= 3") as caught:
        run(*arrays((1,), (3,)))
    assert caught.value.line == 5


@pytest.mark.parametrize(
    "shape",
    [
        "(k, -1)",
        'R.tensor_to_shape(R.concat([R.shape_to_tensor(R.shape_of(b)), R.const([-1], "int64")]))',
    ],
)
def test_minus_one_beside_a_size_of_zero_is_refused_by_name(shape):
    mod = program({"a": ("n",), "b": ("k",)}, "k = T.int64()", f"return R.reshape(a, {shape})")
    with pytest.raises(ex.RunError):
        ex.interpret(mod, *arrays((0,), (0,)))
    with pytest.raises(ex.RunError, match="k = 0") as caught:
        ex.compile(mod)["main"](*arrays((0,), (0,)))
    assert caught.value.line == 4


SWAP = """
    @T.prim_func(private=True)
    def swap(s: T.Buffer((2,), "int64"), spare: T.Buffer((1,), "int64")):
        spare[0] = s[0]
        s[0] = s[1]
        s[1] = spare[0]

    @T.prim_func(private=True)
    def peek(s: T.Buffer((2,), "int64"), first: T.Buffer((1,), "int64")):
        first[0] = s[0]
"""


def reshaped_after(*lines):
    """`x` in the shape that `s` holds after these lines. It starts as that of `x`."""
    lines = (line.replace("OUT", tensor(1, dtype="int64")) for line in lines)
    start, end = "s = R.shape_to_tensor(R.shape_of(x))", "y = R.reshape(x, R.tensor_to_shape(s))"
    return graph(f"x: {tensor(2, 3)}", start, *lines, end, "return y", kernels=SWAP)


@pytest.mark.parametrize(
    "lines",
    [
        ["o = R.call_tir(cls.swap, (s,), OUT)"],
        ['o = R.call_dps_packed("swap", (s,), OUT)'],
        ["t = (s,)", "o = R.call_tir(cls.swap, (t[0],), OUT)"],
        ["f = cls.swap", "o = R.call_dps_packed(f, (s,), OUT)"],
    ],
)
def test_a_shape_that_a_kernel_overwrites_is_not_taken_as_known(lines):
    module, (x,) = reshaped_after(*lines), arrays((2, 3))
    assert_close(ex.interpret(module, x), x.reshape(3, 2))
    assert_close(ex.compile(module)(x), x.reshape(3, 2))


def test_a_shape_that_a_kernel_only_reads_stays_known():
    module = reshaped_after("o = R.call_tir(cls.peek, (s,), OUT)")
    assert InferShapes()(module)["main"].body.result.type.shape == (2, 3)
