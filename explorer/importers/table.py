"""Which ONNX operators we read, in which versions, and what ONNX itself requires of a node.

A converter is given the graph, then the node's inputs in order (None for one that is left out),
then its attributes by name, with ONNX's defaults filled in. It returns the outputs.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np
import onnx
from onnx.defs import OpSchema

from explorer.diagnostics import ParseError, ShapeError, Span
from explorer.importers.listing import printable
from explorer.importers.tensor import Tensor

OLDEST_OPSET = 11
_OWN_DOMAINS = ("", "ai.onnx")
_Option = OpSchema.FormalParameterOption

Function = TypeVar("Function", bound=Callable[..., Any])


class Converter(NamedTuple):
    """`versions` are the opsets in which ONNX changed the operator."""

    versions: tuple[int, ...]
    convert: Callable[..., Tensor | Sequence[Tensor | None]]


CONVERTERS: dict[str, Converter] = {}


def converts(name: str, *versions: int) -> Callable[[Function], Function]:
    def register(function: Function) -> Function:
        CONVERTERS[name] = Converter(versions, function)
        return function

    return register


def find_schemas(model: onnx.ModelProto, spans: Sequence[Span]) -> dict[str, OpSchema]:
    """The version of each operator that the model means. Refuses all that we lack, at once."""
    opset = max((x.version for x in model.opset_import if x.domain in _OWN_DOMAINS), default=0)
    if opset > (newest := onnx.defs.onnx_opset_version()):
        message = f"The model has opset {opset}, but the `onnx` package knows only up to {newest}."
        raise ParseError(message, hint="Upgrade `onnx`, or export with an older opset.")
    schemas: dict[str, OpSchema] = {}
    counts, places, hints = Counter[str](), dict[str, Span](), dict[str, None]()
    for node, span in zip(model.graph.node, spans, strict=True):
        name, hint = printable(node.op_type), "docs/onnx.md lists those that are supported."
        if node.domain not in _OWN_DOMAINS:
            name = f"{printable(node.domain)}.{name}"
            if model.functions:
                hint = "Expand the model's own functions with onnx.inliner.inline_local_functions."
        elif name in CONVERTERS and not onnx.defs.has(name, max(opset, 0)):
            name += f" (which opset {opset} does not have)"
        elif name in CONVERTERS:
            schemas[name] = schemas.get(name) or onnx.defs.get_schema(name, opset)
            if (version := schemas[name].since_version) in CONVERTERS[name].versions:
                continue
            name += f" version {version}"
            target = (
                OLDEST_OPSET if version < OLDEST_OPSET else CONVERTERS[node.op_type].versions[-1]
            )
            hint = f"Try onnx.version_converter.convert_version(model, {target})."
        counts[name] += 1
        places.setdefault(name, span)
        hints[hint] = None
    if counts:
        listed = (name + f" ({n} nodes)" * (n > 1) for name, n in sorted(counts.items()))
        message = f"The model uses operators that are not supported: {', '.join(listed)}."
        raise ParseError(message, next(iter(places.values())), hint=" ".join(hints))
    return schemas


def attributes_of(node: onnx.NodeProto, schema: OpSchema) -> dict[str, Any]:
    declared = schema.attributes
    given = {name: x.default_value for name, x in declared.items() if x.default_value.type}
    for attribute in node.attribute:
        name = printable(attribute.name)
        if name.startswith("__"):  # ONNX leaves these to tools
            continue
        if name not in declared:
            raise ParseError(f"{_title(schema)} has no attribute `{name}`.")
        kind: Any = declared[name].type
        if attribute.type != int(kind) or attribute.ref_attr_name:
            raise ParseError(f"The attribute `{name}` must be of type {kind.name}.")
        given[name] = attribute
    for name in (name for name, x in declared.items() if x.required and name not in given):
        raise ParseError(f"{_title(schema)} needs the attribute `{name}`.")
    values = {name: onnx.helper.get_attribute_value(x) for name, x in given.items()}
    return {name: printable(x) if isinstance(x, bytes) else x for name, x in values.items()}


def check_signature(schema: OpSchema, inputs: Sequence[Tensor | None], outputs: int) -> None:
    """The numbers of inputs and outputs, and the dtypes of the inputs."""
    if not schema.min_input <= len(inputs) <= schema.max_input:
        names = ", ".join(x.name for x in schema.inputs) or "none"
        raise ParseError(f"{_title(schema)} has the inputs {names}, but is given {len(inputs)}.")
    if not schema.min_output <= outputs <= schema.max_output:
        raise ParseError(f"{_title(schema)} cannot have {outputs} outputs.")
    formals, chosen = schema.inputs, dict[str, str]()
    for position, x in enumerate(inputs):
        formal = formals[min(position, len(formals) - 1)]
        if x is None:
            if formal.option != _Option.Optional:
                raise ParseError(f"{_title(schema)} needs its input `{formal.name}`.")
            continue
        code = onnx.helper.np_dtype_to_tensor_dtype(np.dtype(x.dtype))
        if f"tensor({onnx.TensorProto.DataType.Name(code).lower()})" not in formal.types:
            raise ShapeError(f"{_title(schema)} does not take {x.dtype} as `{formal.name}`.")
        if (other := chosen.setdefault(formal.type_str, x.dtype)) != x.dtype:
            raise ShapeError(f"`{formal.name}` must be {other} as the others are, not {x.dtype}.")


def _title(schema: OpSchema) -> str:
    return f"{schema.name} (version {schema.since_version})"
