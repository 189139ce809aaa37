"""ONNX's own node tests, for the operators that we read.

`python -m tests.support.onnx_cases` runs them all, and prints the figures of docs/onnx.md.
"""

import importlib
import warnings
from collections import Counter

import numpy as np
import onnx
from onnx.backend.test.case import node as generators
from onnx.reference import ReferenceEvaluator

import explorer as ex
from explorer.importers import operators  # noqa: F401
from explorer.importers.graph import NotKnownError
from explorer.importers.table import CONVERTERS

PLAIN = {
    onnx.helper.np_dtype_to_tensor_dtype(np.dtype(name))
    for name in ["bool", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8"]
}


def is_selected(case):
    """It uses only our operators, and has only plain tensors for inputs and outputs."""
    graph = case.model.graph
    return all(node.op_type in CONVERTERS for node in graph.node) and all(
        value.type.tensor_type.elem_type in PLAIN for value in (*graph.input, *graph.output)
    )


def is_direct(case):
    return "_expanded" not in case.name


def generated(families=None):
    """The cases of these modules of ONNX's generators, or of all, which takes half a minute."""
    with warnings.catch_warnings(action="ignore"):  # the generators overflow on purpose
        if families is None:
            return [case for case in generators.collect_testcases(None) if is_selected(case)]
        for family in families:  # importing one runs it
            importlib.import_module(f"{generators.__name__}.{family}")
    return [case for case in generators._NodeTestCases if is_selected(case)]


def as_array(value):
    is_proto = isinstance(value, onnx.TensorProto)
    return onnx.numpy_helper.to_array(value) if is_proto else np.asarray(value)


def check(case):
    """Compile and compare. Returns the inputs that the importer asked to have fixed."""
    inputs, expected = ([*map(as_array, values)] for values in case.data_sets[0])
    given = {value.name: array for value, array in zip(case.model.graph.input, inputs, strict=True)}
    constants = {}
    while True:
        try:
            module = ex.from_onnx(case.model, constants)
            break
        except NotKnownError as error:
            assert error.inputs
            constants |= {name: given.pop(name) for name in error.inputs}
    if not is_direct(case):
        expected = _attainable(case, inputs, expected)
    results = ex.compile(module, threads=1)["main"](*given.values())
    results = results if len(expected) > 1 else [results]
    for result, wanted in zip(results, expected, strict=True):
        assert (result.shape, result.dtype) == (wanted.shape, wanted.dtype)
        if wanted.dtype.kind == "f":
            np.testing.assert_allclose(result, wanted, rtol=case.rtol, atol=case.atol)
        else:
            np.testing.assert_array_equal(result, wanted)
    return list(constants)


def _attainable(case, inputs, expected):
    """An expansion may be less precise than its operator. Then ONNX's reference decides."""
    names = (value.name for value in case.model.graph.input)
    with np.errstate(all="ignore"):
        found = ReferenceEvaluator(case.model).run(None, dict(zip(names, inputs, strict=True)))
    pairs = zip(found, expected, strict=True)
    is_close = all(np.allclose(a, b, case.rtol, case.atol, equal_nan=True) for a, b in pairs)
    return expected if is_close else found


def outcome(case):
    try:
        return "passes with constants" if check(case) else "passes"
    except Exception as error:
        verdict = "refused" if isinstance(error, ex.ExplorerError) else "WRONG"
        print(case.name, verdict, type(error).__name__, str(error)[:400], flush=True)
        return verdict


if __name__ == "__main__":
    print(Counter(("direct" if is_direct(c) else "expanded", outcome(c)) for c in generated()))
