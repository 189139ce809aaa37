"""Any name or string that a user chooses stays text, wherever the program is shown or compiled.

tests/browser has the same for the live widget and for the saved page.
"""

import json
import re
from html.parser import HTMLParser
from xml.etree import ElementTree

import numpy as np
import pytest

import explorer as ex
from explorer import te
from explorer.script.ir_builder import IRBuilder
from explorer.script.ir_builder import ir as I
from explorer.script.ir_builder import relax as R
from explorer.script.ir_builder import tir as T
from explorer.script.printer import highlight, listing
from explorer.views.graph.layout import run_graphviz
from tests.support.sweeps import sampled
from tests.support.widget_programs import MARKUP

IN_LLVM = 'x"\n}\ndefine void @injected() {\n ret void ; %0 !dbg \\22'
NAMES = [MARKUP, IN_LLVM, "a b", "", "1", "class", "None", "R", "cls", "main", "a.b", "é", "ﬁ"]
NAMES += ["名前", "'", '"""', "\\", "{}", "%s", "\0\x1b\r\u2028", "__debug__", "x" * 3000]
X = np.arange(4, dtype="float32")


def built_with_frames(text):
    """`text` names all that may have any name, and is every string."""
    with IRBuilder() as lone, T.prim_func():
        T.func_attr({text: text})
        n = T.arg(text, T.int64)
        A, B = (T.arg(text, T.Buffer((n,), "float32")) for _ in range(2))
        T.Assert(n > 0, text)
        with T.serial(n, annotations={text: text}) as i, T.sblock(text):
            v = T.axis.spatial(n, i)
            T.sblock_attr({text: [text]})
            with T.attr(text, text, text):
                B[v] = A[v] * 2
    with IRBuilder() as builder, I.ir_module(text):
        I.module_attrs({text: {text: text}})
        kernel = I.decl_function("double", lone.get())
        I.def_function("double", lone.get())
        with R.function():
            R.func_name("main")
            R.func_attr({text: text})
            type = R.Tensor((size := te.var(text),), "float32")
            x = R.arg(text, type)
            with R.function() as local:
                R.func_ret_value(R.emit(R.abs(R.arg(text, type)), name=text))
            R.emit(R.str(text), name=text)
            y = R.emit(R.call_tir(kernel, (size, local.var(x)), type), name=text)
            R.func_ret_value(y)
    return builder.get()


def built_with_blocks(text):
    def double(x):
        k = te.reduce_axis((0, 2), f"r{text}")
        return te.compute(x.shape, lambda i: te.sum(x[i], axis=k), name=text)

    builder, x = ex.BlockBuilder(), ex.Var(text, R.Tensor((te.var(text),), "float32"))
    with builder.function("main", [x], attrs={text: text}):
        y = builder.emit_te(double, builder.emit(R.abs(x), text))
        builder.emit_func_output(builder.emit(y, text))
    return builder.get()


BUILDERS = pytest.mark.parametrize("build", [built_with_frames, built_with_blocks])


@BUILDERS
@pytest.mark.parametrize("text", [*NAMES, "\ud800"], ids=lambda text: ascii(text)[:20])
def test_what_is_built_reads_back(build, text):
    module = build(text)
    ex.assert_structural_equal(ex.parse(module.script().encode().decode()), module)


@pytest.mark.parametrize("text", ["a b", "", "class", "ﬁ", "a.b", 1])
def test_a_functions_name_must_be_one_that_a_script_can_spell(text):
    for frame, name in ((R.function, R.func_name), (T.prim_func, T.func_name)):
        with pytest.raises(ex.ParseError, match="name"), IRBuilder(), frame():
            name(text)
            if frame is R.function:
                R.func_ret_value(R.const(1))
    with pytest.raises(ex.ParseError, match="name"), ex.BlockBuilder().function(text):
        pass
    with pytest.raises(ex.ParseError, match="name"), IRBuilder(), R.function():
        R.func_attr({"global_symbol": text})
        R.func_ret_value(R.const(1))


def test_a_number_will_do_for_a_name():
    builder, x = ex.BlockBuilder(), ex.Var(1, R.Tensor((4,), "float32"))
    with builder.function("main", [x]):
        builder.emit_func_output(builder.emit(R.abs(x), 2))
    assert "v2: " in builder.get().script()


@BUILDERS
@pytest.mark.parametrize("text", sampled(NAMES, NAMES[:2]), ids=lambda text: ascii(text)[:20])
def test_it_is_text_in_llvm_ir_dot_svg_and_html(build, text, tmp_path):
    trace = ex.explore(build(text))
    for step in (trace.source, trace.last):
        assert step.run(X).tolist() == [0, 2, 4, 6]
        assert not re.search(r"(?m)^define .*@injected", step.executable.llvm)
    assert not re.search(r"(?m)^\s*(define|ret void)", trace.assembly())

    pane, plain = trace.last.graph, ex.explore(build("plain")).last.graph
    drawn, wanted = (json.loads(run_graphviz(x.source)) for x in (pane, plain))
    assert [len(drawn[k]) for k in ("objects", "edges")] == [
        len(wanted[k]) for k in ("objects", "edges")
    ]
    assert svg_tags(pane.svg()) == svg_tags(plain.svg())
    for shown in (trace.widget(), trace.last.diff, trace.last.shapes):
        assert not {"script", "text"} & set(tags := html_tags(shown.static_html()))
        assert "onerror" not in tags
    assert "img" not in html_tags(highlight(listing(trace.source.after)))


def svg_tags(text):
    return {element.tag for element in ElementTree.fromstring(text).iter()}


def html_tags(text):
    """The names of the elements, and of their attributes."""
    found, parser = [], HTMLParser()
    parser.handle_starttag = lambda tag, attributes: found.extend([tag, *dict(attributes)])
    parser.feed(text.encode().decode())
    return found


def test_printing_mends_an_exported_name_and_keys_that_are_not_strings():
    builder, x = ex.BlockBuilder(), ex.Var("x", R.Tensor((4,), "float32"))
    with builder.function("main", [x], attrs={1: {2: 3}}):
        builder.emit_func_output(builder.emit(R.abs(x)))
    function = builder.get()["main"].with_attr("global_symbol", "a b")
    for program in (function, ex.Module({"a b": function})):
        read = ex.parse(program.script())
        assert read["a_b"].attrs == {"1": {"2": 3}, "global_symbol": "a_b"}
        assert ex.interpret(read, -X).tolist() == X.tolist()
