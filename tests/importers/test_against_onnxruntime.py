"""Every version of every operator, on random sizes and attributes, against ONNX Runtime."""

import random

import onnx
import pytest
from onnx.reference import ReferenceEvaluator
from onnxruntime.capi import onnxruntime_pybind11_state as errors

import explorer as ex
from explorer.importers import operators  # noqa: F401
from explorer.importers.table import CONVERTERS
from tests.support.onnx_draws import RECIPES, Draw
from tests.support.onnx_models import assert_same, run_onnxruntime


def drawn(op, version, seed):
    """A model, its inputs and its results. ONNX's reference stands in if the runtime cannot."""
    rng = random.Random(f"{op} {version} {seed}")
    for _ in range(20):
        model, arrays = Draw(op, version, rng).model()
        try:
            return model, arrays, run_onnxruntime(model, *arrays)
        except errors.NotImplemented:  # for this dtype
            continue
        except errors.Fail as error:
            if "official" not in str(error):  # "only guarantees support for ... official opsets"
                raise
            break
    feeds = dict(zip((x.name for x in model.graph.input), arrays, strict=True))
    return model, arrays, ReferenceEvaluator(model).run(None, feeds)


def check(op, version, seed, compiled):
    model, arrays, expected = drawn(op, version, seed)
    context = f"seed {seed}: {onnx.printer.to_text(model)} on {[x.shape for x in arrays]}"
    module = ex.from_onnx(model)
    assert_same(ex.interpret(module, *arrays), expected, context)
    if compiled:
        ex.assert_structural_equal(ex.parse(module.script()), module)
        assert_same(ex.compile(module, threads=1)["main"](*arrays), expected, context)


@pytest.mark.parametrize("op", sorted(CONVERTERS))
def test_each_version_means_the_same(op):
    versions = CONVERTERS[op].versions
    for version in versions:
        for seed in range(-(-12 // len(versions)) if op in RECIPES else 1):
            check(op, version, seed, compiled=False)


@pytest.mark.parametrize("op", sorted(RECIPES))
def test_the_oldest_version_compiles(op):
    check(op, CONVERTERS[op].versions[0], seed=100, compiled=True)


@pytest.mark.full
@pytest.mark.parametrize("op", sorted(CONVERTERS))
def test_many_draws(op):
    versions = CONVERTERS[op].versions
    for seed in range(200 if op in RECIPES else 20):
        check(op, versions[seed % len(versions)], seed, compiled=seed % 11 == 0)
