"""DeadCodeElimination."""

import re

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


@pytest.mark.parametrize(
    ("inside", "after", "remarks"),
    [
        ("return a", "a = R.exp(x)\nreturn x", ["removed f: unused"]),
        (
            "r = R.exp(a)\n return x",
            "return x",
            ["removed a: unused", "removed r: unused", "removed f: unused"],
        ),
        ("r = f()\n return r", "@R.function\ndef f() -> V:\n r = f()\n return r\nreturn x", None),
    ],
)
def test_the_result_of_a_local_function_counts_as_a_use(inside, after, remarks):
    before = main(f"a = R.exp(x)\n@R.function\ndef f() -> V:\n {inside}\nreturn x")
    check(DCE, before, main(after), remarks or ["removed a: unused"])


def test_a_variable_that_only_a_type_mentions_is_live():
    body = 's = R.shape_of(x)\na = R.call_pure_packed("f", ty_args=R.Tensor(s))\nreturn a'
    check(DCE, main(body, "x: R.Tensor(ndim=1)"), like_tvm=False)


def bumping(body):
    body = re.sub(r"BUMP\((\w+)\)", r"R.call_tir_inplace(Module.bump, (\1,), [0], V)", body)
    return [BUMP, main(f"a = R.exp(x)\n{body}", options="pure=False")]


@pytest.mark.parametrize(
    "body",
    [
        "b = BUMP(a)\nreturn a",
        "b = BUMP(x)\nreturn a",
        "t = (a, a)\nb = BUMP(a)\nreturn t",
        "c = a\nb = BUMP(c)\nd = R.exp(a)\nreturn d",
        "c = BUMP(a)\nb = BUMP(c)\nreturn a",
        'c = R.call_packed("keep", a)\nb = BUMP(a)\nreturn c',
        "@R.function\ndef f() -> V:\n return a\nb = BUMP(a)\nc = f()\nreturn c",
        "if R.const(True):\n c = a\nelse:\n c = x\nb = BUMP(c)\nreturn y",
    ],
)
def test_a_write_that_can_be_seen_stays(body):
    check(DCE, bumping(body), None, ["kept b: overwrites"], like_tvm=False)


def test_a_write_that_nothing_can_see_goes():
    before = bumping("d = R.exp(a)\nb = BUMP(a)\nc = BUMP(b)\nreturn d")
    remarks = ["removed b: unused", "removed c: unused", "removed bump: unreachable"]
    check(DCE, before, bumping("d = R.exp(a)\nreturn d")[1], remarks)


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
