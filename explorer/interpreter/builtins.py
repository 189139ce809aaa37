"""What the language's own operators do: calls, effects, shapes and explicit memory."""

from __future__ import annotations

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from explorer.diagnostics import RunError
from explorer.diagnostics.surrogates import escaped
from explorer.interpreter.scalars import numpy_type
from explorer.interpreter.values import (
    RemoteTensor,
    describe_values,
    inner_scope,
    match_types,
    size_of,
    type_of_value,
)
from explorer.ir.graph import Call, PrimValue
from explorer.ir.inference import stated_result
from explorer.ir.types import VOID, TensorType, TupleType
from explorer.ir.walk import names_in
from explorer.ops import Operator
from explorer.ops.calls import output_types
from explorer.ops.values import Array, Shape
from explorer.symbolic import Symbol

if TYPE_CHECKING:
    from explorer.interpreter.machine import Frame, Machine, Run


def run(machine: Machine, call: Call, frame: Frame) -> Run:
    op = call.callee
    assert isinstance(op, Operator)
    args = machine.operands(call.args, frame)
    if op.name in ("print", "assert_op", "tensor_to_shape"):
        args = [*machine.fetched(tuple(args))]
    stated = frame.exact(stated_result(call.type_args))

    match op.name, args:
        case "call_tir" | "call_tir_inplace" | "call_dps_packed", [callee, inputs]:
            types = output_types(stated)
            reused = getattr(op, "inplace_indices", [-1] * len(types))
            fresh = [
                _output(machine, t, frame) for t, i in zip(types, reused, strict=True) if i < 0
            ]
            writable = [False] * len(inputs) + [True] * len(fresh)
            yield from machine.apply(callee, [*inputs, *fresh], VOID, writable=writable)
            outputs = [inputs[i] if i >= 0 else fresh.pop(0) for i in reused]
            return tuple(outputs) if isinstance(stated, TupleType) else outputs[0]
        case "call_pure_packed", [callee, *inputs]:
            return (yield from machine.apply(callee, inputs, stated, frame.sizes))
        case "call_inplace_packed", [callee, *inputs]:
            reused = op.attributes()["inplace_indices"]
            writable = [position in reused for position in range(len(inputs))]
            return (yield from machine.apply(callee, inputs, stated, frame.sizes, writable))
        case "invoke_closure" | "invoke_pure_closure", [closure, inputs]:
            result = yield from machine.apply(closure, inputs, stated, frame.sizes)
            with inner_scope(frame.sizes):
                match_types([result], [stated], ["the closure's result"], frame.sizes)
            return result
        case "make_closure", [function, captured] if hasattr(function, "captured"):
            return replace(function, captured=(*captured, *function.captured))

        case "print", [format, *values]:
            print(escaped(_formatted(format, values)))
            return ()
        case "assert_op", [condition, format, *values]:
            if not truth(condition):
                raise RunError(_assertion_message(call, format, values, frame))
            return ()

        case "shape_of", [np.ndarray() | RemoteTensor() as tensor]:
            return Shape(tensor.shape)
        case "shape_to_tensor", [Shape() as shape]:
            return np.array(shape, "int64")
        case "tensor_to_shape", [np.ndarray(ndim=1) as tensor] if tensor.dtype.kind in "iu":
            return Shape(tensor.tolist())
        case "null_value", []:
            return None

        case "builtin.alloc_tensor", [shape, dtype, *_]:
            return machine.allocate(_sizes(shape), dtype)
        case "vm.alloc_storage", [shape, _, dtype, _]:
            element = np.dtype(numpy_type(dtype))
            return machine.allocate([math.prod(_sizes(shape)) * element.itemsize], "uint8")
        case "memory.alloc_storage", [shape, *_]:
            return machine.allocate([math.prod(_sizes(shape))], "uint8")
        case "vm.alloc_tensor" | "memory.alloc_tensor", [
            storage,
            np.integer() as offset,
            *rest,
        ] if isinstance(storage, np.ndarray | RemoteTensor):
            shape, dtype, *_ = rest
            return machine.view(storage, int(offset), _sizes(shape), dtype)
        case "vm.kill_object" | "memory.kill_storage" | "memory.kill_tensor", _:
            return ()  # Python frees memory once nothing refers to it
        case "vm.call_tir_dyn", [callee, (*inputs, Shape() as sizes)]:
            return (yield from machine.apply(callee, [*inputs, *sizes]))
        case "vm.call_tir_dyn", [callee, inputs]:
            return (yield from machine.apply(callee, inputs))
    given = ", ".join(str(type_of_value(arg)) for arg in args)
    raise RunError(f"R.{op.name} cannot run on {given or 'no operands'}.")


def truth(condition: Any) -> bool:
    """The value of an `if`'s or an assertion's condition."""
    if not isinstance(condition, np.ndarray | np.generic) or condition.size != 1:
        raise RunError(f"A condition must be one boolean, but is {type_of_value(condition)}.")
    return bool(condition)


def view(storage: Array, offset: int, shape: Sequence[int], dtype: str) -> Array:
    """A tensor inside a block of storage."""
    if offset >= 0:  # NumPy would reach in front of the storage
        with suppress(TypeError, ValueError, OverflowError):
            return np.ndarray(shape, numpy_type(dtype), storage, offset)
    tensor = f"A {dtype} tensor of shape {tuple(shape)} at offset {offset}"
    raise RunError(f"{tensor} does not fit in a storage of {storage.nbytes} bytes.")


def _sizes(shape: Any) -> tuple[int, ...]:
    """What to allocate is given by a shape, or by a tuple of integers."""
    if isinstance(shape, tuple) and all(isinstance(n, int | np.integer) and n >= 0 for n in shape):
        return tuple(map(int, shape))
    raise RunError(f"Memory cannot be allocated for {type_of_value(shape)}, which is no shape.")


def _output(machine: Machine, type: TensorType, frame: Frame) -> Array:
    if type.dtype is None:
        raise RunError(f"The output {type} cannot be allocated: it has no dtype.")
    if type.shape is None:
        raise RunError(f"The output {type} cannot be allocated: it has no shape.")
    return machine.allocate([size_of(dim, frame.sizes) for dim in type.dims], type.dtype)


def _assertion_message(call: Call, format: str, values: list[Any], frame: Frame) -> str:
    message = _formatted(format, values) or "An assertion failed."
    if values or not isinstance(call.args[0], PrimValue):
        return message
    symbols = (name for name in names_in(call.args[0]) if isinstance(name, Symbol))
    return describe_values(message, symbols, frame.sizes)


def _formatted(format: Any, values: list[Any]) -> str:
    texts = list(map(_text, values))
    try:
        return str(format).format(*texts) if format else " ".join(texts)
    except (ValueError, LookupError, AttributeError, TypeError, MemoryError) as error:
        hint = "Write one {} for each value, and double any other braces."
        raise RunError(
            f"The format {format!r} does not fit its values: {error}", hint=hint
        ) from None


def _text(value: Any) -> str:
    if isinstance(value, tuple):
        return f"({', '.join(map(_text, value))}{',' if len(value) == 1 else ''})"
    return str(value)
