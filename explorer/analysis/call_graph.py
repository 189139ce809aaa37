"""Which functions of a module refer to which."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping
from typing import TypeAlias, TypeVar

from explorer.analysis.variables import values_in
from explorer.ir.graph import Call, ExternFunc, GlobalVar
from explorer.ir.loop_walk import all_statements
from explorer.ir.loops import CallKernel, Kernel
from explorer.ir.module import Member, Module
from explorer.ir.walk import leaves

CallGraph: TypeAlias = Mapping[str, list[str]]
T = TypeVar("T", bound=Hashable)


def call_graph(module: Module) -> CallGraph:
    """For each member, the members that it mentions. `R.call_dps_packed("f", ...)` counts."""
    return {
        name: [callee for callee in dict.fromkeys(mentioned_by(member)) if callee in module]
        for name, member in module.functions.items()
    }


def functions_used_as_values(module: Module) -> set[str]:
    """The functions that are passed around or named by a string, so that not all calls show."""
    found: set[str] = set()
    for function in module.graphs.values():
        for value in values_in(function):
            direct = isinstance(value, Call) and isinstance(value.callee, GlobalVar)
            operands = list(leaves(value))[direct:]
            found.update(x.name for x in operands if isinstance(x, GlobalVar | ExternFunc))
    return found


def reachable(start: Iterable[T], edges: Mapping[T, list[T]]) -> set[T]:
    """`start`, and all that the edges lead to from there."""
    seen = set(start)
    pending = list(seen)
    while pending:
        for node in edges.get(pending.pop(), ()):
            if node not in seen:
                seen.add(node)
                pending.append(node)
    return seen


def reversed_edges(edges: Mapping[T, list[T]]) -> Mapping[T, list[T]]:
    """The same graph with each edge turned round: from a callee to its callers, say."""
    sources: dict[T, list[T]] = defaultdict(list)
    for source, targets in edges.items():
        for target in targets:
            sources[target].append(source)
    return sources


def recursive_functions(graph: CallGraph) -> set[str]:
    """The functions that can reach themselves (Kosaraju's strongly connected components)."""
    callers = reversed_edges(graph)
    seen: set[str] = set()
    recursive: set[str] = set()
    for name in reversed(callees_first(graph)):
        component = _postorder(name, callers, seen)
        if len(component) > 1 or name in graph[name]:
            recursive.update(component)
    return recursive


def callees_first(graph: CallGraph) -> list[str]:
    """Every function, after those that it calls unless they also call it."""
    seen: set[str] = set()
    return [name for root in graph for name in _postorder(root, graph, seen)]


def _postorder(root: str, graph: CallGraph, seen: set[str]) -> list[str]:
    order = []
    path = [] if root in seen else [(root, iter(graph[root]))]
    seen.add(root)
    while path:
        following = next((name for name in path[-1][1] if name not in seen), None)
        if following is None:
            order.append(path.pop()[0])
        else:
            seen.add(following)
            path.append((following, iter(graph[following])))
    return order


def mentioned_by(member: Member) -> list[str]:
    """The names of the functions that it calls or refers to, in the module or outside it."""
    if isinstance(member, Kernel):
        return [s.callee for s in all_statements(member.body) if isinstance(s, CallKernel)]
    operands = (leaf for value in values_in(member) for leaf in leaves(value))
    return [leaf.name for leaf in operands if isinstance(leaf, GlobalVar | ExternFunc)]
