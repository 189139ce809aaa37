"""Each exercise takes its solution and nothing less. Whole notebooks run in `tests/project`."""

import re
from itertools import pairwise

import pytest

from explorer.exercises import Exercise
from tests.course.wrong_answers import ALSO_RIGHT, EXERCISES, NEARLY_RIGHT, PREDICTIONS, UNMENDED
from tests.support.lessons import (
    NOTEBOOKS,
    SOLUTIONS,
    cells_of,
    checked_by,
    given_names,
    tagged,
    tasks,
)

TASKS = [*tasks()]
LESSONS = [path for path in NOTEBOOKS if path.stem not in ("tour", "14-watching-tvm")]


@pytest.fixture(autouse=True)
def little_shrinking(request, monkeypatch):
    """Cutting a counterexample down takes most of the time, and does not decide a verdict."""
    if not request.config.getoption("--full"):
        monkeypatch.setattr("explorer.exercises.search._SHRINKING_ATTEMPTS", 3)


def each(kind=None):
    chosen = [task for task in TASKS if kind in (None, task.kind)]
    return pytest.mark.parametrize("task", chosen, ids=lambda task: task.name)


def prose(notebook):
    return "\n".join(cell.source for cell in cells_of(notebook) if cell.cell_type == "markdown")


@each()
def test_the_solution_passes(task):
    assert checked_by(task.solution) == checked_by(task.blank)
    verdict = task.verdict(task.solution)
    assert verdict.ok, str(verdict)


@each()
def test_the_cell_as_it_is_handed_out_is_not_attempted(task):
    verdict = task.verdict(task.blank)
    assert verdict.status == "not attempted", str(verdict)


@each("predict")
def test_a_likely_wrong_prediction_fails(task):
    verdict = task.verdict(task.blank, repr(PREDICTIONS[task.name]))
    assert verdict.status == "wrong" and "raised" not in verdict.message, str(verdict)


@each("exercise")
def test_doing_nothing_fails(task):
    if (idle := EXERCISES[task.name].idle) is UNMENDED:
        verdict = task.verdict(task.blank.replace('"""\n@', '"""# done\n@'))
    else:
        verdict = task.verdict(task.solution, idle)
    assert verdict.status == "wrong" and "raised" not in verdict.message, str(verdict)


@each("exercise")
def test_a_plausible_mistake_fails_and_is_told_why(task):
    _, right, wrong, says = EXERCISES[task.name]
    assert task.solution.count(right) == 1
    verdict = task.verdict(task.solution.replace(right, wrong))
    assert verdict.status == "wrong" and says in verdict.message, str(verdict)


def verdict_on_variant(name, piece, replacement):
    task = next(task for task in TASKS if task.name == name)
    assert task.solution.count(piece) == 1
    return task.verdict(task.solution.replace(piece, replacement))


@pytest.mark.parametrize("variant", NEARLY_RIGHT, ids=lambda variant: variant[0])
def test_an_answer_that_is_seldom_wrong_fails(variant):
    verdict = verdict_on_variant(*variant)
    assert verdict.status == "wrong" and "Checking" not in verdict.message, str(verdict)


@pytest.mark.parametrize("variant", ALSO_RIGHT, ids=lambda variant: variant[0])
def test_another_right_answer_passes(variant):
    verdict = verdict_on_variant(*variant)
    assert verdict.ok, str(verdict)


def test_a_wrong_result_is_shown_on_small_whole_numbers():
    task = next(task for task in TASKS if task.name == "06 split_heads")
    _, right, wrong, _ = EXERCISES[task.name]
    x = task.verdict(task.solution.replace(right, wrong)).inputs["x"]
    assert x.shape == (1, 2, 8) and (x == x.round()).all()


def test_no_solution_or_wrong_answer_is_left_over():
    assert [path.stem for path in SOLUTIONS] == [path.stem for path in LESSONS]
    assert sorted(task.name for task in TASKS) == sorted([*PREDICTIONS, *EXERCISES])


@pytest.mark.parametrize("notebook", LESSONS, ids=lambda path: path.stem)
def test_a_lesson_asks_predicts_links_and_sets_all_its_exercises(notebook):
    opening = cells_of(notebook)[0].source.split("\n\n")
    assert opening[0].startswith(f"# {int(notebook.name[:2])}. ") and opening[1].endswith("?")
    assert tagged(notebook, "predict") and tagged(notebook, "reveal")
    assert "](../explorer/" in prose(notebook)

    defined = vars(given_names(notebook)["lesson"]).items()
    exercises = [f"lesson.{name}" for name, value in defined if isinstance(value, Exercise)]
    assert len(exercises) in (2, 3)
    assert sorted(checked_by(c.source) for c in tagged(notebook, "exercise")) == sorted(exercises)
    checking = [cell for cell in cells_of(notebook) if ".check(" in cell.source]
    assert checking == tagged(notebook, "predict", "exercise")


@pytest.mark.parametrize("notebook", NOTEBOOKS, ids=lambda path: path.stem)
def test_a_notebook_is_stored_unrun_and_its_links_lead_somewhere(notebook):
    assert not any(cell.get("outputs") for cell in cells_of(notebook))
    links = re.findall(r"\]\(([^)#]+)", re.sub(r"`[^`]*`", "", prose(notebook)))
    assert [link for link in links if not (notebook.parent / link).exists()] == []


def test_the_tour_lists_the_lessons_and_each_leads_to_the_next():
    *lessons, tour = NOTEBOOKS
    assert re.findall(r"\]\((\S+\.ipynb)\)", prose(tour)) == [path.name for path in lessons]
    for notebook, following in pairwise(lessons):
        assert f"]({following.name})" in cells_of(notebook)[-1].source
