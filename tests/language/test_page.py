"""The table of names in docs/language.md is made from their definitions.

After changing one, run `python -m tests.language.test_page` to write the table afresh.
"""

import inspect
import re
from pathlib import Path

from explorer.script import ir, relax

PAGE = Path(__file__).parents[2] / "docs" / "language.md"
DECORATORS = ("function", "ir_module")  # the page describes these in words


def rows(prefix, namespace):
    names = {}
    for name in sorted(set(namespace.__all__) - set(DECORATORS), key=len):
        names.setdefault(getattr(namespace, name), []).append(f"{prefix}.{name}")
    for function, (name, *others) in sorted(names.items(), key=lambda entry: entry[1]):
        signature = inspect.signature(function)
        plain = [p.replace(annotation=p.empty) for p in signature.parameters.values()]
        also = "".join(f" Also `{other}`." for other in others)
        meaning = inspect.getdoc(function).split("\n")[0]
        yield f"| `{name}{inspect.Signature(plain)}` | {meaning}{also} |\n"


def current_page():
    table = "".join(["| Name | Meaning |\n|---|---|\n", *rows("R", relax), *rows("I", ir)])
    between = r"(?<=<!-- generated -->\n).*?(?=<!-- end -->)"
    page, count = re.subn(between, lambda _: table, PAGE.read_text(encoding="utf-8"), flags=re.S)
    assert count == 1
    return page


def test_the_page_is_current():
    assert PAGE.read_text(encoding="utf-8") == current_page()


if __name__ == "__main__":
    PAGE.write_text(current_page(), encoding="utf-8")
