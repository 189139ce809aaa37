"""The statements that mean something else to one of a GPU's threads than to a CPU."""

from dataclasses import dataclass

from explorer.codegen.arithmetic import binary, logical
from explorer.codegen.control import choose
from explorer.codegen.counting import counting
from explorer.codegen.emitter import Emitter, NotVectorizable
from explorer.codegen.loops import trips_and_iteration
from explorer.codegen.statements import emit_statements, for_each_statement
from explorer.codegen.values import Value, constant
from explorer.codegen.vectors import try_vectors
from explorer.ir import loops
from explorer.ir.threads import THREAD_TAGS, Launch, synchronises, tag_of

_MOST_COPIES = 512


@dataclass
class ThreadStatements:
    """`indices` holds this thread's along each tag, and `bound` the tags of the loops around."""

    launch: Launch
    indices: dict[str, Value]
    bound: tuple[str, ...] = ()

    def __call__(self, e: Emitter, body: loops.Statements) -> None:
        for_each_statement(e, body, self.emit)

    def emit(self, e: Emitter, statement: loops.Statement) -> None:
        if e.lanes and (tag_of(statement) or synchronises(statement)):
            raise NotVectorizable
        match statement:
            case loops.For():
                with e.scope():
                    self.loop(e, statement)
            case loops.Barrier():
                e.code.write(e.code.call("void", "llvm.nvvm.barrier0"))
            case loops.Alloc():
                pass  # it was made on entry
            case loops.Store():
                choose(e, self.may_store(e, statement), lambda: emit_statements(e, (statement,)))
            case _:
                emit_statements(e, (statement,))

    def may_store(self, e: Emitter, store: loops.Store) -> Value:
        """Outside the loops with some tag, one thread stores for all that share the memory."""
        owner = self.launch.owners.get(store.buffer)
        is_chosen = constant(True, "bool")
        for tag in {"thread": (), "block": THREAD_TAGS, None: self.indices}[owner]:
            if tag in self.indices and tag not in self.bound:
                is_first = binary(e, "==", self.indices[tag], constant(0))
                is_chosen = logical(e, "and", is_chosen, is_first)
        return is_chosen

    def loop(self, e: Emitter, loop: loops.For) -> None:
        trips, iteration = trips_and_iteration(e, loop)

        def repeat() -> None:
            with counting(e, loop.var.name, constant(0), trips) as index:
                iteration(e.integers.counter(index, count))

        def vectors() -> None:
            with e.scope(contracts_updates=True):
                is_short = isinstance(count, int) and count <= 16
                if not (is_short and try_vectors(e, loop, trips, iteration)):
                    repeat()

        count, tag = e.integers.exact(trips), tag_of(loop)
        if tag in self.indices:
            outer, self.bound = self.bound, (*self.bound, tag)
            choose(e, _is_below(e, self.indices[tag], trips), lambda: iteration(self.indices[tag]))
            self.bound = outer
        elif isinstance(count, int) and (
            count <= 1 or (loop.kind == "unroll" and count * e.copies <= _MOST_COPIES)
        ):
            for index in range(count):
                with e.scope(copies=e.copies * count):
                    iteration(constant(index))
        else:
            body = vectors if loop.kind == "vectorized" else repeat
            choose(e, _is_below(e, constant(0), trips), body)


def _is_below(e: Emitter, a: Value, b: Value) -> Value:
    if e.prover.proves(e.integers.exact(b) - 1 - e.integers.exact(a)):
        return constant(True, "bool")
    return binary(e, "<", a, b)
