"""Options for the whole suite."""

import pytest


def pytest_addoption(parser):
    parser.addoption("--full", action="store_true", help="also run the whole sweeps")
    parser.addoption("--no-skips", action="store_true", help="fail a test that would be skipped")
    parser.addoption("--real-gpu", action="store_true", help="refuse the stand-in for a GPU")


def pytest_collection_modifyitems(config, items):
    if not config.getoption("--full"):
        config.hook.pytest_deselected(items=[i for i in items if i.get_closest_marker("full")])
        items[:] = [item for item in items if not item.get_closest_marker("full")]


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.skipped and item.config.getoption("--no-skips"):
        report.outcome, report.longrepr = "failed", f"would be skipped: {report.longrepr}"
    return report
