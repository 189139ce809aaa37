"""Each kind of exercise passes a right answer, and explains a wrong one."""

import pickle
import re
import signal
import threading

import numpy as np
import pytest

import explorer as ex
from explorer import te
from explorer.exercises import (
    ExerciseError,
    Programs,
    as_good_as,
    bindings,
    break_pass,
    calls,
    loops,
    patience,
    predict,
    question,
    schedule_kernel,
    write_analysis,
    write_pass,
    write_program,
)
from explorer.exercises.programs import FEATURES
from explorer.ir import Call, Constant
from explorer.patterns import is_op, pattern_pass, wildcard
from explorer.script import relax as R

CSE, DCE = ex.passes.EliminateCommonSubexpr(), ex.passes.DeadCodeElimination()


@ex.graph_pass
def use_square(rw):
    for binding in rw.bindings():
        match binding.value:
            case Call(op, (a, b)) if getattr(op, "name", "") == "multiply" and a is b:
                rw.replace(binding, R.square(a), "A square.")


@ex.graph_pass
def square_anything(rw):
    for binding in rw.bindings():
        match binding.value:
            case Call(op, (a, _)) if op.name == "multiply":
                print("at", binding.var)
                rw.replace(binding, R.square(a), "A square.")


@ex.graph_pass
def times_zero(rw):
    for binding in rw.bindings():
        match binding.value:
            case Call(op, (x, Constant() as c)) if op.name == "multiply" and not c.array.any():
                rw.replace(binding, R.zeros_like(x), "Anything times zero is zero.")


SQUARES = write_pass(
    "Use `R.square`",
    as_good_as(use_square, "multiply"),
    Programs("branches", "prints", plant=["R.multiply({a}, {a})", "R.multiply({a}, {b})"]),
    hint="Use `is`.",
    explain="Well <done>.",
)


def graph(*lines, params="x"):
    typed = ", ".join(f'{name}: R.Tensor(("n",), "float32")' for name in params)
    return f"@R.function\ndef main({typed}):\n" + "".join(f"    {line}\n" for line in lines)


@pytest.mark.parametrize("features", [(feature,) for feature in FEATURES] + [FEATURES])
@pytest.mark.parametrize(("shape", "dtype"), [(("n", 3), "float32"), ((4,), "int32")])
def test_generated_programs_are_well_formed_and_run(features, shape, dtype):
    programs = Programs(*features, shape=shape, dtype=dtype, count=3 + len(features))
    texts = list(programs)
    assert texts == list(programs) and len(set(texts)) == len(programs)
    for module in map(ex.parse, texts):
        assert ex.analysis.well_formed(module)
        x = np.ones([2 if size == "n" else size for size in shape], dtype)
        args = [np.array(True) if p.name == "flag" else x for p in module["main"].params]
        assert ex.interpret(module, *args).shape == x.shape


def test_large_programs_keep_their_shapes():
    programs = Programs(*FEATURES, shape=("a", "b"), size=12, count=25)
    for module in map(ex.parse, programs):
        assert ex.analysis.well_formed(module)
        assert all(getattr(b.var.type, "shape", ()) is not None for b in bindings(module))


@pytest.mark.parametrize(
    ("feature", "sign"),
    {
        "aliases": r"= \w$",
        "constants": r"R\.const",
        "prints": r"R\.print",
        "branches": "if flag",
        "dataflow": r"R\.dataflow",
        "tuples": r"\[[01]\]$",
        "closures": "def f",
        "functions": "private",
        "inplace": "inplace",
    }.items(),
)
def test_a_feature_appears_only_when_it_is_asked_for(feature, sign):
    assert re.search(sign, "".join(Programs(feature)), re.M)
    assert not re.search(sign, "".join(Programs()), re.M)


def test_code_is_dead_only_when_that_is_asked_for():
    def has_dead_code(*features):
        return any(ex.explore(text, [DCE])[0].changed for text in Programs(*features))

    assert has_dead_code("dead") and not has_dead_code("branches", "dataflow", "duplicates")


def test_every_plant_is_sown():
    plants = ["R.exp({a})", "{t} = R.sum({a})\nR.divide({b}, {t})", "R.reshape({a}, (n, 3))"]
    texts = [*Programs(plant=plants, size=1, count=3)]
    for text, op in zip(texts, ("exp", "divide", "reshape"), strict=True):
        assert calls(ex.parse(text), op)


def test_the_real_pass_is_right_on_programs_with_every_feature():
    assert write_pass("CSE", as_good_as(CSE), Programs(*FEATURES)).check(CSE, strict=True)


def test_a_right_pass_is_correct():
    verdict = SQUARES.check(use_square, strict=True)
    assert verdict.status == "correct" and verdict.trace is None and not verdict.hint
    assert "Well &lt;done&gt;." in verdict._repr_html_()
    assert "<code>R.square</code>" in verdict._repr_html_()


def test_a_wrong_pass_gets_a_counterexample_that_is_small_and_true(capsys):
    verdict = SQUARES.check(square_anything)
    assert verdict.status == "wrong" and "changes what the program" in verdict.message
    before, after = verdict.trace.source.after, verdict.trace.last.after
    assert len(bindings(before)) <= 2 and max(x.size for x in verdict.inputs.values()) == 3
    results = [ex.interpret(module, *verdict.inputs.values()) for module in (before, after)]
    assert not np.allclose(*results, equal_nan=True)
    assert capsys.readouterr().out.count("at ") == 1  # the student's prints, for that program
    assert "R.multiply" in str(verdict) and "Use `is`." in str(verdict)


def test_a_pass_that_drops_an_effect_is_caught():
    @ex.graph_pass
    def erase_prints(rw):
        for binding in rw.bindings():
            if rw.effects.of(binding) and isinstance(binding.value, Call):
                rw.erase(binding, "Unused.")

    verdict = SQUARES.check(erase_prints)
    assert "R.print" in verdict.message and len(bindings(verdict.trace.source.after)) == 1


def test_the_identity_fails_on_the_smallest_program_with_work_in_it():
    verdict = SQUARES.check(lambda module: module)
    assert verdict.status == "wrong" and "1 call of `multiply`, where none" in verdict.message
    assert len(bindings(verdict.trace.source.after)) == 1


def test_the_identity_fails_even_if_the_goal_asks_for_nothing():
    verdict = write_pass("Any", lambda before, after: None).check(lambda module: module)
    assert verdict.status == "wrong" and "changes nothing" in verdict.message


def test_examples_are_tried_as_they_are():
    text = graph("a = R.exp(x)", "b = R.exp(x)", "return R.add(a, b)")
    exercise = write_pass("CSE", as_good_as(CSE), None, examples=[text])
    assert exercise.check([CSE, DCE])
    assert ex.structural_equal(exercise.check([DCE]).trace.source.after, ex.parse(text))


def test_the_starter_counts_as_not_attempted_wherever_it_was_written():
    def rule(result, imports=""):
        source = f"{imports}\ndef cancel(call, matches):\n    return {result}"
        names = {"x": (x := wildcard()), "R": R}
        exec(source, names)
        return pattern_pass(is_op("negative")(is_op("negative")(x)))(names["cancel"])

    programs = Programs(plant="R.negative(R.negative({a}))", count=3)
    goal = as_good_as(rule("matches[x]"))
    starter = rule("R.abs(matches[x])", "from explorer.script import relax as R")
    mend = write_pass("Mend", goal, programs, starter=starter)
    untouched = mend.check(rule("R.abs(matches[x])"))
    assert untouched.status == "not attempted" and untouched.trace is not None
    assert mend.check(rule("R.exp(matches[x])")).status == "wrong"
    assert mend.check(rule("matches[x]")).status == "correct"


def only_a_docstring(rw):
    """Write it here."""
    ...


def not_implemented(rw):
    raise NotImplementedError


MATMUL = """
@T.prim_func
def main(A: T.Buffer((6, 4)), B: T.Buffer((4, 16)), C: T.Buffer((6, 16))):
    for i, j, k in T.grid(6, 16, 4):
        with T.sblock("C"):
            vi, vj, vk = T.axis.remap("SSR", [i, j, k])
            with T.init():
                C[vi, vj] = 0.0
            C[vi, vj] = C[vi, vj] + A[vi, vk] * B[vk, vj]
"""
ZERO = graph('return R.multiply(x, R.const(0.0, "float32"))')
VECTOR = schedule_kernel(
    "Vectorize", MATMUL, lambda sch: loops(sch, "C")[-1] == (8, "vectorized") or "No vector."
)
INPUT, PROGRAM = break_pass("Input", times_zero, ZERO), break_pass("Program", times_zero)
ROWS = write_program("Row sums", like=lambda a: a.sum(axis=1))
DOUBLE = write_program(
    "Double",
    lambda module: not calls(module, "multiply") or "It multiplies.",
    like=graph('return R.multiply(x, R.const(2.0, "float32"))'),
)
FREE = predict("Free", {"x", "w"}, mistakes=[({"x", "w", "y"}, "`y` is a parameter.")])
EVEN = question("Even", lambda n: n % 2 == 0)
ADDS = write_analysis(
    "Adds", lambda main: {b.var for b in calls(main, "add")}, Programs("branches")
)
ALL = [ADDS, SQUARES, VECTOR, INPUT, PROGRAM, ROWS, DOUBLE, FREE, EVEN]


@pytest.mark.parametrize(
    ("exercise", "blank"),
    [
        *((exercise, ...) for exercise in ALL),
        (SQUARES, ex.graph_pass(only_a_docstring)),
        (SQUARES, ex.graph_pass(not_implemented)),
        (VECTOR, not_implemented),
        (VECTOR, lambda sch: sch.get_loops("C")),
        (FREE, {...}),
        (DOUBLE, graph("return ...  # yours")),
    ],
)
def test_a_blank_says_so_and_fails_only_in_strict_mode(exercise, blank, monkeypatch):
    monkeypatch.setenv("EXPLORER_STRICT", "0")
    verdict = exercise.check(blank)
    assert verdict.status == "not attempted" and not verdict
    monkeypatch.setenv("EXPLORER_STRICT", "1")
    assert exercise.check(blank, strict=False).status == "not attempted"
    with pytest.raises(AssertionError, match="Not attempted") as caught:
        exercise.check(blank)
    assert isinstance(pickle.loads(pickle.dumps(caught.value)), ExerciseError)


@pytest.mark.parametrize("exercise", ALL, ids=repr)
@pytest.mark.parametrize("junk", [None, 3, "<b>", [], {"a": 1}, object(), np.ones((3, 3, 3)), int])
def test_junk_is_a_verdict_and_never_an_exception(exercise, junk):
    verdict = exercise.check(junk)
    assert not verdict and verdict.message and "<b><" not in verdict._repr_html_()


def test_a_pass_that_raises_is_shown_its_own_line():
    def broken(module):
        return 1 / 0

    verdict = SQUARES.check(broken)
    assert "ZeroDivisionError" in verdict.message and "return 1 / 0" in verdict.detail
    assert "must return a module" in SQUARES.check(lambda module: 3).message
    assert "SystemExit" in SQUARES.check(lambda module: exit()).message


def for_ever(_):
    while True:
        try:
            sum(range(100))
        except Exception:
            continue


@pytest.mark.parametrize("exercise", [SQUARES, VECTOR, ADDS])
def test_an_endless_loop_is_stopped(exercise, monkeypatch):
    monkeypatch.setattr(patience, "SECONDS", 0.1)
    verdict = exercise.check(for_ever)
    assert "never ends" in verdict.message and "test_exercises.py" in verdict.detail


def test_an_endless_loop_can_be_interrupted():
    def interrupted(module):
        threading.Timer(0.05, signal.raise_signal, [signal.SIGINT]).start()
        for_ever(module)

    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            SQUARES.check(interrupted)
    finally:
        signal.signal(signal.SIGINT, previous)


def test_writing_an_analysis():
    def shallow(main):
        return {b.var for b in main.bindings if b in calls(main, "add")}

    assert ADDS.check(lambda main: {b.var for b in calls(main, "add")}, strict=True)
    verdict = ADDS.check(shallow)
    assert "returns `set()`, and should return `{a}`" in verdict.message and "if flag" in str(
        verdict
    )
    assert len(calls(verdict.trace.source.after)) == 1


def test_a_program_to_be_mended_is_not_attempted_until_it_is_changed():
    broken = graph("return R.exp(y)")
    mend = write_program("Mend", like=np.exp, starter=broken)
    verdict = mend.check(f"\n{broken}")
    assert verdict.status == "not attempted" and "`y`" in verdict.message
    assert mend.check(graph("return R.exp(z)")).status == "wrong"
    assert mend.check(graph("return R.exp(x)"), strict=True)


def test_finding_an_input():
    for answer in (np.array([np.inf], "float32"), [np.nan], {"x": [1.0, -1.0]}, ([np.inf],)):
        assert INPUT.check(answer, strict=True).trace is not None
    assert "does the same" in INPUT.check([1.0, 2.0]).message
    assert "needs a value for `x`" in INPUT.check({}).message


def test_inputs_that_were_cut_down_are_shown():
    verdict = INPUT.check([1.0, 1.0, 1.0, 1.0, np.nan])
    assert "cut down from yours" in verdict.message and "nan" in verdict.detail
    assert len(verdict.inputs["x"]) == 5
    assert "cut down" not in INPUT.check([np.nan]).message


def test_finding_a_program():
    assert PROGRAM.check(ZERO, strict=True).inputs
    assert "as it is" in PROGRAM.check(graph("return R.exp(x)")).message
    assert "still does" in PROGRAM.check(ZERO.replace("float32", "int32").replace(".0", "")).message
    assert "R.nonsense" in PROGRAM.check(graph("return R.nonsense(x)")).detail


def test_scheduling():
    def vectorize(sch, lanes=8):
        _, j, k = sch.get_loops("C")
        _, inner = sch.split(j, [None, lanes])
        sch.reorder(k, inner)
        sch.vectorize(inner)

    assert VECTOR.check(vectorize, strict=True)
    vectorize(narrow := ex.Schedule(VECTOR.program), 4)
    verdict = VECTOR.check(narrow)
    assert verdict.message == "No vector." and len(verdict.trace) == 3
    assert "same total" in VECTOR.check(lambda sch: sch.parallel(sch.get_loops("C")[2])).message
    vectorize(other := ex.Schedule(ex.parse(MATMUL.replace("] * B", "] + B"))))
    assert "not of the exercise" in VECTOR.check(other).message


def reduced(reducer, axis=1):
    n, m = te.var("n"), te.var("m")
    A = te.placeholder((n, m), "float32", name="A")
    k = te.reduce_axis((0, A.shape[axis]), name="k")
    S = te.compute(
        (A.shape[1 - axis],), lambda i: reducer(A[(i, k) if axis else (k, i)], axis=k), "S"
    )
    return [A, S]


def test_writing_a_tensor_expression():
    assert ROWS.check(reduced(te.sum), strict=True)
    assert "Its result at [0]" in ROWS.check(reduced(te.max)).message
    assert "the shape (2,), and should have (1,)" in ROWS.check(reduced(te.sum, 0)).message
    assert "not those that were asked for" in ROWS.check(graph("return x")).message
    assert loops(ex.Schedule(te.create_prim_func(reduced(te.sum))), "S")[0] == ("n", "serial")


def test_writing_a_program_does_not_show_the_solution():
    assert DOUBLE.check(graph("return R.add(x, x)  # ...").replace("main", "twice"), strict=True)
    verdict = DOUBLE.check(graph("return R.subtract(x, x)"))
    assert verdict.status == "wrong" and "multiply" not in str(verdict)
    assert "It should take (x:" in DOUBLE.check(graph("return R.add(x, y)", params="xy")).message
    product = graph('return R.multiply(R.const(2.0, "float32"), x)')
    assert DOUBLE.check(product).message == "It multiplies."


def test_predicting():
    assert all(FREE.check(answer) for answer in ({"w", "x"}, ["x", "w"], "w, x"))
    assert FREE.check("x y w").message == "`y` is a parameter."
    assert FREE.check({"x", "q"}).message == "`q` does not belong. 1 is missing."
    main = ex.parse(graph("a = R.exp(x)", "return a"))["main"]
    assert predict("Vars", lambda: set(ex.analysis.free_vars(main.bindings[0].value))).check("x")
    assert predict("Shape", ("n * 2", 4)).check(["n*2", 4])
    assert predict("None", set()).check({})
    assert predict("Count", 3).check(4).message == "It is not `4`."
    assert "True or False" in predict("Pure?", True).check("yes").message
    assert predict("Kinds", {"a": 1, "b": 2}).check({"a": 1}).message == "Look again at `b`."


def test_a_goal_may_assert():
    def goal(n):
        if n < 0:
            raise AssertionError("Too small.")

    assert question("Sign", goal).check(-1).message == "Too small."
    assert question("Sign", goal).check(1) and EVEN.check(2) and not EVEN.check(1)


@pytest.mark.parametrize(
    "define",
    [
        lambda: Programs("branchs"),
        lambda: Programs(count=0),
        lambda: write_pass("T", None),
        lambda: write_pass("T", print, None),
        lambda: write_pass("T", print, ["text"]),
        lambda: write_pass("T", print, Programs(plant="R.nonsense({a})")),
        lambda: write_program("T"),
    ],
)
def test_a_lecturers_mistake_is_an_error_when_the_exercise_is_defined(define):
    with pytest.raises(ex.ExplorerError):
        define()
