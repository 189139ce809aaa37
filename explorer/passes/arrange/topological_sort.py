"""Topological sort: put the bindings of each dataflow block in a chosen order.

    a1 = R.exp(x)                a1 = R.exp(x)
    b1 = R.exp(y)         =>     a2 = R.exp(a1)       depth-first, from the inputs
    a2 = R.exp(a1)               b1 = R.exp(y)

A worklist traversal of the function's variables gives the order that was asked for. Variables are
not the whole story: a size must be defined before its use, and a tensor read before it is
overwritten. So each block then follows that order as closely as those rules allow. O(n log n).
"""

import heapq
from collections import Counter, defaultdict, deque
from collections.abc import Hashable, Iterator, Mapping
from typing import TypeAlias

from explorer.analysis.effects import Effect, Effects
from explorer.analysis.variables import free_vars, names_needed, values_in
from explorer.diagnostics import PassError
from explorer.ir.graph import Binding, BindingBlock, Body, Function, If, Value, Var
from explorer.ir.identity import NodeId
from explorer.ir.walk import Name, bodies_of, names_in
from explorer.rewrite import Reason, Rewriter, Why, builtin_pass
from explorer.symbolic import Symbol

Rules: TypeAlias = Iterator[tuple[int, int, Why]]

ORDERS, DIRECTIONS = ("depth-first", "breadth-first"), ("from-inputs", "from-outputs")
INPUTS, OUTPUTS = "inputs", "outputs"  # the two ends of the graph

REORDERED = Reason("reordered", "In {order} order, {direction}, it is number {place} of its block.")
NEEDS_NAME = Reason("needs name", "It must stay after `{earlier}`, which defines `{name}`.")
OVERWRITE = Reason(
    "overwrite", "It must stay after `{earlier}`, as one overwrites what the other may read."
)


@builtin_pass("Topological sort", label="Sort")
def TopologicalSort(
    rw: Rewriter, order: str = "depth-first", direction: str = "from-inputs"
) -> None:
    """Reorders the bindings inside each dataflow block. Nothing is added or removed.

    `order` may also be "breadth-first", and `direction` may be "from-outputs".
    """
    for option, value, allowed in (("order", order, ORDERS), ("direction", direction, DIRECTIONS)):
        if value not in allowed:
            raise PassError(f"`{option}` must be {allowed[0]!r} or {allowed[1]!r}, not {value!r}.")

    new_sizes = {binding.id: rw.new_sizes(binding) for binding in rw.bindings()}
    moves: dict[NodeId, tuple[int, int]] = {}
    held_back: dict[NodeId, Why] = {}
    values = (value for outer in rw.module.graphs.values() for value in values_in(outer))
    for function in (value for value in values if isinstance(value, Function)):
        nodes = traverse(edges_of(function), order == "depth-first", direction == "from-inputs")
        rank = {node: position for position, node in enumerate(nodes)}
        for block in own_blocks(function.body):
            rules = constraints(block.bindings, new_sizes, rw.effects)
            for new, old in enumerate(arrange(block.bindings, rank, rules, held_back)):
                moves[block.bindings[old].id] = (old, new)

    for binding in rw.bindings():
        if binding.id in moves:
            old, new = moves[binding.id]
            why = REORDERED(order=order, direction=direction.replace("-", " the "), place=new + 1)
            rw.move(binding, new, why if new != old else None)
        if binding.id in held_back:
            rw.keep(binding, held_back[binding.id])


def own_blocks(body: Body) -> Iterator[BindingBlock]:
    """The dataflow blocks of a body and its branches. A local function is sorted by itself."""
    yield from (block for block in body.blocks if block.is_dataflow)
    for binding in body.bindings:
        if isinstance(binding.value, If):
            yield from own_blocks(binding.value.then)
            yield from own_blocks(binding.value.otherwise)


def edges_of(function: Function) -> list[tuple[Hashable, Hashable]]:
    """An edge from each variable to each of its users. Loose ends join the inputs or outputs."""
    edges: list[tuple[Hashable, Hashable]] = []
    defined: list[Var] = []
    finished: dict[Hashable, int] = {}

    def visit(value: Value, user: Hashable) -> None:
        edges.extend((name, user) for name in names_in(value) if isinstance(name, Var))
        if isinstance(value, Function):
            edges.extend((INPUTS, param) for param in value.params)
        for body in bodies_of(value):
            for binding in body.bindings:
                defined.append(binding.var)
                visit(binding.value, binding.var)
                finished[binding.var] = len(finished)
            visit(body.result, user)

    visit(function, OUTPUTS)
    captured = set(free_vars(function))  # they are there from the start, like constants
    edges = [(a, b) for a, b in edges if a not in captured]
    # A recursive function would wait for itself, so its own calls do not count.
    edges = [(a, b) for a, b in edges if finished.get(a, -1) < finished.get(b, len(defined))]
    used, users = {a for a, _ in edges}, {b for _, b in edges}
    unused = [(var, OUTPUTS) for var in defined if var not in used]
    return [*unused, *edges, *((INPUTS, var) for var in defined if var not in users)]


def traverse(
    edges: list[tuple[Hashable, Hashable]], depth_first: bool, from_inputs: bool
) -> list[Hashable]:
    """Visit each node once all that leads to it has been visited: by a stack, or by a queue."""
    arrows = list(dict.fromkeys(edges if from_inputs else ((b, a) for a, b in edges)))
    waiting = Counter(target for _, target in arrows)
    following = defaultdict(list)
    for source, target in arrows:
        following[source].append(target)

    visited: list[Hashable] = []
    worklist: deque[Hashable] = deque([INPUTS if from_inputs else OUTPUTS])
    while worklist:
        visited.append(node := worklist.pop() if depth_first else worklist.popleft())
        waiting.subtract(following[node])
        ready = [target for target in following[node] if not waiting[target]]
        worklist.extend(reversed(ready) if depth_first and from_inputs else ready)
    return visited if from_inputs else visited[::-1]


def arrange(
    bindings: tuple[Binding, ...],
    rank: Mapping[Hashable, int],
    rules: Rules,
    held: dict[NodeId, Why],
) -> Iterator[int]:
    """The block's positions, always taking the best ranked binding that the rules allow next."""
    waiting, following = [0] * len(bindings), defaultdict(list)
    for earlier, later, why in rules:
        waiting[later] += 1
        following[earlier].append(later)
        if rank[bindings[later].var] < rank[bindings[earlier].var]:
            held.setdefault(bindings[later].id, why)

    ready = sorted((rank[b.var], index) for index, b in enumerate(bindings) if not waiting[index])
    while ready:
        yield (index := heapq.heappop(ready)[1])
        for later in following[index]:
            waiting[later] -= 1
            if not waiting[later]:
                heapq.heappush(ready, (rank[bindings[later].var], later))


def constraints(
    bindings: tuple[Binding, ...], new_sizes: Mapping[NodeId, list[Symbol]], effects: Effects
) -> Rules:
    """The pairs of positions that must stay in their order, and why."""
    definer: dict[Name, int] = {}
    last_write: list[int] = []
    reads_since: list[int] = []
    for index, binding in enumerate(bindings):
        for name in dict.fromkeys(names_needed(binding)):
            if name in definer:
                earlier = definer[name]
                yield earlier, index, NEEDS_NAME(earlier=bindings[earlier].var, name=name)
        definer.update(dict.fromkeys([binding.var, *new_sizes[binding.id]], index))

        writes = effects.of(binding) is Effect.OVERWRITES
        if writes or effects.reads_changing_storage(binding):
            for earlier in last_write + reads_since if writes else last_write:
                yield earlier, index, OVERWRITE(earlier=bindings[earlier].var)
            if writes:
                last_write, reads_since = [index], []
            else:
                reads_since.append(index)
