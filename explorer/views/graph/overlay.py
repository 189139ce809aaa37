"""Before and after as one graph, so that one layout serves both and no node moves between them."""

from collections import Counter, defaultdict, deque
from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import chain
from typing import NamedTuple

from explorer.pipeline.step import Step
from explorer.views.graph.flow import Group, Node, flow_of
from explorer.views.remarks import Badge, badges_of


class Pair(NamedTuple):
    """A node as it was and as it is. `survivor` is the key of the node that it merged into."""

    before: Node | None
    after: Node | None
    survivor: str | None = None
    badge: Badge | None = None
    callee_changed: bool = False

    @property
    def node(self) -> Node:
        node = self.after or self.before
        assert node is not None
        return node

    @property
    def status(self) -> str:
        if self.survivor:
            return "merged"
        if self.before is None or self.after is None:
            return "added" if self.after else "removed"
        old, new = ((n.name, n.operation, n.shape) for n in (self.before, self.after))
        return "changed" if old != new or self.callee_changed else "same"


class Edge(NamedTuple):
    tail: str
    head: str
    status: str  # "same", "removed", "added", or "rewired" if it is new but its head is not
    repeat: bool = False  # whether the head reads the tail for a second time


@dataclass(frozen=True)
class Graph:
    function: str
    nodes: dict[str, Pair]
    edges: list[Edge]
    groups: dict[str, Group]
    omitted: int = 0
    cut: frozenset[str] = frozenset()  # the nodes that have omitted neighbours
    hubs: tuple[str, ...] = ()  # those with so many uses that their edges are left out

    @property
    def legend(self) -> list[str]:
        """The kinds of change that the picture holds."""
        if any(group.is_fusion for group in self.groups.values()):
            return ["fused", *["apart"] * any(pair.badge for pair in self.nodes.values())]
        present = {edge.status for edge in self.edges}
        nodes = {pair.status for pair in self.nodes.values()}
        kinds = ("merged", "rewired", "removed", "added", "changed")
        return [kind for kind in kinds if kind in (present if kind == "rewired" else nodes)]

    def near(self, key: str | None, count: int) -> "Graph":
        """The `count` nodes nearest to `key`, or else to the first change."""
        if key not in self.nodes:
            changed = (key for key, pair in self.nodes.items() if pair.status != "same")
            values = (key for key, pair in self.nodes.items() if pair.node.kind != "param")
            key = next(chain(changed, values))
        neighbours = defaultdict(list)
        for edge in self.edges:
            neighbours[edge.tail].append(edge.head)
            neighbours[edge.head].append(edge.tail)

        # A weight that every layer reads would fill the picture with strangers, and with its edges.
        def is_hub(node: str) -> bool:
            return node != key and len(neighbours[node]) > count // 4

        kept, pending = {key}, deque([key])
        while pending:
            here = pending.popleft()
            for other in (self.nodes[here].survivor, *([] if is_hub(here) else neighbours[here])):
                if other and other not in kept and len(kept) < count:
                    kept.add(other)
                    pending.append(other)
        edges = [edge for edge in self.edges if edge.tail in kept and edge.head in kept]
        uses = Counter(edge.tail for edge in edges)
        hubs = [node for node in uses if is_hub(node) and uses[node] > count // 4]
        return replace(
            self,
            nodes={node: pair for node, pair in self.nodes.items() if node in kept},
            edges=[edge for edge in edges if edge.tail not in hubs or edge.head == key],
            omitted=len(self.nodes) - len(kept),
            cut=frozenset(node for node in kept if not kept.issuperset(neighbours[node])),
            hubs=tuple(hubs),
        )


def overlay(step: Step, function: str) -> Graph:
    """Nodes are matched by id, and by name if a pass made them afresh."""
    after = flow_of(step.after, function)
    untouched = step.before.functions.get(function) is step.after.functions.get(function)
    before = after if untouched else flow_of(step.before, function)

    by_id = {node.id: key for key, node in after.nodes.items() if node.id is not None}
    renamed = {key: by_id[node.id] for key, node in before.nodes.items() if node.id in by_id}
    claimed = set(renamed.values())
    for key in before.nodes.keys() - renamed.keys():
        renamed[key] = f"{key}/was" if key in claimed else key
    olds = {renamed[key]: node for key, node in before.nodes.items()}

    by_name = {node.name: key for key, node in (*olds.items(), *after.nodes.items())}
    merges = (r for r in step.remarks if r.kind == "replaced" and r.function == function)
    survivors = {r.node: by_name.get(r.replacement or "") for r in merges if r.node}
    badges = badges_of(step)

    nodes = {}
    for key in olds | after.nodes:
        old, new = olds.get(key), after.nodes.get(key)
        id = (old.id if old else None) or (new.id if new else None)
        survivor = survivors.get(id) if id and old else None
        callee = (new.callee if new else None) or ""
        changed = step.before.functions.get(callee) is not step.after.functions.get(callee)
        badge = badges.get(id) if id else None
        nodes[key] = Pair(old, new, None if survivor == key else survivor, badge, changed)
    return Graph(function, nodes, edges_of(nodes, renamed), before.groups | after.groups)


def edges_of(nodes: dict[str, Pair], renamed: dict[str, str]) -> list[Edge]:
    """`renamed` gives the key in `nodes` of each key from before the step."""
    edges = []
    for key, pair in nodes.items():
        was = _uses(renamed[tail] for tail in (pair.before.inputs if pair.before else ()))
        now = _uses(pair.after.inputs if pair.after and not pair.survivor else ())
        fresh = "rewired" if pair.before else "added"
        edges += [Edge(use[0], key, "same" if use in now else "removed", use[1]) for use in was]
        edges += [Edge(use[0], key, fresh, use[1]) for use in now if use not in was]
    return edges


def _uses(tails: Iterable[str]) -> dict[tuple[str, bool], None]:
    """An ordered set of uses, in which `add(a, a)` has two. Further repeats would add nothing."""
    uses: dict[tuple[str, bool], None] = {}
    for tail in tails:
        uses[tail, (tail, False) in uses] = None
    return uses
