"""Dividing a kernel between the host and the GPU.

The GPU gets each launch, and in a single thread whatever else touches memory. Each of these is a
*piece*, and becomes one function. The host runs the loops, tests and allocations around them.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from explorer.codegen.buffers import bytes_of
from explorer.diagnostics import RunError
from explorer.ir import loops
from explorer.ir.loop_walk import all_statements, bodies_in, defined_by, parts_in
from explorer.ir.loops import Kernel, Statement, Statements
from explorer.ir.scalar import Buffer
from explorer.ir.threads import Launch, buffers_used, launch_of, owners_in, synchronises, tag_of
from explorer.symbolic import Symbol, symbols_in

MOST_SHARED_BYTES = 48 * 1024
MOST_LOCAL_BYTES = 2048  # in one buffer, and four times that in all


@dataclass(frozen=True, eq=False)
class Piece:
    launch: Launch

    @cached_property
    def statements(self) -> list[Statement]:
        return [*all_statements((self.launch.nest,))]

    @cached_property
    def buffers(self) -> list[Buffer]:
        """Those that it is given, in the order of its parameters."""
        views = [s for s in self.statements if isinstance(s, loops.View)]
        used = [buffer for statement in self.statements for buffer in buffers_used(statement)]
        own = {*self.launch.owners, *(view.buffer for view in views)}
        return [b for b in dict.fromkeys(used + [v.region.buffer for v in views]) if b not in own]

    @cached_property
    def written(self) -> set[Buffer]:
        stored = {s.buffer for s in self.statements if isinstance(s, loops.Store)}
        return stored | {s.region.buffer for s in self.statements if isinstance(s, loops.View)}

    @cached_property
    def spilled(self) -> list[Buffer]:
        """The private buffers that are too large or of unknown size. The host allocates them."""
        room, spilled = {"block": MOST_SHARED_BYTES, "thread": 4 * MOST_LOCAL_BYTES}, []
        for buffer, owner in self.launch.owners.items():
            size = bytes_of(buffer, buffer.shape)
            limit = room[owner] if owner == "block" else min(room[owner], MOST_LOCAL_BYTES)
            if size is None or size > limit:
                spilled.append(buffer)
            else:
                room[owner] -= -(-size // 16) * 16
        return spilled

    @cached_property
    def scalars(self) -> list[Symbol]:
        """The sizes and other values that it takes from the host."""
        used = [x for x in parts_in(*self.statements) if isinstance(x, Symbol)]
        shapes = (buffer.shape for buffer in (*self.buffers, *self.launch.owners))
        sizes = [symbol for shape in shapes for dim in shape for symbol in symbols_in(dim)]
        own = {symbol for statement in self.statements for symbol in defined_by(statement)}
        for buffer in self.spilled:
            if any(x in own for dim in buffer.shape for x in symbols_in(dim)):
                message = f"On a GPU, the size of `{buffer.name}` must be known before the loops."
                raise RunError(message, self.launch.nest.span, hint="Allocate it further out.")
        return [symbol for symbol in dict.fromkeys(sizes + used) if symbol not in own]

    @cached_property
    def row_sizes(self) -> list[Symbol]:
        """If all these are multiples of four, then rows start where a 16-byte access can."""
        if not any(isinstance(s, loops.For) and s.kind == "vectorized" for s in self.statements):
            return []
        lengths = (buffer.shape[-1] for buffer in self.buffers if buffer.shape)
        return [size for size in dict.fromkeys(lengths) if isinstance(size, Symbol)]


def pieces_of(kernel: Kernel) -> dict[Statement, Piece]:
    """By the statement that each stands for."""
    return {piece.launch.nest: piece for piece in _pieces_in(kernel.body, kernel)}


def _pieces_in(body: Statements, kernel: Kernel) -> Iterator[Piece]:
    for statement in body:
        inside = [*all_statements((statement,))]
        launch = launch_of(statement, kernel) if tag_of(statement) else None
        if isinstance(launch, Launch):
            yield Piece(launch)
        elif launch and any(map(synchronises, inside)):
            message = f"This loop cannot be spread over a GPU's threads: {launch}."
            raise RunError(message, statement.span)
        elif any(map(_needs_the_host, inside[1:])):
            for inner in bodies_in(statement):
                yield from _pieces_in(inner, kernel)
        elif any(isinstance(part, loops.Store) for part in inside):
            owners = dict.fromkeys(owners_in((statement,)), "thread")
            yield Piece(Launch(statement, {}, owners))  # type: ignore[arg-type]


def _needs_the_host(statement: Statement) -> bool:
    return bool(tag_of(statement)) or isinstance(statement, loops.CallKernel | loops.Return)
