"""The course as static pages, and an exercise in JupyterLab."""

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook
from playwright.sync_api import expect

from explorer.cli import main
from tests.support.lab import PATIENCE, go_to, watch

pytestmark = pytest.mark.browser
expect.set_options(timeout=PATIENCE / 2)

TRACE = """
import explorer as ex
trace = ex.explore('''
@R.function
def main(x: R.Tensor((4,), "float32")):
    first = R.exp(x)
    second = R.exp(x)
    return R.add(first, second)
''', [ex.passes.EliminateCommonSubexpr(), ex.passes.DeadCodeElimination()])
"""
EXERCISE = """
import explorer as ex
from explorer.exercises import Programs, as_good_as, write_pass

@ex.graph_pass
def careless(rw):
    for binding in rw.bindings():
        if binding.value.callee.name == "exp":
            rw.forward(binding, binding.value.args[0], "It hardly matters.")

programs = Programs("duplicates", plant="R.exp({a})", count=3)
merge = write_pass("Merge", as_good_as(ex.passes.EliminateCommonSubexpr()), programs, hint="Look.")
merge.check(careless)
"""


def write(path, *cells, **metadata):
    nbformat.write(new_notebook(cells=[*cells], metadata=metadata), path)


def test_the_exported_course_works_offline(browser, tmp_path, capsys):
    (folder := tmp_path / "my course").mkdir()
    (folder / "pass.py").write_text("def the_pass():\n    return '<b>'\n")
    (folder / "notes.md").write_text("# Notes\n\n## Two words\n\n[Back](<1 first.ipynb>)")
    (tmp_path / "private.py").write_text("")
    links = "[source](pass.py) [notes](notes.md#two-words) [outside](../private.py)"
    write(
        folder / "1 first.ipynb",
        new_markdown_cell(f"# First\n\nWhat is *computed* twice?\n\n{links}"),
        new_code_cell(TRACE),
        new_code_cell("trace[0].graph", metadata={"tags": ["reveal"]}),
        new_code_cell("ex.exercises.predict('Guess', 1).check(...)"),
    )
    second = new_markdown_cell("# Second"), new_code_cell("import absent")
    write(folder / "2.ipynb", *second, explorer={"needs": ["absent"]})
    site = tmp_path / "site"
    assert main(["export", "--dir", str(folder), "-o", str(site)]) == 0
    assert "private.py, which is not in the folder" in capsys.readouterr().out

    page = browser.new_page(viewport={"width": 1300, "height": 1000})
    page.set_default_timeout(PATIENCE)
    faults = watch(page, site.as_uri())
    page.goto((site / "index.html").as_uri())
    page.get_by_role("link", name="What is computed twice?").click()
    assert page.locator(".xp-static").count() == 0
    expect(page.locator(".xp-exercise")).to_contain_text("open this lesson in Jupyter")

    stepper = page.frame_locator("iframe >> nth=0").locator(".xp")
    go_to(stepper, "CSE")
    expect(stepper).to_contain_text("It is the same value as first")
    height = stepper.bounding_box()["height"]
    page.wait_for_function(
        "height => Math.abs(document.querySelector('iframe').offsetHeight - height) < 20",
        arg=height,
    )
    expect(page.locator("iframe").nth(1)).to_be_hidden()
    page.get_by_text("Show the answer").click()
    pane = page.frame_locator("iframe >> nth=1")
    expect(pane.get_by_role("group", name="Dataflow graph of main")).to_be_visible()
    assert pane.locator("[data-stop]").count() == 0

    assert page.get_by_role("link", name="outside").count() == 0
    page.get_by_role("link", name="source", exact=True).click()
    expect(page.locator(".source")).to_contain_text("return '<b>'")
    page.go_back()
    page.get_by_role("link", name="notes").click()
    expect(page.locator(":target")).to_have_text("Two words")
    page.get_by_role("link", name="Back").click()
    page.get_by_role("link", name="Next").click()
    expect(page.locator("blockquote")).to_contain_text("not run, because it needs absent")
    page.close()
    assert [fault for fault in faults if f"a request for {site.as_uri()}/" not in fault] == []


def test_a_cell_that_fails_stops_the_export(tmp_path, capsys):
    write(tmp_path / "a.ipynb", new_markdown_cell("# A"), new_code_cell("1 / 0"))
    assert main(["export", "--dir", str(tmp_path), "-o", str(tmp_path / "site")]) == 1
    assert "Cell 2 of a.ipynb failed. ZeroDivisionError" in capsys.readouterr().err


def test_a_counterexample_is_live_and_outlasts_the_kernel(lab):
    lab.run("exercise.ipynb", EXERCISE)
    expect(lab.notebook.locator(".xp-exercise")).to_contain_text("Not right yet")
    expect(lab.explorer()).to_contain_text("It hardly matters.")
    lab.command("docmanager:save")

    saved = nbformat.read(lab.folder / "exercise.ipynb", as_version=4)
    assert len(nbformat.writes(saved)) < 40_000
    saved.cells[0].source += "# changed, so that its signature no longer holds"
    nbformat.write(saved, lab.folder / "untrusted.ipynb")
    lab.open("untrusted.ipynb")
    assert not lab.page.evaluate(
        "jupyterapp.shell.currentWidget.content.model.cells.get(0).trusted"
    )
    card = lab.notebook.locator(".xp-exercise")
    expect(card).to_have_css("border-left-color", "rgb(217, 67, 47)")
    expect(card.get_by_text("Hint")).to_be_visible()
    expect(lab.notebook.get_by_alt_text("Dataflow graph")).to_be_visible()
