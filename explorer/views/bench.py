"""What the drawer for editing shows: the text, the list of passes, and what is wrong with them."""

import inspect
from dataclasses import asdict

from explorer.diagnostics import ExplorerError
from explorer.ir.graph import Constant
from explorer.pipeline.editing.draft import FILENAME
from explorer.pipeline.editing.experiment import Experiment
from explorer.pipeline.editing.recipes import Recipe
from explorer.views import Json
from explorer.views.remarks import prose
from explorer.views.wording import one_line

_LARGE_TEXT = 40_000  # characters; the editor waits for a longer pause in typing


def bench_view(experiment: Experiment) -> Json:
    draft, offers = experiment.draft, experiment.offers()
    return {
        "draft": {
            "text": draft.text if draft else None,
            "first_line": draft.first_line if draft else 1,
            "is_large": draft is not None and len(draft.text) > _LARGE_TEXT,
            "note": prose(_note(experiment)),
        },
        "text": experiment.text,
        "rows": [*map(asdict, experiment.rows)],
        "first_rows": [*map(asdict, experiment.first_rows)],
        "recipes": {key: _recipe(recipe) for key, recipe in experiment.recipes.items()},
        "offers": offers,
        "outcome": outcome_view(experiment),
    }


def outcome_view(experiment: Experiment) -> Json:
    """What became of the text, and of each row."""
    trace, draft = experiment.trace, experiment.draft
    problem = None
    if experiment.text_problem:
        problem = _problem(experiment.text_problem) | {"is_stale": True}
    elif trace.failure:
        is_here = trace.failure.span and trace.failure.span.source.name == FILENAME
        problem = _problem(trace.failure) if is_here else None

    rows: list[Json] = [{"summary": "" if row.on else "off"} for row in experiment.rows]
    for position, error in experiment.row_problems.items():
        rows[position]["problem"] = prose(error.message)
    if not experiment.row_problems:
        running = [view for view, row in zip(rows, experiment.rows, strict=True) if row.on]
        for position, view in enumerate(running):
            view["summary"] = trace[position].summary if position < len(trace) else "not run"
        if trace.failure:
            running[len(trace)]["failed"] = True
    is_text_edited = draft is not None and experiment.text != draft.text
    edited = is_text_edited or experiment.rows != experiment.first_rows
    return {"problem": problem, "rows": rows, "edited": edited, "is_text_edited": is_text_edited}


def _problem(error: ExplorerError) -> Json:
    view: Json = {"message": prose(error.message), "hint": prose(error.hint or "")}
    if span := error.span:
        end = span.end_column if span.end_line == span.line else None
        view |= {"line": span.line, "column": span.column, "end": end}
    return view


def _note(experiment: Experiment) -> str:
    draft = experiment.draft
    if draft is None:
        reason = experiment.refusal.message if experiment.refusal else ""
        return f"This program cannot be edited here. {reason} Its passes can."
    if not draft.is_printed:
        return "The steps follow as you type. Your cell stays as it is."
    note = "Printed from the program, with Python's values written in."
    held = [(name, value) for name, value in draft.names.items() if isinstance(value, Constant)]
    if held:
        name, constant = held[0]
        others = f", and so on to `{held[-1][0]}`" * (len(held) > 1)
        note += f" `{name}` stands for its array of shape {constant.array.shape}{others}."
    return note


def _recipe(recipe: Recipe) -> Json:
    def option(name: str, parameter: inspect.Parameter) -> Json:
        value = recipe.options.get(name, parameter.default)
        return {
            "name": name,
            "text": "" if value is parameter.empty else one_line(repr(value), 200),
            "is_flag": parameter.annotation is bool,
            "is_set": name in recipe.options,
        }

    return {
        "name": recipe.name,
        "purpose": recipe.purpose,
        "group": "Built in" if recipe.maker else "Yours",
        "options": [option(*pair) for pair in recipe.parameters.items()],
    }
