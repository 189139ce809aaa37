"""The page that `trace.save` writes, opened from disk with no server."""

import json
import re
from dataclasses import replace

import pytest
from playwright.sync_api import expect

import explorer as ex
from explorer.ir.module import Module
from explorer.views.loops import loops_view
from explorer.widgets import gathering
from explorer.widgets.assets import script
from explorer.widgets.packing import as_differences
from tests.support.lab import PATIENCE, go_to, watch
from tests.support.layered_model import layered_model
from tests.support.programs import ROOT
from tests.support.widget_programs import MARKUP, chain, with_markup

pytestmark = pytest.mark.browser

CSE, DCE = ex.passes.EliminateCommonSubexpr(), ex.passes.DeadCodeElimination()
NOT_SAVED = re.compile("not saved with the page|left out of the saved page")


@pytest.fixture
def opened(browser, tmp_path):
    """Opens a trace or a file. The test fails on any console error, and on any request."""
    with browser.new_page(viewport={"width": 1400, "height": 1100}) as page:
        page.set_default_timeout(PATIENCE)
        path = tmp_path / "page.html"
        faults = watch(page, path.as_uri())

        def open_page(saved):
            path.write_bytes(saved) if isinstance(saved, bytes) else saved.save(path)
            page.goto(path.as_uri())
            page.locator(".xp[data-step]").wait_for()
            return page.locator(".xp")

        yield open_page
    assert faults == []


@pytest.fixture(scope="module")
def network(tmp_path_factory):
    path = tmp_path_factory.mktemp("saved") / "network.html"
    ex.explore(ROOT / "assets" / "two_layer_network.py").save(path)
    return path.read_bytes()


def test_a_stage_of_tvms_that_we_cannot_read_says_so_from_any_tab(opened):
    import tvm

    passes = [tvm.relax.transform.LegalizeOps(), tvm.s_tir.transform.ConvertBlocksToOpaque()]
    passes += [tvm.s_tir.transform.LowerOpaqueBlock(), tvm.tirx.transform.FlattenBuffer()]
    source = """@R.function
def main(x: R.Tensor((2, 3), "float32")):
    return R.exp(x)"""
    widget = opened(ex.explore(source, passes))
    go_to(widget, "Source", "Shapes & run")
    for stop, words in [("FlattenBuffer", "Text only."), ("LLVM", "No native code.")]:
        go_to(widget, stop)
        expect(widget.locator(".xp-tvm-text-why")).to_contain_text(words)
        expect(widget.locator(".xp-error")).to_have_count(0)


def test_a_small_program_is_whole_in_under_a_megabyte(opened, network):
    assert len(network) < 1_000_000
    widget = opened(network)
    expect(widget.page.locator(".xp-left-out")).to_have_count(0)
    visit_everything = """async (root) => {
        const seen = [];
        const click = async (button) => {
            button.click();
            do await new Promise(requestAnimationFrame);
            while (root.querySelector(".xp-body").ariaBusy === "true");
        };
        for (const stop of root.querySelectorAll("[data-stop]")) {
            await click(stop);
            const tabs = () => root.querySelectorAll(".xp-head .xp-segmented > button");
            for (let tab = 0; tab < tabs().length; tab++) {
                await click(tabs()[tab]);
                const error = root.querySelector(".xp-error, .xp-absent");
                seen.push([stop.dataset.stop, tabs()[tab].textContent, error?.textContent]);
            }
        }
        return seen;
    }"""
    seen = widget.evaluate(visit_everything)
    assert [visit for visit in seen if visit[2]] == []
    assert {"Changes", "Loops", "Shapes & run", "Codegen"} <= {tab for _, tab, _ in seen}


def test_the_views_are_linked_and_the_keys_work(opened, network):
    widget = opened(network)
    widget.page.keyboard.press("ArrowRight")
    remark = widget.locator(".xp-remark").first
    remark.locator(".xp-badge").click()
    key = remark.get_attribute("data-key")
    expect(widget.locator(".xp-node.is-selected")).to_have_attribute("data-key", key)
    expect(widget.locator(".xp-scope")).to_have_attribute("data-scope", key)
    widget.press("t")
    expect(widget.locator(".xp-listing")).to_contain_text("R.Tensor")

    go_to(widget, "FuseOps")
    widget.locator(".xp-chip").first.click()
    widget.locator(".xp-flow select").select_option(index=1)
    expect(widget.locator(".xp-graph")).to_have_attribute("aria-label", re.compile("of fused_"))
    with widget.page.expect_download() as started:
        widget.get_by_role("button", name="SVG").click()
    assert started.value.path().read_text().startswith("<svg")
    expect(widget).not_to_contain_text(NOT_SAVED)


def test_it_holds_one_run_and_hides_what_needs_a_kernel(opened, network):
    widget = opened(network)
    go_to(widget, "Vectorize", "Shapes & run")
    widget.press("r")
    expect(widget.locator(".xp-verdict").first).to_contain_text("reference")
    widget.locator(".xp-dimension").first.click()
    expect(widget.locator(".xp-explanation b")).to_be_visible()
    expect(widget.locator(".xp-range").first).to_be_disabled()
    for name in ("Edit", "Export HTML"):
        expect(widget.get_by_role("button", name=name, exact=True)).to_have_count(0)
    go_to(widget, "LLVM")
    expect(widget.locator(".xp-head")).not_to_contain_text("passes")
    expect(widget).not_to_contain_text(NOT_SAVED)


def test_the_loop_player_gets_the_recording_as_it_was_made(browser):
    program = chain(1).replace('("n",)', "(9, 9)").replace("R.add", "R.matmul")
    moments = loops_view(ex.explore(program)["Vectorize"])["moments"]
    unpack = re.search(r"^function fromDifferences.*?^}", script("page.js"), re.M | re.S)[0]
    with browser.new_page() as page:
        undo = f"text => JSON.stringify(({unpack})(JSON.parse(text)))"
        unpacked = page.evaluate(undo, json.dumps(as_differences(moments)))
    assert len(moments) > 50 and json.loads(unpacked) == json.loads(json.dumps(moments))


def test_it_follows_the_systems_theme_and_has_a_switch(opened, network):
    widget = opened(network)
    expect(widget).to_have_css("background-color", "rgb(255, 255, 255)")
    widget.page.emulate_media(color_scheme="dark")
    widget.page.reload()
    expect(widget).to_have_css("background-color", "rgb(21, 24, 29)")
    widget.page.get_by_role("button", name="Light").click()
    expect(widget).to_have_css("background-color", "rgb(255, 255, 255)")


def test_text_stays_text(opened):
    text = f"</script></title><!--<script>{{title}}{MARKUP}"
    function = replace(ex.parse(with_markup(text))["main"], name=text, attrs={})
    widget = opened(ex.explore(Module({text: function}, name=text), [CSE]))
    expect(widget.locator(".xp-top")).to_contain_text(text)
    expect(widget.locator(".xp-listing")).to_contain_text("</script></title>")
    assert widget.page.title().startswith("</script></title>")
    assert widget.page.locator("img").count() == 0


def test_layers_open_and_close(opened):
    widget = opened(ex.explore(layered_model(width=2), []))
    layer = widget.locator('[data-group="main./encoder/layer.2"]')
    for state in ("true", "false"):
        layer.press("Enter")
        expect(layer).to_have_attribute("aria-expanded", state)
    line = widget.locator(".xp-line", has_text="R.tanh").nth(2)
    line.locator(".xp-number").click()
    key = line.get_attribute("data-key")
    expect(widget.locator(".xp-node.is-selected")).to_have_attribute("data-key", key)


@pytest.mark.full
def test_a_large_program_works_and_says_what_is_missing(opened, monkeypatch):
    monkeypatch.setattr(gathering, "BYTES", 5_000)
    monkeypatch.setattr(gathering, "SECONDS", 4)
    widget = opened(ex.explore(chain(2000), [CSE, DCE]))
    expect(widget.page.locator(".xp-left-out")).to_contain_text("whole listings")
    go_to(widget, "DCE")
    expect(widget.locator(".xp-row.is-removed").first).to_contain_text("v100 = v99")
    widget.locator(".xp-listing").evaluate("box => box.scrollTop = box.scrollHeight")
    expect(widget.locator(".xp-absent").first).to_contain_text("left out")
