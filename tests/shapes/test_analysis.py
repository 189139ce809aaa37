"""The analysis of programs, through `explorer.shapes`."""

import copy
import gc
import weakref

import pytest

import explorer as ex
from explorer.analysis.shapes.rules import RULES
from explorer.shapes import (
    NULL,
    Analysis,
    DimSpec,
    ListRecord,
    TensorArrayRecord,
    TensorRecord,
    bcast,
    minimum,
    symbols,
)
from tests.shapes.programs import program

n, m, k, j, h, w, batch, S0, S1 = symbols("n m k j h w batch S0 S1")
FOREIGN = 'R.call_pure_packed("my_op", x, ty_args=R.Tensor(ndim=1, dtype="float32"))'


def analyse(params, *lines, **options):
    return ex.shapes.of(program(params, *lines, **options))


@pytest.mark.parametrize(
    ("a", "b", "call", "shape", "constraints"),
    [
        (("n", 1), ("m",), "R.add(a, b)", (n, m), []),
        (("n", 4), ("m", 4), "R.add(a, b)", (bcast(n, m), 4), ["n broadcasts with m"]),
        (("n", "k"), ("j", 8), "R.matmul(a, b)", (n, 8), ["k == j"]),
        (("n", 4), (1, "m"), "R.concat([a, b])", (n + 1, 4), ["m == 4"]),
        (("n", 12), (), "R.reshape(a, (-1, 4))", (3 * n, 4), []),
        (("n", 6), (), "R.reshape(a, (-1, 4))", (3 * n // 2, 4), ["n * 3 % 2 == 0"]),
        (("n",), (), "R.strided_slice(a, [0], [0], [512])", (minimum(n, 512),), []),
        ((1, 2, "n"), (4, 2, 3), "R.nn.conv1d(a, b)", (1, 4, n - 2), None),
        (("n", 3), (), "R.unique(a)", (S0,), []),
        (("n", 3), (), "R.nonzero(a)", (2, S0), []),
    ],
)
def test_operator_rules(a, b, call, shape, constraints):
    sa = analyse({"a": a, "b": b}, f"y = {call}", "return y")
    assert sa.shape("y") == shape
    assert constraints is None or [c.text for c in sa.constraints] == constraints


def test_sizes_that_depend_on_data_are_bounded_and_distinct():
    sa = analyse({"x": (5, 3)}, "a = R.unique(x)", "b = R.unique(x)", "return (a, b)")
    assert (sa.shape("a"), sa.shape("b")) == ((S0,), (S1,))
    assert sa.range(S0) == (0, 15)


def test_position_embeddings_bound_the_length():
    lines = ["n = T.int64()", "p = R.strided_slice(table, [0], [0], [n])", "y = R.add(x, p)"]
    sa = analyse({"x": ("n", 8), "table": (512, 8)}, *lines, "return y")
    assert sa.shape("y") == (n, 8) and sa.range(n) == (0, 512)


def test_data_flows_into_a_reshape():
    sa = analyse(
        {"x": ("n", "m", 4)},
        "s = R.shape_to_tensor(R.shape_of(x))",
        'a = R.astype(R.astype(R.take(s, R.const(0, "int64")), "int32"), "int64")',
        "b = R.squeeze(R.strided_slice(s, [0], [1], [2]), axis=[0])",
        'new = R.concat([R.expand_dims(R.multiply(a, b), 0), R.const([4], "int64")])',
        "y = R.reshape(x, R.tensor_to_shape(new))",
        'small = R.astype(R.add(s, R.const(200, "int64")), "int8")',
        "return y",
    )
    assert sa["s"] == TensorRecord((3,), (n, m, 4)) and sa.data("a") == [n]
    assert sa.shape("y") == (m * n, 4) and sa.data("y") is None
    assert sa.data("small")[2] == -52 and sa.data("small")[0] != n + 200


def test_contents_that_may_be_overwritten_are_not_known():
    lines = [
        "s = R.shape_to_tensor(R.shape_of(x))",
        "t = (s,)",
        'R.call_packed("f", t, ty_args=R.Tuple())',
    ]
    sa = analyse({"x": ("n",)}, *lines, "return s", decorator="@R.function(pure=False)")
    assert sa["s"] == TensorRecord((1,))


@pytest.mark.parametrize(("shape", "data"), [((), []), ((2,), [1]), ((n,), [1]), ((1, 1), [1])])
def test_data_must_fit_its_shape(shape, data):
    with pytest.raises(ex.ShapeError):
        TensorRecord(shape, data)


def test_records_of_every_kind_follow_substitutions():
    sa = Analysis()
    sa["list"] = ListRecord([TensorRecord((2,), [n, -1]), TensorArrayRecord((bcast(n, m),))])
    sa["null"] = NULL
    assert not sa.is_static("list") and not sa.is_static("null")
    sa.add_equal(n, 3)
    assert sa["list"] == ListRecord([TensorRecord((2,), [3, -1]), TensorArrayRecord((3,))])
    assert sa.is_static("list")


def test_named_input_dimensions():
    sa = analyse({"x": 2, "y": 1, "z": 3}, "return x")
    assert [str(sa.shape(name)) for name in "xy"] == ["(S0, S1)", "(S2,)"]
    sa.set_dim_specs([DimSpec("batch", [("x", 0)], max=64)])
    sa.set_dim_specs([DimSpec("batch", [("x", 0), ("y", 0)])])
    sa.append_dim_specs([DimSpec("three", [("x", 1), ("z", 1)], min=3, max=3)])
    assert sa.shape("x") == (S0, S1)
    sa.reset()
    assert [sa.shape(name) for name in "xyz"] == [(batch, 3), (batch,), (S0, 3, S1)]
    assert sa.input_dims("y") == [(0, batch)] and sa.range(batch) == (1, 2**31 - 1)
    for bad in (("nope", 0), ("y", 1)):
        with pytest.raises(ex.ShapeError):
            sa.append_dim_specs([DimSpec("other", [bad])])
    with pytest.raises(ex.ShapeError):
        analyse({"x": 1}, "return x").input_dims("x")


def test_inference_is_on_demand():
    mod = program(
        {"x": ("n", 4)}, "a = R.exp(x)", "b = R.nn.relu(a)", "c = R.tanh(x)", "return (b, c)"
    )
    sa = ex.shapes.of(mod)
    assert sa.shape("b") == (n, 4) and sa.has("a") and not sa.has("c")
    notes = [
        line.split("  # ")[1]
        for line in mod.script(annotate=sa.print_hook).splitlines()
        if " = R." in line
    ]
    assert notes == ["shape[n, 4], data[NULL]"] * 2 + ["()"] and not sa.has("c")
    sa["x"], sa["a"] = (m, 4), (1,)
    sa.add_equal(m, 2)
    sa.infer_all()
    assert sa.shape("a") == sa.shape("c") == (m, 4)


def test_a_deep_chain_needs_no_recursion():
    lines = [f"x{i + 1} = R.exp(x{i})" for i in range(1500)]
    sa = analyse({"x0": ("n",)}, *lines, "return x1500")
    assert sa.shape("x1500") == (n,) and len(sa.explain("x1500", 0).steps) == 2


def test_facts_of_a_branch_stay_there():
    sa = analyse(
        {"c": 'R.Tensor((), "bool")', "x": ("n", "k"), "v": ("j", 8)},
        "e = R.exp(x)",
        "if c:",
        "    y = R.matmul(e, v)",
        "else:",
        "    y = R.concat([x, x], axis=1)",
        "return y",
    )
    assert sa.shape("y") == (n, S0) and sa.has("e")
    assert not sa.is_equal(k, j)
    assert [(c.text, c.conditional) for c in sa.constraints] == [("k == j", True)]


def test_calls_bring_their_shapes_and_constraints():
    mod = ex.parse("""
@I.ir_module
class Module:
    @R.function(private=True)
    def both(a: R.Tensor(("p",), "float32"), b: R.Tensor(("q",), "float32")):
        return R.add(a, b)

    @R.function
    def main(x: R.Tensor(("n",), "float32"), y: R.Tensor(("m",), "float32")):
        z = Module.both(x, y)

        @R.function
        def longer(t: R.Tensor(ndim=1, dtype="float32")):
            return R.concat([t, x])

        u = longer(z)
        return u
""")
    sa = ex.shapes.of(mod)
    assert sa.shape("u") == (bcast(n, m) + n,)
    assert [(c.text, c.line) for c in sa.constraints] == [("n broadcasts with m", 6)]


def test_a_size_that_grows_too_long_gets_a_name():
    params = {f"p{i}": (f"n{i}",) for i in range(120)}
    lines = [f"p0 = R.concat([p0, R.add(p{i}, p{i + 1})])" for i in range(1, 119)]
    mod = program(params, *lines, "return p0")
    (size,) = ex.shapes.of(mod).shape(mod["main"].body.result)
    assert "S" in str(size) and len(str(size)) < 400


def test_an_operator_without_a_rule_warns_once_and_gets_fresh_sizes():
    sa = analyse({"x": ("n",)}, f"a = {FOREIGN}", f"b = {FOREIGN}", "return (a, b)")
    with pytest.warns(UserWarning, match="my_op") as caught:
        assert (sa.shape("a"), sa.shape("b")) == ((S0,), (S1,))
    assert len(caught) == 1
    sa.cache.set("my_op", {}, [(n,)], (2 * n,))
    sa.infer_all()
    assert sa.shape("a") == (2 * n,)


def test_a_rule_of_your_own(monkeypatch):
    monkeypatch.setitem(RULES, "my_op", None)

    @ex.shapes.rule("my_op")
    def my_op(ctx, x):
        ctx.add_greater_than_one(x.shape[0])
        return x.shape

    sa = analyse({"x": ("n",)}, f"a = {FOREIGN}", "return a")
    assert sa.shape("a") == (n,)
    assert [(c.text, c.operator, c.line) for c in sa.constraints] == [("n >= 2", "my_op", 3)]
    ex.shapes.rule("my_op")(lambda ctx, x: None)
    with pytest.raises(ex.ShapeError, match="my_op"):
        sa.infer_all()


def test_the_cache():
    lines = ["a = R.exp(x)", "b = R.exp(x)", "c = R.sum(x, axis=0)", "d = R.sum(x, axis=1)"]
    sa = analyse({"x": ("n", 4)}, *lines, "return a")
    sa.infer_all()
    assert len(sa.cache) == 3
    assert sa.cache.get("sum", {"keepdims": False, "axis": 1}, [(n, 4)]) == TensorRecord((n,))
    assert sa.cache.get("exp", {}, [(m, 4)]) is None
    sa.add_equal(n, 5)
    assert sa.cache.get("exp", {}, [(5, 4)]) == TensorRecord((5, 4))
    sa.cache.set("exp", {}, [(5, 4)], (1,))
    assert sa.cache.get("exp", {}, [(n, 4)]) == TensorRecord((1,)) and len(sa.cache) == 3
    sa.cache.clear()
    assert len(sa.cache) == 0


def test_a_hit_replays_the_facts():
    branches = ["if c:", "    y = R.matmul(x, v)", "else:", "    y = R.matmul(x, v)"]
    params = {"c": 'R.Tensor((), "bool")', "x": ("n", "k"), "v": ("j", 8)}
    sa = analyse(params, *branches, "z = R.matmul(x, v)", "return z")
    sa.infer_all()
    assert len(sa.cache) == 1 and [c.line for c in sa.constraints] == [4, 6, 7]


def test_queries():
    params = {"x": ("n", "m", 4), "y": ("m * n", 4), "z": ("4 * n", "m")}
    sa = analyse({**params, "u": "R.Tensor", "v": "R.Tensor", "s": (2, 3)}, "return x")
    assert sa.is_equal(n + n, 2 * n) and not sa.is_broadcastable(n, m)
    assert not sa.is_shape_equal("y", "z") and not sa.is_shape_equal("x", "y")
    assert sa.product("x", [0, 2]) == 4 * n and sa.product("x", []) == 1
    assert sa.is_product_equal("x", range(2), "y", [0]) and sa.is_same_numel("x", "z")
    assert not sa.is_product_equal("s", [0], "s", [1])
    assert sa.is_shape_equal("u", "u") and not sa.is_shape_equal("u", "v")
    assert not sa.is_same_numel("u", "v")
    assert sa.explain("is_shape_equal", "y", "z").verdict == "refuted"
    with pytest.raises(ex.ShapeError, match="no axis 3"):
        sa.product("x", [3])
    sa["u"], sa["v"] = TensorRecord((1,), [n]), TensorRecord((1,), [m])
    assert sa.is_shape_equal("u", "v")


def test_sharing_and_layouts():
    sa = analyse({"x": ("n", 3, "h", "w"), "v": (2,)}, "a = R.exp(x)", "b = R.exp(a)", "return b")
    sa.share("a", "b")
    sa.update_layout("a", "NCHW", "NHWC")
    assert not sa.has("a") and not sa.has("b")
    sa.share("x", "b")
    sa.update_layout("b", "NCHW", "NHWC")
    assert sa.shape("b") == (n, h, w, 3) and not sa.has("a")
    sa.update_layout("b", "NHWC", "NCHW")
    assert sa.shape("b") == (n, 3, h, w)
    for args in (("v", "NCHW", "NHWC"), ("b", "NCHW", "HWCN")):
        with pytest.raises(ex.ShapeError):
            sa.update_layout(*args)


def test_importing_constraints():
    source = analyse({"x": 3}, "y = R.exp(x)", "return y")
    source.infer_all()
    source.add_equal(S1, S0)
    source.add_range(S0, 2, 9)
    sa = Analysis()
    sa.import_constraints(source)
    assert sa.simplify(S1) == S0 and sa.range(S1) == (2, 9) and sa.has_range(S0)
    assert len(sa.cache) == 1 and not sa.has("y") and str(sa.fresh()) == "S3"
    sa.add_equal(S0, 5)
    assert source.range(S0) == (2, 9)
    with pytest.raises(ex.ShapeError, match="unused"):
        sa.import_constraints(source)


@pytest.mark.parametrize("pick", [lambda mod: mod, lambda mod: mod["main"]])
def test_one_analysis_for_each_program_held_weakly(pick):
    held = pick(program({"x": ("n",)}, "y = R.exp(x)", "return y"))
    sa = ex.shapes.of(held)
    sa.infer_all()
    assert ex.shapes.of(held) is sa and ex.shapes.of(copy.copy(held)) is not sa
    reference = weakref.ref(held)
    del held
    gc.collect()
    assert reference() is None


CHAIN = {"x": ("n", "k"), "v": ("j", 8), "u": (2, "j"), "t": (1, 64), "s": ("m",)}
CHAIN_LINES = [
    "z = R.add(s, R.sum(x, axis=1))",
    "a = R.matmul(x, v)",
    "b = R.exp(u)",
    "c = R.concat([b, t])",
]


def test_an_explanation_has_only_the_reasons_used():
    sa = analyse(CHAIN, *CHAIN_LINES, "return c")
    sa["z"], sa["b"], sa["a"], sa["c"]
    assert str(sa.explain("is_equal", k, 64)).splitlines() == [
        "proved: k == 64",
        "1. k == j    matmul: the inner dimensions must match (line 4)",
        "2. j == 64   concat: axis 1 must match (line 6)",
        "3. k == 64   from 1 and 2",
    ]
    sa.infer_all()
    assert [step.line for step in sa.explain("is_equal", k, 64).steps] == [4, 6, None]
    assert [step.line for step in sa.explain("x", axis=1).steps] == [None, 4, 6, None]
    assert "k == 64" in sa.explain("is_equal", k, 64)._repr_html_()
    assert "&gt;= 2" in sa.explain("is_greater_than_one", k)._repr_html_()


@pytest.mark.parametrize("operand", ["u", "R.exp(u)"])
def test_a_contradiction_shows_both_lines(operand):
    params = {"u": (2, "j"), "t": (1, 64), "v": (5, 3)}
    sa = analyse(params, "c = R.concat([u, t])", f"d = R.matmul({operand}, v)", "return d")
    with pytest.raises(ex.ShapeError) as caught:
        sa.infer_all()
    assert caught.value.line == 4
    assert "R.concat([u, t])" in str(caught.value) and "R.matmul(" in str(caught.value)
    assert sa.simplify(j) == 64 and not sa.has("d")


@pytest.mark.parametrize("result", [(1, 2), [(n,), (n,)]])
def test_a_rule_must_agree_with_the_declared_type(monkeypatch, result):
    monkeypatch.setitem(RULES, "my_op", lambda ctx, x: result)
    with pytest.raises(ex.ShapeError, match="its shape rule gives") as caught:
        analyse({"x": ("n",)}, f"a = {FOREIGN}", "return a").infer_all()
    assert caught.value.line == 3


@pytest.mark.parametrize(
    "misuse",
    [
        lambda sa: DimSpec(n, [("x", 0)]),
        lambda sa: DimSpec("batch", None),
        lambda sa: DimSpec("batch", [("x", 0)], max=None),
        lambda sa: sa.set_dim_specs(DimSpec("batch", [("x", 0)])),
        lambda sa: sa.append_dim_specs(["batch"]),
        lambda sa: sa.product("x", 0),
        lambda sa: sa.import_constraints("x"),
        lambda sa: sa.__setitem__("x", (-1, 3)),
    ],
)
def test_misuse_is_a_shape_error_that_changes_nothing(misuse):
    sa = analyse({"x": 2}, "return x")
    before = sa.dump()
    with pytest.raises(ex.ShapeError):
        misuse(sa)
    assert sa.dump() == before


def test_an_instance_of_a_constraint_shows_what_is_divided():
    sa = analyse({"x": ("n",)}, "y = R.reshape(x, (-1, 2))", "return y")
    sa.infer_all()
    (even,) = sa.constraints
    assert (even.instance({"n": 13}), even.instance({})) == ("13 % 2 == 0", "n % 2 == 0")
