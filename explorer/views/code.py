"""One kernel's loops, LLVM IR and assembly, each line tied to a statement and so to the source.

A line of code is `[text, statement, instruction, fold]`, where `statement` is a position in the
view's `statements`, or None if the line has no origin.
"""

from collections.abc import Iterable

from explorer.codegen.host import host
from explorer.codegen.located import CodeLine
from explorer.codegen.machines import FOREIGN
from explorer.ir.loops import For, Store
from explorer.pipeline.lineage.census import Ref
from explorer.pipeline.lineage.threads import Lineage
from explorer.pipeline.native import NativeCode, hottest, native_code
from explorer.pipeline.trace import Trace
from explorer.views import Json
from explorer.views.diff import cell_of
from explorer.views.keys import key_of_item
from explorer.views.listing import is_detail, lines_of
from explorer.views.source import lines_of_origins

MOST_CALLS = 24


def code_view(
    trace: Trace,
    _step: object,
    kernel: str | None = None,
    machine: str | None = None,
    call: str | None = None,
) -> Json:
    """Without `kernel`, the one with the deepest loops. `call` is one that must be in `calls`."""
    _ = trace.last.after  # if we cannot read it, this says why
    native = native_code(trace, machine)
    module, census = native.module, native.lineage.censuses[-1]
    if native.busiest is None:
        return {"kernels": []}
    kernel = kernel if kernel and kernel in module.kernels else native.busiest
    code, positions = native.kernel(kernel), positions_in(native, kernel)
    keys = [_statement_key(native, ref) for ref in positions]

    calls = {key_of_item(module, census.items[ref]): ref for ref in census.callers.get(kernel, ())}
    listed = [*dict.fromkeys([*[*calls][:MOST_CALLS], *calls.keys() & {call}])] or [""]
    lines = {key or None: source_lines(native.lineage, positions, calls.get(key)) for key in listed}

    loops = []
    for line in lines_of(module, kernel):
        if not is_detail(line):
            position = positions.get(line.node or 0)
            key = kernel if position is None else keys[position]
            loops.append(cell_of(module, kernel, line) | {"key": key, "statement": position})

    store = hottest(module.kernels[kernel].body)[1]
    return {
        "kernels": [*module.kernels],
        "kernel": kernel,
        "machine": native.machine.name,
        "machines": [[None, native.machine.name]] if native.machine.is_gpu else _processors(),
        "schedule": native.schedule,
        "statements": [
            {"key": key, "name": census.items[ref].name, "loop": _loop_around(native, ref)}
            for key, ref in zip(keys, positions, strict=True)
        ],
        "hottest": positions[store.id] if store else None,
        "calls": [{"key": key, "lines": found} for key, found in lines.items()],
        "callers": len(calls),
        "fused": _fusing_stop(native, next(iter(calls.values()), None)),
        "loops": loops,
        "llvm": packed(code.ir.lines, positions),
        "assembly": packed(code.assembly, positions),
    }


def _processors() -> list[list[str | None]]:
    others: list[list[str | None]] = [[name, other.name] for name, other in FOREIGN.items()]
    return [[None, f"This processor ({host().name})"], *others]


def positions_in(native: NativeCode, kernel: str) -> dict[Ref, int]:
    """The kernel itself, its statements, and those of the kernels that it calls."""
    census = native.lineage.censuses[-1]
    used = (line.statement for line in native.kernel(kernel).ir.lines)
    refs = dict.fromkeys([*census.members[kernel], *(ref for ref in used if ref in census.items)])
    return {ref: position for position, ref in enumerate(refs)}


def packed(lines: Iterable[CodeLine], positions: dict[Ref, int]) -> list[list[object]]:
    return [[x.text, positions.get(x.statement), x.instruction, x.fold] for x in lines]


def source_lines(lineage: Lineage, statements: Iterable[Ref], call: Ref | None) -> list[list[int]]:
    """The lines of each statement, the main one first, as one call of a shared kernel has them.

    A generated loop that holds the work of several lines has all of them.
    """
    census, last = lineage.censuses[-1], len(lineage.steps)
    found = {ref: lines_of_origins(lineage, lineage.origins(last, ref, call)) for ref in statements}
    for ref in found:
        if isinstance(census.items[ref].node, Store) and not lineage.origins(last, ref):
            for holder in found.keys() & census.around(ref):
                found[holder] = [*dict.fromkeys([*found[holder], *found[ref]])]
    return [*found.values()]


def _statement_key(native: NativeCode, ref: Ref) -> str:
    """A statement that only another processor has is named after one that the trace has too."""
    lineage, item = native.lineage, native.lineage.censuses[-1].items[ref]
    stop = native.parts_at
    if stop is None or ref in lineage.censuses[stop].items or item.kind == "function":
        return key_of_item(native.module, item)
    olds = lineage.ancestors([(len(lineage.steps), ref)])[stop]
    return f"{item.function}#{next(iter(olds), 0)}~{ref}"


def _loop_around(native: NativeCode, ref: Ref) -> str | None:
    """The innermost loop that is still a loop in the machine code."""
    census = native.lineage.censuses[-1]
    for holder in census.around(ref):
        loop = census.items[holder].node
        if isinstance(loop, For) and loop.kind not in ("unroll", "vectorized"):
            return loop.var.name
    return None


def _fusing_stop(native: NativeCode, call: Ref | None) -> int | None:
    """The first stop at which a call took over the work of others."""
    stops = enumerate(native.lineage.links)
    return next((stop for stop, links in stops if call in links.parents), None)
