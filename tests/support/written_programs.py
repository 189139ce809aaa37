"""The programs of tests/passes/written.txt, each a module, by their titles."""

import re
from pathlib import Path

from tests.support.passes import COPY, module

EFFECTS = re.compile(
    r"^    (\w+ = )?(R\.(print|assert_op|call_packed|invoke_closure|vm\.)|inner\(\))", re.M
)


def _decorated(function):
    """The file leaves out `@R.function`, and writes `private def` for a private one."""
    if not function.startswith(("def", "private")):
        return function.replace("COPY", COPY)
    pure = "force_pure" in function or not EFFECTS.search(function)
    options = f"pure={pure}, private={function.startswith('private')}"
    return f"@R.function({options})\n{function.removeprefix('private ')}\n"


def _read():
    for entry in (Path(__file__).parents[1] / "passes/written.txt").read_text().split("\n\n"):
        title, text = entry.split("\n", 1)
        functions = re.split(r"(?<!s_tir=True\))\n(?=\S)", text)
        yield title.removeprefix("# "), module([_decorated(function) for function in functions])


WRITTEN = dict(_read())
