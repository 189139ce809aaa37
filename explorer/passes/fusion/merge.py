"""Copying the bodies of several kernels into one."""

import itertools
from dataclasses import replace

from explorer.ir.arithmetic import literal
from explorer.ir.graph import Binding, Call, Constant, Function, Operand, PrimValue, Var
from explorer.ir.identity import Names, NodeId
from explorer.ir.inference import type_of
from explorer.ir.inline import inlined_body
from explorer.ir.loop_walk import all_statements, map_bodies, owned_allocs, subexpressions
from explorer.ir.loops import Alloc, Assert, Block, Kernel, Statement, Statements
from explorer.ir.module import Module
from explorer.ir.scalar import Buffer, Expr, Load
from explorer.ir.types import ShapeType, TensorType, Type
from explorer.ir.walk import definable_symbols
from explorer.ops.calls import arguments_of
from explorer.passes.fusion.calls import called_kernel, kernel_sizes
from explorer.symbolic import Symbol

Parents = dict[NodeId, tuple[NodeId, ...]]


def can_merge(function: Function, module: Module) -> bool:
    """Whether the function is plain kernel calls on tensors, and returns the last."""
    for param in function.params:
        match param.type:
            case TensorType(tuple(), str()):
                pass
            case ShapeType(tuple(dims)) if definable_symbols([param.type]) == list(dims):
                pass
            case _:
                return False
    for binding in function.bindings:
        call, kernel = binding.value, called_kernel(binding.value, module)
        if kernel is None or not isinstance(call, Call) or kernel_sizes(kernel, call) is None:
            return False
        if not all(map(_is_plain, arguments_of(call))):
            return False
    return bool(function.bindings) and function.body.result is function.bindings[-1].var


def merge(function: Function, module: Module, parents: Parents) -> Kernel:
    """The kernel that does the work of `function`. Statements' origins go into `parents`."""
    merger = _Merger(function, parents)
    params: list[Buffer | Symbol] = []
    for param in function.params:
        if isinstance(param.type, ShapeType):
            params += definable_symbols([param.type])
        else:
            params.append(merger.buffer_for(param, param.type))
    for binding in function.bindings:
        output = merger.buffer_for(binding.var, type_of(binding.value))
        if binding.var is function.body.result:
            params.append(output)
        else:
            merger.scratch.append(Alloc(output, span=binding.span))
        merger.append(binding, module)

    body = (*merger.checks, *merger.scratch, *merger.nests)
    kernel = Kernel(
        tuple(params), body, {"tirx.noalias": True}, name=function.name, span=function.span
    )
    parents[kernel.id] = (function.id,)
    return kernel


class _Merger:
    def __init__(self, function: Function, parents: Parents) -> None:
        self.checks: list[Statement] = []
        self.scratch: list[Statement] = []
        self.nests: list[Statement] = []
        self._parents = parents
        self._buffers: dict[object, Buffer] = {}
        sizes = definable_symbols(param.type for param in function.params)
        self._names, self._block_names = Names(size.name for size in sizes), Names()

    def buffer_for(self, var: Var, type: Type) -> Buffer:
        assert isinstance(type, TensorType) and type.dtype
        self._buffers[var] = Buffer(self._names.fresh(var.name), type.dims, type.dtype)
        return self._buffers[var]

    def append(self, binding: Binding, module: Module) -> None:
        """Add a copy of the called kernel's body, working on our buffers and sizes."""
        call = binding.value
        kernel = called_kernel(call, module)
        assert isinstance(call, Call) and kernel is not None
        args: dict[Buffer | Symbol, Buffer | Expr] = {}
        for param, arg in zip(kernel.params, (*arguments_of(call), binding.var), strict=True):
            if isinstance(arg, Constant):
                args[param] = literal(arg.array.item(), arg.array.dtype.name)
            elif isinstance(param, Buffer):
                args[param] = self._buffers[arg]

        copied = inlined_body(kernel, kernel_sizes(kernel, call) or {}, args, self._names.fresh)
        body = self._adopt(copied, kernel, binding)
        for new, original in zip(all_statements(body), all_statements(kernel.body), strict=True):
            self._parents[new.id] = (original.id, binding.id)
        allocs = owned_allocs(body)
        checks = list(itertools.takewhile(_checks_sizes, body))
        self.checks += checks
        self.scratch += allocs
        self.nests += (statement for statement in body if statement not in (*checks, *allocs))

    def _adopt(self, body: Statements, kernel: Kernel, binding: Binding) -> Statements:
        """Give blocks distinct names, and generated loops the line of the call that they serve."""
        adopted = []
        for statement in body:
            new = map_bodies(statement, lambda inner: self._adopt(inner, kernel, binding))
            if new.span == kernel.span:
                new = replace(new, span=binding.span)
            if isinstance(new, Block):
                new = replace(new, name=self._block_names.fresh(new.name), reads=None, writes=None)
            adopted.append(new)
        return tuple(adopted)


def _is_plain(arg: Operand) -> bool:
    return isinstance(arg, Var | PrimValue) or (isinstance(arg, Constant) and not arg.array.ndim)


def _checks_sizes(statement: Statement) -> bool:
    if not isinstance(statement, Assert):
        return False
    return not any(isinstance(part, Load) for part in subexpressions(statement.condition))
