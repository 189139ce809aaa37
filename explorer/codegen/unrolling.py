"""Unrolled loops: a copy of the body for each iteration.

Where the copies are the steps of a sum, we see to it that the sums stay in registers between them.
"""

from explorer.codegen import memory
from explorer.codegen.emitter import Emitter
from explorer.codegen.expressions import evaluate, evaluate_update
from explorer.codegen.values import Value, constant, llvm_type
from explorer.codegen.vectors import Iteration
from explorer.ir.loop_walk import all_statements, parts_in, subexpressions
from explorer.ir.loops import Block, For, Let, Store
from explorer.ir.scalar import Binary, Expr, Load
from explorer.symbolic import Symbol


def unroll(e: Emitter, loop: For, count: int, iteration: Iteration) -> None:
    on_cpu = count > 1 and not e.code.is_gpu
    if on_cpu and e.lanes and (store := _only_update(e, loop)):
        return _sum_in_register(e, store, count, iteration)
    is_fenced = on_cpu and bool(e.pinned) and _steps_a_tile(loop)
    for index in range(count):
        if is_fenced and index:
            # LLVM would start on this step's loads during the one before, and spill sums to find
            # registers for them. The fence forbids that, and becomes no instruction.
            e.code.write('fence syncscope("singlethread") seq_cst')
        with e.scope():
            iteration(constant(index))


def _steps_a_tile(loop: For) -> bool:
    """Whether each iteration updates the same several rows."""
    if not any(isinstance(inner, For) and inner.kind == "unroll" for inner in loop.body):
        return False
    stores = (s for s in all_statements(loop.body) if isinstance(s, Store))
    return not any(loop.var in subexpressions(*store.indices) for store in stores)


def _only_update(e: Emitter, loop: For) -> Store | None:
    """The store `total = total + element`, if each iteration does that alone, to the same total."""
    moving: set[Expr] = {loop.var}

    def moves(*exprs: Expr | None) -> bool:
        parts = subexpressions(*(expr for expr in exprs if expr is not None))
        return any(isinstance(part, Load) or part in moving for part in parts)

    statements, stores = list(all_statements(loop.body)), []
    for statement in statements:
        match statement:
            case Let(var, value):
                moving.update([var] if moves(value) else [])
            case Block(init=()) if not moves(statement.where):
                moving.update([axis.var for axis in statement.axes if moves(axis.value)])
            case Store(value=Binary("+")) if not moves(*statement.indices):
                stores.append(statement)
            case _:
                return None
    if len(stores) != 1 or stores[0].buffer.dtype not in ("float32", "float64"):
        return None
    total = Load(stores[0].buffer, stores[0].indices)
    home = e.memory_of(total.buffer).pointer
    loads = (part for part in parts_in(*statements) if isinstance(part, Load))
    own = [load for load in loads if e.memory_of(load.buffer).pointer == home]
    assert isinstance(stores[0].value, Binary)
    return stores[0] if own == [total] == [stores[0].value.left] else None


def _sum_in_register(e: Emitter, store: Store, count: int, iteration: Iteration) -> None:
    """Only the first copy loads the total, and only the last one stores it."""
    assert e.lanes and isinstance(store.value, Binary)
    code, dtype, lanes = e.code, store.buffer.dtype, e.lanes.count
    type, total = llvm_type(dtype, lanes), Symbol("total", dtype, signed=True)
    held, update = (
        f"ptr {code.stack(type, 'total')}, align 1",
        Binary("+", total, store.value.right),
    )

    def step() -> None:
        indices = [evaluate(e, part) for part in store.indices]
        if index == 0:
            e.symbols[total] = memory.load(e, store.buffer, indices)
        else:
            e.symbols[total] = Value(
                code.define(type, f"load {type}, {held}", "total"), dtype, lanes
            )
        after = evaluate_update(e, update, total) if e.contracts_updates else evaluate(e, update)
        if index == count - 1:
            memory.store(e, store.buffer, indices, after)
        else:
            code.write(f"store {code.spread(after, lanes)}, {held}")

    for index in range(count):
        with e.scope(in_place_of_store=step):
            iteration(constant(index))
