"""Reading relations out of the checks that a program already has."""

import re

from explorer.diagnostics import Span
from explorer.ir.arithmetic import as_dim
from explorer.ir.graph import Call, PrimValue, StringValue, Value
from explorer.ir.scalar import Binary, Expr, Literal
from explorer.ops.effects import AssertOp
from explorer.symbolic import Cause, Relation, symbols_in

_MESSAGE = re.compile(r"R\.([\w.]+): (.*?)(?: \([^=<>]*(?:[=<>]=|broadcasts with).*\))?")


def relations_in(condition: Expr) -> list[Relation]:
    """What holds if `condition` does; it may say more than they do."""
    match condition:
        case Binary("and", left, right):
            return relations_in(left) + relations_in(right)
        case Binary("or"):
            return _broadcast_in(condition)
        case Binary("==" | ">=" | ">" | "<=" | "<" as op, left, right) if left.dtype == "int64":
            a, b = as_dim(left), as_dim(right)
            if a is not None and b is not None and any(True for x in (a, b) for _ in symbols_in(x)):
                high, low = (b, a) if "<" in op else (a, b)
                if op == "==":
                    return [Relation(a, "==", b)]
                return [Relation(high, ">=", low if "=" in op else low + 1)]
    return []


def _broadcast_in(condition: Expr) -> list[Relation]:
    """`a == b or a == 1 or b == 1`."""
    may_be_one = []
    while isinstance(condition, Binary) and condition.op == "or":
        match condition.right:
            case Binary("==", size, Literal(1)):
                may_be_one.append(as_dim(size))
            case _:
                return []
        condition = condition.left
    match relations_in(condition):
        case [Relation(a, "==", b)] if all(size in (a, b) for size in may_be_one):
            return [Relation(a, "broadcasts with", b)]
    return []


def cause_in(message: str, span: Span | None) -> Cause:
    """The inverse of `ops.lower.message`; any other message is the rule as it is."""
    if found := _MESSAGE.fullmatch(message):
        return Cause(found[2], found[1], span)
    return Cause(message or "it is asserted", None, span)


def asserted(value: Value, span: Span | None) -> list[tuple[Relation, Cause]]:
    """What a call of `R.assert_op` on sizes establishes; nothing for any other value."""
    match value:
        case Call(AssertOp(), (PrimValue(condition), format, *_)):
            cause = cause_in(format.text if isinstance(format, StringValue) else "", span)
            return [(relation, cause) for relation in relations_in(condition)]
    return []
