"""The function that a model becomes, while it is being written.

The shape analysis visits each binding as it is added, so a converter knows every shape exactly,
even where the types in the program, which are TVM's, forget it.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial, reduce
from typing import Any

import numpy as np

from explorer.analysis.purity import FORCE_PURE
from explorer.analysis.shapes.data_flow import MAX_ENTRIES
from explorer.analysis.shapes.inference import MAX_COMPLEXITY, Inference
from explorer.analysis.shapes.layout import Layout
from explorer.analysis.shapes.records import TensorRecord
from explorer.analysis.shapes.typed import sharpened
from explorer.diagnostics import ShapeError, Span
from explorer.importers.shape_arithmetic import as_data, is_small, work_out
from explorer.importers.tensor import Tensor
from explorer.ir.arithmetic import binary
from explorer.ir.draft import FunctionDraft, Locals
from explorer.ir.dtypes import is_float
from explorer.ir.graph import (
    Binding,
    BindingBlock,
    Body,
    Call,
    Constant,
    Function,
    GetItem,
    MatchCast,
    Operand,
    ShapeValue,
    Tuple,
    Value,
    Var,
)
from explorer.ir.limits import check_size
from explorer.ir.normal_form import make_body
from explorer.ir.scalar import Expr, Literal
from explorer.ir.types import VOID, ShapeType, TensorType, TupleType
from explorer.ir.walk import definable_symbols, dims_in
from explorer.ops import OPERATORS, TensorOperator
from explorer.ops.check import ExactCheck
from explorer.ops.effects import AssertOp
from explorer.ops.lower import condition
from explorer.ops.values import Array
from explorer.symbolic import Dim, Relation, complexity, symbols_in


class NotKnownError(ShapeError):
    """A value that decides a rank or an axis is computed when the model runs."""

    def __init__(self, message: str, tensor: Tensor) -> None:
        super().__init__(message)
        self.tensor: Tensor | None = tensor
        self.inputs: list[str] = []  # the model's inputs that would settle it


class Graph:
    """`span`, `version` and `wanted` describe the node that is being converted."""

    def __init__(self, params: Sequence[Var], fresh: Callable[[str], str]) -> None:
        self.span: Span | None = None
        self.version = 0
        self.wanted: Sequence[bool] = ()  # for each output, whether the model names it
        self._fresh = fresh
        self._unnamed: dict[Var, None] = {}
        self._input_sizes = set(definable_symbols(param.type for param in params))
        self._checks: dict[Expr, Binding] = {}
        self._draft = FunctionDraft(Locals())
        for param in params:
            self._draft.add_param(param)
        self._draft.begin_dataflow()
        layout = Layout(tuple(params), Body((), Tuple()))
        self._shapes = Inference(layout, lambda _: None, tolerant=False).run()

    def wants(self, output: int) -> bool:
        return output < len(self.wanted) and self.wanted[output]

    def proves(self, a: Dim, relation: Any, b: Dim) -> bool:
        return self._shapes.proves(Relation(a, relation, b))

    def simplify(self, size: Dim) -> Dim:
        return self._shapes.simplify(size)

    def follow_from_inputs(self, *sizes: Dim) -> bool:
        """Whether the shapes of the inputs settle these sizes, before anything is computed."""
        return all(self._input_sizes.issuperset(symbols_in(size)) for size in sizes)

    def require(self, why: str, *alternatives: Relation) -> None:
        """Refuses, at its start, a run in which none of these holds of the inputs' sizes."""
        test = reduce(partial(binary, "or"), map(condition, alternatives))
        if test not in self._checks:
            check = AssertOp.build(test, format=why)
            self._checks[test] = Binding(Var(self._fresh("check"), VOID), check, span=self.span)

    def constant(self, array: Array) -> Tensor:
        stored = Constant(array)
        data = stored.array if is_small(array.shape) else None
        return Tensor(self, array.dtype.name, array.shape, stored, data)

    def known(self, entries: Any, dtype: str = "int64") -> Tensor:
        """A tensor of these numbers or sizes."""
        data = as_data(entries, dtype)
        return Tensor(self, dtype, data.shape, data=data, span=self.span)

    def tensor(self, var: Var) -> Tensor:
        record, type = self._shapes.records[var], var.type
        assert isinstance(record, TensorRecord) and record.shape is not None
        assert isinstance(type, TensorType) and type.dtype
        data = np.zeros(record.shape, type.dtype) if record.shape == (0,) else None
        return Tensor(self, type.dtype, record.shape, var, data)

    def call(self, name: str, *operands: Any, **attributes: Any) -> Tensor:
        """`R.<name>(*operands, **attributes)`: a new binding, unless it is shape arithmetic."""
        data = self._work_out(name, operands, attributes)
        if data is not None and not is_float(data[1]):
            return self.known(*data)
        result = self.tensor(self._emit_call(name, operands, attributes))
        result.data = result.data if data is None else data[0]
        result.counts = name in ("expand_dims", "squeeze", "reshape") and operands[0].counts
        return result

    def fields(self, count: int, name: str, *operands: Any, **attributes: Any) -> list[Tensor]:
        """The first `count` results of an operator that returns a tuple."""
        var = self._emit_call(name, operands, attributes)
        assert isinstance(var.type, TupleType)
        return [self.tensor(self._emit(GetItem(var, index), "item")) for index in range(count)]

    def cast(self, x: Tensor, shape: Sequence[Dim]) -> Tensor:
        """`x`, checked to have this shape."""
        if all(self.proves(a, "==", b) for a, b in zip(x.shape, shape, strict=True)):
            return x
        cast = MatchCast(self.operand(x), TensorType(tuple(shape), x.dtype))
        return self.tensor(self._emit(cast, "checked"))

    def length(self, x: Tensor, what: str) -> int:
        """How many elements a short vector has. One number counts as a vector."""
        if x.ndim > 1:
            raise ShapeError(f"`{what}` must be a vector, but has rank {x.ndim}.")
        length = self.simplify(x.shape[0]) if x.shape else 1
        if not isinstance(length, int):
            raise NotKnownError(f"The length of `{what}` must be known at import.", x)
        if length > MAX_ENTRIES and not isinstance(x.value, Constant):
            raise ShapeError(f"`{what}` may have {MAX_ENTRIES} elements, but has {length}.")
        return length

    def integers(self, x: Tensor | Sequence[int], what: str) -> list[int]:
        """The elements of an input or attribute that must be known now, such as a list of axes."""
        if not isinstance(x, Tensor):
            return list(x)
        if x.numbers is None:
            self.length(x, what)
            raise NotKnownError(f"`{what}` must be known at import, but only a run can tell.", x)
        return list(x.numbers.ravel().tolist())

    def sizes(self, x: Tensor, what: str) -> list[Dim]:
        """The elements of a vector of sizes. Those that only a run can tell get new names."""
        length = self.length(x, what)
        if (data := x.value.array if isinstance(x.value, Constant) else x.data) is not None:
            return [self.simplify(size) for size in data.ravel().tolist()]
        shape = self._emit_call("tensor_to_shape", [self.cast(x.reshape(length), [length])], {})
        record = self._shapes.records[shape]
        assert isinstance(record, TensorRecord) and record.data is not None
        return list(record.data)

    def operand(self, x: Tensor) -> Operand:
        if x.value is None:
            assert x.data is not None
            x.value = Constant(x.data) if x.data.dtype != object else self._from_sizes(x, x.data)
        return x.value

    def name_results(self, results: Sequence[tuple[str, Tensor]]) -> None:
        """Ends a node. The bindings that are not its results go by their operators' names."""
        for name, x in results:
            x.name = x.name or name
            if isinstance(x.value, Var) and x.value in self._unnamed:
                del self._unnamed[x.value]
                x.value.name = name
        for var in self._unnamed:
            var.name = self._fresh(var.name)
        self._unnamed.clear()

    def finish(self, results: Sequence[tuple[str, Tensor]], span: Span) -> Function:
        outputs = [self.operand(x) for _, x in results]
        if len(outputs) > 1:
            result = self._emit(Tuple(tuple(outputs)), "outputs")
        elif isinstance(outputs[0], Var):
            result = outputs[0]
        else:
            result = self._emit(outputs[0], "output")
        self.name_results(results)
        self._draft.end_dataflow([result])
        attrs = {"global_symbol": "main"}
        function = self._draft.function(
            result, None, name="main", pure=True, attrs=attrs, span=span
        )
        if not self._checks:
            return function
        blocks = [BindingBlock(tuple(self._checks.values())), *function.body.blocks]
        return replace(function, body=make_body(blocks, result), attrs={**attrs, FORCE_PURE: True})

    def _from_sizes(self, x: Tensor, data: Array) -> Operand:
        """The bindings for shape arithmetic whose result is read as a tensor after all."""
        reader, self.span = self.span, x.span
        vector = self._emit_call("shape_to_tensor", [ShapeValue(tuple(data.flat))], {})
        var = self.tensor(vector).reshape(*x.shape).astype(x.dtype).value
        self.span = reader
        assert isinstance(var, Var)
        if x.name:
            del self._unnamed[var]
            var.name = x.name
        return var

    def _emit_call(self, name: str, operands: Sequence[Any], attributes: dict[str, Any]) -> Var:
        for size in (size for x in operands if isinstance(x, ShapeValue) for size in x.dims):
            check_size(size)
        call = OPERATORS[name].call(*_replaced(operands, self.operand), **attributes)
        return self._emit(call, name.removeprefix("nn."))

    def _emit(self, value: Value, name: str) -> Var:
        var = self._draft.emit(value, name=name, span=self.span)
        self._unnamed[var] = None
        self._shapes.visit(self._draft.bindings[-1])
        is_long = any(complexity(size) > MAX_COMPLEXITY for size in dims_in(var.type))
        if is_long or self._shapes.origins[var].minted:  # later shapes use the analysis's sizes
            type = sharpened(_unshaped(var.type), self._shapes.records[var])
            return self._emit(
                MatchCast(var, type), "sizes" if isinstance(type, ShapeType) else name
            )
        return var

    def _work_out(
        self, name: str, operands: Sequence[Any], attributes: dict[str, Any]
    ) -> tuple[Array, str] | None:
        """The elements and the dtype of a small result, if those of the operands are known."""
        tensors: list[Tensor] = []

        def stand_in(x: Tensor) -> Var:
            tensors.append(x)
            return Var("", TensorType(x.shape, x.dtype))

        stand_ins = _replaced(operands, stand_in)
        if any(x.data is None for x in tensors):
            return None
        call: Call = OPERATORS[name].call(*stand_ins, **attributes)
        op, check = call.callee, ExactCheck()
        assert isinstance(op, TensorOperator)
        type = op.checked_type(check, call.args)
        assert isinstance(type, TensorType) and type.dtype
        if check.requirements or not is_small(type.dims):
            return None
        remaining = iter(tensors)

        def as_given(view: Any) -> Any:
            """An operand as `op.reference` takes it, or None if it is a symbolic position."""
            match view:
                case TensorType():
                    return next(remaining).data
                case tuple([TensorType(), *_]):
                    return [next(remaining).data for _ in view]
                case Literal():
                    return np.array(view.value, view.dtype)[()]
            dims = view.values if isinstance(view, ShapeType) else view
            is_plain = isinstance(dims, tuple) and all(isinstance(dim, int) for dim in dims)
            return dims if is_plain else None

        given = [as_given(view) for view in op.static_views(call.args)]
        if any(x is None for x in given):
            return None
        data = work_out(op, given, type, self._shapes.proves)
        return None if data is None else (data, type.dtype)


def _replaced(operands: Sequence[Any], change: Callable[[Tensor], Any]) -> list[Any]:
    return [
        change(x) if isinstance(x, Tensor) else _replaced(x, change) if isinstance(x, list) else x
        for x in operands
    ]


def _unshaped(type: Any) -> Any:
    if isinstance(type, TupleType):
        return TupleType(tuple(map(_unshaped, type.fields)))
    return TensorType(None, type.dtype, type.ndim) if isinstance(type, TensorType) else type
