"""A student's copy of the course. It holds all that its lessons link to, so it works offline."""

import hashlib
import json
import os
import posixpath
import re
from collections.abc import Iterator
from pathlib import Path

from explorer.pipeline.saving import saving

_PACKAGE = Path(__file__).parents[1]
_RECORD = ".explorer-originals"
_LINK = re.compile(r"```.*?```|`[^`\n]*`|!?\[(?P<text>[^]]*)\]\((?P<path>[^):#\s]+)[^):]*\)", re.S)
_SHIPPED = ("assets", "docs", "explorer", "notebooks")  # and so never the solutions


def hand_out(folder: Path) -> None:
    """Add the files that `folder` lacks, and renew those that nobody has changed."""
    folder.mkdir(parents=True, exist_ok=True)
    record = folder / _RECORD
    originals = set(record.read_text("latin-1").split()) if record.exists() else set()
    for name, contents in _course():
        path, digest = folder / name, _digest(name, contents)
        if os.path.lexists(path):
            present = _digest(name, path.read_bytes()) if path.is_file() else None
            if present == digest or present not in originals:
                continue
        path.parent.mkdir(parents=True, exist_ok=True)
        with saving(path, "the course's file") as file:  # half of one would pass for an edit
            file.write(contents)
        with record.open("a") as lines:
            print(digest, file=lines)


def lessons() -> list[str]:
    """The notebooks' names, in the order of the course."""
    return [path.name for path in notebooks_in(_original("notebooks"))]


def notebooks_in(folder: Path) -> list[Path]:
    """The tour first, and the others by name."""
    return sorted(folder.glob("*.ipynb"), key=lambda path: (path.stem != "tour", path.name))


def _digest(name: str, contents: bytes) -> str:
    return hashlib.sha256(name.encode() + contents).hexdigest()


def _original(name: str) -> Path:
    """A wheel keeps inside the package what a clone keeps beside it."""
    is_inside = (_PACKAGE / "notebooks").is_dir() and not name.startswith("explorer/")
    return (_PACKAGE if is_inside else _PACKAGE.parent) / name


def _place(name: str) -> str:
    """Where a file of the repository goes in the copy."""
    return name.removeprefix("notebooks/") if name.startswith("notebooks/") else f"reference/{name}"


def _course() -> Iterator[tuple[str, bytes]]:
    """Each lesson and whatever can be reached from one, with the links set right."""
    names = [f"notebooks/{lesson}" for lesson in lessons()]
    for name in names:  # which grows
        contents = _original(name).read_bytes()
        if name.endswith(".md"):
            contents = _relinked(contents.decode(), name, names).encode()
        elif name.endswith(".ipynb"):
            notebook = json.loads(contents)
            for cell in notebook["cells"]:
                if cell["cell_type"] == "markdown":
                    text = _relinked("".join(cell["source"]), name, names)
                    cell["source"] = text.splitlines(keepends=True)
            contents = (json.dumps(notebook, indent=1, ensure_ascii=False) + "\n").encode()
        yield _place(name), contents


def _relinked(markdown: str, name: str, names: list[str]) -> str:
    """Adds the files that it links to, to `names`. A link to anything else becomes plain text."""

    def moved(link: re.Match[str]) -> str:
        if link["path"] is None:  # code
            return link[0]
        target = posixpath.normpath(posixpath.join(posixpath.dirname(name), link["path"]))
        if target.partition("/")[0] not in _SHIPPED or not _original(target).is_file():
            return link["text"]
        if target not in names:
            names.append(target)
        path = posixpath.relpath(_place(target), posixpath.dirname(_place(name)) or ".")
        return link[0].replace(f"]({link['path']}", f"]({path}")

    return _LINK.sub(moved, markdown)
