"""One JupyterLab and one Chromium, shared by the browser tests.

EXPLORER_TEST_PYTHON names the Python that runs JupyterLab and its kernels, so that the same tests
can check an installed wheel.
"""

import json
import os
import secrets
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest

from tests.support.lab import Lab

REPOSITORY = Path(__file__).parents[2]
SETTINGS = {
    "apputils-extension/notification": {"fetchNews": "false", "checkForUpdates": False},
    "notebook-extension/tracker": {"windowingMode": "none"},
}


@pytest.fixture(scope="session")
def lab(tmp_path_factory):
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if chromium is None:
        pytest.skip("there is no Chromium on PATH")
    from playwright.sync_api import sync_playwright

    home = tmp_path_factory.mktemp("jupyter")
    (notebooks := home / "notebooks").mkdir()
    shutil.copy(REPOSITORY / "notebooks" / "tour.ipynb", notebooks)
    server = start_server(home, notebooks)
    try:
        address = wait_for_address(server, home)
        with sync_playwright() as playwright:
            browser = playwright.chromium.launch(executable_path=chromium)
            yield Lab(
                browser.new_page(viewport={"width": 1400, "height": 1200}), address, notebooks
            )
            browser.close()
    finally:
        server.terminate()
        server.wait(60)


@pytest.fixture(autouse=True)
def no_console_errors(lab):
    lab.errors.clear()
    yield
    assert lab.errors == []


def start_server(home, notebooks):
    for name, settings in SETTINGS.items():
        path = home / "config/lab/user-settings/@jupyterlab" / f"{name}.jupyterlab-settings"
        path.parent.mkdir(parents=True)
        path.write_text(json.dumps(settings))

    python = os.environ.get("EXPLORER_TEST_PYTHON")
    folders = {f"JUPYTER_{n.upper()}_DIR": str(home / n) for n in ("config", "data", "runtime")}
    environment = os.environ | folders | {"IPYTHONDIR": str(home / "ipython")}
    environment["PYTHONPATH"] = "" if python else str(REPOSITORY)
    command = [
        os.path.abspath(python or sys.executable),
        *("-m", "jupyterlab", "--no-browser", "--allow-root", "--ip=127.0.0.1", "--port=0"),
        f"--IdentityProvider.token={secrets.token_hex()}",
        f"--ServerApp.root_dir={notebooks}",
        "--LabApp.expose_app_in_browser=True",
        "--LabApp.news_url=None",
        "--LabApp.extension_manager=readonly",
        "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
    ]
    with (home / "server.log").open("w") as log:
        return subprocess.Popen(command, cwd=notebooks, env=environment, stdout=log, stderr=log)


def wait_for_address(server, home):
    deadline = time.monotonic() + 120
    while server.poll() is None and time.monotonic() < deadline:
        for path in (home / "runtime").glob("jpserver-*.json"):
            if text := path.read_text():
                return json.loads(text)
        time.sleep(0.1)
    pytest.fail(f"JupyterLab did not start:\n{(home / 'server.log').read_text()}")
