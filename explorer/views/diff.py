"""Before and after, side by side: a section for each function, and a row for each pair of lines.

A section may have any number of rows, so a view holds only the first that matter. The browser
asks for the others by position, or by the key of something in them.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from difflib import SequenceMatcher
from functools import cached_property, lru_cache
from itertools import islice

from explorer.diagnostics.wording import counted
from explorer.ir.fingerprint import structural_equal
from explorer.ir.graph import Function, GlobalVar
from explorer.ir.identity import NodeId
from explorer.ir.loops import Kernel
from explorer.ir.module import Module
from explorer.ir.walk import all_bindings, leaves
from explorer.pipeline.step import Step
from explorer.script.printer import Line
from explorer.views import Json
from explorer.views.align import Pairs, align, are_counterparts
from explorer.views.keys import keys_of
from explorer.views.listing import Token, is_detail, is_main, key_of, lines_of, tokens_of
from explorer.views.opening import opening_of
from explorer.views.remarks import Badge, badges_of

PAGE = 100  # rows in one reply
WHOLE = 80  # a section this short is shown whole
CONTEXT = 3
OPEN_SECTIONS = 6


@dataclass(frozen=True)
class Section:
    step: Step
    name: str
    types: bool

    @cached_property
    def status(self) -> str:
        before, after = (m.functions.get(self.name) for m in (self.step.before, self.step.after))
        if before is None or after is None:
            return "added" if before is None else "removed"
        if before is after:
            return "same"
        if self.step.parents is not None:
            return "changed"
        # A pass without the rewriter, such as TVM's, may hand back a copy of what it left alone.
        old, new = (
            [line.text for line in lines_of(module, self.name)]
            for module in (self.step.before, self.step.after)
        )
        return "same" if old == new and structural_equal(before, after) else "changed"

    @cached_property
    def pairs(self) -> Pairs:
        def shown(module: Module) -> list[Line]:
            lines = lines_of(module, self.name)
            return [line for line in lines if self.types or not is_detail(line)]

        after = shown(self.step.after)
        if self.status == "same":
            return [(line, line) for line in after]
        return align(shown(self.step.before), after)

    @cached_property
    def notable(self) -> list[int]:
        """The rows that changed, or that a remark is about."""
        badges = badges_of(self.step)
        if self.status == "same" and not badges:
            return []
        return [
            index
            for index, (old, new) in enumerate(self.pairs)
            if not old or not new or new.node in badges or _differ(old, new)
        ]

    def find(self, key: str) -> int | None:
        """The first row of what `key` names."""
        keys = keys_of(self.step.before, self.name), keys_of(self.step.after, self.name)
        for index, pair in enumerate(self.pairs):
            for line, side in zip(pair, keys, strict=True):
                if line and key_of(line, side) == key:
                    return index
        return None

    @cached_property
    def ranges(self) -> list[tuple[int, int]]:
        """The runs of rows that show at first. Between them, what is unchanged is folded away."""
        total = len(self.pairs)
        if total <= WHOLE or not self.notable:
            return [(0, total)]
        runs = [(0, CONTEXT + 1)]
        for at in self.notable:
            start, end = at - CONTEXT, min(at + CONTEXT + 1, total)
            if start <= runs[-1][1] + 1:  # a fold of one row would take the room that it saves
                start = runs.pop()[0]
            runs.append((start, end))
        return runs

    def row(self, index: int) -> Json:
        """The status "replaced" is for a removed line and an added one that share a row."""
        old, new = self.pairs[index]
        before, after = self._cell(self.step.before, old), self._cell(self.step.after, new)
        if old is None or new is None:
            status = "removed" if old else "added"
        elif not _differ(old, new):
            status = "same"
        else:
            status = "changed" if are_counterparts(old, new) else "replaced"

        if before and after and status == "changed":
            if _only_folds_differ(before, after):
                before = self._cell(self.step.before, old, types=True)
                after = self._cell(self.step.after, new, types=True)
            assert before and after
            _mark_changes(before["tokens"], after["tokens"])

        # A remark's number goes on the old line if that is what went, and else on the new one.
        was, now = self._badge(old), self._badge(new)
        if before and was and (was.tone == "gone" or (old and old.node not in self._survivors)):
            before["badge"] = was._asdict()
        if after and now and not (before and "badge" in before and was == now):
            after["badge"] = now._asdict()
        return {"index": index, "status": status, "before": before, "after": after}

    def view(self) -> Json:
        first = islice((i for run in self.ranges for i in range(*run)), PAGE)
        extent = {"total": len(self.pairs), "page": PAGE, "ranges": self.ranges}
        return self.heading() | extent | {"rows": [*map(self.row, first)]}

    def first_view(self) -> Json:
        """The view; or of a very long function, a `provisional` one of its first page."""
        opening = opening_of(self.step, self.name)
        if opening is None:
            return self.view()
        extent = {"total": PAGE, "ranges": [(0, PAGE)], "provisional": True}
        return Section(opening, self.name, self.types).view() | extent

    def heading(self) -> Json:
        member = self.step.after.functions.get(self.name) or self.step.before[self.name]
        kind = {Function: "function", Kernel: "kernel"}.get(type(member), "external")
        return {"name": self.name, "kind": kind, "status": self.status}

    @cached_property
    def _survivors(self) -> set[NodeId | None]:
        return {new.node for _, new in self.pairs if new}

    def _badge(self, line: Line | None) -> Badge | None:
        badges, nodes = (
            badges_of(self.step),
            (line.node, *line.merged) if line and is_main(line) else (),
        )
        return next((badges[node] for node in nodes if node in badges), None)

    def _cell(self, module: Module, line: Line | None, types: bool = False) -> Json | None:
        return line and cell_of(module, self.name, line, types or self.types)


def cell_of(module: Module, function: str, line: Line, types: bool = False) -> Json:
    keys = keys_of(module, function)
    has_place = is_main(line) and not _serves_several_lines(module, function)
    return {
        "key": key_of(line, keys),
        "line": line.span.line if line.span and has_place else None,
        "indent": line.indent,
        "tokens": tokens_of(line, keys, types),
    }


@lru_cache(maxsize=256)
def _serves_several_lines(module: Module, name: str) -> bool:
    """Whether this is a generated kernel that calls share. Its spans are only the first one's."""
    kernel = module.kernels.get(name)
    if kernel is None or kernel.span is None:
        return False
    places = _call_places(module).get(name, set())
    statements = (x for x in lines_of(module, name) if is_main(x) and x.node != kernel.id)
    return len(places) > 1 and any(x.span == kernel.span for x in statements)


@lru_cache(maxsize=32)
def _call_places(module: Module) -> dict[str, set[int]]:
    """The source lines that name each member."""
    places: dict[str, set[int]] = {}
    for binding in (b for graph in module.graphs.values() for b in all_bindings(graph.body)):
        for leaf in leaves(binding.value):
            if isinstance(leaf, GlobalVar) and binding.span:
                places.setdefault(leaf.name, set()).add(binding.span.line)
    return places


@lru_cache(maxsize=256)
def section_of(step: Step, name: str, types: bool) -> Section:
    return Section(step, name, types)


def sections_of(step: Step, types: bool = False) -> list[Section]:
    """What changed comes first, and graph functions come before kernels."""
    sections = [
        section_of(step, name, types) for name in {**step.after.functions, **step.before.functions}
    ]
    graphs = step.after.graphs | step.before.graphs
    order = ("changed", "added", "removed", "same")
    return sorted(
        sections, key=lambda s: (order.index(s.status), s.name not in graphs, s.name != "main")
    )


def diff_view(step: Step, types: bool = False) -> Json:
    """Every section's heading, and the first rows of those that start open."""
    sections = sections_of(step, types)
    news = [section for section in sections if section.status in ("changed", "added")]
    opened = {section.name for section in news[:OPEN_SECTIONS] or sections[:1]}
    return {
        "before": size_of(step.before),
        "after": size_of(step.after),
        "sections": [s.first_view() if s.name in opened else s.heading() for s in sections],
    }


def rows_view(
    step: Step,
    name: str,
    types: bool,
    start: int | None = None,
    key: str | None = None,
    indices: Iterable[int] | None = None,
) -> Json:
    """More of one section: some rows, a page from `start`, where `key` is, or else its opening."""
    section = section_of(step, name, types)
    if start is not None:
        indices = range(len(section.pairs))[max(start, 0) :][:PAGE]
    if indices is not None:
        return {"rows": [*map(section.row, indices)]}
    return section.view() if key is None else {"found": section.find(key)}


def size_of(module: Module) -> str:
    """Such as "8 bindings · 2 kernels"."""
    bindings = sum(1 for f in module.graphs.values() for _ in all_bindings(f.body))
    sizes = [counted(bindings, "binding")] if module.graphs else []
    return " · ".join(sizes + [counted(len(module.kernels), "kernel")] * bool(module.kernels))


def _differ(old: Line, new: Line) -> bool:
    # Indentation alone is no change: a statement is the same inside one more loop.
    return old is not new and old.text.lstrip() != new.text.lstrip()


def _only_folds_differ(before: Json, after: Json) -> bool:
    return [token.text for token in before["tokens"]] == [token.text for token in after["tokens"]]


def _mark_changes(before: list[Token], after: list[Token]) -> None:
    matcher = SequenceMatcher(
        None, [t.text for t in before], [t.text for t in after], len(after) > 300
    )
    for tag, *ends in matcher.get_opcodes():
        if tag != "equal":
            for tokens, (start, end) in ((before, ends[:2]), (after, ends[2:])):
                tokens[start:end] = [token._replace(changed=True) for token in tokens[start:end]]
