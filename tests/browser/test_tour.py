"""A new user's first minutes, in the notebook that `make lab` opens."""

import re

import pytest
from playwright.sync_api import expect

from tests.support.lab import PATIENCE, go_to

pytestmark = pytest.mark.browser
expect.set_options(timeout=PATIENCE / 2)

SELECTED, RELATED = re.compile("is-selected"), re.compile("is-related")


@pytest.fixture(scope="module")
def tour(lab):
    lab.run("tour.ipynb")
    return lab.explorer()


def test_a_replacement_lights_up_in_text_and_graph_and_the_step_runs(lab, tour):
    expect(lab.notebook.locator(".xp-static").first).to_be_hidden()
    go_to(tour, "CSE")
    remark = tour.locator(".xp-remark", has_text="replaced by").first
    remark.locator(".xp-badge").click()
    key, survivor = (remark.get_attribute(name) for name in ("data-key", "data-related"))

    expect(remark.locator(".xp-comparison .xp-tick.is-good")).to_have_count(4)
    expect(
        tour.locator(f'.xp-row.is-changed .xp-line.is-selected[data-key="{key}"]')
    ).to_have_count(2)
    expect(tour.locator(f'.xp-node.is-merged[data-key="{key}"]')).to_have_class(SELECTED)
    expect(tour.locator(f'.xp-node[data-key="{survivor}"]')).to_have_class(RELATED)

    tour.get_by_role("button", name="Run", exact=True).click()
    expect(tour.locator(".xp-verdict")).to_contain_text(
        re.compile("(Matches|Identical to) the ref")
    )
    expect(tour.locator('[data-stop="CSE"] .xp-tick.is-good')).to_be_visible()
    expect(tour.locator(f'.xp-shape-table .xp-line[data-key="{key}"]')).to_have_class(SELECTED)

    # The network ends in a softmax, so the values on show add up to one in each row.
    tour.locator('button.xp-heat[data-key="main.y"]').click()
    expect(tour.locator(".is-large figcaption b")).to_have_text("y")
    rows, columns = map(
        int, re.findall(r"\d+", tour.locator(".is-large figcaption").inner_text())[:2]
    )
    cells = tour.locator(".is-large .xp-cells > i")
    values = [
        float(title.split(" = ")[1]) for title in cells.evaluate_all("c => c.map(i => i.title)")
    ]
    assert len(values) == rows * columns
    assert sum(values) == pytest.approx(rows, abs=0.01)


@pytest.mark.full
def test_every_stop_draws_in_both_tabs(tour):
    for tab in ("Changes", "Shapes & run"):
        go_to(tour, "Source", tab)
        for stop in tour.locator(".xp-stop").all():
            stop.click()
            tour.locator(".xp-body[aria-busy=false] .xp-line").first.wait_for()
            assert tour.locator(".xp-error").all_inner_texts() == []


def test_native_code_is_shown_for_each_kernel(tour):
    go_to(tour, "LLVM", "Codegen")
    expect(tour.locator(".is-llvm.xp-column")).to_contain_text("define")
    other = tour.get_by_label("Kernel").locator("option:not(:checked)").first.inner_text()
    tour.get_by_label("Kernel").select_option(other)
    expect(tour.locator(".is-loops.xp-column")).to_contain_text(f"def {other}(")
    go_to(tour, "Assembly")
    expect(tour.locator(".is-assembly.xp-column")).to_contain_text("kernel.")
    expect(tour.get_by_label("Kernel")).to_have_value(other)

    instruction = tour.locator(".is-assembly .xp-line[data-hue]").last
    instruction.click()
    origin = tour.locator(".is-loops .xp-line.is-focus .xp-number")
    expect(origin.first).to_have_text(instruction.locator(".xp-number").inner_text())


def test_the_keyboard_steps_and_selects_without_disturbing_the_notebook(lab, tour):
    go_to(tour, "Source", "Changes")
    cells = lab.notebook.locator(".jp-Cell").count()
    for key in ("Backspace", "ArrowRight", "ArrowRight", "ArrowLeft", "b", "d", "d"):
        lab.page.keyboard.press(key)
    expect(tour).to_have_attribute("data-step", "1")
    for key in ("ArrowDown", "ArrowDown", "t"):
        lab.page.keyboard.press(key)
    expect(tour.locator(".xp-line.is-selected").first).to_contain_text("R.Tensor((n, 128)")
    assert lab.notebook.locator(".jp-Cell").count() == cells

    lab.page.keyboard.press("t")
    lab.page.keyboard.press("Escape")
    assert lab.page.evaluate("document.activeElement.matches('.jp-Cell')")


def test_the_keys_still_work_after_the_window_is_resized(lab, tour):
    go_to(tour, "CSE")
    title = tour.locator(".xp-level").first.element_handle()
    lab.page.set_viewport_size({"width": 1300, "height": 1200})
    lab.page.wait_for_function("title => !title.isConnected", arg=title)  # the rail was rearranged
    lab.page.keyboard.press("ArrowRight")
    expect(tour).to_have_attribute("data-step", "2")


def test_the_look_alikes_have_one_pair_that_merges(lab, tour):
    causes = ["swapped", "attribute", "again replaced by xy", "impure", "input changed"]
    expect(lab.explorer(1).locator(".xp-remark")).to_contain_text(causes)


@pytest.mark.parametrize("width", [780, 1500])
def test_the_rail_fits_or_scrolls_over_a_strip_of_all_its_stops(lab, tour, width):
    lab.page.set_viewport_size({"width": width, "height": 1200})
    expect(tour.locator(".xp-overview")).to_be_visible(visible=width < 1000)
    overflows = tour.locator(".xp-rail").evaluate("rail => rail.scrollWidth > rail.clientWidth")
    assert overflows == (width < 1000)
    assert tour.evaluate("root => root.scrollWidth <= root.clientWidth")


def test_a_run_of_unchanged_steps_shares_one_place_and_names_the_current_one(lab, tour):
    lab.page.set_viewport_size({"width": 1400, "height": 1200})
    go_to(tour, "Source", "Changes")
    bunch = tour.locator(".xp-bunch").first
    expect(bunch).to_contain_text(re.compile(r"\d passes"))
    go_to(tour, "BatchNorm")
    expect(bunch).to_contain_text("BatchNorm")
    lab.page.keyboard.press("ArrowRight")
    expect(bunch).to_contain_text("Attention")
    lab.page.keyboard.press("h")
    expect(tour.locator(".xp-bunch")).to_have_count(0)
    lab.page.keyboard.press("h")


def test_the_colours_follow_the_theme(lab, tour):
    expect(tour).to_have_css("background-color", "rgb(255, 255, 255)")
    lab.command("apputils:change-theme", theme="JupyterLab Dark")
    expect(tour).to_have_css("background-color", "rgb(21, 24, 29)")
    lab.command("apputils:change-theme", theme="JupyterLab Light")
    expect(tour).to_have_css("background-color", "rgb(255, 255, 255)")


@pytest.mark.parametrize("trusted", [True, False])
def test_a_saved_notebook_keeps_a_picture(lab, tour, trusted):
    lab.open("tour.ipynb")
    lab.command("docmanager:save")
    saved = (lab.folder / "tour.ipynb").read_text()
    # Jupyter trusts only the very contents that it saved.
    name = f"saved-{trusted}.ipynb"
    (lab.folder / name).write_text(saved if trusted else saved.replace("import", "import ", 1))
    lab.open(name)
    is_trusted = """[...jupyterapp.shell.currentWidget.model.cells]
        .some(cell => cell.outputs?.length && cell.trusted)"""

    assert lab.page.evaluate(is_trusted) == trusted
    picture = lab.notebook.locator(".xp-static").first
    expect(picture).to_be_visible()
    expect(picture).to_contain_text("replaced by")
    assert (
        picture.locator("img").evaluate("image => image.decode().then(() => image.naturalWidth)")
        > 100
    )
