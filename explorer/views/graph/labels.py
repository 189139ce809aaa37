"""What is written in a node, and so how large it is."""

from typing import NamedTuple
from unicodedata import east_asian_width

from explorer.views.graph.flow import Node
from explorer.views.graph.overlay import Pair
from explorer.views.wording import one_line

# Monospace fonts are about 0.6 em wide. The sizes are those of graph.css.
_LARGE, _SMALL, _PADDING = 11.5 * 0.61, 10 * 0.61, 18
_LONGEST_PILL = 13  # characters; a longer parameter takes two lines, to keep the graph narrow


class Label(NamedTuple):
    """The name and the operation share a line. The detail follows them, or is `stacked` below."""

    name: str
    operation: str
    detail: str
    stacked: bool


def labels_of(pair: Pair) -> list[Label]:
    """The label before the step and the label after it; only one, if they are the same."""
    labels = [_label(node) for node in (pair.before, pair.after) if node]
    if pair.survivor and pair.after:  # left as an alias, whose shape its survivor shows
        labels[-1] = Label(labels[-1].name, "", one_line(pair.after.operation, 26), True)
    return [*dict.fromkeys(labels)]


def size_of(pair: Pair) -> tuple[float, float]:
    """Width and height in points, with room for the label of either side."""
    labels = labels_of(pair)
    width = max(map(_width, labels)) + _PADDING
    if pair.node.kind == "group":
        return max(width + 12, 124), 42
    if pair.node.kind == "value":
        return max(width, 84), 36
    return width, 31 if any(label.stacked for label in labels) else 21


def _label(node: Node) -> Label:
    if node.kind == "group":
        return Label(f"+ {one_line(node.name, 30)}", "", node.shape, True)
    # Generated names repeat their operator, and `matmul1 matmul` only makes the picture wider.
    operation = "" if node.name.rstrip("0123456789_") == node.operation else node.operation
    stacked = node.kind == "value" or len(node.name + node.shape) > _LONGEST_PILL
    words = one_line(node.name, 22), one_line(operation, 26), one_line(node.shape, 36)
    return Label(*words, stacked and bool(node.shape))


def _width(label: Label) -> float:
    first = _columns(f"{label.name} {label.operation}".strip()) * _LARGE
    second = _columns(label.detail) * _SMALL
    return max(first, second) if label.stacked else first + _SMALL + second


def _columns(text: str) -> int:
    return sum(2 if east_asian_width(c) in "WF" else 1 for c in text)
