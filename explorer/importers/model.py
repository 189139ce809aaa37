"""From an ONNX model to a module: its inputs, then each node in turn, then its outputs."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx.defs import OpSchema

from explorer.diagnostics import ParseError, ShapeError, did_you_mean, located
from explorer.importers import operators  # noqa: F401  (fills the table)
from explorer.importers.files import array_of, check_sparse_tensors, dtype_of
from explorer.importers.graph import Graph, NotKnownError
from explorer.importers.listing import Listing, printable
from explorer.importers.table import CONVERTERS, attributes_of, check_signature, find_schemas
from explorer.importers.tensor import Tensor
from explorer.ir.dtypes import is_float
from explorer.ir.graph import Var
from explorer.ir.module import Module
from explorer.ir.types import TensorType
from explorer.ops.values import Array
from explorer.symbolic import Dim, Symbol

_STORED = onnx.TensorProto | onnx.SparseTensorProto


def import_model(
    model: Any, constants: Mapping[str, Any] | None, path: Path | None, title: str = "the model"
) -> Module:
    if not isinstance(model, onnx.ModelProto):
        raise ParseError(f"Expected an onnx.ModelProto or a path, but got {type(model).__name__}.")
    if not isinstance(constants, Mapping | None):
        raise ParseError(
            f"`constants` must map names to arrays, but is {type(constants).__name__}."
        )
    if not model.graph.output or not model.opset_import:
        lacks = "opset" if model.graph.output else "outputs"
        raise ParseError(f"{path or 'This'} is empty or not a whole ONNX model: it has no {lacks}.")
    check_sparse_tensors(model.graph)
    return Importer(model, path, path.name if path else title).run(constants or {})


class Importer:
    def __init__(self, model: onnx.ModelProto, path: Path | None, title: str) -> None:
        self.proto, self.path = model.graph, path
        self.listing = Listing(model.graph, title)
        self.schemas = find_schemas(model, self.listing.nodes)
        self.stored: dict[str, Any] = {x.name: x for x in model.graph.initializer}
        self.stored |= {x.values.name: x for x in model.graph.sparse_initializer}
        self.values: dict[str, Tensor] = {}
        self.symbols: dict[str, Dim] = {}

    def run(self, constants: Mapping[str, Any]) -> Module:
        self.start(constants)
        for node, span in zip(self.proto.node, self.listing.nodes, strict=True):
            self.graph.span = span
            with located(span):
                self.convert(node, self.schemas[node.op_type])
        self.graph.span = self.listing.result
        with located(self.listing.result):
            results = [(self.listing.names[x.name], self.value(x.name)) for x in self.proto.output]
            return Module({"main": self.graph.finish(results, self.listing.header)})

    def start(self, constants: Mapping[str, Any]) -> None:
        """An input that has an initializer is a weight, unless `constants` gives another value."""
        inputs = {x.name: x for x in self.proto.input}
        if len(inputs) < len(self.proto.input) or "" in inputs:
            raise ParseError("Each input of the model must have a name of its own.")
        for name in (name for name in constants if name not in inputs):
            hint = did_you_mean(str(name), map(printable, inputs))
            raise ParseError(f"`constants` names `{name}`, which is not an input.", hint=hint)
        fixed, params = {}, {}
        for name, value in constants.items():  # first, as they may settle the others' sizes
            with located(self.listing.inputs.get(name)):
                fixed[name] = self.fixed(inputs[name], value)
        for name in (name for name in inputs if name not in fixed and name not in self.stored):
            with located(self.listing.inputs[name]):
                params[name] = Var(self.listing.names[name], self.input_type(inputs[name]))
        self.graph = Graph(list(params.values()), self.listing.fresh)
        self.values |= {name: self.graph.constant(array) for name, array in fixed.items()}
        self.values |= {name: self.graph.tensor(var) for name, var in params.items()}

    def input_type(self, value: onnx.ValueInfoProto) -> TensorType:
        dtype, tensor = _input_dtype(value), value.type.tensor_type
        if not tensor.HasField("shape"):
            hint = "Give it a shape in the model; a size may be a name, or left open."
            raise ParseError(f"The input `{printable(value.name)}` has no rank.", hint=hint)
        shape: list[Dim] = []
        for axis, dim in enumerate(tensor.shape.dim):
            if _is_number(dim):
                shape.append(dim.dim_value)
            elif _is_named(dim):
                symbol = Symbol(self.listing.sizes[dim.dim_param])
                shape.append(self.symbols.setdefault(dim.dim_param, symbol))
            else:
                shape.append(
                    Symbol(self.listing.fresh(f"{self.listing.names[value.name]}_dim{axis}"))
                )
        return TensorType(tuple(shape), dtype)

    def fixed(self, value: onnx.ValueInfoProto, given: Any) -> Array:
        """One of `constants`, checked against the input that it stands for."""
        dtype, subject = _input_dtype(value), f"The constant for `{printable(value.name)}`"
        try:
            original = np.asarray(given)
            with np.errstate(all="ignore"):
                array = (
                    original.astype(dtype, copy=False) if original.dtype.kind in "biufV" else None
                )
        except (ValueError, TypeError, RuntimeError):
            array = None
        if array is None or not (is_float(dtype) or np.array_equal(array, original)):
            raise ShapeError(f"{subject} must be an array of {dtype}.")
        if value.type.tensor_type.HasField("shape"):
            dims = value.type.tensor_type.shape.dim
            stated = [
                dim.dim_value if _is_number(dim)
                else self.symbols.setdefault(dim.dim_param, size) if _is_named(dim)
                else size
                for dim, size in zip(dims, array.shape, strict=False)
            ]  # fmt: skip
            if len(dims) != array.ndim or tuple(stated) != array.shape:
                raise ShapeError(f"{subject} has the shape {array.shape}, which the input cannot.")
        return array

    def value(self, name: str) -> Tensor:
        if name not in self.values:
            if name not in self.stored:
                raise ParseError(f"No input, weight or earlier node gives `{printable(name)}`.")
            self.values[name] = self.graph.constant(array_of(self.stored[name], self.path))
        return self.values[name]

    def convert(self, node: onnx.NodeProto, schema: OpSchema) -> None:
        inputs = [self.value(name) if name else None for name in node.input]
        check_signature(schema, inputs, len(node.output))
        attributes = {
            name: array_of(value, self.path) if isinstance(value, _STORED) else value
            for name, value in attributes_of(node, schema).items()
        }
        self.graph.version, self.graph.wanted = schema.since_version, [*map(bool, node.output)]
        try:
            results = CONVERTERS[node.op_type].convert(self.graph, *inputs, **attributes)
        except NotKnownError as error:
            self.suggest_constants(error, node)
            raise
        named = []
        results = [results] if isinstance(results, Tensor) else results
        for name, result in zip(node.output, results, strict=False):
            if name in self.values or name in self.stored:
                raise ParseError(f"The value `{printable(name)}` is defined twice.")
            if name and result:
                self.values[name] = result
                named.append((self.listing.names[name], result))
        self.graph.name_results(named)

    def suggest_constants(self, error: NotKnownError, node: onnx.NodeProto) -> None:
        """Names the inputs that the unknown value is computed from."""
        culprits = {name for name in node.input if name and self.values[name] is error.tensor}
        for earlier in reversed(self.proto.node):
            if not culprits.isdisjoint(earlier.output):
                known = (name for name in earlier.input if name in self.values)
                culprits.update(name for name in known if self.values[name].numbers is None)
        error.inputs = [name for name in self.listing.inputs if name in culprits]
        error.tensor = None  # an error that is kept must not keep the weights
        example = ", ".join(f"{name!r}: ..." for name in error.inputs)
        fix = f"Fix what it depends on: pass constants={{{example}}} to from_onnx or load."
        error.hint = fix if error.inputs else "Store it in the model as a weight."


def _input_dtype(value: onnx.ValueInfoProto) -> str:
    if not value.type.HasField("tensor_type"):
        raise ParseError(f"The input `{printable(value.name)}` must be a plain tensor.")
    return dtype_of(value.type.tensor_type.elem_type)


def _is_number(dim: onnx.TensorShapeProto.Dimension) -> bool:
    return dim.HasField("dim_value") and dim.dim_value >= 0  # some exporters write -1 for "any"


def _is_named(dim: onnx.TensorShapeProto.Dimension) -> bool:
    return dim.dim_param not in ("", "?", "None")
