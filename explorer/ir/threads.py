"""What loops that are bound to a GPU's threads mean.

An outermost bound loop is a *launch*: a grid of blocks of threads, as many along each tag as the
longest loop with that tag asks for. Every thread runs the whole nest. In a bound loop it takes
only the iteration of its own index, if there is one. So an inner loop with an outer one's tag
shares its work among the same threads. Outside every loop with some tag, the threads with index 0
along that tag alone store to memory that others can see.

A "shared" buffer exists once for each block, and a "local" one once for each thread.
"""

from dataclasses import dataclass
from typing import Literal, TypeAlias

from explorer.ir.loop_walk import all_statements, bodies_in, parts_in, subexpressions
from explorer.ir.loops import (
    Alloc,
    Barrier,
    Block,
    CallKernel,
    For,
    Kernel,
    Let,
    Return,
    Statement,
    Statements,
    Store,
    View,
)
from explorer.ir.scalar import SHUFFLES, Buffer, Expr, Intrinsic, Load
from explorer.symbolic import symbols_in

BLOCK_TAGS = ("blockIdx.x", "blockIdx.y", "blockIdx.z")
THREAD_TAGS = ("threadIdx.x", "threadIdx.y", "threadIdx.z")
WARP = 32

Owner: TypeAlias = Literal["block", "thread"]

# A kernel with this attribute, or with a barrier, gets no barriers but those that it has.
BARRIERS_PLACED = "barriers_placed"


@dataclass(frozen=True)
class Launch:
    """`extents` has those of the loops with each tag. `owners` lists the private buffers."""

    nest: Statement
    extents: dict[str, list[Expr]]
    owners: dict[Buffer, Owner]


def tag_of(statement: Statement) -> str | None:
    """The index that a loop is bound to. Other tags, such as "vthread.x", are plain loops."""
    tag = statement.thread if isinstance(statement, For) else None
    return tag if tag in BLOCK_TAGS or tag in THREAD_TAGS else None


def launch_of(nest: Statement, kernel: Kernel) -> Launch | str:
    """The launch that an outermost bound loop makes, or else why it cannot be one."""
    statements = list(all_statements((nest,)))
    if any(isinstance(statement, CallKernel | Return | View) for statement in statements):
        return "it holds a call, a view or a return"
    inner = {s.var for s in statements if isinstance(s, For | Let)}
    inner |= {axis.var for s in statements if isinstance(s, Block) for axis in s.axes}

    extents: dict[str, list[Expr]] = {}
    for statement in statements:
        if isinstance(statement, For) and (tag := tag_of(statement)):
            if any(isinstance(x, Load) or x in inner for x in subexpressions(statement.extent)):
                return f"the extent of `{statement.var.name}` is not known before it starts"
            extents.setdefault(tag, []).append(statement.extent)

    owners = owners_in((nest,))
    for buffer in owners:
        if any(symbol in inner for dim in buffer.shape for symbol in symbols_in(dim)):
            return f"the size of `{buffer.name}` is not known before it starts"
    return Launch(nest, extents, owners | _owners_outside(statements, kernel))


def has_launch(body: Statements) -> bool:
    return any(map(tag_of, all_statements(body)))


def needs_threads(kernel: Kernel) -> bool:
    """Whether running its bound loops in order could change its meaning, races apart."""
    if not has_launch(kernel.body):
        return False
    for statement in all_statements(kernel.body):
        tags = [*map(tag_of, all_statements((statement,)))] if tag_of(statement) else []
        is_private = isinstance(statement, Alloc) and _owner_by_scope(statement.buffer)
        if synchronises(statement) or is_private or tags.count(tag_of(statement)) > 1:
            return True
    return False


def synchronises(statement: Statement) -> bool:
    """Whether the statement itself makes threads wait for each other."""
    return isinstance(statement, Barrier) or has_shuffle(statement)


def has_shuffle(statement: Statement) -> bool:
    return any(
        isinstance(part, Intrinsic) and part.name in SHUFFLES for part in parts_in(statement)
    )


def awaits_barriers(kernel: Kernel) -> bool:
    """Whether lowering is yet to place barriers between the kernel's blocks, as TVM's does."""
    has_own = any(isinstance(statement, Barrier) for statement in all_statements(kernel.body))
    return not has_own and not kernel.attrs.get(BARRIERS_PLACED)


def buffers_used(statement: Statement) -> list[Buffer]:
    """What the statement itself loads or stores, outside its bodies."""
    loaded = [part.buffer for part in parts_in(statement) if isinstance(part, Load)]
    return [*loaded, statement.buffer] if isinstance(statement, Store) else loaded


def owners_in(body: Statements, per_thread: bool = False) -> dict[Buffer, Owner]:
    """Scratch with no scope belongs to whatever loop it is allocated under."""
    owners: dict[Buffer, Owner] = {}
    for statement in body:
        if isinstance(statement, Alloc):
            default: Owner = "thread" if per_thread else "block"
            owners[statement.buffer] = _owner_by_scope(statement.buffer) or default
        for inner in bodies_in(statement):
            owners |= owners_in(inner, per_thread or tag_of(statement) in THREAD_TAGS)
    return owners


def _owners_outside(launched: list[Statement], kernel: Kernel) -> dict[Buffer, Owner]:
    """A scope counts for a buffer that is allocated further out too, if nothing else uses it."""
    inside = {statement.id for statement in launched}
    others = [statement for statement in all_statements(kernel.body) if statement.id not in inside]
    elsewhere = {buffer for statement in others for buffer in buffers_used(statement)}
    elsewhere |= {s.region.buffer for s in others if isinstance(s, View)}
    elsewhere |= {
        a for s in others if isinstance(s, CallKernel) for a in s.args if isinstance(a, Buffer)
    }
    used = {buffer for statement in launched for buffer in buffers_used(statement)} - elsewhere
    allocated = (s.buffer for s in others if isinstance(s, Alloc) and s.buffer in used)
    return {buffer: owner for buffer in allocated if (owner := _owner_by_scope(buffer))}


def _owner_by_scope(buffer: Buffer) -> Owner | None:
    if buffer.scope.startswith("shared"):
        return "block"
    return "thread" if buffer.scope == "local" else None
