"""Primitives that reshape loops and leave the blocks where they are."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import pairwise

from explorer.diagnostics import ScheduleError
from explorer.ir.arithmetic import binary
from explorer.ir.empty_reductions import conjunction, conjuncts
from explorer.ir.identity import edited
from explorer.ir.loop_walk import all_statements, bodies_in, loads_in, rebuild, symbols_of
from explorer.ir.loops import (
    Alloc,
    Axis,
    Block,
    For,
    IfElse,
    LoopKind,
    Statement,
    Statements,
    Store,
)
from explorer.ir.scalar import Binary, Expr, Literal
from explorer.schedule.accesses import Place, index_expr, normalised, written_dim
from explorer.schedule.dependence import Dependence, dependences
from explorer.schedule.primitives.padding import pad
from explorer.schedule.ranges import mentions
from explorer.schedule.requirements import require_serial
from explorer.schedule.stages import Stage, as_update
from explorer.schedule.tree import Tree, nest, new_loop
from explorer.symbolic import Dim, Symbol, maximum, minimum

TAILS = ("guard", "shorten", "pad")
MOST_LEVELS = 48


def split(
    tree: Tree, loop: For, factors: Sequence[int | None], tail: str
) -> tuple[Tree, list[For]]:
    """`for i in range(n)` becomes `for i_0 in range(n / 4): for i_1 in range(4)`."""
    if tail not in TAILS:
        raise ScheduleError(f"There is no tail {tail!r}.", hint=f"Use one of {', '.join(TAILS)}.")
    place, dtype, extent = tree.place(loop), loop.var.dtype, serial_extent(tree, loop)
    sizes, exact = _sizes(factors, extent, place)
    if len(tree.path(loop)) + _depth_of(loop.body) + len(sizes) > MOST_LEVELS:
        raise ScheduleError(f"Statements would be nested more than {MOST_LEVELS} deep.", loop.span)
    if tail == "pad" and not exact:
        tree = pad(tree, loop, math.prod(sizes))
        loop, exact = tree.loop(loop.id), True

    loops: list[For] = []
    index: Dim = 0
    for position, size in enumerate(sizes):
        stride = math.prod(sizes[position + 1 :])
        if tail == "shorten" and not exact and position:
            size = minimum(size, (extent - index + stride - 1) // stride)
        loops.append(new_loop(f"{loop.var.name}_{position}", index_expr(size, dtype), loop))
        index += loops[-1].var * stride

    body = substituted(loop.body, {loop.var: binary("+", index_expr(index, dtype), loop.start)})
    if tail == "guard" and not exact:
        body = _guarded(body, binary("<", index_expr(index, dtype), index_expr(extent, dtype)))
    return tree.edit({loop: [nest(loops, *body)]}), loops


def _depth_of(body: Statements) -> int:
    return max((1 + max(map(_depth_of, bodies_in(s)), default=0) for s in body), default=0)


def _sizes(factors: Sequence[int | None], extent: Dim, place: Place) -> tuple[list[Dim], bool]:
    """The extents of the new loops, and whether they come to no more iterations than the old."""
    listed = factors if isinstance(factors, list) else []
    given = [factor for factor in listed if type(factor) is int and factor > 0]
    if not 2 <= len(listed) <= 16 or len(listed) - len(given) != min(listed.count(None), 1):
        raise ScheduleError(
            f"The factors must be 2 to 16 positive integers, or None for one, not {factors!r}."
        )
    if (product := math.prod(given)) >= 2**30:
        raise ScheduleError(f"The factors {factors} make too large a tile.")
    if len(given) == len(factors) and not place.ranges.proves(product - extent):
        message = f"The factors cover {product} iterations, but the loop has {extent}."
        raise ScheduleError(message, hint="Write None for a factor, to have it worked out.")
    if None in factors and place.ranges.is_multiple(extent, product):
        return [extent // product if n is None else n for n in factors], True
    sizes = [(extent + product - 1) // product if n is None else n for n in factors]
    return sizes, place.ranges.proves(extent - math.prod(sizes))


def _guarded(body: Statements, test: Expr) -> Statements:
    """`body`, skipped unless `test` holds. The test sinks into blocks, so loops stay nested."""

    def is_passable(node: Statement) -> bool:
        exprs = [axis.value for axis in node.axes] if isinstance(node, Block) else []
        exprs += [node.start, node.extent] if isinstance(node, For) else []
        return isinstance(node, For | Block | Alloc) and not loads_in(*exprs)

    def guard(node: Statement) -> Statement:
        if isinstance(node, Block):
            return replace(node, where=conjunction([test, *conjuncts(node.where)]))
        return replace(node, body=_guarded(node.body, test)) if isinstance(node, For) else node

    if all(map(is_passable, body)):
        return tuple(map(guard, body))
    return (IfElse(test, body, span=body[0].span),)


def fuse(tree: Tree, loops: Sequence[For]) -> tuple[Tree, For]:
    """Directly nested loops become one, from which `//` and `%` recover them."""
    if not loops:
        raise ScheduleError("There are no loops to fuse.")
    _require_nested(loops)
    ranges, sizes = tree.place(loops[0]).ranges, []
    for position, loop in enumerate(loops):
        _require_inside_of(loop, loops[:position], "fused with")
        extent = serial_extent(tree, loop)
        forms = (extent, tree.place(loop).dim(loop.extent))  # as written, and without `Let`s
        is_natural = any(form is not None and ranges.proves(form) for form in forms)
        sizes.append(extent if is_natural else maximum(extent, 0))

    _require_start_survives(tree, loops)
    total = math.prod(sizes)
    narrow = isinstance(total, int) and total < 2**31
    dtype = "int32" if narrow and all(x.var.dtype == "int32" for x in loops) else "int64"
    name = "_".join(loop.var.name for loop in loops)
    fused = new_loop(f"{name}_fused", index_expr(total, dtype), loops[0])

    values: dict[Symbol, Expr] = {}
    rest: Dim = fused.var
    for loop, size in reversed(list(zip(loops, sizes, strict=True))):
        divisor = 1 if size == 0 else size  # the loop never runs, but must not divide by zero
        # An empty loop's variable must not become 0, an index that it never takes.
        digit = rest if loop is loops[0] or size == 0 else rest % divisor
        values[loop.var] = binary("+", index_expr(digit, loop.var.dtype), loop.start)
        rest //= divisor
    return tree.edit({loops[0]: [nest([fused], *substituted(loops[-1].body, values))]}), fused


def _require_start_survives(tree: Tree, loops: Sequence[For]) -> None:
    """An empty reduction still runs its `init`, for which it needs its spatial loops."""
    for block in all_statements(loops[-1].body):
        if isinstance(block, Block) and block.init:
            reduced = [axis for axis in block.axes if axis.kind == "reduce"]
            stepping = symbols_of(*(axis.value for axis in reduced))
            place = tree.place(block)
            sizes = [place.dim(axis.extent) for axis in reduced]
            may_be_empty = any(n is None or not place.ranges.proves(n - 1) for n in sizes)
            if may_be_empty and len({loop.var in stepping for loop in loops}) > 1:
                raise ScheduleError(
                    f"The reduction in `{block.name}` may be empty, and its `init` would then "
                    "never run.",
                    block.span,
                    hint="Call decompose_reduction first.",
                )


def reorder(tree: Tree, wanted: Sequence[For]) -> Tree:
    """The loops take each other's places. Loops between them stay where they are."""
    if len(set(wanted)) < len(wanted):
        raise ScheduleError("A loop is listed twice.")
    if len(wanted) < 2:
        return tree
    path = max(map(tree.path, wanted), key=len)
    if not all(loop in path for loop in wanted):
        raise ScheduleError("The loops are not inside one another.")
    between = path[min(map(path.index, wanted)) :]
    band = [node for node in between if isinstance(node, For)]
    arriving = iter(wanted)
    order = [next(arriving) if loop in wanted else loop for loop in band]
    if order == band:
        return tree
    while order[0] is band[0]:
        order, band = order[1:], band[1:]
    _require_nested(band)
    for position, loop in enumerate(order):
        _require_inside_of(loop, order[position:], "moved outside")
        if loads_in(loop.start, loop.extent):
            raise ScheduleError(f"The extent of `{loop.var}` is read from memory.", loop.span)

    # Iterations that touch one element must still come in the same order, unless they commute.
    for dependence in dependences(tree, band):
        kept = [loop for loop in order if loop in dependence.loops] == list(dependence.loops)
        if not kept and not _commutes(tree, dependence, band[0]):
            message = f"The new order could change the result: {dependence.words}."
            raise ScheduleError(message, dependence.statement.span)
    return tree.edit({band[0]: [nest(order, *band[-1].body)]})


def _commutes(tree: Tree, dependence: Dependence, outer: For) -> bool:
    """Whether the dependence is only that of a reduction on its own running total."""
    if dependence.buffer is None:
        return False
    users = [user for user in tree.users(dependence.buffer) if tree.is_under(user, outer)]
    block = tree.block_of(users[0])
    if block and block.id in tree.stages:
        # A loop that moves both kinds of axis could bring an update ahead of its `init`.
        stage = Stage.of(block)
        spatial, reduced = (
            symbols_of(*(a.value for a in x)) for x in (stage.spatial, stage.reduced)
        )
        is_mixed = bool(block.init and spatial & reduced)
        return not is_mixed and all(tree.block_of(user) is block for user in users)
    return len(users) == 1 and isinstance(users[0], Store) and as_update(users[0]) is not None


def annotate(tree: Tree, loop: For, kind: LoopKind) -> Tree:
    """Changes how a loop's iterations are run. All kinds but `unroll` run them at once."""
    if kind == "unroll":
        if not isinstance(tree.place(loop).dim(loop.extent), int):
            message = f"The extent of `{loop.var}` is not a constant."
            raise ScheduleError(message, loop.span, hint="Split it, and unroll the inner loop.")
    elif dependence := next(dependences(tree, [loop]), None):
        message = f"The iterations of `{loop.var}` cannot run at once: {dependence.words}."
        is_reduction = _commutes(tree, dependence, loop)
        hint = "rfactor gives each iteration a total of its own." if is_reduction else None
        raise ScheduleError(message, dependence.statement.span, hint=hint)
    return tree.edit({loop: [edited(loop, kind=kind, thread=None)]})


def serial_extent(tree: Tree, loop: For) -> Dim:
    require_serial(loop, hint="Split and fuse loops before marking them.")
    place = tree.place(loop)
    extent = place.dim(loop.extent)
    if extent is None or place.dim(loop.start) is None or place.dim(loop.var) is None:
        message = f"The range of `{loop.var}` is not plain arithmetic on int32 or int64 sizes."
        raise ScheduleError(message, loop.span)
    # Inside a block, the new loops must speak of its axes, not of the loops outside it.
    written = written_dim(loop.extent)
    return extent if written is None else written


def _require_nested(loops: Sequence[For]) -> None:
    for outer, inner in pairwise(loops):
        if outer.body != (inner,):
            message = f"The loop `{inner.var}` is not all that the loop `{outer.var}` holds."
            raise ScheduleError(message, outer.span)


def _require_inside_of(loop: For, others: Sequence[For], verb: str) -> None:
    for other in others:
        if other.var in symbols_of(loop.start, loop.extent):
            message = (
                f"The range of `{loop.var}` depends on `{other.var}`, so it cannot be {verb} it."
            )
            raise ScheduleError(message, loop.span)


def substituted(body: Statements, values: Mapping[Symbol, Expr], tidy: bool = True) -> Statements:
    for node in all_statements(body):
        if isinstance(node, Alloc) and any(mentions(d, values) for d in node.buffer.shape):
            message = f"The shape of `{node.buffer.name}` depends on the loop."
            raise ScheduleError(message, node.span)
    if not tidy:
        return rebuild(body, values)
    has_number = any(isinstance(value, Literal) for value in values.values())
    return _tidied(rebuild(body, values, change=_without_zeros if has_number else None))


def _without_zeros(expr: Expr) -> Expr:
    """A loop that runs once leaves `i + 0 * 64` behind."""
    match expr:
        case Binary("+", x, Literal(0, "int64")) | Binary("+", Literal(0, "int64"), x):
            return x
        case Binary("*", Literal(0, "int64") as zero, Literal()):
            return zero
    return expr


def _tidied(body: Statements) -> Statements:
    """Axes bound in normal form: `a * 32 + b * 4 + c`, rather than `(a * 8 + b) * 4 + c`."""

    def tidy(node: Statement) -> Statement:
        if isinstance(node, For):
            return edited(node, body=_tidied(node.body))
        if not isinstance(node, Block):
            return node
        axes = (x if isinstance(x.value, Symbol) else tidy_axis(x) for x in node.axes)
        return edited(node, axes=tuple(axes))

    def tidy_axis(axis: Axis) -> Axis:
        return edited(axis, value=normalised(axis.value))

    return tuple(map(tidy, body))
