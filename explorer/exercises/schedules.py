"""Exercises about schedules."""

from collections.abc import Callable
from typing import Any

from explorer.api import explore
from explorer.exercises.exercise import BLANK, Exercise, read, require_goal, shortfall
from explorer.exercises.meaning import objection
from explorer.exercises.patience import patiently
from explorer.exercises.verdict import Verdict
from explorer.ir.fingerprint import structural_equal
from explorer.ir.module import Module
from explorer.schedule import Schedule


def schedule_kernel(
    title: str, program: Any, goal: Callable[[Schedule], Any], *, hint: str = "", explain: str = ""
) -> Exercise:
    """Schedule `program` so that `goal(schedule)` is met.

    The answer is a `Schedule` of the exercise's `.program`, or a function that works on one.
    """
    require_goal(goal)

    def judge(answer: Any) -> Verdict:
        module, schedule = read(program), answer
        if callable(answer):
            fresh = Schedule(module)
            returned = patiently(lambda: answer(fresh))
            schedule = returned if isinstance(returned, Schedule) else fresh
        if not isinstance(schedule, Schedule):
            wanted = "The answer is a `Schedule`, or a function that takes one"
            return Verdict("wrong", f"{wanted}, but this is a `{type(answer).__name__}`.")
        if not structural_equal(schedule.initial, module):
            return Verdict("wrong", "This schedule is not of the exercise's `.program`.")
        steps = explore(schedule)
        if len(steps) == 0:
            return BLANK
        if words := shortfall(goal, schedule.copy()):
            return Verdict("wrong", words, trace=steps)

        def your_schedule(_: Module) -> Module:
            return schedule.mod

        whole = explore(schedule.initial, [your_schedule])
        found = objection(whole, whole.verify(effort=0.2), "The results have changed.")
        if found is not None:
            return found
        return Verdict("correct", "The loops are as asked, and compute the same results.")

    return Exercise(title, judge, hint, explain, program)
