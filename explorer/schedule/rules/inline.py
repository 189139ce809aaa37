"""Which stages to inline: those whose buffer costs more than the work that it saves.

Consumers are decided first, so the two sides of a diamond meet in one block before the stage
at its top is considered.
"""

from collections.abc import Iterator

from explorer.analysis.failures import may_fail
from explorer.ir.loop_walk import expressions_in, loads_in, operands_of, subexpressions, symbols_of
from explorer.ir.scalar import Binary, Cast, Expr, Literal, Load
from explorer.rewrite.remarks import Reason, Why
from explorer.schedule.requirements import consumers
from explorer.schedule.rules.base import Decision, Target, is_untouched, refusal, size_of, stage_of
from explorer.schedule.rules.contraction import Contraction
from explorer.schedule.schedule import Schedule
from explorer.schedule.stages import Stage
from explorer.schedule.tree import Tree
from explorer.symbolic import Symbol

READ_ONCE = Reason("read once", "`{reader}` reads each element once, so it computes them itself.")
ONLY_MOVES = Reason("only moves data", "It only moves elements, so readers go to the source.")
CHEAP = Reason("cheap", "One operation is cheaper to repeat than to store and load.")
REUSED = Reason("reused", "Its elements are read more than once, and are costly to recompute.")
OPERAND = Reason("operand", "The product `{reader}` reads each element many times.")
SCHEDULED = Reason("already scheduled", "`{reader}` has been scheduled around this buffer.")
OWN_LINE = Reason("may fail", "It and a reader may both fail, and an error must say which did.")
REFUSED = Reason("not legal", "{reason}")

LARGEST_FORMULA = 400  # operations; past this, compiling takes longer than a buffer would


def inline_stages(sch: Schedule, target: Target) -> Iterator[Decision]:
    for block in reversed(sch.get_blocks()):
        tree = sch.tree
        if not is_untouched(tree, sch.get(block)):
            continue
        stage = stage_of(sch, block)
        if stage.reduced or stage.buffer not in tree.allocs or not consumers(tree, stage):
            continue
        pays, why = _verdict(tree, stage)
        if pays and (reason := refusal(sch.compute_inline, block)):
            pays, why = False, REFUSED(reason=reason)
        yield Decision("inlined" if pays else "kept", stage.block, why)


def _verdict(tree: Tree, stage: Stage) -> tuple[bool, Why]:
    value, statements = stage.store.value, consumers(tree, stage)
    readers: list[Stage] = []
    for statement in statements:
        block = tree.block_of(statement)
        if block is None or not is_untouched(tree, block):
            return False, SCHEDULED(reader=block.name if block else "A loop")
        readers.append(Stage.of(block))

    if may_fail(stage.store) and any(
        s.span != stage.store.span and may_fail(s) for s in statements
    ):
        return False, OWN_LINE()
    if isinstance(value, Load) and all(isinstance(x, Symbol | Literal) for x in value.indices):
        return True, ONLY_MOVES()
    for reader in readers:
        if Contraction.of(reader):
            return False, OPERAND(reader=reader.name)

    exprs = [expr for statement in statements for expr in expressions_in(statement)]
    reads = [load for load in loads_in(*exprs) if load.buffer is stage.buffer]
    if len(reads) > 1 and len(reads) * len(list(subexpressions(value))) > LARGEST_FORMULA:
        return False, REUSED()
    moving = {axis.var for axis in readers[0].block.axes if size_of(axis) > 1}
    is_sliding = any(len(symbols_of(index) & moving) > 1 for index in reads[0].indices)
    is_repeated = not moving <= symbols_of(reads[0]) or (is_sliding and readers[0].reduced)
    if len(readers) == len(set(reads)) == 1 and not is_repeated:
        return True, READ_ONCE(reader=readers[0].name)
    return (True, CHEAP()) if _cost(value) <= 1 else (False, REUSED())


def _cost(expr: Expr) -> int:
    """Roughly, how many cheap instructions `expr` takes."""
    match expr:
        case Load(_, indices):
            return sum(map(_cost, indices))
        case Symbol() | Literal():
            return 0
        case Binary("+" | "-" | "*" | "min" | "max") | Cast():
            return 1 + sum(map(_cost, operands_of(expr)))
    return 10
