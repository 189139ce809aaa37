"""Following a line from the source to the assembly, and back."""

import re

import pytest
from playwright.sync_api import expect

from tests.support.following import GATE, LAYERS
from tests.support.lab import PATIENCE, go_to

pytestmark = pytest.mark.browser
expect.set_options(timeout=PATIENCE / 2)

CELLS = (
    f"import explorer as ex\nwidget = ex.explore({GATE!r}).widget()\nwidget",
    f"def afresh(m): return ex.parse(m.script())\n"
    f"ex.explore({LAYERS!r}, [afresh, *ex.passes.default_pipeline()])",
    f"ex.explore({GATE!r}, [ex.passes.EliminateCommonSubexpr()])",
)


@pytest.fixture(scope="module")
def notebook(lab):
    lab.run("following.ipynb", *CELLS)
    return [lab.explorer(index) for index in range(len(CELLS))]


@pytest.fixture
def gate(notebook):
    notebook[0].press("Backspace")
    return notebook[0]


def pick(scope, key):
    scope.locator(f'.xp-line[data-key="{key}"] .xp-number').first.click()


def numbers(rows):
    return set(rows.locator(".xp-number").all_inner_texts())


def test_the_selection_follows_a_value_along_the_rail_and_back(lab, gate):
    go_to(gate, "Source", "Changes")
    pick(gate, "main.lv2")
    expect(gate.locator(".xp-history")).to_contain_text("History of lv2")
    go_to(gate, "Legalize")
    expect(gate.locator(".xp-node.is-selected")).to_have_attribute("data-key", "main.lv0")
    expect(gate.locator('.xp-line.is-followed[data-key^="matmul#"]').first).to_be_attached()
    expect(gate.locator('.xp-line.is-followed[data-key^="add#"]')).to_have_count(0)
    go_to(gate, "Tile")
    expect(gate.locator(".xp-line.is-selected").last).to_contain_text(re.compile(r"\] \+ x\["))
    go_to(gate, "Assembly")
    expect(gate.locator(".xp-trail")).to_contain_text(
        re.compile(r"line 7 › main.lv2 › loop \w+ › %")
    )
    assert numbers(gate.locator(".is-assembly .xp-line.is-followed")) == {"5"}
    go_to(gate, "Source")
    expect(gate.locator(".xp-line.is-selected")).to_have_attribute("data-key", "main.lv2")
    assert lab.evaluate("print(widget.selection)") == "main.lv2"


def test_an_instruction_leads_back_to_its_source_line_and_its_node(gate):
    go_to(gate, "Assembly", "Codegen")
    gate.locator(".is-assembly .xp-line", has_text=re.compile("vaddps|fadd")).last.click()
    expect(gate.locator(".is-llvm .xp-line.is-selected")).to_contain_text("fadd")
    expect(gate.locator(".is-loops .xp-line.is-focus")).to_contain_text("+ b[")
    source = gate.locator(".is-source .xp-line.is-focus")
    expect(source).to_contain_text("lv1 = R.add(lv0, b)")
    hue = source.get_attribute("data-hue")
    expect(gate.locator(".is-assembly .xp-line.is-selected").first).to_have_attribute(
        "data-hue", hue
    )
    expect(gate.locator(f'.xp-ribbons path.is-focus[data-hue="{hue}"]')).to_have_count(3)
    expect(gate.locator(".xp-history")).to_contain_text("History of store to lv1")
    go_to(gate, "Source")
    expect(gate.locator(".xp-node.is-selected")).to_have_attribute("data-key", "main.lv1")
    expect(gate.locator(".xp-node.is-selected")).to_have_attribute("data-hue", hue)


def test_a_history_gives_reasons_and_links_to_its_steps(gate):
    go_to(gate, "LLVM", "Codegen")
    expect(gate.locator(".xp-column.is-source")).to_contain_text("# <b>mine</b>")
    expect(gate.locator(".xp-column.is-source")).to_contain_text(
        "Lines 7 and 8 have no code: CSE replaced"
    )
    pick(gate.locator(".xp-column.is-source"), "main.dead")
    expect(gate.locator(".xp-event")).to_have_text(["Source born", "DCE removed"])
    expect(gate.locator(".xp-reasons")).to_contain_text("Neither the result nor any effect")
    gate.locator(".xp-event").last.press("Enter")
    expect(gate.locator('.xp-stop[aria-current="step"]')).to_contain_text("DCE")
    expect(gate.locator(".xp-remark.is-selected")).to_contain_text("dead removed")


def test_boilerplate_unfolds_and_lost_instructions_are_marked(gate):
    go_to(gate, "Assembly", "Codegen")
    calls = gate.locator(".is-llvm .xp-line", has_text="@explorer.parallel")
    expect(gate.locator(".xp-folded").first).to_contain_text("calling boilerplate")
    expect(calls).to_have_count(0)
    gate.get_by_label("Show boilerplate").press("Enter")
    expect(calls.first).to_be_attached()
    gate.get_by_label("Show boilerplate").press("Enter")
    expect(calls).to_have_count(0)
    lost = gate.locator(".is-assembly .xp-line.is-lost")
    assert numbers(lost) == {"?"}
    expect(gate.locator(".xp-column.is-assembly")).to_contain_text(
        f"{lost.count()} instructions with no origin"
    )


def test_the_arrow_keys_move_through_the_column_that_has_the_focus(gate):
    go_to(gate, "Assembly", "Codegen")
    pick(gate.locator(".xp-column.is-source"), "main.lv3")
    for _ in range(2):
        gate.locator(".is-source .xp-listing").press("ArrowDown")
    expect(gate.get_by_label("Kernel")).to_have_value("softmax")
    gate.locator(".is-loops .xp-listing").press("ArrowDown")
    expect(gate.locator(".is-loops .xp-line.is-selected").first).to_be_visible()
    gate.get_by_label("Kernel").select_option("fused_matmul_add")


def test_code_for_another_processor_is_scheduled_for_it(gate):
    go_to(gate, "Assembly", "Codegen")
    pick(gate.locator(".xp-column.is-source"), "main.lv0")
    gate.get_by_label("Processor").select_option("avx512")
    expect(gate.locator(".xp-schedule")).to_contain_text("scheduled for x86-64 AVX-512")
    expect(gate.locator(".is-assembly .is-focus").first).to_contain_text(re.compile("vfmadd.* zmm"))
    expect(gate.locator(".xp-trail")).to_contain_text("16 multiply-adds in one instruction")
    gate.get_by_label("Processor").select_option("")


def test_llvms_passes_are_stepped_through_by_keyboard(gate):
    go_to(gate, "LLVM", "LLVM's passes")
    shown = gate.locator(".xp-llvm")
    expect(shown).to_have_attribute("data-pass", "SROA")
    expect(shown.locator('.xp-line[data-sign="−"]', has_text="alloca").first).to_be_attached()
    gate.locator(".xp-llvm-list").press("ArrowDown")
    expect(shown).not_to_have_attribute("data-pass", "SROA")
    gate.locator(".xp-llvm-item", has_text="Prologue").click()
    expect(shown.locator(".xp-llvm-remarks")).to_contain_text("stack bytes")
    go_to(gate, "LLVM", "Codegen")


def test_a_shared_kernel_shows_the_selected_call_and_a_guess_says_so(notebook):
    layers = notebook[1]
    go_to(layers, "Assembly", "Codegen")
    pick(layers.locator(".xp-column.is-source"), "main.m2")
    expect(layers.locator(".xp-column.is-loops")).to_contain_text(
        "The numbers are those of main.c2"
    )
    expect(layers.locator(".is-loops .is-focus .xp-number")).to_have_text("8")
    expect(layers.locator(".xp-event.is-guessed")).to_have_text("afresh matched (no record)")


def test_a_value_reaches_its_code_even_if_no_listed_pass_lowers_it(notebook):
    short = notebook[2]
    pick(short, "main.y")
    expect(short.locator(".xp-history")).to_contain_text("History of y")
    go_to(short, "LLVM")
    expect(short.get_by_label("Kernel")).to_have_value("softmax")
