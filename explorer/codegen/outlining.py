"""Loop nests that get a function each.

LLVM's time grows faster than a function does, and it can compile separate functions side by side.
So a large kernel is cut between its nests. The values that a nest uses become its parameters.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace

from explorer.codegen.control import stop_if_failed
from explorer.codegen.counting import most_trips, returns
from explorer.codegen.emitter import Emitter
from explorer.ir.loop_walk import all_statements, bodies_in, parts_of
from explorer.ir.loops import For, Kernel, Statement, Statements

_MOST_NESTS = 16  # of any size, in one function
_LARGE = 40  # operations in a nest, with its unrolled loops written out
_WORTH_A_CALL = 2  # loops inside one another


def nests_apart(kernel: Kernel) -> set[For]:
    nests = [s for s in kernel.body if isinstance(s, For)]
    if len(nests) > _MOST_NESTS:
        return {nest for nest in nests if _can_leave(nest)}
    return set(_large_neighbours(kernel.body))


def _large_neighbours(body: Statements) -> Iterator[For]:
    nests = [s for s in body if isinstance(s, For)]
    deep = [s for s in nests if _depth(s) >= _WORTH_A_CALL] if len(nests) > 1 else []
    large = [s for s in deep if _size(s) >= _LARGE and _can_leave(s)] if len(deep) > 1 else []
    if len(large) > 1:
        yield from large
    else:
        yield from (x for s in body for inner in bodies_in(s) for x in _large_neighbours(inner))


def _depth(node: Statement) -> int:
    """How many loops that take time lie inside one another here."""
    is_loop = isinstance(node, For) and node.kind == "serial" and most_trips(node.extent) != 1
    return is_loop + max((_depth(s) for body in bodies_in(node) for s in body), default=0)


def _size(node: Statement) -> int:
    copies = most_trips(node.extent) if isinstance(node, For) and node.kind == "unroll" else 1
    inside = sum(_size(statement) for body in bodies_in(node) for statement in body)
    return len(parts_of(node)) + inside * (copies or 1)


def _can_leave(nest: For) -> bool:
    forks = any(isinstance(s, For) and s.kind == "parallel" for s in all_statements((nest,)))
    return not forks and not returns(nest)


def in_own_function(e: Emitter, write: Callable[[], None]) -> None:
    code, parent = e.code, e.code.function
    with code.elsewhere("nest") as nest, e.scope(sweep=None):
        nest.stack_bytes = parent.stack_bytes  # it runs on top of its parent's frame
        for buffer, memory in list(e.buffers.items()) if parent.stack_bytes else ():
            if memory.private_to is parent:
                e.buffers[buffer] = replace(memory, private_to=nest)
        write()
    parent.stack_bytes_above = max(parent.stack_bytes_above, nest.stack_bytes - parent.stack_bytes)
    nest.params += (f"{code.types[value]} {value}" for value in code.free_names(nest))
    code.write(f"call void @{nest.name}({', '.join(nest.params)})")
    stop_if_failed(e)
