"""Everything public, one name to a line. `python -m tests.project.surface` writes `public.txt`."""

import contextlib
import dataclasses
import dis
import importlib
import inspect
import io
import itertools
import re
from pathlib import Path
from pkgutil import resolve_name

import nbformat
import traitlets

import explorer as ex
from explorer import cli
from explorer.ops import OPERATORS, TensorOperator
from explorer.ops.base import Shorthand
from explorer.ops.signatures import signature_of
from explorer.script.namespaces import dotted_names
from explorer.script.relax_operators import OperatorCall
from tests.support.programs import ROOT

LIST = Path(__file__).with_name("public.txt")

SUBMODULES = [name for name in ex.__all__ if inspect.ismodule(getattr(ex, name))]
# In these, a name may be in a group, as `R.nn.relu` is.
SCRIPT_MODULES = [
    f"explorer.script.{package}{name}"
    for package in ("", "ir_builder.")
    for name in ("ir", "relax", "tir")
]
MODULES = ["explorer", *(f"explorer.{name}" for name in SUBMODULES), "explorer.script.ir_builder"]
# Programs import these from further in.
SINGLE_NAMES = [
    "explorer.codegen.host.NEON",
    "explorer.runtime.library.KernelLibrary",
    "explorer.schedule.rules.base.Target",
    "explorer.script.tirx",
]
# Users are handed these and never import them, so they may move. Their members may not change.
HANDED_OUT = {
    "comparer": "explorer.widgets.comparer:Comparer",
    "comparison": "explorer.pipeline.comparison:Comparison",
    "effects": "explorer.analysis.effects:Effects",
    "executable": "explorer.runtime.executable:Executable",
    "finding": "explorer.pipeline.verify:Finding",
    "graph pane": "explorer.widgets.panes:GraphPane",
    "history": "explorer.pipeline.lineage.history:History",
    "history event": "explorer.pipeline.lineage.history:Event",
    "kernel": "explorer.ir.loops:Kernel",
    "llvm pass": "explorer.codegen.llvm_passes:LLVMPass",
    "outcome": "explorer.rewrite:Outcome",
    "pass": "explorer.rewrite:Pass",
    "remark": "explorer.rewrite:Remark",
    "schedule trace": "explorer.schedule.trace:Trace",
    "scoped table": "explorer.rewrite.scope:ScopedTable",
    "verdict": "explorer.pipeline.verify:Verdict",
    "verify report": "explorer.pipeline.verify:Report",
    "well_formed report": "explorer.analysis.well_formed.problems:Report",
    "widget": "explorer.widgets.explorer:Explorer",
}
PROTOCOLS = {"__bool__", "__call__", "__contains__", "__getitem__", "__iter__", "__len__"}
# These lack an underscore only because other parts of explorer use them.
INTERNAL = {
    *("finds_races", "interprets", "journal", "launcher", "origins", "private_storage"),
    *("start_compiling", "stated_summary", "tree", "ways", "written_by"),
}
WIDGET_MEMBERS = {"python", "source", "svg"}  # besides the traits


def surface():
    return sorted({*_python(), *_lessons(), *_command_line()})


def _python():
    for name in MODULES:
        module = importlib.import_module(name)
        for member in module.__all__:
            yield from _lines(f"{name}.{member}", getattr(module, member))
    for name in SCRIPT_MODULES:
        for member in dotted_names(importlib.import_module(name)):
            yield from _lines(f"{name}.{member}", resolve_name(f"{name}:{member}"))
    for name in SINGLE_NAMES:
        yield from _lines(name, resolve_name(name))
    for label, place in HANDED_OUT.items():
        yield from _members(f"<{label}>", resolve_name(place))


def _lessons():
    """Students keep their copies of the notebooks, and those ask for exercises by name."""
    for notebook in (ROOT / "notebooks").glob("*.ipynb"):
        text = "\n".join(cell.source for cell in nbformat.read(notebook, as_version=4).cells)
        for module in re.findall(r"from explorer\.course import (\w+) as lesson", text):
            names = vars(importlib.import_module(f"explorer.course.{module}"))
            used = (name for name in re.findall(r"\blesson\.(\w+)", text) if name in names)
            yield from (f"explorer.course.{module}.{name}" for name in used)


def _lines(name, value):
    yield name + _arguments(value)
    if inspect.isclass(value):
        yield from _members(name, value)


def _members(name, cls):
    bases = [base for base in cls.__mro__ if base.__module__.startswith("explorer.")]
    for member in {member for base in bases for member in (*vars(base), *_fields(base))}:
        if member in INTERNAL or (member.startswith("_") and member not in PROTOCOLS):
            continue
        value = inspect.getattr_static(cls, member, None)
        if isinstance(value, traitlets.TraitType):
            yield f"{name}.{member} (trait)"
        elif issubclass(cls, traitlets.HasTraits) and member not in WIDGET_MEMBERS:
            continue
        elif inspect.isfunction(value) or isinstance(value, classmethod | staticmethod):
            yield f"{name}.{member}{_arguments(getattr(cls, member))}"
        elif member not in PROTOCOLS:
            yield f"{name}.{member}"


def _fields(cls):
    """A dataclass's fields, or what `__init__` assigns to `self`."""
    if dataclasses.is_dataclass(cls):
        return [field.name for field in dataclasses.fields(cls)]
    init = vars(cls).get("__init__")
    pairs = itertools.pairwise(dis.get_instructions(init) if inspect.isfunction(init) else ())
    return [b.argval for a, b in pairs if b.opname == "STORE_ATTR" and "self" in str(a.argval)]


def _arguments(value):
    """The parameters and their defaults, without annotations."""
    if isinstance(value, OperatorCall):
        op = OPERATORS[value.name]
        if issubclass(op, TensorOperator):
            return _spelled(signature_of(op))
        value = op.expand if issubclass(op, Shorthand) else op.build
    try:
        return _spelled(inspect.signature(value))
    except (TypeError, ValueError):  # it cannot be called, or is built in
        return ""


def _spelled(signature):
    parameters = [p.replace(annotation=p.empty) for p in signature.parameters.values()]
    text = str(inspect.Signature(parameters, __validate_parameters__=False))
    return re.sub(r"(?<==)<[^>]*>", "...", text)


def _command_line():
    for command in re.search(r"\{(.*?)\}", _help())[1].split(","):
        yield f"$ explorer {command}"
        for flag in _flags(command):
            yield f"$ explorer {command} {flag}"
    yield from (f"$ explorer {flag}" for flag in _flags())


def _flags(*command):
    lines = re.findall(r"^  (-.*?)(?:  |$)", _help(*command), re.M)
    return re.findall(r"(?<![\w-])--?[a-z][\w-]*", " ".join(lines))


def _help(*command):
    with contextlib.redirect_stdout(io.StringIO()) as printed, contextlib.suppress(SystemExit):
        cli.main([*command, "--help"])
    return printed.getvalue()


if __name__ == "__main__":
    LIST.write_text("".join(f"{line}\n" for line in surface()))
