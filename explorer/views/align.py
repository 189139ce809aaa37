"""Lining up two listings: by node id where a pass kept it, and by text where it did not."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from difflib import SequenceMatcher
from itertools import zip_longest
from typing import TypeAlias

from explorer.script.printer import Line

Pairs: TypeAlias = list[tuple[Line | None, Line | None]]
_Feature: TypeAlias = Callable[[Line], Hashable]

_ALIKE = 0.5


def align(before: Sequence[Line], after: Sequence[Line]) -> Pairs:
    """Each line of both listings once, in order, beside its counterpart if it has one.

    Lines that have none share rows too, which keeps a rewritten loop nest in one piece.
    """
    return _align(before, after, (lambda line: line.key, _text, _defined_name))


def are_counterparts(old: Line, new: Line) -> bool:
    """Whether `new` is an edit of `old`, rather than a line that merely shares its row."""
    if old.key == new.key or _text(old) == _text(new):
        return True
    if _defined_name(old) or _defined_name(new):
        return _defined_name(old) == _defined_name(new)
    a, b = ([t.text for t in line.tokens[:200] if t.role != "text"] for line in (old, new))
    return SequenceMatcher(None, a, b).quick_ratio() > _ALIKE


def _align(before: Sequence[Line], after: Sequence[Line], features: tuple[_Feature, ...]) -> Pairs:
    """Anchor on lines that share the first feature, and settle what lies between by the others."""
    if not (before and after and features):
        return [*zip_longest(before, after)]
    pairs: Pairs = []
    old = new = 0
    for i, j in _anchors([*map(features[0], before)], [*map(features[0], after)]):
        pairs += [*_align(before[old:i], after[new:j], features[1:]), (before[i], after[j])]
        old, new = i + 1, j + 1
    return pairs + _align(before[old:], after[new:], features[1:])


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


def _text(line: Line) -> str:
    return line.text.lstrip()


def _defined_name(line: Line) -> str | None:
    first = line.tokens[0]
    return first.text if first.role == "definition" else None
