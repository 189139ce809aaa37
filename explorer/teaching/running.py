"""Running a notebook, and putting a saved page in place of each of its widgets."""

import os
from collections.abc import Iterator
from html import escape
from pathlib import Path
from typing import Any
from urllib.parse import quote

import nbformat
from nbclient import NotebookClient
from nbclient.exceptions import CellExecutionError, DeadKernelError
from traitlets.config import Config

from explorer.diagnostics import ExplorerError
from explorer.pipeline.saving import save_page

_VIEW = "application/vnd.jupyter.widget-view+json"
_SECONDS_FOR_A_CELL = 1800


def run(notebook: Any, path: Path, site: Path) -> None:
    """Fill in the outputs of the notebook that was read from `path`. Its pages go under `site`."""
    encrypted = Config({"KernelManager": {"transport_encryption": "auto"}})
    client = NotebookClient(
        notebook,
        config=encrypted,
        kernel_name="python3",
        timeout=_SECONDS_FOR_A_CELL,
        store_widget_state=False,
    )
    environment = os.environ | {"EXPLORER_STRICT": "0"}  # the exercises are blank
    with client.setup_kernel(cwd=str(path.parent), env=environment):
        for index, cell in enumerate([*notebook.cells]):
            try:
                client.execute_cell(cell, index, execution_count=index + 1)
                _replace_widgets(client, cell, site, f"{path.stem}-{index + 1}")
            except (CellExecutionError, DeadKernelError, TimeoutError) as error:
                reason = (
                    f"{error.ename}: {error.evalue}"
                    if isinstance(error, CellExecutionError)
                    else error
                )
                raise ExplorerError(f"Cell {index + 1} of {path.name} failed. {reason}") from None


def _replace_widgets(client: NotebookClient, cell: Any, site: Path, stem: str) -> None:
    """This follows each cell, since a later one may change a widget."""
    kept: list[Any] = []
    for number, output in enumerate(cell.get("outputs", ()), 1):
        data = output.get("data")
        if data and _VIEW in data:
            arguments = data[_VIEW]["model_id"], str(site), f"{stem}-{number}"
            frames = _printed(client, f"__import__({__name__!r}, fromlist='_').save{arguments!r}")
            if frames:
                if kept and "xp-static" in kept[-1].get("data", {}).get("text/html", ""):
                    kept.pop()  # the picture for viewers that have no kernel
                kept.append(nbformat.v4.new_output("display_data", {"text/html": frames}))  # type: ignore[no-untyped-call]
        elif data != {"text/plain": ""}:  # all that is left of a progress bar
            kept.append(output)
    if "outputs" in cell:
        cell.outputs = kept


def _printed(client: NotebookClient, code: str) -> str:
    client.nb.cells.append(cell := nbformat.v4.new_code_cell(code))  # type: ignore[no-untyped-call]
    client.execute_cell(cell, len(client.nb.cells) - 1, store_history=False)
    client.nb.cells.pop()
    return "".join(output.text for output in cell.outputs if output.get("name") == "stdout")


def save(model_id: str, site: str, stem: str) -> None:
    """In the notebook's kernel: write a page for each explorer in a widget, and print frames."""
    from ipywidgets import widget_serialization

    from explorer.widgets.page import page_html

    widget = widget_serialization["from_json"](f"IPY_MODEL_{model_id}", None)
    for number, part in enumerate(_explorers_in(widget), 1):
        name = f"steppers/{stem}-{number}.html"
        page = page_html(part.trace, part.step, getattr(part, "pane", None))
        save_page(Path(site, name), page)
        source = escape(quote(name))
        print(f'<iframe class="stepper" title="Explorer" loading="lazy" src="{source}"></iframe>')


def _explorers_in(widget: Any) -> Iterator[Any]:
    from explorer.widgets.explorer import Explorer
    from explorer.widgets.panes import Pane

    if isinstance(widget, Explorer | Pane):
        yield widget
    for child in getattr(widget, "children", ()):
        yield from _explorers_in(child)
