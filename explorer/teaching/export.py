"""A folder of notebooks as static pages, which need no kernel, no server and no network."""

import importlib.util
import os
import shutil
import tempfile
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote, urlsplit

import nbformat
from bs4 import BeautifulSoup

from explorer.diagnostics import ExplorerError
from explorer.pipeline.saving import save_page, saving
from explorer.teaching import pages, running
from explorer.teaching.handout import hand_out, notebooks_in


def export(site: Path, folder: Path | None = None) -> Path:
    """Write the notebooks of `folder`, or else the course, to `site`. Returns the index."""
    if folder is None:
        with tempfile.TemporaryDirectory() as scratch:
            hand_out(Path(scratch))
            return export(site, Path(scratch))
    return _Site(site.resolve(), folder.resolve()).write()


class _Site:
    def __init__(self, site: Path, folder: Path) -> None:
        self.site, self.folder = site, folder
        self.notebooks = {path: _read(path) for path in notebooks_in(folder)}
        self.linked: list[Path] = []
        if not self.notebooks:
            raise ExplorerError(f"There are no notebooks in {folder}.")
        if site == folder or folder / "index.ipynb" in self.notebooks:
            hint = "Choose another folder for the pages, and call no notebook `index`."
            raise ExplorerError("The pages would overwrite a file of yours.", hint=hint)

    def write(self) -> Path:
        (self.site / "steppers").mkdir(parents=True, exist_ok=True)
        save_page(self.site / "course.css", pages.styles())
        lessons = [
            pages.summary(notebook, quote(self.place(path).name), path.stem)
            for path, notebook in self.notebooks.items()
        ]
        for number, (path, notebook) in enumerate(self.notebooks.items()):
            print(f"{number + 1}/{len(lessons)} {path.name}", flush=True)
            needs = notebook.metadata.get("explorer", {}).get("needs", ())
            if missing := [name for name in needs if importlib.util.find_spec(name) is None]:
                words = f"This lesson was not run, because it needs `{'`, `'.join(missing)}`."
                print(f"  {words}")
                notebook.cells.insert(1, nbformat.v4.new_markdown_cell(f"> {words}"))  # type: ignore[no-untyped-call]
            else:
                running.run(notebook, path, self.site)
            body = self.with_links(pages.notebook_body(notebook), path)
            save_page(self.place(path), pages.lesson(body, lessons, number))
        for path in self.linked:  # which grows
            self.write_linked(path)
        save_page(index := self.site / "index.html", pages.index(lessons))
        return index

    def write_linked(self, path: Path) -> None:
        (place := self.place(path)).parent.mkdir(parents=True, exist_ok=True)
        if place.name == path.name:
            with path.open("rb") as original, saving(place, "a linked file") as copy:
                shutil.copyfileobj(original, copy)
            return
        text = path.read_text(encoding="utf-8", errors="replace")
        name = path.relative_to(self.folder).as_posix().removeprefix("reference/")
        if path.suffix == ".md":
            body = self.with_links(pages.markdown_body(text), path)
        else:
            body = pages.source_body(text, name)
        root = "../" * (len(place.relative_to(self.site).parts) - 1)
        save_page(place, pages.reference(body, name, root))

    def place(self, path: Path) -> Path:
        place = self.site / path.relative_to(self.folder)
        if path in self.notebooks:
            return place.with_suffix(".html")
        return place.with_name(f"{path.name}.html") if path.suffix in (".md", ".py") else place

    def with_links(self, body: BeautifulSoup, path: Path) -> str:
        """Lead each link to the page for its file. Nothing outside the folder is published."""
        for element in body.select("a[href], img[src]"):
            attribute = "href" if element.name == "a" else "src"
            url = urlsplit(str(element[attribute]))
            if url.scheme or url.netloc or not url.path:
                continue
            target = Path(os.path.normpath(path.parent / unquote(url.path)))
            if not (target.is_relative_to(self.folder) and target.is_file()):
                print(f"  {path.name} links to {url.path}, which is not in the folder.")
                element.unwrap()
                continue
            if target not in self.notebooks and target not in self.linked:
                self.linked.append(target)
            relative = Path(os.path.relpath(self.place(target), self.place(path).parent))
            element[attribute] = url._replace(path=quote(relative.as_posix())).geturl()
        return str(body)


def _read(path: Path) -> Any:
    try:
        return nbformat.read(path, as_version=4)  # type: ignore[no-untyped-call]
    except (ValueError, AttributeError, nbformat.ValidationError) as error:
        raise ExplorerError(f"{path} is not a notebook. {error}") from None
