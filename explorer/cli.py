"""The `explorer` command."""

import argparse
import os
import shutil
import sys
from collections.abc import Sequence
from importlib import metadata
from pathlib import Path
from typing import NoReturn

from explorer.diagnostics import ExplorerError

_PACKAGE = Path(__file__).parent
_FIRST_NOTEBOOK = "tour.ipynb"


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise ExplorerError(message, hint=" ".join(self.format_usage().split()))


def main(argv: Sequence[str] | None = None) -> int:
    parser = _Parser(prog="explorer", description="A tensor compiler that you watch at work.")
    parser.add_argument("--version", action="version", version=metadata.version("explorer"))
    commands = parser.add_subparsers(dest="command", required=True)

    lab_parser = commands.add_parser(
        "lab",
        help="open JupyterLab on a writable copy of the notebooks",
        epilog="Any other option, such as --no-browser or --port=8899, goes to JupyterLab.",
        allow_abbrev=False,
    )
    lab_parser.add_argument(
        "--dir", type=Path, default=Path("explorer-notebooks"), help="default: %(default)s"
    )
    show_parser = commands.add_parser("show", help="print what each pass does to a program")
    show_parser.add_argument("file", type=Path, help="a .py or .txt file of TVMScript")
    show_parser.add_argument("--passes", metavar="A,B", help="default: the whole pipeline")

    try:
        args, others = parser.parse_known_args(argv)
        if args.command == "lab":
            lab(args.dir, others)
        elif others:
            show_parser.error(f"unrecognized arguments: {' '.join(others)}")
        else:
            show(args.file, args.passes)
    except BrokenPipeError:  # the reader, such as `head`, has seen enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (ExplorerError, OSError) as error:
        print(f"explorer: {error}", file=sys.stderr)
        return 1
    return 0


def lab(folder: Path, options: Sequence[str]) -> None:
    copy_notebooks(folder)
    from jupyterlab.labapp import LabApp

    # Opening the notebook by its URL also works for a link that is pasted from the terminal.
    start = [f"--ServerApp.root_dir={folder}", f"--LabApp.default_url=/lab/tree/{_FIRST_NOTEBOOK}"]
    LabApp.launch_instance([*start, *options])  # type: ignore[no-untyped-call]


def copy_notebooks(folder: Path) -> None:
    """Copy the notebooks that `folder` lacks. Those that it has may hold somebody's work."""
    installed = _PACKAGE / "notebooks"
    originals = installed if installed.is_dir() else _PACKAGE.parent / "notebooks"
    folder.mkdir(parents=True, exist_ok=True)
    for notebook in originals.glob("*.ipynb"):
        if not (folder / notebook.name).exists():
            shutil.copyfile(notebook, folder / notebook.name)


def show(file: Path, names: str | None) -> None:
    from explorer.api import explore
    from explorer.passes.by_name import passes_named
    from explorer.views.text import diff_text

    trace = explore(file, None if names is None else passes_named(names))

    print(trace.source.after.script())
    for number, step in enumerate(trace, 1):
        print(f"\n== {number}. {step.name}: {step.summary} ==")
        if step.changed:
            print(diff_text(step))
        for remark in step.remarks:
            print(f"* {remark}")
