"""What a pass said, as sentences whose variables are links."""

from collections import Counter
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from explorer.ir.graph import Binding, Var
from explorer.ir.identity import NodeId
from explorer.pipeline.step import Step
from explorer.rewrite import Remark
from explorer.views import Json
from explorer.views.comparison import compare
from explorer.views.keys import keys_of
from explorer.views.listing import Token

PAGE = 50

_TONES = {"kept": "kept", "replaced": "gone", "removed": "gone"}


class Badge(NamedTuple):
    """A remark's number, as pinned to its line and its node."""

    number: int
    tone: str  # "kept", "gone" or "made"
    headline: str


@lru_cache(maxsize=32)
def badges_of(step: Step) -> dict[NodeId, Badge]:
    """For each node, the first remark about it."""
    numbered = reversed([*enumerate(step.remarks, 1)])
    return {r.node: badge_of(number, r) for number, r in numbered if r.node is not None}


def remarks_view(step: Step, start: int = 0, key: str | None = None) -> Json:
    """A page of remarks: from `start`, or from the first about `key`, if there is one."""
    if key is not None:
        about = (i for i, remark in enumerate(step.remarks) if _key(step, remark) == key)
        start = next(about, len(step.remarks))
    kinds = Counter(remark.kind for remark in step.remarks)
    causes = Counter(filter(None, map(_cause, step.remarks)))
    page = range(len(step.remarks))[start : start + PAGE]
    return {
        "summary": " · ".join(f"{count:,} {kind}" for kind, count in kinds.most_common()),
        "total": len(step.remarks),
        "page": PAGE,
        "kinds": dict(kinds.most_common()),
        "causes": dict(causes.most_common()),
        "functions": [*dict.fromkeys(remark.function for remark in step.remarks)],
        "items": [remark_view(step, position) for position in page],
        "recorded": step.parents is not None,
    }


def remark_index_view(step: Step) -> list[Json]:
    """Just enough of every remark to filter them, and to find the one about a key."""
    return [_index_entry(step, remark) for remark in step.remarks]


def prose(text: str) -> list[Token]:
    """A sentence, in which text between backticks is code."""
    pieces = enumerate(text.split("`"))
    return [Token(piece, "code" if index % 2 else "text") for index, piece in pieces if piece]


def badge_of(number: int, remark: Remark) -> Badge:
    return Badge(number, _TONES.get(remark.kind, "made"), remark.headline)


def _key(step: Step, remark: Remark) -> str:
    before, after = keys_of(step.before, remark.function), keys_of(step.after, remark.function)
    return (after if remark.node in after.nodes else before).of_node(remark.node)


def _cause(remark: Remark) -> str | None:
    return None if remark.cause in ("note", remark.kind) else remark.cause


def _index_entry(step: Step, remark: Remark) -> Json:
    return {
        "key": _key(step, remark),
        "kind": remark.kind,
        "cause": _cause(remark),
        "function": remark.function,
        "text": f"{remark.headline} {_cause(remark) or ''} {remark.reason.replace('`', '')}",
    }


def remark_view(step: Step, position: int) -> Json:
    remark = step.remarks[position]
    before, after = keys_of(step.before, remark.function), keys_of(step.after, remark.function)

    def variable(var: Var | str) -> Token:
        key = (
            (after.variables.get(var) or before.variables.get(var))
            if isinstance(var, Var)
            else None
        )
        named = f"{remark.function}.{var}"
        return Token(
            str(var),
            "code",
            key or (named if named in after.parts or named in before.parts else None),
        )

    def link(name: str) -> Token:
        """Variables reach us as objects, so a bare name is first of all a function's."""
        is_member = name in step.after or name in step.before
        return Token(name, "code", name) if is_member else variable(name)

    def sentence() -> Iterator[Token]:
        named = {v.name: v for v in remark.why.details.values() if isinstance(v, Var)}
        for token in prose(remark.reason):
            if token.role != "code":
                yield token
            else:
                yield variable(named[token.text]) if token.text in named else link(token.text)

    key = _key(step, remark)
    headline = [Token(remark.subject, "code"), Token(f" {remark.kind}")]
    if name := remark.replacement:
        headline += [Token(" by "), variable(name) if variable(name).key else link(name)]

    earlier = remark.why.details.get("earlier")
    related = variable(earlier if isinstance(earlier, Var) else remark.replacement or "")
    first, second = before.parts.get(related.key or ""), before.parts.get(key)
    table = None
    if earlier and isinstance(first, Binding) and isinstance(second, Binding):
        table = compare(first, second, _replacements(step, remark.function))
    view = badge_of(position + 1, remark)._asdict() | _index_entry(step, remark)
    return view | {
        "verdict": remark.headline.removeprefix(f"{remark.subject} "),
        "related": related.key,
        "line": remark.line,
        "place": remark.span and remark.span.place,
        "title": headline,
        "reason": [*sentence()],
        "table": table,
    }


@lru_cache(maxsize=32)
def _replacements(step: Step, function: str) -> dict[str, str]:
    remarks = (r for r in step.remarks if r.function == function and r.kind == "replaced")
    return {remark.subject: remark.replacement for remark in remarks if remark.replacement}
