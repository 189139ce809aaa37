"""The picture of a GPU's threads, and PTX beside the source."""

import pytest
from playwright.sync_api import expect

from tests.support.gpu_programs import transpose
from tests.support.lab import PATIENCE, go_to

pytestmark = pytest.mark.browser
expect.set_options(timeout=PATIENCE / 2)


def test_a_bank_conflict_is_shown_and_the_ptx_has_the_barrier(lab):
    lab.run("threads.ipynb", f"import explorer as ex\nex.explore({transpose(32)!r}, [])")
    widget = lab.explorer(0)
    go_to(widget, "Source", "Threads")
    expect(widget.locator(".xp-site").first).to_contain_text("coalesced")
    widget.locator(".xp-site", has_text="32-way bank conflict").press("Enter")
    expect(widget.locator(".xp-thread-map td.is-clash")).to_have_count(32)

    widget.get_by_label("Warp").select_option("warp 1")
    expect(widget.locator(".xp-thread-map td.is-clash").first).to_have_text("32")

    go_to(widget, "Assembly", "Codegen")
    expect(widget.locator(".xp-line", has_text="bar.sync")).to_have_count(1)
