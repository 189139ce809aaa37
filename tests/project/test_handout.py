"""A student's copy of the course: it is whole by itself, and their work is safe in it."""

import json
import re

import nbformat
import pytest

from explorer.cli import main
from explorer.teaching import handout
from tests.support.programs import ROOT


def copy_to(folder):
    assert main(["lab", "--copy-only", "--dir", str(folder)]) == 0


def links_in(path):
    text = path.read_text()
    if path.suffix == ".ipynb":
        cells = nbformat.reads(text, as_version=4).cells
        text = "\n".join(cell.source for cell in cells if cell.cell_type == "markdown")
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", text, flags=re.S)
    return re.findall(r"\]\((?!https?:|#)([^)#]+)", prose)


def test_every_link_of_the_copy_leads_to_a_file_in_it(tmp_path):
    copy_to(tmp_path)
    for path in (*tmp_path.glob("*.ipynb"), *tmp_path.rglob("*.md")):
        for link in links_in(path):
            target = (path.parent / link).resolve()
            assert target.is_file() and target.is_relative_to(tmp_path.resolve()), (path, link)
    for original in (ROOT / "notebooks").glob("*.ipynb"):
        assert len(links_in(tmp_path / original.name)) == len(links_in(original)), original
    assert not [*tmp_path.rglob("*solution*")]


@pytest.fixture
def release(tmp_path, monkeypatch):
    """Writes a lesson into a make-believe clone."""
    (tmp_path / "clone/notebooks").mkdir(parents=True)
    monkeypatch.setattr(handout, "_PACKAGE", tmp_path / "clone/explorer")

    def write(name, text):
        notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_markdown_cell(text)])
        nbformat.write(notebook, tmp_path / "clone/notebooks" / name)

    return write


def test_a_new_release_adds_and_renews_but_never_overwrites(release, tmp_path):
    copy = tmp_path / "copy"
    for name in ("edited", "untouched", "deleted", "emptied"):
        release(f"{name}.ipynb", "first release")
    copy_to(copy)
    (copy / "edited.ipynb").write_text("my work")
    (copy / "emptied.ipynb").write_text("")
    (copy / "deleted.ipynb").unlink()
    (copy / "clashes.ipynb").write_text("my own notebook")
    (copy / "link.ipynb").symlink_to(tmp_path / "elsewhere")

    for name in ("edited", "untouched", "deleted", "emptied", "clashes", "link", "new"):
        release(f"{name}.ipynb", "second release")
    copy_to(copy)
    renewed = {p.stem for p in copy.glob("*.ipynb") if p.exists() and "second" in p.read_text()}
    assert renewed == {"untouched", "deleted", "new"}
    assert (copy / "edited.ipynb").read_text() == "my work"
    assert not (tmp_path / "elsewhere").exists()


def test_without_its_record_a_copy_is_left_alone(release, tmp_path):
    release("a.ipynb", "first release")
    copy_to(tmp_path / "copy")
    (tmp_path / "copy/.explorer-originals").write_bytes(b"\xff junk")
    release("a.ipynb", "second release")
    copy_to(tmp_path / "copy")
    assert "first" in (tmp_path / "copy/a.ipynb").read_text()


def test_links_are_moved_and_solutions_stay_behind(release, tmp_path):
    files = {"docs/a.md": "[back](../notebooks/a.ipynb)", "solutions/a.py": "", "explorer/p.py": ""}
    for name, text in files.items():
        (tmp_path / "clone" / name).parent.mkdir()
        (tmp_path / "clone" / name).write_text(text)
    release(
        "a.ipynb", "[`p`](../explorer/p.py) [a](../docs/a.md#b) [s](../solutions/a.py) `f[0](x)`"
    )
    copy_to(copy := tmp_path / "copy")
    assert json.loads((copy / "a.ipynb").read_text())["cells"][0]["source"] == [
        "[`p`](reference/explorer/p.py) [a](reference/docs/a.md#b) s `f[0](x)`"
    ]
    assert (copy / "reference/docs/a.md").read_text() == "[back](../../a.ipynb)"
