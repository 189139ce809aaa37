"""Driving JupyterLab, and an explorer in it, as a user would."""

import nbformat

PATIENCE = 120_000  # milliseconds; a first start on a busy machine is slow
KERNEL = {"name": "python3", "display_name": "Python 3", "language": "python"}


class Lab:
    def __init__(self, page, address, folder):
        self.page, self.folder, self.errors = page, folder, []
        page.set_default_timeout(PATIENCE)
        page.on("pageerror", lambda error: self._note(error.stack or error.message))
        page.on("console", lambda m: m.type == "error" and self._note(f"{m.text} {m.location}"))
        page.goto(f"{address['url']}lab?token={address['token']}&reset")
        page.wait_for_function("() => window.jupyterapp")
        page.evaluate("async () => { await jupyterapp.restored; jupyterapp.shell.collapseLeft() }")

    def _note(self, error):
        # Our script is loaded from a blob. JupyterLab logs errors of its own, which are not ours.
        if "blob:" in error or "anywidget" in error:
            self.errors.append(error)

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
