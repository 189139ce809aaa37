"""An operator's type, reference, interpreted loops and compiled code must all agree."""

import itertools
import random

import numpy as np
import pytest

import explorer as ex
from explorer.ir.dtypes import DTYPES
from explorer.ir.types import TupleType
from explorer.ops.elementwise import Elementwise
from explorer.passes.lowering.legalize_ops import LegalizeOps
from explorer.pipeline.build import build
from explorer.symbolic import evaluate
from tests.support.compare import assert_close
from tests.support.operator_cases import TENSOR_OPERATORS, Case, extreme, module_of, ordinary
from tests.support.operator_sweeps import SWEEPS, random_cases

RUNNABLE = [dtype for dtype in DTYPES if dtype != "bfloat16"]


def accepted(case):
    try:
        ex.parse(case.function())
    except ex.ExplorerError:
        return False
    return True


def outcome(function, *args, **keywords):
    try:
        return function(*args, **keywords)
    except ex.RunError as error:
        return error


def assert_has_type(value, type, sizes):
    if isinstance(type, TupleType):
        for item, field in zip(value, type.fields, strict=True):
            assert_has_type(item, field, sizes)
        return
    assert value.dtype.name == type.dtype and type.ndim in (-1, value.ndim)
    assert type.shape is None or value.shape == tuple(evaluate(n, sizes) for n in type.shape)


def assert_agree(name, actual, expected):
    if isinstance(expected, ex.RunError) or isinstance(actual, ex.RunError):
        assert type(actual) is type(expected), (actual, expected)
        return
    assert_close(actual, expected)
    if issubclass(TENSOR_OPERATORS[name], Elementwise) and expected.dtype.kind == "f":
        zeros = (expected == 0) & (actual == 0)
        np.testing.assert_array_equal(np.signbit(actual[zeros]), np.signbit(expected[zeros]))


def check(cases, compilers):
    module = ex.parse(module_of(case.function(f"f{i}") for i, case in enumerate(cases)))
    loops, executables = LegalizeOps()(module), [compiler(module) for compiler in compilers]
    for i, case in enumerate(cases):
        entry, rng = f"f{i}", random.Random(i)
        trials = [(ordinary(i), 3, 7), (extreme(i), 3, 7), (ordinary(i), 0, 1), (ordinary(i), 0, 3)]
        for trial, (draw, low, high) in enumerate(trials if case.symbols else trials[:2]):
            sizes = {symbol: rng.randint(low, high) for symbol in case.symbols}
            args = case.arguments(sizes, draw)
            try:
                expected = outcome(ex.interpret, module, *args, entry=entry)
                if not isinstance(expected, ex.RunError):
                    symbols = module[entry].params[-1].type.values if sizes else ()
                    values = dict(zip(symbols, sizes.values(), strict=True))
                    assert_has_type(expected, module[entry].return_type, values)
                elif trial == 0 and case.dtype != "bool":
                    raise expected
                assert_agree(case.name, outcome(ex.interpret, loops, *args, entry=entry), expected)
                for executable in executables:
                    assert_agree(case.name, outcome(executable[entry], *args), expected)
            except Exception as error:
                error.add_note(f"in {case}, sizes {sizes}, trial {trial}")
                raise


def in_dtypes(name, dtypes):
    """One example for each dtype, if the operator accepts it."""
    examples = TENSOR_OPERATORS[name].examples
    cases = map(Case, itertools.repeat(name), itertools.cycle(examples), dtypes)
    return list({str(case): case for case in cases if accepted(case)}.values())


@pytest.mark.parametrize("name", TENSOR_OPERATORS)
def test_examples(name):
    rng = random.Random(name)
    cases = [Case(name, example) for example in TENSOR_OPERATORS[name].examples]
    assert cases
    others = in_dtypes(name, [rng.choice(RUNNABLE), "float16"])
    check(cases + rng.sample(others, min(len(others), 1)), [build])


@pytest.mark.full
@pytest.mark.parametrize("name", TENSOR_OPERATORS)
def test_examples_in_every_dtype(name):
    check(in_dtypes(name, RUNNABLE), [ex.compile])


@pytest.mark.parametrize("name", SWEEPS)
def test_a_sample_of_attributes(name):
    check(random_cases(name, 1), [ex.compile])


@pytest.mark.full
@pytest.mark.parametrize("name", SWEEPS)
def test_many_attributes(name):
    check(random_cases(name, 6, seed=1), [ex.compile])
