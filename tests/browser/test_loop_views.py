"""Fusion groups, buffer lifetimes, the loop player and the times of a schedule's steps."""

import re

import pytest
from playwright.sync_api import expect

from tests.support.lab import PATIENCE, go_to
from tests.support.loop_programs import LAYERS, matmul

pytestmark = pytest.mark.browser
expect.set_options(timeout=PATIENCE / 2)

SCHEDULE = f"""
sch = ex.Schedule(ex.parse({matmul(10, 16, 8)!r}))
i, j, k = sch.get_loops(sch.get_block("C"))
i0, i1 = sch.split(i, factors=[None, 4])
j0, j1 = sch.split(j, factors=[None, 8])
sch.reorder(i0, j0, i1, k, j1)
sch.vectorize(j1)
ex.explore(sch)
"""


@pytest.fixture(scope="module")
def widgets(lab):
    lab.run("loops.ipynb", f"import explorer as ex\nex.explore({LAYERS!r})", SCHEDULE)
    return lab.explorer(0), lab.explorer(1)


def test_a_fusion_group_lights_up_with_its_member(widgets):
    layers, _ = widgets
    go_to(layers, "FuseOps", "Changes")
    layers.locator('.xp-node[data-key="main.b"]').click()
    expect(layers.locator(".xp-group.is-related text")).to_have_text("fused_matmul_add_relu")
    expect(layers.locator('.xp-node[data-key="main.h3"] .xp-pin.is-kept')).to_be_visible()

    layers.locator(".xp-group text", has_text="fused_matmul_relu").click()
    expect(layers.locator(".xp-line.is-selected").last).to_be_visible()
    expect(layers.locator(".xp-trail")).to_contain_text("fused_matmul_relu")


def test_the_peaks_follow_the_sizes_and_a_bar_selects_its_tensor(widgets):
    layers, _ = widgets
    go_to(layers, "Memory", "Changes")
    size = layers.locator(".xp-memory").get_by_label("n", exact=True)
    size.fill("128")
    size.press("Enter")
    expect(layers.locator(".xp-peak > b")).to_have_text(["peak 170 KiB", "peak 133 KiB"])

    shared = layers.locator(".is-after .xp-lane").first.locator(".is-shared")
    expect(shared).to_have_text(["h1", "h3"])
    shared.last.click()
    expect(layers.locator(".xp-remark.is-selected")).to_contain_text("h3 placed")


def test_a_large_kernel_keeps_the_running_access_in_view(widgets):
    layers, _ = widgets
    go_to(layers, "Vectorize", "Loops")
    expect(layers.locator(".xp-stage .xp-note")).to_contain_text("stop early")
    for key in ("Home", "End"):
        layers.get_by_role("slider", name="Iteration").press(key)
        rows = layers.locator(".xp-accesses tr:has(td)").count()
        expect(layers.locator(".xp-buffer:has(.is-now)")).to_have_count(rows)
        assert rows >= 2


def test_the_player_steps_plays_and_scrubs(widgets):
    _, schedule = widgets
    go_to(schedule, "vectorize", "Loops")
    for loop, value in [("i_0", 1), ("j_0", 1), ("i_1", 2), ("k", 3)]:
        schedule.locator(f'[data-loop="{loop}"] .xp-value').nth(value).click()
    rows = schedule.locator(".xp-accesses tr:has(td)")
    expect(rows).to_contain_text(["C[6, 8:16]stays in place", "A[6, 3]+4 bytes", "B[3, 8:16]+64"])
    cells = lambda name, state: schedule.locator(f'[data-buffer="{name}"] .is-{state}')  # noqa: E731
    for name, state, count in [("B", "now", 8), ("B", "earlier", 24), ("C", "stored", 96)]:
        expect(cells(name, state)).to_have_count(count)

    schedule.get_by_role("button", name="Next iteration").click()
    expect(cells("A", "now")).to_have_attribute("title", "A[6, 4]")
    schedule.get_by_role("button", name="i_1", exact=True).click()
    expect(rows.nth(1)).to_contain_text("A[6, 4]+32 bytes, next row")

    scrubber = schedule.get_by_role("slider", name="Iteration")
    scrubber.press("Home")
    expect(schedule.locator(".is-running")).to_contain_text("C[vi, vj] = T.float32(0.0)")
    schedule.get_by_role("button", name="Play").click()
    expect(scrubber).not_to_have_value("0")
    schedule.get_by_role("button", name="Pause").click()
    expect(schedule.get_by_role("button", name="Play")).to_be_visible()


def test_each_primitive_is_timed_unasked(widgets):
    layers, schedule = widgets
    times = schedule.locator(".xp-stop:has(.xp-time) .xp-stop-summary")
    expect(times).to_have_text([re.compile(r"^[\d.]+ [µm]?s$")] * 5)
    go_to(schedule, "reorder")
    expect(schedule.locator(".xp-timing")).to_contain_text("the source")
    expect(layers.locator(".xp-time")).to_have_count(0)
