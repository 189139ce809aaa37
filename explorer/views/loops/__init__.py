"""A kernel played over its buffers.

`recorder` runs it, for as long as `abridge` allows, and `strides` measures what it did.
"""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import lru_cache

from explorer.analysis.shapes import satisfying_sizes
from explorer.interpreter.extents import count_stores, size_values, typical_extents
from explorer.ir import dtypes
from explorer.ir.loops import Kernel, Statement
from explorer.ir.module import Module
from explorer.ir.scalar import Buffer
from explorer.pipeline.step import Step
from explorer.views import Json
from explorer.views.diff import cell_of
from explorer.views.keys import keys_of
from explorer.views.listing import is_detail, lines_of
from explorer.views.loops.abridge import loop_limits
from explorer.views.loops.recorder import Moment, Recording, Turn, record
from explorer.views.loops.strides import Strides, role_of, stride_text, width_text

USUAL_SIZE = 10  # small enough to draw, and not a multiple of any usual tile
WHOLE = 32  # a buffer with more rows or columns than this shows only those that are touched
LINES = 400


def loops_view(
    step: Step,
    kernel: str | None = None,
    sizes: Mapping[str, int] | None = None,
    along: str | None = None,
) -> Json:
    """Without `kernel`, the busiest. `along` is the key of the loop to measure strides along.

    A moment is its statement, its turns, and for each access: its buffer, its cells as pairs of a
    start and a count, and its description. All but the cells are positions in the other lists.
    """
    module = step.after
    if not module.kernels:
        return {"kernels": []}
    name = kernel if kernel is not None and kernel in module.kernels else busiest_kernel(step)
    used = _sizes(module, name, sizes or {})
    recording = _recording(module.kernels[name], tuple(used.items()))
    strides, keys = Strides(recording), keys_of(module, name)

    runs: dict[Statement, list[int]] = defaultdict(list)
    for position, moment in enumerate(recording.moments):
        runs[moment.statement].append(position)
    firsts = {statement: recording.moments[at[0]] for statement, at in runs.items()}
    statements = {s: _statement(module, name, strides, first, along) for s, first in firsts.items()}

    numbers = {statement: number for number, statement in enumerate(statements)}
    buffers = {buffer: number for number, buffer in enumerate(recording.shapes)}
    turns: dict[Turn, int] = {}
    descriptions: dict[tuple[bool, bool, str, str], int] = {}

    def moment_view(moment: Moment) -> list[object]:
        depth = statements[moment.statement]["along"]
        distances = {} if depth is None else strides.of(moment, depth)
        accesses = []
        for site, access in moment.accesses.items():
            shape = recording.shapes[access.buffer]
            stride = stride_text(distances[site], access, shape) if site in distances else ""
            words = access.reads, access.writes, stride, width_text(access, moment)
            description = descriptions.setdefault(words, len(descriptions))
            accesses.append([buffers[access.buffer], _runs(access.cells), description])
        around = (*moment.turns, moment.vector) if moment.vector else moment.turns
        path = [turns.setdefault(turn, len(turns)) for turn in around]
        return [numbers[moment.statement], path, accesses]

    moments = [*map(moment_view, recording.moments)]
    hottest = max(runs.values(), key=len, default=[0])
    lines = [line for line in lines_of(module, name) if not is_detail(line)][:LINES]
    return {
        "kernels": [*module.kernels],
        "kernel": name,
        "sizes": used,
        "lines": [
            cell_of(module, name, line) | {"merged": [*map(keys.of_node, line.merged)]}
            for line in lines
        ],
        "buffers": _buffers(recording),
        "statements": [*statements.values()],
        "turns": [(turn.value, turn.values.start, turn.values.stop) for turn in turns],
        "descriptions": [*descriptions],
        "moments": moments,
        "opening": hottest[int(len(hottest) * 0.57)],  # part-way through, where all colours show
        "played": {keys.of_node(loop.id): n for loop, n in recording.shortened.items()},
        "notes": _notes(recording),
        "fault": recording.fault,
    }


def busiest_kernel(step: Step) -> str:
    """The kernel that stores most, of those that the step changed if there are any."""

    def interest(name: str) -> tuple[bool, int]:
        kernel = step.after.kernels[name]
        sizes = {symbol.name: USUAL_SIZE for symbol in size_values(kernel, {})}
        stores = count_stores(kernel.body, typical_extents(kernel, sizes))
        return step.before.functions.get(name) is not kernel, stores

    return max(step.after.kernels, key=interest)


def _sizes(module: Module, name: str, chosen: Mapping[str, int]) -> dict[str, int]:
    symbols = (x for x in size_values(module.kernels[name], {}) if dtypes.is_integer(x.dtype))
    wishes = {symbol.name: chosen.get(symbol.name, USUAL_SIZE) for symbol in symbols}
    return satisfying_sizes(module, name, wishes)


@lru_cache(maxsize=16)
def _recording(kernel: Kernel, sizes: tuple[tuple[str, int], ...]) -> Recording:
    return record(kernel, dict(sizes), loop_limits(kernel, dict(sizes)))


def _statement(module: Module, name: str, strides: Strides, first: Moment, key: str | None) -> Json:
    """`along` is the depth of the loop that strides follow. A tile fixes the first `tile` loops."""
    keys, loops = keys_of(module, name), [turn.loop for turn in first.turns]
    moving, tiles = strides.moving_depths(first), strides.tile_depths(first)
    chosen = [depth for depth in moving if keys.of_node(loops[depth].id) == key]
    rolled = [depth for depth in moving if loops[depth].kind != "unroll"]
    along = max(chosen or rolled or moving, default=None)
    outside = [depth + 1 for depth in tiles if along is not None and depth < along]

    described: list[Json] = []
    for depth, loop in enumerate(loops):
        job = "reduction" if strides.reduces(first, depth) else "tiles" * (depth in tiles)
        role = ", ".join(filter(None, (job, role_of(loop))))
        described.append({"key": keys.of_node(loop.id), "name": loop.var.name, "role": role})
    if first.vector:
        loop = first.vector.loop
        vector = {"key": keys.of_node(loop.id), "name": loop.var.name, "role": "vectorized"}
        described.append(vector | {"vector": True})
    return {
        "key": keys.of_node(first.statement.id),
        "loops": described,
        "moving": moving,
        "along": along,
        "tile": (along or 0) if chosen else max(outside, default=along or 0),
    }


def _buffers(recording: Recording) -> list[Json]:
    """Each is drawn with its last axis across, and all the others down."""
    touched: dict[Buffer, set[int]] = defaultdict(set)
    for moment in recording.moments:
        for access in moment.accesses.values():
            touched[access.buffer].update(access.cells)

    def shown(count: int, used: set[int]) -> list[int]:
        return [*range(count)] if count <= WHOLE else sorted(used or {0})

    views = []
    for buffer, shape in recording.shapes.items():
        width, cells = max(shape[-1], 1) if shape else 1, touched[buffer]
        views.append(
            {
                "name": buffer.name,
                "formula": " × ".join(map(str, buffer.shape)) or "scalar",
                "shape": shape,
                "rows": shown(math.prod(shape[:-1]), {cell // width for cell in cells}),
                "columns": shown(math.prod(shape[-1:]), {cell % width for cell in cells}),
                "births": recording.births.get(buffer),
            }
        )
    return views


def _runs(cells: Sequence[int]) -> list[list[int]]:
    runs: list[list[int]] = []
    for cell in cells:
        if runs and cell == runs[-1][0] + runs[-1][1]:
            runs[-1][1] += 1
        else:
            runs.append([cell, 1])
    return runs


def _notes(recording: Recording) -> list[str]:
    notes = []
    if recording.shortened:
        notes.append("Too long to play whole, so the loops marked … stop early.")
    if recording.is_cut_off:
        notes.append(f"The recording ends after its first {len(recording.moments):,} steps.")
    if recording.unfollowed:
        notes.append(f"Calls of {', '.join(sorted(recording.unfollowed))} are skipped.")
    return notes
