"""The `explorer` command."""

import argparse
import io
import os
import sys
from collections.abc import Sequence
from importlib import metadata
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

from explorer.diagnostics import ExplorerError

if TYPE_CHECKING:
    from explorer.pipeline.trace import Trace


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise ExplorerError(message, hint=" ".join(self.format_usage().split()))


def main(argv: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):  # a terminal may lack a name's letters
        sys.stdout.reconfigure(errors="backslashreplace")
    parser = _Parser(prog="explorer", description="A tensor compiler that you watch at work.")
    parser.add_argument("--version", action="version", version=metadata.version("explorer"))
    commands = parser.add_subparsers(dest="command", required=True)

    lab_parser = commands.add_parser(
        "lab",
        help="open JupyterLab on a writable copy of the course",
        epilog="Any other option, such as --no-browser or --port=8899, goes to JupyterLab.",
        allow_abbrev=False,
    )
    lab_parser.add_argument(
        "--dir", type=Path, default=Path("explorer-notebooks"), help="default: %(default)s"
    )
    export_parser = commands.add_parser("export", help="write the course as static pages")
    export_parser.add_argument(
        "-o", "--output", type=Path, default=Path("explorer-course"), help="default: %(default)s"
    )
    export_parser.add_argument("--dir", type=Path, help="your own notebooks, not the course's")
    lab_parser.add_argument("--copy-only", action="store_true", help="do not start JupyterLab")
    show_parser = commands.add_parser("show", help="print what each pass does to a program")
    run_parser = commands.add_parser("run", help="compile a program and run it")
    check_parser = commands.add_parser("check", help="verify every step against the reference")
    for command in (show_parser, run_parser, check_parser):
        command.add_argument("file", type=Path, help="TVMScript in a .py or .txt file, or ONNX")
        command.add_argument("--passes", metavar="A,B", help="default: the whole pipeline")
    show_parser.add_argument("-o", "--output", type=Path, help="write an HTML page instead")
    for command in (run_parser, check_parser):
        pairs: dict[str, Any] = {"action": "append", "default": [], "type": _pair}
        command.add_argument("--dim", metavar="n=8", help="a symbolic size", **pairs)
        command.add_argument("--input", metavar="x=x.npy", help="an argument", **pairs)
        command.add_argument("--entry", metavar="NAME", help="the function; default: main")
        command.add_argument("--seed", type=_natural, default=0, help="for the other arguments")
    run_parser.add_argument("-o", "--output", type=Path, help="save the results as .npz")
    check_parser.add_argument("--effort", type=float, default=1, help="scales the time it takes")

    try:
        args, others = parser.parse_known_args(argv)
        if args.command == "lab":
            lab(args.dir, others, args.copy_only)
        elif others:
            commands.choices[args.command].error(f"unrecognized arguments: {' '.join(others)}")
        elif args.command == "export":
            export(args.output, args.dir)
        elif args.command == "show":
            show(args.file, args.passes, args.output)
        else:
            return run(args) if args.command == "run" else check(args)
    except BrokenPipeError:  # the reader, such as `head`, has seen enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (ExplorerError, OSError) as error:
        print(f"explorer: {error}", file=sys.stderr)
        return 1
    return 0


def lab(folder: Path, options: Sequence[str], copy_only: bool) -> None:
    from explorer.teaching.handout import hand_out, lessons

    hand_out(folder)
    if copy_only:
        print(f"The course is in {folder}. Start with {lessons()[0]}.")
        return
    from jupyterlab.labapp import LabApp

    # Opening the notebook by its URL also works for a link that is pasted from the terminal.
    start = [f"--ServerApp.root_dir={folder}", f"--LabApp.default_url=/lab/tree/{lessons()[0]}"]
    LabApp.launch_instance([*start, *options])  # type: ignore[no-untyped-call]


def export(site: Path, folder: Path | None) -> None:
    from explorer.teaching.export import export

    print(f"Open {export(site, folder).as_uri()}")


def show(file: Path, names: str | None, output: Path | None = None) -> None:
    from explorer.views.text import diff_text

    trace = _explored(file, names)
    if output:
        trace.save(output)
        return
    print(repr(trace.source.after))  # unlike the script, it leaves out weights
    for number, step in enumerate(trace, 1):
        print(f"\n== {number}. {step.name}: {step.summary} ==")
        if step.changed:
            print(diff_text(step))
        for remark in step.remarks:
            print(f"* {remark}")


def run(args: argparse.Namespace) -> int:
    from explorer.pipeline.running.one_call import run_once
    from explorer.pipeline.saving import save_arrays
    from explorer.views.results import results_text

    trace = _explored(args.file, args.passes)
    outputs = run_once(trace, args.entry, _sizes(args), _arrays(args), args.seed)
    print(results_text(outputs))
    if args.output:
        save_arrays(args.output, outputs)
    return 0


def check(args: argparse.Namespace) -> int:
    from explorer.pipeline.running.one_call import arguments_for

    trace, sizes, arrays = _explored(args.file, args.passes), _sizes(args), _arrays(args)
    if arrays:
        arrays = arguments_for(trace.source.after, args.entry, sizes, arrays, args.seed)
    options = {"entry": args.entry, "seed": args.seed, "sizes": sizes, "effort": args.effort}
    print(report := trace.verify(*arrays.values(), **options))
    return 0 if report.ok else 1


def _explored(file: Path, names: str | None) -> "Trace":
    from explorer.api import explore
    from explorer.passes.by_name import passes_named

    return explore(file, None if names is None else passes_named(names))


def _pair(text: str) -> tuple[str, str]:
    name, _, value = text.partition("=")
    if not name or not value:
        raise argparse.ArgumentTypeError(f"{text!r} is not of the form name=value")
    return name, value


def _natural(text: str) -> int:
    if not text.isdecimal() or len(text) > 18:
        raise ExplorerError(f"{text[:40]!r} is not an integer from 0 up, of at most 18 digits.")
    return int(text)


def _sizes(args: argparse.Namespace) -> dict[str, int]:
    return {name: _natural(value) for name, value in args.dim}


def _arrays(args: argparse.Namespace) -> dict[str, Any]:
    import numpy as np

    def read(path: str) -> Any:
        with open(path, "rb") as file:
            try:
                return np.lib.format.read_array(file)
            except (ValueError, MemoryError) as error:
                raise ExplorerError(f"{path} is not an array in .npy format: {error}") from None

    return {name: read(path) for name, path in args.input}
