"""What is public keeps working, and nothing becomes public by accident."""

import pytest

from tests.project.surface import LIST, MODULES, SCRIPT_MODULES, surface
from tests.support.programs import ROOT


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
