"""Exercises that are checked in a notebook's cell, and answer a mistake with a counterexample.

    squares = write_pass("Use squares", goal, Programs(plant=["R.multiply({a}, {a})"]))
    squares.check(my_pass)

exercise, verdict    what `check` does for every kind, and what it returns
passes, schedules    write or break a pass or an analysis; schedule a kernel
answers              predict a value, write a program, or anything else
goals                saying that the transformation really happened
programs, outline    seeded random programs, and simpler ones
search, meaning      the smallest on which an answer fails; verifying it
patience             stopping code that never ends
"""

from explorer.exercises.answers import predict, question, write_program
from explorer.exercises.exercise import Exercise, ExerciseError
from explorer.exercises.goals import as_good_as, bindings, calls, loops
from explorer.exercises.passes import break_pass, write_analysis, write_pass
from explorer.exercises.programs import Programs
from explorer.exercises.schedules import schedule_kernel
from explorer.exercises.verdict import Verdict

__all__ = [
    "Exercise",
    "ExerciseError",
    "Programs",
    "Verdict",
    "as_good_as",
    "bindings",
    "break_pass",
    "calls",
    "loops",
    "predict",
    "question",
    "schedule_kernel",
    "write_analysis",
    "write_pass",
    "write_program",
]
