"""The analyses, the sliders, the lone panes, and programs that try the explorer's limits."""

import re

import pytest
from playwright.sync_api import expect

from tests.support.lab import PATIENCE, go_to
from tests.support.widget_programs import CONTROL, MARKUP, SIZES, chain, with_markup

pytestmark = pytest.mark.browser
expect.set_options(timeout=PATIENCE / 2)

CELLS = {
    "control": f"trace = ex.explore({CONTROL!r}, cse)\nwidget = trace.widget()\nwidget",
    "sizes": f"ex.explore({SIZES!r}, [])",
    "markup": f"ex.explore({with_markup()!r}, cse)",
    "large": "large = ex.explore(chain, cse).widget()\nlarge",
    "diff": "trace[0].diff",
    "graph": "ipywidgets.VBox([trace[0].graph])",
    "shapes": "trace[0].shapes",
}


@pytest.fixture(scope="module")
def widgets(lab):
    (lab.folder / "chain.txt").write_text(chain(10_000))
    setup = "import ipywidgets, explorer as ex\ncse = [ex.passes.EliminateCommonSubexpr()]"
    lab.run("panels.ipynb", setup, "chain = ex.load('chain.txt')", *CELLS.values())
    return {name: lab.explorer(index) for index, name in enumerate(CELLS)}


def test_the_analyses_of_a_branch_and_of_a_local_function(widgets):
    widget = widgets["control"]
    names = lambda kind: widget.locator(f".xp-names.is-{kind} .xp-token")  # noqa: E731

    widget.locator('.xp-line[data-key="main.y/else"]', has_text="else:").last.click()
    expect(names("free")).to_have_text(["a"])
    expect(widget.locator(".xp-line.is-impure")).to_contain_text("p = R.call_packed")
    expect(widget.locator(".xp-line .is-free")).to_have_text(["a", "a"])

    widget.get_by_role("button", name="then", exact=True).click()
    expect(names("free")).to_have_text(["a", "inner"])
    expect(widget.locator(".xp-line.is-impure")).to_have_count(0)

    widget.locator('.xp-node[data-key="main.inner"]').click()
    expect(names("free")).to_have_text(["x", "w"])
    expect(names("bound")).to_contain_text(["inner", "z", "again", "s"])


def test_the_traits_follow_the_page_and_drive_it(lab, widgets):
    widget = widgets["control"]
    widget.locator('.xp-node[data-key="main.u"]').click()
    expect(widget.locator(".xp-scope")).to_have_attribute("data-scope", "main.u")
    assert lab.evaluate("print(widget.step, widget.selection)") == "1 main.u"

    lab.evaluate("widget.step, widget.selection = 'Source', 'main.a'")
    expect(widget).to_have_attribute("data-step", "0")
    expect(widget.locator(".xp-line.is-selected")).to_contain_text("a = R.matmul")


def test_a_slider_changes_shapes_constraints_and_the_run(widgets):
    widget = widgets["sizes"]
    go_to(widget, "Source", "Shapes & run")
    now = widget.locator('.xp-line[data-key="main.lv3"] .xp-now')
    expect(now).to_have_text("6 × 32")
    expect(widget.locator('[data-size="n"] .is-breaking')).to_have_count(8)
    widget.get_by_role("button", name="Run this step").click()
    expect(widget.locator(".is-large figcaption")).to_contain_text("6 × 32")

    slider = widget.get_by_role("slider", name="n")
    slider.press("ArrowRight")
    expect(widget.locator(".xp-constraint.is-broken")).to_contain_text("% 2 == 0")
    expect(widget.locator(".xp-result .xp-error")).to_contain_text("line 7")

    slider.press("ArrowRight")
    expect(now).to_have_text("7 × 32")
    expect(widget.locator(".xp-constraint.is-broken")).to_have_count(0)
    expect(widget.locator(".is-large figcaption")).to_contain_text("7 × 32")


def test_a_dimension_explains_itself(widgets):
    widget = widgets["sizes"]
    go_to(widget, "Source", "Shapes & run")
    dimension = widget.locator('.xp-line[data-key="main.lv2"] .xp-dimension').first
    dimension.click()
    expect(widget.locator(".xp-explanation")).to_contain_text(re.compile("concat.*line 5"))
    dimension.click()
    expect(widget.locator(".xp-explanation")).to_have_count(0)


def test_markup_in_a_program_stays_text(lab, widgets):
    widget = widgets["markup"]
    widget.locator(".xp-remark .xp-badge").first.click()
    expect(widget.locator(".xp-node title").nth(1)).to_contain_text(MARKUP)
    widget.get_by_role("button", name="Run", exact=True).click()
    expect(widget.locator(".xp-result .xp-error")).to_contain_text("<img src=x")
    assert lab.notebook.locator("img[src=x]").count() == 0
    assert lab.page.evaluate("window.injected") is None


def test_a_large_program_shows_a_window_that_follows_the_selection(lab, widgets):
    widget = widgets["large"]
    expect(widget.locator(".xp-flow .xp-note")).to_contain_text("of 10,002 nodes")
    assert widget.locator("*").count() < 15_000

    widget.locator(".xp-remark .xp-badge").nth(45).click()
    expect(widget.locator(".xp-line.is-selected").last).to_contain_text("v4600 = v4599")
    expect(widget.locator(".xp-node.is-selected")).to_contain_text("v4600")

    lab.evaluate("large.selection = 'main.v9900'")
    expect(widget.locator(".xp-remark.is-selected")).to_contain_text("v9900 replaced by v9899")


def test_each_pane_displays_alone(widgets):
    expect(widgets["diff"].locator(".xp-remark").first).to_contain_text("b replaced by a")
    expect(widgets["shapes"].locator('.xp-line[data-key="main.a"] .xp-now')).to_have_text("6 × 16")

    graph = widgets["graph"]
    graph.get_by_role("button", name="Before").click()
    expect(graph.locator(".xp-edge.is-merged")).to_have_css("opacity", "0")
    graph.get_by_role("button", name="Overlay").click()
    expect(graph.locator(".xp-edge.is-merged")).to_have_css("opacity", "1")
