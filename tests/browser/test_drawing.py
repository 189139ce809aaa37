"""A step draws what is in view at once, and the rest while the user reads."""

import re

import pytest
from playwright.sync_api import expect

from tests.support.lab import PATIENCE, REPOSITORY, face, go_to

pytestmark = pytest.mark.browser
expect.set_options(timeout=PATIENCE / 2)

NETWORK = str(REPOSITORY / "assets" / "two_layer_network.py")

# Goes to a stop, and describes the first frame in which the widget says that it is there.
FIRST_FRAME = """async (root, stop) => {
    root.querySelectorAll(".xp-stop")[stop].click();
    do await new Promise(requestAnimationFrame); while (root.dataset.step != stop);
    const inView = (box, element) => {
        const [outer, inner] = [box, element].map((x) => x.getBoundingClientRect());
        return inner.bottom > outer.top && inner.top < outer.bottom;
    };
    const listing = root.querySelector(".xp-listing");
    const remarks = root.querySelector(".xp-remark-list");
    const empty = [...listing.querySelectorAll(".xp-block:empty")];
    const isShort = remarks && remarks.scrollHeight <= remarks.clientHeight;
    return {
        empty: empty.length,
        holes: empty.filter((block) => inView(listing, block)).length,
        lacksRemarks: Boolean(isShort && !remarks.lastChild.checkVisibility()),
    };
}"""

# Presses a key, or turns the wheel, as soon as a stop shows. Counts the empty blocks a frame later.
ON_ARRIVAL = """async (root, [label, key]) => {
    const was = root.dataset.step;
    root.querySelector(`[data-stop="${label}"]`).click();
    do await new Promise(requestAnimationFrame); while (root.dataset.step == was);
    const event = key ? new KeyboardEvent("keydown", {key, bubbles: true}) : new Event("wheel");
    root.querySelector(".xp-listing").dispatchEvent(event);
    await new Promise(requestAnimationFrame);
    return root.querySelectorAll(".xp-block:empty").length;
}"""

# Takes a second step just as the kernel echoes the first. Lists the stops that the rail marks.
STEP_DURING_ECHO = """async (root) => {
    const {kernel} = jupyterapp.shell.currentWidget.sessionContext.session;
    const stops = [...root.querySelectorAll(".xp-stop")];
    const marked = [];
    const observer = new MutationObserver(() => {
        const current = stops.findIndex((stop) => stop.ariaCurrent == "step");
        if (current !== marked.at(-1)) marked.push(current);
    });
    observer.observe(root, {subtree: true, attributeFilter: ["aria-current"]});
    await new Promise((resolve) => {
        kernel.anyMessage.connect(function listen(_, {msg: {content: {data}}}) {
            if (data?.method != "echo_update") return;
            if (data.state.step == 1) stops[2].click();
            if (data.state.step == 2) resolve(kernel.anyMessage.disconnect(listen));
        });
        stops[1].click();
    });
    await kernel.requestKernelInfo();
    observer.disconnect();
    return marked;
}"""


@pytest.fixture(scope="module")
def widget(lab):
    lab.run("drawing.ipynb", f"import explorer as ex\n(widget := ex.explore({NETWORK!r}).widget())")
    return lab.explorer()


@pytest.mark.parametrize("width", [1400, 800])
def test_the_first_frame_of_a_step_has_all_that_is_in_view(lab, widget, width):
    size = lab.page.viewport_size
    lab.page.set_viewport_size(size | {"width": width})
    stops = range(1, widget.locator(".xp-stop.is-pass").count() + 1, 2)
    frames = [widget.evaluate(FIRST_FRAME, stop) for stop in stops]
    lab.page.set_viewport_size(size)
    assert not any(frame["holes"] or frame["lacksRemarks"] for frame in frames)
    assert any(frame["empty"] for frame in frames)


def test_the_rest_follows_without_scrolling(widget):
    go_to(widget, "Tile")
    go_to(widget, "Hoist")
    expect(widget.locator(".xp-block:empty")).to_have_count(0)
    expect(widget.locator(".xp-remark").last).to_be_visible()


def test_a_selection_far_down_is_brought_into_view(widget):
    go_to(widget, "Tile")
    go_to(widget, "Hoist")
    widget.locator(".xp-remark .xp-badge").last.click()
    face(widget)
    expect(widget.locator(".xp-line.is-selected").last).to_be_in_viewport()


def test_the_keys_reach_lines_that_are_not_yet_drawn(widget):
    widget.press("Backspace")
    go_to(widget, "CSE")
    assert widget.evaluate(ON_ARRIVAL, ["Tile", "ArrowUp"]) == 0
    expect(widget.locator(".xp-line[data-key]").last).to_have_class(re.compile("is-selected"))


def test_the_wheel_finds_no_empty_rows(widget):
    widget.press("Backspace")
    go_to(widget, "CSE")
    assert widget.evaluate(ON_ARRIVAL, ["Tile", None]) == 0


def test_a_late_echo_from_the_kernel_does_not_undo_a_step(lab, widget):
    go_to(widget, "Source")
    lab.evaluate("pass")
    assert widget.evaluate(STEP_DURING_ECHO) == [1, 2]
    assert lab.evaluate("print(widget.step)") == "2"


def test_a_comparison_fits_a_narrow_widget(lab, widget):
    size = lab.page.viewport_size
    lab.page.set_viewport_size(size | {"width": 860})
    go_to(widget, "CSE")
    widget.locator(".xp-remark .xp-badge").nth(1).click()
    expect(widget.locator(".xp-remark.is-selected .xp-comparison")).to_be_visible()
    hidden = widget.locator(".xp-remark.is-selected > div").evaluate(
        "box => box.scrollWidth - box.clientWidth"
    )
    lab.page.set_viewport_size(size)
    assert hidden == 0
