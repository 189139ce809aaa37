"""What kernels mean: loops run in order, or as a GPU's threads, and every access is checked."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, TypeVar

import numpy as np

from explorer.diagnostics import RunError, located
from explorer.interpreter.arguments import labels_of
from explorer.interpreter.lanes import independent_nest
from explorer.interpreter.memory import allocate
from explorer.interpreter.scalars import checked_index, evaluate, numpy_type
from explorer.interpreter.threads import Threads
from explorer.interpreter.values import Sizes, describe_values, match_types, to_value
from explorer.ir import dtypes, loops
from explorer.ir.arithmetic import as_expr
from explorer.ir.empty_reductions import with_empty_reductions
from explorer.ir.inference import signature_of
from explorer.ir.loop_walk import all_statements, subexpressions
from explorer.ir.loops import Kernel, Statement, Statements
from explorer.ir.scalar import Buffer, Expr
from explorer.ir.threads import Launch, awaits_barriers, launch_of, synchronises, tag_of
from explorer.ops.values import Array
from explorer.symbolic import Symbol

T = TypeVar("T", bound=Threads)

MAX_CALL_DEPTH = 64
_MAX_LANES = 1 << 22


class Returned(Exception):
    """Carries a `return` out of the loops around it."""


def run_kernel(kernels: Mapping[str, Kernel], name: str, args: Sequence[Any]) -> Any:
    """Run a kernel on arrays and scalars. Returns its scalar result, if it has one."""
    return Frame(kernels, {}, {}, 0).call(name, args)


def bound_arguments(
    name: str, kernel: Kernel, args: Sequence[Any]
) -> tuple[dict[Symbol, Any], dict[Buffer, Any]]:
    """The values of a kernel's symbols and the arrays behind its buffers, for one call."""
    types = signature_of(kernel).params or ()
    if len(args) != len(types):
        listed = ", ".join(param.name for param in kernel.params)
        message = f"`{name}` takes {len(types)} arguments ({listed}), but got {len(args)}."
        raise RunError(message, hint="A kernel takes its outputs as arguments too.")
    labels = labels_of(name, kernel)
    given = list(map(to_value, args, types, labels))
    pairs = list(zip(kernel.params, given, strict=True))
    sizes: Sizes = {p: value.item() for p, value in pairs if isinstance(p, Symbol)}
    match_types(given, types, labels, sizes)

    values = {symbol: numpy_type(symbol.dtype)(value) for symbol, value in sizes.items()}
    return values, {param: value for param, value in pairs if isinstance(param, Buffer)}


class Frame:
    """The call in progress: the values of its variables, and the arrays behind its buffers."""

    def __init__(
        self,
        kernels: Mapping[str, Kernel],
        values: dict[Symbol, Any],
        arrays: dict[Buffer, Array],
        depth: int,
    ) -> None:
        self.kernels, self.values, self.arrays, self.depth = kernels, values, arrays, depth
        self._nests: dict[loops.For, Any] = {}
        self._launches: dict[loops.For, tuple[Launch | str, bool]] = {}

    def call(self, name: str, args: Sequence[Any]) -> Any:
        if self.depth > MAX_CALL_DEPTH:
            raise RunError(f"Kernel calls nest more than {MAX_CALL_DEPTH} deep.")
        kernel, outer = self.kernels[name], (self.values, self.arrays, self.depth)
        values, arrays = bound_arguments(name, kernel, args)
        self.values, self.arrays, self.depth = values, {}, self.depth + 1
        try:
            for buffer, array in arrays.items():
                self.define(buffer, array)
            with np.errstate(all="ignore"):
                self.run(self.body_of(kernel))
        except Returned as returned:
            return returned.args[0] if kernel.return_dtype else None
        finally:
            self.arrays.clear()  # or their memory would wait for the garbage collector
            self.values, self.arrays, self.depth = outer
        return None

    def body_of(self, kernel: Kernel) -> Statements:
        return with_empty_reductions(kernel).body

    def define(self, buffer: Buffer, array: Any) -> None:
        self.arrays[buffer] = array

    def array(self, buffer: Buffer) -> Any:
        return self.arrays[buffer]

    def value(self, expr: Expr) -> Any:
        return evaluate(expr, self.values, self.arrays)

    def run(self, body: Statements) -> None:
        for statement in body:
            try:
                self.execute(statement)
            except RunError:
                with located(statement.span):
                    raise
            except RecursionError:
                message = "Calls and loops nest too deeply for the interpreter."
                raise RunError(message, hint="Does the recursion ever stop?") from None

    def execute(self, statement: Statement) -> None:
        match statement:
            case loops.Store(buffer, indices, value):
                array, element = self.arrays[buffer], self.value(value)
                if not array.flags.writeable:
                    raise RunError(f"`{buffer.name}` is written to, but is read-only.")
                array[checked_index(buffer, array, list(map(self.value, indices)), True)] = element
            case loops.Block():
                self.block(statement)
            case loops.For() if tag_of(statement) and (threads := self.threads(statement, Threads)):
                threads.run_all()
            case loops.For(var, _, _, body):
                if not self.run_in_lanes(statement):
                    for index in self.iterations(statement):
                        self.values[var] = index
                        self.run(body)
            case loops.IfElse(condition, then, otherwise):
                self.run(then if self.value(condition) else otherwise)
            case loops.Let(var, value):
                self.values[var] = self.value(value)
            case loops.Alloc(buffer):
                self.arrays[buffer] = allocate(self.shape(buffer), buffer.dtype, poison=True)
            case loops.View(buffer, region):
                self.arrays[buffer] = self.view(buffer, region)
            case loops.Assert(condition, message) if not self.value(condition):
                symbols = (part for part in subexpressions(condition) if isinstance(part, Symbol))
                raise RunError(describe_values(message, symbols, self.values))
            case loops.Evaluate(value):
                self.value(value)
            case loops.CallKernel(callee, args):
                given = [self.array(a) if isinstance(a, Buffer) else self.value(a) for a in args]
                self.call(callee, given)
            case loops.Attribute(body=body):
                self.run(body)
            case loops.Return(value):
                raise Returned(self.value(value))

    def block(self, block: loops.Block) -> None:
        if block.where is not None and not self.value(block.where):
            return
        self.values.update([(axis.var, self.value(axis.value)) for axis in block.axes])
        reductions = (axis for axis in block.axes if axis.kind == "reduce")
        if block.init and all(self.values[r.var] == self.value(r.start) for r in reductions):
            self.run(block.init)
        self.run(block.body)

    def threads(self, nest: loops.For, kind: type[T]) -> T | None:
        """A nest that cannot be launched runs in order instead, if its threads never meet."""
        if nest not in self._launches:
            holders = (k for k in self.kernels.values() if nest.id in _statement_ids(k))
            kernel = next(holders, Kernel((), (nest,)))
            self._launches[nest] = launch_of(nest, kernel), awaits_barriers(kernel)
        launch, implied_barriers = self._launches[nest]
        if isinstance(launch, Launch):
            return kind(launch, self.values, self.arrays, implied_barriers)
        if any(map(synchronises, all_statements((nest,)))):
            raise RunError(f"This loop cannot be spread over a GPU's threads: {launch}.")
        return None

    def iterations(self, loop: loops.For) -> Any:
        indices, make = self.range(loop), numpy_type(loop.var.dtype)
        if _wraps(loop, indices):
            return (np.uint64(index % 2**64).astype(make) for index in indices)
        return map(make, indices)

    def range(self, loop: loops.For) -> range:
        start = int(self.value(loop.start))
        return range(start, start + int(self.value(loop.extent)))

    def run_in_lanes(self, loop: loops.For) -> bool:
        """Run a nest's independent iterations together, as arrays. False if it has none."""
        if loop not in self._nests:
            self._nests[loop] = independent_nest(loop)
        if (nest := self._nests[loop]) is None:
            return False
        ranges = [self.range(lane) for lane in nest.lanes]
        target = self.arrays[nest.target]
        aliased = any(np.may_share_memory(target, self.arrays[other]) for other in nest.inputs)
        if aliased or not 0 < math.prod(max(r.stop - r.start, 0) for r in ranges) <= _MAX_LANES:
            return False
        if any(map(_wraps, nest.lanes, ranges)):
            return False
        grids = np.ix_(*(np.arange(r.start, r.stop) for r in ranges))
        for lane, grid in zip(nest.lanes, grids, strict=True):
            self.values[lane.var] = grid.astype(lane.var.dtype)
        for _ in self.points(nest.serial):
            self.run((nest.innermost,))
        return True

    def points(self, nest: list[loops.For]) -> Iterator[None]:
        """Sets the loops' variables for each iteration. `itertools.product` would list them all."""
        if not nest:
            yield
        for index in self.iterations(nest[0]) if nest else ():
            self.values[nest[0].var] = index
            yield from self.points(nest[1:])

    def shape(self, buffer: Buffer) -> tuple[int, ...]:
        return tuple(int(self.value(as_expr(dim))) for dim in buffer.shape)

    def view(self, buffer: Buffer, region: loops.Region) -> Array:
        box = self.box(buffer, region)
        dropped = len(box) - len(buffer.shape)
        index = [a if axis < dropped else slice(a, a + n) for axis, (a, n) in enumerate(box)]
        return self.arrays[region.buffer][*index, ...]

    def box(self, buffer: Buffer, region: loops.Region) -> list[tuple[int, int]]:
        """The start and size of a view along each axis. They give its own sizes their values."""
        shape = self.arrays[region.buffer].shape
        box = [(int(self.value(start)), int(self.value(size))) for start, size in region.ranges]
        if any(not 0 <= a <= a + n <= end for (a, n), end in zip(box, shape, strict=True)):
            raise RunError(f"The view `{buffer.name}` is out of bounds of `{region.buffer.name}`.")
        for dim, (_, size) in zip(buffer.shape, box[len(box) - len(buffer.shape) :], strict=True):
            if isinstance(dim, Symbol) and dim not in self.values:
                self.values[dim] = numpy_type(dim.dtype)(size)
        return box


def _wraps(loop: loops.For, indices: range) -> bool:
    return indices.stop > dtypes.integer_range(loop.var.dtype)[1]


def _statement_ids(kernel: Kernel) -> set[int]:
    return {statement.id for statement in all_statements(kernel.body)}
