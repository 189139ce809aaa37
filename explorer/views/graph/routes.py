"""The curves that we route ourselves, after Graphviz has placed the nodes."""

import math
from collections import defaultdict

from explorer.views.graph.layout import Box, Layout, Point
from explorer.views.graph.overlay import Edge

ARROW = 6.5
_NEXT_RANK = 62  # nodes whose facing sides are nearer than this have no rank between them
_PORT_GAP = 26


def smoothed(layout: Layout) -> dict[Edge, list[Point]]:
    """Graphviz's routes, with each short line made a curve that leaves and arrives upright."""
    leaving, arriving = defaultdict(list), defaultdict(list)
    for edge, route in layout.routes.items():
        leaving[edge.tail].append((route[-1].real, edge))
        arriving[edge.head].append((route[0].real, edge))

    def ports(ends: dict[str, list[tuple[float, Edge]]], side: int) -> dict[Edge, Point]:
        """Places along the top or bottom of each node, in the order of the edges' other ends."""
        placed = {}
        for key, edges in ends.items():
            box = layout.nodes[key]
            gap = min(_PORT_GAP, (box.width - 16) / len(edges))
            for index, (_, edge) in enumerate(sorted(edges, key=lambda end: end[0])):
                offset = gap * (index - (len(edges) - 1) / 2)
                placed[edge] = box.centre + complex(offset, side * box.height / 2)
        return placed

    starts, tips, routes = ports(leaving, 1), ports(arriving, -1), dict(layout.routes)
    for edge, start in starts.items():
        tip = tips[edge]
        if 0 < (drop := (tip - start).imag) < _NEXT_RANK:
            if abs((tip - start).real) < _PORT_GAP * 0.6:  # straight down is tidier than a wiggle
                start = complex(tip.real, start.imag)
            pull, end = 0.62j * (drop - ARROW), tip - 1j * ARROW
            routes[edge] = [start, start + pull, end - pull, end, tip]
    return routes


def merge_route(ghost: Box, survivor: Box, layout: Layout) -> list[Point]:
    """From a ghost to its survivor. Asking Graphviz for these would disturb the layout."""
    apart = survivor.centre - ghost.centre
    side = 1 if apart.real > 0 else -1
    start, tip = ghost.centre + side * ghost.width / 2, survivor.centre - side * survivor.width / 2

    if side * (tip - start).real < 2 * ARROW:  # one is above the other: go round the side
        start, tip = ghost.centre + ghost.width / 2, survivor.centre + survivor.width / 2
        bulge = max(start.real, tip.real) + 18
        return [start, complex(bulge, start.imag), complex(bulge, tip.imag), tip + ARROW, tip]

    if abs(apart.imag) > ghost.height:  # on another rank: leave upright, and turn to arrive level
        start = ghost.centre + complex(-side * 18, math.copysign(ghost.height / 2, apart.imag))
        corner, end = complex(start.real, tip.imag), tip - side * ARROW
        return [start, start + 0.7 * (corner - start), end + 0.7 * (corner - end), end, tip]

    def blocks(box: Box) -> bool:
        between = side * (box.centre - start).real > 0 > side * (box.centre - tip).real
        return between and abs(box.centre.imag - start.imag) < box.height

    if any(map(blocks, layout.nodes.values())):  # arch over the others
        start, tip, slant = start - 10j, tip - 10j, complex(side * 0.8, 0.6)
        return [start, start + 38 * slant.conjugate(), tip - 42 * slant, tip - ARROW * slant, tip]
    pull = (tip - start).real / 2
    return [start, start + pull, tip - pull, tip - side * ARROW, tip]
