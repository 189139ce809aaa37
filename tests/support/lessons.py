"""The lessons' cells beside their solutions, and a way to run them without a kernel."""

import ast
import re
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import nbformat

from tests.support.programs import ROOT

NOTEBOOKS = sorted((ROOT / "notebooks").glob("*.ipynb"))
SOLUTIONS = sorted((ROOT / "solutions").glob("*.py"))


@cache
def cells_of(notebook):
    return nbformat.read(notebook, as_version=4).cells


def tagged(notebook, *tags):
    return [c for c in cells_of(notebook) if set(tags) & set(c.metadata.get("tags", ()))]


def solutions_of(notebook):
    text = (ROOT / "solutions" / f"{notebook.stem}.py").read_text()
    return [cell.strip() for cell in re.split(r"^# %%.*\n", text, flags=re.M)[1:]]


def checked_by(cell):
    """What stands before `.check(...)` on a cell's last line, as code."""
    return ast.unparse(ast.parse(cell).body[-1].value.func.value)


def run(cell, names):
    """Decorators read their source, so the cell needs a file."""
    with TemporaryDirectory() as folder:
        (path := Path(folder) / "cell.py").write_text(cell)
        exec(compile(cell, str(path), "exec"), names)


@cache
def given_names(notebook):
    names = {"__name__": "__main__"}
    for cell in tagged(notebook, "given"):
        run(cell.source, names)
    return names


@dataclass(frozen=True)
class Task:
    """A prediction or an exercise: the cell that students get, and the one that solves it."""

    notebook: Path
    kind: str
    blank: str
    solution: str

    @property
    def name(self):
        return f"{self.notebook.name[:2]} {checked_by(self.blank).removeprefix('lesson.')}"

    def verdict(self, cell, answer=None):
        """Run `cell` after the given cells. `answer` is code, to check in place of its own."""
        *statements, last = ast.parse(cell).body
        names = dict(given_names(self.notebook))
        run("\n".join(cell.splitlines()[: statements[-1].end_lineno if statements else 0]), names)
        code = answer or ast.unparse(last.value.args[0])
        return eval(checked_by(cell), names).check(eval(code, names), strict=False)


def tasks():
    for notebook in (ROOT / "notebooks" / f"{path.stem}.ipynb" for path in SOLUTIONS):
        cells = tagged(notebook, "predict", "exercise")
        for cell, solution in zip(cells, solutions_of(notebook), strict=True):
            yield Task(notebook, cell.metadata.tags[0], cell.source, solution)
