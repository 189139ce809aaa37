"""A laid-out graph as SVG. Classes say what each shape means, and graph.css how it looks.

The picture holds both sides of the step. Its `data-mode` shows one of them, or the overlay.
"""

from xml.etree.ElementTree import Element, SubElement, tostring

from explorer.views.graph.labels import Label, labels_of
from explorer.views.graph.layout import Box, Layout, Point, title_of
from explorer.views.graph.overlay import Graph, Pair
from explorer.views.graph.routes import ARROW, merge_route, smoothed
from explorer.views.wording import one_line

_MARGIN = 14


def draw(graph: Graph, layout: Layout, css: str | None = None) -> str:
    """With `css` the picture carries its own styles, and can stand alone."""
    width, height = layout.width + 2 * _MARGIN, layout.height + 2 * _MARGIN
    box = f"{-_MARGIN} {-_MARGIN} {width:.0f} {height:.0f}"
    svg = Element("svg", xmlns="http://www.w3.org/2000/svg", viewBox=box, role="group")
    _set(svg, "xp-graph", width=width, height=height, data_mode="overlay")
    svg.set("aria-label", f"Dataflow graph of {one_line(graph.function, 80)}")
    if css:
        _set(svg, "xp-graph xp-theme")
        SubElement(svg, "style").text = css

    for key, place in layout.groups.items():
        _rectangle(_group(svg, graph, key), place, radius=8)
    for edge, route in sorted(
        smoothed(layout).items(), key=lambda item: item[0].status != "removed"
    ):
        _arrow(svg, route, edge.status, edge.tail, edge.head)
    for key, pair in graph.nodes.items():
        if pair.survivor in layout.nodes:
            route = merge_route(layout.nodes[key], layout.nodes[pair.survivor], layout)
            _arrow(
                svg,
                route,
                "merged" if pair.after is None else "merged is-alias",
                key,
                pair.survivor,
            )
    for key, place in layout.groups.items():  # over the edges, which may cross a title
        corner = place.centre - complex(place.width, place.height) / 2
        holder, group = _group(svg, graph, key), graph.groups[key]
        if group.can_close:
            _switch(holder, key, group.label, is_open=True)
            bar = Box(complex(place.centre.real, corner.imag + 10), place.width, 20)
            _rectangle(holder, bar, radius=8)
        _add(holder, "text", x=corner.real + 8, y=corner.imag + 14).text = title_of(group)
    for key, pair in graph.nodes.items():
        _node(svg, pair, layout.nodes[key], key in graph.cut)
    return tostring(svg, encoding="unicode")


def _group(svg: Element, graph: Graph, key: str) -> Element:
    if graph.groups[key].is_layer:  # a layer is not a part of the program, so it cannot be selected
        return _add(svg, "g", "xp-group is-layer")
    group = _add(svg, "g", "xp-group", data_key=_key(key.removesuffix("/body")))
    if graph.groups[key].is_fusion:
        members = (_key(member) for member, pair in graph.nodes.items() if pair.node.group == key)
        _set(group, "xp-group is-fused", data_members=" ".join(members))
    return group


def _switch(element: Element, key: str, label: str, is_open: bool) -> None:
    """Make `element` the button that opens or closes a group."""
    state = {"aria_expanded": str(is_open).lower(), "aria_label": one_line(label, 200)}
    _set(element, "", data_group=_key(key), role="button", tabindex="0", **state)


def _node(svg: Element, pair: Pair, box: Box, is_cut: bool) -> None:
    node = pair.node
    looks = " is-alias" * bool(pair.survivor and pair.after) + " is-cut" * is_cut
    group = _add(svg, "g", f"xp-node is-{node.kind} is-{pair.status}{looks}")
    if node.kind == "group":
        _switch(group, node.key, node.name, is_open=False)
        group.set("data-members", " ".join(map(_key, node.members)))
        _rectangle(group, box._replace(centre=box.centre + 3 + 3j), radius=6)  # a stack of cards
    else:
        group.set("data-key", _key(node.key))
    if node.line:
        group.set("data-line", str(node.line))
    if node.callee:
        group.set("data-callee", _key(node.callee))
    title = f"{node.name} {node.operation} {node.shape}"
    SubElement(group, "title").text = one_line(title, 400)
    corner = _rectangle(group, box, radius=10.5 if node.kind == "param" else 6)

    labels = labels_of(pair)
    for label, side in zip(labels, ("xp-was", "xp-now"), strict=False):
        _label(_add(group, "g", side if len(labels) > 1 else ""), label, box.centre)

    if sign := {"added": "+", "changed": "~"}.get(pair.status):
        _add(
            group, "text", "xp-sign", x=corner.real + 7, y=corner.imag + box.height - 5
        ).text = sign
    if is_cut:
        at = box.centre + box.width / 2 + 9
        _add(group, "text", "xp-shape", x=at.real, y=at.imag + 3).text = "⋯"
    if pair.badge:
        at, text = corner + box.width - 2 + 1j, str(pair.badge.number)
        badge = _add(group, "g", f"xp-pin is-{pair.badge.tone}")
        _rectangle(badge, Box(at, 10 + 6 * len(text), 16), 3 if pair.badge.tone == "kept" else 8)
        _add(badge, "text", x=at.real, y=at.imag + 3.5).text = text


def _label(parent: Element, label: Label, centre: Point) -> None:
    line = _add(parent, "text", x=centre.real, y=centre.imag + (-2 if label.stacked else 4))
    _add(line, "tspan", "xp-name").text = label.name
    if label.operation:
        _add(line, "tspan").text = f" {label.operation}"
    if label.stacked:
        _add(parent, "text", "xp-shape", x=centre.real, y=centre.imag + 11).text = label.detail
    elif label.detail:
        _add(line, "tspan", "xp-shape").text = f" {label.detail}"


def _arrow(svg: Element, route: list[Point], status: str, tail: str, head: str) -> None:
    first, *spline, tip = route
    group = _add(svg, "g", f"xp-edge is-{status}", data_tail=_key(tail), data_head=_key(head))
    _add(group, "path", d=f"M{_points(first)}C{_points(*spline)}")
    along = (tip - spline[-1]) / (abs(tip - spline[-1]) or 1)
    base = tip - ARROW * along
    _add(group, "polygon", points=_points(tip, base + 2.8j * along, base - 2.8j * along))


def _rectangle(parent: Element, box: Box, radius: float) -> Point:
    corner = box.centre - complex(box.width, box.height) / 2
    _add(
        parent, "rect", x=corner.real, y=corner.imag, width=box.width, height=box.height, rx=radius
    )
    return corner


def _key(key: str) -> str:
    return one_line(key, 1000)


def _points(*points: Point) -> str:
    return " ".join(f"{point.real:.1f},{point.imag:.1f}" for point in points)


def _add(parent: Element, tag: str, classes: str = "", **attributes: str | float) -> Element:
    return _set(SubElement(parent, tag), classes, **attributes)


def _set(element: Element, classes: str, **attributes: str | float) -> Element:
    if classes:
        element.set("class", classes)
    for name, value in attributes.items():
        element.set(name.replace("_", "-"), value if isinstance(value, str) else f"{value:.1f}")
    return element
