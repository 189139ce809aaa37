"""StaticPlanBlockMemory."""

import random

import pytest

import explorer as ex
from explorer import passes as p
from tests.support.compare import assert_close
from tests.support.oracle import tvm_parse, tvm_run
from tests.support.programs import apply, floats, graph, tensor

PARAMS = f"x: {tensor('n', 4)}, y: {tensor('m', 4)}"
EXPLICIT = (p.ToNonDataflow(), p.RemovePurityChecking(), p.CallTIRRewrite())


def planned(*lines, before=(), **options):
    """The step, after checking that it keeps the result at several sizes."""
    module = graph(PARAMS, *lines, **options)
    step = ex.explore(apply(module, p.LegalizeOps(), *before), [p.StaticPlanBlockMemory()])[0]
    ex.assert_structural_equal(ex.parse(step.after.script()), step.after)
    for n, m in [(2, 5), (5, 2), (5, 2), (0, 1)]:
        inputs = floats(n, 4), floats(m, 4, seed=1)
        assert_close(step.run(*inputs), ex.interpret(module, *inputs))
        assert_close(ex.interpret(step.after, *inputs), ex.interpret(module, *inputs))
    return step


def storages(step):
    sizes = (r.why.details["size"] for r in step.remarks if r.cause == "first tenant")
    return [str(size) for size in sizes]


@pytest.mark.parametrize("before", [(), EXPLICIT])
def test_a_chain_needs_two_storages(before):
    step = planned(*["x = R.tanh(x)"] * 7, "return x", before=before)
    assert storages(step) == ["n * 16", "n * 16"]
    assert [r.cause for r in step.remarks].count("reuses") == 4
    assert step.remarks[-1].cause == "escapes"
    inputs = floats(3, 4), floats(1, 4)
    assert_close(tvm_run(tvm_parse(step.after.script()), *inputs), step.run(*inputs))


def test_a_storage_grows_to_fit_unrelated_sizes():
    lines = "s = R.sum(R.exp(x), axis=0)", "return R.exp(R.add(y, s))"
    assert storages(planned(*lines)) == ["max(m * 16, n * 16)"]


def test_a_storage_does_not_grow_by_a_size_that_is_defined_later():
    step = planned(
        "k = T.int64()",
        "s = R.sum(R.exp(x), axis=0)",
        "z = R.match_cast(y, R.Tensor((k, 4), 'float32'))",
        "return R.exp(R.add(z, s))",
    )
    assert not step.changed and {r.cause for r in step.remarks} == {"alone", "escapes"}


@pytest.mark.parametrize(
    ("keeper", "use"),
    [
        (["k = (a,)"], "k[0]"),
        (["k = a"], "k"),
        (["@R.function", "def k():", "    return a"], "k()"),
        (["if R.const(True):", "    k = a", "else:", "    k = x"], "k"),
    ],
)
def test_a_tensor_lives_as_long_as_what_holds_it(keeper, use):
    step = planned("a = R.exp(x)", *keeper, *["x = R.tanh(x)"] * 5, f"return x + {use}")
    assert step.changed


@pytest.mark.parametrize("seed", range(12))
def test_random_graphs_keep_their_result(seed):
    rng = random.Random(seed)
    names, lines = {"x": ["x"], "y": ["y"]}, []
    for index in range(14):
        family, other = rng.sample(list(names.values()), 2)
        a, b = family[-1], rng.choice(family)
        values = [f"{a} - {b}", f"R.tanh({a})", b, f"{a} + R.sum({other[-1]}, axis=0)"]
        lines.append(f"v{index} = {rng.choice(values)}")
        family.append(f"v{index}")
    planned(*lines, f"return ({names['x'][-1]}, {names['y'][-1]}, {rng.choice(names['x'])})")
