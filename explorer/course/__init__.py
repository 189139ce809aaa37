"""The questions and exercises of the lessons in `notebooks/`, one module to a lesson.

    from explorer.course import cse as lesson

    lesson.merged(program).check({"b"})     a prediction, about any program that you give it
    lesson.mend_the_table.check(my_pass)    an exercise

A prediction's answer is worked out by the compiler, so none is written here. The solutions are in
the repository's `solutions/`, which is not installed.
"""
