"""Large programs: windowed listings, graphs that zoom and fold, and work that can be stopped."""

import re

import pytest
from playwright.sync_api import expect

from tests.support.lab import REPOSITORY, SLOW_LOAD, face, go_to

pytestmark = pytest.mark.browser

SETUP = f"""
import sys, time
sys.path.append({str(REPOSITORY)!r})
import explorer as ex
from tests.support.layered_model import layered_model
from tests.support.widget_programs import CONTROL, chain
CSE, DCE = ex.passes.EliminateCommonSubexpr(), ex.passes.DeadCodeElimination()

def dawdle():
    while dawdling:
        time.sleep(0.01)
dawdling = True
ex.register_func("noise", lambda x: dawdle() or x)
"""
SLOW_PASS = """
def slow(module):
    dawdle()
    return module
ex.explore(CONTROL, [CSE, slow, DCE])
"""
SLOW_RUN = """
@R.function(pure=False)
def main(x: R.Tensor((2,), "float32")):
    y = R.call_packed("noise", x, ty_args=R.Tensor((2,), "float32"))
    return y
"""
CELLS = {
    "long": "long = ex.explore(chain(10_000), [CSE, DCE]).widget()\nlong",
    "model": "model = ex.explore(layered_model(), [CSE, ex.passes.LegalizeOps()]).widget()\nmodel",
    "gate": "ex.explore(CONTROL, [CSE])[0].graph",
    "slow": f"ex.explore({SLOW_RUN!r}, [CSE, DCE])",
}
LATE = "late = ex.explore(CONTROL, [DCE, DCE, CSE]).widget()\nlate"
SOON = {"timeout": 60_000}


@pytest.fixture(scope="module")
def widgets(lab):
    lab.run("large.ipynb", SETUP, *CELLS.values())
    return {name: lab.explorer(index) for index, name in enumerate(CELLS)}


def test_scrolling_through_ten_thousand_lines_keeps_few_on_the_page(widgets):
    listing = widgets["long"].locator(".xp-listing")
    listing.scroll_into_view_if_needed()
    for share, near in ((0.25, "v25"), (0.5, "v50"), (0.75, "v75"), (1, "v100"), (0, "v")):
        listing.evaluate("(box, share) => box.scrollTop = share * box.scrollHeight + 100", share)
        line = listing.locator(".xp-line", has_text=re.compile(rf"{near}\d\d ="))
        expect(line.first).to_be_attached(**SOON)
        assert listing.locator(".xp-line").count() <= 300
    expect(listing.locator('.xp-line[data-key="main.v5000"]')).to_have_count(0)


def test_a_fold_opens_in_place_and_a_selection_is_found_anywhere(lab, widgets):
    widget = widgets["long"]
    go_to(widget, "CSE")
    widget.get_by_role("button", name="more lines").nth(1).click()
    face(widget)
    expect(widget.locator('.xp-line[data-key="main.v105"]').first).to_be_in_viewport(**SOON)

    lab.evaluate("long.selection = 'main.v7777'")
    expect(widget.locator(".xp-line.is-selected").first).to_be_in_viewport(**SOON)
    expect(widget.locator(".xp-node.is-selected")).to_contain_text("v7777", **SOON)
    assert widget.locator(".xp-row").count() <= 300


def test_a_node_at_the_edge_of_a_neighbourhood_leads_further(widgets):
    widget = widgets["long"]
    edge = widget.locator(".xp-node.is-cut").last
    beyond = int(edge.get_attribute("data-key").removeprefix("main.v")) + 5
    expect(widget.locator(f'.xp-node[data-key="main.v{beyond}"]')).to_have_count(0)
    edge.click()
    expect(widget.locator(f'.xp-node[data-key="main.v{beyond}"]')).to_be_attached(**SOON)


def test_layers_open_and_close_and_stay_so_from_step_to_step(lab, widgets):
    widget = widgets["model"]

    def group(path):
        return widget.locator(f'[data-group="main./encoder/{path}"]')

    expect(widget.locator(".xp-node.is-group")).to_have_count(4)
    group("layer.1").click()
    expect(group("layer.1/attention")).to_contain_text("6 nodes", **SOON)
    group("layer.1/attention").press("Enter")
    expect(group("layer.1/attention/key")).to_be_attached(**SOON)

    go_to(widget, "Legalize")
    expect(group("layer.1/attention/key")).to_contain_text("3 changed", **SOON)
    group("layer.1").press("Enter")
    expect(group("layer.1")).to_have_attribute("aria-expanded", "false", **SOON)
    expect(group("layer.1")).to_be_focused()

    key = lab.evaluate("print(model.trace.last.after['main'].bindings[-3].var.name)")
    lab.evaluate(f"model.selection = 'main.{key}'")
    expect(widget.locator(f'.xp-node.is-selected[data-key="main.{key}"]')).to_be_attached(**SOON)


def test_nodes_keep_their_places_between_before_and_after(widgets):
    widget, places = widgets["gate"], []
    for mode in ("Before", "After", "Overlay"):
        widget.get_by_role("button", name=mode).click()
        boxes = "all => all.map(box => box.getBoundingClientRect()).map(at => [at.x, at.y])"
        places.append(widget.locator(".xp-node > rect").evaluate_all(boxes))
    assert places[0] == places[1] == places[2] and len(places[0]) > 10


def test_a_graph_zooms_and_pans_and_leaves_the_wheel_to_the_notebook(lab, widgets):
    page, canvas = lab.page, widgets["gate"].locator(".xp-canvas")
    node = canvas.locator('.xp-node[data-key="main.a"] > rect')

    def scrolled():
        return canvas.evaluate("box => box.scrollTop")

    canvas.focus()
    width = node.bounding_box()["width"]
    for key in "++++":
        page.keyboard.press(key)
    assert node.bounding_box()["width"] > 2 * width
    top = scrolled()
    page.keyboard.press("Shift+ArrowDown")
    assert scrolled() == pytest.approx(top + 60, abs=1)

    node.hover(position={"x": 8, "y": 8})
    was = node.bounding_box()
    x, y = was["x"] + 8, was["y"] + 8
    page.mouse.down()
    page.mouse.move(x, y - 40, steps=4)
    page.mouse.up()
    assert node.bounding_box()["y"] == pytest.approx(was["y"] - 40, abs=1)
    expect(canvas.locator(".xp-node.is-selected")).to_have_count(0)

    page.keyboard.down("Control")  # as a pinch on a touchpad
    page.mouse.wheel(0, 10)
    page.keyboard.up("Control")
    narrower = "([box, was]) => box.getBoundingClientRect().width < was - 5"
    page.wait_for_function(narrower, arg=[node.element_handle(), was["width"]])
    now = node.bounding_box()
    assert now["y"] + 8 == pytest.approx(y - 40, abs=3)

    page.keyboard.press("Escape")
    canvas.hover()
    top, place = scrolled(), canvas.bounding_box()["y"]
    page.mouse.wheel(0, -120)
    lower = "([box, was]) => box.getBoundingClientRect().y > was"
    page.wait_for_function(lower, arg=[canvas.element_handle(), place])
    assert scrolled() == top > 0

    canvas.press("0")
    assert canvas.evaluate("box => box.scrollHeight <= box.clientHeight")
    canvas.press("ArrowDown")
    expect(canvas.locator(".xp-node.is-selected")).to_have_count(1)


def test_a_long_request_shows_progress_and_stops_and_the_widget_goes_on(lab, widgets):
    widget = widgets["slow"]
    widget.locator(".xp-run-button").click()
    widget.locator(".xp-progress").get_by_role("button", name="Stop").click()
    expect(widget.locator(".xp-progress")).to_be_hidden(**SOON)

    lab.evaluate("dawdling = False")
    widget.locator(".xp-run-button").click()
    expect(widget.locator(".xp-verdict").first).to_be_visible(**SOON)
    lab.evaluate("dawdling = True")


def test_passes_show_progress_under_their_cell_and_can_be_interrupted(lab, widgets):
    lab.start_cell(SLOW_PASS)
    progress = lab.notebook.locator(".xp-cell-progress")
    expect(progress).to_contain_text("Running passes: slow", **SOON)
    expect(progress.locator("progress")).to_have_attribute("value", "1")
    lab.command("notebook:interrupt-kernel")
    expect(progress).to_have_count(0, **SOON)
    expect(lab.notebook.get_by_text("KeyboardInterrupt").first).to_be_attached(**SOON)

    lab.evaluate("dawdling = False")  # the Run tab is open, and runs the step that it comes to
    go_to(widgets["slow"], "DCE", "Changes")
    expect(widgets["slow"].locator(".xp-listing")).to_contain_text("call_packed", **SOON)


@pytest.mark.full
def test_a_widget_that_was_slow_to_load_still_hears_the_kernel(lab, widgets):
    impatient = """() => {
        window.patient = AbortSignal.timeout;
        AbortSignal.timeout = () => ({addEventListener: (_, expire) => expire()});
    }"""
    lab.page.evaluate(impatient)
    try:
        with lab.page.expect_event("pageerror", lambda error: SLOW_LOAD in error.message):
            lab.start_cell(LATE)
        widget = lab.explorer(len(CELLS))
    finally:
        lab.page.evaluate("() => { AbortSignal.timeout = patient }")
    lab.evaluate("late.step = 'CSE'")
    expect(widget.locator(".xp-remark").first).to_contain_text("b replaced by a", **SOON)
