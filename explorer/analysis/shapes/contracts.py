"""What a function needs of its arguments and what it returns, and applying that at a call."""

from collections.abc import Sequence
from dataclasses import dataclass

from explorer.analysis.shapes.conditions import cause_in, relations_in
from explorer.analysis.shapes.ledger import Ledger
from explorer.analysis.shapes.records import (
    NULL,
    ListRecord,
    Record,
    TensorRecord,
    paired_dims,
    symbols_of,
)
from explorer.diagnostics import ShapeError, Span
from explorer.ir.dtypes import is_integer
from explorer.ir.graph import Call, ExternFunc, GlobalVar, Operand, Tuple
from explorer.ir.loops import Assert, Kernel
from explorer.ir.scalar import Buffer
from explorer.ops import Operator
from explorer.symbolic import Cause, Dim, Relation, Symbol, substitute, symbols_in

MAX_NEEDS = 64  # handed on to a caller; without a limit, a chain of calls would be quadratic


@dataclass(frozen=True)
class Contract:
    """A local function may also mention the `captured` symbols of the function around it."""

    params: tuple[Record, ...]
    needs: tuple[tuple[Relation, Cause], ...]
    result: Record
    captured: frozenset[Symbol] = frozenset()


def kernel_contract(kernel: Kernel) -> Contract:
    params = tuple(
        TensorRecord(param.shape)
        if isinstance(param, Buffer)
        else TensorRecord((), (param,) if is_integer(param.dtype) else None)
        for param in kernel.params
    )
    checks = (statement for statement in kernel.body if isinstance(statement, Assert))
    needs = [(r, cause_in(x.message, x.span)) for x in checks for r in relations_in(x.condition)]
    return Contract(params, tuple(needs), NULL)


def apply(
    contract: Contract, name: str, args: Sequence[Record], ledger: Ledger, span: Span | None
) -> Record:
    """Require what the callee does, in the caller's sizes, and give the result."""
    pairs = list(paired_dims(ListRecord(contract.params), ListRecord(tuple(args))))
    sizes: dict[Symbol, Dim] = {symbol: symbol for symbol in contract.captured}
    for pattern, actual in pairs:
        if isinstance(pattern, Symbol):
            sizes.setdefault(pattern, actual)

    def translated(dim: Dim) -> Dim | None:
        try:
            return substitute(dim, sizes) if all(x in sizes for x in symbols_in(dim)) else None
        except ShapeError:
            return None

    for need, cause in contract.needs:
        a, b = translated(need.left), translated(need.right)
        if a is not None and b is not None:
            ledger.require(Relation(a, need.relation, b), cause, checked=True)
    cause = Cause(f"the arguments must fit the parameters of `{name}`", None, span)
    for pattern, actual in pairs:
        if (wanted := translated(pattern)) is not None:
            ledger.require(Relation(wanted, "==", actual), cause, checked=True)

    unknown: dict[Dim, Dim] = {}

    def size(dim: Dim) -> Dim:
        if (known := translated(dim)) is None and dim not in unknown:
            unknown[dim] = ledger.fresh()
        return unknown[dim] if known is None else known

    def result(record: Record) -> Record:
        match record:
            case TensorRecord(tuple(shape), data):
                entries = data if set(symbols_of(record)) <= sizes.keys() else None
                return TensorRecord(tuple(map(size, shape)), entries and tuple(map(size, entries)))
            case ListRecord(items):
                return ListRecord(tuple(map(result, items)))
        return record

    return result(contract.result)


def target_of(call: Call) -> tuple[str, tuple[Operand, ...], bool]:
    """What is called, on which operands, and whether it is outside the module."""
    match call.callee, call.args:
        case Operator(), (ExternFunc() | GlobalVar() as target, *rest) if (
            call.type_args or isinstance(target, ExternFunc)
        ):
            is_packed = call.callee.name.startswith(("call_tir", "call_dps"))
            args = rest[0].fields if is_packed and isinstance(rest[0], Tuple) else tuple(rest)
            return target.name, args, isinstance(target, ExternFunc)
    return call.callee.name, call.args, isinstance(call.callee, ExternFunc)
