"""A kernel's own frame, and the calls that give it a signature."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from explorer.diagnostics import ParseError
from explorer.ir.loop_walk import all_statements, owned_allocs
from explorer.ir.loops import Block, Kernel, Statements
from explorer.ir.scalar import Buffer
from explorer.script.attributes import add_attributes, to_text
from explorer.script.ir_builder.ir import finish_function
from explorer.script.ir_builder.tir_buffers import BufferType, make_buffer
from explorer.script.ir_builder.tir_frames import (
    BodyFrame,
    Handle,
    Name,
    current_body,
    give_name,
    no_value,
)
from explorer.script.tir_scalars import ScalarType, to_dtype
from explorer.symbolic import Symbol, symbols_in


class KernelFrame(BodyFrame):
    def __init__(self, *, private: bool = False, checked: bool = True) -> None:
        self.private, self.checked = private, checked
        self.name: str | None = None
        self.params: list[Name | Handle] = []
        self.handles: dict[Handle, int] = {}  # the positions of those that await a buffer
        self.scalars: set[Symbol] = set()
        self.attrs: dict[str, Any] = {}
        self.return_dtype: str | None = None
        self.definers: dict[Name, BodyFrame] = {}
        self.given: set[Name] = set()  # what the caller supplies

    def start(self) -> None:
        self.kernel, self.block, self.init, self.depth = self, None, None, 0
        self.statements = []

    def define_param(self, param: Name) -> None:
        self.define(param)
        for size in param.shape if isinstance(param, Buffer) else ():
            for symbol in symbols_in(size):
                if symbol in self.definers and symbol not in self.given:
                    message = f"A parameter's shape cannot depend on the variable `{symbol.name}`."
                    raise ParseError(message, hint="Name a constant with T.meta_var(value).")
            if isinstance(size, Symbol):
                self.define(size)
                self.given.add(size)
        self.given.add(param)

    def signature(self) -> Kernel:
        params = []
        for param in self.params:
            if isinstance(param, Handle):
                hint = f"Write A = T.match_buffer({param.name}, shape, dtype) at the kernel's top."
                raise ParseError(f"The handle `{param.name}` has no buffer.", hint=hint)
            params.append(param)
        if self.private and "global_symbol" in self.attrs:
            raise ParseError("A private kernel cannot have a `global_symbol`.")
        exported = {} if self.private or not self.name else {"global_symbol": self.name}
        attrs = exported | self.attrs
        return Kernel(tuple(params), (), attrs, self.return_dtype, self.name, span=self.span)

    def finish(self) -> None:
        kernel = self.signature()
        for buffer in (param for param in kernel.params if isinstance(param, Buffer)):
            for symbol in (symbol for size in buffer.shape for symbol in symbols_in(size)):
                if symbol not in self.given:
                    raise no_value(symbol)
        for name in self.definers:
            give_name("buffer" if isinstance(name, Buffer) else "v", name)
        self.result = replace(kernel, body=_without_root(tuple(self.statements)))
        finish_function(self.result)


def _without_root(body: Statements) -> Statements:
    """TVM wraps a kernel's body in a block "root". Written out or not, it means the same."""
    match body:
        case (Block(name, (), inner) as root,):
            root = replace(root, reads=root.reads or None, writes=root.writes or None)
            extras = (root.init, root.attrs, root.reads, root.writes, root.where is not None)
            has_blocks = any(isinstance(statement, Block) for statement in all_statements(inner))
            is_own_root = len(inner) == 1 and isinstance(inner[0], Block) and not inner[0].axes
            is_implied = owned_allocs(inner) or (has_blocks and not is_own_root)
            return inner if name == "root" and is_implied and not any(extras) else (root,)
    return body


def prim_func(is_private: bool = False, s_tir: bool = True) -> KernelFrame:
    """Opens a kernel."""
    return KernelFrame(private=is_private)


def handle(dtype: Any = None, storage_scope: str = "global") -> Handle:
    """The type of a parameter that `T.match_buffer` describes later."""
    return Handle()


def arg(name: str, obj: Any) -> Any:
    """Adds a parameter of the type `obj`, and returns it."""
    kernel = current_body().kernel
    if obj is handle or isinstance(obj, Handle):
        kernel.handles[new := Handle(name)] = len(kernel.params)
        kernel.params.append(new)
        return new
    if isinstance(obj, BufferType):
        obj = make_buffer(*obj.args, **obj.keywords)
    elif isinstance(obj, ScalarType):
        obj = Symbol(name, obj.dtype, signed=True)
    elif not isinstance(obj, Symbol) or obj in kernel.scalars:
        raise ParseError(
            "A kernel's parameter is a T.Buffer, a T.handle or a scalar such as T.int64."
        )
    give_name(name, obj)
    if isinstance(obj, Symbol):
        obj.signed = True  # the caller may pass any number
        kernel.scalars.add(obj)
    kernel.params.append(obj)
    kernel.define_param(obj)
    return obj


def func_name(name: str) -> None:
    """Names the kernel."""
    current_body().kernel.name = to_text(name, "A kernel's name")


def func_attr(attrs: Mapping[str, Any]) -> None:
    """Attaches attributes to the kernel."""
    add_attributes(current_body().kernel.attrs, attrs)


def func_ret(ret_type: Any) -> None:
    """States the dtype that the kernel returns."""
    if not isinstance(ret_type, ScalarType | str | None):
        raise ParseError("A kernel returns nothing, or a scalar such as T.int32.")
    current_body().kernel.return_dtype = None if ret_type is None else to_dtype(ret_type)
