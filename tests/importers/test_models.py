"""What a model becomes: its signature, names and shapes, and why one cannot be read."""

import re
import subprocess
import sys
from itertools import pairwise, product
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import helper

import explorer as ex
from explorer.cli import main
from explorer.importers import operators  # noqa: F401
from explorer.importers.table import CONVERTERS
from explorer.shapes import symbols
from tests.support import models
from tests.support.onnx_models import assert_same, model_of, run_onnxruntime
from tests.support.programs import floats, operators_of

ADD = "(float[n, 2] x, float[2] y) => (float[n, 2] z) { z = Add(x, y) }"
SUM = """(float[n, 3] x, int64[1] k, int64[1] unused) => (float[?] y) <int64[1] one = {1}> {
    axes = Sub(k, one)
    y = ReduceSum <keepdims = 0> (x, axes)
}"""


def signature(module):
    return [f"{param.name}: {param.type}" for param in module["main"].params]


def test_the_table_has_every_version_in_force_since_opset_11():
    assert len(CONVERTERS) == 75
    opsets = range(11, onnx.defs.onnx_opset_version() + 1)
    for name, converter in CONVERTERS.items():
        schemas = (onnx.defs.get_schema(name, n) for n in opsets if onnx.defs.has(name, n))
        assert list(converter.versions) == sorted({x.since_version for x in schemas}), name


def test_the_manual_lists_the_table():
    text = (Path(__file__).parents[2] / "docs/onnx.md").read_text()
    listed = re.search(r"^Abs, .*?\.$", text, re.MULTILINE | re.DOTALL)[0]
    assert re.findall(r"\w+", listed) == sorted(CONVERTERS)


@pytest.mark.parametrize("opset", [7, 11, 14, onnx.defs.onnx_opset_version()])
def test_the_version_of_an_operator_counts_and_not_the_opset(opset):
    x, y = floats(3, 2), floats(2)
    assert_same(ex.interpret(ex.from_onnx(model_of(ADD, opset)), x, y), [x + y])


def test_unsupported_operators_are_listed_all_at_once():
    text = """(float[2] x) => (float[2] e) {
        a = Elu(x)  b = Elu(a)  c = com.example.Fancy(b)  d = Clip(c)  e = Gelu(d)
    }"""
    with pytest.raises(ex.ParseError) as caught:
        ex.from_onnx(model_of(text, opset=9))
    listed = "Clip version 6, Elu (2 nodes), Gelu (which opset 9 does not have), com.example.Fancy."
    assert caught.value.message.endswith(listed)
    assert "convert_version(model, 11)" in caught.value.hint


def test_a_version_newer_than_the_table_is_refused(monkeypatch):
    monkeypatch.setitem(CONVERTERS, "Add", CONVERTERS["Add"]._replace(versions=(7, 13)))
    with pytest.raises(ex.ParseError, match="not supported: Add version 14"):
        ex.from_onnx(model_of(ADD))
    with pytest.raises(ex.ParseError, match="has opset 1000"):
        ex.from_onnx(model_of(ADD, 1000))


def test_each_node_is_imported_plainly():
    text = """(float[n, 2] x, float[3, 2] w, float[3] v) => (float[n, 3] z) {
        y = Gemm <transB = 1> (x, w, v)
        z = BatchNormalization(y, v, v, v, v)
    }"""
    found = operators_of(ex.from_onnx(model_of(text)))
    assert found == ["permute_dims", "matmul", "add", "nn.batch_norm"]


def test_shape_arithmetic_leaves_only_symbolic_sizes():
    text = """(float[b, s, 6] x, float[1, s] m) => (float[?, ?, ?] y, float[?, ?, ?] e)
    <int64 one = {1}, int64[1] at = {0}, int64[1] two = {2}, int64[1] rest = {-1}> {
        shape = Shape(x)
        s = Gather(shape, one)
        s1 = Unsqueeze(s, at)
        twice = Mul(s1, two)
        b1 = Shape <end = 1> (x)
        target = Concat <axis = 0> (b1, twice, rest)
        y = Reshape(x, target)
        wanted = Concat <axis = 0> (b1, rest, s1)
        rank = Shape(wanted)
        ones = ConstantOfShape <value = int64[1] {1}> (rank)
        is_kept = Equal(wanted, rest)
        sizes = Where(is_kept, ones, wanted)
        e = Expand(m, sizes)
    }"""
    module = ex.from_onnx(model := model_of(text))
    assert operators_of(module) == ["reshape", "broadcast_to"]
    assert str(module["main"].return_type) == "Tuple(float32(b, s * 2, 3), float32(b, 1, s))"
    inputs = floats(2, 5, 6), floats(1, 5)
    assert_same(ex.compile(module)["main"](*inputs), run_onnxruntime(model, *inputs))


@pytest.mark.parametrize(
    "target", ["n, m, three", "m, three, n", "rest, m", "both, rest", "both, three", "zero, m, n"]
)
@pytest.mark.parametrize("source", ["Identity(x)", "Slice(x, zero, k)"])
def test_a_size_of_0_in_a_reshape_gives_what_onnx_says_or_an_error(target, source):
    model = model_of(f"""(float[a, 3, b] x, int64[1] k) => (float[] y)
    <int64[1] zero = {{0}}, int64[1] three = {{3}}, int64[1] rest = {{-1}}> {{
        v = {source}  n = Shape <end = 1> (v)  m = Shape <start = 2> (v)  both = Mul(n, m)
        target = Concat <axis = 0> ({target})
        y = Reshape(v, target)
    }}""")
    module = ex.from_onnx(model)
    for a, b in product((0, 3), (0, 2)):
        inputs = floats(a, 3, b), np.array([a])
        try:
            expected = run_onnxruntime(model, *inputs)
        except Exception:  # whatever we do with a run that ONNX does not allow
            continue
        try:
            assert_same(ex.interpret(module, *inputs), expected, f"{a}, {b}")
        except ex.RunError as error:
            assert a * b == 0 and "(Reshape)" in str(error)


def test_a_squeeze_without_axes_keeps_a_dynamic_axis_and_checks_it():
    module = ex.from_onnx(model_of("(float[n, 1] x) => (float[n] y) { y = Squeeze(x) }"))
    ex.assert_structural_equal(ex.parse(module.script()), module)
    run = ex.compile(module)["main"]
    assert [run(floats(n, 1)).shape for n in (0, 2)] == [(0,), (2,)]
    with pytest.raises(ex.RunError, match=r"(?s)must not be, but n = 1.*node 0 \(Squeeze\)"):
        run(floats(1, 1))


def test_sizes_can_still_be_read_as_a_tensor():
    text = """(float[n, m] x) => (float[2] y, int64[2] less) <int64 five = {5}> {
        shape = Shape(x)  less = Sub(shape, five)  y = Cast <to = 1> (less)
    }"""
    y, less = ex.compile(ex.from_onnx(model_of(text)))["main"](floats(2, 7))
    assert y.tolist() == less.tolist() == [-3, 2]


def test_padding_that_depends_on_a_size_leaves_plain_sizes():
    pool = 'MaxPool <kernel_shape = [3], strides = [2], auto_pad = "SAME_UPPER">'
    steps = " ".join(f"x{i + 1} = {pool} (x{i})" for i in range(5))
    model = model_of(f"(float[1, 1, n] x0) => (float[?, ?, ?] x5) {{ {steps} }}")
    module = ex.from_onnx(model)
    n, _ = symbols("n m")
    assert ex.shapes.of(module).shape("x5") == (1, 1, (n + 31) // 32)
    assert_same(ex.interpret(module, x := floats(1, 1, 70)), run_onnxruntime(model, x))


def test_a_size_that_grows_long_is_given_a_name_and_keeps_it():
    names = [f"x{i}" for i in range(40)]
    inputs = ", ".join(f"float[n{name}] {name}" for name in names)
    body = f"y = Concat <axis = 0> ({', '.join(names)})  s = Shape(y)  z = ConstantOfShape(s)"
    module = ex.from_onnx(model_of(f"({inputs}) => (float[?] z) {{ {body} }}"))
    for stage in (module, ex.passes.CanonicalizeBindings()(module)):
        assert "R.full(R.shape([S0])" in stage.script()
        assert ex.interpret(stage, *[floats(2)] * 40).shape == (80,)


def test_a_table_of_positions_bounds_the_length():
    text = """(float[n] x) => (float[1, n] y)
    <float[3] table = {1, 2, 3}, int64 zero = {0}, int64 one = {1}, int64[1] at = {0}> {
        n = Size(x)  positions = Range(zero, n, one)  row = Unsqueeze(positions, at)
        y = Gather(table, row)
    }"""
    module = ex.from_onnx(model_of(text))
    analysis = ex.shapes.of(module)
    analysis.infer_all()
    assert [constraint.text for constraint in analysis.constraints] == ["n <= 3"]
    run = ex.compile(module)["main"]
    assert run(floats(2)).tolist() == [[1, 2]]
    with pytest.raises(ex.RunError, match=r"n <= 3\), but n = 4"):
        run(floats(4))


def test_every_shape_of_minilm_is_resolved_and_its_limit_explained():
    module = ex.load(models.minilm())
    analysis = ex.shapes.of(module)
    analysis.infer_all()
    shapes = (analysis.shape(binding.var) for binding in module["main"].bindings)
    named = {str(size) for shape in shapes for size in shape if not isinstance(size, int)}
    assert named == {"batch_size", "sequence_length"}

    [limit] = analysis.constraints
    assert (limit.text, limit.span.node.name) == ("sequence_length <= 512", "/embeddings/Add_1")
    _, length = symbols("batch_size sequence_length")
    proof = analysis.explain("is_at_most", length, 512)
    assert proof.verdict == "proved" and "min(sequence_length, 512)" in proof.steps[0].rule
    assert not analysis.is_at_most(length, 511)
    assert str(limit.span) == "model.onnx, node /embeddings/Add_1"
    assert "(node /embeddings/Slice)" in str(analysis.explain("embeddings_slice", 1))
    with pytest.raises(ex.RunError, match=r"(?s)sequence_length = 513.*node /embeddings/Add_1"):
        ex.interpret(module, *models.sentences(1, 513))

    [query] = (b for b in module["main"].bindings if b.var.name == "layer3_query_matmul")
    assert query.span.node.layer == ("encoder", "layer.3", "attention", "self", "query")


def test_axes_that_only_a_run_can_tell_ask_for_constants():
    with pytest.raises(ex.ShapeError, match=r"(?s)`axes` must be known.*constants=\{'k': \.\.\.\}"):
        ex.from_onnx(model_of(SUM))
    module = ex.from_onnx(model_of(SUM), constants={"k": [2]})
    assert signature(module) == ["x: float32(n, 3)", "unused: int64(1,)"]
    assert ex.interpret(module, np.ones((2, 3), "float32"), np.zeros(1, "int64")).tolist() == [3, 3]


@pytest.mark.parametrize(
    ("constants", "message"),
    [
        ({"kk": [1]}, "`kk`, which is not an input"),
        ({"k": [1.5]}, "must be an array of int64"),
        ({"k": "one"}, "must be an array of int64"),
        ({"k": [[1], [2, 3]]}, "must be an array of int64"),
        ({"k": [1, 2]}, r"has the shape \(2,\)"),
        ({"k": 1}, r"has the shape \(\)"),
        ([1], "must map names to arrays"),
    ],
)
def test_constants_are_checked(constants, message):
    with pytest.raises(ex.ExplorerError, match=message):
        ex.from_onnx(model_of(SUM), constants)


def test_a_constant_settles_the_sizes_that_it_names():
    model = model_of("(float[n] x, float[n] y) => (float[n] z) { z = Add(x, y) }")
    assert signature(ex.from_onnx(model, {"y": floats(3)})) == ["x: float32(3,)"]


def test_an_input_with_an_initializer_is_a_weight_that_constants_may_replace():
    model = model_of("(float[2] x, float[2] w = {1, 2}) => (float[2] y) { y = Add(x, w) }")
    zeros = np.zeros(2, "float32")
    assert ex.interpret(ex.from_onnx(model), zeros).tolist() == [1, 2]
    assert ex.interpret(ex.from_onnx(model, {"w": [5, 6]}), zeros).tolist() == [5, 6]


def test_outputs_may_be_inputs_weights_repeats_or_left_out():
    text = """(float[1, 2] x) => (float[1, 2] x, float[2] w, float[1, 1] inverse, float[1, 2] x)
    <float[2] w = {1, 2}> { y, , inverse = LayerNormalization <epsilon = 0.0> (x, w) }"""
    results = ex.compile(ex.from_onnx(model_of(text)))["main"](np.float32([[0, 4]]))
    assert [x.tolist() for x in results] == [[[0, 4]], [1, 2], [[0.5]], [[0, 4]]]


def test_batch_norm_of_opset_9_trains_if_it_has_more_outputs():
    text = """(float[2, 1] x, float[1] p) => (float[2, 1] y, float[1] m, float[1] v) {
        y, m, v = BatchNormalization <epsilon = 0.0, momentum = 0.75> (x, p, p, p, p)
    }"""
    results = ex.interpret(
        ex.from_onnx(model_of(text, 11)), np.float32([[1], [5]]), np.float32([1])
    )
    assert [x.ravel().tolist() for x in results] == [[0, 2], [1.5], [1.75]]


def test_any_name_becomes_an_identifier():
    names = [
        "input.1",
        "input:1",
        "class",
        "R",
        "7",
        "<b>\n'é",
        "/a/layer.0/b/Relu_output_0",
        "main",
    ]
    nodes = [helper.make_node("Relu", [a], [b], b) for a, b in pairwise(names)]
    x = helper.make_tensor_value_info(names[0], 1, ["batch size", None, None, -1, "n + 1", "R"])
    graph = helper.make_graph(nodes, "g", [x], [helper.make_empty_tensor_value_info(names[-1])])
    module = ex.from_onnx(helper.make_model(graph))

    sizes = "batch_size, input_1_dim1, input_1_dim2, input_1_dim3, n_1, R_1"
    assert signature(module) == [f"input_1: float32({sizes})"]
    found = [binding.var.name for binding in module["main"].bindings]
    assert found == ["input_1_1", "class_", "R_2", "relu_7", "b_n_é", "layer0_b_relu", "main_1"]
    assert len(module["main"].span.source.lines) == len(names) + 2
    ex.assert_structural_equal(ex.parse(module.script()), module)


def test_node_names_stand_in_for_lines():
    text = """(float[n, 2] x, float[m, 3] y) => (float[?, ?] z) {
        ["/block/first"] a = Relu(x)  ["/block/second"] b = Relu(x)  ["/head/Add"] z = Add(a, %s)
    }"""
    [remark] = ex.explore(ex.from_onnx(model_of(text % "b")))["EliminateCommonSubexpr"].remarks
    assert str(remark).startswith("node /block/second: ")
    with pytest.raises(ex.ShapeError) as caught:
        ex.from_onnx(model_of(text % "y"))
    assert "--> the model, node /head/Add\n 6 | z = Add(a, y)  # /head/Add" in str(caught.value)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("(float[] x) => (float[] y) { y = Relu(x) }", "`x` has no rank"),
        ("(string[2] x) => (string[2] x) {}", "STRING is not supported"),
        ("(seq(float[2]) x) => (float[2] x) {}", "must be a plain tensor"),
        ("(float[2] x) => (float[2] y) { y = Relu(z) }", "earlier node gives `z`"),
        ("(float[2] x) => (float[2] x) { x = Relu(x) }", "`x` is defined twice"),
        ("(float[2] x) => (float[2] y) { y = Relu <k = 1> (x) }", "no attribute `k`"),
        ("(float[2] x) => (float[2] y) { y = Concat(x) }", "needs the attribute `axis`"),
        ("(float[2] x) => (float[2] y) { y = Add(x) }", "has the inputs A, B, but is given 1"),
        ("(bool[2] x) => (bool[2] y) { y = Exp(x) }", "does not take bool"),
        ("(int64[1] k) => (float[] y) { x = ConstantOfShape(k) y = Squeeze(x) }", "whether S0 is"),
        ("(float[2] x, int64[n] s) => (float[] y) { y = Reshape(x, s) }", "length of `shape`"),
    ],
)
def test_a_faulty_model_is_explained(text, message):
    with pytest.raises(ex.ExplorerError, match=message):
        ex.from_onnx(model_of(text))


@pytest.mark.parametrize(
    ("node", "integers"),
    [
        ("Gather(x, k)", [2, 0]),
        ("Gather(x, k)", [0, -3]),
        ("GatherND(x, k)", [0, 3]),
        ("Reshape(x, k)", [4, -1]),
        ("Reshape(x, k)", [-2, -3]),
        ("Expand(x, k)", [3, 3]),
        ("Tile(x, k)", [-1, 1]),
        ("ConstantOfShape(k)", [-1, 1]),
        ("ConstantOfShape(k)", [2**40, 2**40]),
        ("Slice(x, k, k, , k)", [0, 1]),
    ],
)
def test_bad_integers_stop_the_run(node, integers):
    model = model_of(f"(float[2, 3] x, int64[2] k) => (float[] y) {{ y = {node} }}")
    run = ex.compile(ex.from_onnx(model))["main"]
    with pytest.raises(ex.RunError, match=r"node 0 \("):
        run(floats(2, 3), np.array(integers))


def test_a_long_chain_is_imported():
    chain = "".join(f"v{i + 1} = Relu(v{i}) " for i in range(3000))
    module = ex.from_onnx(model_of(f"(float[n] v0) => (float[n] v3000) {{ {chain} }}"))
    assert len(module["main"].bindings) == 3000


def test_a_path_will_do_everywhere(tmp_path, capsys):
    onnx.save(model_of(ADD), path := tmp_path / "my modèle.ONNX", format="protobuf")
    x, y = floats(3, 2), floats(2)
    assert ex.structural_equal(ex.explore(str(path), []).source.after, ex.load(path))
    assert_same(ex.compile(path)["main"](x, y), [x + y])
    assert_same(ex.compile(model_of(ADD))["main"](x, y), [x + y])
    assert signature(ex.load(path, constants={"y": y})) == ["x: float32(n, 2)"]
    assert main(["show", str(path), "--passes", "LegalizeOps"]) == 0
    assert "R.add(x, y)" in capsys.readouterr().out


@pytest.mark.parametrize(("package", "extra"), [("onnx", "onnx"), ("torch", "torch")])
def test_a_missing_extra_is_named(package, extra, monkeypatch):
    monkeypatch.setitem(sys.modules, package, None)
    with pytest.raises(ex.ExplorerError, match=rf'pip install "\.\[{extra}\]"'):
        ex.load("model.onnx") if extra == "onnx" else ex.from_torch(None, ())


def test_nothing_is_imported_until_it_is_used():
    code = "import explorer as ex, sys; ex.load, ex.from_torch, ex.explore; print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    )
    assert "explorer.importers" in loaded.stdout.split()
    assert not {"onnx", "torch"} & set(loaded.stdout.split())
