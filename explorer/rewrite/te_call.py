"""From a Python function on `te` tensors to a kernel, and the operands to call it with."""

from collections.abc import Callable, Mapping
from typing import Any

from explorer import te
from explorer.diagnostics import ShapeError
from explorer.ir.graph import Operand, ShapeValue, Value, prim_value
from explorer.ir.inference import type_of
from explorer.ir.loops import Kernel
from explorer.ir.module import as_private
from explorer.ir.types import TensorType
from explorer.ir.walk import definable_symbols
from explorer.symbolic import Compound, Dim, Symbol, substitute, symbols_in


def te_call(
    func: Callable[..., Any],
    args: tuple[Any, ...],
    keywords: Mapping[str, Any],
    name_operand: Callable[[Value], Operand],
) -> tuple[Kernel, list[Operand], list[TensorType]]:
    """The kernel, its operands and its output types. Tensors among `args` become placeholders."""
    own: dict[Symbol, Symbol] = {}  # the kernel has symbols of its own
    inputs: dict[Operand, te.Tensor] = {}

    def size(dim: Dim) -> Dim:
        for symbol in symbols_in(dim):
            own.setdefault(symbol, Symbol(symbol.name, symbol.dtype, signed=symbol.signed))
        return substitute(dim, own)

    def inside(arg: Any) -> Any:
        if isinstance(arg, list | tuple):
            return type(arg)(map(inside, arg))
        if isinstance(arg, ShapeValue):
            return tuple(map(size, arg.dims))
        if isinstance(arg, Symbol | Compound):
            return size(arg)
        if not isinstance(arg, Value):
            return arg
        match type_of(operand := name_operand(arg)):
            case TensorType(tuple(shape), str(dtype)):
                name = getattr(operand, "name", "constant")
                return inputs.setdefault(operand, te.placeholder([*map(size, shape)], dtype, name))
        raise ShapeError(
            f"A tensor expression needs the shape and dtype of {type_of(operand)}.",
            hint="State them with match_cast.",
        )

    result = func(*map(inside, args), **{key: inside(value) for key, value in keywords.items()})
    outputs = list(result) if isinstance(result, list | tuple) else [result]
    if not outputs or not all(isinstance(x, te.Tensor) and x.op for x in outputs):
        raise ShapeError("The function must return tensors that te.compute made.")

    outer = {inner: symbol for symbol, inner in own.items()}
    types = [TensorType(tuple(substitute(d, outer) for d in x.shape), x.dtype) for x in outputs]
    revealed = definable_symbols([*map(type_of, inputs), *types])
    passed = [symbol for symbol in own if symbol not in revealed]
    kernel = te.create_prim_func([*inputs.values(), *map(own.__getitem__, passed), *outputs])
    return as_private(kernel), [*inputs, *map(prim_value, passed)], types
