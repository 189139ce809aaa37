"""Lining up two listings: by node id where a pass kept it, and by text where it did not."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from difflib import SequenceMatcher
from typing import TypeAlias

from explorer.script.printer import Line

Pairs: TypeAlias = list[tuple[Line | None, Line | None]]
_Feature: TypeAlias = Callable[[Line], Hashable]

_SMALL = 40_000  # comparisons that the quadratic last resort may make
_ALIKE = 0.5


def align(before: Sequence[Line], after: Sequence[Line]) -> Pairs:
    """Each line of both listings once, in order, beside its counterpart if it has one."""
    return _align(before, after, (lambda line: line.key, _text, _defined_name))


def _align(before: Sequence[Line], after: Sequence[Line], features: tuple[_Feature, ...]) -> Pairs:
    """Anchor on lines that share the first feature, and settle what lies between by the others."""
    if not before or not after:
        return [*((line, None) for line in before), *((None, line) for line in after)]
    if features:
        anchors = _anchors([*map(features[0], before)], [*map(features[0], after)])
    else:
        anchors = _look_alikes(before, after)

    pairs: Pairs = []
    old = new = 0
    for i, j in [*anchors, (len(before), len(after))]:
        if features:
            pairs += _align(before[old:i], after[new:j], features[1:])
        else:
            pairs += _align(before[old:i], (), ()) + _align((), after[new:j], ())
        if i < len(before):
            pairs.append((before[i], after[j]))
        old, new = i + 1, j + 1
    return pairs


def _anchors(before: list[Hashable], after: list[Hashable]) -> list[tuple[int, int]]:
    """The longest in-order run of items that occur once on each side, by patience sorting."""
    counts = Counter(before), Counter(after)
    position = {item: j for j, item in enumerate(after)}
    unique = (i for i, item in enumerate(before) if counts[0][item] == 1 == counts[1][item])
    matches = [(i, position[before[i]]) for i in unique if before[i] is not None]

    tops: list[tuple[int, int]] = []
    previous: dict[tuple[int, int], tuple[int, int] | None] = {}
    for match in matches:
        pile = bisect_left(tops, match[1], key=lambda top: top[1])
        previous[match] = tops[pile - 1] if pile else None
        tops[pile : pile + 1] = [match]
    run, last = [], tops[-1] if tops else None
    while last:
        run.append(last)
        last = previous[last]
    return run[::-1]


def _look_alikes(before: Sequence[Line], after: Sequence[Line]) -> list[tuple[int, int]]:
    """Pair each loop statement with the next one that resembles it. Bindings have names for that."""
    if len(before) * len(after) > _SMALL:
        return []
    anchors, start = [], 0
    for i, old in enumerate(before):
        scores = [(_likeness(old, after[j]), -j) for j in range(start, min(start + 8, len(after)))]
        score, j = max(scores, default=(0, 0))
        if score >= _ALIKE:
            anchors.append((i, -j))
            start = 1 - j
    return anchors


def _likeness(old: Line, new: Line) -> float:
    if old.tokens[0].text != new.tokens[0].text:
        return 0
    words = ([token.text for token in line.tokens[:200]] for line in (old, new))
    return SequenceMatcher(None, *words).quick_ratio()


def _text(line: Line) -> str:
    return line.text.lstrip()


def _defined_name(line: Line) -> str | None:
    first = line.tokens[0]
    return first.text if first.role == "definition" else None
