"""Two pipelines side by side."""

import pytest
import traitlets

import explorer as ex
from explorer import passes
from tests.support.asking import result_of
from tests.support.widget_programs import MARKUP, with_markup

PROGRAM = """
@R.function
def main(x: R.Tensor((8, 4), "float32")):
    a = R.exp(x)
    b = R.exp(x)
    c = R.add(a, b)
    d = R.negative(c)
    y = R.abs(d)
    return y
"""
CSE, TIDY, DCE = (
    passes.EliminateCommonSubexpr(),
    passes.CanonicalizeBindings(),
    passes.DeadCodeElimination(),
)
LOWER = [passes.LegalizeOps(), passes.AnnotateTIROpPattern()]
FUSE = [passes.FuseOps(), passes.FuseTIR()]


def compare(a, b, other=PROGRAM):
    return ex.compare(ex.explore(PROGRAM, a), ex.explore(other, b))


def ask(widget, op, stops, **arguments):
    return result_of(widget._answer(op, stops, arguments))


@pytest.mark.parametrize(
    ("a", "b", "parting", "same", "story"),
    [
        ([CSE], [DCE, CSE], None, True, "the same programs"),
        ([CSE, TIDY], [CSE], ["Canonicalize", None], False, "B changes nothing more"),
        ([CSE, TIDY], [CSE, DCE], None, True, "the same programs"),
        ([CSE, TIDY, *LOWER], [*LOWER, CSE, TIDY], ["CSE", "Legalize"], True, "but end in the"),
        ([], [], None, True, "the same programs"),
    ],
)
def test_where_they_part(a, b, parting, same, story):
    both = compare(a, b)
    assert (both.parting and [step and step.label for step in both.parting]) == parting
    assert both.same_result == same and story in repr(both).split("\n")[0]


def test_different_programs_part_at_the_source():
    both = compare([CSE], [CSE], PROGRAM.replace("R.abs", "R.sqrt"))
    assert both.parting == (both.a.source, both.b.source)
    assert "-     y = R.abs(d)\n+     y = R.sqrt(d)" in repr(both)
    assert "y = R.sqrt(d)" in repr(both.step("CSE", "Source").diff)


def test_the_measures_of_any_two_steps():
    widget = compare([*LOWER, *FUSE], [*LOWER, passes.StaticPlanBlockMemory()]).widget()
    assert (widget.step, widget.step_b) == (3, 3)

    def measures(*stops):
        return {m["label"]: m["values"] for m in ask(widget, "measures", [*stops])["measures"]}

    tensor = 8 * 4 * 4
    assert measures(4, 0) == {"bindings": [1, 5], "kernels": [1, 0], "memory": [tensor, 5 * tensor]}
    assert measures(3, 3)["memory"] == [None, 4 * tensor]  # `d` takes the place of `a`
    assert all(seconds > 0 for seconds in ask(widget, "time", [4, 0])["seconds"])


def test_kernels_that_were_made_twice_count_as_unchanged():
    widget = compare(LOWER, [CSE, TIDY, *LOWER]).widget()
    sections = ask(widget, "diff", [2, 4])["sections"]
    assert [section["name"] for section in sections if section["status"] != "same"] == ["main"]


def test_each_rail_has_its_own_trait():
    widget = compare([CSE], [DCE, TIDY, CSE]).widget()
    widget.step, widget.step_b = "Source", "Canonicalize"
    assert (widget.step, widget.step_b) == (0, 2)
    with pytest.raises(traitlets.TraitError, match="no step 2"):
        widget.step = 2


def test_the_picture_shows_both_and_keeps_text_as_text():
    both = ex.compare(ex.explore(with_markup(), [CSE]), ex.explore(with_markup(), []))
    html = both.widget().static_html()
    assert "B changes nothing more" in html and "<b>A</b>" in html
    assert "<img" in MARKUP and "<img" not in html


def test_only_traces_are_compared():
    with pytest.raises(ex.ExplorerError, match="Expected a trace, but got Module"):
        ex.compare(ex.explore(PROGRAM, []), ex.parse(PROGRAM))
