"""Memory planning: let tensors that are never alive together share their storage.

    a = R.call_tir(cls.f, (x,), ...)          storage = R.memory.alloc_storage(...)
    b = R.call_tir(cls.g, (a,), ...)    =>    a = R.memory.alloc_tensor(storage, ...); cls.f(x, a)
    c = R.call_tir(cls.h, (b,), ...)          b = R.call_tir(cls.g, (a,), ...)
    ...                                       c = R.memory.alloc_tensor(storage, ...); cls.h(b, c)

This is linear-scan register allocation, for tensors. We visit them in order of birth, and each
takes a storage whose last tenant has died. Sizes are symbolic, so "fits" means fits for all values
of the symbols; a storage that may be too small grows to the maximum of the two sizes.
A heap keeps the tenants in order of death: O(n log n).
"""

import heapq
from dataclasses import dataclass, replace

from explorer.analysis.lifetimes import Lifetime, lifetimes
from explorer.analysis.purity import allowing_effects
from explorer.ir.graph import Binding, BindingBlock, Body, Call, Function, ShapeValue, Var
from explorer.ir.identity import NodeId
from explorer.ir.walk import definable_symbols
from explorer.ops.calls import CallTIR, arguments_of
from explorer.ops.memory import AllocTensor, MemoryAllocStorage, MemoryAllocTensor
from explorer.rewrite import Reason, Rewriter, builtin_pass
from explorer.symbolic import Dim, TooComplexError, bounds, maximum, symbols_in

FIRST = Reason("first tenant", "It is the first tensor in `{storage}`, of `{size}` bytes.")
REUSES = Reason("reuses", "`{previous}` is dead by now, so it takes its place in `{storage}`.")
ESCAPES = Reason(
    "escapes", "It is returned, or may be kept by what reads it, so it needs its own memory."
)
ALONE = Reason(
    "alone", "No storage is free and fit for it when it is born, and no later tensor takes its own."
)
EFFECTS = Reason(
    "writes to storage",
    "Kernels now write into shared storage, so it has no dataflow blocks, and is pure by decree.",
)

_CANDIDATES = 8  # how many free storages to consider, which bounds the work for a tensor


@dataclass(eq=False)
class Storage:
    size: Dim
    tenants: list[Lifetime]
    var: Var | None = None


@builtin_pass("Memory planning", label="Memory", level="loops")
def StaticPlanBlockMemory(rw: Rewriter) -> None:
    """Lets tensors that are never alive together share their storage."""
    module = rw.module
    homes: dict[NodeId, tuple[Storage, int]] = {}  # a binding's storage, and its turn in it
    unplanned: dict[NodeId, Lifetime] = {}
    for name, function in module.graphs.items():
        tensors = [t for t in lifetimes(function, module) if allocates(t)]
        shared = [storage for storage in plan(tensors, function) if len(storage.tenants) > 1]
        unplanned |= {tensor.binding.id: tensor for tensor in tensors}
        homes |= {t.binding.id: (s, turn) for s in shared for turn, t in enumerate(s.tenants)}
        if shared:
            rw.replace_function(name, allowing_effects(without_dataflow(function)), EFFECTS)

    for binding in rw.bindings():
        if binding.id in homes:
            move_in(binding, *homes[binding.id], rw)
        elif tensor := unplanned.get(binding.id):
            rw.keep(binding, ESCAPES if tensor.escapes else ALONE)
    if homes:
        rw.summary = f"{len(homes)} in {len({storage for storage, _ in homes.values()})}"


def plan(tensors: list[Lifetime], function: Function) -> list[Storage]:
    """Give each tensor that does not escape a storage."""
    known_from_the_start = set(definable_symbols(param.type for param in function.params))
    storages: list[Storage] = []
    occupied: list[tuple[int, int, Storage]] = []  # a heap, by when the tenant dies
    free: list[Storage] = []
    for tensor in (tensor for tensor in tensors if not tensor.escapes):
        while occupied and occupied[0][0] < tensor.first:
            free.append(heapq.heappop(occupied)[-1])

        need, recent = tensor.bytes, free[: -_CANDIDATES - 1 : -1]
        # A storage is allocated before its first tenant, so it can grow only by sizes known then.
        can_grow = known_from_the_start.issuperset(symbols_in(need))
        if storage := make_room(recent, need, can_grow):
            del free[-1 - recent.index(storage)]
        else:
            storages.append(storage := Storage(need, []))
        storage.tenants.append(tensor)
        heapq.heappush(occupied, (tensor.last, tensor.first, storage))
    return storages


def make_room(free: list[Storage], need: Dim, can_grow: bool) -> Storage | None:
    """A storage of just that size, or else one that is larger, or else one that now grows."""
    try:
        fitting = [storage for storage in free if bounds(storage.size - need).low >= 0]
        if not (choices := fitting or (free if can_grow else [])):
            return None
        storage = next((choice for choice in choices if choice.size == need), choices[0])
        storage.size = maximum(storage.size, need)
    except TooComplexError:
        return None
    return storage


def move_in(binding: Binding, storage: Storage, turn: int, rw: Rewriter) -> None:
    """Put the binding's tensor in the storage, which its first tenant allocates."""
    if storage.var is None:
        size = ShapeValue((storage.size,))
        storage.var = rw.emit(MemoryAllocStorage.build(size, 0, "global", "uint8"), "storage")
        why = FIRST(storage=storage.var, size=storage.size)
    else:
        why = REUSES(storage=storage.var, previous=storage.tenants[turn - 1].binding.var)

    type, call = storage.tenants[turn].type, binding.value
    place = MemoryAllocTensor.build(storage.var, 0, ShapeValue(type.dims), type.dtype)
    if isinstance(call, Call) and isinstance(call.callee, CallTIR):
        output = rw.emit(place, "alloc")
        rw.emit(Call(call.args[0], (*arguments_of(call), output)), "_")  # type: ignore[arg-type]
        rw.replace(binding, output, why, kind="placed")
    else:
        rw.replace(binding, place, why, kind="placed")


def allocates(tensor: Lifetime) -> bool:
    call = tensor.binding.value
    return isinstance(call, Call) and isinstance(call.callee, CallTIR | AllocTensor)


def without_dataflow(function: Function) -> Function:
    return replace(function, body=Body((BindingBlock(function.bindings),), function.body.result))
