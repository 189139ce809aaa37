"""Building kernels from Python, with the frames that the parser uses.

    with IRBuilder() as builder, T.prim_func():
        T.func_name("double")
        A = T.arg("A", T.Buffer((4,), "float32"))
        with T.serial(4) as i:
            A[i] = A[i] * 2

The scalar functions of scripts (`T.max`, `T.float32`, `T.LT`) are here too. Their results, the
elements of buffers, and the variables of loops and blocks take Python's operators.
"""

from collections.abc import Callable
from functools import wraps
from types import SimpleNamespace
from typing import Any

from explorer.script.ir_builder import tir_blocks, tir_kernel, tir_statements
from explorer.script.ir_builder.tir_blocks import init, reads, sblock, sblock_attr, where, writes
from explorer.script.ir_builder.tir_buffers import (
    alloc_buffer,
    buffer_store,
    decl_buffer,
    match_buffer,
    sblock_alloc_buffer,
)
from explorer.script.ir_builder.tir_buffers import buffer_type as Buffer
from explorer.script.ir_builder.tir_kernel import func_attr, func_name, func_ret, handle, prim_func
from explorer.script.ir_builder.tir_loops import (
    grid,
    parallel,
    serial,
    thread_binding,
    unroll,
    vectorized,
)
from explorer.script.ir_builder.tir_statements import (
    Assert,
    Else,
    If,
    Return,
    Then,
    attr,
    call_kernel,
    evaluate,
)
from explorer.script.tir_functions import NAMES
from explorer.script.tir_scalars import ScalarType, with_operators

block, block_attr = sblock, sblock_attr

__all__ = [
    "Assert", "Buffer", "Else", "If", "Return", "Then", "alloc_buffer", "arg", "attr", "axis",
    "bind", "block", "block_attr", "buffer_store", "call_kernel", "decl_buffer", "evaluate",
    "func_attr", "func_name", "func_ret", "grid", "handle", "init", "match_buffer", "parallel",
    "prim_func", "reads", "sblock", "sblock_alloc_buffer", "sblock_attr", "serial",
    "thread_binding", "unroll", "vectorized", "where", "writes",
]  # fmt: skip


def _for_python(function: Callable[..., Any]) -> Callable[..., Any]:
    return wraps(function)(lambda *args, **keywords: with_operators(function(*args, **keywords)))


arg, bind = _for_python(tir_kernel.arg), _for_python(tir_statements.bind)
axis = SimpleNamespace(**{name: _for_python(f) for name, f in vars(tir_blocks.axis).items()})


class _Type(ScalarType):
    def __call__(self, expr: Any = None, **keywords: Any) -> Any:
        value = super().__call__(expr, **keywords)
        return value if expr is None else with_operators(value)  # a size is for graphs too


def __getattr__(name: str) -> Callable[..., Any]:
    if name not in NAMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    function = NAMES[name]
    if isinstance(function, ScalarType):
        return _Type(function.dtype)
    return function if name == "var" else _for_python(function)


def __dir__() -> list[str]:
    return [*__all__, *NAMES]
