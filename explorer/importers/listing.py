"""A model as text, one node to a line, which stands in for source code.

    layer0_query_matmul = MatMul(layernorm_add_1, onnx_MatMul_811)  # /encoder/layer.0/...

Its names are those that the variables get, so the listing and the program can be read together.
"""

import math
import re
from collections.abc import Iterable

import onnx

from explorer.diagnostics import ParseError
from explorer.diagnostics.span import ModelNode, Source, Span
from explorer.importers.files import array_of
from explorer.ir.identity import Names
from explorer.script.printer.names import RESERVED, identifier

_LONGEST_NAME = 40
_MOST_SHOWN = 8  # elements of a tensor or a list


class Listing:
    def __init__(self, graph: onnx.GraphProto, title: str) -> None:
        self._stored = {tensor.name: tensor for tensor in graph.initializer}
        self.fresh = Names(RESERVED | {"main", "Module"}, "_").fresh
        self.names: dict[str, str] = {}
        for value in (*graph.input, *graph.output):
            self._name(value.name, _plain(value.name))
        self.sizes = {
            name: self.fresh(_plain(name))
            for name in dict.fromkeys(
                dim.dim_param for value in graph.input for dim in value.type.tensor_type.shape.dim
            )
        }
        for node in graph.node:
            for output in node.output:
                self._name(output, _short(output, node))

        inputs = [value for value in graph.input if value.name not in self._stored]
        lines = [(f"main({', '.join(self.names[x.name] for x in inputs)})", "")]
        lines += [(f"{self.names[x.name]} = Input({_type_text(x)})", "") for x in inputs]
        nodes = {}
        for position, node in enumerate(graph.node):
            name = printable(node.name)
            lines.append((self._call_text(node), f"  # {name}" if name else ""))
            name = name or f"{position} ({printable(node.op_type)})"
            nodes[len(lines)] = ModelNode(name, layer_of(node))
        lines.append(("return " + ", ".join(self.names[x.name] for x in graph.output), ""))

        source = Source(title, "\n".join(map("".join, lines)), nodes)
        self.header, *spans = [
            Span(source, n, 0, n, len(code)) for n, (code, _) in enumerate(lines, 1)
        ]
        self.inputs = {value.name: span for value, span in zip(inputs, spans, strict=False)}
        self.nodes, self.result = spans[len(inputs) : -1], spans[-1]

    def _name(self, value: str, wanted: str) -> None:
        if value and value not in self.names:
            self.names[value] = self.fresh(wanted)
        self.names[""] = "None"

    def _call_text(self, node: onnx.NodeProto) -> str:
        outputs = ", ".join(self.names[name] if name else "_" for name in node.output)
        arguments = [self._operand_text(name) for name in node.input]
        arguments += (f"{printable(x.name)}={_attribute_text(x)}" for x in node.attribute)
        return f"{outputs} = {printable(node.op_type)}({', '.join(arguments)})"

    def _operand_text(self, name: str) -> str:
        if name in self._stored:
            return _elements_text(self._stored[name]) or printable(name)
        return self.names.get(name) or printable(name)


def printable(text: str | bytes) -> str:
    """A name on one line. Protobuf gives bytes for a string that is not UTF-8."""
    text = text.decode(errors="replace") if isinstance(text, bytes) else text
    return text if text.isprintable() else repr(text)[1:-1]


def layer_of(node: onnx.NodeProto) -> tuple[str, ...]:
    """The modules around a node, from PyTorch's metadata or else from a name like `/a/b/Add`."""
    metadata = {entry.key: printable(entry.value) for entry in node.metadata_props}
    if "namespace" not in metadata:
        return tuple(filter(None, printable(node.name).split("/")[:-1]))
    # It reads ": Net/encoder: Encoder/encoder.layers.0: Block/add: aten.add".
    scopes = [scope.partition(":")[0] for scope in metadata["namespace"].split("/")[:-1]]
    pairs = zip(scopes, ["", *scopes], strict=False)
    return tuple(inner.removeprefix(f"{outer}.") for inner, outer in pairs if inner)


def _plain(name: str) -> str:
    return identifier(re.sub(r"\W+", "_", printable(name)).strip("_")[-_LONGEST_NAME:] or "value")


def _short(output: str, node: onnx.NodeProto) -> str:
    """`/encoder/layer.0/attention/query/MatMul_output_0` is `layer0_query_matmul`."""
    *scopes, last = re.sub(r"_output_\d+$|:0$", "", printable(output)).strip("/").split("/")
    if last.isdigit():
        last = f"{printable(node.op_type).lower()}_{last}"
    if "/" not in printable(output):
        return _plain(last)
    telling = [*(scope for scope in scopes[:-1] if scope[-1:].isdigit()), *scopes[-1:]]
    return _plain("_".join([*(scope.replace(".", "") for scope in telling), last]).lower())


def _type_text(value: onnx.ValueInfoProto) -> str:
    dims = value.type.tensor_type.shape.dim
    sizes = (
        x.dim_value if x.HasField("dim_value") else printable(x.dim_param) or "?" for x in dims
    )
    return _tensor_text(value.type.tensor_type.elem_type, sizes)


def _tensor_text(code: int, sizes: Iterable[object]) -> str:
    is_known = code in onnx.helper.get_all_tensor_dtypes()
    dtype = onnx.helper.tensor_dtype_to_np_dtype(code).name if is_known else "?"
    return f"{dtype}[{', '.join(map(str, sizes))}]"


def _elements_text(tensor: onnx.TensorProto) -> str | None:
    """The numbers themselves, if they are few. Weights are never written out."""
    is_few = len(tensor.dims) <= 1 and math.prod(tensor.dims) <= _MOST_SHOWN
    if not is_few or tensor.data_location == tensor.EXTERNAL:
        return None
    try:
        array = array_of(tensor, None)
    except ParseError:  # which is reported, with its place, if the tensor is used
        return None
    return f"[{', '.join(map(str, array))}]" if array.ndim else str(array)


def _attribute_text(attribute: onnx.AttributeProto) -> str:
    match attribute.type:
        case attribute.INT:
            return str(attribute.i)
        case attribute.FLOAT:
            return f"{attribute.f:g}"
        case attribute.STRING:
            return repr(printable(attribute.s))
        case attribute.INTS if len(attribute.ints) <= _MOST_SHOWN:
            return str(list(attribute.ints))
        case attribute.TENSOR:
            tensor = attribute.t
            return _elements_text(tensor) or _tensor_text(tensor.data_type, tensor.dims)
    return "..."
