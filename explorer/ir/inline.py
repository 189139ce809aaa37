"""Copying one kernel's body into another."""

from collections.abc import Callable, Mapping
from dataclasses import replace

from explorer.ir.arithmetic import as_expr, cast
from explorer.ir.loop_walk import all_statements, defined_by, rebuild
from explorer.ir.loops import Alloc, CallKernel, Kernel, Return, Statements, View
from explorer.ir.scalar import Buffer, Expr, Load
from explorer.symbolic import Dim, Symbol, substitute


def can_inline(kernel: Kernel) -> bool:
    """Whether the body means the same wherever it stands, and needs no check but its own."""
    return not any(isinstance(s, CallKernel | Return | View) for s in all_statements(kernel.body))


def inlined_body(
    kernel: Kernel,
    sizes: Mapping[Symbol, Dim],
    args: Mapping[Buffer | Symbol, Buffer | Expr],
    fresh_name: Callable[[str], str] = str,
) -> Statements:
    """The body, with `args` for the parameters. A buffer of one element may be given a value.

    One kernel may be copied twice, so all that it defines is made anew.
    """
    values: dict[Symbol, Expr] = {s: cast(as_expr(dim), s.dtype) for s, dim in sizes.items()}
    buffers: dict[Buffer, Buffer] = {}
    elements: dict[Buffer, Expr] = {}
    for param, arg in args.items():
        if isinstance(param, Buffer) and isinstance(arg, Buffer):
            buffers[param] = arg
        elif not isinstance(arg, Buffer):
            (elements if isinstance(param, Buffer) else values)[param] = arg  # type: ignore[index]

    for statement in all_statements(kernel.body):
        for old in defined_by(statement):
            values[old] = Symbol(old.name, old.dtype, signed=old.signed)
        if isinstance(statement, Alloc):
            known = {s: value for s, value in values.items() if isinstance(value, Symbol)}
            shape = tuple(substitute(dim, {**known, **sizes}) for dim in statement.buffer.shape)
            name = fresh_name(statement.buffer.name)
            buffers[statement.buffer] = replace(statement.buffer, name=name, shape=shape)

    def read_elements(expr: Expr) -> Expr:
        return elements.get(expr.buffer, expr) if isinstance(expr, Load) else expr

    return rebuild(kernel.body, values, buffers, read_elements, copy=True)
