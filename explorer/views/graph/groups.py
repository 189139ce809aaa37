"""The layers of a model as nested groups, and groups that are closed into single nodes."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from dataclasses import replace
from itertools import takewhile
from typing import TypeAlias

from explorer.diagnostics.wording import counted
from explorer.views.graph.flow import Group, Node
from explorer.views.graph.overlay import Edge, Graph, Pair
from explorer.views.wording import one_line

NODE_LIMIT = 120  # beyond this a layout is slow to make and too small to read
SMALL = 40  # nodes; a graph this small starts with every group open

Path: TypeAlias = tuple[str, ...]


def with_layers(graph: Graph) -> Graph:
    """Put each node in its layer. A branch or a fusion group goes whole, with its first node."""
    if not any(pair.node.layer for pair in graph.nodes.values()):
        return graph
    paths: dict[str, Path] = {}  # of what is in no group yet: loose nodes, and outermost groups
    for key, path in _paths(graph).items():
        unit = [key, *ancestors(graph, key)][-1]
        paths[unit] = paths.get(unit) or path

    # A layer that holds only one thing would be a box around nothing new.
    contents = defaultdict(set)
    for unit, path in paths.items():
        for depth in range(1, len(path) + 1):
            contents[path[:depth]].add(path[depth] if depth < len(path) else (unit,))

    nodes, groups = dict(graph.nodes), dict(graph.groups)
    for unit, path in paths.items():
        parent, named = None, 0
        for depth in range(1, len(path) + 1):
            if len(contents[path[:depth]]) > 1:
                key = one_line(f"{graph.function}./{'/'.join(path[:depth])}", 1000)
                groups[key] = Group(key, "/".join(path[named:depth]), parent, is_layer=True)
                parent, named = key, depth
        if unit in nodes:
            nodes[unit] = _moved(nodes[unit], parent)
        else:
            groups[unit] = replace(groups[unit], parent=parent)
    return replace(graph, nodes=nodes, groups=groups)


def _paths(graph: Graph) -> dict[str, Path]:
    """A value that names no layer, such as a weight, belongs to the one that holds all its uses."""
    users = defaultdict(list)
    for edge in graph.edges:
        users[edge.tail].append(edge.head)
    paths = {key: pair.node.layer for key, pair in graph.nodes.items()}
    for key, pair in reversed(graph.nodes.items()):
        if not paths[key] and pair.node.kind == "value":
            paths[key] = _shared_start([paths[user] for user in users[key]])
    return paths


def _shared_start(paths: list[Path]) -> Path:
    agreed = takewhile(lambda names: len({*names}) == 1, zip(*paths, strict=False))
    return tuple(names[0] for names in agreed)


def _moved(pair: Pair, group: str | None) -> Pair:
    before, after = (node and node._replace(group=group) for node in (pair.before, pair.after))
    return pair._replace(before=before or None, after=after or None)


def ancestors(graph: Graph, key: str) -> Iterator[str]:
    """The groups around a node or a group, innermost first."""
    group = graph.nodes[key].node.group if key in graph.nodes else graph.groups[key].parent
    while group is not None:
        yield group
        group = graph.groups[group].parent


def is_foldable(graph: Graph) -> bool:
    """Layers always open and close. Branches and local functions do if the graph is large."""
    is_large = len(graph.nodes) > NODE_LIMIT
    return any(g.is_layer or (is_large and not g.is_fusion) for g in graph.groups.values())


def open_at_first(graph: Graph) -> set[str]:
    """Only the groups that hold most of the graph, which leaves a model as a chain of layers."""
    if len(graph.nodes) <= SMALL:
        return {*graph.groups}
    sizes = Counter(group for key in graph.nodes for group in ancestors(graph, key))
    return {group for group, size in sizes.items() if 2 * size > len(graph.nodes)}


def folded(graph: Graph, opened: Collection[str]) -> Graph:
    """Each group that is not `opened` as one node. A fusion group is too small to close."""

    def home(key: str) -> str:
        closed = (
            g for g in ancestors(graph, key) if not (g in opened or graph.groups[g].is_fusion)
        )
        return [key, *closed][-1]

    homes = {key: home(key) for key in graph.nodes}
    members = defaultdict(list)
    for key, place in homes.items():
        members[place].append(key)

    nodes = {}
    for place, keys in members.items():
        if pair := graph.nodes.get(place):
            nodes[place] = pair._replace(survivor=homes.get(pair.survivor or ""))
        else:
            nodes[place] = _closed(graph.groups[place], [graph.nodes[key] for key in keys])

    edges, crossing = [], defaultdict(set)
    for edge in graph.edges:
        ends = homes[edge.tail], homes[edge.head]
        if ends == (edge.tail, edge.head):
            edges.append(edge)
        elif ends[0] != ends[1]:
            crossing[ends].add(edge.status)
    for (tail, head), statuses in crossing.items():
        stays = "same" in statuses or ("removed" in statuses and len(statuses) > 1)
        edges.append(Edge(tail, head, "same" if stays else min(statuses)))

    groups = {
        key: replace(group, can_close=not group.is_fusion)
        for key, group in graph.groups.items()
        if key not in nodes and home(key) == key
    }
    return replace(graph, nodes=nodes, edges=edges, groups=groups)


def _closed(group: Group, members: list[Pair]) -> Pair:
    changes = sum(pair.status != "same" for pair in members)
    keys = tuple(pair.node.key for pair in members)

    def node(count: int, more: str = "") -> Node | None:
        size = counted(count, "node") + more
        closed = Node(group.key, "group", group.label, "", size, group=group.parent, members=keys)
        return closed if count else None

    before = node(sum(pair.before is not None for pair in members))
    after = node(sum(p.after is not None for p in members), f" · {changes} changed" * bool(changes))
    return Pair(before, after)
