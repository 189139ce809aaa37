"""`call_extern`: calling a registered function. Its implementation is copied in at the call."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from explorer.diagnostics import ExplorerError, ShapeError
from explorer.ir.arithmetic import as_dim, binary
from explorer.ir.dtypes import is_float
from explorer.ir.inline import can_inline, inlined_body
from explorer.ir.loop_walk import substitute_expr
from explorer.ir.loops import Assert, Kernel, Let, Return
from explorer.ir.scalar import Buffer, Expr
from explorer.symbolic import Dim, Symbol, constant_difference, substitute
from explorer.te.definition import compute
from explorer.te.procedure import Procedure, VoidCall
from explorer.te.prototypes import Prototype, externs
from explorer.te.scalar import Scalar, const
from explorer.te.tensor import Tensor, shape_of, unique_name


class ValueCall(Scalar):
    """The element that a registered function returns."""

    def __init__(self, expr: Expr, name: str, attrs: Mapping[str, Any]) -> None:
        super().__init__(expr)
        self.name, self.attrs = name, attrs


def call_extern(name: str, /, *args: Any, **attrs: Any) -> Any:
    """An element if the function returns one; otherwise a call to index for its outputs."""
    if name not in externs():
        listed = "\n".join(f"  {prototype}" for prototype in externs().values())
        raise ExplorerError(f"No extern is called `{name}`. These are registered:\n{listed}")
    prototype = _overload(externs()[name], args)
    if prototype.impl is None:
        raise ExplorerError(f"`{name}` has no implementation.", hint="Register it with impl=.")
    given = [
        arg if isinstance(arg, Tensor) else const(arg, type)
        for arg, type in zip(args, prototype.args, strict=True)
    ]
    if prototype.returns is None:
        return VoidCall(name, _outputs(prototype, given, attrs), attrs)
    if isinstance(prototype.impl, Kernel):
        result = _returned(prototype, prototype.impl, given)
    else:
        result = const(_with_attrs(prototype.impl, attrs, *given)).expr
    if result.dtype != prototype.returns:
        raise ShapeError(f"The implementation of {prototype} returns {result.dtype}.")
    return ValueCall(result, name, attrs)


def _overload(prototype: Prototype, args: Sequence[Any]) -> Prototype:
    def type_of(arg: Any) -> str:
        return f"{arg.dtype}[]" if isinstance(arg, Tensor) else const(arg).dtype

    def fits(arg: Any, wanted: str) -> bool:
        if type(arg) in (int, float) and not wanted.endswith("[]"):  # a Python number adapts
            return isinstance(arg, int) or is_float(wanted)
        return type_of(arg) == wanted

    if len(args) != len(prototype.args):
        raise ShapeError(f"{prototype} takes {len(prototype.args)} arguments, but got {len(args)}.")
    for candidate in prototype.overloads():
        if all(map(fits, args, candidate.args)):
            return candidate
    raise ShapeError(f"{prototype} cannot be called with ({', '.join(map(type_of, args))}).")


def _with_attrs(function: Callable[..., Any], attrs: Mapping[str, Any], *args: Any) -> Any:
    """Call `function`, with those of the attributes that it has parameters for."""
    known = inspect.signature(function).parameters
    return function(*args, **{key: value for key, value in attrs.items() if key in known})


def _outputs(prototype: Prototype, args: list[Any], attrs: Mapping[str, Any]) -> Procedure:
    assert prototype.infer_shape is not None and prototype.impl is not None
    declared = [
        (
            shape_of(_with_attrs(prototype.infer_shape, attrs, args, i)),
            type.removesuffix("[]"),
            unique_name(f"tuple_{prototype.name}_out{i}"),
        )
        for i, type in enumerate(prototype.outputs)
    ]
    call = Procedure()
    if isinstance(prototype.impl, Kernel):
        call.reads += (arg for arg in args if isinstance(arg, Tensor))
        outputs = [call.tensor(*output) for output in declared]
        _inline(prototype, prototype.impl, [*args, *outputs], call)
        return call

    result = _with_attrs(prototype.impl, attrs, *args)
    results = result if isinstance(result, list | tuple) else [result]
    made = [(getattr(x, "shape", None), getattr(x, "dtype", None)) for x in results]
    if made != [(shape, dtype) for shape, dtype, _ in declared]:
        raise ShapeError(f"The implementation of {prototype} does not give the outputs declared.")
    for x, (shape, _, name) in zip(results, declared, strict=True):
        call.reads.append(compute(shape, lambda *index, x=x: x[index], name))
    return call


def _inline(prototype: Prototype, kernel: Kernel, args: list[Any], call: Procedure) -> None:
    given = _parameters(prototype, kernel, args)
    if not can_inline(kernel):
        raise ExplorerError(
            f"The kernel of `{prototype.name}` returns early, makes views or calls other kernels.",
            hint="Put it in the module, and call it with te.call_lowered.",
        )
    pairs: list[tuple[Dim, Dim]] = []
    for param, arg in given.items():
        if isinstance(param, Buffer) and isinstance(arg, Buffer):
            pairs += zip(param.shape, arg.shape, strict=True)
        elif not isinstance(arg, Buffer) and (dim := as_dim(arg)) is not None:
            pairs.append((param, dim))  # type: ignore[arg-type]
    sizes = {wanted: actual for wanted, actual in reversed(pairs) if isinstance(wanted, Symbol)}
    for wanted, actual in pairs:
        if (expected := substitute(wanted, sizes)) != actual:
            message = f"The kernel of `{prototype.name}` needs a size of {expected}, not {actual}"
            if constant_difference(expected, actual):
                raise ShapeError(f"{message}.")
            call.body.append(Assert(binary("==", expected, actual), message))
    call.body += inlined_body(kernel, sizes, given)


def _returned(prototype: Prototype, kernel: Kernel, args: list[Any]) -> Expr:
    given = _parameters(prototype, kernel, args)
    values = {p: a for p, a in given.items() if isinstance(p, Symbol) and not isinstance(a, Buffer)}
    for statement in kernel.body if len(values) == len(given) else ():
        if isinstance(statement, Return):
            return substitute_expr(statement.value, values)
        if not isinstance(statement, Let):
            break
        values[statement.var] = substitute_expr(statement.value, values)
    raise ExplorerError(
        f"The kernel of `{prototype.name}` must be only assignments on scalars and a return.",
        hint="Choose between values with T.if_then_else.",
    )


def _parameters(
    prototype: Prototype, kernel: Kernel, args: list[Any]
) -> dict[Buffer | Symbol, Buffer | Expr]:
    def outline(x: Any) -> tuple[str, int | None]:
        return x.dtype, len(x.shape) if isinstance(x, Buffer) else None

    if list(map(outline, kernel.params)) != list(map(outline, args)):
        raise ShapeError(f"The parameters of the kernel do not fit this call of {prototype}.")
    plain = (arg.expr if isinstance(arg, Scalar) else arg for arg in args)
    return dict(zip(kernel.params, plain, strict=True))
