"""`T`: the names that kernels are written with. Every era's spelling is here, side by side."""

from typing import Any

from explorer.diagnostics import UnknownNameError, did_you_mean
from explorer.script.dialects import register_dialect
from explorer.script.ir import meta_var
from explorer.script.ir_builder import (
    tir_blocks,
    tir_buffers,
    tir_kernel,
    tir_loops,
    tir_statements,
    tir_threads,
)
from explorer.script.tir_expressions import LetType
from explorer.script.tir_functions import NAMES as SCALARS
from explorer.script.tir_parser import KernelDialect

prim_func = register_dialect(
    "tir", KernelDialect(), {"private": False, "s_tir": False, "check_well_formed": True}
)

_STATEMENTS = {
    "Signatures": ("Buffer", "handle", "match_buffer", "func_attr"),
    "Buffers": ("sblock_alloc_buffer", "alloc_buffer", "decl_buffer"),
    "Loops": ("grid", "serial", "parallel", "vectorized", "unroll", "thread_binding"),
    "Blocks": ("sblock", "axis", "init", "where", "reads", "writes", "sblock_attr"),
    "Statements": ("evaluate", "attr", "bind", "buffer_store"),
    "GPU threads": tuple(tir_threads.__all__),
}
_BUILDING = {
    **vars(tir_threads),
    **vars(tir_statements),
    **vars(tir_kernel),
    **vars(tir_loops),
    **vars(tir_blocks),
    **vars(tir_buffers),
    "Buffer": tir_buffers.buffer_type,
}
_ALIASES = {
    "block": tir_blocks.sblock,
    "block_attr": tir_blocks.sblock_attr,
    "ret": tir_statements.Return,
    "Bind": tir_statements.bind,
    "boolean": SCALARS["bool"],
}
_NAMES: dict[str, Any] = {
    **{name: _BUILDING[name] for names in _STATEMENTS.values() for name in names},
    **_ALIASES,
    **SCALARS,
    "let": LetType(),
    "meta_var": meta_var,
}

__all__ = ["meta_var", "prim_func"]


def __getattr__(name: str) -> Any:
    if name not in _NAMES:
        hint = did_you_mean(name, [*_NAMES, *__all__])
        raise UnknownNameError(f"`T.{name}` is not supported.", hint=hint)
    return _NAMES[name]


def __dir__() -> list[str]:
    return sorted({*__all__, *_NAMES})
