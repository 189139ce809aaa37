"""AnnotateTIROpPattern, FuseOps and FuseTIR."""

import random

import numpy as np
import pytest

import explorer as ex
from explorer import passes
from explorer.passes.fusion.groups import MAX_GROUP_SIZE
from tests.support.compare import assert_close
from tests.support.oracle import tvm_parse, tvm_run
from tests.support.programs import floats, graph, tensor

FUSION = [passes.LegalizeOps, passes.AnnotateTIROpPattern, passes.FuseOps, passes.FuseTIR]
PARAMS = f"x: {tensor('n', 4)}, w: {tensor(4, 4)}, b: {tensor(4)}"
INPUTS = floats(3, 4), floats(4, 4, seed=1), floats(4, seed=2)


def fuse(*lines, params=PARAMS, inputs=INPUTS, **options):
    """The trace, after checking that every step keeps the result and survives printing."""
    module = graph(params, *lines, **options)
    trace = ex.explore(module, FUSION)
    expected = ex.interpret(module, *inputs)
    for step in trace:
        assert_close(ex.interpret(step.after, *inputs), expected)
        ex.assert_structural_equal(ex.parse(step.after.script()), step.after)
    return trace


def groups(trace):
    functions = trace["FuseOps"].after.graphs.values()
    return [[b.var.name for b in f.bindings] for f in functions if "Primitive" in f.attrs]


def kept(trace):
    return {r.subject: r.cause for r in trace["FuseOps"].remarks if r.kind == "kept"}


@pytest.mark.parametrize(
    ("call", "pattern"),
    [
        ("R.exp(x)", 0),
        ("R.add(x, b)", 1),
        ("R.permute_dims(x)", 2),
        ("R.sum(x, axis=0)", 3),
        ("R.nn.softmax(x)", 3),
        ("R.matmul(x, w)", 4),
        ("R.matmul(x, b)", 4),
        ("R.cumsum(x, axis=0)", 8),
    ],
)
def test_patterns_are_read_from_the_loops(call, pattern):
    (kernel,) = fuse(f"return {call}")["AnnotateTIROpPattern"].after.kernels.values()
    assert kernel.attrs["op_pattern"] == pattern


def test_a_diamond_of_elementwise_work_is_one_kernel():
    trace = fuse("a = R.add(x, b)", "e = R.exp(a)", "r = R.nn.relu(a)", "y = e * r", "return y")
    assert groups(trace) == [["a", "e", "r", "y"]]
    assert list(trace[-1].after.kernels) == ["fused_add_exp_relu_multiply"]
    assert_close(tvm_run(tvm_parse(trace[-1].after.script()), *INPUTS), trace[-1].run(*INPUTS))


def test_a_matmul_takes_its_prologue_and_epilogue():
    trace = fuse(
        "t = R.permute_dims(w)",
        "m = R.matmul(x, t)",
        "a = R.add(m, b)",
        "r = R.nn.relu(a)",
        "m2 = R.matmul(r, w)",
        "a2 = R.add(m2, b)",
        "y = R.nn.softmax(a2)",
        "return y",
    )
    assert groups(trace) == [["t", "m", "a", "r"], ["m2", "a2"]]
    assert kept(trace) == {"r": "contraction", "a2": "contraction"}


def test_a_convolution_takes_its_prologue_and_epilogue():
    trace = fuse(
        "e = R.negative(x)",
        "c = R.nn.conv2d(e, w, padding=1)",
        "y = R.nn.relu(c)",
        "return y",
        params=f"x: {tensor('n', 2, 4, 4)}, w: {tensor(3, 2, 3, 3)}",
        inputs=(floats(1, 2, 4, 4), floats(3, 2, 3, 3)),
    )
    assert groups(trace) == [["e", "c", "y"]]


def test_a_long_formula_stays_out_of_the_contraction_that_reads_it():
    trace = fuse("t = R.tanh(x)", "g = t * x", "p = R.permute_dims(g)", "return R.matmul(p, x)")
    assert groups(trace)[0] == ["t", "g"]
    assert kept(trace) == {"g": "costly before contraction"}


SOFTMAX = (
    "top = R.max(x, axis=1, keepdims=True)",
    "e = R.exp(x - top)",
    "y = e / R.sum(e, axis=1, keepdims=True)",
)
LAYER_NORM = (
    "centred = x - R.mean(x, axis=-1, keepdims=True)",
    "spread = R.sqrt(R.mean(centred * centred, axis=-1, keepdims=True) + R.const(1e-5))",
    "y = centred / spread * b + b",
)

RESTORED_AXES = (
    "e = R.exp(x - R.expand_dims(R.max(x, axis=1), 1))",
    "y = e * R.expand_dims(R.const(1.0) / R.sum(e, axis=1), 1)",
)
ONE_ROW = ("e = R.exp(b - R.max(b))", "y = e / R.sum(e)")
RESHAPED = ("e = R.exp(w - R.reshape(R.max(w, axis=1), (4, 1)))", "y = e * e")


@pytest.mark.parametrize("lines", [SOFTMAX, LAYER_NORM, RESTORED_AXES, ONE_ROW, RESHAPED])
def test_row_reductions_fuse_with_their_consumers(lines):
    fused = fuse(*lines, "return y")[-1].after
    assert len(fused.kernels) == 1
    assert_close(ex.compile(fused)(*INPUTS), ex.interpret(fused, *INPUTS))


def test_groups_that_do_the_same_work_share_a_kernel():
    layers = [f"x = R.matmul(x, w) * R.const({scale})" for scale in (2.0, 2.0, 3.0, 2.0)]
    step = fuse(*layers, "return x")["FuseTIR"]
    assert len(step.after.kernels) == 2
    assert [remark.cause for remark in step.remarks].count("shared kernel") == 2


def test_an_error_in_a_repeated_group_names_its_own_line():
    params = 'b: R.Tensor((4,), "float32"), i: R.Tensor((1,), "int64"), j: R.Tensor((1,), "int64")'
    lines = ["p = R.take(b, i)", "q = R.exp(p)", "r = R.take(b, j)", "s = R.exp(r)"]
    module = graph(params, *lines, "return (q, s)")
    with pytest.raises(ex.RunError, match="Index 9") as caught:
        ex.compile(module, passes=FUSION)(floats(4), np.array([0]), np.array([9]))
    assert caught.value.line == module["main"].bindings[2].span.line


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        (["a = R.exp(x)", "y = a + b", "return (a, y)"], "needed outside"),
        (["a = R.sum(x, axis=0)", "return R.exp(a)"], "not by rows"),
        (["a = R.sum(w, axis=1)", "return w + a"], "other rows"),
        (["a = R.nn.softmax(x)", "return R.permute_dims(a)"], "other rows"),
        (["a = R.nn.softmax(x)", "return R.matmul(a, w)"], "reduction before contraction"),
        (["a = R.exp(x)", "return R.cumsum(a, axis=0)"], "opaque"),
        (["a = R.exp(x)", "t = R.split(a, 2, axis=1)", "return t"], "inexact call"),
        (["a = R.exp(x)", "R.assert_op(R.const(True))", "return a + b"], "far apart"),
    ],
)
def test_remarks_say_why_a_neighbour_stays_apart(lines, cause):
    assert kept(fuse(*lines, pure=False))["a"] == cause


def test_a_read_is_not_moved_past_a_write_in_place():
    bump = """
    @T.prim_func(private=True)
    def bump(a: T.Buffer((4,), "float32")):
        for i in range(4):
            a[i] = a[i] + T.float32(100)
"""
    trace = fuse(
        "c = R.exp(b)",
        "a = c * c",
        f"d = R.call_tir_inplace(cls.bump, (c,), [0], {tensor(4)})",
        "return a + d",
        kernels=bump,
    )
    assert groups(trace) == []
    assert kept(trace)["a"] == "in place"


def test_groups_have_a_size_limit():
    trace = fuse(*["x = x + b"] * (MAX_GROUP_SIZE + 2), "return x")
    assert [len(group) for group in groups(trace)] == [2, MAX_GROUP_SIZE]
    assert list(kept(trace).values()) == ["group full"]


def test_sizes_that_no_argument_reveals_are_passed():
    trace = fuse("n = T.int64()", 'o = R.ones((n, 4), "float32")', "return o + b")
    (kernel,) = trace[-1].after.kernels.values()
    assert [param.name for param in kernel.params][:2] == ["b", "n"]


def test_a_failed_check_in_a_fused_kernel_names_its_own_line():
    params = f"x: {tensor(2, 'k')}, w: {tensor('j', 2)}"
    module = graph(params, "e = R.exp(x)", "m = R.matmul(e, w)", "return R.nn.relu(m)")
    with pytest.raises(ex.RunError, match="k = 5 and j = 3") as caught:
        ex.explore(module, FUSION)[-1].run(floats(2, 5), floats(3, 2))
    assert "R.matmul(e, w)" in str(caught.value)


def test_fusing_twice_changes_no_result():
    once = fuse(*SOFTMAX, "return R.matmul(y, w) + b")[-1].after
    assert_close(ex.explore(once, FUSION)[-1].run(*INPUTS), ex.interpret(once, *INPUTS))


@pytest.mark.parametrize("seed", range(25))
def test_random_graphs_keep_their_result(seed):
    rng = random.Random(seed)
    names, lines = ["x"], []
    for index in range(rng.randint(3, 12)):
        a, c = rng.choice(names[-3:]), rng.choice(names)
        value = rng.choice(
            [
                f"{a} + {c}",
                f"{a} * b",
                f"{a} * R.const(0.5)",
                f"R.tanh({a})",
                f"R.matmul({a}, w)",
                f"R.matmul({a}, R.permute_dims(w))",
                f"R.nn.softmax({a}, axis={rng.randint(0, 1)})",
                f"{a} - R.max({c}, axis={rng.randint(0, 1)}, keepdims=True)",
            ]
        )
        lines.append(f"v{index} = {value}")
        names.append(f"v{index}")
    lines.append(f"return ({names[-1]}, {rng.choice(names)})")
    trace = fuse(*lines)
    for rows in (0, 1, 13):
        inputs = (floats(rows, 4, seed=seed), *INPUTS[1:])
        expected = ex.interpret(trace.source.after, *inputs)
        assert_close(ex.compile(trace.source.after)(*inputs), expected)
        assert np.shape(expected[0]) == (rows, 4)
