"""DeadCodeElimination."""

import pytest

import explorer as ex
from explorer.passes import DeadCodeElimination
from tests.support.passes import BUMP, COPY, check, main, module

DCE = DeadCodeElimination()
HELPER = (
    "@R.function(private=True)\ndef helper(v: V):\n"
    "    r = R.call_tir(Module.copy, (v,), V)\n    return r"
)


@pytest.mark.parametrize(
    ("before", "after", "remarks"),
    [
        ("a = R.exp(x)\nb = R.exp(a)", "", ["removed a: unused", "removed b: unused"]),
        ("with R.dataflow():\n a = R.exp(x)\n R.output(a)", "", ["removed a: unused"]),
        ('a = R.exp(x)\nb = R.call_packed("f", a)', None, ["kept b: impure"]),
        ("a = R.exp(x)\nb = R.match_cast(a, V)", None, ["kept b: checks"]),
        ('a = R.builtin.alloc_tensor(R.shape([3]), "float32", 0)', "", ["removed a: unused"]),
        ("if R.const(True):\n r = R.exp(x)\nelse:\n r = y", "", ["removed r: unused"]),
        (
            'if R.const(True):\n a = R.exp(x)\n p = R.call_packed("f")\n r = x\nelse:\n r = y',
            'if R.const(True):\n p = R.call_packed("f")\n r = x\nelse:\n r = y',
            ["removed a: unused", "kept p: impure", "kept r: impure"],
        ),
        ("@R.function\ndef f(v: V) -> V:\n r = R.exp(v)\n return r", "", ["removed f: unused"]),
        (
            '@R.function(pure=False)\ndef f(v: V):\n r = R.call_packed("f", v)\n return r',
            None,
            ["kept f: holds effects"],
        ),
    ],
)
def test_bindings(before, after, remarks):
    def whole(body):
        return None if body is None else main(f"{body}\nreturn x", options="pure=False")

    check(DCE, whole(before), whole(after), remarks)


def test_what_only_a_dead_function_captures_is_dead_too():
    before = main("a = R.exp(x)\n@R.function\ndef f() -> V:\n r = f()\n return a\nreturn x")
    check(DCE, before, main("return x"), ["removed a: unused", "removed f: unused"], like_tvm=False)


def test_a_variable_that_only_a_type_mentions_is_live():
    body = 's = R.shape_of(x)\na = R.call_pure_packed("f", ty_args=R.Tensor(s))\nreturn a'
    check(DCE, main(body, "x: R.Tensor(ndim=1)"), like_tvm=False)


def test_a_write_in_place_stays():
    body = "a = R.exp(x)\nb = R.call_tir_inplace(Module.bump, (a,), [0], V)\nreturn a"
    check(DCE, [BUMP, main(body)], None, ["kept b: overwrites"], like_tvm=False)


def test_functions_go_once_their_last_call_has():
    before = [COPY, HELPER, main("a = Module.helper(x)\nreturn x")]
    remarks = ["removed a: unused", "removed copy: unreachable", "removed helper: unreachable"]
    check(DCE, before, main("return x"), remarks)
    check(DeadCodeElimination(["helper"]), before, [COPY, HELPER, main("return x")], remarks[:1])


def test_kernels_keep_the_kernels_they_call():
    caller = """
        @T.prim_func(s_tir=True)
        def outer(a: T.Buffer((3,), "float32")):
            Module.bump(a)
    """
    check(DCE, [BUMP, COPY, caller], [BUMP, caller], ["removed copy: unreachable"], like_tvm=False)


@pytest.mark.parametrize(("entries", "words"), [(["mian"], "no function"), ("main", "a list")])
def test_bad_entries(entries, words):
    with pytest.raises(ex.PassError, match=words):
        DeadCodeElimination(entries)(ex.parse(module(main("return x"))))
