"""The record of an `if`: what its two branches agree on, with fresh sizes where they differ."""

from explorer.analysis.shapes.ledger import Ledger
from explorer.analysis.shapes.records import NULL, ListRecord, Record, TensorRecord
from explorer.symbolic import Dim, symbols_in


def common(a: Record, b: Record, ledger: Ledger) -> Record:
    """What is true of a value that is either `a` or `b`."""
    sizes: dict[tuple[Dim, Dim], Dim] = {}

    def is_shared(x: Dim, y: Dim) -> bool:
        is_visible = all(s in ledger.in_scope for dim in (x, y) for s in symbols_in(dim))
        return is_visible and ledger.simplify(x) == ledger.simplify(y)

    def visit(a: Record, b: Record) -> Record:
        match a, b:
            case TensorRecord(tuple(xs), data), TensorRecord(tuple(ys), other):
                if len(xs) != len(ys):
                    return NULL
                for pair in zip(xs, ys, strict=True):
                    if pair not in sizes:
                        sizes[pair] = pair[0] if is_shared(*pair) else ledger.fresh()
                same = data is not None and data == other and all(map(is_shared, data, data))
                shape = tuple(sizes[pair] for pair in zip(xs, ys, strict=True))
                return TensorRecord(shape, data if same else None)
            case ListRecord(items), ListRecord(others) if len(items) == len(others):
                return ListRecord(tuple(map(visit, items, others)))
        return NULL

    return visit(a, b)
