"""The table of names in docs/kernels.md. Run `python -m tests.kernels.test_page` to renew it."""

import re

from explorer.script import tir, tir_functions
from tests.support.programs import ROOT

PAGE = ROOT / "docs" / "kernels.md"


def table():
    groups = {
        **tir._STATEMENTS,
        "Older and other spellings": tir._ALIASES,
        "Types, literals and casts": tir_functions.TYPES,
        "Other literals": tir_functions.LITERALS,
        "Arithmetic": tir_functions.ARITHMETIC,
        "Nodes that never fold": tir_functions.NODES,
        "Mathematics": tir_functions.MATHEMATICS,
    }
    grouped = {name for names in groups.values() for name in names}
    groups["Others"] = [name for name in dir(tir) if name not in grouped]
    rows = ["| Group | Names after `T.` |", "|---|---|"]
    for group, names in groups.items():
        listed = [x for name in names for x in (axes() if name == "axis" else [name])]
        rows.append(f"| {group} | {', '.join(f'`{name}`' for name in listed)} |")
    return "\n".join(rows)


def axes():
    return [f"axis.{name}" for name in vars(tir.axis)]


def renewed():
    marked = f"<!-- names -->\n{table()}\n<!-- end -->"
    text, count = re.subn(r"<!-- names -->.*?<!-- end -->", marked, PAGE.read_text(), flags=re.S)
    assert count == 1
    return text


def test_the_page_is_current():
    assert PAGE.read_text() == renewed()


if __name__ == "__main__":
    PAGE.write_text(renewed())
