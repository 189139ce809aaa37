"""One JupyterLab and one Chromium, shared by the browser tests."""

import shutil

import pytest

from tests.support.lab import CHROMIUM, REPOSITORY, chromium, jupyter_lab


@pytest.fixture(scope="session")
def browser():
    if CHROMIUM is None:
        pytest.skip("there is no Chromium on PATH")
    with chromium() as browser:
        yield browser


@pytest.fixture(scope="session")
def running_lab(browser, tmp_path_factory):
    with jupyter_lab(browser, tmp_path_factory.mktemp("jupyter")) as lab:
        shutil.copy(REPOSITORY / "notebooks" / "tour.ipynb", lab.folder)
        yield lab


@pytest.fixture(scope="module")
def lab(running_lab):
    """Notebooks that stayed open would slow every later test."""
    yield running_lab
    running_lab.close_all()


@pytest.fixture(autouse=True)
def no_console_errors_and_no_network(request):
    """What went wrong while a notebook was opened counts against the first test that uses it."""
    errors = request.getfixturevalue("lab").errors if "lab" in request.fixturenames else []
    yield
    found, errors[:] = errors[:], []
    assert found == []
