"""Passes that users write, with public names only."""

import pytest

import explorer as ex
from explorer.ir import Call
from explorer.passes.by_name import passes_named
from explorer.script import relax as R
from tests.support.passes import check, main, module


def test_a_pass_matches_on_the_ir_and_builds_with_the_script_operators():
    @ex.graph_pass
    def square(rw):
        for binding in rw.bindings():
            match binding.value:
                case Call(op, (a, b)) if op.name == "multiply" and a is b:
                    rw.replace(binding, R.square(R.abs(a)), "Both operands are the same.")

    before, after = main("r = R.multiply(x, x)\nreturn r"), main("return R.square(R.abs(x))")
    outcome = check(square, before, after, ["rewritten r: note"], like_tvm=False)
    made, kept = outcome.after["main"].bindings
    assert outcome.parents[made.id] == (kept.id,) == (outcome.before["main"].bindings[0].id,)


@pytest.mark.parametrize(
    ("mistake", "words"),
    [
        (lambda rw, b: rw.erase(b, "No."), "made the module ill-formed"),
        (lambda rw, b: rw.replace(b, 3, "No."), "Expected a graph value"),
        (lambda rw, b: rw.replace(b.var, b.value, "No."), "Expected the binding"),
        (lambda rw, b: rw.keep(b.var, "No."), "Expected the binding"),
        (lambda rw, b: rw.alias(b, R.const(1.0), "No."), "Expected a variable"),
        (lambda rw, b: rw.forward(b, b.value, "No."), "only be forwarded to an operand"),
        (lambda rw, b: rw.replace(b, R.shape([1]), "No."), "R.exp"),
        (lambda rw, b: (rw.erase(b, "No."), rw.erase(b, "No.")), "already removed"),
    ],
)
def test_mistakes_are_pass_errors_that_name_the_pass(mistake, words):
    @ex.graph_pass
    def faulty(rw):
        mistake(rw, next(rw.bindings()))

    with pytest.raises(ex.PassError, match=f"faulty.*{words}"):
        faulty(ex.parse(module(main("a = R.abs(x)\nb = R.exp(a)\nreturn b"))))


def test_passes_are_found_by_name_or_by_label():
    found = passes_named("CSE, DeadCodeElimination")
    assert found == [ex.passes.EliminateCommonSubexpr, ex.passes.DeadCodeElimination]
