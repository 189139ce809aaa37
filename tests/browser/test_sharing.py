"""Panes among other widgets, and the files that the widget hands out."""

from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread
from xml.etree import ElementTree

import pytest
from playwright.sync_api import expect

from tests.support.lab import go_to

pytestmark = pytest.mark.browser

PROGRAM = """
@R.function
def main(x: R.Tensor((2, 2), "float32")):
    a = R.matmul(x, x)
    b = R.matmul(x, x)
    c = R.matmul(a, b)
    return c
"""
LINKED = f"""
import explorer as ex, ipywidgets as w
trace = ex.explore({PROGRAM!r})
diff, graph, seen = trace.pane("diff"), trace.pane("graph"), w.Label()
slider = w.IntSlider(1, max=len(trace))
w.link((diff, "selection"), (graph, "selection"))
w.link((slider, "value"), (diff, "step"))
w.link((slider, "value"), (graph, "step"))
graph.observe(lambda change: setattr(seen, "value", f"saw {{change.new}}"), "selection")
w.VBox([w.HBox([diff, graph]), slider, seen])
"""
PANES = {"run": ".xp-run", "loops": ".xp-buffers", "memory": ".xp-lane", "code": ".xp-line"}
CELLS = LINKED, "ex.explore(trace.source.after, trace.passes[:1])"
SOON = {"timeout": 60_000}


@pytest.fixture(scope="module")
def widgets(lab):
    lab.run("sharing.ipynb", *CELLS, *(f"trace.pane({name!r})" for name in PANES))
    names = ("diff", "graph", "explorer", *PANES)
    return {name: lab.explorer(index) for index, name in enumerate(names)}


def download(lab, button):
    with lab.page.expect_download() as started:
        button.click()
    path = lab.folder / started.value.suggested_filename
    started.value.save_as(path)
    return path


def test_panes_sit_side_by_side_and_follow_their_links(lab, widgets):
    diff, graph = widgets["diff"], widgets["graph"]
    left, right = diff.bounding_box(), graph.bounding_box()
    assert left["y"] == right["y"] and min(left["width"], right["width"]) > 400

    diff.locator('.xp-line[data-key="main.c"] .xp-number').first.click()
    expect(graph.locator(".xp-node.is-selected")).to_have_attribute("data-key", "main.c", **SOON)
    expect(lab.notebook.get_by_text("saw main.c")).to_be_visible(**SOON)

    lab.evaluate("diff.step = 'LegalizeOps'")
    expect(diff).to_contain_text("call_tir", **SOON)
    expect(graph).to_have_attribute("data-step", lab.evaluate("print(slider.value)"), **SOON)


@pytest.mark.parametrize("name", PANES)
@pytest.mark.full
def test_a_pane_displays_alone(widgets, name):
    expect(widgets[name].locator(PANES[name]).first).to_be_visible()
    expect(widgets[name].locator(".xp-rail, .xp-error")).to_have_count(0)


def test_a_graph_downloads_as_svg_and_dot(lab, widgets):
    widget = widgets["explorer"]
    widget.get_by_role("button", name="After", exact=True).click()
    svg = ElementTree.parse(download(lab, widget.get_by_role("button", name="SVG"))).getroot()
    assert svg.get("data-mode") == "after" and ".xp-node" in svg[0].text
    assert "c matmul (2, 2)" in svg.itertext()
    dot = download(lab, widget.get_by_role("button", name="DOT"))
    assert dot.name == "main.dot"
    assert dot.read_text().strip() == lab.evaluate("print(trace[0].graph.source)")


def test_the_export_button_gives_a_page_that_works(browser, lab, widgets):
    path = download(lab, widgets["explorer"].get_by_role("button", name="Export HTML"))
    with browser.new_page() as page:
        page.goto(path.as_uri())
        go_to(page.locator(".xp"), "CSE")
        expect(page.locator(".xp-remark")).to_contain_text("b replaced by a")


def test_the_fixture_notices_a_console_error_and_a_request_to_another_server(lab):
    with HTTPServer(("127.0.0.1", 0), BaseHTTPRequestHandler) as other:
        Thread(target=other.handle_request, daemon=True).start()
        url = f"http://127.0.0.1:{other.server_port}/"
        with lab.page.expect_console_message(lambda message: message.text == "oops"):
            visit = "url => fetch(url, {mode: 'no-cors'}).finally(() => console.error('oops'))"
            lab.page.evaluate(visit, url)
    lab.evaluate("pass")  # by now the browser has logged the other server's refusal too
    found, lab.errors[:] = lab.errors[:], []
    assert f"a request for {url}" in found and any(text.startswith("oops") for text in found)
