"""Every notebook runs, and so does every Python example in the README and the docs."""

import re
import runpy

import nbclient
import nbformat
import pytest

import explorer as ex
from tests.support.programs import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.mark.parametrize("path", sorted((ROOT / "notebooks").glob("*.ipynb")), ids=lambda p: p.name)
def test_notebooks_run(path, tmp_path):
    notebook = nbformat.read(path, as_version=4)
    nbclient.execute(notebook, cwd=tmp_path, timeout=300)
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    assert any("text/html" in output.get("data", {}) for output in outputs)
    assert not [output for output in outputs if output.get("name") == "stderr"]


@pytest.mark.parametrize("page", PAGES, ids=lambda p: p.name)
def test_examples_run_and_links_lead_somewhere(page, tmp_path, monkeypatch):
    text = page.read_text()
    script = tmp_path / "examples.py"
    script.write_text("\n".join(re.findall(r"^```python\n(.*?)^```", text, re.S | re.M)))
    monkeypatch.chdir(ROOT)
    runpy.run_path(str(script))

    prose = re.sub(r"```.*?```|`[^`]*`", "", text, flags=re.S)
    links = re.findall(r"\]\((?!https?:|#)([^)#]+)", prose)
    assert [link for link in links if not (page.parent / link).exists()] == []


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text()
    assert [page.name for page in PAGES[1:] if f"docs/{page.name}" not in readme] == []


def test_every_public_name_exists_and_is_documented():
    reference = (ROOT / "docs" / "api.md").read_text()
    assert [name for name in ex.__all__ if not getattr(ex, name) or name not in reference] == []
