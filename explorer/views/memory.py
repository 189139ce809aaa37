"""When each tensor is alive, and the memory that a function holds before and after a step."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import accumulate

from explorer.analysis.lifetimes import Lifetime, lifetimes
from explorer.analysis.shapes import summarize
from explorer.diagnostics import ShapeError
from explorer.diagnostics.wording import counted
from explorer.ir import dtypes
from explorer.ir.graph import Call, DTypeValue, Function, ShapeValue, Var
from explorer.ir.identity import NodeId
from explorer.ir.module import Module
from explorer.ops.memory import AllocStorage, VMAllocStorage
from explorer.pipeline.step import Step
from explorer.pipeline.trace import Trace
from explorer.symbolic import Dim, TooComplexError, evaluate, symbols_in
from explorer.views import Json
from explorer.views.graph import graph_functions
from explorer.views.keys import keys_of
from explorer.views.shapes.sizes import run_sizes

DRAWN = 40  # tensors; the peaks count them all
_TERMS = 50


def memory_view(
    trace: Trace, step: Step, sizes: Mapping[str, int] | None = None, function: str | None = None
) -> Json:
    """A lane is one allocation, with the tensors that live in it in turn.

    Nothing is freed until the function returns, so a side's peak is the sum of its lanes.
    `needed` is the most that is alive at once, which no plan can beat.
    """
    both = step.before.graphs.keys() & step.after.graphs.keys()
    functions = [name for name in graph_functions(step) if name in both]
    if not functions:
        return {"functions": []}
    name = function if function is not None and function in both else functions[0]
    before, keys = step.before.graphs[name], keys_of(step.before, name)
    summary = summarize(step.before, name)
    known = summary.complete(run_sizes(trace, step, sizes or {}))
    tensors = lifetimes(before, step.before)

    def measured(size: Dim) -> Json:
        with suppress(ShapeError):  # it depends on data, or these sizes leave it undefined
            values = {x: known[x.name] for x in symbols_in(size) if x.name in known}
            return {"bytes": max(evaluate(size, values), 0), "formula": str(size)}
        return {"bytes": None, "formula": str(size)}

    views: dict[Lifetime, Json] = {
        tensor: measured(tensor.bytes)
        | {"key": keys.of_node(tensor.binding.id), "name": tensor.binding.var.name}
        | {"first": tensor.first, "last": tensor.last, "escapes": tensor.escapes}
        for tensor in tensors
    }
    drawn = set(tensors[:DRAWN])

    def side(module: Module) -> Json:
        homes = dict(_homes(module.graphs[name], module))
        tenants: dict[tuple[Var, Dim], list[Lifetime]] = {}
        for tensor in tensors:
            home = homes.get(tensor.binding.id, (tensor.binding.var, tensor.bytes))
            tenants.setdefault(home, []).append(tensor)
        lanes: list[Json] = [
            measured(size)
            | {"name": var.name, "key": keys_of(module, name).variables.get(var)}
            | {"tensors": [views[tensor] for tensor in inside if tensor in drawn]}
            for (var, size), inside in tenants.items()
        ]
        return {
            "lanes": [lane for lane in lanes if lane["tensors"]],
            "allocations": len(lanes),
            "peak": sum(lane["bytes"] or 0 for lane in lanes),
            "formula": _written_total([size for _, size in tenants]),
        }

    changes = [0] * (len(before.bindings) + 2)
    for tensor, view in views.items():
        changes[tensor.first] += view["bytes"] or 0
        changes[tensor.last + 1] -= view["bytes"] or 0
    moments = [*(binding.var.name for binding in before.bindings), "return"]
    sides = {"before": side(step.before), "after": side(step.after)}
    shares = sides["after"]["allocations"] < len(tensors)
    return sides | {
        "functions": functions,
        "function": name,
        "sizes": {x.name: known[x.name] for x in summary.sizes if x.follows is None},
        "moments": moments[: tensors[DRAWN].first] if len(tensors) > DRAWN else moments,
        "needed": max(accumulate(changes)),
        "notes": [*_notes(views, shares)],
    }


def _written_total(sizes: list[Dim]) -> str | None:
    try:
        return str(sum(sizes)) if len(sizes) <= _TERMS else None
    except TooComplexError:
        return None


def _homes(function: Function, module: Module) -> Iterator[tuple[NodeId, tuple[Var, Dim]]]:
    """For each binding whose tensor is in a storage, that storage and its size in bytes."""
    sizes: dict[Var, Dim] = {}
    placed = {t.binding.var: t.storage for t in lifetimes(function, module) if t.storage}
    for binding in function.bindings:
        match binding.value:
            case Call(VMAllocStorage(), (ShapeValue((count,)), _, DTypeValue(dtype), *_)):
                sizes[binding.var] = count * (dtypes.bits(dtype or "uint8") // 8)
            case Call(AllocStorage(), (ShapeValue((count,)), *_)):
                sizes[binding.var] = count
            case value:
                storage = placed.get(value if isinstance(value, Var) else binding.var)
                if storage is not None and storage in sizes:
                    yield binding.id, (storage, sizes[storage])


def _notes(views: Mapping[Lifetime, Json], shares: bool) -> Iterator[str]:
    if not views:
        yield "This function makes no tensor of a known shape, so there is nothing to plan."
    elif not shares:
        if sum(not tensor.escapes for tensor in views) < 2:
            yield "Nothing is shared: it takes two tensors that are not returned or kept."
        else:
            yield "Nothing is shared: no tensor is dead by the time another could take its place."
    if len(views) > DRAWN:
        yield f"The first {DRAWN} of {len(views):,} tensors are drawn. The peaks count them all."
    if unknown := sum(view["bytes"] is None for view in views.values()):
        yield f"The peaks leave out {counted(unknown, 'tensor')} whose size only a run can tell."
