"""Loop programs (TIR): kernels that read and write buffers, one element at a time.

A body is a tuple of statements. What `Let`, `Alloc` and `View` define is visible to the end of
the body that holds them.
"""

from __future__ import annotations

import typing
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from explorer.ir.identity import Node
from explorer.ir.scalar import Buffer, Expr
from explorer.ir.scriptable import Scriptable
from explorer.symbolic import Symbol

LoopKind: TypeAlias = typing.Literal["serial", "parallel", "vectorized", "unroll", "thread_binding"]
IN_PARTS = "parallel_in_parts"  # an annotation


@dataclass(frozen=True, slots=True, eq=False)
class For(Node):
    """Runs `body` with `var` from `start` up to, but not including, `start + extent`."""

    var: Symbol
    start: Expr
    extent: Expr
    body: Statements
    kind: LoopKind = "serial"
    thread: str | None = None
    attrs: Mapping[str, Any] = field(default_factory=dict)

    @property
    def is_in_parts(self) -> bool:
        """Whether the threads of a parallel loop around it may share its iterations too."""
        return IN_PARTS in self.attrs and self.kind == "serial"

    @property
    def is_concurrent(self) -> bool:
        """Whether a CPU's threads may run its iterations at the same time."""
        return self.kind == "parallel" or self.is_in_parts


@dataclass(frozen=True, slots=True)
class Axis:
    """A block's own index: `var` takes `value`, and ranges over `extent` values from `start`."""

    var: Symbol
    kind: typing.Literal["spatial", "reduce", "opaque"]
    start: Expr
    extent: Expr
    value: Expr


@dataclass(frozen=True, slots=True)
class Region:
    """A box within a buffer: a `(start, extent)` pair for each dimension."""

    buffer: Buffer
    ranges: tuple[tuple[Expr, Expr], ...]


@dataclass(frozen=True, slots=True, eq=False)
class Block(Node):
    """A named unit of computation, with axes that say what may be reordered.

    Nothing happens unless `where` holds. `init` runs before `body` when every reduction axis is
    at its start. `reads` and `writes` are None when they are what the body implies.
    """

    name: str
    axes: tuple[Axis, ...]
    body: Statements
    init: Statements = ()
    where: Expr | None = None
    reads: tuple[Region, ...] | None = None
    writes: tuple[Region, ...] | None = None
    attrs: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, slots=True, eq=False)
class Store(Node):
    buffer: Buffer
    indices: tuple[Expr, ...]
    value: Expr


@dataclass(frozen=True, slots=True, eq=False)
class IfElse(Node):
    condition: Expr
    then: Statements
    otherwise: Statements = ()


@dataclass(frozen=True, slots=True, eq=False)
class Let(Node):
    """`plain` says that it was written `x = value`, not with `T.let`. Only printing looks at it."""

    var: Symbol
    value: Expr
    plain: bool = field(default=False, compare=False)


@dataclass(frozen=True, slots=True, eq=False)
class Alloc(Node):
    """Scratch memory, with no defined contents.

    `is_variable` says that it is one element, written as a variable. Only printing looks at it.
    """

    buffer: Buffer
    is_variable: bool = field(default=False, compare=False)


@dataclass(frozen=True, slots=True, eq=False)
class View(Node):
    """Names a region as a buffer. The view may omit the region's leading dimensions of size 1."""

    buffer: Buffer
    region: Region


@dataclass(frozen=True, slots=True, eq=False)
class Assert(Node):
    """Stops the run with `message`, and the values of the condition's symbols, unless it holds."""

    condition: Expr
    message: str


@dataclass(frozen=True, slots=True, eq=False)
class Evaluate(Node):
    value: Expr


@dataclass(frozen=True, slots=True, eq=False)
class Barrier(Node):
    """The threads of a GPU's block wait here for each other, and then see what all have written."""

    scope: str = "shared"


@dataclass(frozen=True, slots=True, eq=False)
class CallKernel(Node):
    """Calls another kernel of the module, by name, on whole buffers and scalars."""

    callee: str
    args: tuple[Buffer | Expr, ...]


@dataclass(frozen=True, slots=True, eq=False)
class Attribute(Node):
    """`T.attr`: a note on the statements inside, which run as they are."""

    subject: Expr | str
    key: str
    value: Expr | str
    body: Statements


@dataclass(frozen=True, slots=True, eq=False)
class Return(Node):
    value: Expr


Statement: TypeAlias = (
    For
    | Block
    | Store
    | IfElse
    | Let
    | Alloc
    | View
    | Assert
    | Evaluate
    | Barrier
    | CallKernel
    | Attribute
    | Return
)
Statements: TypeAlias = tuple[Statement, ...]


@dataclass(frozen=True, eq=False, repr=False)
class Kernel(Node, Scriptable):
    """A `T.prim_func`. It takes its outputs as parameters and writes into them.

    A size is defined by a scalar parameter, or where it stands alone in a parameter's shape.
    """

    params: tuple[Buffer | Symbol, ...]
    body: Statements
    attrs: Mapping[str, Any] = field(default_factory=dict)
    return_dtype: str | None = None
    name: str | None = None

    @property
    def is_public(self) -> bool:
        return "global_symbol" in self.attrs
