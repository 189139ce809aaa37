"""A step that fuses calls, drawn as the graph before it with an outline around each group."""

from explorer.ir.identity import NodeId
from explorer.pipeline.step import Step
from explorer.views.graph.flow import Group, flow_of
from explorer.views.graph.overlay import Graph, Pair, edges_of
from explorer.views.remarks import badge_of


def fusion_graph(step: Step, function: str) -> Graph | None:
    """None unless the step made groups in `function`. A group's key is its new function's."""
    remarks = [(n, r) for n, r in enumerate(step.remarks, 1) if r.function == function]
    fused = {remark.node for _, remark in remarks if remark.kind == "fused"}
    if not fused or not step.parents:
        return None
    before, after = flow_of(step.before, function), flow_of(step.after, function)

    groups = dict(before.groups)
    homes: dict[NodeId, str] = {}
    for node in after.nodes.values():
        if node.id is not None and node.id in fused and node.callee:
            groups[node.callee] = Group(node.callee, node.callee, node.group, is_fusion=True)
            homes |= dict.fromkeys(step.parents.get(node.id, ()), node.callee)

    # The outline says what fused, which leaves the badges to say why the rest did not.
    badges = {r.node: badge_of(number, r) for number, r in remarks if r.kind != "fused"}
    nodes = {}
    for key, node in before.nodes.items():
        placed = node._replace(group=homes[node.id]) if node.id in homes else node
        nodes[key] = Pair(placed, placed, badge=badges.get(node.id) if node.id else None)
    return Graph(function, nodes, edges_of(nodes, {key: key for key in nodes}), groups)
