"""Random programs: passes keep their meaning, and agree with TVM's."""

import random
import re

import pytest

import explorer as ex
from explorer import passes as P
from explorer.ir.walk import all_bindings
from tests.support.compare import assert_close
from tests.support.oracle import assert_same_as_tvm, tvm_parse
from tests.support.passes import assert_agrees_with_tvm, observe, tvm_pass
from tests.support.random_programs import random_program
from tests.support.sweeps import seeds

SORTS = [
    P.TopologicalSort(order, direction)
    for order in ("depth-first", "breadth-first")
    for direction in ("from-inputs", "from-outputs")
]
SHARED = [
    *(P.EliminateCommonSubexpr(), P.EliminateCommonSubexpr(call_only=True)),
    *(P.CanonicalizeBindings(), P.DeadCodeElimination(), P.FoldConstant(), P.Normalize()),
    *(P.InlinePrivateFunctions(), P.LambdaLift(), P.ConvertToDataflow(), P.ToNonDataflow()),
    *(P.RemovePurityChecking(), P.RemoveUnusedParameters(), P.RemoveUnusedOutputs()),
    *SORTS,
]
OWN = [P.HoistClosureVariablesToParams(), P.HoistInnerFunctions()]
LOWERING = [P.ToNonDataflow(), P.RemovePurityChecking(), P.CallTIRRewrite()]


@pytest.mark.parametrize("seed", seeds(20, 400))
def test_passes_in_any_order_keep_values_and_effects(seed):
    program, chance = random_program(seed), random.Random(seed)
    source = ex.parse(program.text)
    values, printed = observe(source, *program.fresh_inputs())
    shuffled = chance.sample(SHARED + OWN, 8)
    shuffled[4:4] = LOWERING * (seed % 2)
    for pipeline in [*([transform] for transform in SHARED + OWN), shuffled]:
        module = source
        for transform in pipeline:
            outcome = transform.run(module)
            if (module := outcome.after) is outcome.before:
                continue
            got = observe(module, *program.fresh_inputs())
            assert_close(got[0], values)
            assert got[1] == printed, transform
            assert any(remark.kind != "kept" for remark in outcome.remarks), transform
            assert new_bindings(outcome) <= outcome.parents.keys(), transform
    assert_close(observe(ex.parse(module.script()), *program.fresh_inputs())[0], values)


def new_bindings(outcome):
    before, after = (
        {
            binding.id
            for function in module.graphs.values()
            for binding in all_bindings(function.body)
        }
        for module in (outcome.before, outcome.after)
    )
    return after - before


# In TVM these forget sizes, as test_where_tvm_is_wrong.py shows. All the rest must still agree.
FORGETS_SIZES = ("InlinePrivateFunctions", "RemovePurityChecking")


def with_sizes_restored(theirs):
    """TVM's module with `n` for its stray copies of `n`, and vague types inferred afresh."""
    text = re.sub(r"\bn_\d+\b", "n", re.sub(r" +n_\d+ = TypeVar.*\n", "", theirs.script()))
    return tvm_parse(re.sub(r': R.Tensor\(dtype="float32", ndim=2\) = ', " = ", text))


@pytest.mark.parametrize("seed", seeds(1, 20))
@pytest.mark.parametrize("transform", SHARED, ids=repr)
def test_passes_agree_with_tvm(transform, seed):
    text = random_program(seed, ["inplace", "impure_closures"], size=6).text
    ours, theirs = transform(ex.parse(text)), tvm_pass(transform)(tvm_parse(text))
    if transform.name in FORGETS_SIZES:
        theirs = with_sizes_restored(theirs)
    # TVM cannot read back its own printing of the tensors that folding makes.
    compare = assert_same_as_tvm if transform.name == "FoldConstant" else assert_agrees_with_tvm
    compare(ours, theirs)


@pytest.mark.parametrize("seed", seeds(3, 150))
def test_parsing_printing_and_analyses_agree_with_tvm(seed):
    from tvm.relax import analysis

    text = random_program(seed, ["impure_closures"], size=8).text
    ours, theirs = ex.parse(text), tvm_parse(text)
    assert_agrees_with_tvm(ours, theirs)

    def written(found):  # the two parsers name nested calls and the ends of branches differently
        names = (getattr(x, "name_hint", None) or x.name for x in found)
        return list(
            dict.fromkeys(n.split("_")[0] for n in names if not n.startswith(("lv", "gv", "_")))
        )

    for name, function in ours.graphs.items():
        reference = theirs[name]
        parts = [(function, reference), (function.body, reference.body)]
        values = [b.value for block in reference.body.blocks for b in block.bindings]
        parts += zip((b.value for b in function.bindings), values, strict=True)
        for mine, other in parts:
            if isinstance(mine, ex.ir.MatchCast):  # in TVM a cast is a binding, not a value
                continue
            for question in ("all_vars", "bound_vars", "free_vars", "all_global_vars"):
                answers = getattr(ex.analysis, question)(mine), getattr(analysis, question)(other)
                assert written(answers[0]) == written(answers[1]), (name, question)
            assert ex.analysis.contains_impure_call(mine) == analysis.contains_impure_call(other)
