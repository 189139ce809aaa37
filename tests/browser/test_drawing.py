"""A step draws what is in view at once, and the rest while the user reads."""

import pytest
from playwright.sync_api import expect

from tests.support.lab import PATIENCE, REPOSITORY, go_to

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


@pytest.fixture(scope="module")
def widget(lab):
    lab.run("drawing.ipynb", f"import explorer as ex\nex.explore({NETWORK!r})")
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
    expect(widget.locator(".xp-line.is-selected").last).to_be_in_viewport()
