"""RemoveUnusedParameters and RemoveUnusedOutputs."""

import explorer as ex
from explorer.passes import RemoveUnusedOutputs, RemoveUnusedParameters
from tests.support.oracle import tvm_parse
from tests.support.passes import assert_agrees_with_tvm, causes, check, main, module, tvm_pass


def helper(body, params):
    return main(body, params, "private=True").replace("main", "helper")


def test_a_parameter_goes_with_the_work_that_made_its_argument():
    check(
        RemoveUnusedParameters(),
        [helper("return b", "a: V, b: V"), main("e = R.exp(x)\nr = Module.helper(e, x)\nreturn r")],
        [helper("return b", "b: V"), main("r = Module.helper(x)\nreturn r")],
        [
            "removed a: unused",
            "kept y: public",
            "rewritten r: fewer arguments",
            "removed e: unused",
        ],
    )


def test_sizes_that_are_still_needed_are_passed_as_shapes():
    body = 'm, n = T.int64(), T.int64()\nr = R.zeros((m, n), "float32")\nreturn r'
    params = 'x: R.Tensor((2, 5), "float32")'
    check(
        RemoveUnusedParameters(),
        [helper(body, 'a: R.Tensor(("m", "n"))'), main("r = Module.helper(x)\nreturn r", params)],
        [
            helper(body, 'p: R.Shape(["n"]), q: R.Shape(["m"])'),
            main("r = Module.helper(R.shape([5]), R.shape([2]))\nreturn r", params),
        ],
        [
            *("removed a: unused", "added param_n: size needed", "added param_m: size needed"),
            "rewritten r: fewer arguments",
        ],
    )


def test_a_parameter_stays_if_a_caller_cannot_name_its_size():
    callee = helper('n = T.int64()\nreturn R.zeros((n,), "float32")', 'a: R.Tensor(("n",))')
    before = [callee, main("r = Module.helper(x)\nreturn r", "x: R.Tensor(ndim=1)")]
    check(RemoveUnusedParameters(), before, None, ["kept a: size unknown"], like_tvm=False)


def test_a_function_that_is_passed_around_keeps_its_parameters():
    caller = main("c = R.make_closure(Module.helper, (x,))\nreturn c", "x: V")
    before = [helper("return b", "a: V, b: V"), caller]
    check(RemoveUnusedParameters(), before, None, ["kept a: escapes"], like_tvm=False)


THREE = helper("a = R.exp(v)\nb = R.tanh(v)\nc = R.abs(v)\nreturn (a, b, c)", "v: V")


def narrowed(caller):
    text = module([THREE, main(f"t = Module.helper(x)\n{caller}")])
    outcome = RemoveUnusedOutputs().run(ex.parse(text))
    assert_agrees_with_tvm(outcome.after, tvm_pass(RemoveUnusedOutputs())(tvm_parse(text)))
    return outcome


def test_fields_are_renumbered():
    outcome = narrowed("p = t[2]\nq = t[0]\nreturn (p, q)")
    assert [var.name for var in outcome.after["helper"].body.result.fields] == ["a", "c"]
    assert causes(outcome)[0] == "rewritten helper: fewer outputs"
    assert {"rewritten t: fewer fields", "removed b: unused"} <= set(causes(outcome))


def test_a_single_survivor_is_returned_bare():
    assert narrowed("p = t[1]\nreturn p").after["helper"].body.result.name == "b"


def test_a_result_that_is_used_whole_keeps_every_field():
    outcome = narrowed("p = t[1]\nreturn (p, t)")
    assert outcome.after is outcome.before
    assert causes(outcome) == ["kept helper: used whole"]
