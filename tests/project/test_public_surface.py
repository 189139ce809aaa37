"""What is public keeps working, and nothing becomes public by accident."""

import re

import pytest

from tests.project.surface import LIST, MODULES, SCRIPT_MODULES, surface
from tests.support.programs import ROOT

CODE = r"^```.*?^```|`[^`]+`"


@pytest.fixture(scope="module")
def lines():
    return set(LIST.read_text().splitlines()), set(surface())


def test_nothing_public_is_removed_or_changed(lines):
    listed, actual = lines
    assert sorted(listed - actual) == [], "Programs rely on these."


def test_nothing_is_public_that_is_not_listed(lines):
    listed, actual = lines
    assert sorted(actual - listed) == [], "If that is meant, run: python -m tests.project.surface"


def test_the_manual_names_each_public_module():
    page = (ROOT / "docs" / "api.md").read_text()
    assert [name for name in (*MODULES, *SCRIPT_MODULES) if f"`{name}`" not in page] == []


def test_the_manual_shows_every_public_name_as_code():
    """The lessons explain their own exercises, and `__len__` and its like are written as syntax."""
    pages = (page.read_text() for page in (ROOT / "docs").glob("*.md"))
    code = " ".join(part for page in pages for part in re.findall(CODE, page, re.S | re.M))
    shown = {*re.findall(r"\w+", code), *re.findall(r"(?<![\w-])--?[a-z][\w-]*", code)}
    listed = (line.partition("(")[0].strip() for line in LIST.read_text().splitlines())
    names = (name for name in listed if not re.match(r"explorer\.course\.|.*\.__\w+__$", name))
    missing = [name for name in names if re.split("[. ]", name)[-1] not in shown]
    assert missing == [], "Describe these in docs/."
