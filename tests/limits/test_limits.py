"""Past a limit, a program is refused soon and in little memory. Just within it, it works."""

import json
import re
import subprocess
import sys

import numpy as np
import pytest

import explorer as ex
from explorer import te
from explorer.importers import files
from explorer.interpreter import kernels, machine
from explorer.ir import limits as ir_limits
from explorer.ops import join
from explorer.passes.functions import inlined_size as inlining
from explorer.script import limits
from explorer.script import relax as R
from explorer.symbolic import dim
from tests.limits.too_large import CASES, calls, function, nested_ifs, repeated
from tests.support.programs import ROOT

X = np.arange(4, dtype="float32")


@pytest.fixture(scope="module")
def outcomes():
    command = [sys.executable, "-m", "tests.limits.too_large"]
    lines = subprocess.check_output(command, cwd=ROOT, text=True).splitlines()
    return {name: outcome for name, _, outcome in map(json.loads, lines)}


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces a cap on memory")
@pytest.mark.parametrize("name", CASES)
def test_too_large_is_refused(outcomes, name):
    assert outcomes[name].startswith("refused: ") and len(outcomes[name]) < 1000
    assert "failed with" not in outcomes[name] and "not defined" not in outcomes[name]


STATED = {
    "Text": [limits.SOURCE_CHARACTERS, limits.WEIGHT_CHARACTERS],
    "An ONNX file": [files.MOST_BYTES, files.MOST_DENSE],
    "Nesting of statements": [ir_limits.NESTING],
    "Nesting of an expression": [limits.EXPRESSION_DEPTH],
    "An integer": [limits.INTEGER_BITS],
    "A computed list": [limits.ELEMENTS],
    "All computing": [limits.STEPS],
    "Rank": [ir_limits.RANK],
    "A tuple": [ir_limits.TUPLE_FIELDS, ir_limits.NESTING],
    "A scalar formula": [ir_limits.FORMULA_PARTS, ir_limits.FORMULA_DEPTH],
    "A symbolic size": [dim.MAX_ATOMS, dim.MAX_DEPTH],
    "Pieces": [join.MOST_SECTIONS],
    "A function after inlining": [inlining.MOST_BINDINGS, inlining.DEEPEST_NESTING],
    "Calls of graph functions": [machine.MAX_CALL_DEPTH],
    "Calls of kernels": [kernels.MAX_CALL_DEPTH],
}


def test_the_page_states_the_limits_that_are_enforced():
    page = (ROOT / "docs/limits.md").read_text(encoding="utf-8")
    rows = re.findall(r"(?m)^\| (.*?) \| (.*?) \|", page.partition("\n## ")[0])[1:]
    assert len(rows) == len(STATED)
    for (subject, text), (start, numbers) in zip(rows, STATED.items(), strict=True):
        assert subject.startswith(start)
        assert re.findall(r"\d(?:[\d,]*\d)?", text) == [f"{n:,}" for n in numbers], subject


def test_the_deepest_program_can_be_printed_read_back_and_run():
    module = ex.parse(nested_ifs(ir_limits.NESTING - 2))
    assert ex.structural_equal(ex.parse(module.script()), module)
    result = ex.compile(module)(np.array(True), X, (1, 1, 1, 1))
    np.testing.assert_allclose(result, np.exp(X), rtol=1e-6)


def test_the_deepest_formula_can_be_printed_and_run():
    A, count = te.placeholder((4,), "float32"), ir_limits.FORMULA_DEPTH - 1
    B = te.compute((4,), lambda i: repeated(lambda y: y + A[i], count, A[i]))
    kernel = te.create_prim_func([A, B])
    assert kernel.script().count(" + ") == count
    ex.compile(kernel)(X, result := np.empty_like(X))
    np.testing.assert_array_equal(result, X * (count + 1))


@pytest.mark.parametrize(
    ("lines", "total"),
    [
        (["z = [1.0] * 10 ** 6", "y = R.const(z)"], 10**6),
        (["y = R.const(np.ones((1000, 1000)) + np.ones(1000))"], 2 * 10**6),
        (["z = list(range(5000))", "y = R.const([z[i] // 4000 for i in range(len(z))])"], 1000),
        (["y = R.const(2 ** 2047 * 2 ** 2047 >> 4093)"], 2),
    ],
)
def test_the_largest_values_can_be_computed(lines, total):
    assert ex.parse(function(*lines))["main"].bindings[0].value.array.sum() == total


def test_the_users_own_arrays_are_not_counted():
    text = function("ys = [R.const(w) for w in weights]", "y = R.stack(ys[:2])")
    module = ex.parse(text, names={"weights": [np.ones(10**6, "int8")] * 50})
    assert module["main"].bindings[0].var.type.shape == (2, 10**6)


def test_a_builder_takes_calls_nested_to_any_depth():
    builder, x = ex.BlockBuilder(), ex.Var("x", R.Tensor((4,), "float32"))
    with builder.function("main", [x]):
        builder.emit_func_output(repeated(lambda y: y + y - x, 1500, x))
    np.testing.assert_array_equal(ex.interpret(builder.get(), X), X)


def test_an_index_that_blows_up_is_compiled_as_written():
    turn = ["x = R.permute_dims(R.reshape(x, (2, 2)))", "x = R.reshape(x, (4,))"]
    trace = ex.explore(function(*turn * 30))
    assert "too long to study" in str(trace["Vectorize"].remarks)
    assert trace.last.run(np.array(True), X, (1, 1, 1, 1)).tolist() == [0, 1, 2, 3]


def test_calls_nest_deeper_than_pythons():
    np.testing.assert_array_equal(ex.interpret(ex.parse(calls(1100, "f(x)")), X), np.exp(X))


@pytest.mark.parametrize(
    "step", ["R.flatten(y * R.expand_dims(y, 1))", "R.strided_slice(y, [0], [b], [d - e], [2])"]
)
def test_an_inferred_size_that_blows_up_is_given_up_and_not_refused(step):
    text = function("y = R.ones((a,), 'int8')", *[f"y = {step}"] * 30).replace(
        "return x", "return y"
    )
    module = ex.passes.InferShapes()(ex.parse(text))
    assert len(module.script()) < 200_000
    assert ex.interpret(module, np.array(True), X, (1, 0, 2, 1)).tolist() == [1]


def test_a_comprehension_can_spell_a_causal_mask():
    mask = "[[1.0 if j <= i else 0.0 for j in range(256)] for i in range(256)]"
    program = ex.parse(f"@R.function\ndef main():\n    return R.const({mask}, 'float32')")
    assert (ex.interpret(program) == np.tri(256)).all()
