"""Editing, switching passes, searching, playing and comparing, in one notebook."""

import re

import pytest
from playwright.sync_api import expect

from tests.support.lab import PATIENCE, face, go_to
from tests.support.widget_programs import chain

pytestmark = pytest.mark.browser
expect.set_options(timeout=PATIENCE / 2)

PROGRAM = """
import explorer as ex
from explorer.script import relax as R
width = 4

@R.function(pure=False)
def main(x: R.Tensor(("n", width), "float32")):
    a = R.exp(x)
    b = R.exp(x)
    dead = R.abs(b)
    p = R.call_packed("noise", a, ty_args=R.Tensor(("n", width), "float32"))
    q = R.call_packed("noise", b, ty_args=R.Tensor(("n", width), "float32"))
    y = R.add(p, q)
    return y

names = "EliminateCommonSubexpr CanonicalizeBindings DeadCodeElimination InferShapes LegalizeOps"
passes = [getattr(ex.passes, name)() for name in names.split()]
trace = ex.explore(main, passes)
widget = trace.widget()
widget
""".strip()
LONG = f"ex.explore({chain(1000)!r}, [ex.passes.InferShapes(), passes[0], *[lambda m: m] * 198])"
COMPARED = "ex.compare(trace, ex.explore(main, passes[1:]))"
BROKEN = """
@ex.graph_pass
def careless(rw):
    for binding in rw.bindings():
        rw.keep(binding, binding.value.axis)

ex.explore(main, [passes[0], careless, passes[1]])
""".strip()


@pytest.fixture(scope="module")
def notebook(lab):
    lab.page.set_viewport_size({"width": 1400, "height": 1200})
    lab.page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    lab.write("experiment.ipynb", PROGRAM, LONG, COMPARED, BROKEN)
    lab.open("experiment.ipynb")
    lab.command("notebook:run-all-cells")
    return [lab.explorer(index) for index in range(4)]


@pytest.fixture
def bench(lab, notebook):
    """The first explorer with its drawer open. Afterwards it is as it began."""
    widget = notebook[0]
    go_to(widget, "CSE", "Changes")
    lab.page.keyboard.press("e")
    expect(widget.get_by_label("Source", exact=True)).to_be_focused()
    yield widget
    widget.get_by_role("button", name="Reset").click()
    expect(widget.get_by_role("button", name="Reset")).to_be_hidden()
    assert lab.evaluate("print(widget.trace is trace)") == "True"
    widget.get_by_role("button", name="Edit", exact=True).click()


def press(lab, *keys):
    for key in keys:
        lab.page.keyboard.press(key)


def expect_stops(widget, *labels):
    stops = widget.locator(".xp-stop.is-pass:visible .xp-stop-label")
    expect(stops).to_have_text([*labels])


def test_typing_updates_the_steps_and_an_error_is_underlined(lab, bench):
    area, cse = bench.get_by_label("Source", exact=True), bench.locator('[data-stop="CSE"]')
    cells = lab.notebook.locator(".jp-Cell").count()
    press(lab, "Control+Home", "ArrowDown", "ArrowDown", "ArrowDown", "End", "Enter")
    lab.page.keyboard.type("dd = R.exp(xx)")
    expect(bench.locator(".xp-editor-fault u")).to_have_text("xx")
    expect(bench.locator(".xp-editor-status")).to_contain_text("line 9, column 16")
    expect(cse).to_contain_text("1 replaced")

    press(lab, "ArrowLeft", "Backspace", "Shift+Enter")
    expect(cse).to_contain_text("2 replaced")
    expect(bench.locator(".xp-remark", has_text="dd replaced by a")).to_contain_text("line 9")
    expect(area).to_be_focused()
    assert lab.evaluate("print(widget.trace[0].remarks[1].subject, widget.step)") == "dd 1"

    press(lab, "Control+z")
    expect(area).to_have_value(re.compile(r"\n    dd = R.exp\(xx\)\n"))
    press(lab, "Home", "Tab")
    expect(area).to_have_value(re.compile(r"\n        dd = "))
    press(lab, "Escape", "Tab")
    expect(bench.get_by_role("button", name="List")).to_be_focused()
    assert lab.notebook.locator(".jp-Cell").count() == cells


def test_passes_are_switched_moved_added_and_set_and_the_python_repeats_them(lab, bench):
    press(lab, "Escape", "p", "ArrowDown", "Space")
    expect_stops(bench, "CSE", "DCE", "InferShapes", "Legalize")
    press(lab, "ArrowDown", "Alt+ArrowUp", "Alt+ArrowUp")
    expect_stops(bench, "DCE", "CSE", "InferShapes", "Legalize")
    expect(bench).to_have_attribute("data-step", "2")

    def row(name):
        return bench.locator(f'[data-pass="{name}"]')

    row("InferShapes").locator(".xp-grip").drag_to(row("DeadCodeElimination"))
    expect_stops(bench, "InferShapes", "DCE", "CSE", "Legalize")
    bench.get_by_label("Pass to add").select_option(label="BindSymbolicVars")
    bench.get_by_role("button", name="Add", exact=True).click()
    expect(row("BindSymbolicVars")).to_contain_text("needs a value for binding_map")
    row("BindSymbolicVars").get_by_label("binding_map").fill('{"n": 3}')
    press(lab, "Enter")
    expect(bench.locator('[data-stop="BindSizes"]')).to_be_visible()

    bench.get_by_role("button", name="Copy Python").click()
    expect(bench.get_by_role("button", name="Copied")).to_be_visible()
    code = lab.page.evaluate("navigator.clipboard.readText()")
    assert "BindSymbolicVars(binding_map={'n': 3})" in code
    code = code.replace("\nex.explore(", "\nagain = ex.explore(")
    check = "print(repr(again) == repr(widget.trace), ex.compare(again, widget.trace).parting)"
    assert lab.evaluate(f"{code}\n{check}") == "True None"


def test_unchanged_steps_are_hidden_and_a_function_is_chosen(lab, notebook):
    widget = notebook[0]
    go_to(widget, "DCE", "Changes")
    press(lab, "h", "ArrowRight")
    expect_stops(widget, "CSE", "Canonicalize", "DCE", "Legalize")
    expect(widget).to_have_attribute("data-step", "5")

    press(lab, "/")
    widget.get_by_label("Show function").select_option("exp")
    expect_stops(widget, "Legalize")
    expect(widget.locator(".xp-diff")).to_contain_text("def exp(")
    expect(widget.locator(".xp-diff")).not_to_contain_text("def main(")
    widget.get_by_role("button", name="Close").click()
    press(lab, "h")
    expect_stops(widget, "CSE", "Canonicalize", "DCE", "InferShapes", "Legalize")


def test_remarks_are_filtered_by_kind_reason_and_text(notebook):
    widget = notebook[0]
    go_to(widget, "CSE", "Changes")
    titles = widget.locator(".xp-remark-title")
    for label, value, left in (("kind", "kept", "q kept"), ("reason", "same value", "b replaced")):
        widget.get_by_label(f"Remark {label}").select_option(value)
        expect(titles).to_have_text([re.compile(left)])
        widget.get_by_label(f"Remark {label}").select_option("")
    widget.get_by_label("Filter remarks").fill("each call")
    expect(titles).to_have_text(["q kept"])
    widget.get_by_label("Filter remarks").fill("")
    expect(titles).to_have_count(2)


def test_a_pass_plays_beside_its_working_table(lab, notebook):
    widget = notebook[0]
    go_to(widget, "CSE", "Decisions")
    expect(widget.locator(".xp-entry")).to_have_text([re.compile(r"R.exp\(x\)→a")])
    press(lab, "ArrowDown")
    expect(widget.locator(".xp-entry.is-found b")).to_have_text("a")
    expect(widget.locator(".xp-line.is-current")).to_contain_text("replaced by a")

    go_to(widget, "DCE")
    expect(widget.locator(".xp-entry b")).to_have_text(["y"])
    press(lab, "Space")
    expect(widget.locator(".xp-entry b")).to_have_text(["y", "p", "q", "n"])
    widget.get_by_role("button", name="Next remark").click()
    expect(widget.locator(".xp-line.is-struck")).to_contain_text("dead")

    go_to(widget, "Legalize")
    expect(widget.locator(".xp-said .xp-remark")).to_be_visible()
    expect(widget.locator(".xp-working")).to_have_count(0)


def test_search_reaches_lines_that_are_not_loaded(lab, notebook):
    widget = notebook[1]
    go_to(widget, "Source")
    expect(widget.locator('.xp-line[data-key="main.v877"]')).to_have_count(0)
    press(lab, "/")
    lab.page.keyboard.insert_text("v877")
    selected = widget.locator(".xp-diff .xp-line.is-selected")
    expect(selected).to_contain_text("v877 = ")
    press(lab, "Enter")
    expect(selected).to_contain_text("v878 = ")
    inner, outer = (part.bounding_box() for part in (selected, widget.locator(".xp-listing")))
    assert outer["y"] <= inner["y"] < outer["y"] + outer["height"]
    expect(widget.locator(".xp-find-count")).to_have_text("2 of 2 lines")
    marked = "[...CSS.highlights.get('xp-match')].map(String)"
    assert set(lab.page.evaluate(marked)) == {"v877"}
    widget.get_by_role("button", name="Previous match").click()
    expect(selected).to_contain_text("v877 = ")


def test_two_hundred_steps_make_one_row_that_follows_the_keys(lab, notebook):
    widget = notebook[1]
    assert widget.locator(".xp-rails").bounding_box()["height"] < 130
    widget.locator(".xp-pip").nth(70).click()
    press(lab, "ArrowRight")
    expect(widget).to_have_attribute("data-step", "71")
    face(widget)
    expect(widget.locator(".xp-stop").nth(71)).to_be_in_viewport(ratio=0.9)


def test_two_pipelines_are_compared_at_any_two_steps(lab, notebook):
    widget = notebook[2]
    expect(widget.locator(".xp-story")).to_contain_text("A runs EliminateCommonSubexpr and B runs")
    expect(widget.locator(".xp-stop:has(.xp-parting) .xp-stop-label")).to_have_text(["CSE", "DCE"])
    widget.get_by_role("button", name="Both ends").click()
    expect(widget.locator("[aria-current=step] .xp-stop-label")).to_have_text(["Legalize"] * 2)
    expect(widget.locator('[data-measure="bindings"]')).to_have_text(["4", "5"])
    press(lab, "b", "Home")
    expect(widget.locator('[data-measure="kernels"]')).to_have_text(["2", "0"])
    expect(widget.locator(".xp-diff")).to_contain_text("dead = R.abs(b)")

    lab.evaluate("ex.register_func('noise', lambda a: a)")
    widget.get_by_role("button", name="Measure").click()
    expect(widget.locator('[data-measure="time"]')).to_have_text([re.compile(r"\d .?s")] * 2)


def test_a_saved_page_searches_filters_hides_and_plays(lab, browser, notebook, tmp_path):
    lab.evaluate(f"trace.save({str(path := tmp_path / 'saved.html')!r})")
    with browser.new_page() as page:
        page.goto(path.as_uri())
        widget = page.locator(".xp")
        go_to(widget, "CSE")
        expect(widget.get_by_role("button", name="Edit", exact=True)).to_have_count(0)
        for key in ("h", "/", "q", "Enter"):
            page.keyboard.press(key)
        expect_stops(widget, "CSE", "Canonicalize", "DCE", "Legalize")
        expect(widget.locator(".xp-find-count")).to_contain_text("of 2 lines")
        widget.get_by_label("Remark kind").select_option("kept")
        expect(widget.locator(".xp-remark-title")).to_have_text(["q kept"])
        go_to(widget, "CSE", "Decisions")
        widget.get_by_role("button", name="Next remark").click()
        expect(widget.locator(".xp-entry.is-found b")).to_have_text("a")


def test_a_pass_that_raises_leaves_the_earlier_steps_on_show(lab, notebook):
    widget = notebook[3]
    expect_stops(widget, "CSE")
    expect(widget.locator(".xp-halt")).to_contain_text("careless")
    expect(widget.locator(".xp-failure")).to_contain_text(re.compile(r"In\[4\], line 4, column 26"))
    expect(widget.locator(".xp-remark").first).to_contain_text("b replaced by a")
    expect(lab.notebook.locator(".xp")).to_have_count(4)
    expect(lab.notebook.locator("[data-mime-type$=stderr]")).to_contain_text("PassError: careless")

    widget.get_by_role("button", name="Edit", exact=True).click()
    widget.locator('[data-pass="careless"]').get_by_role("checkbox").uncheck()
    expect_stops(widget, "CSE", "Canonicalize")
    expect(widget.locator(".xp-failure")).to_have_count(0)
