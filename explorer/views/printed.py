"""The diff of a step that we cannot read, made from the two texts that TVM printed."""

import re
from collections.abc import Iterator
from difflib import SequenceMatcher, unified_diff
from functools import lru_cache
from itertools import zip_longest
from typing import TYPE_CHECKING, cast

from explorer.pipeline.step import Step
from explorer.views import Json
from explorer.views.listing import Token
from explorer.views.remarks import prose

if TYPE_CHECKING:
    from explorer.tvm_bridge.steps import TvmStep

PAGE, CONTEXT, LONGEST_LINE = 200, 3, 2000

_WORD = re.compile(r'(?P<string>"[^"]*")|(?P<operator>\b[RTI]\.[\w.]+)|(?P<text>\w+|\s+|.)')


def printed_view(step: Step, start: int = 0) -> Json:
    """A page of rows. A row of None stands for unchanged lines that are left out."""
    theirs = cast("TvmStep", step)
    before, after = (text.splitlines() for text in theirs.texts)
    pairs = _pairs(*theirs.texts)
    rows = [pair and _row(before, after, *pair) for pair in pairs[start : start + PAGE]]
    why = theirs.obstacle.message if theirs.obstacle else ""
    return {"why": prose(why), "changed": step.changed, "rows": rows, "total": len(pairs)}


def printed_text(step: Step) -> str:
    before, after = (text.splitlines() for text in cast("TvmStep", step).texts)
    _, _, *lines = [*unified_diff(before, after, lineterm="")] or ("", "")
    return "\n".join(f"{line[0]} {line[1:]}" if line[0] != "@" else "  ..." for line in lines)


@lru_cache(maxsize=16)
def _pairs(before: str, after: str) -> list[tuple[int | None, int | None] | None]:
    """The numbers of the lines that share each row."""
    if before == after:
        return [(line, line) for line in range(len(after.splitlines()))]
    old, new = ([line.strip() for line in text.splitlines()] for text in (before, after))
    pairs: list[tuple[int | None, int | None] | None] = []
    for hunk in SequenceMatcher(None, old, new).get_grouped_opcodes(CONTEXT):
        for _, *ends in hunk:
            pairs += zip_longest(range(*ends[:2]), range(*ends[2:]))
        pairs.append(None)
    return pairs[:-1]


def _row(before: list[str], after: list[str], old: int | None, new: int | None) -> Json:
    was, now = _cell(before, old), _cell(after, new)
    if not was or not now:
        return {"status": "removed" if was else "added", "before": was, "after": now}
    if was["tokens"] == now["tokens"]:
        return {"status": "same", "before": was, "after": now}
    matcher = SequenceMatcher(None, was["tokens"], now["tokens"])
    is_alike = matcher.ratio() > 0.6  # marking all of a line says less than marking none
    for tag, *ends in matcher.get_opcodes():
        if is_alike and tag != "equal":
            for cell, part in ((was, slice(*ends[:2])), (now, slice(*ends[2:]))):
                cell["tokens"][part] = [t._replace(changed=True) for t in cell["tokens"][part]]
    return {"status": "changed" if is_alike else "replaced", "before": was, "after": now}


def _cell(lines: list[str], number: int | None) -> Json | None:
    if number is None:
        return None
    text = lines[number].lstrip()
    indent = (len(lines[number]) - len(text)) // 4
    return {"line": number + 1, "indent": indent, "tokens": [*_tokens(text)]}


def _tokens(text: str) -> Iterator[Token]:
    for word in _WORD.finditer(text[:LONGEST_LINE]):
        yield Token(word[0], str(word.lastgroup))
    if len(text) > LONGEST_LINE:
        yield Token("···", "fold", f"{len(text) - LONGEST_LINE:,} more characters")
