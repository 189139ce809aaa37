"""Remainders: the last few columns get a copy of the kernel, so that no tile is padded for them.

    for j in range(67): C[j] = f(B[j])    =>    for j in range(64): C[j] = f(B[j])
                                                for j in range(3): C[64 + j] = f(B[64 + j])

While they are being scheduled, both parts see *windows*: narrower buffers that they fill from zero.
So their blocks are still stages, and every primitive works on them.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from explorer.diagnostics import ScheduleError
from explorer.ir.arithmetic import binary
from explorer.ir.inline import inlined_body
from explorer.ir.loop_walk import all_statements, loads_in, map_bodies, rebuild
from explorer.ir.loops import Alloc, Block, For, IfElse, Kernel, Let, Statement, Statements, Store
from explorer.ir.scalar import Buffer, Expr, Load
from explorer.schedule.accesses import index_expr
from explorer.schedule.primitives.cases import Case, copied, leading_checks
from explorer.schedule.requirements import require_whole
from explorer.schedule.stages import Stage, extent_of
from explorer.schedule.tree import Indices, Tree, rewritten
from explorer.symbolic import Dim, Symbol, minimum, substitute


@dataclass(frozen=True, eq=False)
class Remainder(Case):
    """A copy that runs after the kernel, and starts at `offset`."""

    params: tuple[Buffer | Symbol, ...]
    windows: Mapping[int, int]  # for a parameter's position, the dimension that is cut
    offset: Dim
    sizes: Mapping[Symbol, Let]  # of the two parts, unless they are numbers

    @property
    def own_statements(self) -> list[Statement]:
        return [self.test, *self.sizes.values()] if self.sizes else []

    def joined(self, general: Kernel, special: Kernel) -> Kernel:
        checks = len(leading_checks(general))  # both parts begin with them
        rest = special.body[checks:]
        special = replace(special, body=(replace(self.test, then=rest),) if self.sizes else rest)
        first, last = self._without_windows(general, 0), self._without_windows(special, self.offset)
        body = (*first[:checks], *self.sizes.values(), *first[checks:], *last)
        return replace(general, params=self.params, body=body)

    def _without_windows(self, part: Kernel, offset: Dim) -> Statements:
        """The part's body, in terms of the real parameters and the named sizes."""
        seen, real = (_buffers_at(x, self.windows) for x in (part.params, self.params))
        cut = {seen[at]: d for at, d in self.windows.items()}
        names = {size: let.var for size, let in self.sizes.items()}
        buffers = {seen[at]: real[at] for at in self.windows}
        for s in all_statements(part.body):
            if isinstance(s, Alloc):
                shape = tuple(substitute(size, names) for size in s.buffer.shape)
                buffers[s.buffer] = replace(s.buffer, shape=shape)

        def moved(buffer: Buffer, indices: Indices) -> Indices:
            d = cut.get(buffer)
            return tuple(_plus(offset, x) if at == d else x for at, x in enumerate(indices))

        def element(x: Expr) -> Expr:
            return Load(x.buffer, moved(x.buffer, x.indices)) if isinstance(x, Load) else x

        def with_stores_moved(body: Statements) -> Statements:
            return tuple(
                replace(s, indices=moved(s.buffer, s.indices))
                if isinstance(s, Store)
                else map_bodies(s, with_stores_moved)
                for s in body
            )

        body = with_stores_moved(rebuild(part.body, change=element))
        return rebuild(body, names, buffers)


def split_off(
    tree: Tree, function: str, loop: For, multiple: int, at_most: int
) -> tuple[Tree, Remainder]:
    """The kernel without the iterations past the last multiple, if they are few, and their copy."""
    if not (type(multiple) is type(at_most) is int and 0 < at_most < multiple <= 2**16):
        message = f"It cannot leave {at_most!r} iterations past a multiple of {multiple!r}."
        hint = "Give whole numbers, with 0 < at_most < multiple_of <= 65536."
        raise ScheduleError(message, hint=hint)
    d, length = _dimension_of(tree, loop), extent_of(loop)
    windows = _windows(tree, d, length)

    whole = minimum(length, (length + multiple - at_most - 1) // multiple * multiple)
    if whole in (0, length):
        message = f"The loop `{loop.var}` has {length} iterations, so one part would be empty."
        raise ScheduleError(message, loop.span)
    first, last, sizes = _named_sizes(length, whole, at_most, loop)

    body = inlined_body(tree.kernel, {}, {}, lambda name: tree.fresh_name(f"{name}_last"))
    copy, sources = copied(tree, body)
    for block in copy.blocks:
        copy = copy.edit({block: [replace(block, name=tree.fresh_name(f"{block.name}_last"))]})
    test = IfElse(binary(">", index_expr(last, "int64"), 0), (), span=loop.span)
    start, params = _narrowed(copy, d, windows, first, last), tree.kernel.params
    remainder = Remainder(function, test, start, sources, params, windows, first, sizes)
    return _narrowed(tree, d, windows, 0, first), remainder


def _named_sizes(
    length: Dim, whole: Dim, at_most: int, loop: For
) -> tuple[Dim, Dim, dict[Symbol, Let]]:
    """The lengths of the two parts. Primitives take a symbolic one for a size like any other.

    When the parts are joined, a `Let` gives each such size its value.
    """
    if isinstance(length, int):
        return whole, length - whole, {}

    def let(name: str, value: Dim) -> Let:
        return Let(Symbol(name, signed=True), index_expr(value, "int64"), span=loop.span)

    first, last = Symbol("whole"), Symbol("left")
    sizes = {first: let("whole", whole)}
    sizes[last] = let("left", length - sizes[first].var)
    return first, minimum(last, at_most), sizes  # the minimum shows rules that it is small


def _dimension_of(tree: Tree, loop: For) -> int:
    """The dimension that `loop` runs over, in the buffer of its block."""
    for statement in tree.kernel.body[len(leading_checks(tree.kernel)) :]:
        while isinstance(statement, For) and len(statement.body) == 1:
            (statement,) = statement.body
        if isinstance(statement, Block):
            require_whole(tree, statement)
        elif not isinstance(statement, Alloc):
            message = "The kernel holds more than buffers, and blocks in loops of their own."
            raise ScheduleError(message, statement.span, hint="Do this before moving blocks.")
    stage = next(Stage.of(block) for block in tree.blocks if tree.is_under(block, loop))
    for d, axis in stage.dimensions.items():
        if axis.value is loop.var:
            return d
    raise ScheduleError(f"`{loop.var}` is not a whole spatial axis of `{stage.name}`.", loop.span)


def _windows(tree: Tree, d: int, length: Dim) -> dict[int, int]:
    """Each column that a block writes must need only that column of the blocks before it."""
    along: dict[Buffer, set[int]] = {}  # the dimensions that are always indexed by the column
    for stage in map(Stage.of, tree.blocks):
        axis, loop = stage.dimensions.get(d), _column_loop(tree, stage, d)
        if not (axis and loop and extent_of(loop) == extent_of(axis) == length):
            message = f"`{stage.name}` has no plain loop of {length} over its dimension {d}."
            raise ScheduleError(message, stage.block.span)
        for x in (stage.target, *loads_in(*(store.value for store in stage.stores))):
            pairs = enumerate(zip(x.indices, x.buffer.shape, strict=True))
            own = {at for at, (index, size) in pairs if index is axis.var and size == length}
            along[x.buffer] = along.get(x.buffer, own) & own
            if tree.writers[x.buffer] and d not in own:
                message = f"`{stage.name}` does not keep to its own column of `{x.buffer.name}`."
                raise ScheduleError(message, stage.block.span)
    return {
        at: d if tree.writers[param] else min(along[param])
        for at, param in enumerate(tree.kernel.params)
        if isinstance(param, Buffer) and along.get(param)
    }


def _column_loop(tree: Tree, stage: Stage, d: int) -> For | None:
    axis = stage.dimensions.get(d)
    loops = (x for x in tree.loops_around(stage.block) if x.kind == "serial")
    return next((x for x in loops if axis and axis.value is x.var), None)


def _narrowed(tree: Tree, d: int, windows: Mapping[int, int], offset: Dim, size: Dim) -> Tree:
    """The part of the kernel that does `size` columns from `offset` on."""
    params = tree.kernel.params
    cut = {x: windows[at] for at, x in _buffers_at(params, windows).items()}
    cut |= {stage.buffer: d for stage in map(Stage.of, tree.blocks)}
    buffers = {x: replace(x, shape=(*x.shape[:e], size, *x.shape[e + 1 :])) for x, e in cut.items()}

    def narrow(tree: Tree, stage: Stage) -> Tree:
        axis, loop = stage.dimensions[d], _column_loop(tree, stage, d)
        assert loop

        def in_window(x: Expr) -> Expr:
            if not isinstance(x, Load) or (e := cut.get(x.buffer)) is None:
                return x
            return Load(x.buffer, (*x.indices[:e], axis.var, *x.indices[e + 1 :]))

        column, extent = {axis.var: _plus(offset, axis.var)}, index_expr(size, axis.var.dtype)
        *init, update = (
            replace(s, value=rebuild(s.value, column, change=in_window)) for s in stage.stores
        )
        axes = tuple(replace(x, extent=extent) if x is axis else x for x in stage.block.axes)
        block = rewritten(stage.block, axes=axes, init=tuple(init), body=(update,))
        tree = tree.edit({stage.block: [block]})
        return tree.edit({loop: [replace(tree.loop(loop.id), extent=extent)]})

    for stage in [*map(Stage.of, tree.blocks)]:
        tree = narrow(tree, stage)
    params = tuple(buffers.get(x, x) if isinstance(x, Buffer) else x for x in params)
    kernel = replace(tree.kernel, params=params, body=rebuild(tree.kernel.body, buffers=buffers))
    return replace(tree, kernel=kernel)


def _buffers_at(params: Sequence[Buffer | Symbol], positions: Iterable[int]) -> dict[int, Buffer]:
    return {at: param for at in positions if isinstance(param := params[at], Buffer)}


def _plus(offset: Dim, index: Expr) -> Expr:
    return index if offset == 0 else binary("+", index_expr(offset, index.dtype), index)
