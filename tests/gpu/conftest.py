"""A GPU to run on: the real one if there is one, and otherwise the stand-in."""

from functools import cache

import pytest

from explorer.runtime.cuda import driver
from tests.support.cuda.driver import Driver


@pytest.fixture
def stand_in(monkeypatch):
    """For the tests that watch the driver, or make it fail. Make executables inside the test."""
    made = Driver()
    monkeypatch.setattr(driver, "_bindings", lambda: made)
    monkeypatch.setattr(driver, "device", cache(driver.Device))
    yield made
    assert not made.contexts, "a context was left current"


@pytest.fixture
def gpu(request):
    if not driver.has_device():
        assert not request.config.getoption("--real-gpu"), "there is no GPU"
        request.getfixturevalue("stand_in")
