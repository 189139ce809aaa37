"""An experiment as Python that repeats it, in the notebook in which it was made."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from explorer.diagnostics import ExplorerError
from explorer.ir.graph import Constant
from explorer.pipeline.editing.experiment import Experiment, Row
from explorer.pipeline.trace import Trace
from explorer.schedule import Target

_ELEMENTS = 1 << 20  # of constants that are written out


def python_of(experiment: Experiment, namespace: Mapping[str, Any]) -> str:
    """One expression, so that pasting it assigns to none of the user's variables."""
    writer = _Writer(experiment, namespace)
    program = writer.program()
    rows = "".join(f"        {writer.row(row)}\n" for row in experiment.good_rows)
    target = experiment.trace.target
    imports = "".join(f"{line}\n" for line in sorted(writer.imports, key=lambda s: (s[0] < "i", s)))
    return (
        f"{imports}\nex.explore(\n    {program},\n    [\n{rows}    ],\n"
        + f"    target={target!r},\n" * (target != "cpu")
        + ")\n"
    )


class _Writer:
    def __init__(self, experiment: Experiment, namespace: Mapping[str, Any]) -> None:
        self.experiment, self.namespace = experiment, namespace
        self.imports = {"import explorer as ex"}

    def program(self) -> str:
        experiment, module = self.experiment, self.experiment.trace.source.after
        members = [*module.functions.values()]
        for name, value in self.namespace.items():
            if value is module or (len(members) == 1 and value is members[0]):
                return name
        if experiment.good_text is not None:
            held = [value for value in experiment.names.values() if isinstance(value, Constant)]
            if not held:
                return self._parsed(experiment.good_text, experiment.names)
            if sum(constant.array.size for constant in held) <= _ELEMENTS:
                return self._parsed(module.script(), {})
        for name, trace in self._traces():
            if trace.source is experiment.trace.source:
                return f"{name}.source.after"
        hint = "Keep the widget in a variable, as in `widget = trace.widget()`, and edit in that."
        raise ExplorerError("This program is too large to write out.", hint=hint)

    def row(self, row: Row) -> str:
        try:
            return f"{'' if row.on else '# '}{self._pass(row)},"
        except ExplorerError:
            if row.on:
                raise
            return f"# {self.experiment.recipe(row).name}"

    def _parsed(self, text: str, names: Mapping[str, Any]) -> str:
        is_plain = '"""' not in text and "\\" not in text and text.replace("\n", "").isprintable()
        literal = f'"""\n{text.rstrip()}\n"""' if is_plain else repr(text)
        return f"ex.parse({literal}{f', names={self._value(dict(names))}' if names else ''})"

    def _pass(self, row: Row) -> str:
        recipe = self.experiment.recipe(row)
        try:
            if recipe.maker is None:
                return self._name_of(getattr(recipe.given, "theirs", recipe.given), recipe.name)
            options = recipe.options_with(row.options).items()
            written = ", ".join(f"{name}={self._value(value)}" for name, value in options)
            return f"ex.passes.{recipe.name}({written})"
        except ExplorerError:
            made = self.experiment.pass_of(row)
            for name, trace in self._traces():
                for position, other in enumerate(trace.passes or ()):
                    if other is made:
                        return f"{name}.passes[{position}]"
            raise

    def _value(self, value: Any) -> str:
        match value:
            case float() if not math.isfinite(value):
                return f'float("{value}")'
            case np.ndarray() | np.generic():
                return self._array(value)
            case None | int() | float() | str():
                return repr(value)
            case list():
                return f"[{', '.join(map(self._value, value))}]"
            case tuple():
                return f"({', '.join(map(self._value, value))}{',' * (len(value) == 1)})"
            case dict():
                pairs = (f"{self._value(key)}: {self._value(item)}" for key, item in value.items())
                return f"{{{', '.join(pairs)}}}"
            case Target():
                self.imports.add("from explorer.schedule import Target")
                return repr(value)
        return self._name_of(value, f"a {type(value).__name__}")

    def _array(self, array: Any) -> str:
        is_named = any(other is array for other in self.namespace.values())
        if is_named or array.size > 256 or array.dtype.kind not in "biuf":
            return self._name_of(array, "an array")
        self.imports.add("import numpy as np")
        return f"np.array({self._value(array.tolist())}, {array.dtype.name!r})"

    def _name_of(self, value: object, what: str) -> str:
        names = [name for name, other in self.namespace.items() if other is value]
        if not names:
            hint = "Assign it, or the trace, to a variable."
            raise ExplorerError(f"No variable of the notebook holds {what}.", hint=hint)
        return what if what in names else names[0]

    def _traces(self) -> Iterator[tuple[str, Trace]]:
        """The notebook's traces, and then those of its widgets, which may yet change."""
        names = self.namespace.items()
        yield from ((name, value) for name, value in names if isinstance(value, Trace))
        widgets = ((n, v) for n, v in names if type(v).__module__ == "explorer.widgets.explorer")
        yield from ((f"{name}.trace", widget.trace) for name, widget in widgets)
