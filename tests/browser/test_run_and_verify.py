"""Running a step, reading its tensors, and verifying a trace."""

import re

import pytest
from playwright.sync_api import expect

from tests.support.lab import PATIENCE, go_to

pytestmark = pytest.mark.browser
expect.set_options(timeout=PATIENCE / 2)

SETUP = '''
import numpy as np, explorer as ex
program = ex.parse("""
@R.function
def main(x: R.Tensor((2, "n", 200), "float32")):
    a = R.negative(x)
    b = R.multiply(a, R.const(0.0, "float32"))
    c = R.sum(b, axis=[2])
    return c
""")
def TimesZero(module):
    text = module.script().replace('R.multiply(a, R.const(0.0, "float32"))', "R.zeros_like(a)")
    return ex.parse(text)
x = np.arange(1200, dtype="float32").reshape(2, 3, 200)
x[1, 2, 150], x[1, 0, 0] = np.nan, np.inf
'''
RESHAPE = """
@R.function
def main(x: R.Tensor((2, 3), "float32")):
    y = R.reshape(x, (3, 2))
    return y
"""
SLOW = '''
import time
dawdling = True
@ex.register_func("dawdle")
def dawdle(x):
    while dawdling:
        time.sleep(0.01)
    return x
ex.explore("""
@R.function(pure=False)
def main(x: R.Tensor((2,), "float32")):
    y = R.call_packed("dawdle", x, ty_args=R.Tensor((2,), "float32"))
    return y
""", [ex.passes.DeadCodeElimination()])
'''
CELLS = (
    "right = ex.explore(program, [ex.passes.LegalizeOps()])\n"
    "given = right.widget(inputs=[x])\ngiven",
    "ex.explore(program, [ex.passes.InferShapes(), TimesZero, ex.passes.LegalizeOps()])",
    f"ex.explore({RESHAPE!r}, [])",
    SLOW,
)


@pytest.fixture(scope="module")
def widgets(lab):
    lab.run("verify.ipynb", SETUP, *CELLS)
    return [lab.explorer(index) for index in range(len(CELLS))]


def test_the_tensors_of_a_run_on_given_inputs_are_read_by_keyboard(lab, widgets):
    widget = widgets[0]
    widget.press("r")
    expect(widget.locator(".xp-verdict")).to_contain_text(re.compile("(Matches|Identical to) the"))
    expect(widget.locator(".xp-run")).to_contain_text("on the given inputs")
    expect(widget.locator(".xp-gallery .xp-caption > b:first-child")).to_have_text([*"xabc"])
    expect(widget.locator('.xp-line[data-key="main.a"] .xp-now')).to_have_text("2 × 3 × 200")
    expect(widget.locator(".xp-kernel-times td:first-child")).to_have_count(3)

    widget.locator('button.xp-heat[data-key="main.a"]').press("Enter")
    large, cells = widget.locator(".is-large"), widget.locator(".is-large .xp-cells")
    expect(large.locator("figcaption b").first).to_have_text("a")
    expect(widget.locator('.xp-line[data-key="main.a"]')).to_have_class(re.compile("is-selected"))
    expect(large).to_contain_text("largest of 4")
    cells.press("ArrowDown")
    expect(large.locator(".xp-readout")).to_have_text("a[0, 1, 3] = -203.0")
    expect(widget).to_have_attribute("data-step", "1")

    cells.press("Enter")
    expect(large).to_contain_text("columns 0–63")
    lab.page.keyboard.press("ArrowRight")
    expect(large.locator(".xp-readout")).to_have_text("a[0, 1, 4] = -204.0")
    lab.page.keyboard.press("Enter")
    expect(large).to_contain_text("largest of 4")

    lab.page.keyboard.press("PageDown")
    expect(large.get_by_label("slice along axis 0")).to_have_value("1")
    expect(cells.locator(".is-special")).to_have_text(["∞", "?"])
    cells.locator(".is-special").last.hover()
    expect(large.locator(".xp-readout")).to_have_text("a[1, 2, 150] = nan")


def test_python_changes_the_inputs_and_the_page_the_seed(lab, widgets):
    widget = widgets[0]
    widget.press("r")
    lab.evaluate("given.selection, given.inputs = 'main.c', {'x': x[:, :1]}")
    expect(widget.locator(".is-large figcaption")).to_contain_text("c2 × 1")

    widget.get_by_role("button", name="Random").click()
    corner = widget.locator('button.xp-heat[data-key="main.x"] .xp-cells > i').first
    expect(corner).to_have_attribute("title", re.compile(r"= -?0\.\d\d"))
    before = corner.get_attribute("title")
    widget.get_by_label("seed").fill("5")
    widget.get_by_label("seed").press("Enter")
    expect(corner).not_to_have_attribute("title", before)

    widget.get_by_role("button", name="Run every step").click()
    expect(widget.locator(".xp-checks tr:has(.xp-tick.is-good) .xp-bar")).to_have_count(2)


def test_verifying_in_a_cell_shows_in_the_widget(lab, widgets):
    assert lab.evaluate("print(right.verify().ok)") == "True"
    expect(widgets[0].locator(".xp-banner")).to_contain_text("Every step agrees")
    expect(widgets[1].locator(".xp-banner")).to_be_hidden()


def test_verify_marks_the_rail_and_leads_to_the_binding_and_the_input(widgets):
    widget = widgets[1]
    go_to(widget, "Source")
    widget.get_by_role("button", name="Verify").press("Enter")
    banner = widget.locator(".xp-banner")
    expect(banner).to_contain_text("TimesZero (step 2) is wrong")
    for stop in ("TimesZero", "Legalize"):
        expect(widget.locator(f'[data-stop="{stop}"] .xp-tick.is-bad')).to_be_visible()
    expect(widget.locator('[data-stop="Source"] .xp-tick.is-bad')).to_have_count(0)
    culprits = widget.locator(".xp-stop:not(.is-inheriting):has(.xp-tick.is-bad) .xp-stop-label")
    expect(culprits).to_have_text(["TimesZero"])
    expect(banner.locator("pre")).to_contain_text(re.compile("all ones, but (nan|-?inf) at"))

    banner.get_by_role("button", name="b, line 5").press("Enter")
    expect(widget).to_have_attribute("data-step", "2")
    expect(widget.locator(".xp-line.is-selected").last).to_contain_text("R.zeros_like(a)")

    banner.get_by_role("button", name="Run on this input").press("Enter")
    expect(widget.locator(".xp-verdict")).to_contain_text("should be nan")
    expect(widget.locator(".is-large figcaption")).to_contain_text("b2 × 1 × 200")


def test_the_wrong_pass_is_switched_off_and_the_rest_verified_by_keyboard(lab, widgets):
    widget = widgets[1]
    widget.press("p")
    expect(widget.locator('[data-pass="InferShapes"]').get_by_role("checkbox")).to_be_focused()
    for key in ("ArrowDown", "Space"):
        lab.page.keyboard.press(key)
    expect(widget.locator('[data-stop="TimesZero"]')).to_have_count(0)
    expect(widget.locator(".xp-banner")).to_be_hidden()
    lab.page.keyboard.press("c")
    expect(widget.locator(".xp-banner")).to_contain_text("Every step agrees")


def test_a_moved_element_points_at_its_origin(lab, widgets):
    widget = widgets[2]
    widget.press("r")
    widget.locator(".is-large .xp-cells > i").nth(5).hover()
    expect(widget.locator(".xp-readout")).to_have_text(re.compile(r"y\[2, 1\] = .* from x\[1, 2\]"))
    expect(widget.locator(".is-origin")).to_have_attribute("title", re.compile(r"^x\[1, 2\] = "))


def test_verify_is_stopped_without_a_verdict_and_starts_again(lab, widgets):
    widget = widgets[3]
    widget.press("c")
    widget.locator(".xp-progress").get_by_role("button", name="Stop").press("Enter")
    expect(widget.locator(".xp-verify-button")).to_have_text("Verify")
    expect(widget.locator(".xp-banner")).to_be_hidden()

    lab.evaluate("dawdling = False")
    lab.page.keyboard.press("c")
    expect(widget.locator(".xp-banner")).to_contain_text("Every step agrees")
