"""Driving JupyterLab, and an explorer in it, as a user would.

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
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit

import nbformat

PATIENCE = 120_000  # milliseconds; a first start on a busy machine is slow
KERNEL = {"name": "python3", "display_name": "Python 3", "language": "python"}
CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
REPOSITORY = Path(__file__).parents[2]
SETTINGS = {
    "apputils-extension/notification": {"fetchNews": "false", "checkForUpdates": False},
    "notebook-extension/tracker": {"windowingMode": "none"},
}

# anywidget logs this if any widget's script takes over 2 s to load, from which hearing.js recovers.
SLOW_LOAD = "[anywidget] Failed to initialize model."
# JupyterLab logs this for any widget in a saved notebook whose kernel is gone.
NO_MODEL = "widget model not found"
# JupyterLab's debugger logs this if a kernel ends while it is being asked for its state.
NO_DEBUGGER = "Canceled future for debug_request"


@contextmanager
def chromium():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM)
        yield browser
        browser.close()


@contextmanager
def jupyter_lab(browser, home):
    """A server that keeps all its files under `home`, and a page that shows it."""
    (notebooks := home / "notebooks").mkdir()
    server = start_server(home, notebooks)
    try:
        address = wait_for_address(server, home)
        page = browser.new_page(viewport={"width": 1400, "height": 1200})
        yield Lab(page, address, notebooks)
        page.close()
    finally:
        server.terminate()
        server.wait(60)


def watch(page, home):
    """A list that gains each console error, and each request beyond the server or file `home`."""
    faults = []

    def place(url):
        parts = urlsplit(url)
        return parts.path if parts.scheme == "file" else parts.netloc

    def requested(request):
        if not request.url.startswith(("blob:", "data:")) and place(request.url) != place(home):
            faults.append(f"a request for {request.url}")

    def logged(text):
        if not any(harmless in text for harmless in (SLOW_LOAD, NO_MODEL, NO_DEBUGGER)):
            faults.append(text)

    page.on("request", requested)
    page.on("websocket", requested)
    page.on("pageerror", lambda error: logged(error.stack or error.message))
    page.on("console", lambda m: m.type == "error" and logged(f"{m.text} {m.location}"))
    return faults


class Lab:
    def __init__(self, page, address, folder):
        self.page, self.folder, self.errors = page, folder, watch(page, address["url"])
        page.set_default_timeout(PATIENCE)
        page.goto(f"{address['url']}lab?token={address['token']}&reset")
        page.wait_for_function("() => window.jupyterapp")
        page.evaluate("async () => { await jupyterapp.restored; jupyterapp.shell.collapseLeft() }")

    def command(self, name, **arguments):
        script = "async ([name, args]) => { await jupyterapp.commands.execute(name, args) }"
        self.page.evaluate(script, [name, arguments])

    def write(self, name, *cells):
        notebook = nbformat.v4.new_notebook(metadata={"kernelspec": KERNEL})
        notebook.cells = [nbformat.v4.new_code_cell(cell) for cell in cells]
        nbformat.write(notebook, self.folder / name)

    def open(self, name):
        self.command("docmanager:open", path=name)
        self.page.wait_for_function(
            """name => { const panel = jupyterapp.shell.currentWidget;
                return panel?.context?.path == name
                    && panel.sessionContext.session?.kernel?.status == 'idle' }""",
            arg=name,
        )

    def run(self, name, *cells):
        """Open the notebook, writing it first if there are `cells`, and run all of it."""
        if cells:
            self.write(name, *cells)
        self.open(name)
        self.command("notebook:run-all-cells")
        assert self.notebook.locator("[data-mime-type$=stderr]").all_inner_texts() == []

    def close_all(self):
        """Close every notebook without saving it, and end its kernel."""
        self.page.evaluate(
            """async () => {
                for (const panel of [...jupyterapp.shell.widgets('main')])
                    if (panel.context) panel.dispose();
                await jupyterapp.serviceManager.sessions.shutdownAll();
            }"""
        )

    def start_cell(self, source):
        """Add a last cell and run it, without waiting for it to end."""
        self.page.evaluate(
            """source => {
                const notebook = jupyterapp.shell.currentWidget.content;
                notebook.model.sharedModel.addCell({cell_type: 'code', source});
                notebook.activeCellIndex = notebook.widgets.length - 1;
                notebook.deselectAll();
                jupyterapp.commands.execute('notebook:run-cell');
            }""",
            source,
        )

    def evaluate(self, code):
        """What `code` prints in the current notebook's kernel."""
        return self.page.evaluate(
            """async code => {
                const kernel = jupyterapp.shell.currentWidget.sessionContext.session.kernel;
                const future = kernel.requestExecute({code});
                let text = '';
                future.onIOPub = ({content}) => { text += content.text ?? content.evalue ?? '' };
                await future.done;
                return text.trim();
            }""",
            code,
        )

    @property
    def notebook(self):
        return self.page.locator(f"#{self.page.evaluate('jupyterapp.shell.currentWidget.id')}")

    def explorer(self, index=0):
        """A widget of the current notebook, once it has drawn itself."""
        widget = self.notebook.locator(".xp").nth(index)
        widget.locator(".xp-body[aria-busy=false]").wait_for()
        return widget


def go_to(widget, label, tab=None):
    """Click a stop on the rail, and perhaps a tab, and wait for its panels."""
    widget.locator(f'[data-stop="{label}"]').first.click()
    if tab:
        widget.get_by_role("button", name=tab, exact=True).click()
    widget.locator(".xp-body[aria-busy=false]").wait_for()


def face(widget):
    """Scroll the notebook, and nothing within the widget, so that the widget is in the window.

    When Playwright has to try a click again, it scrolls its target to an edge of the window.
    """
    widget.evaluate("root => root.scrollIntoView({block: 'center'})")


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
    raise RuntimeError(f"JupyterLab did not start:\n{(home / 'server.log').read_text()}")
