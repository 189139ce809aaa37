"""From statements to instructions."""

from collections.abc import Callable
from dataclasses import replace

from explorer.codegen import abi, buffers, memory
from explorer.codegen.arithmetic import binary, cast, logical
from explorer.codegen.calls import emit_call, with_values
from explorer.codegen.control import choose, require, store_slot
from explorer.codegen.emitter import Emitter, stated_count
from explorer.codegen.expressions import evaluate, evaluate_as, evaluate_update
from explorer.codegen.loops import emit_loop
from explorer.codegen.values import constant
from explorer.diagnostics import ExplorerError, RunError, located
from explorer.ir import dtypes, loops
from explorer.ir.loop_walk import all_statements, subexpressions
from explorer.ir.scalar import Load
from explorer.ir.threads import synchronises, tag_of
from explorer.symbolic import Symbol


def emit_statements(e: Emitter, body: loops.Statements) -> None:
    for_each_statement(e, body, _emit)


def for_each_statement(
    e: Emitter, body: loops.Statements, emit: Callable[[Emitter, loops.Statement], None]
) -> None:
    """Instructions and errors lead back to the statement that `emit` was given."""
    outer_id, outer_span = e.code.statement, e.span
    try:
        for statement in body:
            e.code.statement, e.span = statement.id, statement.span or outer_span
            emit(e, statement)
    except ExplorerError:
        with located(e.span):
            raise
    finally:
        e.code.statement, e.span = outer_id, outer_span


def _emit(e: Emitter, statement: loops.Statement) -> None:
    match statement:
        case loops.For() if tag_of(statement) and any(
            map(synchronises, all_statements((statement,)))
        ):
            raise RunError("A CPU has no barriers or shuffles.", hint='Compile with target="cuda".')
        case loops.For():
            emit_loop(e, statement)
        case loops.Block() if statement.where is not None:
            test = evaluate_as(e, statement.where, "bool")
            block, ragged = (e.lanes and e.lanes.ragged) or (None, None)
            choose(
                e, test, lambda: _block(e, statement), None, ragged if block is statement else None
            )
        case loops.Block():
            _block(e, statement)
        case loops.Store() if e.in_place_of_store:
            e.in_place_of_store()
        case loops.Store(buffer, indices, value):
            if e.contracts_updates:
                result = evaluate_update(e, value, Load(buffer, indices))
            else:
                result = evaluate(e, value)
            memory.store(e, buffer, [evaluate(e, index) for index in indices], result)
        case loops.IfElse(condition, then, otherwise):
            second = (lambda: e.run(otherwise)) if otherwise else None
            choose(e, evaluate_as(e, condition, "bool"), lambda: e.run(then), second)
        case loops.Let(var, value):
            result = evaluate_as(e, value, var.dtype)
            if dtypes.is_integer(var.dtype) and result.dim is None:
                result = replace(result, dim=e.integers.exact(result))
            e.symbols[var] = result
        case loops.Alloc(buffer):
            e.buffers[buffer] = buffers.allocate(e, buffer)
        case loops.View(buffer, region):
            e.buffers[buffer] = buffers.view(e, buffer, region)
        case loops.Assert():
            _assert(e, statement)
        case loops.Evaluate(value):
            evaluate(e, value)
        case loops.CallKernel():
            emit_call(e, statement)
        case loops.Attribute():
            e.run(statement.body)
        case loops.Return(value):
            result = evaluate(e, value)
            if e.result:
                store_slot(e, cast(e, result, e.result[1]), e.result[0])
            e.code.jump(e.code.function.done)
            e.code.start(e.code.fresh("unreached"))


def _block(e: Emitter, block: loops.Block) -> None:
    values = {axis.var: evaluate_as(e, axis.value, axis.var.dtype) for axis in block.axes}
    contracts = e.contracts or bool(block.attrs.get("contract"))
    ahead = stated_count(block.attrs, "prefetch_rows"), stated_count(block.attrs, "prefetch_lines")
    with e.scope(contracts=contracts, prefetch=ahead):
        for var, value in values.items():
            e.symbols[var] = value
        if block.init:
            is_first = constant(True, "bool")
            for axis in block.axes:
                if axis.kind == "reduce":
                    start = evaluate_as(e, axis.start, axis.var.dtype)
                    is_first = logical(e, "and", is_first, binary(e, "==", values[axis.var], start))
            choose(e, is_first, lambda: e.run(block.init))
        e.run(block.body)


def _assert(e: Emitter, statement: loops.Assert) -> None:
    found = (part for part in subexpressions(statement.condition) if isinstance(part, Symbol))
    symbols = list(dict.fromkeys(found))[: abi.MOST_VALUES]

    def message(*values: object) -> str:
        words = statement.message.rstrip(".")
        return f"{words}, but {with_values(symbols, values)}." if symbols else f"{words}."

    test = evaluate_as(e, statement.condition, "bool")
    require(e, test, message, [e.value_of(symbol) for symbol in symbols])
