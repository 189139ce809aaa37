"""Half of a surrogate pair is no UTF-8, which is all that Jupyter can send. It is shown escaped."""

import json
import re
from dataclasses import replace
from itertools import count
from unittest.mock import patch

import numpy as np
import pytest

import explorer as ex
from explorer import te
from explorer.script import relax as R
from explorer.widgets.saved import SAVED
from tests.limits.test_names import X, built_with_blocks, built_with_frames

ODD, SHOWN = "n\ud800", "n\\ud800"
STRINGS = r"""
@R.function(pure=False)
def main(x: R.Tensor(("n",), "float32"), c: R.Tensor((), "bool")):
    R.func_attr({"n\ud800": "n\ud800"})
    R.print(R.str("n\ud800"), format="n\ud800 {}")
    R.assert_op(c, format="n\ud800")
    return R.abs(R.call_packed("n\ud800", x, ty_args=R.Tensor(("n",), "float32")))
"""


def from_text(name):
    ex.register_func(name, np.negative)
    return ex.parse(STRINGS, filename=name)


@pytest.fixture(scope="module", params=[built_with_frames, built_with_blocks, from_text])
def trace(request):
    passes = [ex.passes.InferShapes(), ex.passes.LegalizeOps(), ex.passes.DeadCodeElimination()]
    return ex.explore(request.param(ODD), passes)


def as_sent(message):
    return json.loads(json.dumps(message, ensure_ascii=False).encode())


class Page:
    """The other end of a widget's connection."""

    def __init__(self, widget):
        self.widget, self._ids = widget, count()
        self.state = as_sent(widget.get_state())

    def ask(self, op, stop=0, **arguments):
        request = {"id": next(self._ids), "op": op, "stop": stop, "arguments": arguments}
        with patch.object(self.widget, "_send") as send:
            self.widget._handle_custom_msg(as_sent(request), [])
        reply = [as_sent(call.args[0]) for call in send.call_args_list][-1]["content"]
        assert "Traceback" not in reply.get("error", ""), reply["error"]
        return reply.get("result")


def test_the_widget_can_send_every_view(trace):
    page = Page(trace.widget())
    for part, save in SAVED.items():
        for stop in (0, 2) if "other processors" not in part else ():

            def ask(op, stop=stop, depends_on=None, **arguments):
                return page.ask(op, stop, **as_sent(page.widget._wire.outward(arguments)))

            save(ask, trace, stop)
    for op in ("bench", "python", "llvm_passes"):
        page.ask(op)
    assert page.ask("shapes")["rows"]
    Page(ex.compare(trace, trace).widget())


def test_a_name_that_the_page_sends_back_is_known():
    page = Page(ex.explore(built_with_blocks(ODD), []).widget())
    key = page.ask("shapes")["rows"][0]["key"]
    assert key == f"main.{SHOWN}" and page.ask("explanation", function="main", key=key, axis=0)
    page.widget.set_state({"selection": key})
    assert page.widget.selection == f"main.{ODD}"
    assert as_sent(page.widget.get_state())["selection"] == key


@pytest.mark.filterwarnings("ignore:.* has no shape rule")
def test_all_that_a_cell_can_show_is_utf8(trace, tmp_path):
    source, analysis = trace.source.after, ex.shapes.of(trace.source.after)
    analysis.infer_all()
    x, y = source["main"].params[0], source["main"].bindings[-1].var
    panes = [trace.pane(name) for name in ("diff", "graph", "shapes", "run", "code")]
    shown = [source, trace, *trace, *panes, trace.widget(), ex.compare(trace, trace)]
    shown += [trace.verify(effort=0.1), trace.history(y.name)]
    shown += [analysis, analysis[x], analysis.explain(y, 0), *analysis.constraints]
    for thing in shown:
        for form in ("__repr__", "__str__", "_repr_html_", "static_html"):
            assert "\ud800" not in getattr(thing, form, str)(), (type(thing), form)
    for text in (panes[1].source, panes[1].svg(), trace.last.executable.llvm, trace.assembly()):
        assert not [line for line in text.splitlines() if "\ud800" in line]
    with patch("explorer.widgets.gathering.SAVED", {"changes": SAVED["changes"]}):
        trace.save(tmp_path / "page.html")


def test_it_is_shown_as_python_would_write_it(capsys):
    assert SHOWN in repr(ex.explore(built_with_blocks(ODD), []).source.shapes)
    assert SHOWN in repr(te.placeholder((4,), name=ODD))
    assert SHOWN in repr(te.reduce_axis((0, 2), ODD))
    with pytest.warns(UserWarning, match=re.escape(SHOWN)):
        ex.shapes.of(from_text(ODD)).infer_all()
    with pytest.raises(ex.RunError) as failure:
        ex.interpret(from_text(ODD), X, False)
    assert capsys.readouterr().out == f"{SHOWN} {SHOWN}\n"
    assert str(failure.value).startswith(f"{SHOWN}\n --> {SHOWN}, line 6")
    "".join(failure.value._render_traceback_()).encode()


def test_a_report_of_an_unbound_variable_is_utf8():
    function = built_with_blocks("x")["main"]
    broken = replace(function, params=(ex.Var(ODD, R.Tensor((4,), "float32")),) * 2)
    assert SHOWN in repr(ex.analysis.well_formed(ex.Module({"main": broken})))


@pytest.mark.parametrize("text", [f"# {ODD}\n{STRINGS}", STRINGS.replace("abs", ODD)])
def test_a_text_that_holds_one_is_refused(text):
    with pytest.raises(ex.ParseError, match="not valid Python") as failure:
        ex.parse(text)
    str(failure.value).encode()
