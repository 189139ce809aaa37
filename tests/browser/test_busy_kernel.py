"""Requests wait for a running cell, so a view must first show what it came with."""

import pytest
from playwright.sync_api import expect

from tests.support.programs import ROOT

pytestmark = pytest.mark.browser

NETWORK = str(ROOT / "assets" / "two_layer_network.py")


def test_the_shapes_show_while_a_later_cell_runs(lab):
    shapes = f"import explorer as ex\nex.explore({NETWORK!r}, []).source.shapes"
    wait = "import os, time\nwhile not os.path.exists('release'): time.sleep(0.1)"
    lab.write("busy.ipynb", shapes, wait)
    lab.open("busy.ipynb")
    lab.page.evaluate("() => { jupyterapp.commands.execute('notebook:run-all-cells') }")
    try:
        row = lab.explorer().locator('.xp-line[data-key="forward.relu"]')
        expect(row).to_contain_text("(n, 128)")
    finally:
        (lab.folder / "release").touch()
    expect(row.locator(".xp-now")).to_have_text("6 × 128", timeout=60_000)
