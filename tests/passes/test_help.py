"""What `ex.passes.Name?` shows."""

import inspect
import re

import pytest

import explorer as ex
from explorer.passes.by_name import PASSES


@pytest.mark.parametrize("name", PASSES)
def test_help_has_the_purpose_a_sketch_the_cost_and_each_option(name):
    make = getattr(ex.passes, name)
    text = inspect.getdoc(make)
    assert text.startswith(inspect.getdoc(make.__wrapped__))
    assert "=>" in text
    assert re.search(r"[Ll]inear|The cost|O\(n log n\)", text)
    assert [x for x in inspect.signature(make).parameters if f"`{x}`" not in text] == []
