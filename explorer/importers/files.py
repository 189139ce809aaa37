"""Reading an ONNX file, and the tensors that are stored in it or beside it."""

import math
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from google.protobuf.message import DecodeError

from explorer.diagnostics import ParseError
from explorer.ir.dtypes import DTYPES
from explorer.ir.limits import RANK, check_rank
from explorer.ops.values import Array

_DTYPES = {int(onnx.helper.np_dtype_to_tensor_dtype(np.dtype(name))): name for name in DTYPES}
MOST_BYTES = 2**31  # protobuf's own limit
MOST_DENSE = 2**28  # elements that a model's sparse tensors may stand for


def read_model(path: Path) -> onnx.ModelProto:
    """The model, without the weights that other files hold."""
    try:
        if path.stat().st_size > MOST_BYTES:
            hint = "Save it with save_as_external_data=True."
            raise ParseError(f"{path} is longer than any ONNX model can be: 2 GiB.", hint=hint)
        content = path.read_bytes()
    except (OSError, ValueError) as error:
        raise ParseError(f"Cannot read {path}: {getattr(error, 'strerror', error)}.") from None
    if content.startswith(b"version https://git-lfs"):
        hint = "Fetch the model itself with `git lfs pull`."
        raise ParseError(f"{path} is a Git LFS pointer, not a model.", hint=hint)
    try:
        return onnx.load_model_from_string(content)
    except (DecodeError, UnicodeDecodeError):
        hint = "If it was downloaded, it may have been cut short."
        raise ParseError(f"{path} is not an ONNX model, or is damaged.", hint=hint) from None


def check_sparse_tensors(graph: onnx.GraphProto) -> None:
    """They are filled in, so a few bytes could ask for any amount of memory."""
    held = (x for node in graph.node for x in node.attribute if x.HasField("sparse_tensor"))
    tensors = (*graph.sparse_initializer, *(attribute.sparse_tensor for attribute in held))
    if sum(abs(math.prod(x.dims[:RANK])) for x in tensors) > MOST_DENSE:
        raise ParseError(f"Sparse tensors may stand for at most {MOST_DENSE:,} elements in all.")


def dtype_of(code: int) -> str:
    """Our name for one of ONNX's element types."""
    if code not in _DTYPES:
        known = code in onnx.TensorProto.DataType.values()
        name = onnx.TensorProto.DataType.Name(code) if known else code
        hint = f"Elements may be {', '.join(DTYPES)}."
        raise ParseError(f"The element type {name} is not supported.", hint=hint)
    return _DTYPES[code]


def array_of(tensor: onnx.TensorProto | onnx.SparseTensorProto, model: Path | None) -> Array:
    """The elements of a stored tensor. `model` is the file that it came from, if any."""
    name = tensor.name if isinstance(tensor, onnx.TensorProto) else tensor.values.name
    check_rank(len(tensor.dims))
    try:
        if any(size < 0 for size in tensor.dims):
            raise ValueError("it has a negative size")
        if isinstance(tensor, onnx.SparseTensorProto):
            return _dense(tensor, model)
        dtype = np.dtype(dtype_of(tensor.data_type))
        if onnx.external_data_helper.uses_external_data(tensor):
            return _external(tensor, dtype, model)
        return onnx.numpy_helper.to_array(tensor)
    except (ValueError, IndexError, TypeError, OverflowError) as error:
        raise ParseError(f"The tensor `{name}` is damaged: {error}.") from None


def _dense(sparse: onnx.SparseTensorProto, model: Path | None) -> Array:
    values, indices = array_of(sparse.values, model), array_of(sparse.indices, model)
    dense = np.zeros(tuple(sparse.dims), values.dtype)
    np.put(
        dense,
        np.ravel_multi_index(indices.T, dense.shape) if indices.ndim == 2 else indices,
        values,
    )
    return dense


def _external(tensor: onnx.TensorProto, dtype: np.dtype[Any], model: Path | None) -> Array:
    entries = {entry.key: entry.value for entry in tensor.external_data}
    location, count = entries.get("location", ""), math.prod(tensor.dims)
    subject = f"The weights of `{tensor.name}` are in {location!r}"
    if model is None:
        hint = "Use explorer.load(path), or onnx.load with load_external_data=True."
        raise ParseError(f"{subject}, which has not been loaded.", hint=hint)
    if int(entries.get("length", count * dtype.itemsize)) != count * dtype.itemsize:
        raise ValueError("its length in bytes does not fit its shape")
    offset = int(entries.get("offset", 0))
    try:
        # A download cache keeps the model and its weights as links into one other folder.
        file = (model.parent / location).resolve()
        if not any(map(file.is_relative_to, (model.parent.resolve(), model.resolve().parent))):
            raise ParseError(f"{subject}, which is outside the model's folder.")
        if not file.is_file():
            raise ParseError(f"{subject}, which is missing.", hint=f"Put it beside {model}.")
        if not 0 <= offset <= file.stat().st_size - count * dtype.itemsize:
            raise ParseError(f"{subject}, which is too short.")
        return np.fromfile(file, dtype, count, offset=offset).reshape(tensor.dims)
    except (OSError, RuntimeError) as error:  # the second, for links that form a loop
        raise ParseError(f"{subject}, which cannot be read: {error}.") from None
