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


def tvm_cannot_run(case):
    options = case.example.attributes
    is_transposed = case.name.endswith("_transpose")
    return (
        "out_layout" in options
        or (is_transposed and "data_layout" in options)
        or "window_size" in options
        or (case.name == "power" and case.dtype == "int32")
        or (case.name.startswith("logical_") and case.dtype != "bool")
    )


def tvm_computes_wrongly(case):
    options = case.example.attributes
    return has_wrong_length_in_tvm(case) or (
        case.name == "nn.layer_norm" and options.get("center") is False
    )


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


def check_values(cases):
    cases = [case for case in cases if not tvm_cannot_run(case) and not tvm_computes_wrongly(case)]
    assert cases
    text = module_of(case.function(f"f{i}", SIZES) for i, case in enumerate(cases))
    ours = ex.parse(text)
    with tvm.target.Target("llvm"):
        theirs = relax.backend.DispatchSortScan()(tvm_parse(text))
    machine = relax.VirtualMachine(tvm.compile(theirs, "llvm"), tvm.cpu())
    problems = []
    for i, case in enumerate(cases):
        args = case.arguments(SIZES, ordinary(i), static=True)
        expected = _to_numpy(machine[f"f{i}"](*map(tvm.runtime.tensor, args)))
        try:
            assert_close(ex.interpret(ours, *args, entry=f"f{i}"), expected)
        except AssertionError as error:
            problems.append(f"{case}: {' '.join(str(error).split())[:300]}")
    assert not problems, "\n".join(problems)


def cases_of(name):
    own = [Case(name, example) for example in TENSOR_OPERATORS[name].examples]
    if name.startswith("logical_"):
        own.append(Case(name, own[0].example, "bool"))
    return own + (random_cases(name, 6) if name in SWEEPS else [])


def test_types_of_a_sample():
    rng = random.Random(0)
    check_types(rng.sample(examples(), 100) + [random_cases(name, 1)[0] for name in SWEEPS])
    for name in rng.sample(sorted(TENSOR_OPERATORS), 25):
        check_vague_types(name)


def test_values_of_a_sample():
    check_values(random.Random(0).sample(examples(), 30) + [random_cases(n, 1)[0] for n in SWEEPS])


@pytest.mark.full
@pytest.mark.parametrize("name", TENSOR_OPERATORS)
def test_types(name):
    check_types(cases_of(name))
    check_vague_types(name)


@pytest.mark.full
@pytest.mark.parametrize("name", TENSOR_OPERATORS)
def test_values(name):
    check_values(cases_of(name))
