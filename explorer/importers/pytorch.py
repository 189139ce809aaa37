"""A PyTorch module, by way of PyTorch's own ONNX exporter."""

import warnings
from collections.abc import Mapping
from typing import Any

import torch
from onnxscript import optimizer

from explorer.diagnostics import ParseError
from explorer.importers.model import import_model
from explorer.ir.module import Module


def import_torch(module: Any, example_inputs: Any, dynamic_shapes: Any) -> Module:
    if not isinstance(module, torch.nn.Module):
        raise ParseError(f"Expected a torch.nn.Module, but got {type(module).__name__}.")
    name = type(module).__name__
    args: tuple[Any, ...]
    match example_inputs:
        case Mapping():
            args, keywords = (), dict(example_inputs)
        case list() | tuple():
            args, keywords = tuple(example_inputs), {}
        case _:
            args, keywords = (example_inputs,), {}
    try:
        with warnings.catch_warnings(action="ignore", category=FutureWarning):  # PyTorch's own
            program = torch.onnx.export(
                module,
                args,
                kwargs=keywords,
                dynamic_shapes=dynamic_shapes,
                optimize=False,
                verbose=False,
            )
    except Exception as error:  # the exporter runs the user's `forward`, which may raise anything
        cause = error.__cause__ or error
        summary = str(cause).strip().partition("\n")[0]
        message = f"PyTorch cannot export `{name}`. {type(cause).__name__}: {summary}"
        raise ParseError(message, hint="torch.onnx.export gives the full report.") from error
    assert program is not None
    # The exporter's whole optimiser would also fold batch norms, which is a step worth watching.
    optimizer.fold_constants(program.model, onnx_shape_inference=True)
    optimizer.remove_unused_nodes(program.model)
    return import_model(program.model_proto, None, None, title=name)
