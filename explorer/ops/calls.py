"""Calls out of the graph: to kernels, to registered Python functions and to closures."""

from functools import lru_cache
from typing import Any

from explorer.diagnostics import ShapeError
from explorer.ir.graph import Call, ExternFunc, GlobalVar, Operand, Tuple
from explorer.ir.inference import stated_result, type_of
from explorer.ir.relations import Fit, fit, match_sizes
from explorer.ir.types import AnyType, TensorType, TupleType, Type
from explorer.ops.base import blaming, operator
from explorer.ops.builtin import Builtin, Spelling, argument_tuple, extern, stated_types
from explorer.ops.operands import to_operand


def output_types(result: Type) -> tuple[TensorType, ...]:
    """The tensors that a destination-passing call allocates."""
    outputs = result.fields if isinstance(result, TupleType) else (result,)
    for output in outputs:
        if not isinstance(output, TensorType) or (output.shape is None and not output.shape_var):
            raise ShapeError(f"an output must be a tensor with a shape, but is {output}.")
    return outputs  # type: ignore[return-value]


def arguments_of(call: Call) -> tuple[Operand, ...]:
    """What a call of the form `op(function, (a, b))` passes on."""
    packed = call.args[1]
    assert isinstance(packed, Tuple)
    return packed.fields


def _out_ty(types: Any) -> tuple[Type]:
    listed = stated_types(types)
    return (listed[0] if len(listed) == 1 else TupleType(listed),)


def _spell_out_ty(result: Type) -> Any:
    return (
        list(result.fields) if isinstance(result, TupleType) and len(result.fields) > 1 else result
    )


def _check_kernel(args: tuple[Operand, ...], outputs: tuple[Type, ...]) -> None:
    match args:
        case (GlobalVar(name, signature), Tuple(inputs)) if signature.params is not None:
            _check_fit(name, signature.params, tuple(map(type_of, inputs)), outputs)
        case (GlobalVar(), Tuple()):
            return
        case _:
            raise ShapeError("it takes a kernel of this module and a tuple of arguments.")


@lru_cache(maxsize=2048)  # each pass checks the same calls again
def _check_fit(
    name: str, params: tuple[Type, ...], inputs: tuple[Type, ...], outputs: tuple[Type, ...]
) -> None:
    given = (*inputs, *outputs)
    if len(given) != len(params):
        counts = f"{len(inputs)} inputs and {len(outputs)} outputs"
        raise ShapeError(f"`{name}` has {len(params)} parameters, but is given {counts}.")
    wanted = match_sizes(params, given).types(params)
    for position, (actual, param) in enumerate(zip(given, wanted, strict=True), 1):
        if (verdict := fit(actual, param)) < Fit.IF_SIZES_AGREE:
            raise ShapeError(
                f"parameter {position} of `{name}` is {param}, but is given {actual}.",
                hint="Narrow it with R.match_cast." if verdict is Fit.TOO_VAGUE else None,
            )


def _reused(
    indices: tuple[int, ...], inputs: tuple[Operand, ...], outputs: tuple[Type, ...]
) -> list[tuple[Type, Type]]:
    """The type of each argument that an in-place call overwrites, and that of its output."""
    reused = [index for index in indices if index != -1]
    if len(outputs) != len(indices):
        raise ShapeError(f"its {len(outputs)} outputs need one of `inplace_indices` each.")
    if not reused:
        raise ShapeError("no output is in place.", hint="Use the call that is not in place.")
    if len(set(reused)) < len(reused):
        raise ShapeError("two outputs overwrite the same argument.")
    for index in reused:
        if not 0 <= index < len(inputs):
            raise ShapeError(f"index {index} names none of the {len(inputs)} arguments.")
    pairs = zip(indices, outputs, strict=True)
    return [(type_of(inputs[index]), output) for index, output in pairs if index != -1]


@operator("call_tir")
class CallTIR(Builtin):
    """Allocates the outputs, passes them to a kernel after its inputs, and returns them."""

    @classmethod
    def build(cls, gvar: Any, args: Any, out_ty: Any) -> Call:
        return Call(cls(), (to_operand(gvar), argument_tuple(args)), _out_ty(out_ty))

    def result_type(self, args: tuple[Operand, ...], type_args: tuple[Type, ...]) -> Type:
        with blaming(self.name):
            _check_kernel(args, output_types(type_args[0]))
        return type_args[0]

    def spell(self, call: Call) -> Spelling:
        return self.name, call.args, {"out_ty": _spell_out_ty(call.type_args[0])}


@operator("call_tir_inplace")
class CallTIRInplace(Builtin):
    """Like `call_tir`, but output `i` overwrites argument `inplace_indices[i]`, if not -1."""

    inplace_indices: tuple[int, ...]

    @classmethod
    def build(cls, gvar: Any, args: Any, inplace_indices: Any, out_ty: Any) -> Call:
        return Call(cls(inplace_indices), (to_operand(gvar), argument_tuple(args)), _out_ty(out_ty))

    def result_type(self, args: tuple[Operand, ...], type_args: tuple[Type, ...]) -> Type:
        with blaming(self.name):
            outputs = output_types(type_args[0])
            inputs = arguments_of(Call(self, args))
            for actual, output in _reused(self.inplace_indices, inputs, outputs):
                if actual != output:
                    raise ShapeError(f"an argument is {actual}, unlike its output {output}.")
            pairs = zip(self.inplace_indices, outputs, strict=True)
            _check_kernel(args, tuple(output for index, output in pairs if index == -1))
        return type_args[0]

    def overwritten(self, args: tuple[Operand, ...]) -> tuple[Operand, ...]:
        inputs = arguments_of(Call(self, args))
        return tuple(inputs[index] for index in self.inplace_indices if index != -1)

    def spell(self, call: Call) -> Spelling:
        out_ty = _spell_out_ty(call.type_args[0])
        return self.name, call.args, {"out_ty": out_ty, **self.attributes()}


@operator("call_dps_packed")
class CallDPSPacked(Builtin):
    """Like `call_tir`, for a callee given by name: a registered function, or a kernel."""

    @classmethod
    def build(cls, func: Any, args: Any, out_ty: Any) -> Call:
        return Call(cls(), (extern(func), argument_tuple(args)), _out_ty(out_ty))

    def result_type(self, args: tuple[Operand, ...], type_args: tuple[Type, ...]) -> Type:
        with blaming(self.name):
            output_types(type_args[0])
        return type_args[0]

    def spell(self, call: Call) -> Spelling:
        return self.name, _by_name(call.args), {"out_ty": _spell_out_ty(call.type_args[0])}


@operator("call_packed")
class CallPacked(Builtin):
    """Calls a registered Python function, which may have effects.

    This is only a spelling: in the IR, the callee of such a call is an `ExternFunc`.
    """

    is_pure = False

    @classmethod
    def build(cls, func: Any, *args: Any, ty_args: Any = None) -> Call:
        return Call(extern(func), tuple(map(to_operand, args)), stated_types(ty_args))


@operator("call_pure_packed")
class CallPurePacked(Builtin):
    """Calls a registered Python function, with the promise that it has no effects."""

    @classmethod
    def build(cls, func: Any, *args: Any, ty_args: Any = None) -> Call:
        return Call(cls(), (extern(func), *map(to_operand, args)), stated_types(ty_args))

    def result_type(self, args: tuple[Operand, ...], type_args: tuple[Type, ...]) -> Type:
        return stated_result(type_args)

    def spell(self, call: Call) -> Spelling:
        return self.name, _by_name(call.args), {"ty_args": call.type_args}


@operator("call_inplace_packed")
class CallInplacePacked(CallPurePacked):
    """Like `call_pure_packed`, but result `i` is argument `inplace_indices[i]`, overwritten."""

    inplace_indices: tuple[int, ...]

    @classmethod
    def build(cls, func: Any, *args: Any, inplace_indices: Any, ty_args: Any) -> Call:  # type: ignore[override]
        operands = (extern(func), *map(to_operand, args))
        return Call(cls(inplace_indices), operands, stated_types(ty_args))

    def result_type(self, args: tuple[Operand, ...], type_args: tuple[Type, ...]) -> Type:
        result = stated_result(type_args)
        outputs = result.fields if isinstance(result, TupleType) else (result,)
        with blaming(self.name):
            for actual, output in _reused(self.inplace_indices, args[1:], outputs):
                if fit(actual, output) is Fit.NEVER:
                    raise ShapeError(f"an argument is {actual}, unlike its output {output}.")
        return result

    def overwritten(self, args: tuple[Operand, ...]) -> tuple[Operand, ...]:
        return tuple(args[1 + index] for index in self.inplace_indices if index != -1)

    def spell(self, call: Call) -> Spelling:
        return self.name, _by_name(call.args), {**self.attributes(), "ty_args": call.type_args}


@operator("null_value")
class NullValue(Builtin):
    """The absence of a value. It reaches Python as `None`."""

    @classmethod
    def build(cls) -> Call:
        return Call(cls(), ())

    def result_type(self, args: tuple[Operand, ...], type_args: tuple[Type, ...]) -> Type:
        return AnyType()


@operator("make_closure")
class MakeClosure(Builtin):
    """Pairs a global function with values for its last parameters."""

    @classmethod
    def build(cls, func: Any, args: Any) -> Call:
        return Call(cls(), (to_operand(func), argument_tuple(args)))

    def result_type(self, args: tuple[Operand, ...], type_args: tuple[Type, ...]) -> Type:
        return AnyType()


@operator("invoke_closure")
class InvokeClosure(Builtin):
    """Calls what `make_closure` made."""

    is_pure = False

    @classmethod
    def build(cls, closure: Any, args: Any, ty_args: Any = None) -> Call:
        return Call(cls(), (to_operand(closure), argument_tuple(args)), stated_types(ty_args))

    def result_type(self, args: tuple[Operand, ...], type_args: tuple[Type, ...]) -> Type:
        return stated_result(type_args)

    def spell(self, call: Call) -> Spelling:
        return self.name, call.args, {"ty_args": call.type_args}


@operator("invoke_pure_closure")
class InvokePureClosure(InvokeClosure):
    """Calls a closure that has no effects."""

    is_pure = True


def _by_name(args: tuple[Operand, ...]) -> tuple[Any, ...]:
    return (args[0].name if isinstance(args[0], ExternFunc) else args[0], *args[1:])
