"""The frames of a kernel. Each collects statements, and knows which names it defines."""

from __future__ import annotations

from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

from explorer.diagnostics import ParseError
from explorer.ir.identity import new_id
from explorer.ir.limits import NESTING, check_formula
from explorer.ir.loop_walk import expressions_in, rebuild, subexpressions
from explorer.ir.loops import (
    Attribute,
    Axis,
    Block,
    For,
    IfElse,
    Region,
    Statement,
    Statements,
    View,
)
from explorer.ir.regions import without_implied_regions
from explorer.ir.scalar import Buffer, Expr, Load
from explorer.script.ir_builder.base import Frame, IRBuilder
from explorer.symbolic import Symbol
from explorer.te.scalar import Scalar

if TYPE_CHECKING:
    from explorer.script.ir_builder.tir_kernel import KernelFrame

Name = Symbol | Buffer


@dataclass(eq=False)
class Handle:
    """A `T.handle` parameter, which `T.match_buffer` turns into a buffer."""

    name: str = ""


def give_name(name: str, value: Name) -> None:
    """Buffers and symbols are made nameless, and named by the assignment that follows."""
    if not value.name:
        object.__setattr__(value, "name", name)


def current_body() -> BodyFrame:
    """Where the next statement goes."""
    frame = IRBuilder.current().top
    if isinstance(frame, IfFrame):
        raise ParseError("Inside T.If, statements belong in T.Then or T.Else.")
    if not isinstance(frame, BodyFrame):
        raise ParseError("This can only be written inside a kernel (T.prim_func).")
    return frame


def current_block(caller: str) -> BlockFrame:
    """The innermost block, through any loops and branches inside it."""
    if (block := current_body().block) is None:
        raise ParseError(f"{caller} belongs inside a block.", hint="Open one with T.sblock.")
    return block


def no_value(name: Name) -> ParseError:
    hint = "A size is a scalar parameter, or stands alone in the shape of a buffer parameter."
    return ParseError(f"Nothing gives `{name.name}` a value.", hint=hint)


class BodyFrame(Frame):
    kernel: KernelFrame
    block: BlockFrame | None  # the innermost one, this frame included
    init: InitFrame | None
    depth: int
    statements: list[Statement]

    def start(self) -> None:
        around = self.parent.parent if isinstance(self.parent, IfFrame) else self.parent
        if isinstance(self.parent, IfFrame) and not isinstance(self, BranchFrame):
            raise ParseError("Inside T.If, statements belong in T.Then or T.Else.")
        if not isinstance(around, BodyFrame):
            raise ParseError("This can only be written inside a kernel (T.prim_func).")
        self.around = around
        self.kernel, self.block, self.init = around.kernel, around.block, around.init
        self.depth, self.statements = around.depth, []
        self.nest(1)

    def nest(self, levels: int) -> None:
        self.depth += levels
        if self.depth > NESTING:
            raise ParseError(f"Statements are nested more than {NESTING} deep.")

    def __exit__(self, kind: type[BaseException] | None, *details: object) -> None:
        self.depth = -1  # what it defined is now out of scope
        super().__exit__(kind, *details)

    def define(self, name: Name) -> None:
        self.kernel.definers[name] = self

    def emit(self, statement: Statement) -> None:
        """Adds a statement that has no body."""
        self.require(expressions_in(statement))
        self.statements.append(statement)

    def require(
        self,
        parts: Iterable[Expr | Buffer],
        before: BodyFrame | None = None,
        besides: Container[Name] = (),
    ) -> None:
        """The names in `parts` must be in scope here, and already on entry to `before`."""
        for part in parts:
            if not isinstance(part, Name):
                check_formula(part)
            for inner in (part,) if isinstance(part, Buffer) else subexpressions(part):
                name = inner.buffer if isinstance(inner, Load) else inner
                if isinstance(name, Name) and name not in besides:
                    self._require_name(name, before)

    def _require_name(self, name: Name, before: BodyFrame | None) -> None:
        definer = self.kernel.definers.get(name)
        if definer is None:
            raise no_value(name)
        if definer.depth < 0:
            raise ParseError(f"`{name.name}` is used after the end of its scope.")
        if before and definer.depth >= before.depth:
            hint = "This line takes effect on entry to the block, wherever it is written."
            raise ParseError(f"`{name.name}` is not defined until later.", hint=hint)
        if isinstance(definer, LoopFrame) and name in definer.counters and self.kernel.checked:
            self._note_outer_loop(name, definer, before.around.block if before else self.block)
        if self.init and self.init.owner.depth <= definer.depth < self.init.depth:
            self.init.borrow(name)

    def _note_outer_loop(self, name: Name, loop: LoopFrame, block: BlockFrame | None) -> None:
        """A block with axes sees the loops around it only through them."""
        while block and block.depth > loop.depth:
            if block.axes:
                raise ParseError(
                    f"The loop variable `{name.name}` is used inside the block `{block.name}`.",
                    hint=f"Give the block an axis for it: v = T.axis.spatial(extent, {name.name}).",
                )
            block.outer_loops[loop.counters[name]] = None
            block = block.around.block


@dataclass(eq=False)
class LoopFrame(BodyFrame):
    """A perfect nest of loops, whose bodies are still empty. `prelude` opens the innermost."""

    loops: Sequence[For]
    variables: Sequence[Symbol]
    prelude: Statements = ()

    def start(self) -> None:
        super().start()
        self.counters: dict[Name, For] = {loop.var: loop for loop in self.loops}
        self.nest(max(len(self.loops) - 1, 0))
        for loop in self.loops:
            self.require((loop.start, loop.extent))
        for variable in (*(loop.var for loop in self.loops), *self.variables):
            self.define(variable)
        self.statements += self.prelude

    def entered(self) -> Any:
        variables = tuple(map(Scalar, self.variables))
        return variables[0] if len(variables) == 1 else variables

    def finish(self) -> None:
        body = tuple(self.statements)
        for loop in reversed(self.loops):
            body = (replace(loop, body=body, span=self.span),)
        self.around.statements += body


@dataclass(eq=False)
class BlockFrame(BodyFrame):
    name: str
    axes: list[Axis] = field(default_factory=list)
    attrs: dict[str, Any] = field(default_factory=dict)
    parts: dict[str, Any] = field(default_factory=dict)  # init, where, reads and writes
    outer_loops: dict[For, None] = field(default_factory=dict)  # used before it had any axis

    def start(self) -> None:
        super().start()
        self.block = self

    def set_once(self, part: str, value: Statements | Expr | tuple[Region, ...]) -> None:
        if part in self.parts:
            raise ParseError(f"The block `{self.name}` already has a T.{part}.")
        self.parts[part] = value

    def finish(self) -> None:
        if self.axes and self.outer_loops:
            self._see_loops_through_axes()
        axes, body = tuple(self.axes), tuple(self.statements)
        block = Block(self.name, axes, body, attrs=self.attrs, span=self.span, **self.parts)
        may_be_root = not axes and self.around is self.kernel
        self.around.statements.append(block if may_be_root else without_implied_regions(block))

    def _see_loops_through_axes(self) -> None:
        """Axes are printed first, so the statements above them must use them to read back."""
        seen_as: dict[Symbol, Expr] = {}
        for loop in self.outer_loops:
            self.around.require((loop.start, loop.extent))
            var = seen_as[loop.var] = Symbol(f"v{loop.var.name}", loop.var.dtype, signed=True)
            self.axes.append(Axis(var, "opaque", loop.start, loop.extent, loop.var))
        self.statements = [*rebuild(tuple(self.statements), seen_as)]
        if "init" in self.parts:
            self.parts["init"] = rebuild(self.parts["init"], seen_as)


class InitFrame(BodyFrame):
    def start(self) -> None:
        super().start()
        if self.block is None:
            raise ParseError("T.init belongs inside a block.", hint="Open one with T.sblock.")
        self.owner, self.init = self.block, self
        self.views: dict[Name, View] = {}

    def borrow(self, name: Name) -> None:
        """`init` runs before the block's body, so of the body's names it can only share views."""
        if name in self.views or any(axis.var is name for axis in self.owner.axes):
            return
        for statement in self.owner.statements:
            if isinstance(statement, View) and statement.buffer is name:
                self.require((statement.region.buffer, *expressions_in(statement)))
                self.views[name] = replace(statement, id=new_id())
                return
        hint = "Define it outside the block, or inside T.init."
        raise ParseError(f"T.init runs before `{name.name}` is defined.", hint=hint)

    def finish(self) -> None:
        self.owner.set_once("init", (*self.views.values(), *self.statements))


@dataclass(eq=False)
class AttributeFrame(BodyFrame):
    subject: Expr | str
    values: Mapping[str, Expr | str]

    def start(self) -> None:
        super().start()
        self.nest(max(len(self.values) - 1, 0))
        self.require(x for x in (self.subject, *self.values.values()) if not isinstance(x, str))

    def finish(self) -> None:
        body = tuple(self.statements)
        for key, value in reversed(list(self.values.items())):
            body = (Attribute(self.subject, key, value, body, span=self.span),)
        self.around.statements += body


@dataclass(eq=False)
class IfFrame(Frame):
    condition: Expr
    branches: dict[str, Statements] = field(default_factory=dict)

    def start(self) -> None:
        if not isinstance(self.parent, BodyFrame):
            raise ParseError("T.If can only be written among a kernel's statements.")
        self.around = self.parent
        self.around.require((self.condition,))

    def finish(self) -> None:
        if "Then" not in self.branches:
            raise ParseError("T.If needs a T.Then.")
        then, otherwise = self.branches["Then"], self.branches.get("Else", ())
        self.around.statements.append(IfElse(self.condition, then, otherwise, span=self.span))


@dataclass(eq=False)
class BranchFrame(BodyFrame):
    side: str

    def start(self) -> None:
        if not isinstance(self.parent, IfFrame):
            raise ParseError(f"T.{self.side} belongs directly inside T.If.")
        if self.side in self.parent.branches:
            raise ParseError(f"This T.If already has a T.{self.side}.")
        self.branches = self.parent.branches
        super().start()

    def finish(self) -> None:
        self.branches[self.side] = tuple(self.statements)
