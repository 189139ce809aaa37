"""A trace that is being tinkered with: an edited source, and passes switched, moved and set."""

import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import takewhile
from typing import Any

from explorer.diagnostics import ExplorerError, PassError
from explorer.pipeline.editing.draft import Draft, draft_of
from explorer.pipeline.editing.recipes import (
    Recipe,
    Transform,
    built_in_recipes,
    looks_like_pass,
    recipe_of,
)
from explorer.pipeline.step import Step, source_step
from explorer.pipeline.trace import Trace, resume


@dataclass(frozen=True)
class Row:
    """One line of the list of passes. `options` holds the text of those that the user has set."""

    recipe: str
    on: bool = True
    options: Mapping[str, str] = field(default_factory=dict)


def notebook_names() -> dict[str, Any]:
    """The user's variables. Those with an underscore are mostly IPython's, and do not last."""
    return {n: value for n, value in vars(sys.modules["__main__"]).items() if n[0] != "_"}


class Experiment:
    """`text` and `rows` are as the user left them. `trace` is made from the last good ones.

    `draft` is None if the source cannot be edited, and `refusal` then says why.
    """

    def __init__(self, original: Trace) -> None:
        self.original = self.trace = original
        self.recipes = {str(i): recipe_of(one) for i, one in enumerate(original.passes or ())}
        self.first_rows = self.rows = self.good_rows = [Row(key) for key in self.recipes]
        self.draft: Draft | None = None
        self.refusal: ExplorerError | None = None
        try:
            self.draft = draft_of(original.source.after, notebook_names())
        except ExplorerError as error:
            self.refusal = error
        self.text = self.good_text = self.draft.text if self.draft else None
        self.names = self.draft.names if self.draft else {}  # the values that `good_text` took
        self.text_problem: ExplorerError | None = None
        self.row_problems: dict[int, ExplorerError] = {}
        self._made: dict[str, Transform] = {}

    def offers(self) -> list[str]:
        """The recipes that can be added: ours, and the latest of each of the user's passes."""
        defined = filter(looks_like_pass, notebook_names().values())
        recipes = map(recipe_of, (*(self.original.passes or ()), *defined))
        latest = {recipe.name: recipe for recipe in recipes if recipe.maker is None}
        offered = {f"{recipe.name} {id(recipe.given)}": recipe for recipe in latest.values()}
        offered |= {recipe.name: recipe for recipe in built_in_recipes()}
        self.recipes |= offered
        return [*offered]

    def revise(self, text: str | None, rows: Sequence[Row]) -> None:
        """Bring the trace up to date, as far as the text and the rows allow."""
        self.text, self.rows = text, [*rows]
        self.text_problem, self.row_problems = None, {}
        source, good_text, names = self.trace.source, self.good_text, self.names
        if self.draft and text is not None and text != good_text:
            try:
                module, names = self.draft.read(text, notebook_names())
                source = self.original.source if text == self.draft.text else source_step(module)
                good_text = text
            except ExplorerError as error:
                self.text_problem = error

        for position, row in enumerate(rows):
            try:
                if row.on:
                    self.pass_of(row)
            except ExplorerError as error:
                self.row_problems[position] = error
        good_rows = self.good_rows if self.row_problems else self.rows
        self.trace = self._run(source, [self.pass_of(row) for row in good_rows if row.on])
        self.good_text, self.names, self.good_rows = good_text, names, good_rows

    def pass_of(self, row: Row) -> Transform:
        """The same object for the same row, so that the steps before an edit can be kept."""
        key = repr((row.recipe, sorted(row.options.items())))
        if key not in self._made:
            self._made[key] = self.recipe(row).make(row.options)
        return self._made[key]

    def recipe(self, row: Row) -> Recipe:
        return self.recipes[row.recipe]

    def _run(self, source: Step, passes: list[Transform]) -> Trace:
        kept: tuple[Step, ...] = ()
        for known in (self.original, self.trace):
            pairs = zip(known.passes or (), passes, strict=False)
            shared = len([*takewhile(lambda pair: pair[0] is pair[1], pairs)])
            if known.source is source:
                if shared == len(passes) == len(known.passes or ()):
                    return known
                kept = max(kept, known[:shared], key=len)
        try:
            return resume(Trace(source, kept, self.original.target), passes)
        except PassError as error:
            failed: Trace = error.trace
            return failed
