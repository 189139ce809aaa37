"""Small ONNX models, and what ONNX Runtime makes of them."""

import numpy as np
import onnx
import onnxruntime

onnxruntime.set_default_logger_severity(4)


def model_of(graph, opset=18):
    """A model from ONNX's text syntax, starting at the graph's signature."""
    return onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["": {opset}]> test {graph}')


def run_onnxruntime(model, *arrays):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    content = model.SerializeToString() if isinstance(model, onnx.ModelProto) else model
    session = onnxruntime.InferenceSession(content, options)
    names = (value.name for value in session.get_inputs())
    return session.run(None, dict(zip(names, arrays, strict=True)))


def assert_same(results, expected, context=""):
    results = results if isinstance(results, tuple) else [results]
    for result, wanted in zip(results, expected, strict=True):
        assert (result.shape, result.dtype) == (wanted.shape, wanted.dtype), context
        tolerance = {"float16": 1e-2, "float32": 1e-4, "float64": 1e-6}.get(wanted.dtype.name)
        if tolerance:
            np.testing.assert_allclose(result, wanted, tolerance, tolerance, err_msg=context)
        else:
            np.testing.assert_array_equal(result, wanted, context)
