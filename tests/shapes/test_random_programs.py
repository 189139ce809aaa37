"""On random programs, what the analysis says is what happens when they run."""

import random

import pytest

import explorer as ex
from explorer.analysis.shapes import satisfying_sizes, summarize
from explorer.ir.graph import Call
from explorer.ir.walk import all_bindings
from explorer.ops import TensorOperator
from tests.shapes.random_shapes import SYMBOLS, make_inputs, random_shape_program
from tests.support.compare import assert_close
from tests.support.random_programs import random_program
from tests.support.sweeps import seeds


def attempt(run, inputs):
    try:
        return run(*inputs)
    except ex.RunError:
        return None


def other_sizes(seed, accepted):
    rng = random.Random(seed)
    yield accepted
    for _ in range(12):
        changed = rng.sample(SYMBOLS, rng.choice([1, 1, 2, 4]))
        yield accepted | {name: rng.randint(0, 6) for name in changed}


@pytest.mark.parametrize("seed", seeds(8, 200))
def test_shapes_and_constraints_match_the_run(seed):
    text, shapes, accepted = random_shape_program(seed)
    mod = ex.parse(text)
    inferred = ex.passes.InferShapes()(mod)
    ex.assert_structural_equal(ex.parse(inferred.script()), inferred)
    summary = summarize(mod, "main")

    for sizes in other_sizes(seed, accepted):
        inputs = make_inputs(shapes, sizes)
        expected = attempt(lambda *args: ex.interpret(mod, *args), inputs)
        actual = attempt(lambda *args: ex.interpret(inferred, *args), inputs)
        assert (actual is None) == (expected is None), (text, sizes)
        known = sizes | dict(zip(("S0", "S1"), inputs[3].shape, strict=True))
        verdicts = [c.holds(known) for c in summary.constraints if not c.conditional]
        if expected is None:
            is_decided = None not in verdicts and len(verdicts) == len(summary.constraints)
            # A branch that can never run is an error of its own, rather than a constraint.
            assert False in verdicts or not is_decided or summary.error, (text, sizes)
            continue
        assert False not in verdicts, (text, sizes)
        assert_close(actual, expected)
        for var, array in zip(mod["main"].body.result.fields, expected, strict=True):
            pairs = zip(summary.concrete(var, known), array.shape, strict=True)
            assert all(size in (None, real) for size, real in pairs), (text, sizes, var)

    assert not summary.broken(satisfying_sizes(mod, "main", dict.fromkeys(SYMBOLS, 5))), text


@pytest.mark.parametrize("seed", seeds(2, 60))
def test_compiled_code_accepts_and_refuses_the_same_sizes(seed):
    text, shapes, accepted = random_shape_program(seed + 1000)
    mod = ex.parse(text)
    lowered = ex.passes.LegalizeOps()(ex.passes.InferShapes()(mod))
    calls = [b.value for b in all_bindings(lowered["main"].body) if isinstance(b.value, Call)]
    assert not any(isinstance(call.callee, TensorOperator) for call in calls), text
    compiled = ex.compile(mod)["main"]
    for sizes in other_sizes(seed, accepted):
        inputs = make_inputs(shapes, sizes)
        expected = attempt(lambda *args: ex.interpret(mod, *args), inputs)
        actual = attempt(compiled, inputs)
        assert (actual is None) == (expected is None), (text, sizes)
        assert_close(actual, expected)


@pytest.mark.parametrize("seed", seeds(8, 150))
def test_programs_with_calls_closures_and_effects_keep_their_meaning(seed):
    example = random_program(seed)
    mod = ex.parse(example.text)
    inferred = ex.passes.InferShapes()(mod)
    ex.assert_structural_equal(ex.parse(inferred.script()), inferred)
    assert summarize(mod, "main").error is None
    assert_close(*(ex.interpret(m, *example.fresh_inputs()) for m in (inferred, mod)))
