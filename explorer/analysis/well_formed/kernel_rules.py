"""The rule of a kernel: every variable and buffer is defined where it is used."""

from collections.abc import Iterable

from explorer.analysis.scopes import Visible
from explorer.analysis.well_formed.problems import Problem
from explorer.ir.loop_walk import bodies_in, expressions_in, subexpressions
from explorer.ir.loops import (
    Alloc,
    Barrier,
    Block,
    CallKernel,
    For,
    Kernel,
    Let,
    Statement,
    Statements,
    Store,
    View,
)
from explorer.ir.scalar import SHUFFLES, Buffer, Expr, Intrinsic, Load
from explorer.ir.threads import tag_of
from explorer.symbolic import Symbol, symbols_in


class KernelRules:
    """One walk over a kernel. `calls` are what it expects of the module, for others to check."""

    def __init__(self, kernel: Kernel) -> None:
        self.problems: list[Problem] = []
        self.calls: list[CallKernel] = []
        self._bound_loops = 0
        self._name, self._span = kernel.name or "main", kernel.span
        self._visible = Visible[Buffer | Symbol](dict.fromkeys(kernel.params))
        buffers = [param for param in kernel.params if isinstance(param, Buffer)]
        for buffer in buffers:
            self._define_sizes(buffer)
        for buffer in buffers:
            self._use_sizes(buffer)
        self._body(kernel.body)

    def _body(self, body: Statements) -> None:
        depth = len(self._visible)
        for statement in body:
            self._span = statement.span or self._span
            self._statement(statement)
        self._visible.leave(depth)

    def _statement(self, statement: Statement) -> None:
        depth = len(self._visible)
        if not self._bound_loops and isinstance(statement, Barrier):
            self._needs_threads()
        if isinstance(statement, Block):  # an axis may be given in terms of the ones before it
            for axis in statement.axes:
                self._read((axis.start, axis.extent, axis.value))
                self._visible[axis.var] = None
            self._read(() if statement.where is None else (statement.where,))
        else:
            self._read(expressions_in(statement))

        match statement:
            case For(var):
                self._visible[var] = None
            case Store(buffer, indices):
                self._access(buffer, len(indices))
            case Let(var):
                self._visible[var] = None
                return
            case Alloc(buffer) | View(buffer):
                if isinstance(statement, View):
                    self._use([statement.region.buffer])
                    self._define_sizes(buffer)
                self._use_sizes(buffer)
                self._visible[buffer] = None
                return
            case CallKernel(_, args):
                self._use(arg for arg in args if isinstance(arg, Buffer))
                self.calls.append(statement)
        if isinstance(statement, Block):  # what the block allocates is visible in its `init` too
            self._visible.define(
                inner.buffer for inner in statement.body if isinstance(inner, Alloc | View)
            )
        self._bound_loops += (is_bound := tag_of(statement) is not None)
        for body in bodies_in(statement):
            self._body(body)
        self._bound_loops -= is_bound
        self._visible.leave(depth)

    def _read(self, expressions: Iterable[Expr]) -> None:
        for expr in expressions:
            for part in subexpressions(expr):
                if isinstance(part, Load):
                    self._access(part.buffer, len(part.indices))
                elif isinstance(part, Symbol) and part not in self._visible:
                    self._use([part])
                elif (
                    isinstance(part, Intrinsic) and part.name in SHUFFLES and not self._bound_loops
                ):
                    self._needs_threads()

    def _needs_threads(self) -> None:
        message = "A barrier or a shuffle must be inside a loop that is bound to a GPU's threads."
        self.problems.append(Problem(message, self._span))

    def _access(self, buffer: Buffer, count: int) -> None:
        self._use([buffer])
        if count != len(buffer.shape):
            message = f"`{buffer.name}` has {len(buffer.shape)} dimensions, but {count} indices."
            self.problems.append(Problem(message, self._span))

    def _define_sizes(self, buffer: Buffer) -> None:
        self._visible.define(dim for dim in buffer.shape if isinstance(dim, Symbol))

    def _use_sizes(self, buffer: Buffer) -> None:
        self._use(symbol for dim in buffer.shape for symbol in symbols_in(dim))

    def _use(self, names: Iterable[Buffer | Symbol]) -> None:
        for name in names:
            if name not in self._visible:
                message = f"`{name.name}` is used in `{self._name}` where it is not defined."
                self.problems.append(Problem(message, self._span))


def argument_kind(item: Buffer | Expr) -> str:
    """What a kernel's argument must have in common with its parameter. Sizes wait for the run."""
    if isinstance(item, Buffer):
        return f"a buffer of {item.dtype} with {len(item.shape)} dimensions"
    return "a scalar"
