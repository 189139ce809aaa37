"""Every notebook runs, and so does every example in the README and the docs."""

import re
import runpy
import shlex
import shutil
from urllib.parse import unquote, urlsplit

import nbclient
import nbformat
import numpy as np
import pytest
from bs4 import BeautifulSoup

import explorer as ex
from explorer.cli import main
from explorer.teaching import running
from tests.support.programs import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
MODEL = """
@R.function
def main(x: R.Tensor(("n", 4), "float32")):
    return R.add(R.exp(x), R.exp(x))
"""


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.S | re.M)


def commands(page):
    lines = (line for block in blocks(page, "sh") for line in block.splitlines())
    return [shlex.split(line, comments=True) for line in lines]


@pytest.mark.parametrize("path", sorted((ROOT / "notebooks").glob("*.ipynb")), ids=lambda p: p.name)
def test_notebooks_run(path, tmp_path):
    notebook = nbformat.read(path, as_version=4)
    nbclient.execute(notebook, cwd=tmp_path, timeout=300)
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    assert any("text/html" in output.get("data", {}) for output in outputs)
    assert not [output for output in outputs if output.get("name") == "stderr"]
    notebook.metadata.pop("widgets", None)  # which JupyterLab does not save
    assert len(nbformat.writes(notebook)) < 600_000


@pytest.mark.parametrize("page", PAGES, ids=lambda p: p.name)
def test_examples_run(page, tmp_path, monkeypatch):
    script = tmp_path / "examples.py"
    script.write_text("\n".join(blocks(page, "python")))
    monkeypatch.chdir(ROOT)
    runpy.run_path(str(script))


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text(), flags=re.S)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.M)
    return [re.sub(r"[^\w-]", "", heading.lower().replace(" ", "-")) for heading in headings]


@pytest.mark.parametrize("page", PAGES, ids=lambda p: p.name)
def test_links_lead_somewhere(page):
    for link in re.findall(r"\]\((?!https?:)([^)]+)", re.sub("`[^`]*`", "", prose(page))):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        assert target.exists() and (not anchor or anchor in anchors(target)), link


def assert_site_is_whole(site):
    pages = {path: BeautifulSoup(path.read_text(), "html.parser") for path in site.rglob("*.html")}
    assert len(pages[site / "index.html"].select("li a")) == len([*ROOT.glob("notebooks/*.ipynb")])
    for path, page in pages.items():
        for element in page.select("[href], [src]"):
            url = urlsplit(element.get("href") or element["src"])
            assert url.scheme in ("", "data") or element.name == "a", (path, url)
            if not url.scheme:
                target = (path.parent / unquote(url.path)).resolve() if url.path else path
                assert target.is_file(), (path, url)
                assert not url.fragment or pages[target].find(id=url.fragment), (path, url)


@pytest.mark.parametrize("page", PAGES, ids=lambda p: p.name)
def test_commands_work(page, tmp_path, monkeypatch):
    """Starting JupyterLab and running the lessons have tests of their own."""
    monkeypatch.setattr("jupyterlab.labapp.LabApp.launch_instance", lambda options: None)
    monkeypatch.setattr(running, "run", lambda *args: None)
    monkeypatch.chdir(tmp_path)
    (tmp_path / "model.py").write_text(MODEL)
    np.save("x.npy", np.ones((8, 4), "float32"))
    shutil.copytree(ROOT / "assets", "assets")
    for command in commands(page):
        if command[:1] == ["explorer"]:
            assert main(command[1:]) == 0, command
        elif command[:1] == ["make"]:
            assert f"\n{command[1]}:" in (ROOT / "Makefile").read_text()
    if (tmp_path / "site").exists():
        assert_site_is_whole(tmp_path.resolve() / "site")


@pytest.mark.full
def test_the_whole_course_is_exported(tmp_path):
    assert main(["export", "-o", str(tmp_path)]) == 0
    assert_site_is_whole(tmp_path.resolve())
    assert len([*tmp_path.glob("steppers/*.html")]) > 12


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text()
    assert [page.name for page in PAGES[1:] if f"docs/{page.name}" not in readme] == []


@pytest.mark.parametrize(("module", "page"), [(ex, "api.md"), (ex.exercises, "teaching.md")])
def test_every_public_name_exists_and_is_documented(module, page):
    reference = (ROOT / "docs" / page).read_text()
    assert [n for n in module.__all__ if not getattr(module, n) or n not in reference] == []


def test_every_pass_has_a_before_and_after():
    sections = (ROOT / "docs" / "passes.md").read_text().split("\n### ")
    headings = "".join(part.partition("\n")[0] for part in sections if "=>" in part)
    names = [name for name in ex.passes.__all__ if name[0].isupper()]
    assert [name for name in names if f"`{name}(" not in headings] == []
