"""TVM reads, types, prints and computes each operator as we do, except where it is wrong."""

import random

import pytest
import tvm
from tvm import relax

import explorer as ex
from tests.support.compare import assert_close
from tests.support.operator_cases import TENSOR_OPERATORS, Case, examples, module_of, ordinary
from tests.support.operator_sweeps import SWEEPS, random_cases
from tests.support.oracle import _to_numpy, assert_same_as_tvm, tvm_parse

SIZES = dict(zip("ckmnostwh", [2, 3, 4, 5, 3, 3, 4, 6, 7], strict=True))


def steps_backward(case):
    return case.name == "arange" and len(case.example.operands) > 2 and case.example.operands[2] < 0


def has_wrong_length_in_tvm(case):
    return steps_backward(case) and "0.5" not in case.call


def has_other_symbolic_type_in_tvm(case):
    """TVM's size is wrong for some values of the symbols, or is not one that types can hold."""
    return (
        case.name == "topk"
        or (case.name == "strided_slice" and "[-1]" in case.call)
        or ("ceil_mode=True" in case.call and "'h'" in repr(case.tensors))
    )


def tvm_computes_wrongly(case):
    options = case.example.attributes
    match case.name:
        case "left_shift":  # by a negative amount
            return case.dtype.startswith("int")
        case "mean" | "variance":  # as int64, whatever the type says
            return case.dtype == "int32"
        case "median":
            return options.get("axis") == [0, -1]
        case "nn.layer_norm":
            return options.get("center") is False or options["axes"] == [2, 0]
    return has_wrong_length_in_tvm(case)


def assert_same_types(text):
    theirs = tvm_parse(text)
    assert_same_as_tvm(ex.parse(text), theirs)
    assert_same_as_tvm(ex.parse(theirs.script()), tvm_parse(theirs.script()))


def vaguer_functions(case):
    """The call with the dtype, the sizes or the rank of one operand unknown."""
    exact = [f"R.Tensor{type!r}" for type in case.types()]
    for i, (shape, dtype) in enumerate(case.types()):
        vague = [f"R.Tensor({shape!r})"]
        if case.name not in ("nn.attention", "cumsum", "cumprod"):  # a crash, and a wrong rank
            vague += [f"R.Tensor(dtype={dtype!r}, ndim={len(shape)})", f"R.Tensor(dtype={dtype!r})"]
        for annotation in vague:
            yield case.function(annotations=[*exact[:i], annotation, *exact[i + 1 :]])


def tvm_accepts(text):
    try:
        tvm_parse(text)
    except Exception:
        return False
    return True


def check_types(cases):
    static = [case for case in cases if not has_wrong_length_in_tvm(case)]
    symbolic = [c for c in static if c.symbols and not has_other_symbolic_type_in_tvm(c)]
    for case in static:
        assert_same_types(case.function(sizes=SIZES))
    for case in symbolic:
        assert_same_types(case.function())


def check_vague_types(name):
    case = Case(name, TENSOR_OPERATORS[name].examples[0])
    if not has_other_symbolic_type_in_tvm(case):
        for text in filter(tvm_accepts, vaguer_functions(case)):
            assert_same_as_tvm(ex.parse(text), tvm_parse(text))


def compiled_by_tvm(cases):
    """Each case that TVM can compile, with its function. They share a module where they can."""
    text = module_of(case.function(f"f{i}", SIZES) for i, case in enumerate(cases))
    try:
        with tvm.target.Target("llvm"):
            module = relax.backend.DispatchSortScan()(tvm_parse(text))
        machine = relax.VirtualMachine(tvm.compile(module, "llvm"), tvm.cpu())
    except Exception:
        half = len(cases) // 2
        return compiled_by_tvm(cases[:half]) + compiled_by_tvm(cases[half:]) if half else []
    return [(case, machine[f"f{i}"]) for i, case in enumerate(cases)]


def check_values(cases):
    cases = [case for case in cases if not tvm_computes_wrongly(case)]
    compiled = compiled_by_tvm(cases)
    assert len(compiled) >= max(len(cases) // 2, 1)
    for seed, (case, function) in enumerate(compiled):
        args = case.arguments(SIZES, ordinary(seed), static=True)
        expected = _to_numpy(function(*map(tvm.runtime.tensor, args)))
        try:
            assert_close(ex.interpret(ex.parse(case.function(sizes=SIZES)), *args), expected)
        except AssertionError as error:
            error.add_note(f"in {case}")
            raise


def cases_of(name):
    own = [Case(name, example) for example in TENSOR_OPERATORS[name].examples]
    if name.startswith("logical_"):
        own = [Case(name, case.example, "bool") for case in own[:2]]
    if name == "left_shift":
        own = [Case(name, own[0].example, "uint32")]
    return own + (random_cases(name, 6) if name in SWEEPS else [])


def test_types_of_a_sample():
    rng = random.Random(0)
    check_types(rng.sample(examples(), 100) + [random_cases(name, 1)[0] for name in SWEEPS])
    for name in rng.sample(sorted(TENSOR_OPERATORS), 25):
        check_vague_types(name)


def test_values_of_a_sample():
    rng = random.Random(0)
    names = rng.sample(sorted(TENSOR_OPERATORS), 40)
    for start in range(0, len(names), 8):
        check_values([rng.choice(cases_of(name)) for name in names[start : start + 8]])


@pytest.mark.full
@pytest.mark.parametrize("name", TENSOR_OPERATORS)
def test_types(name):
    check_types(cases_of(name))
    check_vague_types(name)


@pytest.mark.full
@pytest.mark.parametrize("name", TENSOR_OPERATORS)
def test_values(name):
    check_values(cases_of(name))
