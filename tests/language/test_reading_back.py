"""Whatever can be built or read must print as text that reads back, here and in TVM."""

import numpy as np
import pytest
from tvm import relax

import explorer as ex
from explorer.script.ir_builder import IRBuilder
from explorer.script.ir_builder import ir as I
from explorer.script.ir_builder import relax as R
from tests.support.oracle import assert_same_as_tvm, tvm_parse
from tests.support.passes import BUMP, COPY, assert_agrees_with_tvm, main, module

LABELLED = '@R.function\ndef f(v: V):\n    return (v, R.str("a"))'
CALLER = main("a = Module.f(x)\nreturn a")
IDENTITY = ex.parse(module(main("return x")))["main"]


@pytest.mark.parametrize(
    "functions",
    [
        [LABELLED, CALLER],
        main('@R.function\ndef f():\n return (x, (R.str("a"),))\na = f()\nreturn a[0]'),
        main('return R.str("a")'),
    ],
)
def test_strings_in_results_print_so_that_tvm_reads_them(functions):
    ours = ex.parse(text := module(functions))
    assert_same_as_tvm(ours, tvm_parse(text))
    ex.assert_structural_equal(ex.parse(ours.script()), ours)


def test_a_call_of_a_later_function_keeps_its_string():
    ours = ex.parse(module([CALLER, LABELLED.replace(":\n", " -> R.Tuple(V, I.StringType()):\n")]))
    ex.assert_structural_equal(ex.parse(ours.script()), ours)


def test_the_axes_of_tvms_adaptive_pooling_print_as_tvm_has_them():
    body = "return R.nn.adaptive_avg_pool2d(x, output_size=[3, 2])"
    text = module(main(body, 'x: R.Tensor((1, 2, 7, 4), "float32")'))
    theirs = relax.transform.LegalizeOps()(tvm_parse(text))
    assert_agrees_with_tvm(ours := ex.parse(theirs.script()), theirs)
    ex.assert_structural_equal(ex.parse(ours.script()), ours)


def in_a_frame(name):
    with IRBuilder(), R.function():
        R.func_name(name)
        R.func_ret_value(R.arg("x", R.Tensor()))


def declared(name):
    with IRBuilder(), I.ir_module():
        I.decl_function(name, IDENTITY)


def opened(name):
    with ex.BlockBuilder().function(name, []):
        pass


def added(name):
    ex.BlockBuilder().add_func(IDENTITY, name)


@pytest.mark.parametrize("name", ["a b", "class", "1st", "ﬁ", 3])
@pytest.mark.parametrize("build", [in_a_frame, declared, opened, added])
def test_a_function_name_that_no_script_can_spell_is_refused(build, name):
    with pytest.raises(ex.ExplorerError, match="needs a name"):
        build(name)


@pytest.mark.parametrize(
    ("call", "type", "message"),
    [
        ("call_tir(Module.copy, (x,), V)", 'R.Tensor(dtype="float32")', "parameter 1"),
        ("call_tir(Module.copy, (x,), V)", "R.Tensor((3,))", "parameter 1"),
        ("call_tir(Module.copy, (x,), V)", "R.Any", "parameter 1"),
        ("call_tir(Module.copy, (x,), R.Tensor((3,)))", "V", "parameter 2"),
        ("call_tir(Module.copy, x, V)", "R.Tuple(V)", "written out"),
        ("call_tir_inplace(Module.bump, x, [0], V)", "R.Tuple(V)", "written out"),
        ('call_dps_packed("f", x, V)', "R.Tuple(V)", "written out"),
        ("make_closure(Module.copy, x)", "R.Tuple(V)", "written out"),
    ],
)
def test_arguments_that_tvm_refuses_are_refused(call, type, message):
    text = module([BUMP, COPY, main(f"return R.{call}", f"x: {type}")])
    with pytest.raises(ex.ParseError, match=message):
        ex.parse(text)
    with pytest.raises(Exception, match=r"well-formed|Expected `ir\.Tuple`"):
        tvm_parse(text)


def test_a_starred_tuple_passes_its_fields():
    text = module([COPY, main("return R.call_tir(Module.copy, (*x,), V)", "x: R.Tuple(V)")])
    assert ex.interpret(ex.parse(text), (np.ones(3, "float32"),)).tolist() == [1, 1, 1]


def test_arguments_go_by_position():
    make = ex.parse(module(main("@R.function\ndef f(v: V):\n return v\nreturn f", "")))
    with pytest.raises(ex.RunError, match="`v=` is a keyword"):
        ex.interpret(make)(v=np.ones(3, "float32"))


SCRATCH = "@T.prim_func\ndef f():\n    a = T.alloc_buffer((4,), {})\n    a[0] = 1"


def test_hints_on_where_to_place_a_buffer_are_dropped():
    hints = 'annotations={"buffer_allocated_addr": [], "buffer_data_alignment": 64}'
    ex.assert_structural_equal(ex.parse(SCRATCH.format(hints)), ex.parse(SCRATCH.format("")))


@pytest.mark.parametrize(
    ("keyword", "message"),
    [
        ('annotations={"volatile": True}', "The annotation `volatile` on a buffer"),
        ("colour=1", "T.alloc_buffer got an unexpected keyword argument 'colour'"),
    ],
)
def test_other_keywords_of_a_buffer_are_refused_by_name(keyword, message):
    with pytest.raises(ex.ParseError, match=f"^{message}"):
        ex.parse(SCRATCH.format(keyword))
