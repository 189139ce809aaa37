"""The structure that comes with the text."""

import sys

import pytest

import explorer as ex
from explorer.ir.loop_walk import all_statements
from explorer.ir.walk import all_bindings
from explorer.script.printer import highlight, listing, text_of

TEXT = """n = TypeVar("n")
@I.ir_module
class Module:
    @T.prim_func(s_tir=True)
    def copy(A: T.Buffer((n, 4), "float32"), B: T.Buffer((n, 4), "float32")):
        for i, j in T.grid(n, T.int64(4)):
            with T.sblock("<b>"):
                vi, vj = T.axis.remap("SS", [i, j])
                T.reads(A[vi, vj])
                T.writes(B[vi, vj])
                B[vi, vj] = A[vi, vj]

    @R.function
    def main(x: R.Tensor((n, 4), dtype="float32")) -> R.Tensor((n, 4), dtype="float32"):
        cls = Module
        with R.dataflow():
            a: R.Tensor((n, 4), dtype="float32") = R.nn.softmax(x, axis=-1)
            b: R.Tensor((n, 4), dtype="float32") = R.nn.softmax(x, axis=-1)
            c: R.Tensor((n, 4), dtype="float32") = R.nn.softmax(b, axis=0)
            d: R.Tensor((n, 4), dtype="float32") = R.call_tir(cls.copy, (c,), out_ty=R.Tensor((n, 4), dtype="float32"))
            R.output(d)
        return d
"""  # noqa: E501


@pytest.fixture(scope="module")
def module():
    return ex.parse(TEXT)


def test_printed_text_is_printed_again_as_it_was(module):
    assert module.script().endswith("\n\n" + TEXT)


def test_every_node_has_a_main_line_that_knows_its_source(module):
    lines = listing(module)
    for node in (*all_bindings(module["main"].body), *all_statements(module["copy"].body)):
        line = lines.lines[lines.lines_of(node.id)[0]]
        assert line.text == TEXT.split("\n")[node.span.line - 1] and line.span == node.span


def test_keys_are_unique_and_outlive_a_pass(module):
    before = {line.key: line.text for line in listing(module).lines}
    after = {
        line.key: line.text for line in listing(ex.passes.EliminateCommonSubexpr()(module)).lines
    }
    assert len(before) == len(listing(module).lines) and list(before) == list(after)
    assert [after[key].split()[0] for key in after if after[key] != before[key]] == ["b:", "c:"]


def test_keys_are_unique_even_if_a_function_is_in_the_module_twice(module):
    lines = listing(ex.Module({"a": module["copy"], "b": module["copy"]})).lines
    assert len({line.key for line in lines}) == len(lines)


def test_names_point_to_what_they_name(module):
    tokens = [token for line in listing(module, only="main").lines for token in line.tokens]
    b = module["main"].bindings[1].var
    assert [token.role for token in tokens if token.target is b] == ["definition", "use"]
    assert [token.target for token in tokens if token.role == "global"] == ["main", "copy"]


def test_folding_leaves_the_essentials(module):
    folded = ["".join(t.text for t in line.tokens if not t.fold) for line in listing(module).lines]
    assert {"a = R.nn.softmax(x)", "c = R.nn.softmax(b, axis=0)"} <= set(folded)
    assert "for i, j in T.grid(n, 4):" in folded
    assert not any("T.reads" in line for line in folded)


def test_comments_stay_comments(module):
    text = module.script(annotate=lambda b: "first\nx = 1" if b.var.name == "a" else None)
    assert "axis=-1)  # first x = 1\n" in text
    ex.assert_structural_equal(ex.parse(text), module)


def test_html_escapes_the_program(module):
    assert "&lt;b&gt;" in highlight(listing(module)) and "<b>" not in highlight(listing(module))


def test_show_prints_plainly_outside_a_notebook(module, capsys, monkeypatch):
    monkeypatch.delitem(sys.modules, "IPython", raising=False)
    module.show()
    assert capsys.readouterr().out == module.script()


def test_parts_print_on_one_line(module):
    binding = module["main"].bindings[2]
    assert text_of(binding.value) == "R.nn.softmax(b, axis=0)"
    assert text_of(binding.var.type) == 'R.Tensor((n, 4), dtype="float32")'
