"""Both sides of a call: packing arguments into slots, and checking them on arrival (see `abi`)."""

import itertools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial

from explorer.analysis.well_formed.kernel_rules import argument_kind
from explorer.codegen import abi
from explorer.codegen.addresses import address
from explorer.codegen.arithmetic import binary, cast, convert
from explorer.codegen.control import require, stop_if_failed, store_slot, thread_field
from explorer.codegen.counting import spend
from explorer.codegen.emitter import Emitter, Fault
from explorer.codegen.expressions import evaluate_as
from explorer.codegen.integers import LARGEST_SIZE, instruction
from explorer.codegen.values import Value, constant
from explorer.diagnostics import RunError, Span
from explorer.diagnostics.parameters import parameter_span
from explorer.ir import dtypes
from explorer.ir.arithmetic import as_expr
from explorer.ir.loops import CallKernel, Kernel
from explorer.ir.scalar import Buffer
from explorer.symbolic import Dim, Symbol, symbols_in

_COST_OF_CALL = 2**10


def with_values(symbols: Sequence[Symbol], values: Sequence[object]) -> str:
    """As in "k = 5 and j = 3"."""
    return " and ".join(f"{x.name} = {value!s}" for x, value in zip(symbols, values, strict=True))


def revealed_sizes(kernel: Kernel) -> list[Symbol]:
    """The symbols that get their values from the shapes of the arguments."""
    dims = (dim for param in kernel.params if isinstance(param, Buffer) for dim in param.shape)
    lone = dict.fromkeys(dim for dim in dims if isinstance(dim, Symbol))
    scalars = set(kernel.params)
    return [symbol for symbol in lone if symbol not in scalars]


def _slot(e: Emitter, slots: str, position: int) -> str:
    return e.code.define("ptr", f"getelementptr i64, ptr {slots}, i64 {position}", "slot")


def emit_call(e: Emitter, call: CallKernel) -> None:
    code, params = e.code, e.program.kernels[call.callee].params
    if len(params) != len(call.args):
        counts = f"{len(params)} arguments, but is given {len(call.args)}"
        raise RunError(f"`{call.callee}` takes {counts}.")
    packed: list[Value | str] = []
    for param, arg in zip(params, call.args, strict=True):
        if isinstance(param, Symbol) and not isinstance(arg, Buffer):
            packed.append(evaluate_as(e, arg, param.dtype))
        elif argument_kind(param) == argument_kind(arg) and isinstance(arg, Buffer):
            packed += _buffer_slots(e, arg)
        else:
            wanted = f"`{param.name}` of `{call.callee}` must be {argument_kind(param)}"
            raise RunError(f"{wanted}, but is given {argument_kind(arg)}.")

    slots = code.stack(f"[{len(packed) + 1} x i64]", "arguments")
    for position, item in enumerate(packed, start=1):
        if isinstance(item, Value):
            store_slot(e, item, _slot(e, slots, position))
        else:
            code.write(f"store ptr {item}, ptr {_slot(e, slots, position)}")

    spend(e, constant(_COST_OF_CALL))
    counter = thread_field(e, abi.THREAD_DEPTH)
    depth = Value(code.define("i64", f"load i64, ptr {counter}", "depth"), "int64")
    too_deep = f"Kernel calls are nested more than {abi.MOST_DEPTH} deep at `{call.callee}`."
    has_room = instruction(code, "icmp slt", depth, constant(abi.MOST_DEPTH))
    require(e, has_room, lambda: too_deep, hint="Check that the recursion ends.")
    code.write(f"store {instruction(code, 'add', depth, constant(1))}, ptr {counter}")
    code.write(f"call void @{e.program.functions[call.callee]}.call(ptr %thread, ptr {slots})")
    code.write(f"store {depth}, ptr {counter}")
    stop_if_failed(e)


def _buffer_slots(e: Emitter, buffer: Buffer) -> list[Value | str]:
    memory = e.memory_of(buffer)
    sizes = [e.integers.emit(size) for size in memory.shape]
    message = f"`{buffer.name}` has gaps between its rows, so it cannot be passed to a kernel."
    dense: Dim = 1
    for size, stride in reversed(list(zip(sizes, memory.strides, strict=True))):
        if stride != dense:
            fits = instruction(e.code, "icmp eq", e.integers.emit(stride), e.integers.emit(dense))
            is_unused = instruction(e.code, "icmp ule", size, constant(1))
            require(e, instruction(e.code, "or", fits, is_unused), lambda: message)
        dense = dense * e.integers.exact(size)
    return [address(e, buffer, memory, memory.offset), *sizes]


@dataclass(frozen=True, eq=False)
class _Axis:
    """The size that a parameter declares, and the slot in which the actual one arrives."""

    dim: Dim
    slot: int
    param: str
    number: int

    @property
    def where(self) -> str:
        return f"axis {self.number} of `{self.param}`"

    @property
    def is_fixed(self) -> bool:
        return isinstance(self.dim, int) and 0 <= self.dim <= LARGEST_SIZE


def emit_arrival(
    e: Emitter, name: str, kernel: Kernel, assumptions: Iterable[tuple[int, list[Symbol]]]
) -> None:
    """Unpack the slots, give the sizes their values, check every shape, and run the kernel."""
    code, slots = e.code, e.code.param("ptr", "slots")
    positions = itertools.count(1)

    def take(type: str, hint: str, position: int) -> str:
        return code.define(type, f"load {type}, ptr {_slot(e, slots, position)}", hint)

    args, axes = [], []
    for param in kernel.params:
        position = next(positions)
        if isinstance(param, Buffer):
            args.append(f"ptr {take('ptr', param.name, position)}")
            for number, dim in enumerate(param.shape):
                axes.append(_Axis(dim, next(positions), param.name, number))
            continue
        if dtypes.is_float(param.dtype):
            given = Value(take("double", param.name, position), "float64")
            value = convert(code, given, param.dtype)
        else:
            value = cast(e, Value(take("i64", param.name, position), "int64"), param.dtype)
        e.symbols[param] = Value(value.ref, param.dtype)
        args.append(str(value))

    sizes = {x: Value(take("i64", "size", x.slot), "int64") for x in axes if not x.is_fixed}
    origins: dict[Symbol, str] = {}
    defining = set()
    for axis, size in sizes.items():
        dim, e.span = axis.dim, parameter_span(kernel.span, axis.param)
        if isinstance(dim, Symbol) and dim not in e.symbols:
            e.symbols[dim], origins[dim] = cast(e, size, dim.dtype), axis.where
            limit = min(LARGEST_SIZE, dtypes.integer_range(dim.dtype)[1])
            _check_limit(e, f"`{name}`: {axis.where}", size, limit)
            defining.add(axis)
        elif dim not in origins:
            _check_limit(e, f"`{name}`: {axis.where}", size, LARGEST_SIZE)
    unchecked = (axis for axis in axes if axis not in defining)
    for is_fixed, run in itertools.groupby(unchecked, lambda axis: axis.is_fixed):
        if is_fixed:
            _check_fixed_sizes(e, name, kernel.span, slots, list(run))
            continue
        for axis in run:
            e.span = parameter_span(kernel.span, axis.param)
            _check_size(e, f"`{name}`: {axis.where}", axis.dim, sizes[axis], origins)
    e.span = kernel.span
    _check_assumptions(e, name, list(assumptions))

    args += [str(e.symbols[symbol]) for symbol in revealed_sizes(kernel)]
    args += [f"ptr {slots}"] if kernel.return_dtype else []
    code.write(f"call void @{e.program.functions[name]}({', '.join(['ptr %thread', *args])})")


def _check_limit(e: Emitter, where: str, size: Value, limit: int) -> None:
    is_allowed = instruction(e.code, "icmp ule", size, constant(limit))
    require(e, is_allowed, lambda n: f"{where} has size {n}, but the limit is {limit}.", [size])


def _check_fixed_sizes(
    e: Emitter, name: str, span: Span | None, slots: str, axes: list[_Axis]
) -> None:
    """A table compiles much sooner than a test and a branch for each size."""

    def message(axis: _Axis, actual: int) -> str:
        return f"`{name}`: {axis.where} has size {actual}, but must be {axis.dim}."

    code, faults, rows = e.code, e.program.faults, []
    for axis in axes:
        faults.append(Fault(partial(message, axis), ("int64",), span, None, axis.param))
        rows.append(f"[3 x i64] [i64 {axis.slot}, i64 {axis.dim}, i64 {len(faults)}]")
    table = f"@sizes.{len(faults)}"
    code.declare(f"{table} = private constant [{len(rows)} x [3 x i64]] [{', '.join(rows)}]")
    args = ("ptr %thread", f"ptr {slots}", f"ptr {table}", f"i64 {len(rows)}")
    going = code.fresh("ok")
    agree = code.define("i1", code.call("i1", "explorer.sizes", *args), "agree")
    code.branch(agree, going, code.function.done)
    code.start(going)


def _check_size(e: Emitter, where: str, dim: Dim, size: Value, origins: dict[Symbol, str]) -> None:
    symbols = list(dict.fromkeys(symbols_in(dim)))[: abi.MOST_VALUES - 2]

    def message(actual: int, wanted: int, *values: int) -> str:
        words = f"{where} has size {actual}, but must be {dim}"
        if isinstance(dim, int):
            return f"{words}."
        if isinstance(dim, Symbol):
            return f"{words} = {wanted}{f', as {origins[dim]} is' if dim in origins else ''}."
        return f"{words} = {wanted}, since {with_values(symbols, values)}."

    wanted = evaluate_as(e, as_expr(dim), "int64")
    require(e, binary(e, "==", size, wanted), message, [size, wanted, *map(e.value_of, symbols)])


def _check_assumptions(e: Emitter, name: str, terms: list[tuple[int, list[Symbol]]]) -> None:
    """The kernel's proofs took it that arithmetic on sizes does not overflow."""
    if not terms:
        return
    total = constant(0, "float64")
    for weight, symbols in terms:
        term = constant(weight, "float64")
        for symbol in symbols:
            magnitude = e.code.intrinsic("fabs", cast(e, e.symbols[symbol], "float64"))
            term = binary(e, "*", term, magnitude)
        total = binary(e, "+", total, term)
    shown = list(dict.fromkeys(x for _, symbols in terms for x in symbols))[: abi.MOST_VALUES]

    def message(*values: int) -> str:
        return f"`{name}`: arithmetic on sizes would overflow with {with_values(shown, values)}."

    is_modest = binary(e, "<", total, constant(2.0**62, "float64"))
    require(e, is_modest, message, [e.symbols[symbol] for symbol in shown])
