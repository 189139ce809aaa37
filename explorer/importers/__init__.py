"""Models from elsewhere, as modules. The packages that they need are imported on first use."""

import importlib
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from explorer.diagnostics import ExplorerError
from explorer.ir.module import Module

__all__ = ["from_onnx", "from_torch", "load"]


def load(
    path: str | os.PathLike[str],
    name: str | None = None,
    *,
    constants: Mapping[str, Any] | None = None,
) -> Module:
    """The module in a file of TVMScript, or in an `.onnx` model.

    `name` picks one of a script's modules. `constants` is as for `from_onnx`.
    """
    if isinstance(path, str | os.PathLike) and Path(path).suffix.lower() == ".onnx":
        if name is not None:
            raise ExplorerError("An ONNX file holds one model, so `name` has nothing to pick.")
        return from_onnx(path, constants)
    if constants is not None:
        hint = "For TVMScript, use explorer.passes.BindParams."
        raise ExplorerError("`constants` is for ONNX models.", hint=hint)
    from explorer import script

    return script.load(path, name)


def from_onnx(model: Any, constants: Mapping[str, Any] | None = None) -> Module:
    """An `onnx.ModelProto`, or the path of one, as a module.

    `main` takes the graph's inputs in order, less those that `constants` (name to array) fixes.
    """
    _require("onnx", "onnx")
    from explorer.importers.files import read_model
    from explorer.importers.model import import_model

    path = Path(model) if isinstance(model, str | os.PathLike) else None
    return import_model(read_model(path) if path else model, constants, path)


def from_torch(module: Any, example_inputs: Any, dynamic_shapes: Any = None) -> Module:
    """A `torch.nn.Module`, through PyTorch's ONNX exporter.

    `dynamic_shapes` is the exporter's: for each input, its dynamic axes and their names.
    """
    _require("torch", "torch", "onnx", "onnxscript")
    from explorer.importers.pytorch import import_torch

    return import_torch(module, example_inputs, dynamic_shapes)


def _require(extra: str, *packages: str) -> None:
    for package in packages:
        try:
            importlib.import_module(package)
        except ImportError as error:
            message = f"Reading this model needs the package `{package}`: {error}."
            hint = f'Install the extra `{extra}`: in the checkout, pip install ".[{extra}]".'
            raise ExplorerError(message, hint=hint) from None
