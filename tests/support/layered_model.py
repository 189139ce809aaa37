"""A small ONNX model whose nodes are named as an exporter names them."""

import numpy as np
from onnx import TensorProto, helper, numpy_helper

import explorer as ex

WEIGHT = 0.8173828125  # every weight, so that one is easy to look for


def layered_model(layers=4, width=24):
    """Each layer has an attention and an output, of six nodes each, and a sum."""
    nodes, weights, value = [], [], "x"

    def add(path, operator, *inputs):
        name = f"/encoder/{path}/{operator}"
        nodes.append(helper.make_node(operator, inputs, [name], name))
        return name

    for layer in range(layers):
        start = value
        for part in ("attention/query", "attention/key", "output/dense", "output/norm"):
            path = f"layer.{layer}/{part}"
            array = np.full((width, width), WEIGHT, "float32")
            weights.append(numpy_helper.from_array(array, f"{path}.weight"))
            value = add(path, "MatMul", value, f"{path}.weight")
            value = add(path, "Neg", add(path, "Tanh", value))
        value = add(f"layer.{layer}", "Add", start, value)

    def tensor(name):
        return [helper.make_tensor_value_info(name, TensorProto.FLOAT, ["n", width])]

    graph = helper.make_graph(nodes, "model", tensor("x"), tensor(value), weights)
    return ex.from_onnx(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)]))
